// An integer table as a short sum of products of two functions, each of one operand. A matrix
// product through such a table is a few ordinary integer GEMMs, and has the same bits.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/circuit.hpp"

namespace approxnn {

// With more byte terms than this, a look-up is faster on every device.
constexpr int kMostByteTerms = 32;

// A function of one operand, by its table index.
struct Factor {
  std::vector<int16_t> values;
  uint32_t alone = 0;  // its weight in the table apart from any product

  bool fits_a_byte() const;
};

// scale * u(first) * v(second) + u.alone * u(first) + v.alone * v(second), where {u, v} are the
// factors. The last two need only a sum along each line, so a term of scale 0 is nearly free.
struct FactorTerm {
  uint32_t scale = 0;
  std::array<Factor, 2> factors;
};

// Each entry is the constant plus the terms, modulo 2^32.
struct TableFactors {
  uint32_t constant = 0;
  std::vector<FactorTerm> terms;

  // The same sum, with each wide factor split into two that fit int8.
  TableFactors in_bytes() const;
  // The int8 GEMMs that a product takes.
  int rank() const;
};

// For an integer table. The result is checked against every entry. There is none if the search
// finds no sum with a rank of kMostByteTerms or less; it need not find the shortest.
std::optional<TableFactors> factor_table(const CircuitView& table);

}  // namespace approxnn
