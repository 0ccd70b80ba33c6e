#pragma once

#include <cstdint>

#include "core/rules/number.hpp"

namespace approxnn::primitive {

struct Grid {
  int64_t rows, columns;
};

// The grid of a primitive that needs only one index; it arrives as the column.
constexpr Grid flat(int64_t count) { return {1, count}; }

// One matrix of a batch, or the one that the batch shares, as lines along the summed index.
struct Lines {
  const float* values;
  int64_t matrix_stride, line_stride, step;
  APPROXNN_RULE const float* line(int64_t matrix, int64_t index) const {
    return values + matrix * matrix_stride + index * line_stride;
  }
};

// One value for each row of a grid or for each column, or with no `values` none.
struct Bias {
  const float* values = nullptr;
  bool by_row = false;
  // Adding -0 changes no number.
  APPROXNN_RULE float of_row(int64_t row) const {
    return by_row && values != nullptr ? values[row] : -0.0F;
  }
  APPROXNN_RULE const float* of_columns() const { return by_row ? nullptr : values; }
};

}  // namespace approxnn::primitive
