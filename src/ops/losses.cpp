#include "ops/losses.hpp"

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// `losses` has each sample's loss, and `slopes` its gradient by x.
Variable mean_loss(const Variable& x, const Tensor& losses, const Tensor& slopes, int64_t divisor) {
  Backend& backend = losses.backend();
  const Tensor mean(backend, {});
  backend.run(primitive::Mean{primitive::flat(1), losses.size(), static_cast<double>(divisor),
                              losses.data(), mean.data()});
  return Variable::record(mean, {x}, [=, &backend](const Tensor& dy) {
    const Tensor dx(backend, slopes.shape());
    backend.run(primitive::MeanGradient{primitive::flat(dx.size()), static_cast<float>(divisor),
                                        slopes.data(), dy.data(), dx.data()});
    x.add_gradient(dx);
  });
}

}  // namespace

Variable softmax_cross_entropy(const Variable& logits, const Tensor& labels, int64_t whole) {
  constexpr const char* kName = "softmax_cross_entropy";
  const Shape& shape = logits.shape();
  if (shape.rank() != 2 || shape.size() == 0 || labels.shape() != Shape{shape[0]} ||
      labels.type() != DType::int32)
    reject("{}: needs logits [batch, classes] and int32 labels [batch], not {} and {}", kName,
           to_string(shape), to_string(labels.shape()));
  require_same_device(kName, logits.value(), labels);
  const Tensor z = packed_floats(kName, logits.value());
  const Tensor losses(z.backend(), {shape[0]}), slopes(z.backend(), shape);
  z.backend().run(primitive::SoftmaxCrossEntropy{primitive::flat(shape[0]), shape[1], z.data(),
                                                 labels.contiguous().data<int32_t>(), losses.data(),
                                                 slopes.data()});
  return mean_loss(logits, losses, slopes, whole > 0 ? whole : shape[0]);
}

Variable mean_squared_error(const Variable& outputs, const Tensor& targets, int64_t whole) {
  constexpr const char* kName = "mean_squared_error";
  require_alike(kName, outputs.value(), targets);
  if (targets.size() == 0) reject("{}: {} has no elements", kName, to_string(targets.shape()));
  const Tensor y = packed_floats(kName, outputs.value()), wanted = targets.contiguous();
  const int64_t batch = y.shape().rank() > 0 ? y.shape()[0] : 1;
  const Tensor losses(y.backend(), {batch}), slopes(y.backend(), y.shape());
  y.backend().run(primitive::SquaredError{primitive::flat(batch), y.size() / batch, y.data(),
                                          wanted.data(), losses.data(), slopes.data()});
  return mean_loss(outputs, losses, slopes, y.size() / batch * (whole > 0 ? whole : batch));
}

}  // namespace approxnn
