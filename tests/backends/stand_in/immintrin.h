// The AVX-512 intrinsics that the kernels use, in plain C++, so that any x86 processor with AVX2
// tests those kernels. Names and meanings are Intel's.
#pragma once

#include <emmintrin.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

using __m512i = long long __attribute__((vector_size(64), may_alias));
using __m512 = float __attribute__((vector_size(64), may_alias));
using __m512bh = short __attribute__((vector_size(64), may_alias));
using __mmask16 = uint16_t;
using __mmask64 = uint64_t;
enum : uint8_t { _MM_FROUND_TO_ZERO = 3, _MM_FROUND_NO_EXC = 8 };

namespace {

template <class T>
struct Lanes {
  static constexpr int kCount = 64 / sizeof(T);
  T values[kCount];

  template <class Vector>
  Lanes(const Vector& vector) {
    std::memcpy(values, &vector, 64);
  }
  T operator[](int i) const { return values[i]; }
};
using Bytes8 = const Lanes<uint8_t>&;
using Words16 = const Lanes<uint16_t>&;
using Words32 = const Lanes<uint32_t>&;
using Floats32 = const Lanes<float>&;

// Never inlined, since the kernels unroll their loops twenty times.
template <class T, class Vector = __m512i, class Lane>
[[gnu::noinline]] Vector each(const Lane& lane) {
  T values[Lanes<T>::kCount];
  for (int i = 0; i < Lanes<T>::kCount; ++i) values[i] = static_cast<T>(lane(i));
  Vector vector;
  std::memcpy(&vector, values, 64);
  return vector;
}

template <int Count, class Lane>
[[gnu::noinline]] uint64_t mask_of(const Lane& lane) {
  uint64_t mask = 0;
  for (int i = 0; i < Count; ++i) mask |= (lane(i) ? uint64_t{1} : 0) << i;
  return mask;
}

inline bool has(uint64_t mask, int lane) { return (mask >> lane & 1) != 0; }

template <class T>
T either(const Lanes<T>& low, unsigned index, const Lanes<T>& high) {
  return (index & Lanes<T>::kCount ? high : low)[index % Lanes<T>::kCount];
}

inline uint32_t by_truth(uint32_t a, uint32_t b, uint32_t c, int truth) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row)
    if (has(truth, row)) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

template <class A, class B>
uint32_t dot(const Lanes<A>& a, const Lanes<B>& b, int first, int count) {
  uint32_t sum = 0;
  for (int i = first; i < first + count; ++i) sum += a[i] * b[i];
  return sum;
}

// Lane i of the result is RESULT.
#define LANEWISE(T, NAME, RESULT, ...)                              \
  [[gnu::noinline]] inline __m512i _mm512_##NAME(__VA_ARGS__) {     \
    return each<T>([&]([[maybe_unused]] int i) { return RESULT; }); \
  }

LANEWISE(uint32_t, set1_epi32, word, int word)
LANEWISE(uint32_t, setr4_epi32,
         (i % 4 == 0   ? a
          : i % 4 == 1 ? b
          : i % 4 == 2 ? c
                       : d),
         int a, int b, int c, int d)
LANEWISE(uint32_t, maskz_loadu_epi32, has(k, i) ? __builtin_bit_cast(uint32_t, from[i]) : 0,
         __mmask16 k, const float* from)
LANEWISE(uint32_t, add_epi32, a[i] + b[i], Words32 a, Words32 b)
LANEWISE(uint32_t, sub_epi32, a[i] - b[i], Words32 a, Words32 b)
LANEWISE(uint32_t, mullo_epi32, a[i] * b[i], Words32 a, Words32 b)
LANEWISE(uint32_t, maskz_add_epi32, has(k, i) ? a[i] + b[i] : 0, __mmask16 k, Words32 a, Words32 b)
LANEWISE(uint32_t, min_epu32, std::min(a[i], b[i]), Words32 a, Words32 b)
LANEWISE(uint32_t, max_epu32, std::max(a[i], b[i]), Words32 a, Words32 b)
LANEWISE(uint32_t, slli_epi32, a[i] << count, Words32 a, int count)
LANEWISE(uint32_t, srli_epi32, a[i] >> count, Words32 a, int count)
LANEWISE(uint32_t, sllv_epi32, counts[i] < 32 ? a[i] << counts[i] : 0, Words32 a, Words32 counts)
LANEWISE(uint32_t, srlv_epi32, counts[i] < 32 ? a[i] >> counts[i] : 0, Words32 a, Words32 counts)
LANEWISE(uint32_t, permutex2var_epi32, either(a, at[i], b), Words32 a, Words32 at, Words32 b)
LANEWISE(uint32_t, ternarylogic_epi32, by_truth(a[i], b[i], c[i], truth), Words32 a, Words32 b,
         Words32 c, int truth)
LANEWISE(uint32_t, dpbusd_epi32, sums[i] + dot(a, b, 4 * i, 4), Words32 sums, Bytes8 a,
         const Lanes<int8_t>& b)
LANEWISE(uint32_t, dpwssd_epi32, sums[i] + dot(a, b, 2 * i, 2), Words32 sums,
         const Lanes<int16_t>& a, const Lanes<int16_t>& b)
LANEWISE(uint32_t, shuffle_i32x4, (i < 8 ? a : b)[(parts >> i / 4 * 2 & 3) * 4 + i % 4], Words32 a,
         Words32 b, int parts)
LANEWISE(uint16_t, mulhi_epu16, uint32_t{a[i]} * b[i] >> 16, Words16 a, Words16 b)
LANEWISE(uint16_t, sub_epi16, a[i] - b[i], Words16 a, Words16 b)
LANEWISE(uint16_t, subs_epu16, std::max(a[i] - b[i], 0), Words16 a, Words16 b)
LANEWISE(uint16_t, maskz_add_epi16, has(k, i) ? a[i] + b[i] : 0, uint32_t k, Words16 a, Words16 b)
LANEWISE(uint16_t, min_epu16, std::min(a[i], b[i]), Words16 a, Words16 b)
LANEWISE(uint16_t, max_epu16, std::max(a[i], b[i]), Words16 a, Words16 b)
LANEWISE(uint16_t, slli_epi16, a[i] << count, Words16 a, int count)
LANEWISE(uint16_t, srli_epi16, a[i] >> count, Words16 a, int count)
LANEWISE(uint16_t, mask_blend_epi16, has(k, i) ? b[i] : a[i], uint32_t k, Words16 a, Words16 b)
LANEWISE(uint16_t, permutex2var_epi16, either(a, at[i], b), Words16 a, Words16 at, Words16 b)
LANEWISE(uint8_t, mask_blend_epi8, has(k, i) ? b[i] : a[i], __mmask64 k, Bytes8 a, Bytes8 b)
LANEWISE(uint8_t, permutex2var_epi8, either(a, at[i], b), Bytes8 a, Bytes8 at, Bytes8 b)
LANEWISE(uint8_t, maskz_permutex2var_epi8, has(k, i) ? either(a, at[i], b) : 0, __mmask64 k,
         Bytes8 a, Bytes8 at, Bytes8 b)
LANEWISE(uint8_t, mask2_permutex2var_epi8, has(k, i) ? either(a, at[i], b) : at[i], Bytes8 a,
         Bytes8 at, __mmask64 k, Bytes8 b)
// These work within each 128 bits.
LANEWISE(uint8_t, shuffle_epi8, at[i] < 128 ? a[i / 16 * 16 + at[i] % 16] : 0, Bytes8 a, Bytes8 at)
LANEWISE(uint32_t, unpacklo_epi32, (i % 2 == 0 ? a : b)[i / 4 * 4 + i % 4 / 2], Words32 a,
         Words32 b)
LANEWISE(uint32_t, unpackhi_epi32, (i % 2 == 0 ? a : b)[i / 4 * 4 + i % 4 / 2 + 2], Words32 a,
         Words32 b)
LANEWISE(uint16_t, unpacklo_epi16, (i % 2 == 0 ? a : b)[i / 8 * 8 + i % 8 / 2], Words16 a,
         Words16 b)
LANEWISE(uint16_t, unpackhi_epi16, (i % 2 == 0 ? a : b)[i / 8 * 8 + i % 8 / 2 + 4], Words16 a,
         Words16 b)
LANEWISE(uint16_t, packus_epi32,
         std::clamp<int32_t>((i % 8 < 4 ? a : b)[i / 8 * 4 + i % 4], 0, 65535), Words32 a,
         Words32 b)
#undef LANEWISE

template <class... Words>
__m512i _mm512_setr_epi32(Words... words) {
  const int values[16] = {words...};
  return each<uint32_t>([&](int i) { return values[i]; });
}

inline __m512i _mm512_maskz_compress_epi32(__mmask16 k, Words32 a) {
  return each<uint32_t>([&, left = unsigned{k}](int i) {
    unsigned rest = left;
    for (int skipped = 0; skipped < i; ++skipped) rest &= rest - 1;
    return rest != 0 ? a[__builtin_ctz(rest)] : 0;
  });
}

inline __m512i _mm512_cvtepu8_epi32(__m128i a) {
  return each<uint32_t>([&](int i) { return a[i / 8] >> i % 8 * 8 & 255; });
}

inline __m512i _mm512_loadu_si512(const void* from) {
  __m512i a;
  std::memcpy(&a, from, 64);
  return a;
}
inline void _mm512_mask_storeu_epi32(void* to, __mmask16 k, Words32 a) {
  for (int i = 0; i < 16; ++i)
    if (has(k, i)) std::memcpy(static_cast<char*>(to) + 4 * i, &a.values[i], 4);
}
inline void _mm512_storeu_si512(void* to, __m512i a) { std::memcpy(to, &a, 64); }
inline uint32_t _mm512_reduce_min_epu32(Words32 a) { return std::ranges::min(a.values); }
inline uint32_t _mm512_reduce_max_epu32(Words32 a) { return std::ranges::max(a.values); }
inline __mmask64 _mm512_movepi8_mask(Bytes8 a) {
  return mask_of<64>([&](int i) { return a[i] >= 128; });
}
inline __mmask64 _mm512_testn_epi8_mask(Bytes8 a, Bytes8 b) {
  return mask_of<64>([&](int i) { return (a[i] & b[i]) == 0; });
}
inline uint32_t _mm512_test_epi16_mask(Words16 a, Words16 b) {
  return mask_of<32>([&](int i) { return (a[i] & b[i]) != 0; });
}
inline __mmask16 _mm512_test_epi32_mask(Words32 a, Words32 b) {
  return mask_of<16>([&](int i) { return (a[i] & b[i]) != 0; });
}

inline __m512i _mm512_castps_si512(__m512 a) { return reinterpret_cast<__m512i>(a); }
inline __m512 _mm512_castsi512_ps(__m512i a) { return reinterpret_cast<__m512>(a); }
inline __m512 _mm512_add_ps(__m512 a, __m512 b) { return a + b; }
inline __m512 _mm512_set1_ps(float value) {
  return each<float, __m512>([&](int) { return value; });
}
inline __m512 _mm512_permutex2var_ps(Floats32 a, Words32 at, Floats32 b) {
  return each<float, __m512>([&](int i) { return either(a, at[i], b); });
}
inline __m512 _mm512_fmadd_ps(Floats32 a, Floats32 b, Floats32 c) {
  return each<float, __m512>([&](int i) { return std::fma(a[i], b[i], c[i]); });
}

// Toward zero. A double holds the whole product.
inline __m512 _mm512_mul_round_ps(Floats32 a, Floats32 b, int /*rounding*/) {
  return each<float, __m512>([&](int i) {
    const uint64_t whole = __builtin_bit_cast(uint64_t, static_cast<double>(a[i]) * b[i]);
    return __builtin_bit_cast(double, whole >> 29 << 29);
  });
}

// The odd word's product is added first.
inline __m512 _mm512_dpbf16_ps(Floats32 sums, Words32 a, Words32 b) {
  const auto odd = [](uint32_t pair) { return __builtin_bit_cast(float, pair & 0xFFFF0000); };
  return each<float, __m512>([&](int i) {
    return std::fma(odd(a[i] << 16), odd(b[i] << 16), std::fma(odd(a[i]), odd(b[i]), sums[i]));
  });
}

}  // namespace
