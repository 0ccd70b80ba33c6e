#pragma once

#include <array>
#include <memory>
#include <vector>

#include "backends/cpu/kernels/kernel.hpp"
#include "core/backend.hpp"
#include "core/owned_circuit.hpp"

namespace approxnn::cpu {

// One way to run a circuit: a kernel, and the table in that kernel's layout, both ways round.
struct Route {
  const Kernel* kernel;
  int bits;
  float panel_cost, product_cost;               // at that width
  std::array<std::shared_ptr<void>, 2> tables;  // [first][second] and [second][first]

  // `swapped` makes the second operand the terms.
  KernelCircuit oriented(bool swapped) const {
    return {bits, tables[swapped ? 1 : 0].get(), tables[swapped ? 0 : 1].get()};
  }
};

class CpuCircuit : public OwnedCircuit {
 public:
  CpuCircuit(const CircuitView& view, const InstructionSet& instructions, Backend& memory);

  // Each has dearer products than the one before at its full width, but packs more cheaply or skips
  // more zeros.
  const std::vector<Route>& routes() const { return routes_; }

 private:
  std::vector<Route> routes_;
};

}  // namespace approxnn::cpu
