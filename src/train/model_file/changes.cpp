#include "train/model_file/changes.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include "approx/unit_keys.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

// Each is compared with every other.
constexpr size_t kMaxChanges = 10'000;

using Kind = Setting::Kind;
using Values = std::map<std::string, std::string>;  // by key; empty for one that is removed

std::vector<std::string> words_of(std::string key) {
  std::erase(key, ']');
  std::ranges::replace(key, '[', '.');
  std::vector<std::string> words;
  std::istringstream stream(lower_case(key) + ".");
  for (std::string word; std::getline(stream, word, '.');) {
    const auto index = parse_number<size_t>(word);
    words.push_back(index ? std::to_string(*index) : word);
  }
  return words;
}

// `optimizer: sgd` and `optimizer: {type: sgd}` both have their value under "optimizer".
Values values_in(const Setting& setting, const std::string& key) {
  const bool has_short_form =
      key.ends_with(".type") || key.ends_with(".file") || key == "data.name";
  Values values;
  size_t index = 0;
  for (const Setting& child : setting.children) {
    const std::string word = setting.kind == Kind::list ? std::to_string(index++) : child.key;
    values.merge(values_in(child, key.empty() ? word : fmt::format("{}.{}", key, word)));
  }
  if (!setting.text.empty() || setting.kind == Kind::empty)
    values.emplace(has_short_form ? key.substr(0, key.rfind('.')) : key, setting.text);
  return values;
}

// A key that changes one of a section's several values only refines it.
bool cancels(const Change& later, const Change& earlier) {
  const bool is_same_key = later.key == earlier.key;
  if (!is_same_key && !later.encloses(earlier) && !earlier.encloses(later)) return false;
  const Values old = values_in(earlier.value, earlier.key), now = values_in(later.value, later.key);
  const auto is_replaced = [&](const auto& entry) {
    return now.contains(entry.first) && now.at(entry.first) != entry.second;
  };
  if (is_same_key) return !std::ranges::includes(now, old);
  if (later.encloses(earlier))
    return later.value.kind == Kind::empty || std::ranges::any_of(old, is_replaced);
  return earlier.value.kind == Kind::value && is_replaced(*old.begin());
}

void mark_as_changed(Setting& setting) {
  setting.is_given = setting.is_changed = setting.kind != Kind::empty;
  for (Setting& child : setting.children) mark_as_changed(child);
}

// False if changes only reached into a multiplier, to set some of a unit's keys.
bool is_replaced(const Setting& multiplier) {
  return multiplier.is_given || std::ranges::any_of(multiplier.children, [](const Setting& child) {
           return child.is_changed && !is_unit_key(child.key);
         });
}

void collect_changes(const Setting& setting, const std::string& key,
                     std::vector<std::pair<std::string, Setting>>& found) {
  if (setting.is_given) return found.push_back({key, setting});
  for (const Setting& child : setting.children)
    collect_changes(child, key + "." + child.key, found);
}

}  // namespace

Change::Change(const std::string& typed_key, Setting given, Source from)
    : where(given.origin + " " + in_quotes(typed_key)), value(std::move(given)), source(from) {
  const std::vector<std::string> words = words_of(typed_key);
  if (words.size() > kMaxYamlDepth + 1) reject("{}: has too many parts", where);
  if (std::ranges::count(words, "") > 0) reject("{}: give a key such as training.epochs", where);
  key = join(words, ".");
  mark_as_changed(value);
}

void Change::require_in(const Setting& model) const {
  Values found = values_in(model, "");
  for (const auto& [name, text] : values_in(value, key))
    if (!text.empty() && found[name] != text)
      reject("{}: gives {} the value {}, but another change {}; keep one", where, name,
             in_quotes(text),
             found[name].empty() ? "removes it" : "makes it " + in_quotes(found[name]));
}

void apply(const std::vector<Change>& changes, Setting& model, const Warn& warn) {
  using enum Change::Source;
  if (changes.size() > kMaxChanges)
    reject("{}: is past the limit of {} changes", changes[kMaxChanges].where,
           with_commas(kMaxChanges));
  std::vector<const Change*> ordered;
  for (const Change& change : changes) {
    std::erase_if(ordered, [&](const Change* earlier) {
      if (!cancels(change, *earlier)) return false;
      if (change.source != flag && (change.source != finetune || earlier->source != set))
        reject("{}: would cancel {}; keep one", change.where, earlier->where);
      warn(fmt::format("{}: takes the place of {}", change.where, earlier->where));
      return change.encloses(*earlier);
    });
    const auto is_part = [&](const Change* earlier) { return change.encloses(*earlier); };
    ordered.insert(std::ranges::find_if(ordered, is_part), &change);
  }
  for (const Change* change : ordered) set_at(model, change->key, change->value);
}

void assign(Setting& model, const std::vector<std::string>& assignments, const Warn& warn) {
  std::vector<Change> changes;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == assignment.npos || equals + 1 == assignment.size())
      reject("--set: found {}; give key=value, such as training.epochs=3", in_quotes(assignment));
    changes.emplace_back(assignment.substr(0, equals),
                         parse_yaml_value(assignment.substr(equals + 1), "--set"),
                         Change::Source::flag);
  }
  apply(changes, model, warn);
}

void assign(Setting& model, const std::string& assignment) {
  assign(model, {assignment}, ignore_warning);
}

void set_at(Setting& model, const std::string& key, Setting value) {
  Setting *parent = nullptr, *node = &model;
  for (const std::string& word : words_of(key)) {
    parent = node;
    parent->is_changed |= value.is_changed;
    if (parent->kind == Kind::list) {
      const size_t count = parent->children.size();
      const size_t index = parse_number<size_t>(word).value_or(count);
      if (index >= count)
        reject("{} {}: {} is a list of {}, counted from 0, and has no item {}", value.origin,
               in_quotes(key), parent->key, count, in_quotes(word));
      node = &*std::next(parent->children.begin(), static_cast<ptrdiff_t>(index));
      continue;
    }
    parent->kind = Kind::map;
    node = parent->find(word);
    if (node == nullptr)
      node = &parent->children.emplace_back(Setting{.key = word, .origin = value.origin});
  }
  // A key that wasn't there stays, empty, so that a mistyped one is still reported.
  const bool removes = value.kind == Kind::empty && node->kind != Kind::empty;
  value.key = node->key;
  *node = std::move(value);
  if (removes) parent->children.remove_if([&](const Setting& child) { return &child == node; });
}

void take_out(Setting& parent, const std::string& key, const std::string& successor) {
  if (const Setting* child = parent.find(key); child != nullptr && child->is_changed)
    reject("{}: the change to {} would be cancelled by {}; keep one", child->origin, in_quotes(key),
           successor);
  parent.erase(key);
}

void replace_multipliers(Setting& model, const Setting& multiplier) {
  const std::string successor = "the multiplier that this command gives to every approx_ layer";
  const auto is_other_change = [&](Setting& parent) {
    const Setting* old = parent.find("multiplier");
    return old != nullptr && old->is_changed &&
           (old->kind != Kind::value || old->text != multiplier.text);
  };
  if (Setting* layers = model.find("layers"))
    for (Setting& layer : layers->children)
      is_other_change(layer) ? take_out(layer, "multiplier", successor) : layer.erase("multiplier");
  // Changes to a unit's keys refine the new multiplier, as they would have the old one.
  std::vector<std::pair<std::string, Setting>> refinements;
  if (const Setting* old = model.find("multiplier"); old != nullptr && !is_replaced(*old)) {
    collect_changes(*old, "multiplier", refinements);
    model.erase("multiplier");
  }
  if (is_other_change(model)) take_out(model, "multiplier", successor);
  set_at(model, "multiplier", multiplier);
  for (const auto& [key, value] : refinements) set_at(model, key, value);
}

}  // namespace approxnn
