// The integer product for AVX-512 VBMI. A term's 256 entries lie in eight registers, low bytes and
// high bytes apart, so four masked permutations look up 64 products, or two plain ones if
// the panel has only codes below 128. Six more instructions add them up.
#include "backends/cpu/kernels/avx512/machine.hpp"

namespace approxnn::cpu {
namespace {

// 5 units take 20 registers as accumulators. A word can hold the sum of 257 bytes.
constexpr int kUnit = 64, kUnits = 5, kDepth = 256;

// Byte 4i + j of a unit's operands is column 16j + i, so that sums come out in column order.
struct Panel {
  __m512i operands[kDepth * kUnits];
  __m512i signs[kDepth * kUnits];
  uint8_t lines[2][kStrip][kDepth];  // the codes and signs of one strip of terms
};

// Rearranges the codes or the signs, from `plane` on, as [depth][unit].
void pack_units(const IntegerProduct& product, int64_t plane, int units, __m512i* to) {
  const uint8_t* const bytes = product.panel.bytes + plane;
  const int64_t stride = product.panel.strip_stride;
  for (int quad = 0, quads = product.quads, columns = product.columns; quad < quads; ++quad)
    for (int u = 0; u < units; ++u) {
      const uint8_t* codes = bytes + quad * kQuadBytes;
      __m512i strips[4];
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        const uint8_t* strip = codes + (4 * u + j) * stride;
        // A kept weight comes from memory, in more streams than the hardware follows.
        __builtin_prefetch(strip + 8 * kQuadBytes);
        strips[j] =
            (4 * u + j) * kStrip < columns ? *reinterpret_cast<const __m512i*>(strip) : splat(0);
      }
      // Each lane's 4 x 4 bytes are transposed.
      __m512i even[2], odd[2];
#pragma GCC unroll 2
      for (int j = 0; j < 2; ++j) {
        const __m512i a = strips[2 * j], b = strips[2 * j + 1];
        even[j] = _mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, a, _mm512_slli_epi16(b, 8));
        odd[j] = _mm512_mask_blend_epi8(0xAAAAAAAAAAAAAAAA, _mm512_srli_epi16(a, 8), b);
      }
#pragma GCC unroll 2
      for (int k = 0; k < 2; ++k) {
        const __m512i a = k == 0 ? even[0] : odd[0], b = k == 0 ? even[1] : odd[1];
        __m512i* unit = to + (quad * kQuad + k) * units + u;
        unit[0] = _mm512_mask_blend_epi16(0xAAAAAAAA, a, _mm512_slli_epi32(b, 16));
        unit[2 * units] = _mm512_mask_blend_epi16(0xAAAAAAAA, _mm512_srli_epi32(a, 16), b);
      }
    }
}

void pack_panel(const IntegerProduct& product, int units, Panel& panel) {
  pack_units(product, 0, units, panel.operands);
  if (product.panel.to_signs != 0) pack_units(product, product.panel.to_signs, units, panel.signs);
}

// A row's terms as `sign << 24 | the panel's row << 8 | code`. Returns how many there are. Rows are
// asked for in rising order.
template <bool HasSigns>
int pack_terms(const IntegerProduct& product, int row, int skipped, Panel& panel, uint32_t* terms) {
  if (row % kStrip == 0)
    for (int plane = 0; plane < (HasSigns ? 2 : 1); ++plane) {
      const uint8_t* strip = product.terms.bytes + row / kStrip * product.terms.strip_stride +
                             plane * product.terms.to_signs;
      transpose({reinterpret_cast<const float*>(strip), kStrip, product.quads, kStrip},
                reinterpret_cast<float*>(panel.lines[plane]), kDepth / kQuad);
    }
  const auto load = [&](int plane, int k) {
    return _mm512_cvtepu8_epi32(*reinterpret_cast<__m128i*>(&panel.lines[plane][row % kStrip][k]));
  };
  __m512i rows = _mm512_slli_epi32(lane_numbers(), 8);
  const int depth = product.quads * kQuad;
  int count = 0;
  for (int k = 0; k < depth; k += 16, rows = _mm512_add_epi32(rows, splat(16 << 8))) {
    __m512i codes = load(0, k);
    const __m512i differences = codes ^ splat(skipped);
    const __mmask16 kept =
        first_lanes(depth - k) & _mm512_test_epi32_mask(differences, differences);
    if constexpr (HasSigns) codes |= _mm512_slli_epi32(load(1, k), 24);
    _mm512_storeu_si512(terms + count, _mm512_maskz_compress_epi32(kept, rows | codes));
    count += __builtin_popcount(kept);
  }
  return count;
}

// Sums of 64 bytes. `both` adds whole words and may wrap; taking `odd` out of it leaves the even.
struct ByteSums {
  // With __m512i, GCC keeps each sum in two registers, one of either type.
  using Words = uint16_t __attribute__((vector_size(64)));
  Words both, odd;

  [[gnu::always_inline]] void add(__m512i bytes) {
    const auto words = rules::same_bits_as<Words>(bytes);
    both += words;
    // A shift would take a pipe that the permutations need.
    odd += rules::same_bits_as<Words>(_mm512_mulhi_epu16(bytes, splat(0x01000100)));
  }
  // The sums of bytes j, 4 + j, 8 + j and so on.
  [[gnu::always_inline]] __m512i quarter(int j) const {
    const auto words = rules::same_bits_as<__m512i>(j % 2 == 1 ? odd : both - (odd << 8));
    return j < 2 ? words & splat(0xFFFF) : _mm512_srli_epi32(words, 16);
  }
};

template <bool HasSigns, bool HasUpperHalf, int Units = kUnits>
void accumulate_rows(const IntegerProduct& product, const IntegerTable table) {
  if constexpr (Units > 1)
    if (product.columns <= (Units - 1) * kUnit)
      return accumulate_rows<HasSigns, HasUpperHalf, Units - 1>(product, table);
  auto& panel = *reinterpret_cast<Panel*>(product.scratch);
  pack_panel(product, Units, panel);
  auto* stored = reinterpret_cast<__m512i*>(product.sums);
  const int64_t apart = product.strip_sums / kStrip;
  for (int row = 0; row < product.rows; ++row, ++stored) {
    uint32_t terms[kDepth];
    const int count = pack_terms<HasSigns>(product, row, table.skipped, panel, terms);
    ByteSums sums[Units][2] = {};
    for (int term = 0; term < count; ++term) {
      const auto* entries = static_cast<const __m512i*>(table.entries) + terms[term] % 256 * 8;
      const size_t first = size_t{terms[term] / 256 % 256} * Units;
      const __m512i sign = splat(HasSigns ? -(terms[term] >> 31) : 0);
#pragma GCC unroll 5
      for (int u = 0; u < Units; ++u) {
        const __m512i operands = panel.operands[first + u];
        // Loading these masks takes as long as computing them, or longer.
        const __mmask64 is_upper = _mm512_movepi8_mask(operands);
        const __mmask64 is_lower = _mm512_testn_epi8_mask(operands, splat(0x80808080));
#pragma GCC unroll 2
        for (int byte = 0; byte < 2; ++byte) {
          const __m512i* e = entries + 4 * byte;
          // Lanes that the first one leaves out keep their index for the second.
          const __m512i bytes =
              HasUpperHalf
                  ? _mm512_mask2_permutex2var_epi8(
                        e[0], _mm512_mask2_permutex2var_epi8(e[2], operands, is_upper, e[3]),
                        is_lower, e[1])
                  : _mm512_permutex2var_epi8(e[0], operands, e[1]);
          sums[u][byte].add(HasSigns ? bytes ^ sign ^ panel.signs[first + u] : bytes);
        }
      }
    }
    product.row_sums[row] += count * table.least;
#pragma GCC unroll 20
    for (int v = 0; v < 4 * Units; ++v) {
      const auto& [low, high] = sums[v / 4];
      stored[v * apart] = _mm512_add_epi32(
          stored[v * apart],
          _mm512_add_epi32(low.quarter(v % 4), _mm512_slli_epi32(high.quarter(v % 4), 8)));
    }
  }
}

void accumulate(const IntegerProduct& product, const IntegerTable& table) {
  const bool has_upper_half = product.panel.range.least < 0;
  if (product.terms.to_signs != 0)
    (has_upper_half ? accumulate_rows<true, true> : accumulate_rows<true, false>)(product, table);
  else
    (has_upper_half ? accumulate_rows<false, true> : accumulate_rows<false, false>)(product, table);
}

}  // namespace

constinit const LookUpKernel kIntegerAvx512{"avx512 integer",
                                            TableForm::byte_planes,
                                            true,
                                            kDepth / kQuad,
                                            kUnit,
                                            kUnit* kUnits,
                                            sizeof(Panel),
                                            0.15F,
                                            0,
                                            4,
                                            0.065F,
                                            accumulate};

}  // namespace approxnn::cpu
