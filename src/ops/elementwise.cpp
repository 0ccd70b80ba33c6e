#include "ops/elementwise.hpp"

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

template <primitive::Activation Kind>
Variable activate(const char* name, const Variable& x, float alpha, bool may_use_library = false) {
  const Tensor input = packed_floats(name, x.value()), y(input.backend(), x.shape());
  const primitive::Grid cells = primitive::flat(y.size());
  y.backend().run(primitive::Activate<Kind>{cells, alpha, input.data(), y.data(), may_use_library});
  return Variable::record(y, {x}, [=](const Tensor& dy) {
    const Tensor dx(y.backend(), y.shape());
    y.backend().run(primitive::ActivationGradient<Kind>{cells, alpha, y.data(), dy.data(),
                                                        dx.data(), may_use_library});
    x.add_gradient(dx);
  });
}

}  // namespace

Variable add(const Variable& a, const Variable& b) {
  return Variable::record(sum_of(a.value(), b.value()), {a, b}, [=](const Tensor& dy) {
    a.add_gradient(dy);
    b.add_gradient(dy);
  });
}

Variable relu(const Variable& x) { return activate<primitive::Activation::relu>("relu", x, 0); }

Variable relu6(const Variable& x) { return activate<primitive::Activation::relu6>("relu6", x, 0); }

Variable elu(const Variable& x, float alpha) {
  if (!(alpha >= 0)) reject("elu: alpha must be 0 or more, not {}", alpha);
  return activate<primitive::Activation::elu>("elu", x, alpha);
}

Variable tanh(const Variable& x, bool is_reproducible) {
  return activate<primitive::Activation::tanh>("tanh", x, 0, !is_reproducible);
}

Variable dropout(const Variable& x, float rate, const rules::RandomStream& random,
                 int64_t first_row) {
  if (!(rate >= 0 && rate < 1)) reject("dropout: the rate must be in [0, 1), not {}", rate);
  const int64_t offset = first_row * contiguous_view(nullptr, x.shape()).strides[0];
  const auto mask = [=](const Tensor& in) {
    Tensor out(in.backend(), in.shape());
    in.backend().run(primitive::Dropout{primitive::flat(in.size()), random, offset, rate,
                                        1 / (1 - rate), in.data(), out.data()});
    return out;
  };
  return Variable::record(mask(packed_floats("dropout", x.value())), {x},
                          [=](const Tensor& dy) { x.add_gradient(mask(dy)); });
}

}  // namespace approxnn
