// Devices, tensors and the differentiable ops.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "approxnn/multiplier.hpp"

namespace approxnn::v1 {

// Owns its threads or stream, and its memory. Copies are the same device, whose calls take turns.
class APPROXNN_API Device {
 public:
  Device() : Device("auto") {}
  // A name as --device takes it. 0 threads means one for each core.
  explicit Device(const std::string& name, int threads = 0);
  Device(const Device&) = default;
  Device& operator=(const Device&) = default;

  // What was chosen, such as "cpu:avx2".
  std::string name() const;

 private:
  friend struct Access;
  struct State;
  std::shared_ptr<State> state_;
};

using Shape = std::vector<int64_t>;  // of up to four dimensions

// Float32 values on a device, and how they were made. Copies are the same tensor.
class APPROXNN_API Tensor {
 public:
  // Both copy `values`, which are row-major. Gradients are taken with respect to parameters.
  Tensor(const Device& device, const Shape& shape, std::span<const float> values);
  static Tensor parameter(const Device& device, const Shape& shape, std::span<const float> values);
  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;

  Device device() const;
  Shape shape() const;
  std::vector<float> values() const;

  // Adds the gradients of this one number to the parameters that it was made from.
  void backward() const;
  // A parameter's total since this was last called; zeros if nothing has reached it.
  Tensor take_gradient() const;

 private:
  friend struct Access;
  struct State;
  explicit Tensor(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

// With an integer table, the three products below quantise each operand over its own range.

// x[batch, in], weight[out, in] and bias[out].
APPROXNN_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const Multipliers& multipliers = {});
// a[m, k] in the input's role and b[k, n] in the weight's, or equal batches of both.
APPROXNN_API Tensor matmul(const Tensor& a, const Tensor& b, const Multipliers& multipliers = {});

using Pair = std::array<int64_t, 2>;  // down, then across

// x[batch, channels, height, width], weight[filters, channels, height, width] and bias[filters].
APPROXNN_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                           const Multipliers& multipliers = {}, Pair stride = {1, 1},
                           Pair padding = {0, 0});
APPROXNN_API Tensor max_pool2d(const Tensor& x, Pair kernel, Pair stride);
APPROXNN_API Tensor avg_pool2d(const Tensor& x, Pair kernel, Pair stride);

APPROXNN_API Tensor reshape(const Tensor& x, const Shape& shape);
APPROXNN_API Tensor add(const Tensor& a, const Tensor& b);
APPROXNN_API Tensor relu(const Tensor& x);
APPROXNN_API Tensor elu(const Tensor& x, float alpha = 1);
APPROXNN_API Tensor tanh(const Tensor& x);

// The mean over the batch. logits[batch, classes], and one class for each row.
APPROXNN_API Tensor softmax_cross_entropy(const Tensor& logits, std::span<const int32_t> classes);
// The mean over all elements. No gradient reaches `targets`.
APPROXNN_API Tensor mean_squared_error(const Tensor& outputs, const Tensor& targets);

// An op of one's own: `value` as the result of `inputs`. From the result's gradient, `backward`
// makes one for each input, in their order.
APPROXNN_API Tensor
record(const Tensor& value, const std::vector<Tensor>& inputs,
       const std::function<std::vector<Tensor>(const Tensor& gradient)>& backward);

}  // namespace approxnn::v1
