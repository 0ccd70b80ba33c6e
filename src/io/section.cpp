#include "io/section.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

using Kind = Setting::Kind;

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  return parse_number<Number>(text.substr(text.starts_with('+') ? 1 : 0));
}

template <class Number>
std::string spelled(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

void respell(Setting& setting, const std::string& standard, const std::string& fallback) {
  setting.text = standard;
  setting.identifies_run = standard != fallback;
}

}  // namespace

Section::Section(Setting& setting, std::string name, const char* short_key)
    : setting_(&setting), name_(std::move(name)) {
  if (setting.kind == Kind::list || (!setting.text.empty() && short_key == nullptr))
    reject("{}: found {}; give keys and values, as in {{key: value}}", where(),
           setting.kind == Kind::list ? "a list" : in_quotes(setting.text));
  if (!setting.text.empty() && setting.find(short_key) == nullptr)
    setting.children.push_front(
        {Kind::value, short_key, setting.text, {}, setting.origin, setting.base});
  setting.kind = Kind::map;
  setting.text.clear();
}

std::string Section::name_of(const std::string& key) const {
  return name_.empty() || key.empty() ? name_ + key : name_ + "." + key;
}

bool Section::is_known(const std::string& key) const { return std::ranges::count(known_, key) > 0; }

void Section::reject_as_unknown(const Setting& child, const std::string& advice) const {
  reject("{}{}: unknown key {}; {}", child.origin, name_.empty() ? "" : ": " + name_,
         in_quotes(child.key), advice);
}

std::string Section::where(const std::string& key) const {
  const Setting* child = key.empty() ? nullptr : setting_->find(key);
  const std::string name = name_of(key);
  return (child != nullptr ? child : setting_)->origin + (name.empty() ? "" : ": " + name);
}

Setting* Section::find(const std::string& key) {
  if (!is_known(key)) known_.push_back(key);
  Setting* child = setting_->find(key);
  return child == nullptr || child->kind == Kind::empty ? nullptr : child;
}

Setting& Section::require(const std::string& key) {
  if (Setting* child = find(key)) return *child;
  if (setting_->find(key) != nullptr) reject("{}: has no value", where(key));
  for (const Setting& child : setting_->children)
    if (const std::string advice = suggest(child.key, {key});
        advice.ends_with('?') && !is_known(child.key))
      reject_as_unknown(child, advice);
  constexpr size_t kMostListed = 20;
  std::vector<std::string> present;
  for (const Setting& child : setting_->children) present.push_back(in_quotes(child.key));
  if (present.size() > kMostListed) present.resize(kMostListed), present.emplace_back("...");
  reject("{}: the key '{}' is missing{}", where(), key,
         present.empty() ? "" : "; found " + join(present));
}

Section Section::section(const std::string& key, const char* short_key) {
  find(key);
  Setting* child = setting_->find(key);
  if (child == nullptr)
    child = &setting_->children.emplace_back(Setting{.key = key, .origin = setting_->origin});
  return {*child, name_of(key), short_key};
}

Setting& Section::value(const std::string& key, const std::string& fallback) {
  if (!fallback.empty() && setting_->find(key) == nullptr)
    setting_->children.push_back({Kind::value, key, fallback, {}, setting_->origin});
  Setting& child = require(key);
  if (child.kind != Kind::value)
    reject("{}: found {}; give a single value", where(key),
           child.kind == Kind::list ? "a list" : "keys");
  return child;
}

std::vector<Setting*> Section::values(const std::string& key) {
  Setting& child = require(key);
  if (child.kind != Kind::list) return {&value(key)};
  std::vector<Setting*> items;
  for (Setting& item : child.children)
    if (item.kind == Kind::value) items.push_back(&item);
  if (items.empty() || items.size() != child.children.size())
    reject("{}: give a list of one or more plain values, as in [a, b]", where(key));
  return items;
}

double Section::number(const std::string& key, std::optional<double> fallback, const Range& range) {
  Setting& child = value(key, spelled(fallback));
  const auto number = number_in<double>(child.text);
  if (!number || !(*number >= range.low && *number <= range.high))
    reject(
        "{}: found {}; give {}{}", where(key), in_quotes(child.text), range.words,
        number > 0 && range.high == kPositive.high ? ", within float32's 1.2e-38 to 3.4e38" : "");
  respell(child, spelled(number), spelled(fallback));
  return *number;
}

int64_t Section::whole_number(const std::string& key, Setting& item, int64_t low,
                              int64_t high) const {
  const auto number = number_in<int64_t>(item.text);
  if (!number || *number < low || *number > high)
    reject("{}: found {}; give a whole number from {} to {}", where(key), in_quotes(item.text),
           with_commas(low), with_commas(high));
  item.text = spelled(number);
  return *number;
}

int64_t Section::integer(const std::string& key, std::optional<int64_t> fallback, int64_t low,
                         int64_t high) {
  Setting& child = value(key, spelled(fallback));
  const int64_t number = whole_number(key, child, low, high);
  child.identifies_run = number != fallback;
  return number;
}

std::vector<int64_t> Section::integers(const std::string& key, int64_t low, int64_t high) {
  std::vector<int64_t> numbers;
  for (Setting* item : values(key)) numbers.push_back(whole_number(key, *item, low, high));
  return numbers;
}

bool Section::flag(const std::string& key, bool fallback) {
  Setting& child = value(key, fmt::to_string(fallback));
  const std::string word = lower_case(child.text);
  const bool is_set = word == "true" || word == "yes" || word == "on";
  if (!is_set && word != "false" && word != "no" && word != "off")
    reject("{}: found {}; give true or false", where(key), in_quotes(child.text));
  respell(child, fmt::to_string(is_set), fmt::to_string(fallback));
  return is_set;
}

std::string Section::text(const std::string& key) { return value(key).text; }

std::vector<std::string> Section::texts(const std::string& key) {
  std::vector<std::string> words;
  for (const Setting* item : values(key)) words.push_back(item->text);
  return words;
}

Path Section::path(const std::string& key) {
  Setting& child = value(key);
  if (child.text.empty()) reject("{}: has no value", where(key));
  Path path = child.base / child.text;
  std::error_code unreadable;
  const Path resolved = weakly_canonical(absolute(path), unreadable);
  child.text = (unreadable ? absolute(path) : resolved).string();
  child.identifies_run = false;
  return path;
}

size_t Section::position_in(const std::string& key, const std::vector<std::string>& words,
                            const std::string& fallback) {
  Setting& child = value(key, fallback);
  const auto found = std::ranges::find(words, lower_case(child.text));
  if (found == words.end())
    reject("{}: found {}; {}", where(key), in_quotes(child.text), suggest(child.text, words));
  respell(child, *found, fallback);
  return found - words.begin();
}

void Section::require_version_up_to(int latest) {
  if (const int64_t version = integer("version", latest, 1, 1'000'000); version > latest)
    reject("{}: is {}, and this approxnn reads up to {}; use a newer one", where("version"),
           version, latest);
}

void Section::finish() const {
  for (const Setting& child : setting_->children)
    if (!is_known(child.key)) reject_as_unknown(child, suggest(child.key, known_));
}

}  // namespace approxnn
