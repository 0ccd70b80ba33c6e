#pragma once

#include "approx/multiplier.hpp"

namespace approxnn {

// The product through a table or netlist whose format is wide. With `signs`, each unsigned operand
// takes a sign beside its magnitude.
Product wide_product(Backend& backend, const Multiplier& multiplier, bool signs = false);

}  // namespace approxnn
