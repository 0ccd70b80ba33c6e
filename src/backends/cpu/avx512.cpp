// The approximate product for AVX-512 VBMI. It is built twice: with APPROXNN_BF16 and without.
//
// A 7-bit table row is 128 bytes, so one two-register permutation looks up 64 products. They are
// assembled as bfloat16, which holds them exactly. With BF16, a dot product against (scale, 0) or
// (0, scale) widens, scales and adds 16 of them: nine instructions for 64 products, else thirteen.
#include "backends/cpu/avx512_machine.hpp"

namespace approxnn::cpu {
namespace {

// 5 units take 20 of the 32 registers as accumulators; 32 rows of them, 30 KB, stay in L1.
constexpr int kUnit = 64, kUnits = 5, kDepth = 32;

// 64 columns of a panel row. Word i of a half holds columns i / 2 and 16 + i / 2 by turns, and
// byte i of `fractions` belongs to word i / 2 of half i % 2, so that only shifts and masks follow.
struct Unit {
  __m512i fractions, exponents_plus_255[2];
};

ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/, void* panel) {
  auto* unit = static_cast<Unit*>(panel);
  __m512i lowest = splat(~0U), highest = splat(0);  // in words, as exponent_range tracks them
  for (int row = 0, rows = block.rows, columns = block.columns; row < rows; ++row) {
    const float* values = block.data + row * block.stride;
    for (int column = 0; column < columns; column += kUnit, ++unit) {
      __m512i halves[2];
#pragma GCC unroll 2
      for (int h = 0; h < 2; ++h) {
        const int at = column + 32 * h;
        halves[h] = _mm512_mask_blend_epi16(
            0xAAAAAAAA, _mm512_srli_epi32(load_first(values + at, columns - at), 16),
            load_first(values + at + 16, columns - at - 16));
        const __m512i exponents = halves[h] & splat(0x7F807F80);
        lowest = _mm512_min_epu16(lowest, _mm512_sub_epi16(exponents, splat(0x00010001)));
        highest = _mm512_max_epu16(highest, exponents);
        unit->exponents_plus_255[h] =
            _mm512_maskz_add_epi16(_mm512_test_epi16_mask(exponents, exponents),
                                   halves[h] & splat(0xFF80FF80), splat(0x00FF00FF));
      }
      // The permutation ignores each index's top bit, which is the exponent's lowest.
      unit->fractions =
          _mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, halves[0], _mm512_slli_epi16(halves[1], 8));
    }
  }
  return exponent_range(
      _mm512_reduce_min_epu32(_mm512_min_epu32(lowest, _mm512_slli_epi32(lowest, 16))),
      _mm512_reduce_max_epu32(_mm512_max_epu32(highest, _mm512_slli_epi32(highest, 16))));
}

// sum + scale * the even or the odd words of `pairs`
template <bool Fused>
[[gnu::always_inline]] inline __m512 add_scaled(__m512 sum, __m512i pairs, bool odd, __m512 scale) {
#ifdef APPROXNN_BF16
  if constexpr (Fused) {
    const __m512i in_odd_word = _mm512_castps_si512(scale);
    return _mm512_dpbf16_ps(
        sum, rules::same_bits_as<__m512bh>(pairs),
        rules::same_bits_as<__m512bh>(odd ? in_odd_word : _mm512_srli_epi32(in_odd_word, 16)));
  }
#endif
  const __m512 unscaled =
      _mm512_castsi512_ps(odd ? pairs & splat(0xFFFF0000) : _mm512_slli_epi32(pairs, 16));
  return add_product<Avx512, Fused>(sum, unscaled, scale);
}

struct Step : Avx512 {
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits;

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m512i low_half = term.table_row<__m512i>()[0], high_half = term.table_row<__m512i>()[1];
    const Unit* units = term.panel_row<Unit>(Units);
    const __m512 scale = _mm512_set1_ps(term.scale);
#pragma GCC unroll 5
    for (int u = 0; u < Units; ++u) {
      const __m512i entries = _mm512_permutex2var_epi8(low_half, units[u].fractions, high_half);
      const __m512i products[2] = {
          _mm512_subs_epu16(units[u].exponents_plus_255[0], entries & splat(0x00FF00FF)),
          _mm512_subs_epu16(units[u].exponents_plus_255[1], _mm512_srli_epi16(entries, 8))};
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v)
        sums[4 * u + v] = add_scaled<Fused>(sums[4 * u + v], products[v / 2], v % 2 == 1, scale);
    }
  }
};

constexpr InstructionSet describe(const char* kernel) {
  return avx512_with(
      true, {kernel, Reads::bytes, 7, 7, kDepth, kUnit, kUnits, kDepth,
             sizeof(Unit) * kDepth * kUnits, 0.2F, 0.06F, pack_panel, accumulate_terms<Step>});
}

}  // namespace

#ifdef APPROXNN_BF16
constinit const InstructionSet kAvx512Bf16 = describe("avx512-bf16");
#else
constinit const InstructionSet kAvx512 = describe("avx512");
#endif

}  // namespace approxnn::cpu
