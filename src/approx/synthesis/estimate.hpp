// The area, depth, delay and power of a mapped circuit.
#pragma once

#include "approx/synthesis/mapping.hpp"
#include "approx/synthesis/operands.hpp"

namespace approxnn {

struct CostEstimate {
  Synthesis figures;
  std::vector<uint64_t> results;  // the circuit's output bits for each pair of the stream
};

// The stream's length is a multiple of 64.
CostEstimate estimate_cost(const MappedCircuit& circuit, const CellLibrary& library, Widths bits,
                           const OperandStream& operands);

}  // namespace approxnn
