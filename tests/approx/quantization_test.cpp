#include "approx/arithmetic/integer_encoding.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "approx/arithmetic/calibration.hpp"
#include "approx/arithmetic/slopes.hpp"
#include "backends/devices.hpp"
#include "core/random.hpp"
#include "core/rules/integer.hpp"
#include "ops/convolution.hpp"
#include "ops/linear.hpp"
#include "selftest/selftest.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

using Floats = std::vector<float>;
constexpr TableFormat kUnsigned{TableKind::unsigned_integer, {8, 8}};
constexpr TableFormat kSigned{TableKind::signed_integer, {8, 8}};

// Not symmetric, and not 0 at 0.
Multiplier lopsided(const TableFormat& format) {
  return Multiplier(tabulate(format, [](int a, int b) { return (a & ~3) * b + (a & 1) + 2; }));
}

// The documented rules, written again with the standard library.
struct Grid {
  float step, zero = 0, lowest = 0, highest;

  Grid(float low, float high, int bits, bool is_signed, bool signs)
      : highest(static_cast<float>((1 << (is_signed ? bits - 1 : bits)) - 1)) {
    const bool symmetric = is_signed || signs;
    step = (symmetric ? std::max(-low, high) : high - low) / highest;
    if (symmetric)
      lowest = -highest;
    else
      zero = std::nearbyint(-low / step);
  }
  float unclipped(float x) const { return std::nearbyint(x / step) + zero; }
  int operator()(float x) const {
    return static_cast<int>(std::clamp(unclipped(x), lowest, highest));
  }
};

struct Model {
  const Table& table;
  bool signs;

  Grid grid(Operand side, const Floats& values) const {
    const auto [low, high] = std::minmax_element(values.begin(), values.end());
    const Widths bits = table.format.bits;
    return {std::min(*low, 0.0F), std::max(*high, 0.0F),
            side == Operand::first ? bits.first : bits.second, table.format.is_signed(side), signs};
  }
  // One term of a sum, in real units.
  double term(const Grid& first, float x, const Grid& second, float w) const {
    const int a = first(x), b = second(w);
    const int turn_a = a < 0 && !table.format.is_signed(Operand::first) ? -1 : 1;
    const int turn_b = b < 0 && !table.format.is_signed(Operand::second) ? -1 : 1;
    const auto product = static_cast<double>(table.at(turn_a * a, turn_b * b) * turn_a * turn_b);
    return double{first.step} * second.step *
           (product - double{second.zero} * a - double{first.zero} * b +
            double{first.zero} * second.zero);
  }
};

std::string differs(const Tensor& found, const std::vector<double>& expected) {
  return first_difference(found.to_host(), Floats(expected.begin(), expected.end()),
                          Floats(expected.size(), 1e-5F));
}

struct Dense {
  static constexpr int kBatch = 5, kInputs = 9, kUnits = 4;
  std::unique_ptr<Backend> backend = open_device("cpu", 1);
  Variable x{uniform(*backend, {kBatch, kInputs}, {1, 0}, -1, 3), true};
  Variable w{uniform(*backend, {kUnits, kInputs}, {1, 1}, -0.5F, 0.25F), true};
  Variable bias{Tensor::filled(*backend, {kUnits}, 0)};
  Tensor dy = uniform(*backend, {kBatch, kUnits}, {1, 2}, -1, 1);
  Floats range = {-0.5F, 2};  // clips some inputs
  Floats xs = x.value().to_host(), ws = w.value().to_host(), dys = dy.to_host();

  Variable run(const Multipliers& multipliers, const Quantization& quantization) const {
    Variable y = linear(x, w, bias,
                        {layer_arithmetic(*backend, multipliers, quantization),
                         multipliers[kForward].is_exact()
                             ? Tensor()
                             : range_of(Tensor::from_host(*backend, range.data(), {2}))});
    y.backward(dy);
    return y;
  }

  // Calls visit(input's place, weight's place, output's place) for each product.
  template <class Visit>
  static void each_product(const Visit& visit) {
    for (int row = 0; row < kBatch; ++row)
      for (int unit = 0; unit < kUnits; ++unit)
        for (int k = 0; k < kInputs; ++k)
          visit(row * kInputs + k, unit * kInputs + k, row * kUnits + unit);
  }
};

const std::pair<TableFormat, bool> kSchemes[] = {{kUnsigned, false},
                                                 {kUnsigned, true},
                                                 {kSigned, false},
                                                 {{TableKind::signed_integer, {6, 4}}, false},
                                                 {{TableKind::unsigned_integer, {3, 7}}, true},
                                                 {{TableKind::unsigned_signed, {8, 8}}, false},
                                                 {{TableKind::signed_unsigned, {5, 7}}, false},
                                                 {{TableKind::unsigned_signed, {6, 8}}, true},
                                                 {{TableKind::signed_unsigned, {8, 8}}, true}};

TEST_CASE_FIXTURE(Dense, "a quantised layer follows the rules, forward and straight through") {
  for (const auto& [format, signs] : kSchemes) {
    INFO(to_string(format), " signs: ", signs);
    const Multiplier multiplier = lopsided(format);
    const Variable found = run({multiplier}, {.sign_magnitude = signs});
    const Model model{*multiplier.table(), signs};
    const Grid inputs = model.grid(Operand::first, range),
               weights = model.grid(Operand::second, ws);
    std::vector<double> y(dys.size()), dw(ws.size()), dx(xs.size());
    each_product([&](int i, int j, int o) {
      y[o] += model.term(inputs, xs[i], weights, ws[j]);
      dw[j] += inputs.step * (inputs(xs[i]) - inputs.zero) * dys[o];
      if (inputs(xs[i]) == inputs.unclipped(xs[i]))
        dx[i] += weights.step * (weights(ws[j]) - weights.zero) * dys[o];
    });
    CHECK(std::count(dx.begin(), dx.end(), 0.0) > 0);
    CHECK(differs(found.value(), y) == "");
    CHECK(differs(w.take_gradient(), dw) == "");
    CHECK(differs(x.take_gradient(), dx) == "");
  }
}

TEST_CASE_FIXTURE(Dense, "backward passes can go through an integer table") {
  for (const auto& [format, signs] : kSchemes) {
    INFO(to_string(format), " signs: ", signs);
    const Multiplier multiplier = lopsided(format);
    run({Multiplier(), multiplier, multiplier}, {.sign_magnitude = signs});
    const Model model{*multiplier.table(), signs};
    const Grid gradients = model.grid(Operand::second, dys);
    std::vector<double> dw(ws.size()), dx(xs.size());
    each_product([&](int i, int j, int o) {
      dw[j] += model.term(model.grid(Operand::first, xs), xs[i], gradients, dys[o]);
      dx[i] += model.term(model.grid(Operand::first, ws), ws[j], gradients, dys[o]);
    });
    CHECK(differs(w.take_gradient(), dw) == "");
    CHECK(differs(x.take_gradient(), dx) == "");
  }
}

TEST_CASE_FIXTURE(Dense, "LUT-1D takes the table's own slopes") {
  range = {-1, 3};
  const Multiplier multiplier = lopsided(kUnsigned);
  run({multiplier}, {.estimator = Estimator::lut1d});
  const Model model{*multiplier.table(), false};
  const Grid inputs = model.grid(Operand::first, range), weights = model.grid(Operand::second, ws);
  std::vector<double> dw(ws.size()), dx(xs.size());
  each_product([&](int i, int j, int o) {
    dw[j] += inputs.step * ((inputs(xs[i]) & ~3) - inputs.zero) * dys[o];
    dx[i] += weights.step * ((252 * weights(ws[j]) + 1) / 255.0 - weights.zero) * dys[o];
  });
  CHECK(differs(w.take_gradient(), dw) == "");
  CHECK(differs(x.take_gradient(), dx) == "");
}

TEST_CASE_FIXTURE(Dense, "with an exact table, every estimator is the straight-through one") {
  for (const auto& [format, signs] : kSchemes) {
    INFO(to_string(format), " signs: ", signs);
    const Multiplier exact(tabulate(format, std::multiplies<>()));
    run({exact}, {.sign_magnitude = signs});
    const Floats dw = w.take_gradient().to_host(), dx = x.take_gradient().to_host();
    for (const Estimator estimator : {Estimator::lut1d, Estimator::lut2d}) {
      if (format.is_wide() && estimator == Estimator::lut2d) continue;
      run({exact}, {.sign_magnitude = signs, .estimator = estimator});
      CHECK(differs(w.take_gradient(), {dw.begin(), dw.end()}) == "");
      CHECK(differs(x.take_gradient(), {dx.begin(), dx.end()}) == "");
    }
  }
}

TEST_CASE("an exact table's average slopes are the other operand") {
  for (const auto& [format, signs] : kSchemes)
    for (const Operand fixed : {Operand::first, Operand::second}) {
      const Floats slopes = average_slopes(tabulate(format, std::multiplies<>()), fixed, signs);
      const int bits = fixed == Operand::first ? format.bits.first : format.bits.second;
      const int count = 1 << (signs && !format.is_signed(fixed) ? bits + 1 : bits);
      REQUIRE(std::ssize(slopes) == count);
      const bool symmetric = signs || format.is_signed(fixed);
      Floats found, expected;
      for (int q = symmetric ? 1 - count / 2 : 0; q < (symmetric ? count / 2 : count); ++q) {
        found.push_back(slopes[(q + count) % count]);
        expected.push_back(static_cast<float>(q));
      }
      CHECK(found == expected);
    }
}

TEST_CASE("quantisation rounds half to even, before the zero point is added") {
  for (const auto& [x, q] : {std::pair{0.5F, 3},
                             {1.5F, 5},
                             {2.5F, 5},
                             {-0.5F, 3},
                             {-1.5F, 1},
                             {-9.0F, 0},
                             {INFINITY, 255}})
    CHECK(rules::quantized(x, {1, 3}, {0, 255}) == q);
}

TEST_CASE("a quantised convolution multiplies its padding, and is the same on every device") {
  const Multiplier multiplier = lopsided(kUnsigned);
  Floats on_reference;
  for (const char* device : {"reference", "cpu:portable", "cpu"}) {
    CAPTURE(device);
    const auto backend = open_device(device, 2);
    const Variable x(uniform(*backend, {3, 1, 9, 9}, {2, 0}, -1, 3), true);
    const Variable w(uniform(*backend, {2, 1, 1, 1}, {2, 1}, -1, 1), true);
    const Variable bias(Tensor::filled(*backend, {2}, 0));
    const Variable y = conv2d(x, w, bias, {{1, 1}, {1, 1}},
                              {layer_arithmetic(*backend, {multiplier, multiplier, multiplier})});
    const Tensor dy = uniform(*backend, y.shape(), {2, 2}, -1, 1);
    y.backward(dy);

    const Model model{*multiplier.table(), false};
    const Floats xs = x.value().to_host(), ws = w.value().to_host(), dys = dy.to_host();
    const Grid inputs = model.grid(Operand::first, xs), weights = model.grid(Operand::second, ws);
    const Grid gradients = model.grid(Operand::second, dys);
    std::vector<double> expected, dw(2);
    for (size_t i = 0; i < dys.size(); ++i) {
      const size_t image = i / 242, filter = i / 121 % 2, row = i / 11 % 11, column = i % 11;
      const bool is_padding = row % 10 == 0 || column % 10 == 0;
      const float pixel = is_padding ? 0 : xs[image * 81 + (row - 1) * 9 + column - 1];
      expected.push_back(model.term(inputs, pixel, weights, ws[filter]));
      dw[filter] += model.term(inputs, pixel, gradients, dys[i]);
    }
    CHECK(expected[0] != 0);
    CHECK(differs(y.value(), expected) == "");
    const Tensor weight_gradient = w.take_gradient();
    CHECK(differs(weight_gradient, dw) == "");

    Floats all = y.value().to_host();
    for (const Tensor& gradient : {weight_gradient, x.take_gradient()})
      for (const float value : gradient.to_host()) all.push_back(value);
    if (on_reference.empty()) on_reference = all;
    CHECK(first_difference(all, on_reference) == "");
  }
}

TEST_CASE("a range holds 0 and every value, wherever it is") {
  const auto backend = open_device("cpu", 2);
  for (const int count : {1, 15, 16, 17, 257, 5000})
    for (const int place : {0, count / 2, count - 1})
      for (const float value : {-7.0F, 9.0F, NAN}) {
        Floats values(count, 1);
        values[place] = value;
        const Floats expected = std::isnan(value) ? Floats{NAN, NAN}
                                : value > 0       ? Floats{0, 9}
                                                  : Floats{-7, count > 1 ? 1.0F : 0.0F};
        CHECK(first_difference(
                  range_of(Tensor::from_host(*backend, values.data(), {count})).to_host(),
                  expected) == "");
      }
}

TEST_CASE("training follows the inputs' range, and calibration widens it") {
  const auto backend = open_device("reference", 1);
  const Tensor range = empty_range(*backend);
  CHECK(is_empty_range(range));
  follow_range(range, Tensor::filled(*backend, {3}, 10));
  CHECK(range.to_host() == Floats{0, 10});
  follow_range(range, Tensor::filled(*backend, {3}, -20));
  CHECK(range.to_host() == Floats{-2, 9});
  widen_range(range, Tensor::filled(*backend, {3}, 30));
  CHECK(range.to_host() == Floats{-2, 30});
}

TEST_CASE_FIXTURE(Dense, "a NaN input spoils its own sample, and zeros give zeros") {
  for (const auto& [format, signs] : kSchemes) {
    const auto output = [&, format = format, signs = signs] {
      return run({lopsided(format)}, {.sign_magnitude = signs}).value();
    };
    x.value().data()[0] = NAN;
    range = {-1, 3};
    const Floats y = output().to_host();
    for (int i = 0; i < kBatch * kUnits; ++i) CHECK(std::isnan(y[i]) == (i < kUnits));

    x.value().copy_from(Tensor::filled(*backend, x.shape(), 0));
    range = empty_range(*backend).to_host();
    CHECK(!std::isfinite(output().to_host()[0]));
    range = {0, 0};
    CHECK(differs(output(), std::vector<double>(y.size())) == "");
  }
}

TEST_CASE("a sum that could overflow is refused") {
  const auto backend = open_device("cpu", 1);
  const Product product = product_of(*backend, tabulate(kUnsigned, std::multiplies<>()));
  const auto sum_of_largest = [&](int64_t terms) {
    const Tensor row = Tensor::filled(*backend, {1, terms}, 255);
    return product(row, transposed(row)).to_host<int32_t>()[0];
  };
  CHECK(sum_of_largest(33025) == 33025 * 65025);
  CHECK(test::refusal_of([&] { sum_of_largest(33026); }) ==
        "matmul: a sum of 33,026 products could overflow 32 bits; this table allows 33,025");
}

}  // namespace
}  // namespace approxnn
