// A factored table's GEMM for AVX2. Multiplying bytes gives 32 products an instruction, but adds
// pairs of them with saturation, so it serves only factors whose bounds rule that out. Others are
// multiplied as 16-bit numbers, 16 at a time.
#include <immintrin.h>

#include "backends/cpu/kernels/factor_kernel.hpp"
#include "backends/cpu/kernels/kernel.hpp"

namespace approxnn::cpu {
namespace {

using Sums = uint32_t __attribute__((vector_size(32)));
using Words = uint16_t __attribute__((vector_size(32)));
using Bytes = uint8_t __attribute__((vector_size(32)));

template <class To, class From>
To as(From vector) {
  return reinterpret_cast<To>(vector);
}

Bytes shuffled(const uint8_t (&table)[16], __m256i places) {
  const __m128i row = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return as<Bytes>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(row), places));
}

// Maps `Count` vectors. A shuffle gives 0 for a negative place, so a code takes the steps up to its
// own group, from group 0 or from group 8.
template <int Count>
[[gnu::always_inline]] inline void map_vectors(const ByteMap& map, const __m256i* codes,
                                               Bytes (&values)[Count]) {
  const __m256i half = _mm256_set1_epi8(15);
  __m256i places[Count];
#pragma GCC unroll 4
  for (int v = 0; v < Count; ++v) {
    const __m256i high = _mm256_srli_epi16(codes[v], 4) & half;
    places[v] = codes[v] & half;
    values[v] = shuffled(map.base, high);
    if (map.groups == 1)
      values[v] += shuffled(map.steps[0], places[v]);
    else
      places[v] |= as<__m256i>(shuffled(map.group, high));
  }
  for (int first = 0; first < map.groups && map.groups > 1; first += 8) {
    __m256i rest[Count];
#pragma GCC unroll 4
    for (int v = 0; v < Count; ++v) rest[v] = places[v] ^ _mm256_set1_epi8(first == 0 ? 0 : -128);
    for (int group = first; group < map.groups && group < first + 8; ++group)
#pragma GCC unroll 4
      for (int v = 0; v < Count; ++v) {
        values[v] += shuffled(map.steps[group], rest[v]);
        rest[v] = _mm256_subs_epi8(rest[v], _mm256_set1_epi8(16));
      }
  }
}

template <int Count>
[[gnu::always_inline]] inline void map_quads(const FactorByte& byte, const uint8_t* codes,
                                             int64_t to_signs, __m256i* __restrict to) {
  Bytes values[Count], negatives[Count];
  map_vectors(byte.maps[0], reinterpret_cast<const __m256i*>(codes), values);
  if (to_signs != 0) {
    map_vectors(byte.maps[1], reinterpret_cast<const __m256i*>(codes), negatives);
#pragma GCC unroll 4
    for (int v = 0; v < Count; ++v)
      values[v] ^= (values[v] ^ negatives[v]) & reinterpret_cast<const Bytes*>(codes + to_signs)[v];
  }
#pragma GCC unroll 4
  for (int v = 0; v < Count; ++v) to[v] = as<__m256i>(values[v]);
}

// The result lies as the codes do.
void map_strip(const FactorByte& byte, const Codes& codes, int strip, int quads,
               __m256i* __restrict to, uint32_t* line_sums) {
  const uint8_t* from = codes.bytes + strip * codes.strip_stride;
  const int64_t to_signs = codes.to_signs;
  for (int quad = 0; quad + 1 < quads; quad += 2)
    map_quads<4>(byte, from + quad * kQuadBytes, to_signs, to + 2 * quad);
  if (quads % 2 == 1)
    map_quads<2>(byte, from + (quads - 1) * kQuadBytes, to_signs, to + 2 * (quads - 1));
  if (byte.alone == 0) return;

  // Two bytes from each of 128 quads fit in 16 bits. Signed bytes are raised by 128 for that.
  static_assert(kMostFactorQuads <= 128);
  const __m256i raise = _mm256_set1_epi8(byte.is_unsigned ? 0 : -128);
  for (int half = 0; half < 2; ++half) {
    Words pairs = {};
#pragma GCC unroll 4
    for (int quad = 0; quad < quads; ++quad)
      pairs += as<Words>(_mm256_maddubs_epi16(to[2 * quad + half] ^ raise, _mm256_set1_epi8(1)));
    const uint32_t raised = byte.is_unsigned ? 0 : 128 * kQuad * quads;
    reinterpret_cast<Sums*>(line_sums)[2 * strip + half] +=
        byte.alone * ((as<Sums>(pairs) & 0xFFFF) + (as<Sums>(pairs) >> 16) - raised);
  }
}

// A quad becomes two steps of [line][2] words: its even bytes, and then its odd ones.
void widen_strip(const FactorBytes& factor, const Codes& codes, int strip, int quads, __m256i* to,
                 __m256i* spare, uint32_t* line_sums) {
  __m256i *low = spare, *high = spare + 2 * quads;
  map_strip(factor.bytes[0], codes, strip, quads, low, line_sums);
  if (factor.count == 2) map_strip(factor.bytes[1], codes, strip, quads, high, line_sums);
  const auto each = [&](const auto& widen) {
    for (int quad = 0; quad < quads; ++quad)
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half)
        widen(2 * quad + half, to[4 * quad + half], to[4 * quad + 2 + half]);
  };
  if (factor.count == 2)  // the low byte is then unsigned
    each([&](int at, __m256i& even, __m256i& odd) {
      const Words a = as<Words>(low[at]), b = as<Words>(high[at]);
      even = as<__m256i>((a & 255) | b << 8), odd = as<__m256i>(a >> 8 | (b & 0xFF00));
    });
  else
    each([&](int at, __m256i& even, __m256i& odd) {
      const __m256i a = low[at];
      even = _mm256_srai_epi16(_mm256_slli_epi16(a, 8), 8), odd = _mm256_srai_epi16(a, 8);
    });
}

// `Rows` lines of a strip of terms with a strip of the panel. A step is 32 bits of each line.
template <int Rows, int Run>
struct Microkernel {
  Sums sums[Rows][2] = {};

  // GCC would reorder these sums, and then run out of registers.
  template <class Vector>
  [[gnu::always_inline]] static void add(Vector& sum, __m256i products) {
    sum += as<Vector>(products);
    asm("" : "+x"(sum));
  }

  template <class Visit>
  [[gnu::always_inline]] static void each(const float* terms, const __m256i* panel, Visit visit) {
    const __m256i halves[] = {panel[0], panel[1]};
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) {
      const __m256i term = _mm256_castps_si256(_mm256_broadcast_ss(terms + row));
      visit(row, 0, term, halves[0]), visit(row, 1, term, halves[1]);
    }
  }

  template <int Steps>
  [[gnu::always_inline]] void add_steps(const float* terms, const __m256i* panel) {
    Words pairs[Rows][2];
#pragma GCC unroll 16
    for (int step = 0; step < Steps; ++step)
      each(terms + step * kStrip, panel + 2 * step, [&](int row, int half, __m256i a, __m256i b) {
        if constexpr (Run == 0) return add(sums[row][half], _mm256_madd_epi16(a, b));
        Words& pair = pairs[row][half];
        if (step == 0) pair = as<Words>(_mm256_maddubs_epi16(a, b));
        if (step > 0) add(pair, _mm256_maddubs_epi16(a, b));
        if (step == Steps - 1)
          add(sums[row][half], _mm256_madd_epi16(as<__m256i>(pair), _mm256_set1_epi16(1)));
      });
  }

  [[gnu::flatten]] static void run(const float* terms, const __m256i* panel, int steps,
                                   uint32_t scale, Sums* stored) {
    constexpr int kSteps = Run == 0 ? 2 : Run, kFewer = Run > 4 ? 4 : 1;
    Microkernel kernel;
    for (; steps >= kSteps; steps -= kSteps, terms += kSteps * kStrip, panel += 2 * kSteps)
      kernel.template add_steps<kSteps>(terms, panel);
    for (; kFewer > 1 && steps >= kFewer;
         steps -= kFewer, terms += kFewer * kStrip, panel += 2 * kFewer)
      kernel.template add_steps<kFewer>(terms, panel);
    for (; steps > 0; --steps, terms += kStrip, panel += 2)
      kernel.template add_steps<1>(terms, panel);
#pragma GCC unroll 8
    for (int v = 0; v < 2 * Rows; ++v) stored[v] += scale * kernel.sums[v / 2][v % 2];
  }
};

template <int Run>
void multiply_strip(const __m256i* terms, int rows, const __m256i* panel, int steps, uint32_t scale,
                    Sums* sums) {
  for (int row = 0; row < rows;) {
    const auto* lines = reinterpret_cast<const float*>(terms + row / kStrip * 2 * steps);
    const bool has_four = row + 4 <= rows;
    (has_four ? Microkernel<4, Run>::run : Microkernel<1, Run>::run)(lines + row % kStrip, panel,
                                                                     steps, scale, sums + 2 * row);
    row += has_four ? 4 : 1;
  }
}

void accumulate_term(const IntegerProduct& product, const KernelTerm& term) {
  const int quads = product.quads, steps = term.run == 0 ? 2 * quads : quads;
  auto* spare = reinterpret_cast<__m256i*>(product.scratch);
  __m256i *panel = spare + 4 * quads, *terms = panel + 2 * steps;
  const auto prepare = [&](const FactorBytes& factor, const Codes& codes, int strip, __m256i* to,
                           uint32_t* line_sums) {
    if (term.scale == 0 && factor.bytes[0].alone == 0) return;
    if (term.run == 0) return widen_strip(factor, codes, strip, quads, to, spare, line_sums);
    map_strip(factor.bytes[0], codes, strip, quads, to, line_sums);
  };
  const auto multiply = term.run == 0            ? multiply_strip<0>
                        : term.run < 2           ? multiply_strip<1>
                        : term.run < 4           ? multiply_strip<2>
                        : term.run < kLongestRun ? multiply_strip<4>
                                                 : multiply_strip<kLongestRun>;
  for (int strip = 0; strip * kStrip < product.rows; ++strip)
    prepare(term.of_terms, product.terms, strip, terms + strip * 2 * steps, product.row_sums);
  for (int strip = 0; strip * kStrip < product.columns; ++strip) {
    prepare(term.of_panel, product.panel, strip, panel, product.column_sums);
    if (term.scale != 0)
      multiply(terms, product.rows, panel, steps, term.scale,
               reinterpret_cast<Sums*>(product.sums + strip * product.strip_sums));
  }
}

double mapping_cost(const FactorBytes& factor) {
  double cost = 0;
  for (int i = 0; i < factor.count; ++i) {
    for (const ByteMap& map : factor.bytes[i].maps)
      cost += map.groups <= 1 ? 0.07 * map.groups : 0.08 + 0.028 * map.groups;
    cost += factor.bytes[i].alone != 0 ? 0.03 : 0;
  }
  return cost;
}

TileCosts costs_of(const KernelTerm& term) {
  const double widening = term.run == 0 ? 0.07 : 0;
  const int run = term.run < kLongestRun ? term.run : kLongestRun;
  return {mapping_cost(term.of_terms) + widening, mapping_cost(term.of_panel) + widening,
          run < 2 ? 0.034 : 0.017 + 0.018 / run, 0.4, 150};
}

}  // namespace

constinit const FactorKernel kFactorsAvx2{"avx2 factored integer", true, kMostFactorQuads / 2,
                                          costs_of, accumulate_term};

void map_lines_avx2(const Codes& codes, int lines, int quads, const FactorByte& byte, uint8_t* to,
                    uint32_t* line_sums) {
  __m256i mapped[2 * kMostFactorQuads];
  for (int strip = 0; strip * kStrip < lines; ++strip) {
    map_strip(byte, codes, strip, quads, mapped, line_sums);
    transpose_avx2({reinterpret_cast<const float*>(mapped), kStrip, quads, kStrip},
                   reinterpret_cast<float*>(to + strip * quads * kQuadBytes), quads);
  }
}

void add_scaled_avx2(const IntegerProduct& product, uint32_t scale, const int32_t* products) {
  const int64_t rows = product.rows, strips = (product.columns + kStrip - 1) / kStrip;
  const auto* from = reinterpret_cast<const Sums*>(products);
  for (int64_t strip = 0; strip < strips; ++strip) {
    auto* sums = reinterpret_cast<Sums*>(product.sums + strip * product.strip_sums);
    for (int64_t row = 0; row < rows; ++row, sums += 2) {
      sums[0] += scale * from[2 * (row * strips + strip)];
      sums[1] += scale * from[2 * (row * strips + strip) + 1];
    }
  }
}

}  // namespace approxnn::cpu
