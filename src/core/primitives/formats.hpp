// The primitives around a product of narrow floats. Scales stay on the device.
//
// Where an element's position matters, the grid's rows run along the summed index, through one
// matrix after another, and its columns are the lines.
#pragma once

#include "core/primitives/grid.hpp"
#include "core/rules/formats.hpp"

namespace approxnn::primitive {

// One cell: the largest power of two, within 2^+-126, that keeps `range` within `largest`.
struct ChooseTensorScale {
  Grid grid;
  float largest;
  const float* range;
  float* scale;
  APPROXNN_RULE void operator()(int64_t, int64_t) const {
    const double peak = rules::flushed(rules::larger(-range[0], range[1]));
    double power = peak == 0 ? 1 : rules::binade(largest) / rules::binade(peak);
    if (peak * power > largest) power /= 2;
    power = power > 0x1p126 ? 0x1p126 : rules::larger(power, 0x1p-126);
    *scale = rules::is_finite(double{range[0]} - range[1]) ? static_cast<float>(power) : NAN;
  }
};

// The exponents of MX scales. A row is a matrix and a block of it.
struct ChooseBlockScales {
  Grid grid;
  int64_t depth, blocks;
  int top_exponent;  // the format's
  const float* in;
  int32_t* exponents;
  APPROXNN_RULE void operator()(int64_t row, int64_t line) const {
    const int64_t first = row % blocks * rules::kMxBlock, last = depth - first - 1;
    const float* block = in + (row / blocks * depth + first) * grid.columns + line;
    int32_t peak = 0;
#ifndef __CUDACC__
#pragma GCC unroll 32
#endif
    for (int k = 0; k < rules::kMxBlock; ++k) {
      // The exponent field plus one, in which infinity and NaN wrap to 0.
      const auto field = static_cast<int32_t>(
          (rules::bits_of(block[(k < last ? k : last) * grid.columns]) + (1 << 23)) >> 23 & 255);
      peak = field > peak ? field : peak;
    }
    const int32_t exponent = peak - 128 - top_exponent;
    exponents[row * grid.columns + line] = exponent < -127 ? -127 : exponent;
  }
};

// Scales and rounds. A block's scale is then taken out again, and a tensor's stays in.
template <bool IsStochastic>
struct RoundToFormat {
  Grid grid;
  rules::FloatFormat format;
  rules::Rounding rounding;
  rules::Draws draws;
  const float* scale;
  int64_t depth, blocks;
  const int32_t* block_exponents;  // or null
  const float* in;
  float* out;
  APPROXNN_RULE int64_t block_of(int64_t row) const {
    return row / depth * blocks + row % depth / rules::kMxBlock;
  }
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * grid.columns + column;
    const double x = rules::flushed(in[i]), chance = IsStochastic ? draws.chance(column, row) : 0;
    const rules::Rounding how = IsStochastic ? rules::Rounding::stochastic
                                : rounding == rules::Rounding::toward_zero
                                    ? rules::Rounding::toward_zero
                                    : rules::Rounding::nearest_even;
    double y = 0;
    if (block_exponents == nullptr) {
      y = rules::rounded_to(x * *scale, format, how, chance);
    } else {
      const int exponent = block_exponents[block_of(row) * grid.columns + column];
      y = rules::rounded_to(x * rules::power_of_two(-exponent), format, how, chance) *
          rules::power_of_two(exponent);
    }
    out[i] = rules::flushed(static_cast<float>(y));
  }
};

// The same for a format that is given as a list, and that saturates. Code c stands for sizes[c],
// and the nearest code changes to c + 1 at edges[c].
struct RoundToList {
  Grid grid;
  int count;
  const float *sizes, *edges;
  // What to write for each code, then for their negatives, and then for +inf, -inf and NaN.
  const float* results;
  rules::Rounding rounding;
  rules::Draws draws;
  const float *scale, *in;
  float* out;
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    const int64_t i = row * grid.columns + column;
    const double x = double{rules::flushed(in[i])} * *scale, size = rules::magnitude(x);
    int code = 0;
    for (int span = count; span > 1; span -= span / 2)
      code += sizes[code + span / 2] <= size ? span / 2 : 0;
    if (code + 1 < count && size > sizes[code]) {
      const bool is_nearer = size > edges[code] || (size == edges[code] && code % 2 == 1);
      if (rounding == rules::Rounding::nearest_even
              ? is_nearer
              : rounding == rules::Rounding::stochastic &&
                    draws.chance(column, row) * (sizes[code + 1] - sizes[code]) <
                        size - sizes[code])
        ++code;
    }
    out[i] = results[rules::is_finite(x) ? code + (x < 0 ? count : 0)
                                         : 2 * count + (x > 0   ? 0
                                                        : x < 0 ? 1
                                                                : 2)];
  }
};

// Takes both operands' scales out of the finished sums.
struct Unscale {
  Grid grid;
  const float *first_scale, *second_scale, *sums;
  float* out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    const double factor = 1 / (double{*first_scale} * *second_scale);
    out[i] = rules::flushed(static_cast<float>(sums[i] * factor));
  }
};

}  // namespace approxnn::primitive
