// The AVX2 table kernels assemble products as bfloat16, which holds them exactly.
#pragma once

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

}  // namespace
}  // namespace approxnn::cpu
