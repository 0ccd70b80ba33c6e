// Chooses a kernel and which operand gives the terms, and cuts the output into tiles for the
// threads. The choice changes only the time, never a bit of the result.
#pragma once

#include "backends/cpu/gemm/cpu_circuit.hpp"
#include "core/view.hpp"

namespace approxnn::cpu {

struct Span {
  int64_t first;
  int count;
};

// Part `index` of `parts` nearly equal ones, cut at multiples of `unit`.
Span part_of(int64_t extent, int64_t unit, int64_t parts, int64_t index);

struct Tiling {
  const Route* route;
  bool swapped;  // computes the transpose, with the second operand as the terms
  int64_t row_parts, column_parts;
  bool worth_threads;
};

// `first` and `second` are one of `batch` pairs of matrices, none of them empty.
Tiling choose_tiling(const std::vector<Route>& routes, const View& first, const View& second,
                     const View& out, int64_t batch, int threads, bool keeps_second);

}  // namespace approxnn::cpu
