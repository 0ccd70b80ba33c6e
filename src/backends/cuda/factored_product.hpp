#pragma once

#include <optional>

#include "backends/cuda/blas.hpp"
#include "backends/cuda/cuda_backend.hpp"

namespace approxnn::gpu {

// Multiplies through an integer table's factors, with cuBLAS's int8 GEMM, wherever that should beat
// `look_up`. Returns `look_up` if the table has no factors. `blas` is loaded on first use.
std::shared_ptr<const PreparedCircuit> with_factors(const CircuitView& table,
                                                    std::shared_ptr<const PreparedCircuit> look_up,
                                                    Backend& backend, Stream& stream,
                                                    std::optional<Blas>& blas, CudaTile tile);

}  // namespace approxnn::gpu
