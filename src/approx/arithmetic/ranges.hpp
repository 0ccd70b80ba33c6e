// The ranges that tensors are scaled to before they are encoded.
#pragma once

#include <functional>

#include "core/tensor.hpp"

namespace approxnn {

// The low and the high of a tensor's values and 0, as float32 [2] on its device.
Tensor range_of(const Tensor& values);
// The same without infinities and NaN.
Tensor finite_range_of(const Tensor& values);
// Given this process's part of a batch, the range of the whole batch.
using BatchRange = std::function<Tensor(const Tensor& part)>;

// A range that has seen nothing. Whatever is quantised with it comes out not finite.
Tensor empty_range(Backend& backend);
bool is_empty_range(const Tensor& range);

// Updates a layer's saved `range` with the input `x`. Training follows the
// batches' ranges with a moving average, and calibration widens it to hold them all.
void follow_range(const Tensor& range, const Tensor& x);
void widen_range(const Tensor& range, const Tensor& x);

}  // namespace approxnn
