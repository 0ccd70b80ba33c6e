// The approximate product for AVX2 with FMA.
//
// A shuffle looks up only 16 bytes, so a 7-bit table row takes eight of them for every 32 products.
// One kernel does that. The others look up while packing, which many output rows repay. All
// assemble the products as bfloat16, which holds them exactly.
#include "backends/cpu/kernels/avx2/machine.hpp"

namespace approxnn::cpu {
namespace {

// 16 elements as bfloat16. Words alternate between columns 0-7 and 8-15, so that a shift and a mask
// turn a vector into floats in column order.
struct Halves {
  __m256i fractions, exponents_plus_255;

  Halves(const float* values, int count, RangeTracker& tracker) {
    const __m256i left = load_first(values, count), right = load_first(values + 8, count - 8);
    tracker.add(left & splat(rules::kExponentBits));
    tracker.add(right & splat(rules::kExponentBits));
    const __m256i halves = _mm256_blend_epi16(_mm256_srli_epi32(left, 16), right, 0xAA);
    const __m256i is_zero = _mm256_cmpeq_epi16(halves & splat(0x7F807F80), splat(0));
    fractions = halves & splat(0x007F007F);
    exponents_plus_255 = _mm256_andnot_si256(
        is_zero, _mm256_add_epi16(halves & splat(0xFF80FF80), splat(0x00FF00FF)));
  }
};

template <bool Fused>
[[gnu::always_inline]] inline void add_halves(Avx2::Floats* sums, __m256i halves, __m256 scale) {
  sums[0] = add_product<Avx2, Fused, Avx2::Floats>(
      sums[0], _mm256_castsi256_ps(_mm256_slli_epi32(halves, 16)), scale);
  sums[1] = add_product<Avx2, Fused, Avx2::Floats>(
      sums[1], _mm256_castsi256_ps(halves & splat(0xFFFF0000)), scale);
}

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

template <class Step>
constexpr Kernel describe(int least_bits, size_t unit_bytes, float panel_cost, float product_cost) {
  return {"avx2",
          Reads::bytes,
          least_bits,
          7,
          Step::kDepth,
          Step::kUnit,
          Step::kUnits,
          128,
          unit_bytes * Step::kUnits * Step::kDepth,
          panel_cost,
          product_cost,
          Step::pack_panel,
          accumulate_terms<Step>};
}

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
    {Unskipping::describe(), describe<Expanding>(4, 128 * sizeof(__m256i), 16.0F, 0.11F),
     describe<Shuffling>(7, sizeof(Shuffling::Unit), 0.6F, 0.3F),
     describe<Blending>(7, sizeof(Blending::Unit), 0.25F, 0.35F),
     TableKernel<Avx2>::describe("avx2 wide"), WideTruncKernel<Avx2>::describe("avx2 wide formula"),
     TruncKernel<Avx2>::describe("avx2 formula", 0.15F),
     MitchellKernel<Avx2>::describe("avx2 formula", 0.1F)}};

}  // namespace approxnn::cpu
