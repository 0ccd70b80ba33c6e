// Rounding to a floating-point format of any size. Its values travel as float32, which holds them.
#pragma once

#include "core/rules/philox.hpp"

namespace approxnn::rules {

enum class Rounding : uint8_t { nearest_even, toward_zero, stochastic };

struct FloatFormat {
  int fraction_bits = 23, least_exponent = -126;
  float largest = 0x1.FFFFFEp127F;
  bool saturates = false;  // a finite value past the largest becomes that, and not infinite
};

constexpr int kMxBlock = 32;  // elements that share a scale in OCP's MX formats

APPROXNN_RULE double power_of_two(int exponent) {
  return same_bits_as<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// The power of two at or below |x|: 0 for 0, and infinite if x is not finite.
APPROXNN_RULE double binade(double x) {
  return same_bits_as<double>(same_bits_as<uint64_t>(x) & uint64_t{0x7FF} << 52);
}

APPROXNN_RULE double larger(double a, double b) { return a > b ? a : b; }
APPROXNN_RULE bool is_finite(double x) { return magnitude(x) < double{INFINITY}; }

// The result may be below 2^-126 or -0; see flushed(). Stochastic rounding goes away from zero if
// `chance`, from [0, 1), is below the share of a step that is lost.
APPROXNN_RULE double rounded_to(double x, const FloatFormat& format, Rounding rounding,
                                double chance = 0) {
  const double size = magnitude(x), step = larger(binade(x), power_of_two(format.least_exponent)) *
                                           power_of_two(-format.fraction_bits);
  const double rounder = step * 0x1p52, nearest = (size + rounder) - rounder;
  const double down = nearest > size ? nearest - step : nearest;
  const double drawn = chance * step < size - down ? down + step : down;
  const double y = rounding == Rounding::nearest_even  ? nearest
                   : rounding == Rounding::toward_zero ? down
                                                       : drawn;
  const double limit =
      format.saturates || rounding == Rounding::toward_zero ? format.largest : double{INFINITY};
  return is_finite(x) ? copysign(y > format.largest ? limit : y, x) : x;
}

// The random numbers of one operand of one product, or of a part of it that starts at `first_line`
// and at `first_step` along the summed index. A batch's matrices follow each other along that
// index.
struct Draws {
  uint64_t key = 0;
  uint32_t first_line = 0, first_step = 0;

  APPROXNN_RULE PhiloxBlock block(int64_t line, int64_t step, uint32_t w2, uint32_t w3) const {
    return philox({first_line + static_cast<uint32_t>(line),
                   first_step + static_cast<uint32_t>(step), w2, w3},
                  static_cast<uint32_t>(key), static_cast<uint32_t>(key >> 32));
  }
  APPROXNN_RULE static double chance_of(uint32_t word) {
    return static_cast<int32_t>(word >> 1) * 0x1p-31;
  }
  APPROXNN_RULE double chance(int64_t line, int64_t step) const {
    return chance_of(block(line, step, 0, 0).w0);
  }
};

}  // namespace approxnn::rules
