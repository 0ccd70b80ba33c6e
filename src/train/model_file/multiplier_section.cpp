// Which multiplier serves which pass of which layer.
#include <algorithm>
#include <set>
#include <utility>

#include "approx/unit_keys.hpp"
#include "core/message.hpp"
#include "layers/network.hpp"
#include "train/model_file/sections.hpp"

namespace approxnn {
namespace {

using Choices = std::array<std::optional<Multiplier>, 3>;  // by Pass

// The hash keeps two tables of one name apart.
std::string path_in_run(const Multiplier& multiplier) {
  std::string name = multiplier.name().substr(0, 64);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return fmt::format("tables/{}-{}.lut", name, multiplier.sha256().substr(0, 12));
}

// True if a change made this map on its way to one of a unit's keys.
bool only_refines(const Setting& setting) {
  const Setting* given = &setting;
  while (!given->is_given && !given->children.empty()) given = &given->children.front();
  return given != &setting && given->is_given && given->origin == setting.origin &&
         setting.text.empty();
}

class Reader {
 public:
  Reader(const ModelChanges& changes, Model& model, const Warn& warn)
      : own_(changes.own_multipliers), model_(model), warn_(warn) {}

  // `defaults` are the model's, for a layer.
  Choices read(Setting* setting, const std::string& name, const Choices& defaults = {}) {
    Choices choices;
    if (setting == nullptr) return choices;
    // What is left without the passes' own keys serves the passes that aren't named.
    Setting single = *setting;
    single.children.remove_if([](const Setting& child) { return !is_unit_key(child.key); });
    setting->children.remove_if([](const Setting& child) { return is_unit_key(child.key); });
    if (!single.text.empty() || !single.children.empty() || single.kind == Setting::Kind::value) {
      if (single.children.empty()) single.kind = Setting::Kind::value;
      if (only_refines(single)) inherit(single, shared_by(defaults, single, name));
      std::ranges::copy(passes_served_by(load(single, name)), choices.begin());
      if (setting->children.empty()) return *setting = single, choices;
    }
    setting->identifies_run = false;
    setting->text.clear();
    Section passes(*setting, name);
    for (size_t pass = 0; pass < choices.size(); ++pass) {
      const char* key = kPassNames[pass];
      if (Setting* own = passes.find(key)) {
        if (only_refines(*own)) inherit(*own, choices[pass] ? choices[pass] : defaults[pass]);
        choices[pass] = load(*own, name + "." + key);
      } else if (const auto& kept = choices[pass]) {
        set_at(*setting, key,
               kept->is_exact() ? Setting{Setting::Kind::value, key, "exact"} : single);
      }
    }
    for (const char* key : kUnitKeys) passes.find(key);  // so that a mistyped one gets advice
    passes.finish();
    return choices;
  }

  void warn_of_any_but(const std::set<std::string>& used_hashes) const {
    for (const auto& [path, multiplier] : loaded_)
      if (!multiplier.is_exact() && !used_hashes.contains(multiplier.sha256()))
        warn_(fmt::format(
            "{}: multiplier {} is never used: other multipliers take its place, or it serves only "
            "the first layer's input gradient, which nothing needs",
            model_.name, in_quotes(multiplier.name())));
  }

 private:
  static std::optional<Multiplier> shared_by(const Choices& passes, const Setting& change,
                                             const std::string& name) {
    const Multipliers served = passes_served_by(passes[kForward].value_or(Multiplier()));
    for (size_t pass = 0; pass < passes.size(); ++pass)
      if (passes[pass].value_or(Multiplier()).sha256() != served[pass].sha256())
        reject(
            "{}: {}: the model's passes have different multipliers; name the one to change, as in "
            "multiplier.forward.{}",
            change.origin, name, change.children.front().key);
    return passes[kForward];
  }

  void inherit(Setting& keys, const std::optional<Multiplier>& base) {
    if (base && !base->is_exact()) own_[keys.text = base->sha256()] = *base;
  }

  // Leaves in `setting` what a run's folder names it by.
  Multiplier load(Setting& setting, const std::string& name) {
    const bool is_name = setting.kind == Setting::Kind::value;
    const auto key = std::pair(setting.base, is_name ? setting.text : setting.origin + name);
    try {
      if (!loaded_.contains(key)) loaded_[key] = read_multiplier(setting, name, own_, warn_);
    } catch (const InputError& error) {
      if (std::string_view(error.what()).starts_with(setting.origin + ": " + name) || !is_name)
        throw;
      reject("{}: {}: {}", setting.origin, name, error.what());
    }
    const Multiplier& multiplier = loaded_[key];
    Setting resolved = setting_of(multiplier, [&](const Multiplier& table) {
      return model_.tables.emplace(path_in_run(table), table).first->first;
    });
    setting.kind = resolved.kind;
    setting.text = resolved.text;
    setting.children = std::move(resolved.children);
    setting.identifies_run = false;
    return multiplier;
  }

  OwnMultipliers own_;
  Model& model_;
  const Warn& warn_;
  std::map<std::pair<Path, std::string>, Multiplier> loaded_;
};

}  // namespace

void read_multipliers(Setting* fallback, const std::vector<Setting*>& own,
                      const ModelChanges& changes, Model& model, const Warn& warn) {
  const auto is_approximate = [](const LayerPlan& plan) {
    return plan.type.starts_with("approx_");
  };
  if (fallback != nullptr && std::ranges::none_of(model.layers, is_approximate))
    reject(
        "{}: a multiplier is given, but no layer of {} would use it; change dense to approx_dense",
        fallback->origin, model.name);

  Reader reader(changes, model, warn);
  const Choices defaults = reader.read(fallback, "multiplier");
  std::set<std::string> used;
  for (size_t position = 0; position < own.size(); ++position) {
    LayerPlan& plan = model.layers[position];
    if (!is_approximate(plan)) continue;
    const Choices given =
        reader.read(own[position], fmt::format("layers[{}].multiplier", position), defaults);
    for (size_t pass = 0; pass < given.size(); ++pass) {
      if (const auto& choice = given[pass] ? given[pass] : defaults[pass])
        plan.multipliers[pass] = *choice;
      else if (plan.multipliers[kForward].serves_backward())
        reject(
            "{}: {} has no multiplier for its {} pass; give the layer or the model one, as in "
            "'multiplier: mbm:7', or use --multiplier",
            plan.where, plan.type, kPassNames[pass]);
      if (pass != kInputGradient || follows_weights(model.layers, position))
        used.insert(plan.multipliers[pass].sha256());
    }
  }
  reader.warn_of_any_but(used);
}

bool uses_integers(const Model& model) {
  return std::ranges::any_of(model.layers, [](const LayerPlan& plan) {
    return std::ranges::any_of(plan.multipliers, &Multiplier::takes_integers);
  });
}

}  // namespace approxnn
