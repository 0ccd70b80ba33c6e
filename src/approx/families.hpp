// The built-in multipliers, which are named rather than read from a file.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "approx/table.hpp"
#include "core/netlist.hpp"

namespace approxnn {

struct Family {
  enum class Operands : uint8_t { fractions, integers };

  std::string name;
  Operands operands;
  std::string summary, source;
  // An integer family is defined on magnitudes; its signed members multiply the signs exactly.
  int32_t (*entry)(int bits, int parameter, int first, int second);
  // What stands in for the table past kMaxTableBits, if anything does.
  CircuitKind formula = CircuitKind::mantissa_table;
  int least_parameter = 0, most_parameter = 0;  // the range of K; both 0 if there is no K
  // Its gates for a wide format, with unsigned operands, and the most that K may be there.
  Bus (*gates)(Netlist& netlist, int parameter, const Bus& first, const Bus& second) = nullptr;
  int most_wide_parameter = 0;

  std::string pattern() const;  // "mbm:M", "drum:T:K"
  std::string limits() const;   // "M = 1..11"
  std::string example() const;  // "mbm:7", "drum:u8:4"
};

const std::vector<Family>& families();

// One member of a family.
struct Builtin {
  const Family* family;
  TableFormat format;
  int parameter = 0;

  std::string name() const;
  bool is_formula() const { return format.is_mantissa() && format.is_wide(); }
  std::string formula_sha256() const;
  Table table() const;  // a formula's is a netlist
};

// The formula whose own netlist this table has, if any.
std::optional<Builtin> formula_with_gates(const Table& table);

// Empty unless `name` starts with a family's name and a colon; what follows must then be right.
std::optional<Builtin> parse_builtin(const std::string& name);

// "did you mean 'mbm:7'?" for "mbm7", or else the names that would work.
std::string suggest_builtin(const std::string& typed);

}  // namespace approxnn
