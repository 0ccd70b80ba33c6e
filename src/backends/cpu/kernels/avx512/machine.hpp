// What the AVX-512 kernels share: all but the look-up in tables of up to 7 bits.
#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/formula_kernels.hpp"
#include "backends/cpu/kernels/x86_machine.hpp"

namespace approxnn::cpu {
namespace {

inline __m512i splat(uint32_t word) { return _mm512_set1_epi32(static_cast<int>(word)); }

inline __m512i lane_numbers() {
  return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

// 32 entries of a wide table's row. A permutation covers 6 bits of an index; each further bit
// chooses between two halves.
template <int Bits>
[[gnu::always_inline]] inline __m512i wide_entries(const __m512i* row, __m512i indices) {
  if constexpr (Bits == 6)
    return _mm512_permutex2var_epi16(row[0], indices, row[1]);
  else
    return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, splat(0x10001 << (Bits - 1))),
                                   wide_entries<Bits - 1>(row, indices),
                                   wide_entries<Bits - 1>(row + (1 << (Bits - 6)), indices));
}

template <int Bits = 8>
void look_up_wide(const __m512i* row, int bits, const __m512i* fractions, __m512i* entries,
                  int vectors) {
  if constexpr (Bits < 11)
    if (bits > Bits) return look_up_wide<Bits + 1>(row, bits, fractions, entries, vectors);
  for (int v = 0; v < vectors; v += 2) {
    const int next = v + 1 < vectors ? v + 1 : v;
    const __m512i words =
        wide_entries<Bits>(row, fractions[v] | _mm512_slli_epi32(fractions[next], 16));
    entries[v] = words & splat(0xFFFF);
    entries[next] = _mm512_srli_epi32(words, 16);
  }
}

struct Avx512 : X86Machine {
  static constexpr int kLanes = 16;
  using Floats = float __attribute__((vector_size(64)));

  static Floats multiply_add(Floats x, Floats y, Floats sum) { return _mm512_fmadd_ps(x, y, sum); }
  static Floats multiply_toward_zero(Floats x, Floats y) {
    return _mm512_mul_round_ps(x, y, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
  }

  static void look_up(const uint16_t* row, int bits, const uint32_t* fractions, uint32_t* entries,
                      int count) {
    look_up_wide(reinterpret_cast<const __m512i*>(row), bits,
                 reinterpret_cast<const __m512i*>(fractions), reinterpret_cast<__m512i*>(entries),
                 count / kLanes);
  }
};

inline __mmask16 first_lanes(int count) {
  return static_cast<__mmask16>(count >= 16 ? 0xFFFF : count > 0 ? (1 << count) - 1 : 0);
}

// Zeros past the first `count`.
inline __m512i load_first(const float* values, int count) {
  return count >= 16 ? _mm512_loadu_si512(values)
                     : _mm512_maskz_loadu_epi32(first_lanes(count), values);
}

// Takes the vectors as 4 x 4 parts of 128 bits.
[[gnu::always_inline]] inline void transpose_quarters(__m512i (&v)[4]) {
  const __m512i a = _mm512_shuffle_i32x4(v[0], v[1], 0x44),
                b = _mm512_shuffle_i32x4(v[0], v[1], 0xEE);
  const __m512i c = _mm512_shuffle_i32x4(v[2], v[3], 0x44),
                d = _mm512_shuffle_i32x4(v[2], v[3], 0xEE);
  v[0] = _mm512_shuffle_i32x4(a, c, 0x88), v[1] = _mm512_shuffle_i32x4(a, c, 0xDD);
  v[2] = _mm512_shuffle_i32x4(b, d, 0x88), v[3] = _mm512_shuffle_i32x4(b, d, 0xDD);
}

[[gnu::always_inline]] inline void transpose_square(__m512i (&v)[16]) {
  __m512i parts[4][4];  // [column in a quarter][four rows]
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const __m512i* four = v + 4 * i;
    const __m512i a = _mm512_unpacklo_epi32(four[0], four[2]),
                  b = _mm512_unpackhi_epi32(four[0], four[2]);
    const __m512i c = _mm512_unpacklo_epi32(four[1], four[3]),
                  d = _mm512_unpackhi_epi32(four[1], four[3]);
    parts[0][i] = _mm512_unpacklo_epi32(a, c), parts[1][i] = _mm512_unpackhi_epi32(a, c);
    parts[2][i] = _mm512_unpacklo_epi32(b, d), parts[3][i] = _mm512_unpackhi_epi32(b, d);
  }
#pragma GCC unroll 4
  for (int j = 0; j < 4; ++j) {
    transpose_quarters(parts[j]);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) v[4 * i + j] = parts[j][i];
  }
}

[[gnu::flatten]] inline void transpose(const Block& whole, float* to, int64_t to_stride) {
  const Block block = whole;
  const auto square = [&](int top, int left, int rows, int columns) {
    const float* from = block.data + top * block.stride + left;
    __m512i v[16];
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i)
      v[i] = i < rows ? load_first(from + i * block.stride, columns) : splat(0);
    transpose_square(v);
#pragma GCC unroll 16
    for (int j = 0; j < 16; ++j)
      if (j < columns)
        _mm512_mask_storeu_epi32(to + (left + j) * to_stride + top, first_lanes(rows), v[j]);
  };
  for (int top = 0; top < block.rows; top += 16) {
    int left = 0;
    for (; top + 16 <= block.rows && left + 16 <= block.columns; left += 16)
      square(top, left, 16, 16);
    for (; left < block.columns; left += 16)
      square(top, left, block.rows - top, block.columns - left);
  }
}

inline ExponentRange pack_terms(const Block& block, int bits, const Terms& packed) {
  const Terms terms = packed;
  const __m512i dropped = splat(23 - bits);
  __m512i lowest = splat(~0U), highest = splat(0);
  int count = 0;
  for (int row = 0, rows = block.rows, depth = block.columns; row < rows; ++row) {
    const float* values = block.data + row * block.stride;
    __m512i panel_rows = _mm512_slli_epi32(lane_numbers(), 23);
    for (int k = 0; k < depth; k += 16) {
      const __m512i words = load_first(values + k, depth - k);
      const __m512i exponents = words & splat(rules::kExponentBits);
      lowest = _mm512_min_epu32(lowest, _mm512_sub_epi32(exponents, splat(1)));
      highest = _mm512_max_epu32(highest, exponents);
      const __mmask16 nonzero = _mm512_test_epi32_mask(exponents, exponents);
      const __m512i places =
          _mm512_srlv_epi32(panel_rows | (words & splat(rules::kFractionBits)), dropped);
      _mm512_storeu_si512(terms.scales + count, _mm512_maskz_compress_epi32(
                                                    nonzero, words & splat(~rules::kFractionBits)));
      _mm512_storeu_si512(terms.places + count, _mm512_maskz_compress_epi32(nonzero, places));
      count += __builtin_popcount(nonzero);
      panel_rows = _mm512_add_epi32(panel_rows, splat(16 << 23));
    }
    terms.ends[row] = count;
  }
  return exponent_range(_mm512_reduce_min_epu32(lowest), _mm512_reduce_max_epu32(highest));
}

constexpr InstructionSet avx512_with(const IntegerKernels* integers, const Kernel& table,
                                     const Kernel& other_table = {}) {
  return {"cpu:avx512",
          512,
          pack_terms,
          transpose,
          finish_sums,
          {table, other_table, TableKernel<Avx512>::describe("avx512 wide"),
           TruncKernel<Avx512>::describe("avx512 formula", 0.1F),
           MitchellKernel<Avx512>::describe("avx512 formula", 0.07F)},
          integers};
}

}  // namespace
}  // namespace approxnn::cpu
