#pragma once

#include <string>

#include "approx/multiplier.hpp"

namespace approxnn {

// The text of make_vectors() for a unit of floats, or a word table. The operands are those that the
// multiplier is given: tensor scaling and the operands' rounding stand outside the testbench.
std::string unit_vectors(Backend& backend, const Multiplier& multiplier, int count, int length,
                         uint64_t seed, bool as_codes);

}  // namespace approxnn
