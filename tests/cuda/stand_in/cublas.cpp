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
template <class Element>
struct Matrices {
  const Element* data;
  cublasOperation_t operation;
  int64_t rows, columns, leading, stride;

  int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
    return matrix * stride +
           (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
  bool is_valid(int batch) const {
    return rows > 0 && columns > 0 && leading >= (operation == CUBLAS_OP_N ? rows : columns) &&
           is_device_memory(data, (offset(batch - 1, rows - 1, columns - 1) + 1) * sizeof(Element));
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
  EXPORT(cublasGemmStridedBatchedEx);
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
  const Matrices<float> first{a, operation_a, m, k, leading_a, stride_a};
  const Matrices<float> second{b, operation_b, k, n, leading_b, stride_b};
  const Matrices<float> out{c, CUBLAS_OP_N, m, n, leading_c, stride_c};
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

// Only what cuBLAS runs on tensor cores: int8 along the depth, in multiples of 16 bytes.
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t operation_a, cublasOperation_t operation_b, int m,
    int n, int k, const void* alpha, const void* a, cudaDataType type_a, int leading_a,
    long long stride_a, const void* b, cudaDataType type_b, int leading_b, long long stride_b,
    const void* beta, void* c, cudaDataType type_c, int leading_c, long long stride_c, int batch,
    cublasComputeType_t /*computing*/, cublasGemmAlgo_t /*algorithm*/) {
  if (fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  const Matrices<int8_t> first{
      static_cast<const int8_t*>(a), operation_a, m, k, leading_a, stride_a};
  const Matrices<int8_t> second{
      static_cast<const int8_t*>(b), operation_b, k, n, leading_b, stride_b};
  auto* sums = static_cast<int32_t*>(c);
  const Matrices<int32_t> out{sums, CUBLAS_OP_N, m, n, leading_c, stride_c};
  const auto sizes = reinterpret_cast<intptr_t>(a) | reinterpret_cast<intptr_t>(b) | m | k |
                     leading_a | leading_b | stride_a | stride_b;
  if (type_a != CUDA_R_8I || type_b != CUDA_R_8I || type_c != CUDA_R_32I ||
      operation_a != CUBLAS_OP_T || operation_b != CUBLAS_OP_N || sizes % 16 != 0 ||
      *static_cast<const int32_t*>(alpha) != 1 || *static_cast<const int32_t*>(beta) != 0 ||
      !first.is_valid(batch) || !second.is_valid(batch) || !out.is_valid(batch))
    return CUBLAS_STATUS_INVALID_VALUE;
  const auto multiply = [=] {
    for (int matrix = 0; matrix < batch; ++matrix)
      for (int row = 0; row < m; ++row)
        for (int column = 0; column < n; ++column) {
          int64_t sum = 0;
          for (int i = 0; i < k; ++i)
            sum += int64_t{first.data[first.offset(matrix, row, i)]} *
                   second.data[second.offset(matrix, i, column)];
          sums[out.offset(matrix, row, column)] =
              static_cast<int32_t>(std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX));
        }
  };
  return as_blas_status(submit(handle->stream, multiply));
}

}  // namespace stand_in
