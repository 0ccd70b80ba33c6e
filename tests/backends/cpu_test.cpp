#include <doctest/doctest.h>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/selftest.hpp"

namespace approxnn::test {
namespace {

TEST_CASE("every instruction set computes as the reference does, alone and in threads") {
  const auto sets = cpu::usable_instruction_sets();
  if (sets.size() < 5)
    MESSAGE("skipped: this processor runs only ", sets.size(), " of x86's 5 kernels");
  for (const cpu::InstructionSet* instructions : sets)
    for (const int threads : {1, 3}) {
      const auto results = compare_with_reference(*cpu::make_cpu_backend(*instructions, threads));
      CHECK(results.size() > 600);
      for (const CaseResult& result : results) {
        INFO(std::string(instructions->narrow_table.name), ", ", threads,
             " threads: ", result.name);
        CHECK_MESSAGE(result.failure.empty(), result.failure);
      }
    }
}

TEST_CASE("the comparison tells -0 from +0 and NaN from a number") {
  CHECK(first_difference({NAN, 1}, {-NAN, 1}).empty());
  CHECK(!first_difference({-0.0F}, {0.0F}).empty());
  CHECK(!first_difference({NAN}, {1}, {1e9F}).empty());
}

}  // namespace
}  // namespace approxnn::test
