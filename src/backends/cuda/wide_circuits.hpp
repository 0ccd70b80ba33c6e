#pragma once

#include "backends/cuda/stream.hpp"
#include "core/backend.hpp"

namespace approxnn::gpu {

// A netlist or a wide table.
std::shared_ptr<const PreparedCircuit> prepare_wide(const CircuitView& view, Backend& backend,
                                                    Stream& stream, int multiprocessors);

}  // namespace approxnn::gpu
