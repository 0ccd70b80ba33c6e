// Where a kernel may pause in a unit's sum, and keep nothing but its totals.
#pragma once

#include "core/rules/accumulators.hpp"

namespace approxnn {

// The furthest such place within `most` steps of another, `begin`. `most` holds at least one block.
APPROXNN_RULE int64_t next_pause(const Summation& unit, int64_t begin, int most, int64_t depth) {
  if (depth - begin <= most) return depth;
  const int64_t end = begin + most, chunk_edge = unit.chunk > 0 ? end - end % unit.chunk : 0;
  if (chunk_edge > begin) return chunk_edge;
  return unit.block > 0 ? end - most % unit.block : end;
}

// `end`, or the end of the chunk that holds `step` if that comes first.
APPROXNN_RULE int64_t within_chunk(const Summation& unit, int64_t step, int64_t end) {
  const int64_t edge = unit.chunk > 0 ? step - step % unit.chunk + unit.chunk : end;
  return edge < end ? edge : end;
}

APPROXNN_RULE bool is_float32(const rules::FloatFormat& format) {
  return format.fraction_bits == 23 && format.least_exponent == -126 && !format.saturates;
}

// Each product is added as it is, by a float32 addition.
APPROXNN_RULE bool is_plain(const Summation& unit) {
  return is_float32(unit.format) && unit.block == 0 && !unit.rounds_product &&
         unit.rounding == rules::Rounding::nearest_even;
}

}  // namespace approxnn
