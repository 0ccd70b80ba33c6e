// Accumulators that stay in registers and in 32 bits. Each gives the rule's result only under the
// conditions beside it, and some need the processor to round in one direction.
#pragma once

#include "backends/cpu/units/vectors.hpp"

namespace approxnn::cpu {
namespace {

// An exact product. `plus` and `minus` give total + product and -total - product, each rounded
// once.
struct Factors {
  Floats a, b;
  APPROXNN_INLINE Floats plus(Floats total) const { return fused(a, b, total); }
  APPROXNN_INLINE Floats minus(Floats total) const { return negated(a, b, total); }
};

struct Listed : Factors {
  APPROXNN_INLINE Listed(const Run& run, int row, int step, int vector)
      : Factors{splat(listed_scale(run, row, step)),
                load<Floats>(listed_terms<float>(run, row, step) + vector * kLanes)} {}
};

struct Fused : Factors {
  APPROXNN_INLINE Fused(const Run& run, int row, int step, int vector)
      : Factors{splat(run.first[int64_t{row} * kLineStride + step]),
                load<Floats>(run.second + int64_t{step} * kWidth + vector * kLanes)} {}
};

// Two steps' products, of finite operands with at most 7 fraction bits.
struct Pair {
  Words a, b;
  APPROXNN_INLINE Pair(const Run& run, int row, int step, int vector)
      : a(as<Words>(Ints{} + run.first_keys[int64_t{row} * kLineStride + step])),
        b(load<Words>(run.second_keys + int64_t{step} * kWidth + vector * kLanes)) {}
  APPROXNN_INLINE Floats plus(Floats total) const { return dot_product(a, b, total); }
};

struct Rounded {
  Fused factors;
  APPROXNN_INLINE Rounded(const Run& run, int row, int step, int vector)
      : factors(run, row, step, vector) {}
  APPROXNN_INLINE Floats plus(Floats total) const { return total + factors.a * factors.b; }
};

// Calls body(part), where `part` is the run from one block of rows on.
template <int Rows, class Body>
APPROXNN_INLINE void for_row_blocks(Run part, const Body& body) {
  static_assert(kRowGroup % Rows == 0);
  for (int row = 0; row < part.rows; row += Rows) {
    body(part);
    part.first += Rows * kLineStride;
    part.first_keys += Rows * kLineStride;
    part.places += Rows * kLineStride;
    part.scales += Rows * part.scale_stride;
    part.totals = static_cast<float*>(part.totals) + Rows * kWidth;
  }
}

APPROXNN_INLINE float* totals_at(const Run& run, int row, int vector) {
  return static_cast<float*>(run.totals) + row * kWidth + vector * kLanes;
}

template <class Accumulator, class Product, int Rows>
void add_rows_in_order(const Run& run) {
  const Accumulator accumulator(run);
  for_row_blocks<Rows>(
      run, [&](const Run& part) __attribute__((always_inline)) {
        typename Accumulator::Totals totals[Rows][kVectors];
        for_block<Rows>([&](int row, int vector) {
          totals[row][vector] =
              accumulator.started(load<typename Accumulator::Totals>(totals_at(part, row, vector)));
        });
        for (int step = 0; step < part.steps; ++step)
          for_block<Rows>([&](int row, int vector) __attribute__((always_inline)) {
            totals[row][vector] =
                accumulator(totals[row][vector], Product(part, row, step, vector));
          });
        for_block<Rows>([&](int row, int vector) {
          store(totals_at(part, row, vector), accumulator.finished(totals[row][vector]));
        });
      });
}

// A single row, as in generating text, would spend most of its time on the padding.
template <class Accumulator, class Product>
void add_in_order(const Run& run) {
  run.rows == 1 ? add_rows_in_order<Accumulator, Product, 1>(run)
                : add_rows_in_order<Accumulator, Product, Accumulator::kRows>(run);
}

// An accumulator adds a product to a total, for `Rows` rows at a time. It may adjust the totals as
// they enter and leave the registers.
template <class Vector, int Rows>
struct InRegisters {
  using Totals = Vector;
  static constexpr int kRows = Rows;
  APPROXNN_INLINE static Vector started(Vector total) { return total; }
  APPROXNN_INLINE static Vector finished(Vector total) { return total; }
};

// Needs products and totals that are multiples of 2^-126, so that nothing is flushed.
struct Float32 : InRegisters<Floats, 6> {
  explicit Float32(const Run&) {}
  APPROXNN_INLINE Floats operator()(Floats total, const auto& product) const {
    return product.plus(total);
  }
};

void add_pairs(const Run& run) {
  Run halved = run;
  halved.steps = (run.steps + 1) / 2;
  add_in_order<Float32, Pair>(halved);
}

// A narrower format. Adding a large power of two puts the format's last bit at the float's, so
// finite values must stay below 2^100. Rounding twice in one direction equals rounding once.
struct Narrow : InRegisters<Floats, kLanes == 16 ? 6 : 3> {
  Words least, limit;
  Floats largest;
  int dropped;  // the fraction bits that the format lacks

  explicit Narrow(const Run& run)
      : least(splat(static_cast<uint32_t>(run.format->least_exponent + 127) << 23)),
        limit(splat(run.format->saturates || run.unit->rounding == rules::Rounding::toward_zero
                        ? rules::bits_of(run.format->largest)
                        : rules::kExponentBits)),
        largest(splat(run.format->largest)),
        dropped(23 - run.format->fraction_bits) {}

  APPROXNN_INLINE Words binade(Floats x) const {
    return greater(as<Words>(x) & rules::kExponentBits, least);
  }

  template <Guard Kind>
  APPROXNN_INLINE Floats guarded(Floats x) const {
    if constexpr (Kind == Guard::saturating) return lesser(greater(x, -largest), largest);
    const Words size = as<Words>(x) & ~rules::kSignBit, sign = as<Words>(x) ^ size;
    if constexpr (Kind == Guard::overflowing && kLanes == 16)  // one masked instruction
      return as<Ints>(size) > as<Ints>(largest) ? x * INFINITY : x;
    if constexpr (Kind == Guard::overflowing)
      return fused(
          x, as<Floats>(as<Words>(as<Ints>(size) > as<Ints>(largest)) & rules::kExponentBits), x);
    // With 1 added to its exponent, what is not finite turns negative.
    const Words kept = as<Ints>(size + (1 << 23)) > as<Ints>(largest) + (1 << 23) ? limit : size;
    return Kind == Guard::none ? x : as<Floats>(as<Ints>(size) < 1 << 23 ? Words{} : sign | kept);
  }

  // As the processor rounds, to nearest or toward zero. Needs at most 22 fraction bits.
  APPROXNN_INLINE Floats rounded(Floats x) const {
    const auto rounder =
        as<Floats>((binade(x) + (dropped << 23)) | (as<Words>(x) & rules::kSignBit));
    return guarded<Guard::any>((x + rounder) - rounder);
  }

  APPROXNN_INLINE static Floats finished(Floats total) { return total == 0 ? Floats{} : total; }
};

void round_products_quickly(const Run& run) {
  Run own = run;
  own.format = &run.unit->product;
  const Narrow format(own);
  for (int step = 0; step < own.steps; ++step) {
    float* terms = static_cast<float*>(own.terms) + step * own.step_stride;
    for (int i = 0; i < own.rows * kWidth; i += kLanes)
      store(terms + i, format.rounded(load<Floats>(terms + i)));
  }
}

// Needs the processor to round TOWARD ZERO.
struct TowardZero : Narrow {
  using Narrow::Narrow;
  APPROXNN_INLINE Floats operator()(Floats total, const auto& product) const {
    return rounded(product.plus(total));
  }
};

// To nearest, rounding a float32 sum again could take a near tie for a true one. So these need the
// processor to round DOWN, and round both the sum and its negative, which enclose the true sum.

// Needs at most 20 fraction bits. Both go down to half steps and up by one, which rounds each half
// up. Their last bits then differ only at a tie, where the even one is taken.
template <Guard Kind>
struct NearestEven : Narrow {
  using Narrow::Narrow;
  APPROXNN_INLINE Floats operator()(Floats total, const auto& product) const {
    const Floats sum = product.plus(total);
    // 1.5 * 2^23 half steps, and one more.
    const Words rounder = binade(sum) + ((dropped << 23) - (1 << 22) + 1);
    const auto up = as<Words>(sum + as<Floats>(rounder));
    const auto down = as<Words>(product.minus(total) + as<Floats>(rounder));
    // Setting the half step's bit saves an instruction, but would turn infinity into NaN.
    if constexpr (Kind == Guard::none || Kind == Guard::saturating)
      return guarded<Kind>(as<Floats>(masked(up, down, ~2U) | 1) - as<Floats>(rounder));
    return guarded<Kind>(as<Floats>(masked(up, down, ~2U) & ~1U) - as<Floats>(rounder & ~1U));
  }
};

// Needs 1 to 22 fraction bits, finite products, and multiples of the format's least subnormal. Then
// the float's bits can be rounded as an integer.
template <Guard Kind>
struct NearestEvenNormal : Narrow {
  using Narrow::Narrow;
  // Rounding up could carry out of another NaN's payload.
  APPROXNN_INLINE static Floats started(Floats total) {
    return total == total ? total : as<Floats>(splat(rules::kQuietNan));
  }
  APPROXNN_INLINE Floats operator()(Floats total, const auto& product) const {
    const auto sum = as<Words>(product.plus(total));
    // 1 or -1, but for the sign bit, if the true sum is further from zero or nearer to it.
    const Words beyond = as<Words>(product.minus(total)) - sum;
    const Ints tie_goes_up = as<Ints>(beyond + beyond) > ((sum & 1U << dropped) == 1U << dropped);
    const uint32_t below_half = (1U << (dropped - 1)) - 1;
    return guarded<Kind>(as<Floats>((sum + below_half - as<Words>(tie_goes_up)) & ~0U << dropped));
  }
};

enum class Adder : uint8_t { exact, lower_part_or, table };

// Needs totals that start in their range, and either wrap or never leave 32 bits before saturating.
template <Adder Kind>
struct Int32 : InRegisters<Words, 4> {
  Ints least, most;  // to saturate at
  uint32_t bottom, span, low;
  int bits;
  const int32_t* table;

  explicit Int32(const Run& run) : bits(run.unit->adder_bits), table(run.unit->adder) {
    const Summation& unit = *run.unit;
    least = Ints{} + static_cast<int32_t>(unit.wraps ? INT32_MIN : unit.least);
    most = Ints{} + static_cast<int32_t>(unit.wraps ? INT32_MAX : unit.most);
    bottom = unit.least, span = unit.wraps ? unit.most - unit.least : ~0U, low = (1U << bits) - 1;
  }

  APPROXNN_INLINE Words operator()(Words total, const Listed& listed) const {
    const auto product = as<Words>(listed.b);
    Words sum = total + product;
    if constexpr (Kind == Adder::lower_part_or) {
      // An OR is a sum less the bits in common, and the top one of those carries instead.
      const Words common = total & product;
      sum = sum - (common & low >> 1) + (common & (low ^ low >> 1));
    } else if constexpr (Kind == Adder::table) {
      const Words x = total & low, y = product & low, index = x << bits | y;
      sum += gathered(table, index) - x - y;
    }
    return as<Words>(lesser(greater(as<Ints>(sum), least), most));
  }
  // No adder looks above its own bits, so wrapping can wait.
  APPROXNN_INLINE Words finished(Words total) const { return ((total - bottom) & span) + bottom; }
};

void add_int32(const Run& run) {
  if (run.unit->adder_bits == 0) return add_in_order<Int32<Adder::exact>, Listed>(run);
  if (run.unit->adder != nullptr) return add_in_order<Int32<Adder::table>, Listed>(run);
  add_in_order<Int32<Adder::lower_part_or>, Listed>(run);
}

// a + b, rounded once, where that may not fit in 32 bits.
APPROXNN_INLINE Floats wide_sum(Ints a, Ints b) {
  const auto real = [](Ints whole) { return __builtin_convertvector(whole, Floats); };
  return (real(a & ~255) + real(b & ~255)) + real((a & 255) + (b & 255));
}

// Needs the processor to round TOWARD ZERO; unrounded products; they and totals to be finite,
// below 2^100 and multiples of 2^(kept_bits - 126); and a block's cut products to sum in an int32.
template <class Product, int Rows>
void add_rows_in_blocks(const Run& run) {
  const int block = run.unit->block, kept = run.unit->kept_bits;
  const bool is_wide = (int64_t{2 * block + 1} << (kept + 1)) > int64_t{1} << 31;
  const uint32_t result_mask = ~0U << (23 - run.unit->result_bits);
  for_row_blocks<Rows>(
      run, [&](const Run& part) __attribute__((always_inline)) {
        for (int begin = 0; begin < part.steps; begin += block) {
          const int end = lesser(begin + block, part.steps);
          Shorts tops[Rows];
          for (Shorts& top : tops) top = Shorts{} + static_cast<int16_t>(kept + 1 + 127);
          for (int64_t k = begin; k < end; ++k) {
            const auto columns = load<Shorts>(part.second_keys + k * kWidth);
            APPROXNN_UNROLL
            for (int row = 0; row < Rows; ++row)
              tops[row] = greater(
                  tops[row], columns + as<Shorts>(Ints{} + part.first_keys[row * kLineStride + k]));
          }
          Floats per_step[Rows][kVectors];
          Ints steps[Rows][kVectors] = {};
          for_block<Rows>([&](int row, int vector) {
            const auto pair = as<Words>(tops[row]);
            const Words of_products = ((vector == 0 ? pair : pair >> 16) << 23) - (127U << 23);
            const Words of_total = load<Words>(totals_at(part, row, vector)) & rules::kExponentBits;
            per_step[row][vector] =
                as<Floats>(((254U + kept) << 23) - greater(of_products, of_total));
          });
          for (int k = begin; k < end; ++k)
            for_block<Rows>([&](int row, int vector) {
              const Product product(part, row, k, vector);
              steps[row][vector] +=
                  __builtin_convertvector(product.a * product.b * per_step[row][vector], Ints);
            });
          for_block<Rows>([&](int row, int vector) {
            float* total = totals_at(part, row, vector);
            const Floats scale = per_step[row][vector];
            const Ints own = __builtin_convertvector(load<Floats>(total) * scale, Ints);
            const Floats sum = is_wide ? wide_sum(steps[row][vector], own)
                                       : __builtin_convertvector(steps[row][vector] + own, Floats);
            store(total, as<Floats>(as<Words>(sum) & result_mask) *
                             as<Floats>((254U << 23) - as<Words>(scale)));
          });
        }
      });
}

template <class Product>
void tensor_core(const Run& run) {
  run.rows == 1 ? add_rows_in_blocks<Product, 1>(run) : add_rows_in_blocks<Product, 3>(run);
}

}  // namespace
}  // namespace approxnn::cpu
