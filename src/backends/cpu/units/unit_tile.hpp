// One thread's part of a unit's product: packs the operands, and takes the sums through the
// kernels.
#pragma once

#include "backends/cpu/gemm/pack_cache.hpp"
#include "backends/cpu/units/cpu_unit.hpp"

namespace approxnn::cpu {

// out = rows x columns, all cut down to the tile. If `origin.swapped`, `rows` are the second
// operand's columns, and `out` is the transpose.
struct UnitJob {
  View rows, columns, out;
  bool starts_from_output;
  DrawOrigin origin;
  PackCache* cache;  // if the second operand, of `second_size` elements, never changes
  int64_t second_size;
};

void compute_tile(const CpuUnit& unit, const UnitJob& job, const InstructionSet& instructions,
                  Scratch& scratch);

}  // namespace approxnn::cpu
