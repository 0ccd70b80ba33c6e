// Loops for the primitives around an integer product, whose plain loops would not vectorise.
#pragma once

#include <algorithm>
#include <atomic>

#include "backends/cpu/cell_loops.hpp"
#include "backends/cpu/octets.hpp"

namespace approxnn::cpu {
namespace {

// Not 0 for a NaN.
APPROXNN_RULE int store_code(float x, rules::Scale scale, rules::Levels levels, float* to) {
  const float code = *to = rules::quantized(x, scale, levels);
  return code != code ? -1 : 0;
}

APPROXNN_RULE void loop(const primitive::Quantize quantize, const Region region) {
  int nans = 0;
  for (int64_t row = region.first_row; row < region.end_row; ++row) {
    const float* in = quantize.in + row * quantize.grid.columns;
    float* out = quantize.out + row * quantize.grid.columns;
    const float* pairs = quantize.scales.of_row(row);
    const rules::Scale shared{pairs[0], pairs[1]};
    const rules::Levels levels = quantize.levels;
    if (quantize.scales.by_column) {
#pragma omp simd reduction(| : nans)
      for (int64_t i = region.first_column; i < region.end_column; ++i)
        nans |= store_code(in[i], {pairs[2 * i], pairs[2 * i + 1]}, levels, out + i);
    } else {
#pragma omp simd reduction(| : nans)
      for (int64_t i = region.first_column; i < region.end_column; ++i)
        nans |= store_code(in[i], shared, levels, out + i);
    }
  }
  if (nans != 0 && quantize.has_nan != nullptr) std::atomic_ref(*quantize.has_nan) = 1;
}

// Vectors run along the lines or across them, whichever way the memory does.
APPROXNN_RULE void loop(const primitive::LineTotals sum, const Region region) {
  constexpr int64_t kRun = primitive::LineTotals::kRun, kAcross = 256;
  const primitive::Lines lines = sum.lines;
  for (int64_t matrix = region.first_row; matrix < region.end_row; ++matrix)
    for (int64_t first = region.first_column; first < region.end_column; first += kAcross) {
      const int64_t count = std::min(kAcross, region.end_column - first);
      double* totals = sum.totals + matrix * sum.grid.columns + first;
      std::fill_n(totals, count, 0.0);
      for (int64_t start = 0; start < sum.depth; start += kRun) {
        const int64_t depth = std::min(kRun, sum.depth - start);
        const float* corner = lines.line(matrix, first) + start * lines.step;
        float runs[kAcross] = {};
        for (int64_t k = 0; k < depth && lines.line_stride == 1; ++k) {
#pragma omp simd
          for (int64_t i = 0; i < count; ++i) runs[i] += corner[k * lines.step + i];
        }
        for (int64_t i = 0; i < count && lines.line_stride != 1; ++i) {
          const float* line = corner + i * lines.line_stride;
          Octet<float> lanes = {}, next;
          int64_t k = 0;
          for (; lines.step == 1 && k + 8 <= depth; k += 8)
            memcpy(&next, line + k, sizeof next), lanes += next;
          float run = ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
                      ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
          for (; k < depth; ++k) run += line[k * lines.step];
          runs[i] = run;
        }
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) totals[i] += runs[i];
      }
    }
}

template <class Sum>
APPROXNN_RULE void loop(const primitive::Rescale<Sum> rescale, const Region region) {
  for (int64_t row = region.first_row; row < region.end_row; ++row) {
    const auto cell = rescale.at(row);
#pragma omp simd
    for (int64_t column = region.first_column; column < region.end_column; ++column) cell(column);
  }
}

}  // namespace
}  // namespace approxnn::cpu
