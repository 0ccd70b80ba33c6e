// Times multiply-accumulate units on one thread, with the encoding of both operands.
// Usage: units [DEVICE [PART OF A UNIT'S TEXT [M N K]]]
#include <chrono>

#include "approx/arithmetic/passes.hpp"
#include "approx/unit_keys.hpp"
#include "backends/cpu/exact/library.hpp"
#include "backends/devices.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

struct Row {
  const char *unit, *beside = "exact";
};

constexpr Row kRows[] = {
    {"exact:bf16"},
    {"exact:e4m3"},
    {"exact:mxfp4"},
    {"exact:fp16"},
    {"exact:fp32"},
    {"{operands: e4m3, scaling: tensor, rounding: stochastic}"},
    {"{operands: posit8}"},
    {"{operands: bf16, multiplier: mbm:7}", "mbm:7"},
    {"{operands: e4m3, scaling: tensor, multiplier: lmul:3}", "lmul:3"},
    {"{operands: e2m1, scaling: block, multiplier: lmul:3}", "lmul:3"},
    {"{operands: fp16, accumulator: {format: fp16}}"},
    {"{operands: bf16, accumulator: {format: bf16}}"},
    {"{operands: e4m3, scaling: tensor, accumulator: {format: e6m9, chunk: 64}}"},
    {"{operands: e4m3, scaling: tensor, accumulator: {format: fp16}}"},
    {"{accumulator: {format: fp16}}"},
    {"{accumulator: {format: e4m3}}"},
    {"{accumulator: {format: e5m22}}"},
    {"{operands: bf16, multiplier: mbm:7, accumulator: {format: fp16}}"},
    {"{operands: e4m3, multiplier: lmul:3, accumulator: {format: fp16}}"},
    {"{operands: bf16, multiplier: mitchell:7, accumulator: {format: fp16}}"},
    {"{multiplier: drum:s8:4, accumulator: {bits: 20}}"},
    {"{multiplier: drum:s8:4, accumulator: {bits: 16, overflow: wrap}}"},
    {"{multiplier: drum:s8:4, accumulator: {bits: 32, adder: loa:6}}"},
    {"{multiplier: drum:s8:4, accumulator: {bits: 32, adder: an_adder}}"},
    {"h100:e4m3"},
    {"a100:fp16"},
    {"v100:fp16"},
    {"{operands: fp16, accumulator: {block: 16, kept_bits: 32}}"},
    {"{operands: e4m3, multiplier: lmul:3, accumulator: {block: 32, kept_bits: 13}}"},
    {"{operands: fp16, accumulator: {format: fp16, rounding: toward_zero}}"},
    {"{operands: fp16, accumulator: {format: fp16, rounding: stochastic}}"},
    {"{operands: fp16, product: fp16}"},
    {"a_word_table"},
    {"{multiplier: a_word_table, accumulator: {format: fp16}}"}};

Multiplier multiplier_of(const std::string& text) {
  const NumberFormat e4m3 = NumberFormat::parse("e4m3", ""), bf16 = NumberFormat::parse("bf16", "");
  const auto product = [&](int a, int b) {
    const float exact = e4m3.value_of(a) * e4m3.value_of(b);
    return rules::bits_of(exact) >> 16;
  };
  const OwnMultipliers own = {
      {"a_word_table", Multiplier(tabulate(word_format({e4m3, e4m3, bf16}), product))},
      {"an_adder", Multiplier(tabulate({TableKind::adder, {6, 6}}, std::bit_xor()))}};
  return read_multiplier(parse_yaml_value(text, "unit"), "", own, ignore_warning);
}

void compare(Backend& backend, const Row& row, int64_t m, int64_t n, int64_t k) {
  const auto normal = [&](const Shape& shape, uint64_t stream) {
    Tensor values(backend, shape);
    backend.run(primitive::NormalFill{
        primitive::flat(values.size()), {1, stream}, false, 0, 1, values.data()});
    return values;
  };
  const Tensor first = normal({m, k}, 0), second = normal({k, n}, 1), out(backend, {m, n});
  const Arithmetic arithmetics[] = {arithmetic_of(backend, multiplier_of(row.unit)),
                                    arithmetic_of(backend, multiplier_of(row.beside))};
  // They take turns, so that whatever else the machine does falls on both alike.
  using Clock = std::chrono::steady_clock;
  double best[] = {INFINITY, INFINITY};
  const auto deadline = Clock::now() + std::chrono::milliseconds(250);
  for (int round = 0; round < 2 || Clock::now() < deadline; ++round)
    for (const int i : {0, 1, 1}) {
      const auto start = Clock::now();
      const auto [a, b] = encode_pair(arithmetics[i], first, transposed(second), {1, 2});
      arithmetics[i].multiply(out, a, b);
      best[i] = std::min(best[i], std::chrono::duration<double>(Clock::now() - start).count());
    }
  fmt::print("{:>12.2f} {:>7.2f} x {:<7} {}\n", 1e-9 * m * n * k / best[0], best[0] / best[1],
             row.beside, row.unit);
}

}  // namespace
}  // namespace approxnn

int main(int count, char** arguments) try {
  using namespace approxnn;
  const std::unique_ptr<Backend> backend = open_device(count > 1 ? arguments[1] : "cpu", 1);
  if (!backend->shares_host_memory()) reject("give a CPU device; bench/gpu is for GPUs");
  if (backend->name() == "cpu:avx2") cpu::hold_exact_library_to_avx2();
  const auto side = [&](int at) { return count > 5 ? std::stoll(arguments[at]) : 512; };
  fmt::print("G products/s    time on {}, {}x{}x{}, where exact is {}\n", backend->name(), side(3),
             side(4), side(5), backend->prepare({})->kernel());
  for (const Row& row : kRows)
    if (count < 3 || std::string_view(row.unit).find(arguments[2]) != std::string_view::npos)
      compare(*backend, row, side(3), side(4), side(5));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
