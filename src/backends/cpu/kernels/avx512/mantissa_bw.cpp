// The approximate product for AVX-512 without VBMI, as on Skylake and Cascade Lake Xeons.
//
// There is no permutation of bytes, only one of 32 words of 32 bits.
#include "backends/cpu/kernels/avx512/machine.hpp"

namespace approxnn::cpu {
namespace {

// The panel is 20 KB, and shares a 32 KB L1 cache with the table. Deeper ones were slower.
constexpr int kUnit = 16, kUnits = 10, kDepth = 16;

struct Unit {
  __m512i places, exponents;  // the latter with the sign; 0 for a zero
};

// The permutation finds the four entries around the wanted one, and a shuffle keeps that one: four
// instructions for 16 products.
struct ByteStep : Avx512 {
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits, kBits = 7;
  static constexpr uint32_t kAddedToExponents = 255 << 16;

  // In each lane, byte 0 numbers the table row's word, and byte 2 the entry's byte as the shuffle
  // counts them. Bytes 0, 1 and 3 have their top bit set, for which the shuffle gives zero.
  static __m512i places_of(__m512i words) {
    return _mm512_setr4_epi32(0, 4 << 16, 8 << 16, 12 << 16) | splat(0x80008080) |
           (words & splat(3 << 16)) | (_mm512_srli_epi32(words, 18) & splat(31));
  }

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m512i low_half = term.table_row<__m512i>()[0], high_half = term.table_row<__m512i>()[1];
    const Unit* units = term.panel_row<Unit>(Units);
    const Floats scale = _mm512_set1_ps(term.scale);
#pragma GCC unroll 20
    for (int u = 0; u < Units; ++u) {
      const __m512i entries = _mm512_shuffle_epi8(
          _mm512_permutex2var_epi32(low_half, units[u].places, high_half), units[u].places);
      const Floats unscaled = _mm512_castsi512_ps(_mm512_subs_epu16(units[u].exponents, entries));
      sums[u] = add_product<Avx512, Fused>(sums[u], unscaled, scale);
    }
  }
};

// A row of a 5-bit table fits as floats, and is scaled once: two instructions for 16 products.
struct FloatStep : Avx512 {
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits, kBits = 5;
  static constexpr uint32_t kAddedToExponents = 0;

  static __m512i places_of(__m512i words) { return _mm512_srli_epi32(words, 23 - kBits); }

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const Floats* row = term.table_row<Floats, kBits>();
    const Floats low_half = row[0] * term.scale, high_half = row[1] * term.scale;
    const Unit* units = term.panel_row<Unit, kBits>(Units);
#pragma GCC unroll 20
    for (int u = 0; u < Units; ++u)
      sums[u] = add_product<Avx512, Fused, Floats>(
          sums[u], _mm512_permutex2var_ps(low_half, units[u].places, high_half),
          _mm512_castsi512_ps(units[u].exponents));
  }
};

template <class Step>
ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/, void* panel) {
  auto* unit = static_cast<Unit*>(panel);
  __m512i lowest = splat(~0U), highest = splat(0);
  for (int row = 0, rows = block.rows, columns = block.columns; row < rows; ++row)
    for (int column = 0; column < columns; column += kUnit, ++unit) {
      const __m512i words = load_first(block.data + row * block.stride + column, columns - column);
      const __m512i exponents = words & splat(rules::kExponentBits);
      lowest = _mm512_min_epu32(lowest, _mm512_sub_epi32(exponents, splat(1)));
      highest = _mm512_max_epu32(highest, exponents);
      *unit = {Step::places_of(words),
               _mm512_maskz_add_epi32(_mm512_test_epi32_mask(exponents, exponents),
                                      words & splat(~rules::kFractionBits),
                                      splat(Step::kAddedToExponents))};
    }
  return exponent_range(_mm512_reduce_min_epu32(lowest), _mm512_reduce_max_epu32(highest));
}

template <class Step>
constexpr Kernel describe(const char* name, Reads reads, float product_cost) {
  return {name,
          reads,
          Step::kBits,
          Step::kBits,
          kDepth,
          kUnit,
          kUnits,
          4 * kDepth,
          sizeof(Unit) * kDepth * kUnits,
          0.3F,
          product_cost,
          pack_panel<Step>,
          accumulate_terms<Step>};
}

}  // namespace

constinit const InstructionSet kAvx512Bw =
    avx512_with(&kIntegersAvx2, describe<ByteStep>("avx512-bw", Reads::bytes, 0.14F),
                describe<FloatStep>("avx512-bw small", Reads::floats, 0.09F));

}  // namespace approxnn::cpu
