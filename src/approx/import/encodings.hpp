#pragma once

#include <string>

#include "approx/table.hpp"

namespace approxnn {

// Throws if an integer table's bits are close to products in another encoding: without their low
// bits, of mixed signs, in sign-magnitude form, or as sums. `shifted` bits were already put back.
void refuse_other_encoding(const Table& table, int shifted, const std::string& where);

// The entries of a signed table, from an unsigned one of sign-magnitude codes. The most negative
// operand has no code, and gets its neighbour's products.
std::vector<int64_t> from_sign_magnitude(const Table& codes);

}  // namespace approxnn
