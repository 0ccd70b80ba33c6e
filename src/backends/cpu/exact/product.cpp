#include "backends/cpu/exact/product.hpp"

#include <algorithm>

#include "backends/cpu/exact/library.hpp"
#include "backends/cpu/gemm/tiling.hpp"
#include "core/tensor.hpp"

namespace approxnn::cpu {
namespace {

bool is_row_major(const View& matrix) {
  return matrix.strides[1] == 1 && matrix.strides[0] >= matrix.shape[1];
}

Tensor in_blas_layout(Backend& backend, const View& matrix) {
  Tensor tensor = Tensor::borrow(backend, matrix);
  if (is_row_major(matrix) || is_row_major(transposed(matrix))) return tensor;
  Tensor copy(backend, matrix.shape);
  copy.copy_from(tensor);
  return copy;
}

BlasMatrix from_corner(const View& matrix, int64_t row, int64_t column) {
  const bool by_rows = is_row_major(matrix);
  return {&element(matrix, row, column), matrix.strides[by_rows ? 0 : 1], !by_rows};
}

void multiply_exactly(Backend& backend, ThreadPool& threads, const View& first, const View& second,
                      const View& out) {
  if (!is_row_major(out)) {
    if (is_row_major(transposed(out)))
      return multiply_exactly(backend, threads, transposed(second), transposed(first),
                              transposed(out));
    const Tensor packed(backend, out.shape);
    multiply_exactly(backend, threads, first, second, packed.view());
    return Tensor::borrow(backend, out).copy_from(packed);
  }
  const Tensor a = in_blas_layout(backend, first), b = in_blas_layout(backend, second);
  const int64_t m = out.shape[0], n = out.shape[1], k = first.shape[1];

  // The cuts depend only on the shape and the thread count, so a run repeats bit for bit.
  constexpr int64_t kUnit = 16, kProductsPerTask = 1 << 18;
  const int64_t longer = std::max(m, n);
  const int64_t parts = std::min(
      {int64_t{threads.size()}, divide_up(longer, kUnit), divide_up(m * n * k, kProductsPerTask)});
  threads.run(static_cast<int>(parts), [&](int part, int /*thread*/) {
    const Span span = part_of(longer, kUnit, parts, part);
    const int64_t row = m >= n ? span.first : 0, column = m >= n ? 0 : span.first;
    exact_gemm(m >= n ? span.count : m, m >= n ? n : span.count, k, from_corner(a.view(), row, 0),
               from_corner(b.view(), 0, column), &element(out, row, column), out.strides[0]);
  });
}

class ExactCircuit final : public PreparedCircuit {
 public:
  explicit ExactCircuit(Workspace& workspace) : workspace_(workspace) {}

  std::string kernel() const override { return exact_library_name(); }

  void multiply(const View& first, const View& second, const View& out) const override {
    Backend& backend = workspace_.backend;
    if (first.shape[-1] == 0)
      return Tensor::borrow(backend, out).copy_from(Tensor::filled(backend, out.shape, 0));
    for (int64_t index = 0; index < matrix_count(out); ++index)
      multiply_exactly(backend, workspace_.threads, matrix_at(first, index),
                       matrix_at(second, index), matrix_at(out, index));
  }

  bool differentiate(const ImageGradient& gradient) const override {
    return gradients_ && (gradient.padding == nullptr || *gradient.padding == 0) &&
           gradient.x.shape.size() > 0 && gradient.dy.shape.size() > 0 &&
           gradients_->run(gradient, workspace_.backend);
  }

 private:
  Workspace& workspace_;
  std::unique_ptr<ExactGradients> gradients_ = library_gradients();
};

}  // namespace

std::shared_ptr<const PreparedCircuit> prepare_exact(Workspace& workspace) {
  return std::make_shared<ExactCircuit>(workspace);
}

}  // namespace approxnn::cpu
