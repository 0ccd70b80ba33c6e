// Everything that decides a matrix product of real numbers, as one value.
#pragma once

#include "approx/arithmetic/encoding.hpp"
#include "approx/arithmetic/quantization.hpp"
#include "approx/multiplier.hpp"
#include "core/product.hpp"

namespace approxnn {

// Cheap to copy. Its back end must outlive any use of it.
struct Arithmetic {
  // Turns the accumulator's `sums` into the real numbers `out`. Both are contiguous, and `rows` and
  // `columns` are the operands whose lines they are indexed by, in either order. It adds `bias`.
  using Decode = void (*)(const Tensor& out, const Tensor& sums, const Encoded& rows,
                          const Encoded& columns, primitive::Bias bias);

  std::shared_ptr<const Encoding> first, second;
  Product product;          // the circuit and its accumulator
  Decode decode = nullptr;  // null if the sums are the result
  // By Operand. Where they are defined, they give the gradients, and no matrix product does.
  std::array<Tensor, 2> slopes{};

  // out[m, n] from a's m lines and b's n lines: multiplies, decodes, and adds any `bias`, which has
  // a value for each of b's lines. A batch with a bias must come as contiguous [n, m] matrices.
  void multiply(const Tensor& out, const Encoded& a, const Encoded& b,
                const Tensor& bias = {}) const;
  // The same, with `sum` in place of the matrix product. It fills a tensor that is shaped as `out`.
  void finish(const Tensor& out, const Encoded& a, const Encoded& b, const Tensor& bias,
              const std::function<void(const Tensor& sums)>& sum) const;
};

// To contiguous matrices.
void add_bias(const Tensor& out, primitive::Bias bias);

// With its totals, if it needs them.
Encoded with_totals(Encoded lines);

// Float32 operands and sums.
Arithmetic float_arithmetic(Product product);

// The one place that picks the parts for a kind of multiplier.
Arithmetic arithmetic_of(Backend& backend, const Multiplier& multiplier,
                         const Quantization& quantization = {});

}  // namespace approxnn
