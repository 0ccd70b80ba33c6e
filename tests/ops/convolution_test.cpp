#include "ops/convolution.hpp"
#include "ops/pooling.hpp"
#include "ops/rearrange.hpp"

#include <doctest/doctest.h>

#include "backends/devices.hpp"
#include "backends/host_backend.hpp"
#include "core/random.hpp"
#include "core/rules/product.hpp"
#include "selftest/selftest.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

using Floats = std::vector<float>;

struct Case {
  Shape images;
  int64_t filters;
  Window window;
};

const Case kCases[] = {
    {{1, 1, 1, 1}, 1, {}},
    {{3, 4, 5, 6}, 7, {}},
    {{1, 3, 8, 9}, 2, {{3, 3}, {1, 1}, {1, 1}}},
    {{2, 2, 10, 13}, 3, {{3, 2}, {2, 3}, {0, 0}}},
    {{2, 1, 3, 12}, 2, {{5, 1}, {1, 4}, {6, 2}}},
    {{5, 3, 4, 4}, 20, {{4, 4}, {1, 1}, {0, 0}}},
    {{9, 2, 40, 40}, 1, {{5, 5}, {1, 1}, {2, 2}}},  // taken in two parts
};

struct Passes {
  Floats y, dw, dx;
};

// The definition, with every sum in its stated order.
template <class Multiply>
Passes direct_loops(const Case& c, const Shape& out, const Floats& x, const Floats& w,
                    const Floats& bias, const Floats& dy, const Multiply& multiply) {
  const int64_t channels = c.images[1], height = c.images[2], width = c.images[3];
  const int64_t offsets = c.window.kernel[0] * c.window.kernel[1], depth = channels * offsets;
  const int64_t positions = out[2] * out[3];
  const auto pixel = [&](int64_t image, int64_t k, int64_t p) -> int64_t {
    const auto [kernel, stride, padding, dilation] = c.window;
    const int64_t row = p / out[3] * stride[0] + k % offsets / kernel[1] - padding[0];
    const int64_t column = p % out[3] * stride[1] + k % kernel[1] - padding[1];
    if (row < 0 || row >= height || column < 0 || column >= width) return -1;
    return ((image * channels + k / offsets) * height + row) * width + column;
  };
  const auto sum_over = [](int64_t count, const auto& term) {
    float sum = 0;
    for (int64_t i = 0; i < count; ++i) sum = rules::add_product(sum, term(i));
    return sum;
  };
  Passes passes{{}, Floats(w.size()), Floats(x.size())};
  for (int64_t image = 0; image < c.images[0]; ++image) {
    const auto input = [&](int64_t k, int64_t p) {
      const int64_t at = pixel(image, k, p);
      return at < 0 ? 0 : x[at];
    };
    const float* gradient = dy.data() + image * c.filters * positions;
    for (int64_t f = 0; f < c.filters; ++f) {
      for (int64_t p = 0; p < positions; ++p)
        passes.y.push_back(
            sum_over(depth, [&](int64_t k) { return multiply(input(k, p), w[f * depth + k]); }) +
            bias[f]);
      for (int64_t k = 0; k < depth; ++k)
        passes.dw[f * depth + k] += sum_over(positions, [&](int64_t p) {
          return multiply(input(k, p), gradient[f * positions + p]);
        });
    }
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t p = 0; p < positions; ++p)
        if (const int64_t at = pixel(image, k, p); at >= 0)
          passes.dx[at] += sum_over(c.filters, [&](int64_t f) {
            return multiply(w[f * depth + k], gradient[f * positions + p]);
          });
  }
  return passes;
}

Variable random_variable(Backend& backend, const Shape& shape, uint64_t stream) {
  return Variable(uniform(backend, shape, {1, stream}, -1, 1), true);
}

TEST_CASE("convolution equals direct loops: bit for bit through a table, and closely if exact") {
  // The built-in tables are symmetric, so only a random one exposes swapped operands.
  constexpr int kBits = 7;
  std::vector<int32_t> entries(1 << 2 * kBits);
  for (size_t i = 0; i < entries.size(); ++i)
    entries[i] = static_cast<int32_t>(rules::RandomStream{3, 0}.below(i, 2 << kBits));
  const auto by_table = [&](float first, float second) {
    return rules::approximate_product(rules::TableCircuit<int32_t>{kBits, entries.data()}, first,
                                      second);
  };
  for (const Case& c : kCases)
    for (const bool exact : {false, true}) {
      Passes expected;
      for (const char* device : {"reference", "cpu:portable", "cpu"}) {
        INFO(device, " ", to_string(c.images), " exact: ", exact);
        const auto backend = open_device(device, 2);
        const auto [kernel, stride, padding, dilation] = c.window;
        const Variable x = random_variable(*backend, c.images, 0);
        const Variable w =
            random_variable(*backend, {c.filters, c.images[1], kernel[0], kernel[1]}, 1);
        const Variable bias = random_variable(*backend, {c.filters}, 2);
        const Product product =
            exact ? Product(*backend)
                  : Product(*backend, {CircuitKind::mantissa_table, kBits, entries.data()});
        const Arithmetic pass = float_arithmetic(product);
        const Variable y = conv2d(x, w, bias, {stride, padding}, {{pass, pass, pass}});
        const Tensor dy = random_variable(*backend, y.shape(), 3).value();
        y.backward(dy);

        const auto loops = [&](const auto& multiply) {
          return direct_loops(c, y.shape(), x.value().to_host(), w.value().to_host(),
                              bias.value().to_host(), dy.to_host(), multiply);
        };
        if (expected.y.empty())
          expected = exact ? loops(std::multiplies<float>()) : loops(by_table);
        const auto differs = [&](const Tensor& found, const Floats& wanted) {
          return first_difference(found.to_host(), wanted,
                                  Floats(exact ? wanted.size() : 0, 1e-3F));
        };
        CHECK(differs(y.value(), expected.y) == "");
        CHECK(differs(w.take_gradient(), expected.dw) == "");
        CHECK(differs(x.take_gradient(), expected.dx) == "");

        Floats db(c.filters);
        const Floats gradients = dy.to_host();
        for (size_t i = 0; i < gradients.size(); ++i)
          db[i / (y.shape()[2] * y.shape()[3]) % c.filters] += gradients[i];
        CHECK(first_difference(bias.take_gradient().to_host(), db, Floats(db.size(), 1e-3F)) == "");
      }
    }
}

TEST_CASE("pooling sends a gradient to the first of the largest values, or shares it out") {
  const auto backend = open_device("cpu", 1);
  const Floats pixels = {1, 5, 5, 0, 9,  //
                         2, 3, 4, 7, 9,  //
                         9, 9, 9, 9, 9};
  const Variable x(Tensor::from_host(*backend, pixels.data(), {1, 1, 3, 5}), true);
  const Floats gradients = {4, 8, 16};
  const Tensor dy = Tensor::from_host(*backend, gradients.data(), {1, 1, 1, 3});

  const Variable largest = max_pool2d(x, {{2, 3}, {2, 1}});
  CHECK(largest.value().to_host() == Floats{5, 7, 9});
  largest.backward(dy);
  CHECK(x.take_gradient().to_host() == Floats{0, 4, 0, 0, 16, 0, 0, 0, 8, 0, 0, 0, 0, 0, 0});

  const Variable mean = avg_pool2d(x, {{2, 2}, {2, 2}});
  CHECK(mean.value().to_host() == Floats{2.75F, 4});
  mean.backward(Tensor::from_host(*backend, gradients.data(), {1, 1, 1, 2}));
  CHECK(x.take_gradient().to_host() == Floats{1, 1, 2, 2, 0, 1, 1, 2, 2, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("max pooling passes a NaN forward from any place in the window") {
  const auto backend = open_device("cpu", 1);
  for (int place = 0; place < 4; ++place) {
    Floats pixels = {1, 2, 3, 4};
    pixels[place] = NAN;
    const Variable x(Tensor::from_host(*backend, pixels.data(), {1, 1, 2, 2}));
    CHECK(std::isnan(max_pool2d(x, {{2, 2}, {2, 2}}).value().to_host()[0]));
  }
}

// Notes the largest block that is asked of a device.
class WatchedBackend final : public HostBackend {
 public:
  size_t largest = 0;

  std::shared_ptr<void> allocate(size_t bytes) override {
    largest = std::max(largest, bytes);
    return HostBackend::allocate(bytes);
  }
  std::string name() const override { return "watched"; }
  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView&) override {
    struct Idle : PreparedCircuit {
      std::string kernel() const override { return "none"; }
      void multiply(const View&, const View&, const View&) const override {}
    };
    return std::make_shared<Idle>();
  }
  void run(const Primitive&) override {}
};

TEST_CASE("convolution's scratch memory doesn't grow with the batch") {
  WatchedBackend backend;
  const Variable x(Tensor(backend, {2000, 1, 28, 28}), true);
  const Variable w(Tensor(backend, {1, 1, 9, 9}), true), bias(Tensor(backend, {1}), true);
  const Variable y = conv2d(x, w, bias, {}, {layer_arithmetic(backend)});
  const Tensor dy(backend, y.shape());
  y.backward(dy);
  CHECK(backend.largest == x.value().bytes());  // all patches at once would be 41 times that
}

TEST_CASE("image ops refuse what doesn't fit, with both shapes") {
  const auto backend = open_device("reference", 1);
  const Variable x = random_variable(*backend, {2, 3, 4, 4}, 0),
                 bias = random_variable(*backend, {6}, 0);
  const auto convolving = [&](const Shape& weight, Window::Pair stride) {
    return test::refusal_of([&] {
      conv2d(x, random_variable(*backend, weight, 0), bias, {stride}, {layer_arithmetic(*backend)});
    });
  };
  CHECK(convolving({6, 3, 5, 5}, {1, 1}) ==
        "conv2d: a kernel of [5, 5] doesn't fit the input [2, 3, 4, 4]");
  CHECK(convolving({6, 2, 3, 3}, {1, 1}).ends_with("not [2, 3, 4, 4], [6, 2, 3, 3] and [6]"));
  CHECK(convolving({6, 3, 3, 3}, {1, 0}).starts_with("conv2d: found kernel 3x3, stride 1x0"));
  CHECK(test::refusal_of([&] { max_pool2d(bias, {{2, 2}, {2, 2}}); }).ends_with("not [6]"));
  CHECK(test::refusal_of([&] {
          reshape(x, {2, 47});
        }) == "reshape: [2, 3, 4, 4] and [2, 47] differ in size");
}

}  // namespace
}  // namespace approxnn
