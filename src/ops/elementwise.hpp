// The differentiable ops that take each element by itself.
#pragma once

#include "core/autograd.hpp"
#include "core/rules/philox.hpp"

namespace approxnn {

Variable add(const Variable& a, const Variable& b);

Variable relu(const Variable& x);
Variable relu6(const Variable& x);
Variable elu(const Variable& x, float alpha = 1);
// Unless `is_reproducible`, a library may compute it, whose bits differ between devices.
Variable tanh(const Variable& x, bool is_reproducible = false);

// Zeroes each element with probability `rate`, and scales the rest to keep the mean. `first_row`
// is where x starts in the whole batch, so that a split batch gets the same mask.
Variable dropout(const Variable& x, float rate, const rules::RandomStream& random,
                 int64_t first_row = 0);

}  // namespace approxnn
