// A depthwise convolution's sums for AVX-512 VBMI. A pixel serves so few weights that packing would
// not repay, so each stays in its own 32-bit lane, and a permutation looks up one byte of that.
#include <immintrin.h>

#include "backends/cpu/kernels/windows.hpp"
#include "core/rules/integer.hpp"

namespace approxnn::cpu {
namespace {

__m512i splat(uint32_t word) { return _mm512_set1_epi32(static_cast<int>(word)); }
constexpr __mmask64 kLowestBytes = 0x1111111111111111;

// A float's third byte has the top 7 bits of its fraction, and the permutation ignores the eighth.
struct Mantissas {
  using Sums = __m512;
  const __m512i* row;
  __m512 scale;

  Mantissas(const ByteTable& table, float weight)
      : row(reinterpret_cast<const __m512i*>(table.bytes) +
            (rules::bits_of(weight) >> 16) % 128 * 2),
        scale(_mm512_castsi512_ps(splat(rules::bits_of(weight) & ~rules::kFractionBits))) {}

  static Sums start(const ByteTable& /*table*/, int /*offsets*/) { return _mm512_setzero_ps(); }
  [[gnu::always_inline]] Sums added(Sums sums, const float* pixels) const {
    const __m512i words = _mm512_loadu_si512(pixels);
    const __m512i entries =
        _mm512_maskz_permutex2var_epi8(kLowestBytes << 2, row[0], words, row[1]);
    const __m512i products = _mm512_add_epi32(words & splat(~rules::kFractionBits), entries);
    return _mm512_mask3_fmadd_ps(_mm512_castsi512_ps(products), scale, sums,
                                 _mm512_test_epi32_mask(words, splat(rules::kExponentBits)));
  }
};

// A row has `Parts` of 128 entries. The index is copied into each byte that an entry has, and each
// permutation replaces one of them.
template <int Parts, int Bytes>
struct Integers {
  using Sums = __m512i;
  const __m512i* row;

  Integers(const ByteTable& table, float weight)
      : row(reinterpret_cast<const __m512i*>(table.bytes) +
            size_t{rules::table_index(weight, table.bits)} * Parts * Bytes * 2) {}

  static Sums start(const ByteTable& table, int offsets) {
    return splat(static_cast<uint32_t>(table.least) * offsets);
  }
  [[gnu::always_inline]] Sums added(Sums sums, const float* pixels) const {
    const __m512i index = _mm512_castps_si512(_mm512_loadu_ps(pixels) + rules::kRounder);
    const __m512i copies =
        _mm512_maskz_shuffle_epi8(kLowestBytes * ((1 << Bytes) - 1), index,
                                  _mm512_set4_epi32(0x0C0C0C0C, 0x08080808, 0x04040404, 0));
    const __m512i parts = index & splat((Parts - 1) << 7);
#pragma GCC unroll 4
    for (int part = 0; part < Parts; ++part) {
      __m512i entries = copies;
#pragma GCC unroll 4
      for (int byte = 0; byte < Bytes; ++byte) {
        const __m512i* from = row + (part * Bytes + byte) * 2;
        entries = _mm512_mask2_permutex2var_epi8(from[0], entries, kLowestBytes << byte, from[1]);
      }
      sums = _mm512_mask_add_epi32(sums, _mm512_cmpeq_epi32_mask(parts, splat(part << 7)), sums,
                                   entries);
    }
    return sums;
  }
};

template <class Row, int Vectors = 4>
void sum_windows(const ByteTable table, const WindowSums work, int first = 0) {
  for (; first + 16 * (Vectors - 1) < work.count; first += 16 * Vectors) {
    typename Row::Sums sums[Vectors];
#pragma GCC unroll 4
    for (auto& each : sums) each = Row::start(table, work.offsets);
    for (int k = 0; k < work.offsets; ++k) {
      const Row row(table, work.weights[k]);
      const float* pixels = work.pixels + work.starts[k] + first;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[v] = row.added(sums[v], pixels + 16 * v);
    }
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v)
      _mm512_storeu_si512(static_cast<float*>(work.sums) + first + 16 * v,
                          reinterpret_cast<__m512i>(sums[v]));
  }
  if constexpr (Vectors > 1) sum_windows<Row, 1>(table, work, first);
}

}  // namespace

void sum_mantissas_vbmi(const ByteTable& table, const WindowSums& work) {
  sum_windows<Mantissas>(table, work);
}

void sum_integers_vbmi(const ByteTable& table, const WindowSums& work) {
  if (table.bits > 8) return sum_windows<Integers<4, 3>>(table, work);
  if (table.entry_bytes > 2) return sum_windows<Integers<2, 3>>(table, work);
  sum_windows<Integers<2, 2>>(table, work);
}

}  // namespace approxnn::cpu
