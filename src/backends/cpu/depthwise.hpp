#pragma once

#include "backends/cpu/workspace.hpp"

namespace approxnn::cpu {

// `matrices`, which was prepared from `view`, and with it a kernel for depthwise convolutions.
std::shared_ptr<const PreparedCircuit> with_depthwise(
    std::shared_ptr<const PreparedCircuit> matrices, const CircuitView& view, Workspace& workspace);

}  // namespace approxnn::cpu
