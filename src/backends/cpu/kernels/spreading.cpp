// The kernel of spreading_kernel.hpp. It is compiled once for each width of vector.
#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/spreading_kernel.hpp"
#include "core/rules/integer.hpp"

namespace approxnn::cpu {
namespace spreading {
namespace {

using Filters = uint32_t __attribute__((vector_size(4 * kVectorLanes), may_alias));

uint32_t mark(const float* pixels, int count, const PixelMarks& given, float* marked) {
  const PixelMarks marks = given;
  uint32_t runs = 0;
#pragma omp simd reduction(| : runs)
  for (int i = 0; i < count; ++i) {
    const uint32_t code = rules::table_index(pixels[i], marks.bits);
    const uint32_t row = marks.first_row + code * marks.row_gap;
    runs |= 1U << code / kCodesInRun;
    marked[i] = rules::float_of(code != marks.padding ? 1U << 30 | row : 0);
  }
  return runs;
}

void pair(const int32_t* low, const int32_t* high, uint32_t less, int count, uint32_t* to) {
#pragma omp simd
  for (int i = 0; i < count; ++i) to[i] = low[i] + (static_cast<uint32_t>(high[i]) << 16) - less;
}

template <bool IsNarrow>
void spread_image(const Spread image) {
  constexpr int kVectors = vectors_in_row(IsNarrow);
  const int64_t pitch = image.width + 2;
  const int* ends = image.ends;
  int64_t term = 0;
  for (int y = 0; y < image.height; ++y) {
    Filters* out = reinterpret_cast<Filters*>(image.sums) + y * pitch;
    // What earlier pixels of this row give to this output and the next, by the window's row.
    Filters waiting[kSpreadSide][2] = {};
    for (int x = 0; x < image.width; ++x, ++out) {
      const int end = *ends++;
      const uint32_t lacking = image.least * static_cast<uint32_t>(end - term);
      Filters whole[kVectors] = {}, high[kVectors] = {};
      for (; term < end; ++term) {
        const auto* row =
            reinterpret_cast<const Filters*>(image.rows + (image.terms[term] & kRowBits));
        APPROXNN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Filters words = row[v];
#ifdef __x86_64__
          if constexpr (IsNarrow) asm("" : "+v"(words));  // or GCC loads it twice
#endif
          whole[v] += words;
          if constexpr (IsNarrow) high[v] += words >> 16;
        }
      }
      const auto sum = [&](int offset) -> Filters {
        if constexpr (!IsNarrow) return whole[offset];
        const int v = offset / 2;
        return (offset % 2 == 1 ? high[v]
                : offset == 8   ? whole[v]
                                : whole[v] - (high[v] << 16)) +
               lacking;
      };
      APPROXNN_UNROLL
      for (int i = 0; i < kSpreadSide; ++i) {
        out[(2 - i) * pitch] += waiting[i][0] + sum(3 * i + 2);
        waiting[i][0] = waiting[i][1] + sum(3 * i + 1);
        waiting[i][1] = sum(3 * i);
      }
    }
    APPROXNN_UNROLL
    for (int i = 0; i < kSpreadSide; ++i) {
      out[(2 - i) * pitch] += waiting[i][0];
      out[(2 - i) * pitch + 1] += waiting[i][1];
    }
  }
}

void spread(const Spread& image) {
  image.is_narrow ? spread_image<true>(image) : spread_image<false>(image);
}

void gather(const Gather& positions) {
  const auto [from, pitch, height, width, added, to] = positions;
  Filters more;
  memcpy(&more, added, sizeof more);
  auto* next = reinterpret_cast<Filters*>(to);
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x)
      *next++ = reinterpret_cast<const Filters*>(from)[y * pitch + x] + more;
}

constexpr SpreadingKernel kKernel{kVectorLanes, mark, pair, spread, gather};

}  // namespace
}  // namespace spreading

#if APPROXNN_LANES == 16
constinit const SpreadingKernel kSpreadingAvx512 = spreading::kKernel;
#elif APPROXNN_LANES == 8
constinit const SpreadingKernel kSpreadingAvx2 = spreading::kKernel;
#else
constinit const SpreadingKernel kSpreadingPortable = spreading::kKernel;
#endif

}  // namespace approxnn::cpu
