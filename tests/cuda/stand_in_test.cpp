// The stand-in is only evidence if it catches the mistakes that a GPU would punish.
#include <vector>

#include "backends/cuda/device_scope.hpp"
#include "backends/cuda/intrinsics.cuh"
#include "backends/cuda/stream.hpp"
#include "cuda/fresh_machine.hpp"

namespace approxnn::test {
namespace {

using gpu::kBlockThreads;

struct Reversal {
  unsigned* out;
  unsigned threads_at_barrier;
};

__global__ void reverse(const Reversal job) {
  auto* shared = static_cast<unsigned*>(shared_memory());
  shared[threadIdx.x] = threadIdx.x;
  if (threadIdx.x < job.threads_at_barrier) __syncthreads();
  job.out[threadIdx.x] = shared[kBlockThreads - 1 - threadIdx.x];
}

// How many threads saw what their opposite wrote.
int reversed_with(unsigned threads_at_barrier, unsigned blocks = 1, unsigned shared_bytes = 1024) {
  gpu::Stream stream(0);
  std::vector<unsigned> out(kBlockThreads);
  stream.enqueue(
      gpu::make_launch(reverse, blocks, shared_bytes, Reversal{out.data(), threads_at_barrier}));
  stream.synchronize();
  int right = 0;
  for (unsigned i = 0; i < kBlockThreads; ++i) right += out[i] == kBlockThreads - 1 - i ? 1 : 0;
  return right;
}

TEST_CASE_FIXTURE(FreshMachine, "the CUDA stand-in shows a missing or partial barrier") {
  CHECK(reversed_with(kBlockThreads) == kBlockThreads);
  CHECK(reversed_with(0) == kBlockThreads / 2);
  CHECK(error_of([] { reversed_with(32); }).ends_with("(cudaErrorLaunchFailure)"));
}

TEST_CASE_FIXTURE(FreshMachine, "the CUDA stand-in refuses launches past CUDA's limits") {
  const std::string refusal = "(cudaErrorInvalidConfiguration)";
  CHECK(error_of([] { reversed_with(0, 0); }).ends_with(refusal));
  CHECK(error_of([] { reversed_with(0, 1U << 31); }).ends_with(refusal));
  CHECK(error_of([] { reversed_with(0, 1, 48 * 1024 + 1); }).ends_with(refusal));
}

TEST_CASE_FIXTURE(FreshMachine, "the CUDA stand-in copies late, and only within an allocation") {
  const gpu::DeviceScope scope(0);
  gpu::Stream stream(0);
  void* block = nullptr;
  REQUIRE(cudaMalloc(&block, sizeof(int)) == cudaSuccess);
  const gpu::Owned<void*, cudaFree> owner(block);
  int sent[2] = {1, 1}, received = 0;
  const auto send = [&](void* to, size_t bytes) {
    return cudaMemcpyAsync(to, sent, bytes, cudaMemcpyHostToDevice, stream.handle());
  };
  CHECK(send(block, sizeof sent) == cudaErrorInvalidValue);
  CHECK(send(&received, sizeof(int)) == cudaErrorInvalidValue);
  CHECK(send(block, sizeof(int)) == cudaSuccess);
  sent[0] = 2;
  stream.download(&received, block, sizeof(int));
  CHECK(received == 2);
}

}  // namespace
}  // namespace approxnn::test
