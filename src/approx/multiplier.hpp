#pragma once

#include <memory>
#include <optional>
#include <string>

#include "approx/table_file.hpp"
#include "core/product.hpp"
#include "io/file.hpp"

namespace approxnn {

// What a user names wherever a multiplier is asked for: exact, a formula or a table. Cheap to copy.
class Multiplier {
 public:
  Multiplier() = default;  // exact
  explicit Multiplier(Table table);

  // "exact", a built-in such as "mbm:7", or else the path of a table file, relative to `base`.
  static Multiplier load(const std::string& name, const Path& base, const Warn& warn);

  bool is_exact() const { return name_ == "exact" && !table_; }
  // True if the circuit's own operands are whole numbers, so that layers quantise for it.
  bool takes_integers() const { return table_ && table_->format.is_integer(); }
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
  Product on(Backend& backend) const;

  // Writes a .lut file that load() reads back with the same name and hash. Needs a table.
  void save(const Path& path) const;

 private:
  std::string name_ = "exact", sha256_;
  bool builtin_ = true;
  std::shared_ptr<const Table> table_;
  std::optional<CircuitView> formula_;
};

Product product_of(Backend& backend, const Table& table);

}  // namespace approxnn
