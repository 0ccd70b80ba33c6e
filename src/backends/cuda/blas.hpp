#pragma once

#include <memory>

#include "backends/cuda/stream.hpp"
#include "core/view.hpp"

namespace approxnn::gpu {

// The exact product in float32 or int8. cuBLAS is hundreds of megabytes, so it is loaded by the
// first object of this class and not by the program's start.
class Blas {
 public:
  // Throws an Error if the environment asks for TF32.
  explicit Blas(Stream& stream);
  ~Blas();

  // Whether the view's rows or its columns are gapless and apart, as cuBLAS requires.
  static bool accepts(const View& view);

  // As Backend::multiply, for views that are accepted and not empty.
  void multiply(const View& first, const View& second, const View& out);
  // out[matrix][m][n] = rows[matrix][m][k] x columns[matrix][n][k] transposed, from int8 to int32.
  // A single matrix serves every index. Last axes have no gaps, and all sizes and other strides are
  // multiples of 16.
  void multiply_bytes(const View& rows, const View& columns, const View& out);

 private:
  struct Library;
  Stream& stream_;
  std::unique_ptr<Library> library_;
};

}  // namespace approxnn::gpu
