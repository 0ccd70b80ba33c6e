// The CPU's loops for narrow floats. They give the rules' bits, in 32-bit lanes where they can.
#pragma once

#include <algorithm>

#include "backends/cpu/cell_loops.hpp"
#include "core/rules/product.hpp"

namespace approxnn::cpu {
namespace {

template <class Cell>
[[gnu::noinline]] void one_by_one(const Cell& cell, const Region& region) {
  for (int64_t row = region.first_row; row < region.end_row; ++row)
    for (int64_t i = region.first_column; i < region.end_column; ++i) cell(row, i);
}

// These two are rules::rounded_to for a magnitude. An infinite one has overflowed in scaling.

// To nearest, in a format that saturates below 2^100 and has at most 22 fraction bits. Adding a
// large power of two puts its last bit at the float's.
struct SaturatingRounding {
  float largest;
  int32_t least_normal, shift;

  APPROXNN_RULE explicit SaturatingRounding(const rules::FloatFormat& format)
      : largest(format.largest),
        least_normal((127 + format.least_exponent) << 23),
        shift((23 - format.fraction_bits) << 23) {}

  APPROXNN_RULE float operator()(float size) const {
    const auto lesser = [](int32_t a, int32_t b) { return a < b ? a : b; };
    const int32_t kept = lesser(rules::bits_of(size), rules::bits_of(largest));
    const int32_t binade = kept & rules::kExponentBits;
    const float rounder = rules::float_of((binade > least_normal ? binade : least_normal) + shift);
    return (rules::float_of(kept) + rounder) - rounder;
  }
};

// To nearest or toward zero, in any format.
class MagnitudeRounding {
 public:
  APPROXNN_RULE MagnitudeRounding(const rules::FloatFormat& format, rules::Rounding rounding)
      : dropped_(23 - format.fraction_bits),
        tie_bit_(rounding == rules::Rounding::nearest_even && dropped_ > 0 ? 1 : 0),
        below_half_(((1U << dropped_ >> 1) - 1) * tie_bit_),
        least_normal_(static_cast<float>(rules::power_of_two(format.least_exponent))),
        rounder_(static_cast<float>(rules::power_of_two(format.least_exponent + dropped_))),
        step_back_(rounding == rules::Rounding::toward_zero ? rounder_ * 0x1p-23F : 0),
        largest_(format.largest),
        limit_(format.saturates || rounding == rules::Rounding::toward_zero ? largest_ : INFINITY) {
  }

  APPROXNN_RULE float operator()(float size) const {
    const uint32_t bits = rules::bits_of(size), odd = (bits | 1 << 23) >> dropped_ & tie_bit_;
    const float normal = rules::float_of((bits + below_half_ + odd) & ~0U << dropped_);
    const float nearest = (size + rounder_) - rounder_;
    const float subnormal = nearest - (nearest > size ? step_back_ : 0);
    const float rounded = size < least_normal_ ? subnormal : normal;
    return rounded > largest_ ? limit_ : rounded;
  }

 private:
  uint32_t dropped_, tie_bit_, below_half_;
  float least_normal_, rounder_, step_back_, largest_, limit_;
};

// round(x, factor, row, column) scales and rounds an element. Factors are powers of two.
template <class Real, bool IsStochastic, class Round>
APPROXNN_RULE void round_rows(const primitive::RoundToFormat<IsStochastic>& cell,
                              const Region& region, const Round& round) {
  const Real scale = *cell.scale;
  const auto in_block = [&](int64_t i, int64_t row, int64_t column, int exponent)
      __attribute__((always_inline)) {
    const auto power = [](int of_two) { return Real{rules::float_of((127 + of_two) << 23)}; };
    // Scaled back in two steps, since 2^-127 is not a normal float.
    cell.out[i] = rules::flushed(static_cast<float>(
        round(cell.in[i], power(-exponent), row, column) * Real{0.5} * power(exponent + 1)));
  };
  if (!IsStochastic && cell.block_exponents != nullptr && cell.grid.columns == 1) {
    // The lanes run along each block.
    const int32_t* next = cell.block_exponents + cell.block_of(region.first_row);
    for (int64_t row = region.first_row, step = row % cell.depth; row < region.end_row;) {
      const int64_t count = std::min(
          {rules::kMxBlock - step % rules::kMxBlock, cell.depth - step, region.end_row - row});
      const int exponent = *next++;
#pragma omp simd
      for (int64_t i = row; i < row + count; ++i) in_block(i, i, 0, exponent);
      row += count, step = step + count < cell.depth ? step + count : 0;
    }
    return;
  }
  for (int64_t row = region.first_row; row < region.end_row; ++row) {
    const int64_t start = row * cell.grid.columns;
    if (cell.block_exponents == nullptr) {
#pragma omp simd
      for (int64_t i = region.first_column; i < region.end_column; ++i)
        cell.out[start + i] =
            rules::flushed(static_cast<float>(round(cell.in[start + i], scale, row, i)));
      continue;
    }
    const int32_t* exponents = cell.block_exponents + cell.block_of(row) * cell.grid.columns;
#pragma omp simd
    for (int64_t i = region.first_column; i < region.end_column; ++i)
      in_block(start + i, row, i, exponents[i]);
  }
}

APPROXNN_RULE void loop(const primitive::RoundToFormat<false> cell, const Region region) {
  // Scaling in float32 is exact but for underflow, which only 8 exponent bits can tell from zero.
  const float scale = *cell.scale;
  if (!(scale >= (cell.format.least_exponent == -126 ? 1 : 0))) return one_by_one(cell, region);
  const auto round_by = [&](const auto rounded) __attribute__((always_inline)) {
    round_rows<float>(
        cell, region, [&](float x, float factor, int64_t, int64_t) __attribute__((always_inline)) {
          const float size = rules::magnitude(x), scaled = (size < 0x1p-126F ? 0 : size) * factor;
          return copysignf(size < INFINITY ? rounded(scaled) : scaled, x);
        });
  };
  if (cell.format.saturates && cell.rounding == rules::Rounding::nearest_even &&
      cell.format.largest < 0x1p100F && cell.format.fraction_bits <= 22)
    return round_by(SaturatingRounding(cell.format));
  round_by(MagnitudeRounding(cell.format, cell.rounding));
}

APPROXNN_RULE void loop(const primitive::RoundToFormat<true> cell, const Region region) {
  round_rows<double>(
      cell, region,
      [&](float x, double factor, int64_t row, int64_t column) __attribute__((always_inline)) {
        return rules::rounded_to(rules::flushed(x) * factor, cell.format,
                                 rules::Rounding::stochastic, cell.draws.chance(column, row));
      });
}

// Many searches advance together and without a branch, each among the sizes at which a code starts.
APPROXNN_RULE void loop(const primitive::RoundToList cell, const Region region) {
  const float scale = *cell.scale;
  if (cell.rounding == rules::Rounding::stochastic || scale != scale)
    return one_by_one(cell, region);
  constexpr int kRun = 64;
  const bool is_nearest = cell.rounding == rules::Rounding::nearest_even;
  const float* ends = is_nearest ? cell.edges : cell.sizes + 1;
  for (int64_t row = region.first_row; row < region.end_row; ++row)
    for (int64_t begin = region.first_column; begin < region.end_column; begin += kRun) {
      const int64_t count = std::min<int64_t>(kRun, region.end_column - begin);
      const float* in = cell.in + row * cell.grid.columns + begin;
      uint64_t sizes[kRun];  // the bits of doubles, which have the order of their values
      uint32_t codes[kRun] = {};
      for (int i = 0; i < count; ++i)
        sizes[i] =
            rules::same_bits_as<uint64_t>(rules::magnitude(double{rules::flushed(in[i])} * scale));
      for (uint32_t span = cell.count; span > 1; span -= span / 2)
        for (int i = 0; i < count; ++i) {
          const uint32_t before = codes[i] + span / 2 - 1, tie_goes_up = (before | !is_nearest) & 1;
          const bool is_past =
              sizes[i] + tie_goes_up > rules::same_bits_as<uint64_t>(double{ends[before]});
          codes[i] += span / 2 & -uint32_t{is_past};
        }
      for (int i = 0; i < count; ++i)
        if (rules::magnitude(in[i]) < INFINITY)
          cell.out[row * cell.grid.columns + begin + i] =
              cell.results[codes[i] + cell.count * uint32_t{in[i] <= -0x1p-126F}];
        else
          one_by_one(cell, {row, row + 1, begin + i, begin + i + 1});
    }
}

// Reads memory in order: along a block if the grid has one column, and otherwise row by row.
APPROXNN_RULE void loop(const primitive::ChooseBlockScales cell, const Region region) {
  const auto raised = [&](int32_t exponent, float x) {
    const auto field = static_cast<int32_t>((rules::bits_of(x) + (1 << 23)) >> 23 & 255);
    return field - 128 - cell.top_exponent > exponent ? field - 128 - cell.top_exponent : exponent;
  };
  for (int64_t row = region.first_row; row < region.end_row; ++row) {
    const int64_t first = row % cell.blocks * rules::kMxBlock;
    const int64_t steps = std::min<int64_t>(rules::kMxBlock, cell.depth - first);
    const float* in = cell.in + (row / cell.blocks * cell.depth + first) * cell.grid.columns;
    int32_t* exponents = cell.exponents + row * cell.grid.columns;
    if (cell.grid.columns == 1 && steps == rules::kMxBlock) {
      int32_t exponent = -127;
      for (int step = 0; step < rules::kMxBlock; ++step) exponent = raised(exponent, in[step]);
      *exponents = exponent;
      continue;
    }
    std::fill(exponents + region.first_column, exponents + region.end_column, -127);
    for (int64_t step = 0; step < steps; ++step, in += cell.grid.columns) {
#pragma omp simd
      for (int64_t i = region.first_column; i < region.end_column; ++i)
        exponents[i] = raised(exponents[i], in[i]);
    }
  }
}

// One run of values at a time: a cell's own lie so far apart that they crowd one set of the cache.
APPROXNN_RULE void loop(const primitive::Extremes cell, const Region region) {
  constexpr int64_t kRun = 1024;
  const int64_t cells = cell.grid.columns;
  float *low = cell.out, *high = cell.out + cells;
  for (int64_t begin = region.first_column; begin < region.end_column; begin += kRun) {
    const int64_t end = std::min(begin + kRun, region.end_column);
    std::fill(low + begin, low + end, 0.0F), std::fill(high + begin, high + end, 0.0F);
    for (int j = 0; j < primitive::Extremes::kFanIn; ++j) {
      const int64_t at = std::min(j * cells, cell.count - cells);
      if (cell.finite_only) {
#pragma omp simd
        for (int64_t i = begin; i < end; ++i) {
          const float x = cell.lows[at + i], y = cell.highs[at + i], least = low[i], most = high[i];
          low[i] = (x < least) & (x > -INFINITY) ? x : least;
          high[i] = (y > most) & (y < INFINITY) ? y : most;
        }
        continue;
      }
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) {
        low[i] = rules::lower(low[i], cell.lows[at + i]);
        high[i] = rules::higher(high[i], cell.highs[at + i]);
      }
    }
  }
}

APPROXNN_RULE void loop(const primitive::Unscale cell, const Region region) {
  const double factor = 1 / (double{*cell.first_scale} * *cell.second_scale);
#pragma omp simd
  for (int64_t i = region.first_column; i < region.end_column; ++i)
    cell.out[i] = rules::flushed(static_cast<float>(cell.sums[i] * factor));
}

}  // namespace
}  // namespace approxnn::cpu
