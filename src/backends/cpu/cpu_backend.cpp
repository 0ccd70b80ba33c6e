#include "backends/cpu/cpu_backend.hpp"

#include "backends/cpu/cell_loops.hpp"
#include "backends/cpu/depthwise.hpp"
#include "backends/cpu/exact/product.hpp"
#include "backends/cpu/gemm/integer_product.hpp"
#include "backends/cpu/gemm/mantissa_product.hpp"
#include "backends/cpu/gemm/wide_product.hpp"
#include "backends/cpu/units/unit_product.hpp"
#include "backends/host_backend.hpp"
#include "core/usable_cores.hpp"

namespace approxnn::cpu {
namespace {

class CpuBackend final : public HostBackend {
 public:
  CpuBackend(const InstructionSet& instructions, int threads, OpenMpEntry openmp)
      : workspace_{*this, instructions, ThreadPool(threads, openmp),
                   std::vector<Scratch>(threads)} {}

  std::string name() const override { return workspace_.instructions.device; }

  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& circuit) override {
    if (circuit.summation != nullptr) return prepare_unit(circuit, workspace_);
    if (circuit.kind == CircuitKind::exact) return prepare_exact(workspace_);
    if (circuit.kind == CircuitKind::integer_table)
      return with_depthwise(prepare_integer(circuit, workspace_), circuit, workspace_);
    if (circuit.netlist != nullptr) return prepare_netlist(circuit, workspace_);
    if (circuit.wide_table != nullptr) return prepare_wide_table(*circuit.wide_table, workspace_);
    return with_depthwise(prepare_mantissa(circuit, workspace_), circuit, workspace_);
  }

  void run(const Primitive& primitive) override {
    run_cells(primitive, workspace_.instructions.vector_bits, workspace_.threads);
  }

  int threads() const override { return workspace_.threads.size(); }
  void side_by_side(int count, const std::function<void(int)>& task) override {
    workspace_.threads.run(count, [&](int index, int /*thread*/) { task(index); });
  }

 private:
  Workspace workspace_;
};

}  // namespace

std::vector<const InstructionSet*> usable_instruction_sets() {
  std::vector<const InstructionSet*> sets;
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const bool vbmi =
      avx512 && __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni");
  if (vbmi) sets.push_back(&kAvx512);
  // Intel's BF16 dot product is four micro-operations, and replaces only two.
  if (vbmi && __builtin_cpu_supports("avx512bf16") && dot_product_rounds_in_turn())
    sets.insert(__builtin_cpu_is("intel") ? sets.end() : sets.begin(), &kAvx512Bf16);
  if (avx512) sets.push_back(&kAvx512Bw);
  if (avx2) sets.push_back(&kAvx2);
#elif defined(__aarch64__)
  sets.push_back(&kNeon);
#endif
  sets.push_back(&kPortable);
  return sets;
}

std::unique_ptr<Backend> make_cpu_backend(const InstructionSet& instructions, int threads,
                                          OpenMpEntry openmp) {
  return std::make_unique<CpuBackend>(instructions, threads > 0 ? threads : usable_cores(), openmp);
}

}  // namespace approxnn::cpu
