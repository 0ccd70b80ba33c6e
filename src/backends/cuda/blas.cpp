#include "backends/cuda/blas.hpp"

#include <cublas_v2.h>
#include <dlfcn.h>

#include <cstdlib>
#include <limits>
#include <optional>
#include <string_view>

#include "backends/cuda/device_scope.hpp"
#include "backends/cuda/kernels.hpp"
#include "core/message.hpp"

namespace approxnn::gpu {
namespace {

// A new handle computes in float32, but this variable is reported to overrule its math mode.
void refuse_tf32() {
  const char* value = std::getenv("NVIDIA_TF32_OVERRIDE");
  if (value != nullptr && *value != '\0' && std::string_view(value) != "0")
    throw Error(fmt::format(
        "NVIDIA_TF32_OVERRIDE is {}, so cuBLAS may round the operands of exact products to TF32; "
        "unset it or set it to 0",
        in_quotes(value)));
}

// Never closed: the library registers work for the program's exit.
void* open_cublas() {
  refuse_tf32();
  const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
  for (const std::string& path : {name, APPROXNN_CUDA_LIBRARY_DIR "/" + name})
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  throw Error(fmt::format(
      "exact products on a GPU need {}, which could not be loaded ({}); add its folder to "
      "LD_LIBRARY_PATH",
      name, dlerror()));
}

int to_int(int64_t size) {
  if (size > std::numeric_limits<int>::max())
    reject("matmul: cuBLAS takes sizes below 2^31, not {}", with_commas(size));
  return static_cast<int>(size);
}

// The distance between the view's columns, if it is column-major.
std::optional<int64_t> leading_dimension(const View& view) {
  if (view.shape[-2] > 1 && view.stride(-2) != 1) return std::nullopt;
  if (view.shape[-1] == 1) return view.shape[-2];
  if (view.stride(-1) < view.shape[-2]) return std::nullopt;
  return view.stride(-1);
}

struct Matrix {
  cublasOperation_t operation = CUBLAS_OP_N;
  int leading = 0;

  explicit Matrix(const View& view) {
    if (const auto upright = leading_dimension(view)) {
      leading = to_int(*upright);
    } else if (const auto turned = leading_dimension(transposed(view))) {
      operation = CUBLAS_OP_T;
      leading = to_int(*turned);
    } else {
      throw Error("cuBLAS needs a matrix whose rows or columns have no gaps");
    }
  }
};

}  // namespace

struct Blas::Library {
  int device;
  void* library = open_cublas();

  template <class Function>
  Function* find(const char* name) const {
    if (void* symbol = dlsym(library, name)) return reinterpret_cast<Function*>(symbol);
    throw Error(fmt::format("this cuBLAS has no {}", name));
  }

// The header gives each function's type.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are names
#define APPROXNN_LOAD(name, function) decltype(&function) name = find<decltype(function)>(#function)
  APPROXNN_LOAD(create, cublasCreate_v2);
  APPROXNN_LOAD(destroy, cublasDestroy_v2);
  APPROXNN_LOAD(set_stream, cublasSetStream_v2);
  APPROXNN_LOAD(multiply, cublasSgemmStridedBatched);
  APPROXNN_LOAD(describe, cublasGetStatusString);
#undef APPROXNN_LOAD
  // The header overloads this one.
  using MixedGemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                   int, const void*, const void*, cudaDataType, int, long long,
                                   const void*, cudaDataType, int, long long, const void*, void*,
                                   cudaDataType, int, long long, int, cublasComputeType_t,
                                   cublasGemmAlgo_t);
  static_assert(requires { static_cast<MixedGemm*>(&cublasGemmStridedBatchedEx); });
  MixedGemm* multiply_mixed = find<MixedGemm>("cublasGemmStridedBatchedEx");

  cublasHandle_t handle = nullptr;

  explicit Library(int device) : device(device) {}

  void check(cublasStatus_t status, const char* doing) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw Error(fmt::format("cuBLAS failed while {}: {}", doing, describe(status)));
  }

  ~Library() {
    const DeviceScope scope(device, std::nothrow);
    if (handle != nullptr && destroy(handle) != CUBLAS_STATUS_SUCCESS)
      check_release(cudaErrorUnknown);
  }
};

Blas::Blas(Stream& stream) : stream_(stream), library_(std::make_unique<Library>(stream.device())) {
  Library& blas = *library_;
  const DeviceScope scope(blas.device);  // which cuBLAS will be tied to
  blas.check(blas.create(&blas.handle), "starting");
  blas.check(blas.set_stream(blas.handle, stream_.handle()), "joining the stream");
}

Blas::~Blas() = default;

bool Blas::accepts(const View& view) {
  return leading_dimension(view) || leading_dimension(transposed(view));
}

void Blas::multiply(const View& first, const View& second, const View& out) {
  // cuBLAS writes column-major only, and (AB)^T = B^T A^T.
  if (!leading_dimension(out))
    return multiply(transposed(second), transposed(first), transposed(out));
  const Matrix a(first), b(second), c(out);
  const float one = 1, zero = 0;
  const int m = to_int(out.shape[-2]), n = to_int(out.shape[-1]), k = to_int(first.shape[-1]);
  const int matrices = to_int(matrix_count(out));
  stream_.flush([&](cudaStream_t) {
    library_->check(library_->multiply(library_->handle, a.operation, b.operation, m, n, k, &one,
                                       first.as<float>(), a.leading, batch_stride(first),
                                       second.as<float>(), b.leading, batch_stride(second), &zero,
                                       out.as<float>(), c.leading, batch_stride(out), matrices),
                    "multiplying");
  });
}

// Tensor cores take int8 only in this form, with both operands read along the depth.
void Blas::multiply_bytes(const View& rows, const View& columns, const View& out) {
  const int32_t one = 1, zero = 0;
  const auto stride_of = [](const View& view) { return view.shape[0] > 1 ? view.strides[0] : 0; };
  const int m = to_int(out.shape[2]), n = to_int(out.shape[1]), k = to_int(rows.shape[2]);
  const int leading = to_int(rows.strides[1]), matrices = to_int(out.shape[0]);
  stream_.flush([&](cudaStream_t) {
    library_->check(library_->multiply_mixed(
                        library_->handle, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, columns.data,
                        CUDA_R_8I, leading, stride_of(columns), rows.data, CUDA_R_8I, leading,
                        stride_of(rows), &zero, out.data, CUDA_R_32I, m, out.strides[0], matrices,
                        CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
                    "multiplying bytes");
  });
}

}  // namespace approxnn::gpu
