// How real numbers become the operands that a circuit takes.
#pragma once

#include "core/primitives/grid.hpp"
#include "core/rules/formats.hpp"
#include "core/tensor.hpp"

namespace approxnn {

// An operand of a product as *lines* along the summed index: [lines, depth], or a batch of those.
struct Encoded {
  Tensor codes;           // float32, whatever they stand for; decoding needs only one operand's
  Tensor scales, totals;  // what decoding needs, in the encoding's own terms
  rules::Draws draws{};   // for an accumulator that rounds stochastically
  // Whether decoding needs each line's sum of codes. Those are taken last, as float64 [matrices,
  // lines].
  bool needs_totals = false;
};

// This one passes float32 values as they are. Each other number format derives from it.
//
// An op may encode a tensor in parts, so `range` is that of the whole tensor. It is defined only if
// needs_range(). Several threads may encode at once.
class Encoding {
 public:
  virtual ~Encoding() = default;

  // For the table of layers, such as "zero_point".
  virtual std::string scheme() const { return ""; }
  virtual bool needs_range() const { return false; }
  // True if the range only sets a power of two. It is then that of the finite values, and in
  // training each batch has its own.
  virtual bool scales_to_peak() const { return false; }
  virtual Encoded encode(const Tensor& lines, const Tensor& /*range*/,
                         const rules::Draws& /*draws*/) const {
    return {lines};
  }
  // True if a code depends only on its own value and on `range`. encode() and surrogate() then take
  // a tensor of any shape, so an op can encode an image once and make lines of the codes.
  virtual bool is_elementwise() const { return false; }

  // The distance between neighbouring codes' values for that range, which calibration weighs.
  virtual float step(float /*low*/, float /*high*/) const { return 0; }

  // The rest is how gradients pass an operand of the forward pass.
  // The estimator's name, such as "straight_through", or empty if none is needed.
  virtual std::string estimator() const { return ""; }
  // What a backward pass multiplies by in place of `lines`.
  virtual Tensor surrogate(const Tensor& lines, const Tensor& /*range*/) const { return lines; }
  // `gradient`, with zeros where `values` were clipped. `gradient` is contiguous, and is given up.
  virtual Tensor unless_clipped(const Tensor& gradient, const Tensor& /*values*/,
                                const Tensor& /*range*/) const {
    return gradient;
  }
};

// For a primitive. An axis of extent 1, such as the lines of a whole tensor's scale, is shared.
inline primitive::Lines lines_of(const Tensor& lines) {
  const auto stride = [&](int axis) {
    return lines.shape().rank() < -axis || lines.shape()[axis] == 1 ? 0 : lines.view().stride(axis);
  };
  return {lines.data(), stride(-3), stride(-2), stride(-1)};
}

}  // namespace approxnn
