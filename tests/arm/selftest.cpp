// The self-test of the fastest CPU kernels, with no library but fmt, so that it is easy to
// cross-compile.
#include "selftest/selftest.hpp"

#include "backends/cpu/cpu_backend.hpp"
#include "core/message.hpp"

int main() {  // NOLINT(bugprone-exception-escape): an exception fails the test, as it should
  using namespace approxnn;
  const cpu::InstructionSet& instructions = *cpu::usable_instruction_sets().front();
  const auto results = compare_with_reference(*cpu::make_cpu_backend(instructions, 2));
  fmt::print("{}: {} cases\n", instructions.device, results.size());
  bool passed = !results.empty();
  for (const CaseResult& result : results)
    if (!result.failure.empty()) {
      fmt::print("  {}: {}\n", result.name, result.failure);
      passed = false;
    }
  fmt::print("{:d} passed, {:d} failed\n", passed, !passed);
  return passed ? 0 : 1;
}
