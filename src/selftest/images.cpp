#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/random.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/losses.hpp"
#include "ops/pooling.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

struct ImageCase {
  Shape images;
  Window window;
};

constexpr int kBits = 7, kFilters = 3;

// The output, and the gradients of a loss by every input, one after another.
std::vector<float> all_passes(Backend& backend, const ImageCase& c, std::string_view op) {
  uint64_t stream = 0;
  const auto draw = [&](const Shape& shape) {
    return uniform(backend, shape, {7, ++stream}, -1, 1);
  };
  const auto [kernel, stride, padding, dilation] = c.window;
  const Variable x(draw(c.images), true), bias(draw({kFilters}), true);
  const Variable weight(draw({kFilters, c.images[1], kernel[0], kernel[1]}), true);

  std::vector<int32_t> entries(1 << 2 * kBits);
  for (size_t i = 0; i < entries.size(); ++i) entries[i] = static_cast<int32_t>(i * i % 251);
  const Arithmetic table =
      float_arithmetic(Product(backend, {CircuitKind::mantissa_table, kBits, entries.data()}));
  const Variable y =
      op == "conv2d" ? conv2d(x, weight, bias, {stride, padding, dilation}, {{table, table, table}})
      : op == "max_pool2d" ? max_pool2d(relu(x), {kernel, stride})  // with ties
                           : avg_pool2d(x, {kernel, stride});
  mean_squared_error(y, draw(y.shape())).backward();

  std::vector<float> values = y.value().to_host();
  for (const Variable& input : {x, weight, bias})
    if (const Tensor gradient = input.take_gradient(); gradient.defined())
      for (const float value : gradient.to_host()) values.push_back(value);
  return values;
}

}  // namespace

std::vector<CaseResult> compare_image_ops_with_reference(Backend& backend) {
  const std::unique_ptr<Backend> reference = make_reference_backend();
  const ImageCase cases[] = {
      {{1, 1, 1, 1}, {}},
      {{2, 3, 4, 5}, {}},
      {{3, 2, 9, 21}, {{3, 3}, {1, 1}, {1, 1}}},
      {{1, 1, 50, 61}, {{5, 5}, {1, 1}, {1, 2}}},  // more masks than are made at once
      {{37, 2, 14, 14}, {{5, 5}}},                 // several parts for each thread
      {{2, 2, 9, 11}, {{2, 2}, {2, 2}}},
      {{3, 2, 23, 37}, {{2, 3}, {3, 3}}},
      {{2, 1, 11, 12}, {{3, 2}, {2, 3}, {4, 0}}},
      {{2, 2, 13, 12}, {{3, 2}, {1, 2}, {2, 1}, {2, 3}}},
      {{1, 1, 70, 70}, {{3, 3}, {1, 1}, {0, 2}}}};
  std::vector<CaseResult> results;
  for (const char* op : {"conv2d", "max_pool2d", "avg_pool2d"})
    for (const ImageCase& c : cases)
      results.push_back(
          {fmt::format("{}, {}", op, to_string(c.images)),
           first_difference(all_passes(backend, c, op), all_passes(*reference, c, op))});
  return results;
}

}  // namespace approxnn
