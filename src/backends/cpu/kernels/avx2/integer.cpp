// The integer look-up for AVX2, which has no quick way to look up 256 entries. As in expanding.hpp,
// the look-ups are done while packing: each row of the panel is expanded to its products with every
// term there could be. That is a transposition of table rows. It and the additions that follow are
// bound by the L2 cache, so entries have 16 bits where they fit.
#include <immintrin.h>

#include "backends/cpu/kernels/integer_kernel.hpp"

namespace approxnn::cpu {
namespace {

using Sums = uint32_t __attribute__((vector_size(32)));

// A term's products with the panel's columns are `Vectors` vectors, at most a cache line.
template <class Entry, int Vectors, bool HasSigns>
struct Expansion {
  static constexpr bool kIsNarrow = sizeof(Entry) == 2, kInverts = kIsNarrow && HasSigns;
  static constexpr int kHalf = 16 / sizeof(Entry), kLanes = 2 * kHalf;  // entries in a vector
  static constexpr int kSide = HasSigns && !kIsNarrow ? 512 : 256;
  // The gap spreads the commonest terms of each row of the panel over the cache's sets.
  static constexpr int kRowVectors = kSide * Vectors + 8;

  static size_t index_at(const uint8_t* code, int64_t to_signs) {
    return kSide == 512 ? *code | (code[to_signs] & 1) << 8 : *code;
  }

  // Of kHalf terms with the operands whose table rows are given.
  [[gnu::always_inline]] static void expand(const Entry* const (&rows)[kLanes], size_t term,
                                            __m256i signs, __m256i* products) {
    __m256i a[kHalf], b[kHalf];
#pragma GCC unroll 8
    for (int i = 0; i < kHalf; ++i)
      a[i] = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(rows[kHalf + i] + term),
                                 reinterpret_cast<const __m128i*>(rows[i] + term));
#pragma GCC unroll 3
    for (int apart = 1; apart < kHalf; apart *= 2) {
#pragma GCC unroll 4
      for (int i = 0; i < kHalf / 2; ++i) {
        const __m256i x = a[i], y = a[i + kHalf / 2];
        b[2 * i] = kIsNarrow ? _mm256_unpacklo_epi16(x, y) : _mm256_unpacklo_epi32(x, y);
        b[2 * i + 1] = kIsNarrow ? _mm256_unpackhi_epi16(x, y) : _mm256_unpackhi_epi32(x, y);
      }
#pragma GCC unroll 8
      for (int i = 0; i < kHalf; ++i) a[i] = b[i];
    }
#pragma GCC unroll 8
    for (int i = 0; i < kHalf; ++i)
      (products + term * Vectors)[i * Vectors] = kInverts ? a[i] ^ signs : a[i];
  }

  // The panel is [row][term][vector]. Narrow entries alternate between a strip's two halves.
  static void pack_panel(const IntegerProduct& product, const Entry* table) {
    const Codes panel = product.panel;
    const int first = product.terms.range.least & -kHalf, last = product.terms.range.most;
    for (int k = 0; k < product.quads * kQuad; ++k)
      for (int v = 0; v < Vectors; ++v) {
        const uint8_t* codes = panel.bytes + k / kQuad * kQuadBytes + k % kQuad +
                               v * (kIsNarrow ? panel.strip_stride : kLanes * kQuad);
        const Entry* rows[kLanes];
        alignas(32) int16_t signs[16] = {};
#pragma GCC unroll 16
        for (int j = 0; j < kLanes; ++j) {
          const uint8_t* code = codes + (kIsNarrow ? j / 2 + j % 2 * kHalf : j) * kQuad;
          rows[j] = table + index_at(code, panel.to_signs) * kSide;
          if constexpr (kInverts) signs[j] = code[panel.to_signs] != 0 ? -1 : 0;
        }
        const __m256i inverted = _mm256_load_si256(reinterpret_cast<__m256i*>(signs));
        auto* products = reinterpret_cast<__m256i*>(product.scratch) + k * kRowVectors + v;
        for (int sign = 0; sign < kSide; sign += 256)
          for (int term = first; term <= last; term += kHalf)
            expand(rows, sign + (term & 255), inverted, products);
      }
  }

  static void accumulate(const IntegerProduct& product, const IntegerTable& table) {
    pack_panel(product, static_cast<const Entry*>(table.entries));
    const Codes terms = product.terms;
    const int64_t rows = product.rows, quads = product.quads, apart = product.strip_sums / 8;
    for (int j = 0; j < product.columns; ++j) product.column_sums[j] += quads * kQuad * table.least;
    const auto* panel = reinterpret_cast<const Sums*>(product.scratch);
    auto* stored = reinterpret_cast<Sums*>(product.sums);
    for (size_t row = 0; row < static_cast<size_t>(rows); ++row, stored += 2) {
      const uint8_t* codes = terms.bytes + row / kStrip * terms.strip_stride + row % kStrip * kQuad;
      __builtin_prefetch(terms.bytes + (row / kStrip + 2) * terms.strip_stride +
                         row % kStrip * quads * kQuad);
      // `whole` adds pairs of narrow entries as one number; taking `odd` out leaves the even.
      Sums whole[Vectors] = {}, odd[Vectors] = {};
      for (const Sums* steps = panel; steps != panel + quads * kQuad * kRowVectors;
           steps += kQuad * kRowVectors, codes += kQuadBytes) {
#pragma GCC unroll 4
        for (int k = 0; k < kQuad; ++k) {
          const Sums* products =
              steps + index_at(codes + k, terms.to_signs) * Vectors + k * kRowVectors;
          Sums sign = {};
          if constexpr (kInverts)
            sign = reinterpret_cast<Sums>(_mm256_set1_epi8(char(codes[k + terms.to_signs])));
#pragma GCC unroll 2
          for (int v = 0; v < Vectors; ++v) {
            const Sums entries = products[v] ^ sign;
            whole[v] += entries, odd[v] += entries >> 16;
          }
        }
      }
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; ++v)
        if constexpr (kIsNarrow) {
          stored[v * apart] += whole[v] - (odd[v] << 16);
          stored[v * apart + 1] += odd[v];
        } else {
          stored[v] += whole[v];
        }
    }
  }
};

template <class Entry, int Vectors>
void accumulate(const IntegerProduct& product, const IntegerTable& table) {
  if (product.terms.to_signs != 0)
    return Expansion<Entry, Vectors, true>::accumulate(product, table);
  Expansion<Entry, Vectors, false>::accumulate(product, table);
}

void accumulate_narrow(const IntegerProduct& product, const IntegerTable& table) {
  (product.columns > kStrip ? accumulate<uint16_t, 2> : accumulate<uint16_t, 1>)(product, table);
}

// Either panel is about 256 KB.
constexpr int kNarrowQuads = 4, kWideQuads = 2;
constexpr size_t kPanelBytes =
    sizeof(Sums) * kNarrowQuads * kQuad * Expansion<uint16_t, 2, false>::kRowVectors;
static_assert(sizeof(Sums) * kWideQuads * kQuad * Expansion<uint32_t, 2, true>::kRowVectors <=
              kPanelBytes);

}  // namespace

constinit const LookUpKernel kIntegerAvx2{"avx2 integer", TableForm::words_by_panel,
                                          false,          kNarrowQuads,
                                          kStrip,         2 * kStrip,
                                          kPanelBytes,    3,
                                          0.13F,          0.6F,
                                          0.075F,         accumulate_narrow};
constinit const LookUpKernel kWideIntegerAvx2{"avx2 wide integer",
                                              TableForm::wide_by_panel,
                                              false,
                                              kWideQuads,
                                              kStrip,
                                              kStrip,
                                              kPanelBytes,
                                              3,
                                              0.3F,
                                              1,
                                              0.17F,
                                              accumulate<uint32_t, 2>};

}  // namespace approxnn::cpu
