// Estimates of how an integer circuit's product changes with its operands, for the backward passes.
#pragma once

#include "approx/arithmetic/arithmetic.hpp"

namespace approxnn {

// LUT-1D (Meng, Burleson and De Micheli, arXiv 2509.10519). For each value of the `fixed` operand,
// at the place of its lowest bits: how fast the product changes with the other operand, on average.
// That is the spread of the products over the spread of the other operand, negative if they fall.
// With `signs`, an unsigned operand is a sign and a magnitude, and so one bit wider.
std::vector<float> average_slopes(const Table& circuit, Operand fixed, bool signs);

// LUT-2D (Meng, Burleson, Qian and De Micheli, DATE 2025): the central differences of a moving
// average over 2 * half_window + 1 operands. Where that doesn't fit, near the table's edges, it is
// LUT-1D.
GradientTables local_slopes(const Table& table, int half_window);

// The slopes by one operand, as slope_sums() reads them. `signs` is as above.
Tensor upload_slopes(Backend& backend, const GradientTables& tables, const TableFormat& format,
                     Operand side, bool signs);

// out[i, k], the gradient by the operand `own`, from dy[i, j]. `other` has the lines j.
void slope_sums(const Tensor& out, const Tensor& slopes, const Encoded& own, const Encoded& other,
                const Tensor& dy);

}  // namespace approxnn
