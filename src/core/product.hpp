#pragma once

#include <memory>

#include "core/tensor.hpp"

namespace approxnn {

// The matrix product of a circuit's own operands, on one device. Cheap to copy.
class Product {
 public:
  explicit Product(Backend& backend, const CircuitView& circuit = {});

  // False if the sums come in any order, and so differ between devices.
  bool has_fixed_order() const { return has_fixed_order_; }
  DType sum_type() const { return sum_type_; }
  // The most terms that a sum may have. One with more could overflow, and is refused.
  int64_t longest_sum() const { return longest_sum_; }
  // What a longer one could overflow, for messages.
  const char* sum_bound() const { return sum_type_ == DType::int32 ? "32 bits" : "the rescaling"; }
  void limit_sums_to(int64_t terms) { longest_sum_ = terms < longest_sum_ ? terms : longest_sum_; }
  std::string kernel() const { return circuit_->kernel(); }

  // As in PreparedCircuit.
  bool takes_images(const ImageProductShape& shape) const;
  int64_t images_per_call(const ImageProductShape& shape) const {
    return circuit_->images_per_call(shape);
  }
  void convolve(const ImageProduct& product) const { circuit_->convolve(product); }
  bool differentiate(const ImageGradient& gradient) const {
    return circuit_->differentiate(gradient);
  }

  // For a second operand that never changes or moves, which the device may then pack only once.
  Product with_constant_second() const;

  // first[m, k] x second[k, n]. Either may have a leading batch axis.
  Tensor operator()(const Tensor& first, const Tensor& second) const;
  void into(const Tensor& out, const Tensor& first, const Tensor& second,
            const SumCall* call = nullptr) const;

 private:
  Backend* backend_;
  std::shared_ptr<const PreparedCircuit> circuit_;
  bool has_fixed_order_;
  DType sum_type_ = DType::float32;
  int64_t longest_sum_ = INT64_MAX;
};

// Of first[m, k] x second[k, n]. Throws an InputError if they don't meet.
Shape product_shape(const Shape& first, const Shape& second);

}  // namespace approxnn
