#include "backends/cuda/stream.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "approxnn/error.hpp"
#include "backends/cuda/device_scope.hpp"

namespace approxnn::gpu {

constexpr size_t kStagingBytes = size_t{2} << 20;
constexpr size_t kMostHeld = 256;  // keeps the GPU busy for callers that never end a step

Stream::Stream(int device, std::optional<void*> callers) : device_(device) {
  const DeviceScope scope(device);
  Resources made;
  if (callers) {
    handle_ = static_cast<cudaStream_t>(*callers);
  } else {
    check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "creating a stream");
    made.own_stream.reset(handle_);
  }
  for (Staging& staging : made.staging) {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, kStagingBytes), "pinning host memory");
    staging.memory.reset(memory);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
    staging.emptied.reset(event);
  }
  resources_ = std::move(made);
}

// Launches still held are dropped: nothing can ask for their results any more.
Stream::~Stream() {
  const DeviceScope scope(device_, std::nothrow);
  check_release(cudaStreamSynchronize(handle_));
  resources_ = {};
}

void Stream::require_no_failure() const {
  if (failure_) throw Error("the device must be opened again after this error: " + *failure_);
}

void Stream::enqueue(const Launch& launch) {
  require_no_failure();
  held_.push_back(launch);
  if (held_.size() == kMostHeld) flush();
}

void Stream::flush(const std::function<void(cudaStream_t)>& next) {
  require_no_failure();
  try {
    const DeviceScope scope(device_);
    resources_.launcher.submit(held_, handle_);
    held_.clear();
    if (next) next(handle_);
  } catch (const std::exception& error) {
    failure_ = error.what();
    throw;
  }
}

void Stream::synchronize() {
  flush([](cudaStream_t stream) { check(cudaStreamSynchronize(stream), "waiting for the GPU"); });
}

void Stream::upload(void* to_device, const void* from_host, size_t bytes) {
  flush([&](cudaStream_t stream) {
    for (size_t done = 0; done < bytes; done += kStagingBytes) {
      const size_t piece = std::min(kStagingBytes, bytes - done);
      const Staging& staging = resources_.staging[pieces_uploaded_++ % resources_.staging.size()];
      check(cudaEventSynchronize(staging.emptied.get()), "waiting for an upload");
      std::memcpy(staging.memory.get(), static_cast<const std::byte*>(from_host) + done, piece);
      check(cudaMemcpyAsync(static_cast<std::byte*>(to_device) + done, staging.memory.get(), piece,
                            cudaMemcpyHostToDevice, stream),
            "copying to the GPU");
      check(cudaEventRecord(staging.emptied.get(), stream), "recording an upload");
    }
  });
}

void Stream::download(void* to_host, const void* from_device, size_t bytes) {
  // The stream keeps each copy behind any upload from this buffer.
  void* staged = resources_.staging[0].memory.get();
  flush([&](cudaStream_t stream) {
    for (size_t done = 0; done < bytes; done += kStagingBytes) {
      const size_t piece = std::min(kStagingBytes, bytes - done);
      check(cudaMemcpyAsync(staged, static_cast<const std::byte*>(from_device) + done, piece,
                            cudaMemcpyDeviceToHost, stream),
            "copying from the GPU");
      check(cudaStreamSynchronize(stream), "waiting for the GPU");
      std::memcpy(static_cast<std::byte*>(to_host) + done, staged, piece);
    }
  });
}

}  // namespace approxnn::gpu
