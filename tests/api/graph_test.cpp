#include <doctest/doctest.h>

#include "approxnn/approxnn.hpp"

namespace approxnn::test {
namespace {

using doctest::Contains;
using Floats = std::vector<float>;

TEST_CASE("a lambda makes the same table as a built-in") {
  const Multiplier own("own", Multiplier::Kind::mantissa, 5, 5, [](int x, int y) { return x + y; });
  CHECK(own.sha256() == Multiplier("mitchell:5").sha256());
  CHECK(own.metrics().wcre_percent == doctest::Approx(100.0 / 9));
  CHECK_THROWS_WITH_AS(
      Multiplier("big", Multiplier::Kind::unsigned_integer, 2, 2, [](int, int) { return 16; }),
      doctest::Contains("f(0, 0) = 16"), InputError);
}

TEST_CASE("matmul keeps the operand order of every pass") {
  // The product is the first operand, scaled by the second's power of two.
  const Multiplier first("first", Multiplier::Kind::mantissa, 2, 2, [](int x, int) { return x; });
  const Device device("cpu");
  const Tensor a = Tensor::parameter(device, {1, 1}, Floats{1.25});
  const Tensor b = Tensor::parameter(device, {1, 1}, Floats{1.5});
  const Tensor y = matmul(a, b, first);
  CHECK(y.values() == Floats{1.25});
  y.backward();
  CHECK(a.take_gradient().values() == Floats{1.5});
  CHECK(b.take_gradient().values() == Floats{1.25});
  CHECK(b.take_gradient().values() == Floats{0});
}

TEST_CASE("the image ops and the squared error give their values and gradients") {
  const Device device("cpu", 1);
  const Tensor x(device, {1, 1, 2, 2}, Floats{1, 2, 3, 6});
  const Tensor weight = Tensor::parameter(device, {1, 1, 1, 1}, Floats{2});
  const Tensor y = conv2d(x, weight, Tensor(device, {1}, Floats{1}), {}, {1, 1}, {0, 1});
  CHECK(y.values() == Floats{1, 3, 5, 1, 1, 7, 13, 1});
  const Tensor pooled = add(max_pool2d(y, {2, 2}, {2, 2}), avg_pool2d(y, {2, 2}, {2, 2}));
  CHECK(pooled.values() == Floats{7 + 3, 13 + 5});
  mean_squared_error(reshape(pooled, {1, 2}), Tensor(device, {1, 2}, Floats{9, 16})).backward();
  CHECK(weight.take_gradient().values() == Floats{1 * (3 + 1) + 2 * (6 + 2)});
}

TEST_CASE("a tensor keeps its device alive") {
  const Tensor x(Device("cpu"), {2}, Floats{-1, 2});
  CHECK(relu(x).values() == Floats{0, 2});
}

TEST_CASE("misused tensors are refused") {
  const Device device("cpu");
  const Tensor x = Tensor::parameter(device, {1, 2}, Floats{1, 2});
  CHECK_THROWS_WITH_AS(Device("tpu"), Contains("unknown device 'tpu'"), InputError);
  CHECK_THROWS_WITH_AS(Tensor(device, {3}, Floats{1}), Contains("holds 3 values, but 1"),
                       InputError);
  CHECK_THROWS_WITH_AS(Tensor(device, {-1, -1}, Floats{1}), Contains("can't be [-1, -1]"),
                       InputError);
  CHECK_THROWS_WITH_AS(matmul(x, x), Contains("but are [1, 2] and [1, 2]"), InputError);
  CHECK_THROWS_WITH_AS(add(x, Tensor(Device("cpu"), {1, 2}, Floats{1, 2})),
                       Contains("add: the operands must be on one device object"), InputError);
  CHECK_THROWS_WITH_AS(softmax_cross_entropy(x, std::vector{2}), Contains("found class 2"),
                       InputError);
  CHECK_THROWS_WITH_AS(x.backward(), Contains("needs one number, not [1, 2]"), InputError);
  const Tensor one(device, {}, Floats{0});
  CHECK_THROWS_WITH_AS(
      record(one, {x}, [](const Tensor& dy) { return std::vector{dy}; }).backward(),
      Contains("add_gradient: the operands must have one shape"), InputError);
}

}  // namespace
}  // namespace approxnn::test
