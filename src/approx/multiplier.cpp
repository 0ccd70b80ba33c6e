#include "approx/multiplier.hpp"

#include "approx/families.hpp"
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

Multiplier Multiplier::load(const std::string& name, const Path& base, const Warn& warn) {
  if (lower_case(name) == "exact") return {};
  if (const auto builtin = parse_builtin(name)) {
    Multiplier made = builtin->is_formula() ? Multiplier() : Multiplier(builtin->table());
    made.builtin_ = true;
    if (builtin->is_formula()) {
      made.name_ = builtin->name();
      // No table's content starts with this word, so the hash can't be a table's.
      made.sha256_ = approxnn::sha256({"formula ", made.name_, "\n"});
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

const Table& Multiplier::require_table() const {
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

Product Multiplier::on(Backend& backend) const {
  if (table_ && table_->format.is_wide()) return wide_product(backend, *this);
  return table_ ? product_of(backend, *table_) : Product(backend, formula_.value_or(CircuitView()));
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

void Multiplier::save(const Path& path) const { write_lut(path, require_table()); }

}  // namespace approxnn
