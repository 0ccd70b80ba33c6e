// Times multiply-accumulate units on one thread, beside oneDNN's float32 product. The operands are
// rounded beforehand; `approxnn bench` includes that too.
// Usage: units [DEVICE [PART OF A UNIT'S NAME [M N K]]]
#include <algorithm>
#include <chrono>
#include <functional>
#include <random>

#include "backends/cpu/exact/library.hpp"
#include "backends/devices.hpp"
#include "core/message.hpp"
#include "core/rules/accumulators.hpp"
#include "core/tensor.hpp"

namespace approxnn {
namespace {

using rules::FloatFormat;
using rules::Rounding;

struct Row {
  const char* name;
  double target;  // 0 for none
  Summation unit;
  CircuitKind kind = CircuitKind::exact;
  int bits = 0;
  float deviation = 1;
};

FloatFormat format_of(int exponent_bits, int fraction_bits) {
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return {fraction_bits, 1 - bias, std::ldexp(2 - std::ldexp(1.0F, -fraction_bits), bias)};
}

std::vector<Row> rows() {
  using enum CircuitKind;
  const FloatFormat fp16 = format_of(5, 10), bf16 = format_of(8, 7), e4m3{3, -6, 448, true};
  const auto sum = [](FloatFormat operands, FloatFormat format = {}, int chunk = 0,
                      Rounding rounding = Rounding::nearest_even) {
    return Summation{
        .operands = {operands, operands}, .format = format, .rounding = rounding, .chunk = chunk};
  };
  const auto core = [](FloatFormat format, int block, int kept, int result) {
    return Summation{
        .operands = {format, format}, .block = block, .kept_bits = kept, .result_bits = result};
  };
  const auto integer = [](int bits, bool wraps = false, int adder_bits = 0,
                          const int32_t* adder = nullptr) {
    const int64_t half = int64_t{1} << (bits - 1);
    return Summation{
        .least = -half, .most = half - 1, .wraps = wraps, .adder_bits = adder_bits, .adder = adder};
  };
  static int32_t adder[1 << 12];
  for (int i = 0; i < 1 << 12; ++i) adder[i] = i / 64 + i % 64;
  return {
      {"bf16 into fp32", 1.5, sum(bf16)},
      {"e4m3 into fp32", 1.5, sum(e4m3), exact, 0, 64},
      {"fp32 into fp32", 0, {}},
      {"fp16 into e5m10", 12, sum(fp16, fp16)},
      {"bf16 into e8m7", 12, sum(bf16, bf16)},
      {"e4m3 into e6m9, chunks of 64", 12, sum(e4m3, format_of(6, 9), 64), exact, 0, 64},
      {"e4m3 into e5m10, overflowing", 12, sum(e4m3, fp16), exact, 0, 64},
      {"fp32 into e5m10", 12, sum({}, fp16)},
      {"fp32 into e5m10, overflowing", 12, sum({}, fp16), exact, 0, 64},
      {"fp32 into e4m3", 12, sum({}, e4m3)},
      {"bf16 into e8m22", 12, sum(bf16, format_of(8, 22))},
      {"fp32 into e5m22", 12, sum({}, format_of(5, 22))},
      {"fp32 into e6m23", 12, sum({}, format_of(6, 23))},
      {"8-bit table into 20 bits, saturating", 12, integer(20), integer_table, 8},
      {"8-bit table into 16 bits, wrapping", 12, integer(16, true), integer_table, 8},
      {"8-bit table into 32 bits, loa:6", 12, integer(32, false, 6), integer_table, 8},
      {"8-bit table into 48 bits", 12, integer(48), integer_table, 8},
      {"8-bit table into 48 bits, loa:24", 0, integer(48, false, 24), integer_table, 8},
      {"9-bit table into 20 bits", 12, integer(20), integer_table, 9},
      {"h100:e4m3", 15, core(e4m3, 32, 13, 13), exact, 0, 64},
      {"a100:fp16", 15, core(fp16, 8, 24, 23)},
      {"h100:bf16", 0, core(bf16, 16, 25, 23)},
      {"v100:fp16", 0, core(fp16, 4, 23, 23)},
      {"fp16 in a core that keeps 32 bits", 0, core(fp16, 16, 32, 23)},
      {"fp16 into e5m10, toward zero", 0, sum(fp16, fp16, 0, Rounding::toward_zero)},
      {"fp16 into e5m10, stochastic", 0, sum(fp16, fp16, 0, Rounding::stochastic)},
      {"fp16, products in e5m10", 0, {{fp16, fp16}, true, fp16}},
      {"7-bit mantissa table into e5m10", 0, sum(bf16, fp16), mantissa_table, 7},
      {"7-bit mantissa table, e4m3 into e6m9", 0, sum(e4m3, format_of(6, 9)), mantissa_table, 7},
      {"mitchell:7 into e5m10", 0, sum(bf16, fp16), mitchell_formula, 7},
      {"trunc:7 into e5m10", 0, sum(bf16, fp16), trunc_formula, 7},
      {"8-bit word table into fp32", 0, {}, word_table, 8},
      {"8-bit word table into e5m10", 0, sum({}, fp16), word_table, 8},
      {"8-bit table, tabulated adder", 0, integer(32, false, 6, adder), integer_table, 8}};
}

void compare(Backend& backend, const Row& row, int64_t m, int64_t n, int64_t k) {
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): every run has the same work
  std::normal_distribution<float> normal(0, row.deviation);
  const bool is_integer = row.kind == CircuitKind::integer_table;
  const bool has_codes = is_integer || row.kind == CircuitKind::word_table;
  const auto operand = [&](const Shape& shape) {
    std::vector<float> values(shape.size());
    for (float& value : values)
      value = has_codes ? engine() % (1 << row.bits)
                        : rules::rounded_to(normal(engine), row.unit.operands[0], {});
    return Tensor::from_host(backend, values.data(), shape);
  };
  std::vector<int32_t> entries(1 << 2 * row.bits);
  for (int32_t& entry : entries)
    entry = is_integer  ? static_cast<int32_t>(engine() % 32768) - 16384
            : has_codes ? rules::bits_of(normal(engine)) & 0xFFFF0000
                        : engine() % (2 << row.bits);
  // Both operands lie along the summed index, as a dense layer has them.
  const Tensor first = operand({m, k}), second = transposed(operand({n, k})), real(backend, {m, n});
  const DType whole = row.unit.needs_int64() ? DType::int64 : DType::int32;
  const Tensor out(backend, {m, n}, is_integer ? whole : DType::float32);
  auto unit = backend.prepare({row.kind, row.bits, entries.data(), nullptr, &row.unit});
  // As a weight is while generating text.
  if (const auto keeping = m == 1 ? unit->with_constant_second() : nullptr) unit = keeping;
  const auto library = backend.prepare({});

  // They take turns, so that whatever else the machine does falls on both alike.
  using Clock = std::chrono::steady_clock;
  const auto seconds = [&](const PreparedCircuit& circuit, const Tensor& result) {
    const auto start = Clock::now();
    circuit.multiply(first.view(), second.view(), result.view());
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  double ours = INFINITY, theirs = INFINITY;
  const auto deadline = Clock::now() + std::chrono::milliseconds(150);
  for (int round = 0; round < 2 || Clock::now() < deadline; ++round) {
    ours = std::min(ours, seconds(*unit, out));
    theirs = std::min({theirs, seconds(*library, real), seconds(*library, real)});
  }
  fmt::print("{:<38} {:>12.2f} {:>14.2f} {:>7}\n", row.name, 1e-9 * m * n * k / ours, ours / theirs,
             row.target > 0 ? fmt::format("{}", row.target) : "");
}

}  // namespace
}  // namespace approxnn

int main(int count, char** arguments) try {
  using namespace approxnn;
  const std::unique_ptr<Backend> backend = open_device(count > 1 ? arguments[1] : "cpu", 1);
  if (!backend->shares_host_memory()) reject("give a CPU device; bench/gpu is for GPUs");
  if (backend->name() == "cpu:avx2") cpu::hold_exact_library_to_avx2();
  const auto side = [&](int at) { return count > 5 ? std::stoll(arguments[at]) : 512; };
  fmt::print("{:<38} {:>12} {:>14} {:>7}\n",
             fmt::format("{}, {}x{}x{}", backend->name(), side(3), side(4), side(5)),
             "G products/s", "time / " + backend->prepare({})->kernel(), "target");
  for (const Row& row : rows())
    if (count < 3 || std::string_view(row.name).find(arguments[2]) != std::string_view::npos)
      compare(*backend, row, side(3), side(4), side(5));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
