// Times the table kernel on the first GPU beside cuBLAS and a plain kernel, whose bits it must
// match.
#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>

#include "backends/cuda/kernels.hpp"
#include "backends/cuda/stream.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/random.hpp"
#include "plain_kernel.hpp"
#include "selftest/selftest.hpp"

namespace approxnn::gpu {
namespace {

struct Size {
  int64_t m, n, k;
};

// The default model's first layer in a forward pass and in its weight gradient, then two cubes.
constexpr Size kSizes[] = {
    {128, 300, 784}, {784, 300, 128}, {1024, 1024, 1024}, {4096, 4096, 4096}};
constexpr int kRounds = 5;

struct Contender {
  std::function<void()> start, wait;
  double best_ms = INFINITY;

  void time(int64_t repeats) {
    const auto before = std::chrono::steady_clock::now();
    for (int64_t i = 0; i < repeats; ++i) start();
    wait();
    const std::chrono::duration<double, std::milli> all = std::chrono::steady_clock::now() - before;
    best_ms = std::min(best_ms, all.count() / static_cast<double>(repeats));
  }
};

class Benchmark {
 public:
  // A random table is not symmetric, so it exposes swapped operands.
  Benchmark() {
    std::vector<int32_t> entries(1 << 2 * kByteTableBits);
    for (size_t i = 0; i < entries.size(); ++i)
      entries[i] = static_cast<int32_t>(rules::RandomStream{1, 0}.below(i, 2 << kByteTableBits));
    for (const CudaTile tile : {CudaTile::fastest, CudaTile::small, CudaTile::large}) {
      backends_.push_back(make_cuda_backend(0, tile));
      circuits_.push_back(
          backends_.back()->prepare({CircuitKind::mantissa_table, kByteTableBits, entries.data()}));
    }
    const std::vector<uint8_t> bytes(entries.begin(), entries.end());
    table_ = Tensor::from_host(*backends_[0], bytes.data(), {std::ssize(bytes)}, DType::uint8);
    stream_.emplace(0);
  }

  void print_row(const Size& size) {
    Backend& owner = *backends_[0];
    const Tensor a = normal(owner, {size.m, size.k}, {2, 0}, 0, 1);
    const Tensor b = normal(owner, {size.k, size.n}, {3, 0}, 0, 1);
    const Tensor out(owner, {size.m, size.n});
    // Each product is submitted by itself, as cuBLAS's are: a run of them would become one graph.
    const auto on = [&](Backend* backend, const PreparedCircuit* circuit) {
      return Contender{[=] {
                         circuit->multiply(a.view(), b.view(), out.view());
                         backend->end_step();
                       },
                       [=] { backend->synchronize(); }};
    };
    const Launch launch = plain_launch(
        {size.m, size.n, size.k, a.data(), b.data(), out.data(), table_.data<uint8_t>()});
    Contender plain{[&] {
                      stream_->enqueue(launch);
                      stream_->flush();
                    },
                    [&] { stream_->synchronize(); }};
    const auto cublas = owner.prepare({});
    Contender exact = on(&owner, cublas.get()), chosen = on(&owner, circuits_[0].get());
    Contender small = on(backends_[1].get(), circuits_[1].get());
    Contender large = on(backends_[2].get(), circuits_[2].get());

    const auto result_of = [&](const Contender& contender) {
      owner.run(primitive::Fill{primitive::flat(out.size()), 0, out.data()});
      owner.synchronize();
      contender.start();
      contender.wait();
      return out.to_host();
    };
    const std::string name = fmt::format("{}x{}x{}", size.m, size.n, size.k);
    const std::vector<float> expected = result_of(plain);
    for (const Contender* tile : {&small, &large})
      if (const std::string where = first_difference(result_of(*tile), expected); !where.empty())
        throw Error(fmt::format("{}: the table kernel and the plain one differ: {}", name, where));

    // Small products are timed in runs, or the wait for the GPU would be most of the time.
    const int64_t repeats = (int64_t{1} << 31) / (size.m * size.n * size.k) + 1;
    for (int round = 0; round < kRounds; ++round)
      for (Contender* contender : {&chosen, &exact, &plain, &small, &large})
        contender->time(repeats);
    fmt::print("{:<15}{:>9.3f}{:>9.3f}{:>9.3f}{:>14.2f}{:>13.2f}{:>12.3f}{:>12.3f}\n", name,
               chosen.best_ms, exact.best_ms, plain.best_ms, chosen.best_ms / exact.best_ms,
               plain.best_ms / chosen.best_ms, small.best_ms, large.best_ms);
  }

 private:
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<std::shared_ptr<const PreparedCircuit>> circuits_;
  Tensor table_;
  std::optional<Stream> stream_;  // opened last: the back ends say best why there is no GPU
};

}  // namespace
}  // namespace approxnn::gpu

int main() try {
  using namespace approxnn;
  gpu::Benchmark benchmark;
  fmt::print("{}: milliseconds a product, best of {} alternating rounds\n",
             list_cuda_devices()[0].model, gpu::kRounds);
  fmt::print("{:<15}{:>9}{:>9}{:>9}{:>14}{:>13}{:>12}{:>12}\n", "MxNxK", "table", "cuBLAS", "plain",
             "table/cuBLAS", "plain/table", "small tile", "large tile");
  for (const gpu::Size& size : gpu::kSizes) benchmark.print_row(size);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
