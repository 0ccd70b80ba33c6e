#include "approx/multiplier.hpp"

#include <algorithm>

#include "approx/families.hpp"
#include "approx/unit.hpp"
#include "approx/unit_keys.hpp"
#include "approx/wide_product.hpp"
#include "core/message.hpp"
#include "core/rules/product.hpp"
#include "io/sha256.hpp"

namespace approxnn {

Multiplier::Multiplier(Table table) : name_(table.name), builtin_(false) {
  require_valid(table, "table " + in_quotes(table.name));
  sha256_ = canonical_sha256(table);
  table_ = std::make_shared<const Table>(std::move(table));
}

Multiplier::Multiplier(const Unit& unit, const Multiplier& circuit, const std::string& name)
    : Multiplier(circuit) {
  if (!circuit.is_exact() && unit == circuit.unit()) return;
  unit_ = std::make_shared<const Unit>(unit);
  circuit_ = std::make_shared<const Multiplier>(circuit);
  const Table* adder = unit.accumulator.adder.get();
  std::string text = "unit\n";
  for (const auto& [key, value] :
       unit.keys(circuit.sha256(), adder != nullptr ? canonical_sha256(*adder) : ""))
    text += fmt::format("{}={}\n", key, value);
  sha256_ = approxnn::sha256({text});
  name_ = !name.empty() ? name
                        : describe(unit, circuit.is_exact() ? "" : circuit.name(),
                                   adder != nullptr ? adder->name : "");
  builtin_ = circuit.is_exact() && std::ranges::count(builtin_units(), std::pair(name_, unit)) > 0;
}

Multiplier Multiplier::load(const std::string& text, const Path& base, const Warn& warn) {
  return read_multiplier({.kind = Setting::Kind::value, .text = text, .origin = text, .base = base},
                         "", {}, warn);
}

Multiplier Multiplier::named(const std::string& name, const Path& base, const Warn& warn) {
  if (lower_case(name) == "exact") return {};
  if (const auto unit = find_builtin_unit(name)) return {*unit, {}, lower_case(name)};
  if (const auto builtin = parse_builtin(name)) {
    Multiplier made = builtin->is_formula() ? Multiplier() : Multiplier(builtin->table());
    made.builtin_ = true;
    if (builtin->is_formula()) {
      made.name_ = builtin->name();
      made.sha256_ = builtin->formula_sha256();
      made.formula_ = {builtin->family->formula, builtin->format.bits.first};
    }
    return made;
  }
  std::error_code unreadable;
  if (name.find_first_of("./") == name.npos && !is_regular_file(base / name, unreadable))
    reject("multiplier {} is neither built in nor a file; {}", in_quotes(name),
           suggest_builtin(name));
  return Multiplier(read_table(base / name, warn));
}

Unit Multiplier::unit() const {
  if (unit_) return *unit_;
  return takes_words() ? Unit{{table_->format.words.first, table_->format.words.second}} : Unit();
}

bool Multiplier::may_need_calibration() const {
  return takes_integers() || unit().scaling == Scaling::tensor;
}

bool Multiplier::has_negative_products() const {
  return takes_integers() && table_->format.is_signed() &&
         std::ranges::any_of(table_->entries, [](int32_t entry) { return entry < 0; });
}

const Table& Multiplier::require_table() const {
  if (unit_ && circuit_->is_exact())
    reject("{} is a unit with the exact product, and has no table", in_quotes(name_));
  if (formula_)
    reject("{} is a formula with no table; tables have up to {} bits", name_, kMaxTableBits);
  if (!table_)
    reject("exact is the hardware's own product and has no table; trunc:7 is an exact circuit");
  return *table_;
}

TableFormat Multiplier::format() const {
  if (formula_) return {TableKind::mantissa, {formula_->bits, formula_->bits}};
  return require_table().format;
}

int64_t Multiplier::entry(int first, int second) const {
  if (!formula_) return require_table().at(first, second);
  if (formula_->kind == CircuitKind::trunc_formula)
    return rules::TruncCircuit{formula_->bits}(first, second);
  return rules::MitchellCircuit{formula_->bits}(first, second);
}

Product Multiplier::on(Backend& backend, bool may_start) const {
  if (table_ && table_->format.is_wide()) {
    if (may_start) reject("the sums of {} can't start from given values", in_quotes(name_));
    return wide_product(backend, *this);
  }
  if (table_) return through(backend, *table_, may_start);
  if (may_start || has_own_sums())
    return unit_product(backend, unit(), nullptr, formula_.value_or(CircuitView()));
  return Product(backend, formula_.value_or(CircuitView()));
}

Product Multiplier::through(Backend& backend, const Table& table, bool may_start) const {
  if (table.format.kind == TableKind::adder)
    reject("{} is an adder, not a multiplier; name it under a unit's key accumulator.adder",
           in_quotes(name_));
  return may_start || has_own_sums() ? unit_product(backend, unit(), &table, {})
                                     : product_of(backend, table);
}

bool Multiplier::has_own_sums() const {
  return takes_words() || (unit_ && (circuit_->is_exact() || *unit_ != unit_->operands_alone()));
}

Product product_of(Backend& backend, const Table& table) {
  const int bits = std::max(table.format.bits.first, table.format.bits.second);
  if (table.format.is_mantissa()
          ? table.netlist != nullptr
          : !table.format.is_integer() || table.netlist || bits > kMaxOperandBits)
    reject("{}: {} tables can't be used as a multiplier", table.name, to_string(table.format));
  if (table.format.is_mantissa())
    return Product(backend, {CircuitKind::mantissa_table, bits, table.entries.data()});
  const Table square = tabulate({TableKind::unsigned_integer, {bits, bits}},
                                [&](int first, int second) { return table.at(first, second); });
  return Product(backend, {CircuitKind::integer_table, bits, square.entries.data()});
}

void Multiplier::save(const Path& path) const {
  unit_ ? write_unit(path, *this) : write_lut(path, require_table());
}

}  // namespace approxnn
