// What the stand-in's files share.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "cuda_runtime_api.h"
#include "machine.hpp"

inline namespace stand_in {

// Work is done as late as CUDA allows: only when the host waits for it.
struct FakeStream {
  int device;
  std::deque<std::function<void()>> pending;
  size_t finished = 0;
  bool faulted = false;
};

// Counts a call, and says whether it is the one that must fail.
bool fails(const char* call);

// A handle belongs to the GPU that was current when it was opened. Closed under another, it gives
// an error and still counts as open.
cudaError_t opened(const void* handle);
cudaError_t closed(const void* handle);

template <class T>
cudaError_t destroy(T* handle) {
  const std::unique_ptr<T> owner(handle);
  return closed(handle);
}

// Null if the stream is not the current GPU's. Stream 0 is that GPU's default one.
FakeStream* find_stream(cudaStream_t stream);
cudaError_t submit(cudaStream_t stream, std::function<void()> work);

// Whether the range lies within one allocation on the current GPU.
bool is_device_memory(const void* start, size_t bytes);

// Runs `thread` for each thread of each block. False if some threads of a block end while others
// wait at a barrier.
bool run_grid(const std::function<void()>& thread, unsigned blocks, unsigned threads,
              size_t shared_bytes);

}  // namespace stand_in
