// The CUDA back end's own source, run on the stand-in.
#include <cuda_runtime_api.h>

#include <numeric>

#include "backends/cuda/cuda_backend.hpp"
#include "backends/cuda/device_scope.hpp"
#include "backends/cuda/kernels.hpp"
#include "backends/reference/reference_backend.hpp"
#include "core/primitives/primitives.hpp"
#include "core/product.hpp"
#include "core/random.hpp"
#include "cuda/fresh_machine.hpp"
#include "selftest/selftest.hpp"
#include "support/files.hpp"

namespace approxnn::test {
namespace {

constexpr CircuitView kMitchell{CircuitKind::mitchell_formula, 7};

void check_all(const std::vector<CaseResult>& results) {
  CHECK(!results.empty());
  for (const CaseResult& result : results) {
    CAPTURE(result.name);
    CHECK(result.failure == "");
  }
}

// Adds `amount` to `total` in `launches` launches, each of which needs the one before it.
void add_step(const Tensor& total, float amount, int launches) {
  Backend& backend = total.backend();
  const Tensor part = Tensor::filled(backend, total.shape(), amount);
  for (int i = 1; i < launches; ++i)
    backend.run(
        primitive::Add{primitive::flat(total.size()), total.data(), part.data(), total.data()});
  backend.end_step();
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA's small tile and operations match the reference") {
  check_all(compare_with_reference(*make_cuda_backend(0, CudaTile::small)));
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA's large tile matches the reference") {
  check_all(compare_products_with_reference(*make_cuda_backend(0, CudaTile::large)));
  CHECK(machine.calls["cublasGemmStridedBatchedEx"] > 0);
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA looks up a product too small or too deep to factor") {
  // Its one term is (-128)^2, and 2^17 of those overflow, though the table's own sums don't.
  std::vector<int32_t> entries(1 << 16);
  for (int i = 0; i < 1 << 16; ++i) entries[i] = (i >> 8) * (i & 255);
  const CircuitView table{CircuitKind::integer_table, 8, entries.data()};
  for (const auto& [tile, depth] : {std::pair(CudaTile::fastest, 9), {CudaTile::large, 1 << 17}}) {
    const auto backend = make_cuda_backend(0, tile);
    const Tensor zeros = Tensor::filled(*backend, {1, depth}, 0);
    const Tensor out(*backend, {1, 1}, DType::int32);
    backend->prepare(table)->multiply(zeros.view(), transposed(zeros.view()), out.view());
    CHECK(out.to_host<int32_t>()[0] == 0);
  }
  CHECK(machine.calls["dlopen"] == 0);
}

TEST_CASE("CUDA picks the tile and orientation that keep a GPU busy") {
  const auto blocks = [](int64_t m, int64_t n, CudaTile tile = CudaTile::fastest) {
    return gpu::product_launch({kMitchell.kind, kMitchell.bits}, contiguous_view(nullptr, {m, 9}),
                               contiguous_view(nullptr, {9, n}), contiguous_view(nullptr, {m, n}),
                               {tile, 132})
        .blocks;
  };
  CHECK(blocks(4096, 4096) == 32 * 32);
  CHECK(blocks(4096, 4096, CudaTile::small) == 256 * 128);
  CHECK(blocks(128, 300) == 8 * 10);
  CHECK(blocks(128, 300, CudaTile::large) == 3);
  CHECK(blocks(32000, 10) == 1000);  // a warp runs down the long side
  CHECK(refusal_of([&] { blocks(1 << 30, 1 << 30); }).find("2^31 - 1 blocks") != std::string::npos);
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA multiplies batches of both operands, and broadcast rows") {
  const auto product_on = [](Backend& backend, bool is_exact) {
    const Product product = is_exact ? Product(backend) : Product(backend, kMitchell);
    const Tensor row = uniform(backend, {3, 1, 2}, {1, 0}, -1, 1);
    View repeated = row.view();
    repeated.shape[1] = 150;
    repeated.strides[1] = 0;
    return product(row.viewed_as(repeated), uniform(backend, {3, 2, 140}, {2, 0}, -1, 1)).to_host();
  };
  for (const CudaTile tile : {CudaTile::small, CudaTile::large})
    for (const bool is_exact : {false, true})  // two terms have the same sum in either order
      CHECK(first_difference(product_on(*make_cuda_backend(0, tile), is_exact),
                             product_on(*make_reference_backend(), is_exact)) == "");
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA works in turn on a caller's stream, and leaves it open") {
  const gpu::DeviceScope scope(0);
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  {
    const auto caller = make_cuda_backend(0, CudaTile::fastest, CudaHost{stream});
    const auto guest = make_cuda_backend(0, CudaTile::fastest, CudaHost{stream});
    const Tensor total = Tensor::filled(*caller, {1}, 1);
    caller->end_step();
    add_step(Tensor::borrow(*guest, total.view()), 2, 2);
    CHECK(machine.calls["cudaStreamSynchronize"] == 0);
    CHECK(total.to_host()[0] == 3);
  }
  CHECK(machine.calls["cudaStreamCreateWithFlags"] == 1);
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA works on stream 0 of its own GPU, whichever is current") {
  const gpu::DeviceScope scope(0);
  const auto caller = make_cuda_backend(1, CudaTile::fastest, CudaHost{});
  const float one = 1;
  const Tensor total = Tensor::from_host(*caller, &one, {1, 1});
  {
    const auto guest = make_cuda_backend(1, CudaTile::fastest, CudaHost{});
    for (int step = 0; step < 3; ++step) add_step(Tensor::borrow(*guest, total.view()), 1, 4);
    CHECK(Product(total.backend())(total, total).to_host()[0] == 100);
    add_step(Tensor::borrow(*guest, total.view()), 1, 2);
    machine.blocks_run = 0;
  }
  CHECK(machine.blocks_run == 2);  // the guest waited for the right GPU
  CHECK(machine.calls["cudaStreamCreateWithFlags"] == 0);
}

TEST_CASE_FIXTURE(FreshMachine, "a CUDA back end's held launches end with it, and never run") {
  const auto caller = make_cuda_backend(0, CudaTile::fastest, CudaHost{});
  const Tensor total = Tensor::filled(*caller, {1}, 1);
  caller->end_step();
  make_cuda_backend(0, CudaTile::fastest, CudaHost{})
      ->run(primitive::Fill{primitive::flat(1), 2, total.data()});
  CHECK(total.to_host()[0] == 1);
}

TEST_CASE_FIXTURE(FreshMachine,
                  "CUDA takes its scratch from a host's allocator, until the step ends") {
  const auto owner = make_cuda_backend(0, CudaTile::fastest, CudaHost{});
  const Tensor total = Tensor::filled(*owner, {1}, 1);
  owner->end_step();
  std::vector<std::weak_ptr<void>> lent;
  const auto guest = make_cuda_backend(
      0, CudaTile::fastest, CudaHost{nullptr, [&](size_t bytes) {
                                       std::shared_ptr<void> block = owner->allocate(bytes);
                                       lent.push_back(block);
                                       return block;
                                     }});
  const Tensor seen = Tensor::borrow(*guest, total.view());
  for (int i = 0; i < 3; ++i) seen.copy_from(Tensor::filled(*guest, {1}, 5));
  REQUIRE(lent.size() == 1);
  CHECK(!lent[0].expired());  // its kernels are not on the stream yet
  guest->end_step();
  CHECK(lent[0].expired());
  CHECK(total.to_host()[0] == 5);
}

TEST_CASE_FIXTURE(FreshMachine, "a GPU that can't load the kernels is not available") {
  CHECK(list_cuda_devices()[0].problem == "");
  machine.can_load_kernels = false;
  CHECK(list_cuda_devices()[0].problem.find("cudaErrorUnsupportedPtxVersion") != std::string::npos);
  CHECK(refusal_of([] {
          make_cuda_backend(1);
        }).starts_with("cuda:1 is not available: CUDA failed while loading"));
  CHECK(machine.current_device == kNoDevice);
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA replays a repeated step as a graph with its new arguments") {
  const auto backend = make_cuda_backend(0);
  const Tensor total = Tensor::filled(*backend, {300}, 0);
  backend->end_step();
  machine.calls.clear();
  for (int step = 1; step <= 10; ++step) add_step(total, step, 5);
  CHECK(machine.calls["cudaLaunchKernel"] == 5);
  CHECK(machine.calls["cudaGraphInstantiateWithFlags"] == 1);
  CHECK(machine.calls["cudaGraphLaunch"] == 9);
  CHECK(machine.calls["cudaStreamSynchronize"] == 0);
  CHECK(total.to_host() == std::vector<float>(300, 4 * 55));
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA keeps a bounded number of graphs and held launches") {
  const auto backend = make_cuda_backend(0);
  const Tensor total = Tensor::filled(*backend, {1}, 0);
  int additions = 0;
  for (int launches = 4; launches < 80; additions += 2 * (launches++ - 1))
    for (int repeat = 0; repeat < 2; ++repeat) add_step(total, 1, launches);
  CHECK(machine.open_handles < 2 * 64);
  machine.calls.clear();
  add_step(total, 1, 1001);
  CHECK(machine.calls["cudaGraphLaunch"] > 0);
  CHECK(total.to_host()[0] == additions + 1000);
}

TEST_CASE_FIXTURE(FreshMachine,
                  "a CUDA upload keeps its place and is done with the host's buffer") {
  const auto backend = make_cuda_backend(0);
  std::vector<float> values(3'000'001);  // more than all the staging buffers hold
  std::iota(values.begin(), values.end(), 0.0F);
  const std::vector<float> expected = values;
  const Tensor tensor(*backend, {std::ssize(values)});
  backend->run(primitive::Fill{primitive::flat(10), -1, tensor.data()});
  backend->upload(tensor.data(), values.data(), tensor.bytes());
  values.assign(values.size(), 0);
  CHECK(first_difference(tensor.to_host(), expected) == "");
}

TEST_CASE_FIXTURE(FreshMachine, "two GPUs can be used in turn from one thread") {
  const auto first = make_cuda_backend(0), second = make_cuda_backend(1);
  CHECK(second->name() == "cuda:1");
  const Tensor a = Tensor::filled(*first, {1, 1}, 2), b = Tensor::filled(*second, {1, 1}, 3);
  const Tensor a_squared = Product(a.backend())(a, a), b_squared = Product(b.backend())(b, b);
  CHECK(a_squared.to_host()[0] == 4);
  CHECK(b_squared.to_host()[0] == 9);
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA leaves the thread's current GPU as it was, even if none") {
  for (const int callers : {0, kNoDevice}) {
    machine.current_device = callers;
    auto backend = make_cuda_backend(1);
    const float two = 2;
    const std::shared_ptr<void> outliving = backend->allocate(1);
    {
      const Tensor total = Tensor::from_host(*backend, &two, {1, 1});
      for (int step = 0; step < 2; ++step) add_step(total, 1, 4);
      backend->memory_budget();
      CHECK(Product(total.backend())(total, total).to_host()[0] == 64);
    }
    CHECK(machine.current_device == callers);
    backend.reset();
    CHECK(machine.current_device == callers);
  }
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA frees idle memory before it reports that there is none") {
  machine.memory_bytes = 10'000;
  const auto backend = make_cuda_backend(0);
  const Tensor kept(*backend, {1000});
  kept.copy_from(Tensor::filled(*backend, {1000}, 5));  // still held when its source is freed
  CHECK(backend->memory_budget() == 2000);
  const Tensor larger = Tensor::filled(*backend, {1400}, 6);
  CHECK(kept.to_host() == std::vector<float>(1000, 5));
  CHECK(error_of([&] { backend->allocate(1000); }).starts_with("out of GPU memory: 1,000 more"));
}

TEST_CASE_FIXTURE(FreshMachine, "cuBLAS is loaded by the first exact product") {
  const auto backend = make_cuda_backend(0);
  const Tensor two = Tensor::filled(*backend, {1, 1}, 2);
  CHECK(Product(*backend, kMitchell)(two, two).to_host()[0] == 4);
  CHECK(machine.calls["dlopen"] == 0);
  machine.has_cublas = false;
  CHECK(error_of([&] { Product(two.backend())(two, two); }).find("need libcublas.so.13") !=
        std::string::npos);
  machine.has_cublas = true;
  CHECK(Product(two.backend())(two, two).to_host()[0] == 4);
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA refuses exact products if the environment asks for TF32") {
  const auto error_with = [](const char* value) {
    setenv("NVIDIA_TF32_OVERRIDE", value, 1);
    const auto backend = make_cuda_backend(0);
    const Tensor two = Tensor::filled(*backend, {1, 1}, 2);
    CHECK(Product(*backend, kMitchell)(two, two).to_host()[0] == 4);
    return error_of([&] { Product(two.backend())(two, two); });
  };
  for (const char* value : {"1", "true", "01"})
    CHECK(error_with(value).starts_with("NVIDIA_TF32_OVERRIDE is "));
  for (const char* value : {"0", ""}) CHECK(error_with(value) == "");
}

TEST_CASE_FIXTURE(FreshMachine, "a failure of any CUDA call becomes an error and leaks nothing") {
  for (long call = 1;; ++call) {
    machine = {.gpus = 1, .calls_until_failure = call};
    const std::string error = error_of([] {
      const auto backend = make_cuda_backend(0);
      const float one = 1;
      const Tensor total = Tensor::from_host(*backend, &one, {1, 1});
      for (int step = 0; step < 3; ++step) add_step(total, step, 4);
      backend->memory_budget();
      Product(total.backend())(total, total).to_host();
      machine.calls_until_failure = 0;  // what follows is destructors, which can only warn
    });
    CAPTURE(machine.failed_call);
    CHECK(error.empty() == machine.failed_call.empty());
    REQUIRE(machine.open_handles == 0);
    if (machine.failed_call.empty()) break;
  }
  CHECK(machine.calls["cudaGraphExecKernelNodeSetParams"] > 0);
}

TEST_CASE_FIXTURE(FreshMachine, "after CUDA has lost work, no later call succeeds") {
  for (long call = 1;; ++call) {
    machine = {};
    const auto backend = make_cuda_backend(0);
    const Tensor total = Tensor::filled(*backend, {1, 1}, 0),
                 square = Product(total.backend())(total, total);
    add_step(total, 0, 2);  // nothing is left to allocate or load, which may fail harmlessly
    machine.calls_until_failure = call;
    const std::string error = error_of([&] {
      const float one = 1;
      backend->upload(total.data(), &one, sizeof one);
      for (int step = 0; step < 3; ++step) add_step(total, step, 4);
      Product(square.backend()).into(square, total, total);
      CHECK(square.to_host()[0] == 100);
    });
    machine.calls_until_failure = 0;
    if (machine.failed_call.empty()) break;
    CAPTURE(machine.failed_call);
    const std::string refusal = "the device must be opened again after this error: " + error;
    CHECK(error_of([&] { square.to_host(); }) == refusal);
    CHECK(error_of([&] { Tensor::filled(*backend, {1}, 0); }) == refusal);
  }
}

TEST_CASE_FIXTURE(FreshMachine, "CUDA says why a GPU can't be used") {
  const auto refusal = [](int index) { return refusal_of([&] { make_cuda_backend(index); }); };
  CHECK(list_cuda_devices().at(1).model == "Stand-in (sm_90)");
  CHECK(refusal(2) == "there is no cuda:2; the last GPU is cuda:1");
  CHECK(refusal(-1) == "there is no cuda:-1; the last GPU is cuda:1");
  machine.architecture = 70;
  CHECK(refusal(1).starts_with("cuda:1 is not available: Stand-in (sm_70) is older than sm_75"));
  machine.gpus = 0;
  CHECK(refusal(0).ends_with("(cudaErrorNoDevice)"));
  machine.has_driver = false;
  CHECK(refusal(3) == "cuda:3 is not available: no NVIDIA driver, or one too old for CUDA 13");
}

}  // namespace
}  // namespace approxnn::test
