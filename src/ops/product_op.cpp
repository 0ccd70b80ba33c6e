#include "ops/product_op.hpp"

#include "core/message.hpp"
#include "ops/window.hpp"

namespace approxnn {
namespace {

void require_shape(const char* what, const Tensor& given, const Shape& shape) {
  if (given.shape() != shape)
    reject("{} must be {}, not {}", what, to_string(shape), to_string(given.shape()));
}

Tensor room_for(const char* what, const Tensor& given, Backend& backend, const Shape& shape) {
  if (!given.defined()) return {backend, shape};
  require_shape(what, given, shape);
  if (!given.view().is_contiguous() && !is_channels_last(given))
    reject("{} must be contiguous or channels-last", what);
  return given;
}

}  // namespace

Tensor ProductOp::forward(const LayerCall& call, const Tensor& y) const {
  Tensor result = room_for("a product's output", y, x_.backend(), output_);
  output({call, x_, weight_}, result);
  return result;
}

std::array<Tensor, 3> ProductOp::backward(const LayerCall& call, const Tensor& dy,
                                          const std::array<bool, 3>& wanted,
                                          const Tensor& dx) const {
  require_shape("the gradient by a product's output", dy, output_);
  const Tensor slope = is_channels_last(dy) ? dy : dy.contiguous();
  const BackwardPasses passes(call, x_, weight_, slope, wanted[0]);
  Tensor by_input;
  if (wanted[0]) {
    by_input = room_for("the gradient by a product's input", dx, x_.backend(), x_.shape());
    input_gradient(passes, slope, by_input);
    const bool is_last = is_channels_last(by_input);
    const Tensor in_order = is_last ? by_pixel(by_input) : by_input;
    const Tensor passed = passes.unless_clipped(in_order, is_last ? by_pixel(x_) : x_);
    if (passed.data() != in_order.data()) in_order.copy_from(passed);
  }
  return {by_input, wanted[1] ? weight_gradient(passes, slope) : Tensor(),
          wanted[2] ? bias_gradient(slope) : Tensor()};
}

Variable apply(const std::shared_ptr<const ProductOp>& op, const std::vector<Variable>& inputs,
               const LayerCall& call) {
  return Variable::record(op->forward(call), inputs, [=](const Tensor& dy) {
    std::array<bool, 3> wanted{};
    for (size_t i = 0; i < inputs.size(); ++i) wanted[i] = inputs[i].needs_gradient();
    const std::array<Tensor, 3> gradients = op->backward(call, dy, wanted);
    // In this order, for a tensor that is both the weight and the input.
    for (const size_t i : {1, 2, 0})
      if (wanted[i]) inputs[i].add_gradient(gradients[i]);
  });
}

}  // namespace approxnn
