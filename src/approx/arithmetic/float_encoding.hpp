#pragma once

#include "approx/arithmetic/arithmetic.hpp"

namespace approxnn {

// For a unit of floats, or a word table: rounds and scales the operands, and scales the sums back.
Arithmetic unit_arithmetic(Backend& backend, const Multiplier& multiplier);

}  // namespace approxnn
