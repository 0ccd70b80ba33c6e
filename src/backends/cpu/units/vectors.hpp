// The vectors of one build of the kernels, in GCC's notation, which every target has.
#pragma once

#ifdef __FMA__
#include <immintrin.h>
#endif

#include <utility>

#include "backends/cpu/units/kernels.hpp"

#define APPROXNN_INLINE [[gnu::always_inline]] inline

namespace approxnn::cpu {
namespace {

constexpr int kLanes = APPROXNN_UNIT_LANES, kVectors = 2, kWidth = kVectors * kLanes;

using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Longs = uint64_t __attribute__((vector_size(4 * kLanes)));
using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));
using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));

template <class Vector>
APPROXNN_INLINE Vector load(const void* from) {
  Vector vector;
  memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
APPROXNN_INLINE void store(void* to, Vector vector) {
  memcpy(to, &vector, sizeof vector);
}

template <class To, class From>
APPROXNN_INLINE To as(From vector) {
  return __builtin_bit_cast(To, vector);
}

APPROXNN_INLINE Words splat(uint32_t word) { return Words{} + word; }
APPROXNN_INLINE Floats splat(float value) { return as<Floats>(splat(rules::bits_of(value))); }

template <class Word>
APPROXNN_INLINE Words by_lane(const Word& word_of) {
  return [&]<size_t... Lane>(std::index_sequence<Lane...>) __attribute__((always_inline)) {
    return Words{static_cast<uint32_t>(word_of(Lane))...};
  }
  (std::make_index_sequence<kLanes>());
}

template <class Vector>
APPROXNN_INLINE Vector lesser(Vector a, Vector b) {
  return a < b ? a : b;
}

template <class Vector>
APPROXNN_INLINE Vector greater(Vector a, Vector b) {
  return a > b ? a : b;
}

// What that notation cannot say, or not so that compilers find the instruction:
// - `fused` is a * b + c and `negated` is -(a * b) - c, for exact products, so fusing is optional.
// - `low_product` multiplies the low halves of each lane.
// - `quads` takes four entries from every fourth line.
#if defined(__AVX512F__) && APPROXNN_UNIT_LANES == 16
APPROXNN_INLINE Floats fused(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
APPROXNN_INLINE Floats negated(Floats a, Floats b, Floats c) { return _mm512_fnmsub_ps(a, b, c); }
APPROXNN_INLINE Longs low_product(Longs a, Longs b) {
  return as<Longs>(_mm512_mul_epu32(as<__m512i>(a), as<__m512i>(b)));
}
APPROXNN_INLINE Ints quads(const int32_t* const* lines, int64_t at) {
  __m512i all = _mm512_castsi128_si512(load<__m128i>(lines[0] + at));
  all = _mm512_inserti32x4(all, load<__m128i>(lines[4] + at), 1);
  all = _mm512_inserti32x4(all, load<__m128i>(lines[8] + at), 2);
  return as<Ints>(_mm512_inserti32x4(all, load<__m128i>(lines[12] + at), 3));
}
#elif defined(__FMA__) && APPROXNN_UNIT_LANES == 8
APPROXNN_INLINE Floats fused(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
APPROXNN_INLINE Floats negated(Floats a, Floats b, Floats c) { return _mm256_fnmsub_ps(a, b, c); }
APPROXNN_INLINE Longs low_product(Longs a, Longs b) {
  return as<Longs>(_mm256_mul_epu32(as<__m256i>(a), as<__m256i>(b)));
}
APPROXNN_INLINE Ints quads(const int32_t* const* lines, int64_t at) {
  return as<Ints>(_mm256_set_m128i(load<__m128i>(lines[4] + at), load<__m128i>(lines[0] + at)));
}
#else
APPROXNN_INLINE Floats fused(Floats a, Floats b, Floats c) { return a * b + c; }
APPROXNN_INLINE Floats negated(Floats a, Floats b, Floats c) { return -c - a * b; }
APPROXNN_INLINE Longs low_product(Longs a, Longs b) { return (a & ~0U) * (b & ~0U); }
APPROXNN_INLINE Ints quads(const int32_t* const* lines, int64_t at) {
  int32_t all[kLanes];
  for (int lane = 0; lane < kLanes; lane += 4) memcpy(all + lane, lines[lane] + at, 16);
  return load<Ints>(all);
}
#endif

// Taking 16 lanes apart is slower than a gather, and taking 8 apart is quicker.
APPROXNN_INLINE Words gathered(const int32_t* table, Words index) {
#if defined(__AVX512F__) && APPROXNN_UNIT_LANES == 16
  return as<Words>(_mm512_i32gather_epi32(as<__m512i>(index), table, 4));
#else
  return by_lane([&](int lane) { return table[index[lane]]; });
#endif
}

APPROXNN_INLINE Words permuted(Words table, Words index) {
#ifdef __clang__
  return by_lane([&](int lane) { return table[index[lane]]; });
#else
  return __builtin_shuffle(table, index);
#endif
}

// a & (b | kept)
APPROXNN_INLINE Words masked(Words a, Words b, uint32_t kept) {
#if defined(__AVX512F__) && APPROXNN_UNIT_LANES == 16
  return as<Words>(
      _mm512_ternarylogic_epi32(as<__m512i>(a), as<__m512i>(b), as<__m512i>(splat(kept)), 0xE0));
#else
  return a & (b | kept);
#endif
}

// total + a * b for the upper bfloat16 of each word, and then for the lower. In assembly, so that
// no compiler flag lets other code need the instruction.
APPROXNN_INLINE Floats dot_product(Words a, Words b, Floats total) {
#if defined(__AVX512F__) && APPROXNN_UNIT_LANES == 16
  asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
  return total;
#else
  total = fused(as<Floats>(a & ~0xFFFFU), as<Floats>(b & ~0xFFFFU), total);
  return fused(as<Floats>(a << 16), as<Floats>(b << 16), total);
#endif
}

// Calls body(row, vector) for a block of outputs, unrolled so that arrays of them are registers.
template <int Rows, class Body>
APPROXNN_INLINE void for_block(const Body& body) {
  APPROXNN_UNROLL
  for (int row = 0; row < Rows; ++row) {
    APPROXNN_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) body(row, vector);
  }
}

template <class T>
APPROXNN_INLINE const T* listed_terms(const Run& run, int row, int step) {
  return static_cast<const T*>(run.terms) + int64_t{step} * run.step_stride +
         run.places[int64_t{row} * kLineStride + step];
}

APPROXNN_INLINE float listed_scale(const Run& run, int row, int step) {
  return run.scales[int64_t{row} * run.scale_stride + step];
}

}  // namespace
}  // namespace approxnn::cpu
