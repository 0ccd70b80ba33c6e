// What the kernels need to know of their operands, and the look-ups in tables of codes.
#pragma once

#include "backends/cpu/units/vectors.hpp"

namespace approxnn::cpu {
namespace {

Extent extent(const float* values, int lines, int count, int stride) {
  // Without its sign and with 1 added to its exponent, what is not finite comes before zero.
  constexpr uint32_t kRaise = 1 << 24;
  Words any{}, least_nonzero = splat(~0U), least = splat(kRaise), most = splat(kRaise);
  for (int line = 0; line < lines; ++line, values += stride)
    for (int i = 0; i < count; i += kLanes) {
      const auto words = load<Words>(values + i);
      const Words size = words + words, raised = size + kRaise;
      any |= size;
      least_nonzero = lesser(least_nonzero, size - 1);
      least = lesser(least, raised);
      most = greater(most, raised);
    }
  uint32_t bits = kRaise, smallest = ~0U, first = kRaise, largest = kRaise;
  for (int lane = 0; lane < kLanes; ++lane) {
    bits |= any[lane];
    smallest = lesser(smallest, least_nonzero[lane]);
    first = lesser(first, least[lane]);
    largest = greater(largest, most[lane]);
  }
  const int lowest = static_cast<int>((uint64_t{smallest} + 1) >> 24) - 127;
  return {lowest, 24 - __builtin_ctz(bits), rules::float_of((largest - kRaise) / 2),
          first == kRaise};
}

void copy_panel(const float* from, int64_t from_stride, float* to, int64_t to_stride, int lines) {
  for (int line = 0; line < lines; ++line, from += from_stride, to += to_stride)
    for (int i = 0; i < kWidth; i += kLanes) store(to + i, load<Floats>(from + i));
}

void codes(const float* values, int count, int bits, int nan_code, int scale, int32_t* keys) {
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const float value = values[i];
    const auto code = static_cast<int32_t>(rules::table_index(value, bits));
    keys[i] = scale * (((value != value) & (nan_code != 0)) ? nan_code : code);
  }
}

void fractions(const float* values, int count, int bits, int scale, int32_t* keys, float* scales) {
  for (int i = 0; i < count; i += kLanes) {
    const auto words = load<Words>(values + i);
    store(keys + i, ((words & rules::kFractionBits) >> (23 - bits)) * scale);
    if (scales != nullptr) store(scales + i, words & ~rules::kFractionBits);
  }
}

void row_pairs(const float* values, int count, int32_t* keys) {
  using Pairs = uint32_t __attribute__((vector_size(2 * kLanes)));
  for (int i = 0; i < count; i += kLanes) {
    const auto both = load<Longs>(values + i);
    store(keys + i / 2, __builtin_convertvector(both | both >> 48, Pairs));
  }
}

void panel_pairs(const float* values, int steps, int32_t* keys) {
  for (int step = 0; step < steps; step += 2, values += 2 * kWidth, keys += kWidth)
    for (int i = 0; i < kWidth; i += kLanes) {
      const Words later = step + 1 < steps ? load<Words>(values + kWidth + i) : Words{};
      store(keys + i, load<Words>(values + i) | later >> 16);
    }
}

// Biased, in 16 bits. A zero's is so low that its products never have the largest.
APPROXNN_INLINE Words exponents(const float* values, int least) {
  const Ints field = load<Ints>(values) >> 23 & 255;
  return as<Words>(field == 0 ? Ints{} - 1024 : greater(field, Ints{} + (least + 127))) & 0xFFFF;
}

// A word has two exponents: a row's twice, or those of one lane in the panel's two vectors.
void row_exponents(const float* values, int count, int least, int32_t* keys) {
  for (int i = 0; i < count; i += kLanes) {
    const Words half = exponents(values + i, least);
    store(keys + i, half << 16 | half);
  }
}

void panel_exponents(const float* values, int steps, int least, int32_t* keys) {
  for (int i = 0; i < steps * kWidth; i += kWidth)
    store(keys + i, exponents(values + i + kLanes, least) << 16 | exponents(values + i, least));
}

void look_up(const Run& run) {
  const Run own = run;
  for (int step = 0; step < own.steps; ++step)
    for (int row = 0; row < own.rows; ++row) {
      const uint32_t code = own.first_keys[row * kLineStride + step];
      const int32_t* entries = static_cast<const int32_t*>(own.table) + code / kWidth * own.side;
      const int32_t* columns = own.second_keys + step * kWidth;
      int32_t* terms = static_cast<int32_t*>(own.terms) + (step * kRowGroup + row) * kWidth;
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) terms[lane] = entries[columns[lane]];
    }
}

// Takes turns between one half of each quad of `a`, and the same half of `b`'s.
template <int Half, size_t... Lane>
APPROXNN_INLINE Ints interleaved(Ints a, Ints b, std::index_sequence<Lane...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b,
                                 (Lane % 2 * kLanes + Lane / 4 * 4 + 2 * Half + Lane % 4 / 2)...);
#else
  return __builtin_shuffle(a, b,
                           Ints{(Lane % 2 * kLanes + Lane / 4 * 4 + 2 * Half + Lane % 4 / 2)...});
#endif
}

// Transposes the table's rows that a panel's codes name. Many output rows then share the work, and
// each reads its products as whole vectors.
template <bool HasSignificands>
void expand_panel(const Run run) {
  constexpr auto kEach = std::make_index_sequence<kLanes>();
  const int side = run.side;
  for (int step = 0; step < run.steps; ++step)
    for (int vector = 0; vector < kVectors; ++vector) {
      const int32_t* lines[kLanes];
      for (int lane = 0; lane < kLanes; ++lane)
        lines[lane] = static_cast<const int32_t*>(run.table) +
                      run.second_keys[step * kWidth + vector * kLanes + lane] * side;
      int32_t* to = static_cast<int32_t*>(run.terms) + step * run.step_stride + vector * kLanes;
      const auto scale = as<Floats>(load<Words>(run.second + step * kWidth + vector * kLanes) &
                                    ~rules::kFractionBits);
      const auto put = [&](int code, Ints entries) {
        store(to + code * kWidth,
              HasSignificands ? as<Ints>(as<Floats>(entries) * scale) : entries);
      };
      for (int code = 0; code < side; code += 4, to += 4 * kWidth) {
        const Ints a = quads(lines, code), b = quads(lines + 1, code);
        const Ints c = quads(lines + 2, code), d = quads(lines + 3, code);
        const Ints low_ac = interleaved<0>(a, c, kEach), low_bd = interleaved<0>(b, d, kEach);
        const Ints high_ac = interleaved<1>(a, c, kEach), high_bd = interleaved<1>(b, d, kEach);
        put(0, interleaved<0>(low_ac, low_bd, kEach));
        put(1, interleaved<1>(low_ac, low_bd, kEach));
        put(2, interleaved<0>(high_ac, high_bd, kEach));
        put(3, interleaved<1>(high_ac, high_bd, kEach));
      }
    }
}

void expand(const Run& run) {
  run.has_significands ? expand_panel<true>(run) : expand_panel<false>(run);
}

}  // namespace
}  // namespace approxnn::cpu
