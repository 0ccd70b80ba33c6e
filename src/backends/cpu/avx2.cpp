// The approximate product for AVX2 with FMA.
//
// A shuffle looks up only 16 bytes, so a 7-bit table row would take eight of them for every 32
// products. Instead the look-ups are done while packing: for each of its rows the panel holds the
// products with *every* fraction a term can have, as bfloat16, which holds them exactly. That is a
// transposition of table rows, and is shared by all output rows. A term then costs four vector
// instructions for 16 products.
#include <immintrin.h>

#include "backends/cpu/direct_kernels.hpp"
#include "backends/cpu/term_loop.hpp"
#include "backends/cpu/x86_machine.hpp"

namespace approxnn::cpu {
namespace {

struct Avx2 : X86Machine {
  static constexpr int kLanes = 8;
  using Floats = float __attribute__((vector_size(32)));
};

// 8 accumulators hide the latency of two multiply-adds a cycle; 16 rows of 16 KB stay in L2.
constexpr int kUnit = 16, kUnits = 4, kDepth = 16;

__m256i splat(uint32_t word) { return _mm256_set1_epi32(static_cast<int>(word)); }
__m256i lane_numbers() { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }

// Zeros past the first `count`.
__m256i load_first(const float* values, int count) {
  if (count >= 8) return _mm256_castps_si256(_mm256_loadu_ps(values));
  return _mm256_castps_si256(
      _mm256_maskload_ps(values, _mm256_cmpgt_epi32(splat(count), lane_numbers())));
}

class RangeTracker {
 public:
  void add(__m256i exponents) {
    lowest_ = _mm256_min_epu32(lowest_, _mm256_sub_epi32(exponents, splat(1)));
    highest_ = _mm256_max_epu32(highest_, exponents);
  }
  ExponentRange range() const {
    uint32_t lows[8], highs[8];
    memcpy(lows, &lowest_, sizeof lows);
    memcpy(highs, &highest_, sizeof highs);
    for (int lane = 1; lane < 8; ++lane) {
      if (lows[lane] < lows[0]) lows[0] = lows[lane];
      if (highs[lane] > highs[0]) highs[0] = highs[lane];
    }
    return exponent_range(lows[0], highs[0]);
  }

 private:
  __m256i lowest_ = splat(~0U), highest_ = splat(0);
};

// For each mask of 8 lanes, the numbers of its set lanes, a byte each.
struct SetLanes {
  uint64_t of[256] = {};
  constexpr SetLanes() {
    for (int mask = 0; mask < 256; ++mask)
      for (int lane = 7; lane >= 0; --lane)
        if ((mask >> lane & 1) != 0) of[mask] = of[mask] << 8 | lane;
  }
};
constexpr SetLanes kSetLanes;

ExponentRange pack_terms(const Block& block, int bits, const Terms& packed) {
  const Terms terms = packed;
  const __m256i dropped = splat(23 - bits);
  RangeTracker tracker;
  int count = 0;
  for (int row = 0, rows = block.rows, depth = block.columns; row < rows; ++row) {
    const float* values = block.data + row * block.stride;
    __m256i panel_rows = _mm256_slli_epi32(lane_numbers(), 23);
    for (int k = 0; k < depth; k += 8) {
      const __m256i words = load_first(values + k, depth - k);
      const __m256i exponents = words & splat(rules::kExponentBits);
      tracker.add(exponents);
      const int nonzero =
          _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(exponents, splat(0))));
      const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&kSetLanes.of[nonzero]));
      const __m256i scales = words & splat(~rules::kFractionBits);
      const __m256i places = _mm256_srlv_epi32(panel_rows | (words ^ scales), dropped);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(terms.scales + count),
                          _mm256_permutevar8x32_epi32(scales, order));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(terms.places + count),
                          _mm256_permutevar8x32_epi32(places, order));
      count += __builtin_popcount(nonzero);
      panel_rows = _mm256_add_epi32(panel_rows, splat(8 << 23));
    }
    terms.ends[row] = count;
  }
  return tracker.range();
}

// Three of these transpose 8 x 8 words within each half of the vectors.
[[gnu::always_inline]] inline void interleave_words(const __m256i (&from)[8], __m256i (&to)[8]) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    to[2 * i] = _mm256_unpacklo_epi16(from[i], from[i + 4]);
    to[2 * i + 1] = _mm256_unpackhi_epi16(from[i], from[i + 4]);
  }
}

// One unit of one panel row. Words alternate between columns 0-7 and 8-15, so that a shift and a
// mask turn a vector into floats in column order.
void expand_unit(__m256i left, __m256i right, const KernelCircuit& circuit, __m256i* products) {
  const int bits = circuit.bits;
  const __m256i halves = _mm256_blend_epi16(_mm256_srli_epi32(left, 16), right, 0xAA);
  const __m256i is_zero = _mm256_cmpeq_epi16(halves & splat(0x7F807F80), splat(0));
  const __m256i exponents_plus_255 =
      _mm256_andnot_si256(is_zero, _mm256_add_epi16(halves & splat(0xFF80FF80), splat(0x00FF00FF)));
  alignas(32) uint16_t table_rows[kUnit];
  _mm256_store_si256(
      reinterpret_cast<__m256i*>(table_rows),
      _mm256_slli_epi16(_mm256_srli_epi16(halves & splat(0x007F007F), 7 - bits), bits));

  for (int fraction = 0; fraction < 1 << bits; fraction += 16, products += 16 * kUnits) {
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
      products[2 * pair * kUnits] =
          _mm256_subs_epu16(exponents_plus_255, b[pair] & splat(0x00FF00FF));
      products[(2 * pair + 1) * kUnits] =
          _mm256_subs_epu16(exponents_plus_255, _mm256_srli_epi16(b[pair], 8));
    }
  }
}

// The panel is [row][term's fraction][unit].
ExponentRange pack_panel(const Block& block, const KernelCircuit& circuit, void* panel) {
  RangeTracker tracker;
  for (int row = 0; row < block.rows; ++row)
    for (int column = 0; column < block.columns; column += kUnit) {
      const float* values = block.data + row * block.stride + column;
      const __m256i left = load_first(values, block.columns - column);
      const __m256i right = load_first(values + 8, block.columns - column - 8);
      tracker.add(left & splat(rules::kExponentBits));
      tracker.add(right & splat(rules::kExponentBits));
      expand_unit(left, right, circuit,
                  static_cast<__m256i*>(panel) + (row << circuit.bits) * kUnits + column / kUnit);
    }
  return tracker.range();
}

struct Step : Avx2 {
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits;

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m256 scale = _mm256_set1_ps(term.scale);
    const __m256i* products = static_cast<const __m256i*>(term.panel) + term.place * kUnits;
#pragma GCC unroll 8
    for (int v = 0; v < 2 * Units; ++v) {
      const __m256i pairs = products[v / 2];
      const __m256 unscaled = _mm256_castsi256_ps(v % 2 == 0 ? _mm256_slli_epi32(pairs, 16)
                                                             : pairs & splat(0xFFFF0000));
      sums[v] = Fused ? _mm256_fmadd_ps(unscaled, scale, sums[v]) : sums[v] + unscaled * scale;
    }
  }
};

}  // namespace

void transpose_avx2(const Block& block, float* to, int64_t to_stride) {
  const int rows = block.rows / 8 * 8, columns = block.columns / 4 * 4;
  const int64_t stride = block.stride;
  for (int row = 0; row < rows; row += 8)
    for (int column = 0; column < columns; column += 4) {
      const float* from = block.data + row * stride + column;
      __m256 a[4], b[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i)
        a[i] = _mm256_loadu2_m128(from + (i + 4) * stride, from + i * stride);
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        b[2 * i] = _mm256_unpacklo_ps(a[i], a[i + 2]);
        b[2 * i + 1] = _mm256_unpackhi_ps(a[i], a[i + 2]);
      }
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        float* pair = to + (column + 2 * i) * to_stride + row;
        _mm256_storeu_ps(pair, _mm256_unpacklo_ps(b[i], b[i + 2]));
        _mm256_storeu_ps(pair + to_stride, _mm256_unpackhi_ps(b[i], b[i + 2]));
      }
    }
  transpose_portable({block.data + columns, stride, rows, block.columns - columns},
                     to + columns * to_stride, to_stride);
  transpose_portable({block.data + rows * stride, stride, block.rows - rows, block.columns},
                     to + rows, to_stride);
}

constinit const InstructionSet kAvx2{
    "cpu:avx2",
    256,
    pack_terms,
    transpose_avx2,
    finish_sums,
    {"avx2", 4, kDepth, kUnit, kUnits, 128, sizeof(__m256i) * kDepth * 128 * kUnits, 16.0F, 0.11F,
     pack_panel, accumulate_terms<Step>},
    TableKernel<Avx2>::describe("avx2 wide"),
    TruncKernel<Avx2>::describe("avx2 formula"),
    MitchellKernel<Avx2>::describe("avx2 formula")};

}  // namespace approxnn::cpu
