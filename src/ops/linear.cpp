#include "ops/linear.hpp"

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

class Linear final : public ProductOp {
 public:
  // With `is_transposed`, the caller's weight is [depth, units].
  Linear(const Tensor& x, const Tensor& weight, const Tensor& bias, bool is_transposed)
      : ProductOp(x, is_transposed ? transposed(weight) : weight, bias,
                  product_shape(x.shape(), (is_transposed ? weight : transposed(weight)).shape())),
        is_transposed_(is_transposed) {}

 private:
  void output(const ForwardPass& pass, const Tensor& y) const override {
    pass.multiply(y, pass.encode(x_), bias_);
  }

  void input_gradient(const BackwardPasses& passes, const Tensor& dy,
                      const Tensor& dx) const override {
    passes.input_gradient(dx, dy, [&] { return x_; });
  }

  Tensor weight_gradient(const BackwardPasses& passes, const Tensor& dy) const override {
    Tensor dw(dy.backend(), (is_transposed_ ? transposed(weight_) : weight_).shape());
    passes.weight_gradient(is_transposed_ ? transposed(dw) : dw, passes.saved(x_), dy);
    return dw;
  }

  Tensor bias_gradient(const Tensor& dy) const override {
    Tensor db(dy.backend(), bias_.shape());
    dy.backend().run(
        primitive::ColumnSums{primitive::flat(db.size()), dy.shape()[0], dy.data(), db.data()});
    return db;
  }

  bool is_transposed_;
};

}  // namespace

std::shared_ptr<const ProductOp> linear_op(const Tensor& x, const Tensor& weight,
                                           const Tensor& bias) {
  if (x.shape().rank() != 2 || weight.shape().rank() != 2 || x.shape()[1] != weight.shape()[1] ||
      bias.shape() != Shape{weight.shape()[0]})
    reject("linear: needs input [batch, in], weight [out, in] and bias [out], not {}, {} and {}",
           to_string(x.shape()), to_string(weight.shape()), to_string(bias.shape()));
  for (const Tensor* other : {&weight, &bias}) require_same_device("linear", x, *other);
  return std::make_shared<Linear>(x, weight, packed_floats("linear", bias), false);
}

std::shared_ptr<const ProductOp> matmul_op(const Tensor& a, const Tensor& b) {
  require_same_device("matmul", a, b);
  if (a.shape().rank() != b.shape().rank())
    reject("matmul: both operands must be matrices, or both batches of them, but are {} and {}",
           to_string(a.shape()), to_string(b.shape()));
  require_size_within_limit("matmul: the output", product_shape(a.shape(), b.shape()));
  return std::make_shared<Linear>(a, b, Tensor(), true);
}

}  // namespace approxnn
