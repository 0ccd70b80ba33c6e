// Products through circuits that are wider than 8x8.
#pragma once

#include "backends/cpu/kernels/netlist_kernel.hpp"
#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

// An integer or a mantissa netlist. Without `kernel`, it takes the one for the workspace's vectors.
std::shared_ptr<const PreparedCircuit> prepare_netlist(const CircuitView& view,
                                                       Workspace& workspace,
                                                       const NetlistKernel* kernel = nullptr);

std::shared_ptr<const PreparedCircuit> prepare_wide_table(const WideTable& table,
                                                          Workspace& workspace);

}  // namespace approxnn::cpu
