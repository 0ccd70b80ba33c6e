// What stands before and after the multiplier in a multiply-accumulate unit.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "approx/table.hpp"
#include "core/product.hpp"
#include "core/rules/accumulators.hpp"

namespace approxnn {

enum class Scaling : uint8_t { none, tensor, block };
constexpr std::array<const char*, 3> kScalingNames = {"none", "tensor", "block"};
constexpr std::array<const char*, 3> kRoundingNames = {"nearest_even", "toward_zero", "stochastic"};

struct Accumulator {
  NumberFormat format, total;
  rules::Rounding rounding = rules::Rounding::nearest_even;
  int chunk = 0;
  int block = 0, kept_bits = 0, result_bits = 23;

  int bits = 0;  // of an integer accumulator; 0 for one of floats
  bool wraps = false;
  int or_bits = 0;  // of a lower-part OR adder
  std::shared_ptr<const Table> adder;

  bool operator==(const Accumulator&) const = default;
};

// A key as --set names it within a unit, such as "accumulator.format", and its value.
using UnitKey = std::pair<std::string, std::string>;

struct Unit {
  std::array<NumberFormat, 2> operands;
  rules::Rounding rounding = rules::Rounding::nearest_even;
  Scaling scaling = Scaling::none;
  std::optional<NumberFormat> product;
  Accumulator accumulator;

  bool operator==(const Unit&) const = default;

  // With an exact product and a float32 sum.
  Unit operands_alone() const { return {operands, rounding, scaling}; }
  bool is_stochastic() const {
    return rounding == rules::Rounding::stochastic ||
           accumulator.rounding == rules::Rounding::stochastic;
  }
  // Those that are not at their defaults, in one order. The two circuits are given as text, and
  // `multiplier` is empty for exact. Two operand formats are one value, "e4m3,e5m2".
  std::vector<UnitKey> keys(const std::string& multiplier, const std::string& adder) const;
  // An integer accumulator is unsigned unless a product can be negative.
  Summation summation(bool has_negative_products) const;
};

// "exact:e4m3", "h100:fp16" and the rest. Their multiplier is exact.
const std::vector<std::pair<std::string, Unit>>& builtin_units();
// Refuses a name that starts as one of theirs does, and is none.
std::optional<Unit> find_builtin_unit(const std::string& name);

// The products of `table`, or without one of `formula`, through the unit's accumulator.
Product unit_product(Backend& backend, const Unit& unit, const Table* table, CircuitView formula);

// "h100:e4m3 scaling=tensor", "e4m3 scaling=tensor lmul:3". The circuits are as for keys().
std::string describe(const Unit& unit, const std::string& multiplier, const std::string& adder);

}  // namespace approxnn
