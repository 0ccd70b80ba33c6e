#include <algorithm>
#include <string_view>

#include "cublas_v2.h"
#include "cuda.h"
#include "device.hpp"
#include "machine.hpp"

inline namespace stand_in {

struct FakeBlas {
  cudaStream_t stream = nullptr;
};

namespace {

// A batch of column-major matrices, as the product sees them after any transposing.
struct Matrices {
  const float* data;
  cublasOperation_t operation;
  int64_t rows, columns, leading, stride;

  int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride +
           (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
  bool is_valid(int batch) const {
    return rows > 0 && columns > 0 && leading >= (operation == CUBLAS_OP_N ? rows : columns) &&
           is_device_memory(data, (offset(batch - 1, rows - 1, columns - 1) + 1) * sizeof(float));
  }
};

cublasStatus_t as_blas_status(cudaError_t status) {
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

}  // namespace

void* fake_dlopen(const char* path, int /*flags*/) {
  if (std::string_view(path) == "libcuda.so.1") return &machine;
  ++machine.calls["dlopen"];
  return machine.has_cublas ? &machine : nullptr;
}

const char* fake_dlerror() { return "no such file"; }

void* fake_dlsym(void* /*library*/, const char* name) {
#define EXPORT(function) \
  if (std::string_view(name) == #function) return reinterpret_cast<void*>(function)
  EXPORT(cuCtxGetCurrent);
  EXPORT(cuCtxSetCurrent);
  EXPORT(cublasCreate_v2);
  EXPORT(cublasDestroy_v2);
  EXPORT(cublasSetStream_v2);
  EXPORT(cublasGetStatusString);
  EXPORT(cublasSgemmStridedBatched);
  return nullptr;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  if (fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  *handle = new FakeBlas;
  return as_blas_status(opened(*handle));
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return as_blas_status(destroy(handle)); }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return fails(__func__) ? CUBLAS_STATUS_INTERNAL_ERROR : CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "refused by the stand-in"; }

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t operation_a,
                                         cublasOperation_t operation_b, int m, int n, int k,
                                         const float* alpha, const float* a, int leading_a,
                                         long long stride_a, const float* b, int leading_b,
                                         long long stride_b, const float* beta, float* c,
                                         int leading_c, long long stride_c, int batch) {
  if (fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  const Matrices first{a, operation_a, m, k, leading_a, stride_a};
  const Matrices second{b, operation_b, k, n, leading_b, stride_b};
  const Matrices out{c, CUBLAS_OP_N, m, n, leading_c, stride_c};
  if (*alpha != 1 || *beta != 0 || !first.is_valid(batch) || !second.is_valid(batch) ||
      !out.is_valid(batch))
    return CUBLAS_STATUS_INVALID_VALUE;
  const auto multiply = [=] {
    for (int matrix = 0; matrix < batch; ++matrix)
      for (int row = 0; row < m; ++row)
        for (int column = 0; column < n; ++column) {
          float sum = 0;
          for (int i = k; i-- > 0;)  // cuBLAS promises no order
            sum += a[first.offset(matrix, row, i)] * b[second.offset(matrix, i, column)];
          c[out.offset(matrix, row, column)] = sum;
        }
  };
  return as_blas_status(submit(handle->stream, multiply));
}

}  // namespace stand_in
