// The part of cuBLAS that the back end calls.
#pragma once

#include "cuda_runtime_api.h"
#include "loader.hpp"

#define CUBLAS_VER_MAJOR 13

inline namespace stand_in {

enum [[nodiscard]] cublasStatus_t : unsigned char{
    CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_INVALID_VALUE, CUBLAS_STATUS_INTERNAL_ERROR};
enum cublasOperation_t : unsigned char { CUBLAS_OP_N, CUBLAS_OP_T };
enum cudaDataType : unsigned char { CUDA_R_8I, CUDA_R_32I };
enum cublasComputeType_t : unsigned char { CUBLAS_COMPUTE_32I };
enum cublasGemmAlgo_t : unsigned char { CUBLAS_GEMM_DEFAULT };
using cublasHandle_t = struct FakeBlas*;

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle);
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle);
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream);
const char* cublasGetStatusString(cublasStatus_t status);
cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t operation_a,
                                         cublasOperation_t operation_b, int m, int n, int k,
                                         const float* alpha, const float* a, int leading_a,
                                         long long stride_a, const float* b, int leading_b,
                                         long long stride_b, const float* beta, float* c,
                                         int leading_c, long long stride_c, int batch);
cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t operation_a, cublasOperation_t operation_b, int m,
    int n, int k, const void* alpha, const void* a, cudaDataType type_a, int leading_a,
    long long stride_a, const void* b, cudaDataType type_b, int leading_b, long long stride_b,
    const void* beta, void* c, cudaDataType type_c, int leading_c, long long stride_c, int batch,
    cublasComputeType_t computing, cublasGemmAlgo_t algorithm);

}  // namespace stand_in
