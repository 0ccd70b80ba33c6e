// The primitives around an integer product. Ranges and scales stay on the device.
#pragma once

#include "core/primitives/grid.hpp"
#include "core/rules/integer.hpp"

namespace approxnn::primitive {

// One round of the search for a tensor's range, 0 included. Cell i keeps the extremes of kFanIn of
// the `count` values, so a grid of count / kFanIn cells, rounded up, sees them all.
struct Extremes {
  static constexpr int kFanIn = 16;
  Grid grid;
  int64_t count;
  const float *lows, *highs;
  float* out;  // the lows, then the highs
  bool finite_only = false;
  APPROXNN_RULE float counted(float x) const {
    return finite_only && !(rules::magnitude(x) < INFINITY) ? 0 : x;
  }
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    float low = 0, high = 0;
    const int64_t last_start = count - grid.columns;
    APPROXNN_UNROLL
    for (int j = 0; j < kFanIn; ++j) {
      const int64_t at = (j * grid.columns < last_start ? j * grid.columns : last_start) + i;
      low = rules::lower(low, counted(lows[at]));
      high = rules::higher(high, counted(highs[at]));
    }
    out[i] = low;
    out[grid.columns + i] = high;
  }
};

// One cell: moves `range`, a low and a high, a share `rate` of the way to `seen`, or with a rate
// of 0 widens it to hold `seen`. An empty range, from +inf to -inf, becomes `seen`.
struct TrackRange {
  Grid grid;
  float rate;
  const float* seen;
  float* range;
  APPROXNN_RULE void operator()(int64_t, int64_t) const {
    const bool widens = rate == 0 || range[0] > range[1];
    range[0] = widens ? rules::lower(range[0], seen[0]) : range[0] + rate * (seen[0] - range[0]);
    range[1] = widens ? rules::higher(range[1], seen[1]) : range[1] + rate * (seen[1] - range[1]);
  }
};

// The step and the zero point for the `depth` values of each line, and 0. A row is a matrix, and a
// column a line. A whole tensor's range is one line of two values.
struct ChooseScales {
  Grid grid;
  rules::Levels levels;
  Lines lines;
  int64_t depth;
  float* scales;
  APPROXNN_RULE void operator()(int64_t matrix, int64_t index) const {
    const float* line = lines.line(matrix, index);
    float low = 0, high = 0;
    for (int64_t k = 0; k < depth; ++k) {
      low = rules::lower(low, line[k * lines.step]);
      high = rules::higher(high, line[k * lines.step]);
    }
    const rules::Scale chosen = rules::scale_for(low, high, levels);
    scales[2 * (matrix * grid.columns + index)] = chosen.step;
    scales[2 * (matrix * grid.columns + index) + 1] = chosen.zero;
  }
};

// Finds a cell's scale. Each `rows_per_group` rows of the grid move on by `group_stride` scales.
struct Scales {
  const float* pairs;
  int64_t rows_per_group = 1, group_stride = 0;
  bool by_column = false;
  APPROXNN_RULE const float* of_row(int64_t row) const {
    return group_stride == 0 ? pairs : pairs + 2 * (row / rows_per_group * group_stride);
  }
  APPROXNN_RULE rules::Scale at(int64_t row, int64_t column) const {
    const float* group = of_row(row);
    return by_column ? rules::Scale{group[2 * column], group[2 * column + 1]}
                     : rules::Scale{group[0], group[1]};
  }
};

struct Quantize {
  Grid grid;
  rules::Levels levels;
  Scales scales;
  const float* in;
  float* out;
  int32_t* has_nan = nullptr;  // if it is given, a NaN in `out` sets it to 1
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * grid.columns + column;
    const float code = out[i] = rules::quantized(in[i], scales.at(row, column), levels);
    if (code != code && has_nan != nullptr) *has_nan = 1;
  }
};

// The total of each line's operands, which is exact in any order. A row is a matrix, and a column
// a line.
struct LineTotals {
  static constexpr int64_t kRun = 256;  // so many operands of 16 bits add up exactly in float32
  Grid grid;
  Lines lines;
  int64_t depth;
  double* totals;
  APPROXNN_RULE void operator()(int64_t matrix, int64_t index) const {
    const float* line = lines.line(matrix, index);
    double total = 0;
    for (int64_t start = 0; start < depth; start += kRun) {
      const int64_t end = start + kRun < depth ? start + kRun : depth;
      float run = 0;
      for (int64_t k = start; k < end; ++k) run += line[k * lines.step];
      total += run;
    }
    totals[matrix * grid.columns + index] = total;
  }
};

// Turns operands back into real numbers, in place. With `slopes`, an operand q counts as the entry
// at its lowest `bits` bits.
struct Dequantize {
  Grid grid;
  int bits;
  const float* slopes;
  Scales scales;
  float* values;
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    const float q = values[row * grid.columns + column];
    const float slope = slopes != nullptr && q == q ? slopes[rules::table_index(q, bits)] : q;
    const rules::Scale scale = scales.at(row, column);
    values[row * grid.columns + column] = scale.step * (slope - scale.zero);
  }
};

// The straight-through estimator: a value that was clipped to the end of its range has no gradient.
struct ClipGradient {
  Grid grid;
  rules::Levels levels;
  const float *scale, *x, *dy;
  float* dx;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    const float q = rules::rounded(x[i] / scale[0]) + scale[1], passed = dy[i];
    dx[i] = (q < levels.lowest) | (q > levels.highest) ? 0 : passed;
  }
};

// What LineTotals wrote for a batch of matrices, or for the one that it shares. It may be null
// where the other operand's zero point is 0.
struct Totals {
  const double* values = nullptr;
  int64_t matrix_stride = 0;
  APPROXNN_RULE const double* of(int64_t matrix) const {
    return values != nullptr ? values + matrix * matrix_stride : nullptr;
  }
};

// Turns the sums of an integer product into real numbers, and adds the bias. With operands a and b,
// whose zero points are y and z, the sum of (a - y)(b - z) is the sum of ab, less z times the sum
// of a and y times the sum of b, plus depth * yz. All four are exact in double. A row is a matrix
// and a row of it. `out` may be where `sums` are.
template <class Sum>
struct Rescale {
  Grid grid;
  int64_t matrix_rows, depth;
  const Sum* sums;
  Lines row_scales, column_scales;
  Totals row_totals, column_totals;
  Bias bias;
  float* out;

  // What a row's cells share.
  struct Row {
    const Sum* sums;
    const float* column_scales;  // null if all columns have `column_step` and `z`
    const double* column_totals;
    const float* column_bias;
    double step, y, column_step, z, offset;
    float bias, *out;
    APPROXNN_RULE void operator()(int64_t column) const {
      const bool has_own = column_scales != nullptr;
      double sum = sums[column] + (has_own ? column_scales[2 * column + 1] : z) * offset;
      if (column_totals != nullptr) sum -= y * column_totals[column];
      const auto value =
          static_cast<float>(step * (has_own ? column_scales[2 * column] : column_step) * sum);
      out[column] = value + (column_bias != nullptr ? column_bias[column] : bias);
    }
  };
  APPROXNN_RULE Row at(int64_t row) const {
    const int64_t matrix = row / matrix_rows, line = row % matrix_rows;
    const float *own = row_scales.line(matrix, line), *other = column_scales.line(matrix, 0);
    const double total = row_totals.values != nullptr ? row_totals.of(matrix)[line] : 0;
    return {sums + row * grid.columns,
            column_scales.line_stride != 0 ? other : nullptr,
            column_totals.of(matrix),
            bias.of_columns(),
            own[0],
            own[1],
            other[0],
            other[1],
            static_cast<double>(depth) * own[1] - total,
            bias.of_row(row),
            out + row * grid.columns};
  }
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const { at(row)(column); }
};

// The gradient by one operand of an integer product, where the circuit's slope depends on both:
// out[i, k] = sum over j of dy[i, j] * step[j] * (slopes[own[i, k], other[j, k]] - zero[j]), in
// rising order. A row is a matrix and a line i of it.
struct SlopeSums {
  Grid grid;
  int64_t own_lines, other_lines;
  int bits;
  const float* slopes;  // [own << bits | other], by their lowest bits
  Lines own, other, other_scales, dy;
  float* out;
  APPROXNN_RULE void operator()(int64_t row, int64_t k) const {
    const int64_t matrix = row / own_lines, i = row % own_lines;
    const float* of_own =
        slopes + (rules::table_index(own.line(matrix, i)[k * own.step], bits) << bits);
    float sum = 0;
    for (int64_t j = 0; j < other_lines; ++j) {
      const float code = other.line(matrix, j)[k * other.step],
                  *scale = other_scales.line(matrix, j);
      const float slope = code == code ? of_own[rules::table_index(code, bits)] : code;
      sum += dy.line(matrix, i)[j * dy.step] * (scale[0] * (slope - scale[1]));
    }
    out[row * grid.columns + k] = sum;
  }
};

}  // namespace approxnn::primitive
