// Kernels that look up while packing, which many output rows repay.
#pragma once

#include "backends/cpu/kernels/avx2/halves.hpp"

namespace approxnn::cpu {
namespace {

// Three of these transpose 8 x 8 words within each half of the vectors.
[[gnu::always_inline]] inline void interleave_words(const __m256i (&from)[8], __m256i (&to)[8]) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    to[2 * i] = _mm256_unpacklo_epi16(from[i], from[i + 4]);
    to[2 * i + 1] = _mm256_unpackhi_epi16(from[i], from[i + 4]);
  }
}

// The panel holds each element's products with *every* fraction that a term can have, as
// [row][term's fraction][unit]. That is a transposition of table rows. A term then costs four
// instructions for 16 products.
struct Expanding : Avx2 {
  // 8 accumulators hide the latency of two multiply-adds a cycle; 16 rows of 16 KB stay in L2.
  static constexpr int kUnit = 16, kUnits = 4, kDepth = 16;

  template <int Units>
  static void expand(const Halves& unit, const KernelCircuit& circuit, __m256i* products) {
    const int bits = circuit.bits;
    const __m256i exponents_plus_255 = unit.exponents_plus_255;
    alignas(32) uint16_t table_rows[kUnit];
    _mm256_store_si256(reinterpret_cast<__m256i*>(table_rows),
                       _mm256_slli_epi16(_mm256_srli_epi16(unit.fractions, 7 - bits), bits));

    for (int fraction = 0; fraction < 1 << bits; fraction += 16, products += 16 * Units) {
      const auto* table = static_cast<const uint8_t*>(circuit.by_panel) + fraction;
      __m256i a[8], b[8];
#pragma GCC unroll 8
      for (int j = 0; j < 8; ++j)
        a[j] = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(table + table_rows[j + 8]),
                                   reinterpret_cast<const __m128i*>(table + table_rows[j]));
      interleave_words(a, b);
      interleave_words(b, a);
      interleave_words(a, b);
#pragma GCC unroll 8
      for (int pair = 0; pair < 8; ++pair) {  // a word holds the entries of two fractions
        products[2 * pair * Units] =
            _mm256_subs_epu16(exponents_plus_255, b[pair] & splat(0x00FF00FF));
        products[(2 * pair + 1) * Units] =
            _mm256_subs_epu16(exponents_plus_255, _mm256_srli_epi16(b[pair], 8));
      }
    }
  }

  template <int Units = kUnits>
  static ExponentRange pack_panel(const Block& block, const KernelCircuit& circuit, void* panel) {
    if constexpr (Units > 1)
      if (block.columns <= (Units - 1) * kUnit) return pack_panel<Units - 1>(block, circuit, panel);
    RangeTracker tracker;
    for (int row = 0; row < block.rows; ++row)
      for (int column = 0; column < block.columns; column += kUnit)
        expand<Units>(
            {block.data + row * block.stride + column, block.columns - column, tracker}, circuit,
            static_cast<__m256i*>(panel) + (row << circuit.bits) * Units + column / kUnit);
    return tracker.range();
  }

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m256 scale = _mm256_set1_ps(term.scale);
    const __m256i* products = static_cast<const __m256i*>(term.panel) + term.place * Units;
#pragma GCC unroll 4
    for (int u = 0; u < Units; ++u) add_halves<Fused>(sums + 2 * u, products[u], scale);
  }
};

// Expanding's panel is bound by the L2 cache. This kernel expands only a few rows of one unit at a
// time, which stay in L1, and then takes every term with them: finding the nonzero ones among so
// few would cost more than multiplying the zeros.
struct Unskipping : Avx2 {
  static constexpr int kUnit = Expanding::kUnit, kDepth = 16, kSteps = 4, kGroup = 16;
  static_assert(kGroup <= kTermSlack);

  // Terms lie as [depth / kSteps][row / kGroup][kSteps][kGroup], padded with zeros. A place has 16
  // bits, and is four times the fraction.
  static ExponentRange pack_all(const Block& block, int bits, const Terms& terms) {
    auto* scales = reinterpret_cast<__m256i*>(terms.scales);
    auto* places = reinterpret_cast<__m256i*>(terms.places);
    const __m256i dropped = splat(21 - bits), kept = splat(((1 << bits) - 1) << 2);
    const int64_t stride = block.stride;
    RangeTracker tracker;
    for (int first = 0, rows = block.columns, depth = block.rows; first < depth; first += kSteps) {
      const float* values = block.data + first * stride;
      const auto group = [&](int row, int count, int steps) {
#pragma GCC unroll 8
        for (int k = 0; k < kSteps; ++k) {
          const auto half = [&](int at) {
            const __m256i words =
                k < steps ? load_first(values + k * stride + row + at, count - at) : splat(0);
            tracker.add(words & splat(rules::kExponentBits));
            *scales++ = words & splat(~rules::kFractionBits);
            return _mm256_srlv_epi32(words, dropped) & kept;
          };
          const __m256i left = half(0), right = half(8);
          *places++ = _mm256_permute4x64_epi64(_mm256_packus_epi32(left, right), 0xD8);
        }
      };
      int row = 0;
      for (; row + kGroup <= rows && first + kSteps <= depth; row += kGroup)
        group(row, kGroup, kSteps);
      for (; row < rows; row += kGroup) group(row, rows - row, depth - first);
    }
    return tracker.range();
  }

  // Rows of zeros fill the last steps.
  static ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/,
                                  void* panel) {
    RangeTracker tracker;
    for (int row = 0; row < round_up(block.rows, kSteps); ++row)
      static_cast<Halves*>(panel)[row] =
          row < block.rows ? Halves(block.data + row * block.stride, block.columns, tracker)
                           : Halves(block.data, 0, tracker);
    return tracker.range();
  }

  template <bool Fused>
  static void add_steps(const __m256i (&products)[kSteps][128], const float* scales,
                        const uint16_t* places, int rows, Floats* stored) {
    const auto add_row = [&](int i) {
      Floats sums[] = {stored[0], stored[1]};
#pragma GCC unroll 8
      for (int k = 0; k < kSteps; ++k) {
        __m256i halves = *reinterpret_cast<const __m256i*>(
            reinterpret_cast<const uint64_t*>(products[k]) + places[k * kGroup + i]);
        asm("" : "+x"(halves));  // else GCC loads it twice
        add_halves<Fused>(sums, halves, _mm256_set1_ps(scales[k * kGroup + i]));
      }
      stored[0] = sums[0], stored[1] = sums[1];
      stored += 2;
    };
    for (; rows >= kGroup; rows -= kGroup, scales += kSteps * kGroup, places += kSteps * kGroup)
#pragma GCC unroll 16
      for (int i = 0; i < kGroup; ++i) add_row(i);
    for (int i = 0; i < rows; ++i) add_row(i);
  }

  static void accumulate(const PanelProduct& product) {
    const FlushToZero flush;
    const int height = round_up(product.rows, kGroup);
    __m256i products[kSteps][128];
    for (int first = 0; first < product.depth; first += kSteps) {
      const Halves* panel = static_cast<const Halves*>(product.panel) + first;
      for (int k = 0; k < kSteps; ++k) Expanding::expand<1>(panel[k], product.circuit, products[k]);
      (product.may_fuse
           ? add_steps<true>
           : add_steps<false>)(products, product.terms.scales + first * height,
                               reinterpret_cast<const uint16_t*>(product.terms.places) +
                                   first * height,
                               product.rows, reinterpret_cast<Floats*>(product.sums));
    }
  }

  static constexpr Kernel describe() {
    return {"avx2",     Reads::bytes, 4,
            7,          kDepth,       kUnit,
            1,          4 * kDepth,   sizeof(Halves) * kDepth,
            14.0F,      0.105F,       pack_panel,
            accumulate, nullptr,      pack_all};
  }
};

}  // namespace
}  // namespace approxnn::cpu
