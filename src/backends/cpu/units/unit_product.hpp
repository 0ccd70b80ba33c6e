#pragma once

#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

struct UnitKernels;

// For a circuit with a `summation`. By default the kernels are those of the workspace's vectors.
// Any that are given must be able to take pairs.
std::shared_ptr<const PreparedCircuit> prepare_unit(const CircuitView& view, Workspace& workspace,
                                                    const UnitKernels* kernels = nullptr);

}  // namespace approxnn::cpu
