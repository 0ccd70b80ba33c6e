#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/cpu/exact/byte_gemm.hpp"
#include "backends/cpu/exact/library.hpp"
#include "backends/cpu/gemm/tiling.hpp"
#include "core/tensor.hpp"
#include "selftest/integer_tables.hpp"
#include "selftest/selftest.hpp"

namespace approxnn::cpu {
extern const InstructionSet kAvx512OnStandIn, kAvx512BwOnStandIn, kAvx512Bf16OnStandIn;
}

namespace approxnn::test {
namespace {

constexpr size_t kMostKernels = std::extent_v<decltype(cpu::InstructionSet::kernels)>;

// Notes which kernels run at their full width, with and without fusing.
struct Watch {
  void (*accumulate)(const cpu::PanelProduct&);
  int most_bits;
  std::atomic<bool> ran[2];
};
Watch watches[kMostKernels];

template <size_t Index = 0>
cpu::InstructionSet watched(cpu::InstructionSet instructions) {
  cpu::Kernel& kernel = instructions.kernels[Index];
  watches[Index].accumulate = kernel.accumulate;
  watches[Index].most_bits = kernel.most_bits;
  for (auto& ran : watches[Index].ran) ran = false;
  kernel.accumulate = [](const cpu::PanelProduct& product) {
    Watch& watch = watches[Index];
    if (product.circuit.bits == watch.most_bits) watch.ran[product.may_fuse ? 1 : 0] = true;
    watch.accumulate(product);
  };
  if constexpr (Index + 1 < kMostKernels) return watched<Index + 1>(instructions);
  return instructions;
}

void check_against_reference(const cpu::InstructionSet& instructions, int threads) {
  INFO(std::string(instructions.kernels[0].name), " on ", threads, " threads");
  const auto results =
      compare_with_reference(*cpu::make_cpu_backend(watched(instructions), threads));
  for (const CaseResult& result : results)
    CHECK_MESSAGE(result.failure.empty(), result.name, ": ", result.failure);
  // Only spreading takes these, with narrow rows and with wide ones.
  for (const std::string name : {"from images [3, 17, 37, 35], 8-bit integers within 32749",
                                 "from images [4, 7, 61, 35], 8-bit integers within 32749",
                                 "from images [3, 17, 37, 35], 9-bit integers within 100003"})
    CHECK_MESSAGE(std::ranges::count(results, name, &CaseResult::name) == 1, name);
  for (size_t index = 0; index < kMostKernels; ++index)
    if (watches[index].most_bits > 0)
      for (const auto& ran : watches[index].ran)
        CHECK_MESSAGE(ran.load(), "the self-test misses kernel ", index);
}

TEST_CASE("every kernel that this processor has computes as the reference does") {
  const auto sets = cpu::usable_instruction_sets();
  for (const cpu::InstructionSet* instructions : sets) check_against_reference(*instructions, 3);
  check_against_reference(*sets.front(), 1);
}

#ifdef __x86_64__
bool lacks(const cpu::InstructionSet& instructions) {
  return std::ranges::count(cpu::usable_instruction_sets(), &instructions) == 0;
}

// The stand-in is built for AVX2. It has nothing to add where the real instructions are all there.
TEST_CASE(
    "the AVX-512 kernels that this processor lacks compute as the reference does on a stand-in" *
    doctest::skip(lacks(cpu::kAvx2) || !lacks(cpu::kAvx512Bf16))) {
  for (const auto& [real, stand_in] : {std::pair(&cpu::kAvx512Bw, &cpu::kAvx512BwOnStandIn),
                                       {&cpu::kAvx512, &cpu::kAvx512OnStandIn},
                                       {&cpu::kAvx512Bf16, &cpu::kAvx512Bf16OnStandIn}}) {
    cpu::InstructionSet instructions = *stand_in;
    instructions.vector_bits = 256;
    if (lacks(*real)) check_against_reference(instructions, 2);
  }
}

TEST_CASE("kept weights are not expanded for a single row of inputs" *
          doctest::skip(lacks(cpu::kAvx2))) {
  const auto backend = cpu::make_cpu_backend(cpu::kAvx2, 1);
  const std::vector<int32_t> entries(1 << 14);
  const cpu::CpuCircuit circuit({CircuitKind::mantissa_table, 7, entries.data()}, cpu::kAvx2,
                                *backend);
  const Tensor inputs(*backend, {1, 768}), weights(*backend, {768, 768}), out(*backend, {1, 768});
  for (const Tensor& dense : {inputs, weights}) std::fill_n(dense.data(), dense.size(), 1.0F);
  const cpu::Tiling tiling =
      cpu::choose_tiling(circuit.routes(), inputs.view(), weights.view(), out.view(), 1, 1, true);
  CHECK(tiling.route->panel_cost < 1);
}

std::string kernel_for(const cpu::InstructionSet& instructions, const IntegerTestTable& table) {
  const auto backend = cpu::make_cpu_backend(instructions, 1);
  return backend->prepare({CircuitKind::integer_table, table.bits, table.entries.data()})->kernel();
}

TEST_CASE("a table of low rank is factored, and any other is looked up" *
          doctest::skip(lacks(cpu::kAvx2))) {
  for (const IntegerTestTable& table : tables_to_factor())
    CHECK_MESSAGE(kernel_for(cpu::kAvx2, table).ends_with(" factored integer"), table.name);
  for (const IntegerTestTable& table : tables_to_look_up())
    CHECK_MESSAGE(kernel_for(cpu::kAvx2, table).find("factored") == std::string::npos, table.name);
}

// Free of cost, it gets every table that it can sum. Without VNNI those have small factors.
TEST_CASE("oneDNN's product of bytes computes as the reference does" *
          doctest::skip(lacks(cpu::kAvx2) || cpu::exact_library_name() != std::string("oneDNN"))) {
  const std::unique_ptr<cpu::ByteGemm> gemm = cpu::library_byte_gemm();
  REQUIRE(gemm != nullptr);
  gemm->product_cost = gemm->call_cost = -1;
  cpu::InstructionSet instructions = cpu::kAvx2;
  instructions.byte_gemm = gemm.get();
  const std::vector<IntegerTestTable> tables = tables_to_factor();
  CHECK(kernel_for(instructions, tables[0]) ==
        (gemm->saturates ? "avx2 factored integer" : "oneDNN factored integer"));
  CHECK(kernel_for(instructions, tables[4]) == "oneDNN factored integer");
  for (const CaseResult& result :
       compare_integer_products_with_reference(*cpu::make_cpu_backend(instructions, 3)))
    CHECK_MESSAGE(result.failure.empty(), result.name, ": ", result.failure);
}
#endif

TEST_CASE("a table that equals a formula needs no look-up") {
  const auto backend = cpu::make_cpu_backend(cpu::kPortable, 1);
  std::vector<int32_t> sums = {0, 1, 1, 2};
  const CircuitView table{CircuitKind::mantissa_table, 1, sums.data()};
  CHECK(backend->prepare(table)->kernel() == "portable formula");
  sums[1] = 0;
  CHECK(backend->prepare(table)->kernel() == "portable");
}

TEST_CASE("the comparison tells -0 from +0 and NaN from a number") {
  CHECK(first_difference({NAN, 1}, {-NAN, 1}).empty());
  CHECK(!first_difference({-0.0F}, {0.0F}).empty());
  CHECK(!first_difference({NAN}, {1}, {1e9F}).empty());
}

}  // namespace
}  // namespace approxnn::test
