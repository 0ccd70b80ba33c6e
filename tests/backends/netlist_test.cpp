#include "core/netlist.hpp"

#include <doctest/doctest.h>

#include "backends/cpu/gemm/wide_product.hpp"
#include "backends/gates/mapping.hpp"
#include "backends/host_backend.hpp"
#include "core/rules/philox.hpp"
#include "selftest/selftest.hpp"

namespace approxnn::cpu {
extern const NetlistKernel kNetlistAvx512OnStandIn;
}

namespace approxnn::test {
namespace {

// One wire at a time, as the header defines it.
int64_t by_definition(const Netlist& netlist, uint32_t first, uint32_t second) {
  std::vector<int64_t> wires = {0, 1};
  for (int bit = 0; bit < netlist.first_bits; ++bit) wires.push_back(first >> bit & 1);
  for (int bit = 0; bit < netlist.second_bits; ++bit) wires.push_back(second >> bit & 1);
  for (const auto& [truth, in] : netlist.gates)
    wires.push_back(truth >> (wires[in[0]] | wires[in[1]] << 1 | wires[in[2]] << 2) & 1);
  int64_t result = netlist.is_signed ? -wires[netlist.outputs.back()] : 0;
  for (size_t bit = netlist.outputs.size(); bit-- > 0;)
    result = 2 * result + wires[netlist.outputs[bit]];
  return result;
}

TEST_CASE("any netlist gives what its gates say, before and after it is simplified") {
  std::vector<uint32_t> firsts, seconds;
  for (uint32_t i = 0; i < 600; ++i) firsts.push_back(i), seconds.push_back(i >> 3);
  for (uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    auto pick = [random = rules::RandomStream{seed, 0}, i = 0](int count) mutable {
      return static_cast<int>(random.below(i++, count));
    };
    Netlist netlist{3, 1 + pick(4), pick(2) == 0};
    int wires = netlist.first_gate();
    for (int left = pick(60); left > 0; --left, ++wires)
      netlist.gates.push_back({pick(256), {pick(wires), wires - 1 - pick(4), pick(wires)}});
    for (int left = 1 + pick(63); left > 0; --left) netlist.outputs.push_back(pick(wires));
    std::vector<int64_t> expected(firsts.size());
    for (size_t i = 0; i < firsts.size(); ++i)
      expected[i] = by_definition(netlist, firsts[i], seconds[i]);
    CHECK(evaluate(netlist, firsts, seconds) == expected);
    CHECK(evaluate(simplified(netlist), firsts, seconds) == expected);
  }
}

TEST_CASE("a full adder of nine NAND gates becomes one instruction, which reuses its slots") {
  Netlist adder{2, 1};
  const auto nand = [&](Signal a, Signal b) { return adder.add(~truth::kAnd, a, b); };
  const auto half = [&](Signal a, Signal b) {
    const Signal both = nand(a, b), left = nand(a, both);
    return std::pair(nand(left, nand(b, both)), both);
  };
  const auto [partial, first_carry] = half(2, 3);
  const auto [sum, second_carry] = half(partial, 4);
  adder.outputs = {sum, nand(first_carry, second_carry)};
  const GateProgram program = program_of(adder);
  REQUIRE(program.instructions.size() == 1);
  CHECK(program.runs[0].operation == kFullAdder);
  CHECK(program.slots == adder.first_gate());
}

TEST_CASE("a full adder makes a partial product itself, unless something else reads that") {
  Netlist cell{3, 2};
  const Signal alone = cell.add(truth::kAnd, 2, 5), shared = cell.add(truth::kAnd, 3, 6);
  cell.outputs = {cell.add(truth::kSum, 4, shared, alone),
                  cell.add(truth::kCarry, 4, shared, alone), shared};
  const GateProgram program = program_of(cell);
  REQUIRE(program.instructions.size() == 2);
  CHECK(program.runs[1].operation == kFullAdder);
  CHECK(program.runs[1].products == 1);
}

#ifdef __x86_64__
class NetlistsOnStandIn final : public HostBackend {
 public:
  std::string name() const override { return "stand-in"; }
  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& view) override {
    if (view.netlist == nullptr) return cpu::prepare_wide_table(*view.wide_table, workspace_);
    return cpu::prepare_netlist(view, workspace_, &cpu::kNetlistAvx512OnStandIn);
  }
  void run(const Primitive& /*primitive*/) override { FAIL("a product needs no primitive"); }

 private:
  cpu::Workspace workspace_{*this, cpu::kPortable, cpu::ThreadPool(2),
                            std::vector<cpu::Scratch>(2)};
};

TEST_CASE("the AVX-512 netlist kernel computes as the reference does on a stand-in" *
          doctest::skip(!__builtin_cpu_supports("avx2") || __builtin_cpu_supports("avx512bw"))) {
  NetlistsOnStandIn backend;
  for (const CaseResult& result : compare_wide_products_with_reference(backend))
    CHECK_MESSAGE(result.failure.empty(), result.name, ": ", result.failure);
}
#endif

}  // namespace
}  // namespace approxnn::test
