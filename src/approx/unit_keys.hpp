// A multiplier as YAML names it: by a word, or by the keys of a unit.
#pragma once

#include <map>

#include "approx/multiplier.hpp"
#include "io/setting.hpp"

namespace approxnn {

constexpr int kUnitVersion = 1;

// Multipliers that a program made, by the words that stand for them.
using OwnMultipliers = std::map<std::string, Multiplier>;

constexpr std::array<const char*, 8> kUnitKeys = {
    "operands", "rounding", "scaling", "multiplier", "product", "accumulator", "name", "version"};
bool is_unit_key(const std::string& key);

// `setting` has a name, keys, or both; the keys then change the unit that the name stands for.
// `path` starts the keys' names in messages.
Multiplier read_multiplier(const Setting& setting, const std::string& path,
                           const OwnMultipliers& own, const Warn& warn);

// What read_multiplier() gives `multiplier` back from. `store` keeps a table that is not built in,
// and returns its name.
Setting setting_of(const Multiplier& multiplier,
                   const std::function<std::string(const Multiplier& table)>& store);

// A .yaml file, with a .lut file beside it for each table.
void write_unit(const Path& path, const Multiplier& unit);

}  // namespace approxnn
