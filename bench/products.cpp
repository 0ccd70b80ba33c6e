// Times the table product on one thread beside oneDNN's float32 product and a plain table loop,
// and on two threads beside one.
// Usage: products [DEVICE]
#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

#include "approx/multiplier.hpp"
#include "backends/cpu/exact/library.hpp"
#include "backends/devices.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/random.hpp"
#include "core/rules/product.hpp"

namespace approxnn {
namespace {

using Work = std::function<void()>;

// The contenders take turns, so that whatever else the machine does falls on all alike.
std::vector<double> best_seconds(const std::vector<Work>& contenders, int fewest_rounds = 8) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> best(contenders.size(), INFINITY);
  const auto deadline = Clock::now() + std::chrono::milliseconds(500);
  for (int round = 0; round < fewest_rounds || Clock::now() < deadline; ++round)
    for (size_t i = 0; i < contenders.size(); ++i) {
      const auto start = Clock::now();
      contenders[i]();
      best[i] = std::min(best[i], std::chrono::duration<double>(Clock::now() - start).count());
    }
  return best;
}

Tensor random_matrix(Backend& backend, const Shape& shape, uint64_t seed, float zeros = 0) {
  Tensor matrix = normal(backend, shape, {seed, 0}, 0, 1);
  backend.run(primitive::Dropout{
      primitive::flat(matrix.size()), {seed, 1}, 0, zeros, 1, matrix.data(), matrix.data()});
  return matrix;
}

// One look-up at a time, in the loop order that caches like best. All three are contiguous.
void plain_loop(const rules::TableCircuit<uint16_t>& table, const Tensor& first,
                const Tensor& second, const Tensor& out) {
  const int64_t depth = first.shape()[1], columns = out.shape()[1];
  std::fill_n(out.data(), out.size(), 0.0F);
  for (int64_t i = 0; i < out.shape()[0]; ++i)
    for (int64_t k = 0; k < depth; ++k) {
      const float a = first.data()[i * depth + k], *b = second.data() + k * columns;
      float* sums = out.data() + i * columns;
      for (int64_t j = 0; j < columns; ++j) sums[j] += rules::approximate_product(table, a, b[j]);
    }
}

void compare(const std::string& work, const std::string& name, const Tensor& first,
             const Tensor& second, const Tensor& out, bool with_plain_loop = false) {
  const Multiplier multiplier = Multiplier::load(name, {}, ignore_warning);
  const Product product = multiplier.on(out.backend());
  std::vector<Work> contenders = {
      [&] { product.into(out, first, second); },
      [&, exact = Product(out.backend())] { exact.into(out, first, second); }};
  std::vector<uint16_t> entries;
  if (with_plain_loop) {
    const Table& table = multiplier.require_table();
    entries.assign(table.entries.begin(), table.entries.end());
    contenders.emplace_back([&, bits = table.format.bits.first] {
      plain_loop({bits, entries.data()}, first, second, out);
    });
  }
  const std::vector<double> seconds = best_seconds(contenders);
  fmt::print("{:<36} {:<12} {:>12.1f} {:>14.2f} {:>16}\n", work, name,
             1e-9 * out.size() * first.shape()[1] / seconds[0], seconds[0] / seconds[1],
             with_plain_loop ? fmt::format("{:.1f}", seconds[2] / seconds[0]) : "");
}

void compare_square(Backend& backend, int64_t m, int64_t n, int64_t k) {
  for (const float zeros : {0.0F, 0.5F})
    compare(fmt::format("{}x{}x{}, {:.0f}% zeros", m, n, k, 100 * zeros), "mbm:7",
            random_matrix(backend, {m, k}, 1, zeros), random_matrix(backend, {k, n}, 2),
            Tensor(backend, {m, n}));
}

// With the operands laid out as a dense layer has them, for a batch of 128.
void compare_passes(Backend& backend, int64_t inputs, int64_t units) {
  const Tensor x = random_matrix(backend, {128, inputs}, 1);
  const Tensor weight = random_matrix(backend, {units, inputs}, 2);
  const Tensor dy = random_matrix(backend, {128, units}, 3);
  const std::string layer = fmt::format("{} to {}, ", inputs, units);
  compare(layer + "forward", "mbm:7", x, transposed(weight), Tensor(backend, dy.shape()));
  compare(layer + "weight gradient", "mbm:7", transposed(x), dy,
          transposed(Tensor(backend, weight.shape())));
  compare(layer + "input gradient", "mbm:7", transposed(weight), transposed(dy),
          transposed(Tensor(backend, x.shape())));
}

void compare_widths(Backend& backend) {
  const Tensor first = random_matrix(backend, {128, 784}, 1);
  const Tensor second = random_matrix(backend, {784, 300}, 2), out(backend, {128, 300});
  for (const int bits : {5, 7, 8, 9, 10, 11})
    compare("128x300x784", fmt::format("mbm:{}", bits), first, second, out, true);
  for (const char* formula :
       {"mitchell:7", "mitchell:11", "mitchell:23", "trunc:7", "trunc:11", "trunc:23"})
    compare("128x300x784", formula, first, second, out);
}

void compare_threads(const std::string& device) {
  constexpr int64_t kSide = 1024;
  const std::unique_ptr<Backend> backends[] = {open_device(device, 1), open_device(device, 2)};
  std::vector<Work> contenders;
  for (const char* name : {"mbm:7", "exact"})
    for (const auto& backend : backends)
      contenders.emplace_back(
          [product = Multiplier::load(name, {}, ignore_warning).on(*backend),
           first = random_matrix(*backend, {kSide, kSide}, 1),
           second = random_matrix(*backend, {kSide, kSide}, 2),
           out = Tensor(*backend, {kSide, kSide})] { product.into(out, first, second); });
  const std::vector<double> seconds = best_seconds(contenders, 25);  // both cores must be free
  fmt::print("{0}x{0}x{0} on two threads: {1:.2f} times the speed of one ({2}: {3:.2f})\n", kSide,
             seconds[0] / seconds[1], Product(*backends[0]).kernel(), seconds[2] / seconds[3]);
}

}  // namespace
}  // namespace approxnn

int main(int count, char** arguments) try {
  using namespace approxnn;
  const std::unique_ptr<Backend> backend = open_device(count > 1 ? arguments[1] : "cpu", 1);
  if (!backend->shares_host_memory()) reject("give a CPU device; bench/gpu is for GPUs");
  if (backend->name() == "cpu:avx2") cpu::hold_exact_library_to_avx2();
  fmt::print("{:<36} {:<12} {:>12} {:>14} {:>16}\n", backend->name(), "multiplier", "G products/s",
             "time / " + Product(*backend).kernel(), "speed / plain");
  compare_square(*backend, 128, 300, 784);
  compare_square(*backend, 1024, 1024, 1024);
  compare_passes(*backend, 784, 300);
  compare_passes(*backend, 100, 10);
  compare_widths(*backend);
  compare_threads(backend->name());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
