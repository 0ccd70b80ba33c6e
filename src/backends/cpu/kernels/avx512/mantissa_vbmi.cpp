// The approximate product for AVX-512 VBMI. It is built twice: with APPROXNN_BF16 and without.
//
// A 7-bit table row is 128 bytes, so one two-register permutation looks up 64 products. They are
// assembled as bfloat16, which holds them exactly. With BF16, a dot product against (scale, 0) or
// (0, scale) widens, scales and adds 16 of them: nine instructions for 64 products, else thirteen.
// Where few terms are zero, a dot product takes two steps of depth at once, which makes it eight.
#include "backends/cpu/kernels/avx512/machine.hpp"

namespace approxnn::cpu {
namespace {

// 5 units take 20 of the 32 registers as accumulators.
constexpr int kUnit = 64, kUnits = 5;

// As exponent_range does, but in vectors of bfloat16.
class RangeTracker {
 public:
  // Returns the exponents.
  __m512i add(__m512i halves) {
    const __m512i exponents = halves & splat(0x7F807F80);
    lowest_ = _mm512_min_epu16(lowest_, _mm512_sub_epi16(exponents, splat(0x00010001)));
    highest_ = _mm512_max_epu16(highest_, exponents);
    return exponents;
  }
  ExponentRange range() const {
    return exponent_range(
        _mm512_reduce_min_epu32(_mm512_min_epu32(lowest_, _mm512_slli_epi32(lowest_, 16))),
        _mm512_reduce_max_epu32(_mm512_max_epu32(highest_, _mm512_slli_epi32(highest_, 16))));
  }

 private:
  __m512i lowest_ = splat(~0U), highest_ = splat(0);
};

// Two vectors of floats as bfloat16, by turns.
inline __m512i interleaved(__m512i even, __m512i odd) {
  return _mm512_mask_blend_epi16(0xAAAAAAAA, _mm512_srli_epi32(even, 16), odd);
}

// 64 elements of a panel, in two halves of 32 words. Byte i of `fractions` belongs to word i / 2 of
// half i % 2, so that only shifts and masks follow.
struct Unit {
  __m512i fractions, exponents_plus_255[2];

  [[gnu::always_inline]] static Unit of(__m512i first, __m512i second, RangeTracker& tracker) {
    const auto exponents_of = [&](__m512i halves) {
      const __m512i exponents = tracker.add(halves);
      return _mm512_maskz_add_epi16(_mm512_test_epi16_mask(exponents, exponents),
                                    halves & splat(0xFF80FF80), splat(0x00FF00FF));
    };
    // The permutation ignores each index's top bit, which is the exponent's lowest.
    return {_mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, first, _mm512_slli_epi16(second, 8)),
            {exponents_of(first), exponents_of(second)}};
  }

  // Less the term's sign and power of two.
  [[gnu::always_inline]] __m512i products(__m512i entries, int half) const {
    return _mm512_subs_epu16(exponents_plus_255[half], half == 0 ? entries & splat(0x00FF00FF)
                                                                 : _mm512_srli_epi16(entries, 8));
  }
};

// sum + scale * the even or the odd words of `halves`
template <bool Fused>
[[gnu::always_inline]] inline __m512 add_scaled(__m512 sum, __m512i halves, bool odd,
                                                __m512i scale) {
#ifdef APPROXNN_BF16
  if constexpr (Fused)
    return _mm512_dpbf16_ps(
        sum, rules::same_bits_as<__m512bh>(halves),
        rules::same_bits_as<__m512bh>(odd ? scale : _mm512_srli_epi32(scale, 16)));
#endif
  const __m512i unscaled = odd ? halves & splat(0xFFFF0000) : _mm512_slli_epi32(halves, 16);
  return add_product<Avx512, Fused>(sum, _mm512_castsi512_ps(unscaled), _mm512_castsi512_ps(scale));
}

// A unit is 32 columns of one row, in only two bytes each: their bfloat16 with 1 added to the
// exponent, or 0. Its even words are the first 16. It takes a permutation more than Single for 64
// products, but packs sooner and is less to read.
struct Compact : Avx512 {
  using Unit = __m512i;
  static constexpr int kUnit = 32, kUnits = 10, kDepth = 48;  // 30 KB, for L1

  [[gnu::always_inline]] static Unit unit_of(__m512i halves, RangeTracker& tracker) {
    const __m512i exponents = tracker.add(halves);
    return _mm512_maskz_add_epi16(_mm512_test_epi16_mask(exponents, exponents), halves,
                                  splat(0x00800080));
  }

  static ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/,
                                  void* panel) {
    auto* unit = static_cast<Unit*>(panel);
    RangeTracker tracker;
    const auto add = [&](const float* values, int count) {
      *unit++ = unit_of(interleaved(load_first(values, count), load_first(values + 16, count - 16)),
                        tracker);
    };
    const float* values = block.data;
    const int64_t stride = block.stride;
    for (int rows = block.rows, columns = block.columns; rows > 0; --rows, values += stride) {
      int column = 0;
      for (; column + kUnit <= columns; column += kUnit) add(values + column, kUnit);
      if (column < columns) add(values + column, columns - column);
    }
    return tracker.range();
  }

  // Narrowing first leaves half as much to transpose.
  [[gnu::flatten]] static ExponentRange pack_turned_panel(const Block& turned, void* panel) {
    const Block block = turned;
    const int units = round_up(block.rows, kUnit) / kUnit;
    RangeTracker tracker;
    const auto square = [&](int u, int k, int lines, int steps) {
      const float* values = block.data + u * kUnit * block.stride + k;
      const auto line = [&](int i) {
        return i < lines ? load_first(values + i * block.stride, steps) : splat(0);
      };
      __m512i v[16];
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) v[i] = unit_of(interleaved(line(i), line(i + 16)), tracker);
      transpose_square(v);
      static_assert(kDepth % 16 == 0, "the panel has room for whole squares");
#pragma GCC unroll 16
      for (int i = 0; i < 16; ++i) static_cast<Unit*>(panel)[(k + i) * units + u] = v[i];
    };
    for (int u = 0; u < units; ++u) {
      const int lines = block.rows - u * kUnit;
      int k = 0;
      for (; lines >= kUnit && k + 16 <= block.columns; k += 16) square(u, k, kUnit, 16);
      for (; k < block.columns; k += 16) square(u, k, lines, block.columns - k);
    }
    return tracker.range();
  }

  // A zero's product is a subnormal, which the hardware reads as zero.
  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m512i low_half = term.table_row<__m512i>()[0], high_half = term.table_row<__m512i>()[1];
    const Unit* units = term.panel_row<Unit>(Units);
    const __m512i scale = _mm512_castps_si512(_mm512_set1_ps(term.scale));
#pragma GCC unroll 10
    for (int u = 0; u < Units; ++u) {
      const __m512i entries =
          _mm512_maskz_permutex2var_epi8(0x5555555555555555, low_half, units[u], high_half);
      const __m512i products = _mm512_subs_epu16(units[u] | splat(0x007F007F), entries);
      sums[2 * u] = add_scaled<Fused>(sums[2 * u], products, false, scale);
      sums[2 * u + 1] = add_scaled<Fused>(sums[2 * u + 1], products, true, scale);
    }
  }
};

// A unit is 64 columns of one row. A half has 16 of them in its even words, and the next in its
// odd.
struct Single : Avx512 {
  using Unit = cpu::Unit;
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits, kDepth = 32;  // 30 KB, for L1

  static ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/,
                                  void* panel) {
    auto* unit = static_cast<Unit*>(panel);
    RangeTracker tracker;
    for (int row = 0, rows = block.rows, columns = block.columns; row < rows; ++row) {
      const float* values = block.data + row * block.stride;
      const auto half = [&](int at) {
        return interleaved(load_first(values + at, columns - at),
                           load_first(values + at + 16, columns - at - 16));
      };
      for (int column = 0; column < columns; column += kUnit)
        *unit++ = Unit::of(half(column), half(column + 32), tracker);
    }
    return tracker.range();
  }

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m512i low_half = term.table_row<__m512i>()[0], high_half = term.table_row<__m512i>()[1];
    const Unit* units = term.panel_row<Unit>(Units);
    const __m512i scale = _mm512_castps_si512(_mm512_set1_ps(term.scale));
#pragma GCC unroll 5
    for (int u = 0; u < Units; ++u) {
      const __m512i entries = _mm512_permutex2var_epi8(low_half, units[u].fractions, high_half);
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v)
        sums[4 * u + v] = add_scaled<Fused>(sums[4 * u + v], units[u].products(entries, v / 2),
                                            v % 2 == 1, scale);
    }
  }
};

template <class Step>
constexpr Kernel describe(const char* name, float panel_cost, float product_cost) {
  return {name,
          Reads::bytes,
          7,
          7,
          Step::kDepth,
          Step::kUnit,
          Step::kUnits,
          Step::kDepth,
          sizeof(typename Step::Unit) * Step::kDepth * Step::kUnits,
          panel_cost,
          product_cost,
          Step::pack_panel,
          accumulate_terms<Step>};
}

constexpr Kernel compact_kernel(const char* name, float product_cost) {
  Kernel compact = describe<Compact>(name, 0.09F, product_cost);
  compact.pack_turned_panel = Compact::pack_turned_panel;
  return compact;
}

#ifdef APPROXNN_BF16
// Two units are 64 columns of two rows. A half has 16 columns, with the earlier row in its odd
// words, which the dot product adds first. The fractions are then sorted by row, since each row has
// its own term: the earlier row's go to the first unit.
struct Paired : Avx512 {
  using Unit = cpu::Unit;
  static constexpr int kUnit = cpu::kUnit, kUnits = cpu::kUnits, kDepth = 24;

  static ExponentRange pack_panel(const Block& block, const KernelCircuit& /*circuit*/,
                                  void* panel) {
    auto* unit = static_cast<Unit*>(panel);
    RangeTracker tracker;
    for (int row = 0, rows = block.rows, columns = block.columns; row < rows; row += 2) {
      const float* earlier = block.data + row * block.stride;
      // An odd last row is paired with itself, and the terms give that copy a scale of zero.
      const float* later = row + 1 < rows ? earlier + block.stride : earlier;
      const auto half = [&](int at) {
        return interleaved(load_first(later + at, columns - at),
                           load_first(earlier + at, columns - at));
      };
      for (int column = 0; column < columns; column += kUnit, unit += 2) {
        unit[0] = Unit::of(half(column), half(column + 16), tracker);
        unit[1] = Unit::of(half(column + 32), half(column + 48), tracker);
        const __m512i left = unit[0].fractions, right = unit[1].fractions;
        unit[0].fractions =
            _mm512_packus_epi32(_mm512_srli_epi32(left, 16), _mm512_srli_epi32(right, 16));
        unit[1].fractions = _mm512_packus_epi32(left & splat(0xFFFF), right & splat(0xFFFF));
      }
    }
    return tracker.range();
  }

  // A scale is two bfloat16, and a place is the pair of rows << 14 | both fractions. In each, the
  // earlier element is the higher.
  static ExponentRange pack_pairs(const Block& block, int /*bits*/, const Terms& packed) {
    static_assert(kDepth <= 32, "a row's pairs fit one vector");
    const Terms terms = packed;
    const __m512i pairs = lane_numbers();
    const __m512i high_words = _mm512_mullo_epi32(pairs, splat(0x00040004)) | splat(0x00010003);
    RangeTracker tracker;
    int count = 0;
    for (int row = 0, rows = block.rows, depth = block.columns; row < rows; ++row) {
      const float* values = block.data + row * block.stride;
      const __m512i halves = _mm512_permutex2var_epi16(load_first(values, depth), high_words,
                                                       load_first(values + 16, depth - 16));
      const __m512i exponents = tracker.add(halves);
      const __mmask16 nonzero = _mm512_test_epi32_mask(exponents, exponents);
      const __m512i places = _mm512_slli_epi32(pairs, 14) |
                             (_mm512_srli_epi32(halves, 9) & splat(127 << 7)) |
                             (halves & splat(127));
      _mm512_storeu_si512(terms.scales + count,
                          _mm512_maskz_compress_epi32(nonzero, halves & splat(0xFF80FF80)));
      _mm512_storeu_si512(terms.places + count, _mm512_maskz_compress_epi32(nonzero, places));
      terms.ends[row] = count += __builtin_popcount(nonzero);
    }
    return tracker.range();
  }

  template <bool Fused>
  [[gnu::always_inline]] static __m512 add_pairs(__m512 sum, __m512i halves, __m512i scales) {
    if constexpr (Fused)
      return _mm512_dpbf16_ps(sum, rules::same_bits_as<__m512bh>(halves),
                              rules::same_bits_as<__m512bh>(scales));
    return add_scaled<false>(add_scaled<false>(sum, halves, true, scales & splat(0xFFFF0000)),
                             halves, false, _mm512_slli_epi32(scales, 16));
  }

  template <int Units, bool Fused>
  [[gnu::always_inline]] static void add(Floats* sums, const Term& term) {
    const __m512i* earlier = static_cast<const __m512i*>(term.table) + (term.place >> 7) % 128 * 2;
    const __m512i* later = term.table_row<__m512i>();
    const __m512i table[] = {earlier[0], earlier[1], later[0], later[1]};
    const Unit* units = term.panel_row<Unit, 14>(2 * Units);
    const __m512i scales = _mm512_castps_si512(_mm512_set1_ps(term.scale));
#pragma GCC unroll 5
    for (int u = 0; u < Units; ++u, units += 2) {
      const __m512i odd = _mm512_permutex2var_epi8(table[0], units[0].fractions, table[1]);
      const __m512i even = _mm512_permutex2var_epi8(table[2], units[1].fractions, table[3]);
      const __m512i entries[] = {_mm512_unpacklo_epi16(even, odd),
                                 _mm512_unpackhi_epi16(even, odd)};
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v)
        sums[4 * u + v] =
            add_pairs<Fused>(sums[4 * u + v], units[v / 2].products(entries[v / 2], v % 2), scales);
    }
  }

  static constexpr Kernel kernel() {
    Kernel paired = describe<Paired>("avx512-bf16", 0.2F, 0.05F);
    paired.pack_pairs = pack_pairs;
    return paired;
  }
};
#endif

}  // namespace

#ifdef APPROXNN_BF16
// 2^24 + 1 rounds down, and 2 is then added. In the other order, or at once, the sum would be
// 2^24 + 4.
bool dot_product_rounds_in_turn() {
  const volatile uint32_t one_and_two = 0x3F804000;  // so that the processor is asked
  return Paired::add_pairs<true>(_mm512_set1_ps(0x1p24F), splat(one_and_two),
                                 splat(0x3F803F80))[0] == 0x1p24F + 2;
}

constinit const InstructionSet kAvx512Bf16 =
    avx512_with(&kIntegersAvx512, compact_kernel("avx512-bf16", 0.055F), Paired::kernel());
#else
constinit const InstructionSet kAvx512 = avx512_with(
    &kIntegersAvx512, describe<Single>("avx512", 0.2F, 0.06F), compact_kernel("avx512", 0.075F));
#endif

}  // namespace approxnn::cpu
