// A multiply-accumulate unit, with its table laid out for the kernels.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/units/kernels.hpp"
#include "core/circuit.hpp"

namespace approxnn::cpu {

// What is packed beside each operand's value; see UnitKernels.
enum class Keys : uint8_t { none, codes, fractions, pairs, exponents };

struct CpuUnit {
  CpuUnit(const CircuitView& view, const UnitKernels& unit_kernels, bool has_dot_product);
  CpuUnit(const CpuUnit&) = delete;

  bool is_integer() const { return kind == CircuitKind::integer_table; }
  bool has_codes() const { return is_integer() || kind == CircuitKind::word_table; }
  // Whether so many rows repay listing a panel's products with every code or fraction.
  bool expands_for(int64_t rows) const;
  Keys keys_for(int64_t rows) const;
  // The kernel that lists its products.
  UnitKernel multiplier() const;
  // Its integer accumulator in 32 bits, if that gives the same for `depth` products from zero.
  bool narrow_to_int32(Summation& narrowed, int64_t depth) const;

  const UnitKernels& kernels;
  CircuitKind kind;
  int bits;
  Summation summation;

  // Tables, as [first][second] and [second][first]. A word table has one more code, for NaN. For a
  // mantissa circuit, `entries` has the significands for fractions of `key_bits`, if they are few.
  int side = 0, nan_code = 0, key_bits = 0;
  std::array<std::vector<int32_t>, 2> entries;
  std::array<std::vector<uint16_t>, 2> mantissas;
  Extent words{};  // of a word table's products

 private:
  void tabulate_significands(const CircuitView& view);

  bool takes_pairs_;
  std::vector<int32_t> adder_;
  int64_t least_move_ = 0, most_move_ = 0;  // what one addition can do to an integer total
};

}  // namespace approxnn::cpu
