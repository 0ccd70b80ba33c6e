// How a multiply-accumulate unit adds its products: the definition that every kernel must match.
#pragma once

#include "core/rules/formats.hpp"
#include "core/rules/integer.hpp"
#include "core/rules/product.hpp"

namespace approxnn {

constexpr int kLongestBlock = 64, kMostKeptBits = 40;  // so that a block adds exactly in a double

// All that a unit does after its multiplier.
struct Summation {
  // For float products.
  rules::FloatFormat operands[2];  // which hold every operand, but for a block's scale
  bool rounds_product = false;
  rules::FloatFormat product, format, total;  // `total` adds the sums of chunks
  rules::Rounding rounding = rules::Rounding::nearest_even;
  int chunk = 0;                                   // 0 for one unbroken sum
  int block = 0, kept_bits = 0, result_bits = 23;  // a tensor core's, if `block` is not 0

  // For an integer table's. The range holds a power of two of totals, and at most 2^62.
  int64_t least = INT32_MIN, most = INT32_MAX;
  bool wraps = false;
  int adder_bits = 0;  // the lowest bits, which an approximate adder adds
  // Its results, [total << adder_bits | product]. Null for the lower-part OR adder.
  const int32_t* adder = nullptr;

  APPROXNN_RULE bool needs_int64() const { return least < INT32_MIN || most > INT32_MAX; }
};

// What varies between one product of matrices and the next.
struct SumCall {
  bool starts_from_output = false;
  rules::Draws rows{}, columns{};  // those of the first operand, and of the second
};

namespace rules {

// Multipliers of float operands, besides approximate_product().
APPROXNN_RULE float float_product(float first, float second) { return flushed(first * second); }

// The operands are codes. One that its format has no code for is NaN.
APPROXNN_RULE float word_product(const int32_t* entries, int bits, float first, float second) {
  return first != first || second != second
             ? float_of(kQuietNan)
             : float_of(static_cast<uint32_t>(integer_product(entries, bits, first, second)));
}

// The true sum, rounded once. An odd last bit of the double stands for whatever that lost.
APPROXNN_RULE float added(float total, float term, const FloatFormat& format, Rounding rounding,
                          double chance) {
  const double high = double{total} + term, part = high - total;
  const double lost = (total - (high - part)) + (term - part);
  uint64_t bits = same_bits_as<uint64_t>(high);
  if (is_finite(high) && lost != 0 && bits % 2 == 0) bits += (lost > 0) == (high > 0) ? 1 : -1;
  return flushed(
      static_cast<float>(rounded_to(same_bits_as<double>(bits), format, rounding, chance)));
}

// Is told of each product before and after its rounding, and of each addition. `seen` is the part
// of the product that a tensor core keeps.
struct Unwatched {
  APPROXNN_RULE void product(int64_t /*k*/, float /*made*/, float /*rounded*/) {}
  APPROXNN_RULE void aligned(float /*product*/, double /*seen*/) {}
  APPROXNN_RULE void block_added(double /*exact*/, float /*result*/) {}
  APPROXNN_RULE void added(float /*total*/, float /*term*/, float /*result*/, const FloatFormat&,
                           bool /*is_product*/) {}
};

// One output of a product of floats. `first(k)` and `second(k)` are its operands.
template <class First, class Second, class Multiply, class Watch = Unwatched>
struct FloatSum {
  const Summation& unit;
  First first;
  Second second;
  Multiply multiply;
  const SumCall& call;
  int64_t row, column, first_step;  // for the draws; `first_step` is the matrix times the depth
  Watch watch{};

  APPROXNN_RULE float operator()(float start, int64_t depth) {
    float total = flushed(start);
    if (unit.chunk == 0) return summed(total, 0, depth);
    for (int64_t k = 0; k < depth; k += unit.chunk) {
      const float part = summed(0, k, k + unit.chunk < depth ? k + unit.chunk : depth);
      const float before = total;
      total = added(total, part, unit.total, unit.rounding, Draws::chance_of(draws(k).w2));
      watch.added(before, part, total, unit.total, false);
    }
    return total;
  }

  // w0 rounds the product, w1 the sum, and w2 the total of the chunk that starts at k.
  APPROXNN_RULE PhiloxBlock draws(int64_t k) const {
    if (unit.rounding != Rounding::stochastic) return {};
    return call.rows.block(row, first_step + k,
                           call.columns.first_line + static_cast<uint32_t>(column), 1);
  }

  APPROXNN_RULE float product(int64_t k, uint32_t draw) {
    const float made = multiply(first(k), second(k));
    const float rounded = unit.rounds_product
                              ? flushed(static_cast<float>(rounded_to(
                                    made, unit.product, unit.rounding, Draws::chance_of(draw))))
                              : made;
    watch.product(k, made, rounded);
    return rounded;
  }

  APPROXNN_RULE float summed(float total, int64_t begin, int64_t end) {
    if (unit.block > 0) {
      for (int64_t k = begin; k < end; k += unit.block)
        total = block_added(total, k, k + unit.block < end ? k + unit.block : end);
      return total;
    }
    for (int64_t k = begin; k < end; ++k) {
      const PhiloxBlock words = draws(k);
      const float before = total, term = product(k, words.w0);
      total = added(total, term, unit.format, unit.rounding, Draws::chance_of(words.w1));
      watch.added(before, term, total, unit.format, true);
    }
    return total;
  }

  // A tensor core's step. Once a term is not finite, so is the result, whatever `top` is.
  APPROXNN_RULE float block_added(float total, int64_t begin, int64_t end) {
    float terms[kLongestBlock];
    double top = larger(binade(total), 0x1p-300);
    for (int64_t k = begin; k < end; ++k) {
      terms[k - begin] = product(k, unit.rounds_product ? draws(k).w0 : 0);
      if (terms[k - begin] != 0)
        top = larger(top,
                     larger(binade(first(k)), power_of_two(unit.operands[0].least_exponent)) *
                         larger(binade(second(k)), power_of_two(unit.operands[1].least_exponent)));
    }
    const double step = is_finite(top) ? top * power_of_two(-unit.kept_bits) : 1;
    const double per_step = 1 / step;
    double steps = trunc(total * per_step);
    for (int64_t i = 0; i < end - begin; ++i) {
      const double kept = trunc(terms[i] * per_step);
      watch.aligned(terms[i], kept * step);
      steps += kept;
    }
    const double exact = steps * step;
    const FloatFormat cut{unit.result_bits, -126, INFINITY};
    const double result = rounded_to(exact, cut, Rounding::toward_zero);
    total = magnitude(result) >= 0x1p128 ? static_cast<float>(result * double{INFINITY})
                                         : flushed(static_cast<float>(result));
    watch.block_added(exact, total);
    return total;
  }
};

// What an integer accumulator's adder gives, before it overflows.
APPROXNN_RULE int64_t integer_sum(const Summation& unit, int64_t total, int64_t product) {
  const int bits = unit.adder_bits;
  if (bits == 0) return total + product;
  const int64_t low = (int64_t{1} << bits) - 1, x = total & low, y = product & low;
  return (total - x) + (product - y) +
         (unit.adder != nullptr ? unit.adder[x << bits | y]
                                : (x | y) | ((x & y) >> (bits - 1) & 1) << bits);
}

APPROXNN_RULE int64_t integer_added(const Summation& unit, int64_t total, int64_t product) {
  const int64_t sum = integer_sum(unit, total, product);
  if (unit.wraps) return ((sum - unit.least) & (unit.most - unit.least)) + unit.least;
  return sum < unit.least ? unit.least : sum > unit.most ? unit.most : sum;
}

}  // namespace rules
}  // namespace approxnn
