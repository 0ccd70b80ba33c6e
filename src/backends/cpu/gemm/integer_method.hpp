// One way to multiply through an integer table, with one of the operands as the terms.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

struct TileLimits {
  int most_rows, most_columns, most_quads;  // the last is for one call
  int row_unit, column_unit;                // fewer lines take as long
  size_t scratch_bytes;
};

class IntegerMethod {
 public:
  IntegerMethod(std::string kernel, const TileLimits& tile)
      : name(std::move(kernel)), limits(tile) {}
  virtual ~IntegerMethod() = default;

  // For these operands, in tiles of about `rows` rows.
  virtual TileCosts costs(const Codes& terms, const Codes& panel, int64_t rows) const = 0;
  virtual void accumulate(const IntegerProduct& product) const = 0;

  const std::string name;
  const TileLimits limits;
};

// For any depth.
void accumulate_in_steps(const IntegerMethod& method, IntegerProduct product);

// With the first operand as the terms, and with the second.
using IntegerMethods = std::array<std::vector<std::shared_ptr<const IntegerMethod>>, 2>;

// These add the methods that the instruction set has for the table.
void add_look_ups(const CircuitView& table, const InstructionSet& instructions,
                  IntegerMethods& methods);
void add_factored(const CircuitView& table, const InstructionSet& instructions,
                  IntegerMethods& methods);

// The table index of a code (see Codes), with 256 added to it if its sign is set.
constexpr int index_of_code(int code, int bits) {
  return code < 256 ? code & ((1 << bits) - 1) : 256 | (-code & 255);
}

}  // namespace approxnn::cpu
