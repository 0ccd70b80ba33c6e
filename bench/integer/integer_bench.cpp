// Times integer products on one thread beside oneDNN's float32 product. Times include turning both
// operands into codes, except for weights that are kept.
// Usage: integer_bench [DEVICE [TABLE...]]
#include <algorithm>
#include <chrono>

#include "approx/multiplier.hpp"
#include "backends/cpu/exact/library.hpp"
#include "backends/devices.hpp"
#include "core/message.hpp"
#include "core/rules/philox.hpp"

namespace approxnn {
namespace {

struct Work {
  const char* name;
  int64_t m, n, k;
  bool keeps_weights = false;
  bool is_convolution = false;  // positions are adjacent, and half of the inputs are zero
};

constexpr Work kWork[] = {{"1024^3", 1024, 1024, 1024},
                          {"128x300x784", 128, 300, 784},
                          {"16 filters", 1024, 16, 144, true, true},
                          {"64 filters", 640, 64, 576, true, true},
                          {"one row", 1, 16384, 768, true}};

// Spread evenly over what quantisation can give.
Tensor operands(Backend& backend, const TableFormat& format, Operand side, const Shape& shape,
                bool half_zeros) {
  const int lowest = format.lowest(side) + (format.is_signed(side) ? 1 : 0);
  const int count = (1 << format.bits.of(side)) - (format.is_signed(side) ? 1 : 0);
  Tensor matrix(backend, shape);
  for (int64_t i = 0; i < matrix.size(); ++i) {
    const rules::PhiloxBlock draw = rules::RandomStream{1, static_cast<uint64_t>(side)}.block(i);
    const int operand = lowest + static_cast<int>(draw.w0 % count);
    matrix.data()[i] = half_zeros && draw.w1 % 2 == 0 ? 0 : static_cast<float>(operand);
  }
  return matrix;
}

// The two take turns, so that whatever else the machine does falls on both alike.
double time_ratio(Backend& backend, const Table& table, const Product& product, const Work& work) {
  const auto laid_out = [&](const Tensor& matrix) {
    const Shape turned{matrix.shape()[1], matrix.shape()[0]};
    return work.is_convolution ? transposed(reshaped(matrix, turned)) : matrix;
  };
  const Tensor first = laid_out(
      operands(backend, table.format, Operand::first, {work.m, work.k}, work.is_convolution));
  const Tensor second =
      transposed(operands(backend, table.format, Operand::second, {work.n, work.k}, false));
  const Product products[] = {work.keeps_weights ? product.with_constant_second() : product,
                              Product(backend)};
  const Tensor outs[] = {laid_out({backend, {work.m, work.n}, DType::int32}),
                         laid_out({backend, {work.m, work.n}})};
  using Clock = std::chrono::steady_clock;
  double best[] = {INFINITY, INFINITY};
  const auto deadline = Clock::now() + std::chrono::milliseconds(100);
  for (int round = 0; round < 6 || Clock::now() < deadline; ++round)
    for (const int i : {0, 1}) {
      const auto start = Clock::now();
      products[i].into(outs[i], first, second);
      best[i] = std::min(best[i], std::chrono::duration<double>(Clock::now() - start).count());
    }
  return best[0] / best[1];
}

}  // namespace
}  // namespace approxnn

int main(int count, char** arguments) try {
  using namespace approxnn;
  const std::unique_ptr<Backend> backend = open_device(count > 1 ? arguments[1] : "cpu", 1);
  if (!backend->shares_host_memory()) reject("give a CPU device; bench/gpu is for GPUs");
  if (backend->name() == "cpu:avx2") cpu::hold_exact_library_to_avx2();
  std::vector<std::string> names(arguments + std::min(count, 2), arguments + count);
  if (names.empty())
    names = {"exact:s8", "drum:s8:4", "truncpp:s8:3", "truncpp:u8:6", "mitchell:u8"};

  fmt::print("{:<16}", backend->name());
  for (const Work& work : kWork) fmt::print("{:>13}", work.name);
  fmt::print("   (time / {})\n", Product(*backend).kernel());
  for (const std::string& name : names) {
    const Multiplier multiplier = Multiplier::load(name, {}, ignore_warning);
    if (!multiplier.format().is_integer()) reject("{} is not an integer table", in_quotes(name));
    const Product product = multiplier.on(*backend);
    fmt::print("{:<16}", multiplier.name());
    for (const Work& work : kWork)
      fmt::print("{:13.2f}", time_ratio(*backend, multiplier.require_table(), product, work));
    fmt::print("   {}\n", product.kernel());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
