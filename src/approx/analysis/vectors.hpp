// Operands and expected results for an RTL testbench.
#pragma once

#include <optional>
#include <string>

#include "approx/multiplier.hpp"

namespace approxnn {

struct VectorOptions {
  std::optional<int> count;
  std::optional<int> length;  // of dot products; single products without it
  uint64_t seed = 1;
  bool codes = false;  // a unit's operands as words of their own formats, after any block's scales
};

struct Vectors {
  int count = 0;
  // A comment line, then a line of hexadecimal words for each vector: pairs of operands, and last
  // the result. Integers are in two's complement and floats are float32.
  std::string text;
};

Vectors make_vectors(Backend& backend, const Multiplier& multiplier, const VectorOptions& options);

// The lowest `bits` bits, in hexadecimal.
std::string hex_word(uint64_t value, int bits);

}  // namespace approxnn
