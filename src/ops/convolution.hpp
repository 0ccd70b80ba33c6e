#pragma once

#include "ops/product_op.hpp"
#include "ops/window.hpp"

namespace approxnn {

// With `groups`, the channels and the filters are cut into that many convolutions side by side.
struct ConvolutionSettings {
  Window::Pair stride = {1, 1}, padding = {0, 0}, dilation = {1, 1};
  int64_t groups = 1;
};

// x may be channels-last. weight[filters, channels / groups, kernel height, kernel width] and
// bias[filters]. Operands come in the order of `linear`, and the padding's zeros are operands like
// any other. The sums' orders:
//   forward          over channel, kernel row and kernel column
//   weight gradient  over each image's positions; then the images' sums, in batch order
//   input gradient   over filters; then the kernel offsets, row by row
std::shared_ptr<const ProductOp> conv2d_op(const Tensor& x, const Tensor& weight,
                                           const Tensor& bias, const ConvolutionSettings& settings);

inline Variable conv2d(const Variable& x, const Variable& weight, const Variable& bias,
                       const ConvolutionSettings& settings, const LayerCall& call) {
  return apply(conv2d_op(x.value(), weight.value(), bias.value(), settings), {x, weight, bias},
               call);
}

}  // namespace approxnn
