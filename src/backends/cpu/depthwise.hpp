#pragma once

#include "backends/cpu/workspace.hpp"
#include "core/depthwise.hpp"

namespace approxnn::cpu {

// Null unless the circuit is an integer table or a narrow mantissa circuit, with its plain sum.
std::shared_ptr<const DepthwiseKernel> prepare_depthwise(const CircuitView& view,
                                                         Workspace& workspace);

}  // namespace approxnn::cpu
