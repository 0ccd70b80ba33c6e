#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include "backends/cpu/exact/byte_gemm.hpp"
#include "backends/cpu/exact/library.hpp"

namespace approxnn::cpu {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

template <class Use>
void with_matrix(const BlasMatrix& matrix, int64_t rows, int64_t columns, const Use& use) {
  using Map = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;
  const Eigen::OuterStride<> stride(matrix.leading);
  if (matrix.transposed)
    use(Map(matrix.data, columns, rows, stride).transpose());
  else
    use(Map(matrix.data, rows, columns, stride));
}

}  // namespace

const char* exact_library_name() { return "Eigen"; }

void exact_gemm(int64_t m, int64_t n, int64_t k, const BlasMatrix& a, const BlasMatrix& b,
                float* out, int64_t out_stride) {
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>> result(out, m, n, Eigen::OuterStride<>(out_stride));
  with_matrix(a, m, k, [&](const auto& left) {
    with_matrix(b, k, n, [&](const auto& right) { result.noalias() = left * right; });
  });
}

bool run_in_library(const Primitive&, int64_t, int64_t) { return false; }

std::unique_ptr<ExactGradients> library_gradients() { return nullptr; }
std::unique_ptr<ByteGemm> library_byte_gemm() { return nullptr; }
const ByteGemm* exact_byte_gemm(int, bool) { return nullptr; }

// Eigen is built for the baseline instruction set, which is below AVX2.
void hold_exact_library_to_avx2() {}

}  // namespace approxnn::cpu
