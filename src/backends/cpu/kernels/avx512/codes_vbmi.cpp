// Turns operands into codes, and stores sums, whichever way they lie.
#include "backends/cpu/kernels/avx512/machine.hpp"
#include "backends/cpu/kernels/factor_kernel.hpp"
#include "backends/cpu/kernels/store_sums.hpp"
#include "core/rules/integer.hpp"

namespace approxnn::cpu {
namespace {

using Bytes = int8_t __attribute__((vector_size(64)));

// Of up to 16 operands, in the lowest bits of each lane.
__m512i indices_of(const float* operands, int64_t count) {
  const __m512i words = load_first(operands, count < 16 ? static_cast<int>(count) : 16);
  return _mm512_castps_si512(_mm512_castsi512_ps(words) + rules::kRounder);
}

template <bool HasSigns>
class Packer {
 public:
  Packer(int bits, const Codes& to)
      : to_(to), mask_(splat(HasSigns ? ~0U : ((1U << bits) - 1) * 0x01010101)) {}

  // Four rows of 16 lines are a quad.
  void lines_adjacent(const OperandLines from) {
    // In each lane, the lowest bytes of that lane of two vectors, twice.
    const __m512i places =
        _mm512_add_epi32(_mm512_mullo_epi32(lane_numbers(), splat(0x04040404)), splat(0x40004000));
    for (int64_t k = 0; k < from.depth; k += kQuad) {
      const float* values = from.data + k * from.depth_stride;
      uint8_t* quad = to_.bytes + k * kStrip;
      const auto step = [&](int line, int lines, int64_t steps) {
        __m512i rows[kQuad];
#pragma GCC unroll 4
        for (int i = 0; i < kQuad; ++i)
          rows[i] = i < steps ? indices_of(values + i * from.depth_stride + line, lines) : splat(0);
        finish(quad, [&](uint32_t byte) {
          return gathered(rows, places | splat(byte), 0xCCCCCCCCCCCCCCCC);
        });
        quad += to_.strip_stride;
      };
      int line = 0;
      for (; line + kStrip <= from.lines && k + kQuad <= from.depth; line += kStrip)
        step(line, kStrip, kQuad);
      for (; line < from.lines; line += kStrip) step(line, from.lines - line, from.depth - k);
    }
  }

  // A strip's 16 steps are four quads. Each four lines give a quarter of every one.
  void depth_adjacent(const OperandLines from) {
    // Lane 4 * quad + line has the lowest bytes of that quad, from the first vector or the second.
    const __m512i lanes = lane_numbers();
    const __m512i starts =
        _mm512_slli_epi32(lanes & splat(12), 2) | _mm512_slli_epi32(lanes & splat(1), 6);
    const __m512i places = _mm512_mullo_epi32(starts, splat(0x01010101)) | splat(0x0C080400);
    for (int first = 0; first < from.lines; first += kStrip) {
      const float* values = from.data + first * from.line_stride;
      uint8_t* strip = to_.bytes + first / kStrip * to_.strip_stride;
      const auto step = [&](int64_t k, int lines, int64_t steps) {
        __m512i quads[2][4];
#pragma GCC unroll 4
        for (int quarter = 0; quarter < 4; ++quarter) {
          __m512i four[4];
#pragma GCC unroll 4
          for (int i = 0, line = 4 * quarter; i < 4; ++i, ++line)
            four[i] =
                line < lines ? indices_of(values + line * from.line_stride + k, steps) : splat(0);
          quads[0][quarter] = gathered(four, places, 0xFF00FF00FF00FF00);
          if constexpr (HasSigns)
            quads[1][quarter] = gathered(four, places | splat(0x01010101), 0xFF00FF00FF00FF00);
        }
        transpose_quarters(quads[0]);
        if constexpr (HasSigns) transpose_quarters(quads[1]);
#pragma GCC unroll 4
        for (int quad = 0; quad < 4; ++quad)
          if (quad * kQuad < steps)
            finish(strip + k * kStrip + quad * kQuadBytes,
                   [&](uint32_t byte) { return quads[byte % 2][quad]; });
      };
      int64_t k = 0;
      for (; k + 16 <= from.depth && first + kStrip <= from.lines; k += 16) step(k, kStrip, 16);
      for (; k < from.depth; k += 16) step(k, from.lines - first, from.depth - k);
    }
  }

  CodeRange range() const {
    int8_t lows[64], highs[64], least = 0, most = 0;
    memcpy(lows, &least_, sizeof lows);
    memcpy(highs, &most_, sizeof highs);
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int i = 0; i < 64; ++i) {
      least = lows[i] < least ? lows[i] : least;
      most = highs[i] > most ? highs[i] : most;
    }
    return {least, most};
  }

 private:
  // The bytes at `places` in the first two vectors, or where `in_later` says, in the other two.
  static __m512i gathered(const __m512i (&from)[4], __m512i places, __mmask64 in_later) {
    return _mm512_mask_blend_epi8(in_later, _mm512_permutex2var_epi8(from[0], places, from[1]),
                                  _mm512_permutex2var_epi8(from[2], places, from[3]));
  }

  // `bytes_of` gives the indices' lowest bytes for 0, and their next for 0x01010101.
  template <class BytesOf>
  [[gnu::always_inline]] void finish(uint8_t* quad, const BytesOf& bytes_of) {
    auto bytes = reinterpret_cast<Bytes>(bytes_of(0) & mask_);
    if constexpr (HasSigns) {
      const Bytes signs = -(reinterpret_cast<Bytes>(bytes_of(0x01010101)) & 1);
      using Unsigned = uint8_t __attribute__((vector_size(64)));
      bytes = reinterpret_cast<Bytes>(reinterpret_cast<Unsigned>(bytes ^ signs) -
                                      reinterpret_cast<Unsigned>(signs));
      *reinterpret_cast<Bytes*>(quad + to_.to_signs) = signs;
    }
    least_ = bytes < least_ ? bytes : least_, most_ = bytes > most_ ? bytes : most_;
    *reinterpret_cast<Bytes*>(quad) = bytes;
  }

  Codes to_;
  __m512i mask_;
  Bytes least_ = {}, most_ = {};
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

constinit const IntegerKernels kIntegersAvx512{pack_codes, store_sums<transpose>, &kIntegerAvx512,
                                               &kWideIntegerAvx2, &kFactorsAvx512};

}  // namespace approxnn::cpu
