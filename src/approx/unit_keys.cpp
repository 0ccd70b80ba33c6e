#include "approx/unit_keys.hpp"

#include <algorithm>

#include "approx/unit.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "io/section.hpp"

namespace approxnn {
namespace {

using Kind = Setting::Kind;
using Keys = std::initializer_list<const char*>;

constexpr int kDeepestUnit = 8;

// Maps are merged, and anything else is replaced.
void refine(Setting& unit, const Setting& changes) {
  for (const Setting& change : changes.children) {
    Setting* old = unit.find(change.key);
    if (old == nullptr)
      unit.children.push_back(change);
    else if (old->kind == Kind::map && change.kind == Kind::map && change.text.empty())
      refine(*old, change);
    else
      *old = change;
  }
}

void set_origin(Setting& setting, const std::string& origin) {
  setting.origin = origin;
  for (Setting& child : setting.children) set_origin(child, origin);
}

void refuse(Section& section, Keys keys, const std::string& reason) {
  for (const char* key : keys)
    if (section.find(key) != nullptr) reject("{}: {}", section.where(key), reason);
}

// An absent key and an empty one both have the default.
template <class Enum, size_t Count>
Enum choice_of(Section& section, const char* key, const std::array<const char*, Count>& names) {
  return section.find(key) != nullptr ? section.choice<Enum>(key, {names.begin(), names.end()})
                                      : Enum{};
}

int number_of(Section& section, const char* key, int fallback, int low, int high) {
  return section.find(key) != nullptr ? static_cast<int>(section.integer(key, {}, low, high))
                                      : fallback;
}

NumberFormat float_format(Section& section, const char* key) {
  if (section.find(key) == nullptr) return {};
  const NumberFormat format = NumberFormat::parse(section.text(key), section.where(key));
  if (format.is_posit) reject("{}: only operands can be posits", section.where(key));
  return format;
}

void read_operands(Section& keys, const Multiplier& circuit, Unit& unit) {
  const bool is_word = circuit.takes_words();
  if (keys.find("operands") != nullptr) {
    const std::vector<std::string> names = keys.texts("operands");
    if (names.size() > 2)
      reject("{}: give one format, or two as in [e4m3, e5m2]", keys.where("operands"));
    const std::array given = {NumberFormat::parse(names.front(), keys.where("operands")),
                              NumberFormat::parse(names.back(), keys.where("operands"))};
    if (is_word && given != unit.operands)
      reject("{}: {} takes {} and {}; remove this key", keys.where("operands"),
             in_quotes(circuit.name()), unit.operands[0].name(), unit.operands[1].name());
    unit.operands = given;
  }
  unit.rounding = choice_of<rules::Rounding>(keys, "rounding", kRoundingNames);
  unit.scaling = choice_of<Scaling>(keys, "scaling", kScalingNames);
  for (const NumberFormat& format : unit.operands) {
    if (format.is_posit && unit.scaling != Scaling::none)
      reject("{}: {} is most precise near 1, and takes no scaling", keys.where("scaling"),
             format.name());
    if (format.bits > 8 && unit.scaling == Scaling::block)
      reject("{}: block scaling is for formats of up to 8 bits, and {} has {}",
             keys.where("scaling"), format.name(), format.bits);
  }
  if (is_word && unit.scaling == Scaling::block)
    reject("{}: a word table takes codes alone, and can't take block scaling; use tensor scaling",
           keys.where("scaling"));
  if (keys.find("product") != nullptr) unit.product = float_format(keys, "product");
}

void read_float_accumulator(Section& keys, const Multiplier& circuit, Unit& unit) {
  refuse(keys, {"bits", "overflow", "adder"},
         fmt::format("is for an integer table, and {} multiplies floats", circuit.name()));
  Accumulator& sums = unit.accumulator;
  sums.format = float_format(keys, "format");
  sums.rounding = choice_of<rules::Rounding>(keys, "rounding", kRoundingNames);
  sums.chunk = number_of(keys, "chunk", 0, 1, kMaxTensorSize);
  if (sums.chunk == 0) refuse(keys, {"total"}, "adds the sums of chunks; give 'chunk' too");
  sums.total = float_format(keys, "total");
  sums.block = number_of(keys, "block", 0, 1, kLongestBlock);
  if (sums.block == 0)
    return refuse(keys, {"kept_bits", "result_bits"}, "is a tensor core's; give 'block' too");

  refuse(keys, {"format"},
         "a tensor core has kept_bits and result_bits in place of a format; remove 'block', or "
         "give 'chunk' and 'total'");
  if (sums.chunk == 0 && !unit.product && sums.rounding != rules::Rounding::nearest_even)
    refuse(keys, {"rounding"}, "a tensor core always cuts toward zero; remove this key");
  if (circuit.takes_words() || unit.operands[0].is_posit || unit.operands[1].is_posit)
    refuse(keys, {"block"},
           "a tensor core aligns products by their operands' exponents, which word tables and "
           "posits don't give");
  sums.kept_bits = static_cast<int>(keys.integer("kept_bits", {}, 1, kMostKeptBits));
  sums.result_bits = number_of(keys, "result_bits", 23, 0, 23);
}

// Tensor scaling takes the largest operands to the top of their formats.
void warn_of_overflow(const Unit& unit, const std::string& where, const Warn& warn) {
  if (unit.scaling != Scaling::tensor) return;
  const double peak = double{unit.operands[0].rule().largest} * unit.operands[1].rule().largest;
  const NumberFormat& format = unit.accumulator.format;
  if (peak > format.rule().largest)
    warn(
        fmt::format("{}: with tensor scaling a single product can reach {:.3g}, which overflows "
                    "the accumulator's {}",
                    where, peak, format.name()));
}

class UnitReader {
 public:
  UnitReader(OwnMultipliers own, const Warn& warn) : own_(std::move(own)), warn_(warn) {}

  Multiplier read(const Setting& setting, const std::string& path, int depth) {
    const std::string where = setting.origin + (path.empty() ? "" : ": " + path);
    if (depth > kDeepestUnit) reject("{}: units name each other in a circle", where);
    if (setting.kind == Kind::list || setting.kind == Kind::empty)
      reject("{}: give a name such as mbm:7, or a unit's keys", where);
    if (setting.kind == Kind::value) return load(setting, depth);

    Setting given = setting;
    std::optional<Multiplier> base;
    if (!setting.text.empty()) base = load(setting, depth);
    if (Setting* named = given.find("multiplier"); named != nullptr && named->kind != Kind::empty) {
      const Multiplier inner = located(*named, within(path, "multiplier"), depth);
      if (inner.is_unit() && base && base->is_unit())
        reject("{}: {} and {} are both whole units; keep one", where, base->name(), inner.name());
      *named = {Kind::value, "multiplier", keep(inner.circuit()), {}, named->origin};
      if (inner.is_unit()) base = inner;
    }
    Setting merged{.kind = Kind::map};
    if (base) merged = keys_of(*base, [&](const Multiplier& table) { return keep(table); });
    set_origin(merged, setting.origin);
    refine(merged, given);
    Section keys(merged, path);
    return read_keys(keys, setting, path, depth);
  }

  static Setting keys_of(const Multiplier& multiplier,
                         const std::function<std::string(const Multiplier&)>& store) {
    const Unit unit = multiplier.unit();
    const Multiplier& circuit = multiplier.circuit();
    const auto& adder = unit.accumulator.adder;
    Setting map{.kind = Kind::map};
    for (auto [key, value] : unit.keys(circuit.is_exact()     ? ""
                                       : circuit.is_builtin() ? circuit.name()
                                                              : store(circuit),
                                       adder ? store(Multiplier(*adder)) : "")) {
      if (key == "operands" && circuit.takes_words()) continue;
      Setting* parent = &map;
      if (const size_t dot = key.find('.'); dot != key.npos) {
        if (map.find("accumulator") == nullptr) map.children.push_back({Kind::map, "accumulator"});
        parent = map.find("accumulator");
        key = key.substr(dot + 1);
      }
      Setting& child = parent->children.emplace_back(Setting{Kind::value, key, value});
      if (key == "operands" && unit.operands[0] != unit.operands[1])
        child = {Kind::list,
                 key,
                 "",
                 {{Kind::value, "", unit.operands[0].name()},
                  {Kind::value, "", unit.operands[1].name()}}};
    }
    return map;
  }

 private:
  static std::string within(const std::string& path, const char* key) {
    return path.empty() ? key : path + "." + key;
  }

  std::string keep(const Multiplier& circuit) {
    if (circuit.is_exact()) return "exact";
    own_[circuit.sha256()] = circuit;
    return circuit.sha256();
  }

  Multiplier load(const Setting& name, int depth) {
    if (own_.contains(name.text)) return own_.at(name.text);
    if (name.text.starts_with('{')) {
      Setting keys = parse_yaml_value(name.text, "multiplier");
      set_base(keys, name.base);
      return read(keys, "", depth + 1);
    }
    const Path file = name.base / name.text;
    if (const std::string ending = extension_of(file); ending != ".yaml" && ending != ".yml")
      return Multiplier::named(name.text, name.base, warn_);
    Setting keys = read_yaml(file);
    if (keys.find("name") == nullptr)
      keys.children.push_back({Kind::value, "name", as_utf8(file.stem().string())});
    return read(keys, "", depth + 1);
  }

  static void set_base(Setting& setting, const Path& base) {
    setting.base = base;
    for (Setting& child : setting.children) set_base(child, base);
  }

  // With the key's place before a message about what it names.
  Multiplier located(const Setting& setting, const std::string& path, int depth) try {
    return read(setting, path, depth + 1);
  } catch (const InputError& error) {
    if (setting.kind != Kind::value || depth > 0) throw;
    reject("{}: {}: {}", setting.origin, path, error.what());
  }

  Multiplier read_keys(Section& keys, Setting given, const std::string& path, int depth) {
    if (keys.find("version") != nullptr) keys.require_version_up_to(kUnitVersion);
    std::string name = keys.find("name") != nullptr ? keys.text("name") : "";
    // The name was that of the unit before the change.
    if (given.is_changed && !name.empty() && !given.find("name")->is_changed) name.clear();
    const Setting* named = keys.find("multiplier");
    const Multiplier circuit = named != nullptr ? load(*named, depth) : Multiplier();
    Unit unit = circuit.unit();
    const bool has_accumulator = keys.find("accumulator") != nullptr;
    Section sums = keys.section("accumulator", circuit.takes_integers() ? "bits" : "format");
    if (circuit.takes_integers()) {
      refuse(keys, {"operands", "rounding", "scaling", "product"},
             fmt::format("is for floats, and {} is an integer table; see the key 'quantization'",
                         in_quotes(circuit.name())));
      if (has_accumulator)
        read_integer_accumulator(sums, circuit, within(path, "accumulator.adder"), unit.accumulator,
                                 depth);
    } else {
      read_operands(keys, circuit, unit);
      read_float_accumulator(sums, circuit, unit);
      warn_of_overflow(unit, keys.where("scaling"), warn_);
    }
    sums.finish();
    keys.finish();
    if (const Table* table = circuit.table(); table != nullptr && table->format.is_wide() &&
                                              (unit.product || unit.accumulator != Accumulator()))
      reject("{}: {} is a wide circuit, whose products are only ever summed exactly or in float32",
             keys.where(unit.product ? "product" : "accumulator"), in_quotes(circuit.name()));
    return {unit, circuit, name};
  }

  void read_integer_accumulator(Section& keys, const Multiplier& circuit, const std::string& path,
                                Accumulator& sums, int depth) {
    refuse(keys, {"format", "rounding", "chunk", "total", "block", "kept_bits", "result_bits"},
           fmt::format("is for floats, and {} is an integer table; use bits, overflow and adder",
                       in_quotes(circuit.name())));
    sums.bits = number_of(keys, "bits", 32, 1, 64);
    sums.wraps = choice_of<bool>(keys, "overflow", std::array{"saturate", "wrap"});
    if (keys.find("adder") == nullptr) return;
    const std::string name = lower_case(keys.text("adder"));
    int width = 0;
    if (name.starts_with("loa") && name.find_first_of("./") == name.npos) {
      width = sums.or_bits = name[3] == ':' ? parse_number<int>(name.substr(4)).value_or(0) : 0;
      if (width < 1 || width > 32)
        reject("{}: found {}; write loa:K with K = 1..32", keys.where("adder"), in_quotes(name));
    } else if (name != "exact") {
      const Multiplier adder = located(keys.require("adder"), path, depth);
      if (adder.table() == nullptr || adder.table()->format.kind != TableKind::adder)
        reject("{}: {} is no adder; give loa:K, or a table from 'lut import --kind adder'",
               keys.where("adder"), in_quotes(adder.name()));
      sums.adder = std::make_shared<const Table>(*adder.table());
      width = sums.adder->format.bits.first;
    }
    if (width > sums.bits)
      reject("{}: the adder has {} bits, and is wider than its accumulator of {}",
             keys.where("adder"), width, sums.bits);
  }

  OwnMultipliers own_;
  const Warn& warn_;
};

}  // namespace

bool is_unit_key(const std::string& key) { return std::ranges::count(kUnitKeys, key) > 0; }

Multiplier read_multiplier(const Setting& setting, const std::string& path,
                           const OwnMultipliers& own, const Warn& warn) {
  return UnitReader(own, warn).read(setting, path, 0);
}

Setting setting_of(const Multiplier& multiplier,
                   const std::function<std::string(const Multiplier&)>& store) {
  if (multiplier.is_builtin()) return {Kind::value, "", multiplier.name()};
  if (!multiplier.is_unit()) return {Kind::value, "", store(multiplier)};
  Setting keys = UnitReader::keys_of(multiplier, store);
  if (multiplier.name() != Multiplier(multiplier.unit(), multiplier.circuit()).name())
    keys.children.push_front({Kind::value, "name", multiplier.name()});
  return keys;
}

void write_unit(const Path& path, const Multiplier& unit) {
  if (extension_of(path) != ".yaml" && extension_of(path) != ".yml")
    reject("{}: {} is a whole unit, which only a .yaml file holds", path.string(),
           in_quotes(unit.name()));
  Setting keys = UnitReader::keys_of(unit, [&](const Multiplier& table) {
    std::string name = fmt::format("{}-{}.lut", path.stem().string(), table.sha256().substr(0, 12));
    table.save(path.parent_path() / name);
    return name;
  });
  keys.children.push_front({Kind::value, "version", std::to_string(kUnitVersion)});
  write_atomically(path, {to_yaml(keys)});
}

}  // namespace approxnn
