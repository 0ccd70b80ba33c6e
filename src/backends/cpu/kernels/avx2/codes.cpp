// Turns operands into codes, and stores sums, whichever way they lie.
#include "backends/cpu/kernels/avx2/machine.hpp"
#include "backends/cpu/kernels/factor_kernel.hpp"
#include "backends/cpu/kernels/store_sums.hpp"
#include "core/rules/integer.hpp"

namespace approxnn::cpu {
namespace {

// Of up to 8 operands, in the lowest bits of each lane.
__m256i indices_of(const float* operands, int count) {
  const __m256 values = _mm256_castsi256_ps(load_first(operands, count));
  return _mm256_castps_si256(values + _mm256_set1_ps(rules::kRounder));
}

template <bool HasSigns>
class Packer {
 public:
  Packer(int bits, const Codes& to) : to_(to), mask_(splat((HasSigns ? 511 : (1 << bits) - 1))) {}

  // Four rows of 8 lines are half a quad.
  void lines_adjacent(const OperandLines from) {
    const __m256i mask = mask_ | _mm256_slli_epi32(mask_, 16), low = splat(0x00FF00FF);
    for (int64_t k = 0; k < from.depth; k += kQuad) {
      const float* rows[kQuad];
      for (int i = 0; i < kQuad; ++i)
        rows[i] = from.data + (k + i < from.depth ? k + i : k) * from.depth_stride;
      const int64_t left = from.depth - k;
      const __m256i even_mask = mask & splat(left > 2 ? ~0U : 0xFFFF);
      const __m256i odd_mask = mask & splat(left > 3 ? ~0U : left > 1 ? 0xFFFF : 0);
      uint8_t* quad = to_.bytes + k * kStrip;
      const auto half = [&](int line, int count, uint8_t* to) {
        const auto pair = [&](int i) {
          const __m256i later = _mm256_slli_epi32(indices_of(rows[i + 2] + line, count), 16);
          return _mm256_blend_epi16(indices_of(rows[i] + line, count), later, 0xAA);
        };
        const __m256i even = pair(0) & even_mask, odd = pair(1) & odd_mask;
        finish((HasSigns ? even & low : even) | _mm256_slli_epi16(odd, 8),
               _mm256_srli_epi16(even, 8) | _mm256_andnot_si256(low, odd),
               [&](int64_t plane, __m256i bytes) {
                 _mm256_store_si256(reinterpret_cast<__m256i*>(to + plane), bytes);
               });
      };
      int line = 0;
      for (; line + kStrip <= from.lines; line += kStrip, quad += to_.strip_stride)
        half(line, 8, quad), half(line + 8, 8, quad + 32);
      if (line < from.lines)
        half(line, from.lines - line, quad), half(line + 8, from.lines - line - 8, quad + 32);
    }
  }

  // Four lines of 8 steps are a quarter of two quads.
  void depth_adjacent(const OperandLines from) {
    for (int line = 0; line < from.lines || line % kStrip != 0; line += 4) {
      const float* lines[4];
      __m256i masks[4];
      for (int i = 0; i < 4; ++i) {
        lines[i] = from.data + (line + i < from.lines ? line + i : 0) * from.line_stride;
        masks[i] = line + i < from.lines ? mask_ : splat(0);
      }
      uint8_t* quarter = to_.bytes + line / kStrip * to_.strip_stride + line % kStrip * kQuad;
      const auto step = [&](int64_t k, int count) {
        const auto pair = [&](int i) {
          return _mm256_packus_epi32(indices_of(lines[i] + k, count) & masks[i],
                                     indices_of(lines[i + 1] + k, count) & masks[i + 1]);
        };
        const __m256i a = pair(0), b = pair(2), low = splat(HasSigns ? 0x00FF00FF : ~0U);
        finish(_mm256_packus_epi16(a & low, b & low),
               _mm256_packus_epi16(_mm256_srli_epi16(a, 8), _mm256_srli_epi16(b, 8)),
               [&](int64_t plane, __m256i bytes) {
                 auto* to = reinterpret_cast<__m128i*>(quarter + k * kStrip + plane);
                 to[0] = _mm256_castsi256_si128(bytes);
                 if (count > kQuad) to[kQuadBytes / 16] = _mm256_extracti128_si256(bytes, 1);
               });
      };
      int64_t k = 0;
      for (; k + 8 <= from.depth; k += 8) step(k, 8);
      if (k < from.depth) step(k, static_cast<int>(from.depth - k));
    }
  }

  CodeRange range() const {
    int8_t lows[32], highs[32];
    memcpy(lows, &least_, sizeof lows);
    memcpy(highs, &most_, sizeof highs);
    int8_t least = 0, most = 0;
    for (int i = 0; i < 32; ++i) {
      least = lows[i] < least ? lows[i] : least;
      most = highs[i] > most ? highs[i] : most;
    }
    return {least, most};
  }

 private:
  template <class Store>
  [[gnu::always_inline]] void finish(__m256i bytes, __m256i ninth_bits, const Store& store) {
    if constexpr (HasSigns) {
      const __m256i signs = _mm256_sub_epi8(splat(0), ninth_bits);
      bytes = _mm256_sub_epi8(bytes ^ signs, signs);
      store(to_.to_signs, signs);
    }
    least_ = _mm256_min_epi8(least_, bytes), most_ = _mm256_max_epi8(most_, bytes);
    store(0, bytes);
  }

  Codes to_;
  __m256i mask_, least_ = splat(0), most_ = splat(0);
};

template <bool HasSigns>
[[gnu::flatten]] CodeRange pack_codes(const OperandLines& from, int bits, const Codes& to) {
  Packer<HasSigns> packer(bits, to);
  const bool is_along_depth = from.depth_stride == 1 && (from.line_stride != 1 || from.depth > 1);
  is_along_depth ? packer.depth_adjacent(from) : packer.lines_adjacent(from);
  return packer.range();
}

CodeRange pack_codes(const OperandLines& from, int bits, const Codes& to) {
  return bits > 8 ? pack_codes<true>(from, bits, to) : pack_codes<false>(from, bits, to);
}

}  // namespace

constinit const IntegerKernels kIntegersAvx2{pack_codes, store_sums<transpose_avx2>, &kIntegerAvx2,
                                             &kWideIntegerAvx2, &kFactorsAvx2};

}  // namespace approxnn::cpu
