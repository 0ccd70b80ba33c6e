#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/launcher.hpp"

namespace approxnn::gpu {

// One CUDA stream, on which work happens in the order given. Launches are held back until
// something needs them or the step ends, so that the launcher sees them in runs.
//
// A failure loses work that earlier calls had accepted, so every later call fails too.
class Stream {
 public:
  explicit Stream(int device, std::optional<void*> callers = {});
  ~Stream();

  int device() const { return device_; }
  // For setting up only: work goes through flush.
  cudaStream_t handle() const { return handle_; }

  void enqueue(const Launch& launch);
  // Submits what was held back, and then calls `next` while the stream's GPU is the current one.
  void flush(const std::function<void(cudaStream_t)>& next = {});
  void synchronize();

  void upload(void* to_device, const void* from_host, size_t bytes);
  void download(void* to_host, const void* from_device, size_t bytes);

 private:
  // Copies pass through pinned buffers, so that an upload doesn't wait for the kernels before it,
  // and the GPU never touches the caller's memory after a call has returned or thrown.
  struct Staging {
    Owned<void*, cudaFreeHost> memory;
    Owned<cudaEvent_t, cudaEventDestroy> emptied;
  };

  // Made and released within a DeviceScope.
  struct Resources {
    Owned<cudaStream_t, cudaStreamDestroy> own_stream;
    std::array<Staging, 4> staging;
    Launcher launcher;
  };

  void require_no_failure() const;

  int device_;
  cudaStream_t handle_ = nullptr;
  Resources resources_;
  size_t pieces_uploaded_ = 0;
  std::vector<Launch> held_;
  std::optional<std::string> failure_;
};

}  // namespace approxnn::gpu
