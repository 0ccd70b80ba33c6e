// Writes a tile of integer sums. Each instruction set's file builds its own copy, hence the
// internal linkage.
#pragma once

#include "backends/cpu/kernels/kernel.hpp"

namespace approxnn::cpu {
namespace {

// Needs one of the strides to be 1. The tile's own sums may change.
template <auto Transpose>
void store_sums(const IntegerProduct& tile, const SumsOut& to) {
  const IntegerProduct product = tile;
  const SumsOut out = to;
  constexpr int kRowsAtOnce = 16;  // so that lines of the output are filled while in the cache
  for (int top = 0; top < product.rows; top += kRowsAtOnce)
    for (int left = 0; left < product.columns; left += kStrip) {
      const int rows = product.rows - top < kRowsAtOnce ? product.rows - top : kRowsAtOnce;
      const int columns = product.columns - left < kStrip ? product.columns - left : kStrip;
      uint32_t* sums = product.sums + left / kStrip * product.strip_sums + top * kStrip;
      uint32_t* corner = out.data + top * out.row_stride + left * out.column_stride;
      const bool is_direct = out.column_stride == 1 && columns == kStrip;
      for (int i = 0; i < rows; ++i) {
        uint32_t* row = is_direct ? corner + i * out.row_stride : sums + i * kStrip;
        const uint32_t row_sum = product.row_sums[top + i];
#pragma omp simd
        for (int j = 0; j < kStrip; ++j)
          row[j] = sums[i * kStrip + j] + row_sum + product.column_sums[left + j];
        if (!is_direct && out.column_stride == 1)
          __builtin_memcpy(corner + i * out.row_stride, row, columns * sizeof(uint32_t));
      }
      if (out.column_stride != 1)
        Transpose({reinterpret_cast<const float*>(sums), kStrip, rows, columns},
                  reinterpret_cast<float*>(corner), out.column_stride);
    }
}

}  // namespace
}  // namespace approxnn::cpu
