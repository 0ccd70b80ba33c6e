// What surrounds cuBLAS's int8 GEMM in a product through a table's factors. Like a primitive, each
// struct is called once for each cell of its grid. All sums are modulo 2^32.
#pragma once

#include "core/primitives/grid.hpp"
#include "core/rules/integer.hpp"

namespace approxnn::gpu {

// The threads that share a line. Each takes every 64th element.
constexpr int kLineLanes = 64;

// Writes each term's factor of each element, and sums what depends on this operand alone.
struct ExpandFactors {
  primitive::Grid grid;  // [matrix, padded line][lane]
  primitive::Lines operand;
  int64_t lines, padded_lines, depth, padded_depth;
  int bits, terms;
  const int8_t* factors;  // [index][term]
  const uint32_t* alone;  // [index]
  int8_t* bytes;          // [matrix, padded line][term][padded depth], padded with zeros
  uint32_t* lane_sums;    // as the grid

  APPROXNN_RULE void operator()(int64_t row, int64_t lane) const {
    const int64_t line = row % padded_lines;
    uint32_t sum = 0;
    for (int64_t k = lane; k < padded_depth; k += kLineLanes) {
      const bool is_padding = line >= lines || k >= depth;
      const uint32_t index = rules::table_index(
          is_padding ? 0 : operand.line(row / padded_lines, line)[k * operand.step], bits);
      sum += is_padding ? 0 : alone[index];
      for (int term = 0; term < terms; ++term)
        bytes[(row * terms + term) * padded_depth + k] =
            is_padding ? int8_t{0} : factors[index * terms + term];
    }
    lane_sums[row * kLineLanes + lane] = sum;
  }
};

// Leaves each line's total in its first lane.
struct AddLanes {
  primitive::Grid grid;  // flat, over the lines
  uint32_t* lane_sums;

  APPROXNN_RULE void operator()(int64_t /*row*/, int64_t line) const {
    uint32_t sum = 0;
    for (int lane = 0; lane < kLineLanes; ++lane) sum += lane_sums[line * kLineLanes + lane];
    lane_sums[line * kLineLanes] = sum;
  }
};

// out += scale * products, where the first of these starts `out` from the lines' totals.
struct AddScaled {
  struct Totals {
    const uint32_t* lane_sums;
    int64_t lines_per_matrix;  // 0 if the batch shares them
    APPROXNN_RULE uint32_t of(int64_t matrix, int64_t line) const {
      return lane_sums[(matrix * lines_per_matrix + line) * kLineLanes];
    }
  };

  primitive::Grid grid;  // [matrix, row][column]
  int64_t rows, padded_rows, padded_columns;
  Totals row_totals, column_totals;
  const uint32_t* products;  // [matrix][padded row][padded column]
  uint32_t* out;
  int64_t matrix_stride, row_stride, column_stride;
  uint32_t scale, is_first;

  APPROXNN_RULE void operator()(int64_t line, int64_t column) const {
    const int64_t matrix = line / rows, row = line % rows;
    uint32_t& sum = out[matrix * matrix_stride + row * row_stride + column * column_stride];
    sum = (is_first != 0 ? row_totals.of(matrix, row) + column_totals.of(matrix, column) : sum) +
          scale * products[(matrix * padded_rows + row) * padded_columns + column];
  }
};

}  // namespace approxnn::gpu
