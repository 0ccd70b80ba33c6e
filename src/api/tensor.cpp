#include <algorithm>

#include "api/handles.hpp"
#include "backends/devices.hpp"
#include "core/message.hpp"
#include "io/array.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/linear.hpp"
#include "ops/losses.hpp"
#include "ops/pooling.hpp"
#include "ops/rearrange.hpp"

namespace approxnn::v1 {
namespace {

Variable uploaded(const Device& device, const Shape& shape, std::span<const float> values,
                  bool needs_gradient) {
  return guarded(device, [&] {
    const approxnn::Shape extents = inner(shape);
    if (extents.size() != std::ssize(values))
      reject("tensor: the shape {} holds {} values, but {} are given", to_string(shape),
             extents.size(), values.size());
    return Variable(approxnn::Tensor::from_host(inner(device).backend(), values.data(), extents),
                    needs_gradient);
  });
}

// The result of `op`, on the device of `x`.
template <class Op>
Tensor computed(const Tensor& x, const Op& op) {
  const Device device = x.device();
  return guarded(device, [&] { return Access::make<Tensor>(device, op()); });
}

LayerCall call_on(const Tensor& x, const Multipliers& passes) {
  api::Engine& engine = inner(x.device());
  return {.arithmetic = engine.arithmetic(approxnn::Multipliers{
              inner(passes.forward), inner(passes.weight_gradient), inner(passes.input_gradient)}),
          .random = engine.next_stream()};
}

}  // namespace

approxnn::Shape inner(const Shape& shape) {
  if (shape.size() > kMaxRank ||
      std::ranges::any_of(shape, [](int64_t n) { return n < 0 || n > kMaxTensorSize; }))
    reject("a shape has up to {} sizes, each from 0 to {}, and can't be {}", kMaxRank,
           with_commas(kMaxTensorSize), to_string(shape));
  const approxnn::Shape extents = api::shape_of(shape);
  require_size_within_limit("a tensor", extents);
  return extents;
}

Device::Device(const std::string& name, int threads)
    : state_(guarded([&] { return std::make_shared<State>(open_device(name, threads)); })) {}

std::string Device::name() const { return state_->backend().name(); }

Tensor::Tensor(const Device& device, const Shape& shape, std::span<const float> values)
    : Tensor(Access::make<Tensor>(device, uploaded(device, shape, values, false))) {}

Tensor Tensor::parameter(const Device& device, const Shape& shape, std::span<const float> values) {
  return Access::make<Tensor>(device, uploaded(device, shape, values, true), true);
}

Device Tensor::device() const { return state_->device; }
Shape Tensor::shape() const { return {inner(*this).shape().begin(), inner(*this).shape().end()}; }

std::vector<float> Tensor::values() const {
  return guarded(device(), [&] { return inner(*this).value().to_host(); });
}

void Tensor::backward() const {
  if (!inner(*this).needs_gradient()) reject("backward: this tensor was made from no parameter");
  guarded(device(), [&] { inner(*this).backward(); });
}

Tensor Tensor::take_gradient() const {
  if (!state_->is_parameter) reject("take_gradient: only a parameter keeps its gradient");
  return computed(*this, [&] {
    const approxnn::Tensor total = inner(*this).take_gradient();
    return Variable(total.defined() ? total
                                    : approxnn::Tensor::filled(inner(device()).backend(),
                                                               inner(*this).shape(), 0));
  });
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const Multipliers& multipliers) {
  return computed(x, [&] {
    return approxnn::linear(inner(x), inner(weight), inner(bias), call_on(x, multipliers));
  });
}

Tensor matmul(const Tensor& a, const Tensor& b, const Multipliers& multipliers) {
  return computed(a, [&] { return approxnn::matmul(inner(a), inner(b), call_on(a, multipliers)); });
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const Multipliers& multipliers, Pair stride, Pair padding) {
  return computed(x, [&] {
    return approxnn::conv2d(inner(x), inner(weight), inner(bias), {stride, padding},
                            call_on(x, multipliers));
  });
}

Tensor max_pool2d(const Tensor& x, Pair kernel, Pair stride) {
  return computed(x, [&] { return approxnn::max_pool2d(inner(x), {kernel, stride}); });
}

Tensor avg_pool2d(const Tensor& x, Pair kernel, Pair stride) {
  return computed(x, [&] { return approxnn::avg_pool2d(inner(x), {kernel, stride}); });
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return computed(x, [&] { return approxnn::reshape(inner(x), inner(shape)); });
}

Tensor add(const Tensor& a, const Tensor& b) {
  return computed(a, [&] { return approxnn::add(inner(a), inner(b)); });
}

Tensor relu(const Tensor& x) {
  return computed(x, [&] { return approxnn::relu(inner(x)); });
}

Tensor elu(const Tensor& x, float alpha) {
  return computed(x, [&] { return approxnn::elu(inner(x), alpha); });
}

Tensor tanh(const Tensor& x) {
  return computed(x, [&] { return approxnn::tanh(inner(x)); });
}

Tensor softmax_cross_entropy(const Tensor& logits, std::span<const int32_t> classes) {
  return computed(logits, [&] {
    const approxnn::Tensor& z = inner(logits).value();
    for (const int32_t label : classes)
      if (z.shape().rank() == 2 && (label < 0 || label >= z.shape()[1]))
        reject("softmax_cross_entropy: found class {}, but the logits are {}, for classes 0 to {}",
               label, to_string(z.shape()), z.shape()[1] - 1);
    return approxnn::softmax_cross_entropy(
        inner(logits), approxnn::Tensor::from_host(z.backend(), classes.data(),
                                                   {std::ssize(classes)}, DType::int32));
  });
}

Tensor mean_squared_error(const Tensor& outputs, const Tensor& targets) {
  return computed(outputs, [&] {
    return approxnn::mean_squared_error(inner(outputs), inner(targets).value());
  });
}

Tensor record(const Tensor& value, const std::vector<Tensor>& inputs,
              const std::function<std::vector<Tensor>(const Tensor&)>& backward) {
  if (!backward) reject("record: the backward function is empty");
  return computed(value, [&] {
    std::vector<Variable> variables;
    for (const Tensor& input : inputs) {
      require_same_device("record", inner(value).value(), inner(input).value());
      variables.push_back(inner(input));
    }
    return Variable::record(
        inner(value).value(), variables,
        [variables, backward, device = value.device()](const approxnn::Tensor& dy) {
          const std::vector<Tensor> gradients =
              backward(Access::make<Tensor>(device, Variable(dy)));
          if (gradients.size() != variables.size())
            reject("record: the backward function gave {} gradients for {} inputs",
                   gradients.size(), variables.size());
          for (size_t i = 0; i < gradients.size(); ++i)
            variables[i].add_gradient(inner(gradients[i]).value());
        });
  });
}

}  // namespace approxnn::v1
