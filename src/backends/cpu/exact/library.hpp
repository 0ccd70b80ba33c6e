// The exact arithmetic that a library does for the CPU: oneDNN, or Eigen where that is missing.
// Everything here runs on the calling thread alone.
#pragma once

#include "core/backend.hpp"
#include "core/image_product.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn::cpu {

// A matrix as BLAS takes it: row-major, or column-major if `transposed`.
struct BlasMatrix {
  const float* data;
  int64_t leading;
  bool transposed;
};

const char* exact_library_name();

// out[m, n] = a[m, k] x b[k, n], row-major.
void exact_gemm(int64_t m, int64_t n, int64_t k, const BlasMatrix& a, const BlasMatrix& b,
                float* out, int64_t out_stride);

// Several threads may share one.
class ExactGradients {
 public:
  virtual ~ExactGradients() = default;
  // False if the library has no quick kernel for it.
  virtual bool run(const ImageGradient& gradient, Backend& backend) = 0;
};
std::unique_ptr<ExactGradients> library_gradients();  // null if it has none at all

// Does cells [first, first + count) of a flat operation, or returns false if the library has no
// kernel for it.
bool run_in_library(const Primitive& operation, int64_t first, int64_t count);

// For fair timings of the AVX2 kernel. It holds for the whole process, and must come first.
void hold_exact_library_to_avx2();

}  // namespace approxnn::cpu
