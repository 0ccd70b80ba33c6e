// Kernels that look up each product. A shuffle looks up only 16 bytes, so a 7-bit table row takes
// eight of them for every 32 products.
#pragma once

#include "backends/cpu/kernels/avx2/halves.hpp"

namespace approxnn::cpu {
namespace {

// Of 32 columns, whose entries are bytes: byte i belongs to word i / 2 of half i % 2.
template <bool Fused>
[[gnu::always_inline]] inline void add_entries(Avx2::Floats* sums, __m256i entries,
                                               const __m256i (&exponents)[2], float scale) {
  add_halves<Fused>(sums, _mm256_subs_epu16(exponents[0], entries & splat(0x00FF00FF)),
                    _mm256_set1_ps(scale));
  add_halves<Fused>(sums + 2, _mm256_subs_epu16(exponents[1], _mm256_srli_epi16(entries, 8)),
                    _mm256_set1_ps(scale));
}

// A unit is 32 columns of one row, and is given its fractions as bytes in that order.
template <class Unit>
ExponentRange pack_units(const Block& block, const KernelCircuit& /*circuit*/, void* panel) {
  RangeTracker tracker;
  auto* unit = static_cast<Unit*>(panel);
  for (int row = 0, rows = block.rows, columns = block.columns; row < rows; ++row)
    for (int column = 0; column < columns; column += 32, ++unit) {
      const float* values = block.data + row * block.stride + column;
      const Halves left(values, columns - column, tracker);
      const Halves right(values + 16, columns - column - 16, tracker);
      unit->set(left.fractions | _mm256_slli_epi16(right.fractions, 8));
      unit->exponents_plus_255[0] = left.exponents_plus_255;
      unit->exponents_plus_255[1] = right.exponents_plus_255;
    }
  return tracker.range();
}

struct Shuffling : Avx2 {
  static constexpr int kUnit = 32, kUnits = 2, kDepth = 16;

  // A place's top bit, for which the shuffle gives zero, is set in all but one of the eight.
  struct Unit {
    __m256i places[8], exponents_plus_255[2];

    void set(__m256i fractions) {
#pragma GCC unroll 8
      for (int part = 0; part < 8; ++part)
        places[part] = _mm256_adds_epu8(fractions ^ splat(part * 0x10101010), splat(0x70707070));
    }
  };

  static constexpr auto pack_panel = pack_units<Unit>;

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const Unit* units = term.panel_row<Unit>(Units);
    __m256i entries[Units] = {};
#pragma GCC unroll 8
    for (int part = 0; part < 8; ++part) {
      const __m256i table = _mm256_broadcastsi128_si256(term.table_row<__m128i>()[part]);
#pragma GCC unroll 2
      for (int u = 0; u < Units; ++u) {
        entries[u] |= _mm256_shuffle_epi8(table, units[u].places[part]);
        asm("" : "+x"(entries[u]));  // else GCC shuffles all before it combines any, and spills
      }
    }
#pragma GCC unroll 2
    for (int u = 0; u < Units; ++u)
      add_entries<Fused>(sums + 4 * u, entries[u], units[u].exponents_plus_255, term.scale);
  }
};

// For one or a few rows, where reading the panel takes the time. It has 3 bytes for each element,
// not 10, and a fraction's top three bits choose among the eight shuffles.
struct Blending : Avx2 {
  static constexpr int kUnit = 32, kUnits = 2, kDepth = 64;

  struct Unit {
    __m256i fractions, exponents_plus_255[2];

    void set(__m256i bytes) { fractions = bytes; }
  };

  static constexpr auto pack_panel = pack_units<Unit>;

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const Unit* units = term.panel_row<Unit>(Units);
    __builtin_prefetch(units + 16), __builtin_prefetch(&units[16].exponents_plus_255[1]);
    __builtin_prefetch(&units[17].exponents_plus_255[0]);
#pragma GCC unroll 2
    for (int u = 0; u < Units; ++u) {
      const __m256i fractions = units[u].fractions, bit_6 = _mm256_add_epi8(fractions, fractions);
      const __m256i bit_5 = _mm256_add_epi8(bit_6, bit_6), bit_4 = _mm256_add_epi8(bit_5, bit_5);
      const auto part = [&](int at) {
        return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(term.table_row<__m128i>()[at]),
                                   fractions);
      };
      const auto two = [&](int at) { return blended(part(at), part(at + 1), bit_4); };
      const auto four = [&](int at) { return blended(two(at), two(at + 2), bit_5); };
      add_entries<Fused>(sums + 4 * u, blended(four(0), four(4), bit_6),
                         units[u].exponents_plus_255, term.scale);
    }
  }

  // GCC 12 gives the intrinsic a needless comparison.
  [[gnu::always_inline]] static __m256i blended(__m256i unset, __m256i set, __m256i top_bits) {
    asm("vpblendvb %2, %1, %0, %0" : "+x"(unset) : "x"(set), "x"(top_bits));
    return unset;
  }
};

}  // namespace
}  // namespace approxnn::cpu
