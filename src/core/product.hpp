#pragma once

#include <functional>
#include <memory>

#include "core/tensor.hpp"

namespace approxnn {

// A matrix product: exact, or through a circuit that the operands' back end has prepared.
class Product {
 public:
  // Computes the float32 `out` in its own way, with the help of the product that it wraps.
  // Several threads may call it at once.
  using Wrapper = std::function<void(const Product& wrapped, const Tensor& out, const Tensor& first,
                                     const Tensor& second)>;

  Product() = default;  // exact
  Product(Backend& backend, const CircuitView& circuit);

  Product wrapped_in(Wrapper wrapper) const;

  bool is_exact() const { return !circuit_; }
  // An integer table multiplies whole float32 numbers, and its sums are int32.
  DType result_type() const { return result_type_; }
  // The most terms that a sum may have. An integer sum with more could overflow, and is refused.
  int64_t longest_sum() const { return longest_sum_; }
  void limit_sums_to(int64_t terms) { longest_sum_ = terms < longest_sum_ ? terms : longest_sum_; }

  std::string kernel(const Backend& backend) const {
    return circuit_ ? circuit_->kernel() : backend.exact_kernel();
  }

  // first[m, k] x second[k, n]. Either may have a leading batch axis.
  Tensor operator()(const Tensor& first, const Tensor& second) const;
  void into(const Tensor& out, const Tensor& first, const Tensor& second) const;

 private:
  Backend* backend_ = nullptr;
  std::shared_ptr<const PreparedCircuit> circuit_;
  DType result_type_ = DType::float32;
  int64_t longest_sum_ = INT64_MAX;
  std::function<void(const Tensor& out, const Tensor& first, const Tensor& second)> wrapper_;
};

// A layer's three passes.
struct Products {
  Product forward, weight_gradient, input_gradient;
};

}  // namespace approxnn
