// The approximate product for AVX-512 without VBMI, as on Skylake and Cascade Lake Xeons.
//
// There is no permutation of bytes. One of 32-bit words finds the four entries around the wanted
// one, and a shuffle keeps that one: four instructions for 16 products.
#include "backends/cpu/avx512_machine.hpp"
#include "backends/cpu/term_loop.hpp"

namespace approxnn::cpu {
namespace {

// The panel is 20 KB, and shares a 32 KB L1 cache with the table. Deeper ones were slower.
constexpr int kUnit = 16, kUnits = 10, kDepth = 16;

// In each lane of `places`, byte 0 numbers the table row's word, and byte 2 the entry's byte as the
// shuffle counts them. Bytes 0, 1 and 3 have their top bit set, for which the shuffle gives zero.
struct Unit {
  __m512i places, exponents_plus_255;  // the latter in the high half of each lane
};

ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/, void* panel) {
  const __m512i lane_starts = _mm512_setr4_epi32(0, 4 << 16, 8 << 16, 12 << 16) | splat(0x80008080);
  auto* unit = static_cast<Unit*>(panel);
  __m512i lowest = splat(~0U), highest = splat(0);
  for (int row = 0, rows = block.rows, columns = block.columns; row < rows; ++row)
    for (int column = 0; column < columns; column += kUnit, ++unit) {
      const __m512i words = load_first(block.data + row * block.stride + column, columns - column);
      const __m512i exponents = words & splat(rules::kExponentBits);
      lowest = _mm512_min_epu32(lowest, _mm512_sub_epi32(exponents, splat(1)));
      highest = _mm512_max_epu32(highest, exponents);
      unit->exponents_plus_255 =
          _mm512_maskz_add_epi32(_mm512_test_epi32_mask(exponents, exponents),
                                 words & splat(~rules::kFractionBits), splat(255 << 16));
      unit->places =
          lane_starts | (words & splat(3 << 16)) | (_mm512_srli_epi32(words, 18) & splat(31));
    }
  return exponent_range(_mm512_reduce_min_epu32(lowest), _mm512_reduce_max_epu32(highest));
}

struct Step : Avx512 {
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits;

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m512i low_half = term.table_row<__m512i>()[0], high_half = term.table_row<__m512i>()[1];
    const Unit* units = term.panel_row<Unit>(Units);
    const __m512 scale = _mm512_set1_ps(term.scale);
#pragma GCC unroll 20
    for (int u = 0; u < Units; ++u) {
      const __m512i entries = _mm512_shuffle_epi8(
          _mm512_permutex2var_epi32(low_half, units[u].places, high_half), units[u].places);
      const __m512 unscaled =
          _mm512_castsi512_ps(_mm512_subs_epu16(units[u].exponents_plus_255, entries));
      sums[u] = Fused ? _mm512_fmadd_ps(unscaled, scale, sums[u]) : sums[u] + unscaled * scale;
    }
  }
};

}  // namespace

constinit const InstructionSet kAvx512Bw =
    avx512_with({"avx512-bw", 7, kDepth, kUnit, kUnits, 4 * kDepth, sizeof(Unit) * kDepth* kUnits,
                 0.3F, 0.14F, pack_panel, accumulate_terms<Step>},
                false);

}  // namespace approxnn::cpu
