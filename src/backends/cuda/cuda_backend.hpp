// NVIDIA GPUs. Both functions exist in every build, and neither needs a driver to be called.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/backend.hpp"

namespace approxnn {

struct CudaDevice {
  std::string model;    // such as "NVIDIA H100 (sm_90)"
  std::string problem;  // why it can't be used; empty if it can
};

// In CUDA's order. Never empty: where there is no GPU, one entry without a model says why.
std::vector<CudaDevice> list_cuda_devices();

// The product kernel has two sizes of tile. Checks force one, as small cases never pick the large.
// With the large, an integer table that has factors goes through them, and with the small never.
enum class CudaTile : uint8_t { fastest, small, large };

// What a host framework lends to the back end.
struct CudaHost {
  // A cudaStream_t that outlives the back end. It has all the work so far once end_step() returns.
  void* stream;
  // Optional: device memory for work on that stream, aligned to 64 bytes. It throws if there is
  // none. Blocks that no tensor holds go back at each end_step().
  std::function<std::shared_ptr<void>(size_t bytes)> allocate{};
};

// Throws an InputError unless that entry of the list can be used.
std::unique_ptr<Backend> make_cuda_backend(int index, CudaTile tile = CudaTile::fastest,
                                           const std::optional<CudaHost>& host = {});

}  // namespace approxnn
