#pragma once

#include "core/circuit.hpp"

namespace approxnn {

// The definition of a matrix product through an integer or a mantissa netlist.
std::shared_ptr<const PreparedCircuit> reference_netlist(const CircuitView& view);

}  // namespace approxnn
