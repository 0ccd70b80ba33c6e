// The general path, for any unit and any values: the rules themselves, one stage at a time, in
// loops over the lanes that the compiler vectorises.
#pragma once

#include "backends/cpu/units/vectors.hpp"

namespace approxnn::cpu {
namespace {

using rules::Rounding;

// Calls body(step, row, at), where `at` is the row's place in [step][kRowGroup][kWidth].
template <class Body>
APPROXNN_INLINE void for_lines(const Run& run, const Body& body) {
  for (int step = 0, steps = run.steps, rows = run.rows; step < steps; ++step)
    for (int row = 0; row < rows; ++row) body(step, row, (step * kRowGroup + row) * kWidth);
}

// Lists multiply(first, second). What depends on `second` alone is worked out once for all rows.
template <class Multiply>
APPROXNN_INLINE void list_products(const Run& run, const Multiply& multiply) {
  const Run own = run;
  for (int step = 0; step < own.steps; ++step)
    for (int column = 0; column < kWidth; column += kLanes) {
      const auto second = load<Words>(own.second + step * kWidth + column);
      float* terms = static_cast<float*>(own.terms) + step * kRowGroup * kWidth + column;
      const float* first = own.first + step;
      for (int row = 0; row < own.rows; row += 3) {
        APPROXNN_UNROLL
        for (int i = 0; i < 3; ++i, first += kLineStride, terms += kWidth)
          store(terms, multiply(first, second));
      }
    }
}

void list_exact(const Run& run) {
  if (run.has_normal_products)
    return list_products(run, [](const float* a, Words b) { return splat(*a) * as<Floats>(b); });
  list_products(run, [](const float* a, Words b) {
    const auto product = as<Ints>(splat(*a) * as<Floats>(b));
    return product & ((product & INT32_MAX) > int32_t{rules::kFractionBits});
  });
}

// rules::approximate_product, given the circuit's answer, without a branch.
APPROXNN_INLINE Words approximate(Words a, Words b, Words entry, int bits) {
  using namespace rules;
  const auto size_a = as<Ints>(a & ~kSignBit), size_b = as<Ints>(b & ~kSignBit);
  const Ints low = lesser(size_a, size_b), high = greater(size_a, size_b);
  const Ints exponent = (size_a >> 23) + (size_b >> 23) - 127 + as<Ints>(entry >> bits);
  const Ints infinity = Ints{} + int32_t{kExponentBits}, has_zero = low < 1 << 23;
  const Words sign = (a ^ b) & kSignBit, infinite = sign | kExponentBits;
  const Words normal = sign | as<Words>(exponent) << 23 | (entry << (23 - bits) & kFractionBits);
  const Words finite = (has_zero | (exponent <= 0)) ? Words{} : exponent >= 255 ? infinite : normal;
  return high < infinity ? finite : (has_zero | (high > infinity)) ? splat(kQuietNan) : infinite;
}

template <class Circuit>
APPROXNN_INLINE void list_approximate(const Run& run, Circuit circuit) {
  const int dropped = 23 - circuit.bits;
  const auto entry = [&](const float* a, Words b) __attribute__((always_inline)) {
    return circuit((rules::bits_of(*a) & rules::kFractionBits) >> dropped,
                   (b & rules::kFractionBits) >> dropped);
  };
  const auto any = [&](const float* a, Words b) __attribute__((always_inline)) {
    return approximate(as<Words>(splat(*a)), b, entry(a, b), circuit.bits);
  };
  // The entry is a significand, which the operands' signed powers of two scale.
  const auto normal = [&](const float* a, Words b) __attribute__((always_inline)) {
    const auto scale = [](Words x) { return as<Floats>(x & ~rules::kFractionBits); };
    return as<Floats>((entry(a, b) << dropped) + (127 << 23)) *
           (scale(as<Words>(splat(*a))) * scale(b));
  };
  run.has_normal_products ? list_products(run, normal) : list_products(run, any);
}

// A circuit on each lane.
template <class Circuit>
struct Lanewise : Circuit {
  APPROXNN_INLINE Words operator()(uint32_t first, Words second) const {
    return by_lane([&](int lane) { return Circuit::operator()(first, second[lane]); });
  }
};

void list_table(const Run& run) {
  // A row of the table is found once for all lanes.
  struct Table {
    int bits;
    const uint16_t* entries;
    APPROXNN_INLINE Words operator()(uint32_t first, Words second) const {
      const uint16_t* row = entries + (first << bits);
      return by_lane([&](int lane) { return row[second[lane]]; });
    }
  };
  struct ShortTable {  // whose rows fit in a vector
    int bits;
    const uint16_t* entries;
    APPROXNN_INLINE Words operator()(uint32_t first, Words second) const {
      return permuted(__builtin_convertvector(load<Halves>(entries + (first << bits)), Words),
                      second);
    }
  };
  const Table table{run.bits, static_cast<const uint16_t*>(run.table)};
  1 << run.bits <= kLanes ? list_approximate(run, ShortTable{table.bits, table.entries})
                          : list_approximate(run, table);
}

// TruncCircuit, where its product fits in 32 bits.
struct NarrowTrunc {
  int bits;
  APPROXNN_INLINE Words operator()(uint32_t first, Words second) const {
    const uint32_t one = 1U << bits;
    const Words significand = (one + first) * (one + second) >> bits;
    return significand >= 2 * one ? significand >> 1 : significand - one;
  }
};

void list_trunc(const Run& run) {
  if (run.bits <= 15) return list_approximate(run, NarrowTrunc{run.bits});
  list_approximate(run, Lanewise<rules::TruncCircuit>{run.bits});
}

void list_mitchell(const Run& run) {
  list_approximate(run, Lanewise<rules::MitchellCircuit>{run.bits});
}

// FloatSum::draws. Each of Philox's words is the low half of a lane of 64 bits, where its product
// has room, so the even and the odd columns take a vector each.
void draw(const Run& run) {
  const DrawOrigin origin = run.origin;
  Longs even_columns{};
  for (int lane = 0; lane < kLanes / 2; ++lane) even_columns[lane] = 2 * lane;
  for_lines(
      run, [&](int step, int row, int at) __attribute__((always_inline)) {
        for (int column = 0; column < kWidth; column += kLanes) {
          Longs words[2][4];
          APPROXNN_UNROLL
          for (int odd = 0; odd < 2; ++odd) {
            const Longs down = Longs{} + row, across = even_columns + (column + odd);
            words[odd][0] = (origin.swapped ? across : down) + origin.draws.first_line;
            words[odd][1] = Longs{} + (origin.draws.first_step + step);
            words[odd][2] = (origin.swapped ? down : across) + origin.column;
            words[odd][3] = Longs{} + 1;
          }
          auto key0 = static_cast<uint32_t>(origin.draws.key);
          auto key1 = static_cast<uint32_t>(origin.draws.key >> 32);
          APPROXNN_UNROLL
          for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
            APPROXNN_UNROLL
            for (auto& w : words) {
              const Longs p0 = low_product(w[0], Longs{} + 0xD2511F53);
              const Longs p1 = low_product(w[2], Longs{} + 0xCD9E8D57);
              w[0] = p1 >> 32 ^ (w[1] ^ key0), w[1] = p1, w[2] = p0 >> 32 ^ (w[3] ^ key1),
              w[3] = p0;
            }
          }
          APPROXNN_UNROLL
          for (int i = 0; i < 3; ++i)
            store(run.draws[i] + at + column, (words[0][i] & ~0U) | words[1][i] << 32);
        }
      });
}

// Makes the rounding a constant, so that the loops have no branch.
template <class Body>
APPROXNN_INLINE void with_rounding(Rounding rounding, const Body& body) {
  if (rounding == Rounding::nearest_even) return body.template operator()<Rounding::nearest_even>();
  if (rounding == Rounding::toward_zero) return body.template operator()<Rounding::toward_zero>();
  body.template operator()<Rounding::stochastic>();
}

void round_products(const Run& run) {
  const rules::FloatFormat format = run.unit->product;
  with_rounding(run.unit->rounding, [&]<Rounding How>() {
    for_lines(run, [&](int, int, int at) {
      float* terms = static_cast<float*>(run.terms) + at;
      const uint32_t* draws = run.draws[0] + at;
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane)
        terms[lane] = rules::flushed(static_cast<float>(
            rules::rounded_to(terms[lane], format, How, rules::Draws::chance_of(draws[lane]))));
    });
  });
}

// total = add(total, product, at), where `at` is the place of their draws.
template <class Total, class Term, class Add>
APPROXNN_INLINE void add_listed(const Run& run, Add add) {
  for_lines(run, [&](int step, int row, int at) {
    const Term* terms = listed_terms<Term>(run, row, step);
    Total* totals = static_cast<Total*>(run.totals) + row * kWidth;
    const Term scale = std::is_integral_v<Term> ? 1 : listed_scale(run, row, step);
#pragma omp simd
    for (int lane = 0; lane < kWidth; ++lane)
      totals[lane] = add(totals[lane], terms[lane] * scale, int64_t{at} + lane);
  });
}

void add(const Run& run) {
  with_rounding(run.unit->rounding, [&]<Rounding How>() {
    add_listed<float, float>(run, [format = *run.format, draws = run.draws[1]](
                                      float total, float term, int64_t at) {
      const double chance = How == Rounding::stochastic ? rules::Draws::chance_of(draws[at]) : 0;
      return rules::added(total, term, format, How, chance);
    });
  });
}

void add_float32(const Run& run) {
  add_listed<float, float>(
      run, [](float total, float term, int64_t) { return rules::add_product(total, term); });
}

void add_int64(const Run& run) {
  const Summation unit = *run.unit;
  add_listed<int64_t, int32_t>(run, [&](int64_t total, int32_t term, int64_t) {
    return rules::integer_added(unit, total, term);
  });
}

// FloatSum::block_added, for one row.
APPROXNN_INLINE void add_block(const Run& run, int row, int begin, int end) {
  using namespace rules;
  const Summation& unit = *run.unit;
  const double least_first = power_of_two(unit.operands[0].least_exponent);
  const double least_second = power_of_two(unit.operands[1].least_exponent);
  const double kept = power_of_two(-unit.kept_bits);
  const FloatFormat cut{unit.result_bits, -126, INFINITY};
  float* totals = static_cast<float*>(run.totals) + row * kWidth;
  double top[kWidth], step[kWidth], per_step[kWidth], steps[kWidth];
#pragma omp simd
  for (int lane = 0; lane < kWidth; ++lane) top[lane] = larger(binade(totals[lane]), 0x1p-300);
  for (int k = begin; k < end; ++k) {
    const float *terms = listed_terms<float>(run, row, k), *second = run.second + k * kWidth;
    const double first = larger(binade(run.first[row * kLineStride + k]), least_first);
#pragma omp simd
    for (int lane = 0; lane < kWidth; ++lane) {
      const double own = first * larger(binade(second[lane]), least_second);
      top[lane] = larger(top[lane], double{terms[lane]} != 0 ? own : 0);
    }
  }
#pragma omp simd
  for (int lane = 0; lane < kWidth; ++lane) {
    step[lane] = is_finite(top[lane]) ? top[lane] * kept : 1;
    per_step[lane] = 1 / step[lane];
    steps[lane] = trunc(totals[lane] * per_step[lane]);
  }
  for (int k = begin; k < end; ++k) {
    const float* terms = listed_terms<float>(run, row, k);
#pragma omp simd
    for (int lane = 0; lane < kWidth; ++lane) steps[lane] += trunc(terms[lane] * per_step[lane]);
  }
#pragma omp simd
  for (int lane = 0; lane < kWidth; ++lane) {
    const double result = rounded_to(steps[lane] * step[lane], cut, Rounding::toward_zero);
    totals[lane] = flushed(static_cast<float>(result));  // from 2^128 on, that is infinite
  }
}

void add_blocks(const Run& run) {
  for (int begin = 0; begin < run.steps; begin += run.unit->block)
    for (int row = 0; row < run.rows; ++row)
      add_block(run, row, begin, lesser(begin + run.unit->block, run.steps));
}

}  // namespace
}  // namespace approxnn::cpu
