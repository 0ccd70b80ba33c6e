// What the ops with a weight have in common. Each only lays its tensors out as matrices.
#pragma once

#include "approx/arithmetic/passes.hpp"
#include "core/autograd.hpp"

namespace approxnn {

// An op on given tensors. It keeps nothing from its forward pass, so either pass can run alone.
class ProductOp {
 public:
  virtual ~ProductOp() = default;

  // A caller may give the tensor for the result, `y` or `dx`. It is contiguous, or channels-last.
  Tensor forward(const LayerCall& call, const Tensor& y = {}) const;
  // The gradients by the input, the weight and the bias; those not `wanted` are undefined.
  std::array<Tensor, 3> backward(const LayerCall& call, const Tensor& dy,
                                 const std::array<bool, 3>& wanted, const Tensor& dx = {}) const;

 protected:
  // `weight` is [..., units, depth], and `bias` may be undefined.
  ProductOp(Tensor x, Tensor weight, Tensor bias, const Shape& output)
      : x_(std::move(x)), weight_(std::move(weight)), bias_(std::move(bias)), output_(output) {}

  // `y`, `dy` and `dx` are contiguous or channels-last, and the other results contiguous.
  virtual void output(const ForwardPass& pass, const Tensor& y) const = 0;
  virtual void input_gradient(const BackwardPasses& passes, const Tensor& dy,
                              const Tensor& dx) const = 0;
  virtual Tensor weight_gradient(const BackwardPasses& passes, const Tensor& dy) const = 0;
  virtual Tensor bias_gradient(const Tensor& dy) const = 0;

  Tensor x_, weight_, bias_;

 private:
  Shape output_;
};

// Runs `op`, which was made from the values of `inputs`: the input, the weight and any bias.
Variable apply(const std::shared_ptr<const ProductOp>& op, const std::vector<Variable>& inputs,
               const LayerCall& call);

}  // namespace approxnn
