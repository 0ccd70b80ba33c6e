// A factored table's GEMM for AVX-512 with VBMI and VNNI. Two permutations map 64 codes to a byte
// of their factor, and the result already lies as a dot product wants it. So unlike a library's
// GEMM, this needs no second packing, which matters most where one side is short.
#include <immintrin.h>

#include "backends/cpu/kernels/factor_kernel.hpp"

namespace approxnn::cpu {
namespace {

// With __m512i, GCC keeps each sum in two registers, one of either type.
using Sums = uint32_t __attribute__((vector_size(64), may_alias));
using Words = int16_t __attribute__((vector_size(64)));

template <class To, class From>
To as(From vector) {
  return reinterpret_cast<To>(vector);
}

class Mapping {
 public:
  explicit Mapping(const ByteMap& map) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) quarters_[i] = _mm512_loadu_si512(map.values + 64 * i);
  }

  [[gnu::always_inline]] __m512i operator()(__m512i codes) const {
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(codes),
                                  _mm512_permutex2var_epi8(quarters_[0], codes, quarters_[1]),
                                  _mm512_permutex2var_epi8(quarters_[2], codes, quarters_[3]));
  }

 private:
  __m512i quarters_[4];
};

// Writes each quad to every `stride`th vector of `to`.
template <bool HasSigns>
void map_quads(const FactorByte& byte, const Codes& codes, int strip, int quads, __m512i* to,
               int stride, uint32_t* line_sums) {
  const uint8_t* from = codes.bytes + strip * codes.strip_stride;
  const int64_t to_signs = codes.to_signs, to_next_strip = codes.strip_stride;
  const Mapping positive(byte.maps[0]), negative(byte.maps[1]);
  const __m512i ones = _mm512_set1_epi32(0x01010101);
  const __m512i raise = _mm512_set1_epi32(byte.is_unsigned ? 0 : static_cast<int>(0x80808080));
  __m512i sums = {};  // of the bytes, with signed ones raised by 128
  for (int quad = 0; quad < quads; ++quad, from += kQuadBytes, to += stride) {
    __builtin_prefetch(from + to_next_strip);
    const __m512i indices = *reinterpret_cast<const __m512i*>(from);
    __m512i values = positive(indices);
    if constexpr (HasSigns)
      values ^= (values ^ negative(indices)) & *reinterpret_cast<const __m512i*>(from + to_signs);
    *to = values;
    sums = _mm512_dpbusd_epi32(sums, values ^ raise, ones);
  }
  const uint32_t raised = byte.is_unsigned ? 0 : 128 * kQuad * quads;
  reinterpret_cast<Sums*>(line_sums)[strip] += byte.alone * (as<Sums>(sums) - raised);
}

// A *step* is 32 bits of each line. A quad is one step of bytes, or two of words: its even bytes,
// and then its odd ones.
void map_strip(const FactorBytes& factor, bool as_words, const Codes& codes, int strip, int quads,
               __m512i* to, uint32_t* line_sums) {
  const auto map = codes.to_signs != 0 ? map_quads<true> : map_quads<false>;
  for (int i = 0; i < factor.count; ++i)
    map(factor.bytes[i], codes, strip, quads, to + i, as_words ? 2 : 1, line_sums);
  for (int quad = 0; as_words && quad < quads; ++quad, to += 2) {
    const auto low = as<Words>(to[0]);
    if (factor.count == 1) {
      to[0] = as<__m512i>(low << 8 >> 8), to[1] = as<__m512i>(low >> 8);
    } else {
      const auto high = as<Words>(to[1]);
      to[0] = as<__m512i>((low & 255) | high << 8);
      to[1] = as<__m512i>((low >> 8 & 255) | (high & -256));
    }
  }
}

constexpr int kStrips = 4;

struct StripsProduct {
  const __m512i *terms, *panel;  // [strip][step]
  int rows, steps;
  uint32_t scale;
  Sums* sums;
  int64_t strip_sums;  // in vectors
};

template <bool AsWords, int Strips, int Rows>
[[gnu::noinline]] void multiply_rows(const StripsProduct& product, int first) {
  const int64_t steps = product.steps;
  const auto* terms = reinterpret_cast<const float*>(product.terms + first / kStrip * steps);
  terms += first % kStrip;
  const __m512i* panel = product.panel;
  Sums sums[Rows][Strips] = {};
  for (const __m512i* end = panel + steps; panel != end; ++panel, terms += kStrip) {
    __m512i columns[Strips];
#pragma GCC unroll 4
    for (int s = 0; s < Strips; ++s) columns[s] = panel[s * steps];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const __m512i term = _mm512_castps_si512(_mm512_set1_ps(terms[row]));
#pragma GCC unroll 4
      for (int s = 0; s < Strips; ++s) {
        const auto sum = as<__m512i>(sums[row][s]);
        sums[row][s] = as<Sums>(AsWords ? _mm512_dpwssd_epi32(sum, term, columns[s])
                                        : _mm512_dpbusd_epi32(sum, term, columns[s]));
      }
    }
  }
  Sums* const stored = product.sums + first;
  const int64_t apart = product.strip_sums;
  const uint32_t scale = product.scale;
#pragma GCC unroll 4
  for (int s = 0; s < Strips; ++s)
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) stored[s * apart + row] += scale * sums[row][s];
}

template <bool AsWords, int Strips = kStrips>
void multiply_strips(const StripsProduct& product, int strips) {
  if constexpr (Strips > 1)
    if (strips < Strips) return multiply_strips<AsWords, Strips - 1>(product, strips);
  constexpr int kRows = Strips > 2 ? 4 : 8;  // enough sums to hide the latency
  int row = 0;
  for (; row + kRows <= product.rows; row += kRows)
    multiply_rows<AsWords, Strips, kRows>(product, row);
  for (; row < product.rows; ++row) multiply_rows<AsWords, Strips, 1>(product, row);
}

void accumulate_term(const IntegerProduct& product, const KernelTerm& term) {
  const bool as_words = term.run == 0;
  const int quads = product.quads, steps = as_words ? 2 * quads : quads;
  const int strips = (product.columns + kStrip - 1) / kStrip;
  auto* panel = reinterpret_cast<__m512i*>(product.scratch);
  __m512i* terms = panel + kStrips * steps;
  if (term.scale != 0 || term.of_terms.bytes[0].alone != 0)
    for (int strip = 0; strip * kStrip < product.rows; ++strip)
      map_strip(term.of_terms, as_words, product.terms, strip, quads, terms + strip * steps,
                product.row_sums);
  if (term.scale == 0 && term.of_panel.bytes[0].alone == 0) return;
  for (int first = 0; first < strips; first += kStrips) {
    for (int strip = first; strip < strips && strip < first + kStrips; ++strip)
      map_strip(term.of_panel, as_words, product.panel, strip, quads,
                panel + (strip - first) * steps, product.column_sums);
    if (term.scale == 0) continue;
    (as_words ? multiply_strips<true>
              : multiply_strips<false>)({terms, panel, product.rows, steps, term.scale,
                                         reinterpret_cast<Sums*>(product.sums +
                                                                 first * product.strip_sums),
                                         product.strip_sums / kStrip},
                                        strips - first);
  }
}

double mapping_cost(const FactorBytes& factor, bool as_words) {
  return factor.count * (factor.bytes[0].maps[1].groups > 0 ? 0.07 : 0.04) + (as_words ? 0.04 : 0);
}

TileCosts costs_of(const KernelTerm& term) {
  const bool as_words = term.run == 0;
  return {mapping_cost(term.of_terms, as_words), mapping_cost(term.of_panel, as_words),
          as_words ? 0.0165 : 0.0083, 0.1, 150};
}

}  // namespace

constinit const FactorKernel kFactorsAvx512{"avx512 factored integer", false, kMostFactorQuads,
                                            costs_of, accumulate_term};

}  // namespace approxnn::cpu
