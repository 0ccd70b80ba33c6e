// Changes to a model file, from flags, programs and studies. They have one order and one spelling.
#pragma once

#include "approx/table_file.hpp"
#include "io/setting.hpp"

namespace approxnn {

struct Change {
  // A later flag may replace an earlier one, and `finetune` may replace `set`. No other may.
  enum class Source : uint8_t { flag, set, vary, finetune };

  // `typed_key` is such as "layers.0.units" or "Layers[0].Units". An empty value removes the key.
  Change(const std::string& typed_key, Setting given, Source from);

  // True if `other` changes a part of what this one replaces.
  bool encloses(const Change& other) const {
    return other.key.starts_with(key) && other.key[key.size()] == '.';
  }
  // Refuses a model that doesn't have this value.
  void require_in(const Setting& model) const;

  std::string key;    // always as "layers.0.units"
  std::string where;  // starts messages
  Setting value;
  Source source;
};

// In the order given, except that a section comes before the keys within it, which refine it.
void apply(const std::vector<Change>& changes, Setting& model, const Warn& warn);
// Each is "key.path=value" as --set takes it; the value is YAML.
void assign(Setting& model, const std::vector<std::string>& assignments, const Warn& warn);
void assign(Setting& model, const std::string& assignment);

// For what the program itself puts in a model.
void set_at(Setting& model, const std::string& key, Setting value);
// Refuses if a change gave the key, since `successor` would cancel that.
void take_out(Setting& parent, const std::string& key, const std::string& successor);
// Gives `multiplier` to every approx_ layer, in place of what the file gave them.
void replace_multipliers(Setting& model, const Setting& multiplier);

}  // namespace approxnn
