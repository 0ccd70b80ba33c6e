#include "core/product.hpp"

#include <algorithm>

#include "core/image_product.hpp"
#include "core/message.hpp"
#include "core/rules/accumulators.hpp"

namespace approxnn {

Shape product_shape(const Shape& a, const Shape& b) {
  const auto has_matrices = [](const Shape& shape) {
    return shape.rank() == 2 || shape.rank() == 3;
  };
  if (!has_matrices(a) || !has_matrices(b) || a[-1] != b[-2] ||
      (a.rank() == 3 && b.rank() == 3 && a[0] != b[0]))
    reject("matmul: the operands must be [m, k] and [k, n], or batches of them, but are {} and {}",
           to_string(a), to_string(b));
  if (a.rank() == 2 && b.rank() == 2) return {a[0], b[1]};
  return {a.rank() == 3 ? a[0] : b[0], a[-2], b[-1]};
}

Product::Product(Backend& backend, const CircuitView& circuit)
    : backend_(&backend),
      circuit_(backend.prepare(circuit)),
      has_fixed_order_(circuit.kind != CircuitKind::exact || circuit.summation != nullptr) {
  // Their products have up to 33 bits, so no tensor is long enough to overflow a sum.
  if (circuit.kind == CircuitKind::netlist || circuit.kind == CircuitKind::wide_table)
    sum_type_ = DType::int64;
  if (circuit.kind != CircuitKind::integer_table) return;
  if (circuit.summation != nullptr) {  // which says what an overflow does
    sum_type_ = circuit.summation->needs_int64() ? DType::int64 : DType::int32;
    return;
  }
  sum_type_ = DType::int32;
  const auto [least, most] =
      std::minmax_element(circuit.entries, circuit.entries + (1 << 2 * circuit.bits));
  longest_sum_ = INT32_MAX / std::max({-*least, *most, 1});
}

bool Product::takes_images(const ImageProductShape& shape) const {
  const int64_t terms = shape.channels / shape.groups * shape.geometry.offsets();
  return terms > 0 && terms <= longest_sum_ && shape.filters > 0 && circuit_->takes_images(shape);
}

Product Product::with_constant_second() const {
  Product keeping = *this;
  if (auto circuit = circuit_->with_constant_second()) keeping.circuit_ = std::move(circuit);
  return keeping;
}

Tensor Product::operator()(const Tensor& first, const Tensor& second) const {
  Tensor out(first.backend(), product_shape(first.shape(), second.shape()), sum_type_);
  into(out, first, second);
  return out;
}

void Product::into(const Tensor& out, const Tensor& first, const Tensor& second,
                   const SumCall* call) const {
  if (const Shape shape = product_shape(first.shape(), second.shape()); out.shape() != shape)
    reject("matmul: the output must be {}, not {}", to_string(shape), to_string(out.shape()));
  if (out.type() != sum_type_)
    reject("matmul: the output must be {}", sum_type_ == DType::int32 ? "int32" : "float32");
  for (const Tensor* tensor : {&first, &second}) {
    require_same_device("matmul", out, *tensor);
    if (tensor->type() != DType::float32) reject("matmul: the operands must be float32");
  }
  if (backend_ != &out.backend())
    reject("matmul: the multiplier was prepared for another device than the operands'");
  if (first.shape()[-1] > longest_sum_)
    reject("matmul: a sum of {} products could overflow {}; this table allows {}",
           with_commas(first.shape()[-1]), sum_bound(), with_commas(longest_sum_));
  if (out.size() > 0)
    circuit_->accumulate(first.view(), second.view(), out.view(),
                         call != nullptr ? *call : SumCall());
}

}  // namespace approxnn
