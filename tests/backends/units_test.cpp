// cpu_test.cpp runs the self-test's units on every instruction set. These tests go further.
#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <bit>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/cpu/units/kernels.hpp"
#include "backends/cpu/units/unit_product.hpp"
#include "backends/host_backend.hpp"
#include "selftest/selftest.hpp"

namespace approxnn::cpu {
extern const UnitKernels kSixteenLaneUnits;
}

namespace approxnn::test {
namespace {

class UnitsOnly final : public HostBackend {
 public:
  explicit UnitsOnly(const cpu::UnitKernels& kernels) : kernels_(kernels) {}
  std::string name() const override { return kernels_.name; }
  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& view) override {
    return cpu::prepare_unit(view, workspace_, &kernels_);
  }
  void run(const Primitive&) override { FAIL("units need no primitive"); }

 private:
  const cpu::UnitKernels& kernels_;
  cpu::Workspace workspace_{*this, cpu::kPortable, cpu::ThreadPool(2),
                            std::vector<cpu::Scratch>(2)};
};

void check_units(Backend& backend, int random_cases) {
  for (const CaseResult& result : compare_units_with_reference(backend, random_cases))
    CHECK_MESSAGE(result.failure.empty(), result.name, ": ", result.failure);
}

TEST_CASE("thousands of random units compute as the reference does") {
  check_units(*cpu::make_cpu_backend(*cpu::usable_instruction_sets().front(), 2), 4000);
}

TEST_CASE("the units' kernels compute as the reference does with the 16 lanes of AVX-512") {
  UnitsOnly backend(cpu::kSixteenLaneUnits);
  check_units(backend, kRandomUnits);
}

// The kernels are the pointers from `exact` to the end of their struct.
constexpr size_t kFirstUnitKernel = offsetof(cpu::UnitKernels, exact) / sizeof(cpu::UnitKernel);
using UnitSlots = std::array<cpu::UnitKernel, sizeof(cpu::UnitKernels) / sizeof(cpu::UnitKernel)>;
std::atomic<int> unit_calls[std::tuple_size_v<UnitSlots>];

template <size_t Index = kFirstUnitKernel>
UnitSlots counted(UnitSlots slots) {
  slots[Index] = [](const cpu::Run& run) {
    ++unit_calls[Index];
    std::bit_cast<UnitSlots>(cpu::kPortableUnits)[Index](run);
  };
  if constexpr (Index + 1 < std::tuple_size_v<UnitSlots>) return counted<Index + 1>(slots);
  return slots;
}

TEST_CASE("the self-test reaches every one of the units' kernels") {
  const auto kernels =
      std::bit_cast<cpu::UnitKernels>(counted(std::bit_cast<UnitSlots>(cpu::kPortableUnits)));
  UnitsOnly backend(kernels);
  check_units(backend, kRandomUnits);
  for (size_t index = kFirstUnitKernel; index < std::size(unit_calls); ++index)
    CHECK_MESSAGE(unit_calls[index] > 0, "the self-test misses kernel ", index - kFirstUnitKernel);
}

}  // namespace
}  // namespace approxnn::test
