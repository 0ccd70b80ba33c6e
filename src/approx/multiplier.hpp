#pragma once

#include <memory>
#include <optional>
#include <string>

#include "approx/table_file.hpp"
#include "core/product.hpp"
#include "io/file.hpp"

namespace approxnn {

struct Unit;

// What a user names wherever a multiplier is asked for: exact, a formula or a table, alone or as
// the circuit of a multiply-accumulate unit. Cheap to copy.
class Multiplier {
 public:
  Multiplier() = default;  // exact
  explicit Multiplier(Table table);
  // Just `circuit` if the unit adds nothing to it. Without a name, its keys give it one.
  Multiplier(const Unit& unit, const Multiplier& circuit, const std::string& name = "");

  // "exact", a built-in such as "mbm:7", or else the path of a table file, relative to `base`.
  static Multiplier named(const std::string& name, const Path& base, const Warn& warn);
  // The same, or a unit's .yaml file, or its keys in braces.
  static Multiplier load(const std::string& text, const Path& base, const Warn& warn);

  bool is_exact() const { return sha256_.empty(); }
  bool is_unit() const { return unit_ != nullptr; }
  // What stands around the circuit: the defaults, unless is_unit().
  Unit unit() const;
  // The multiplier within a unit, and any other itself. table(), format() and entry() are its.
  const Multiplier& circuit() const { return circuit_ ? *circuit_ : *this; }
  // True if the circuit's own operands are the codes of floats or posits.
  bool takes_words() const { return table_ && table_->format.kind == TableKind::word; }
  // True if its operands are rounded to formats of their own: a unit of floats, or a word table.
  bool is_float_unit() const { return takes_words() || (is_unit() && !takes_integers()); }
  // True if a layer saves the range of its input for it.
  bool may_need_calibration() const;
  // True if the circuit's own operands are whole numbers, so that layers quantise for it.
  bool takes_integers() const { return table_ && table_->format.is_integer(); }
  // True for an integer table with an entry below zero.
  bool has_negative_products() const;
  // False if, named alone, it leaves the backward passes exact.
  bool serves_backward() const { return !takes_integers(); }
  // True if load(name()) gives it back without any file.
  bool is_builtin() const { return builtin_; }
  // "exact", "mbm:7", or a table's name, such as "MBM_7".
  const std::string& name() const { return name_; }
  // The SHA-256 of the canonical content; empty for exact.
  const std::string& sha256() const { return sha256_; }
  // Null for exact and for formulas.
  const Table* table() const { return table_.get(); }

  // The table; throws an InputError that says why if there is none.
  const Table& require_table() const;
  // Throws an InputError for exact, which has none. A formula's is wider than any table's.
  TableFormat format() const;
  // What a table would hold for two operands, whether this is a table or a formula.
  int64_t entry(int first, int second) const;

  // The product of the circuit's own operands. For real numbers, see arithmetic_of().
  // Only one that `may_start` takes a SumCall that starts from the output.
  Product on(Backend& backend, bool may_start = false) const;
  // The same with `table` in place of the circuit's own.
  Product through(Backend& backend, const Table& table, bool may_start = false) const;

  // Writes a file that load() reads back with the same hash: .lut for a table, .yaml for a unit.
  void save(const Path& path) const;

 private:
  // False if the circuit's own kernels serve, which sum in order in float32, or exactly.
  bool has_own_sums() const;

  std::string name_ = "exact", sha256_;
  bool builtin_ = true;
  std::shared_ptr<const Table> table_;
  std::optional<CircuitView> formula_;
  std::shared_ptr<const Unit> unit_;
  std::shared_ptr<const Multiplier> circuit_;
};

Product product_of(Backend& backend, const Table& table);

}  // namespace approxnn
