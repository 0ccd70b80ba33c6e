// Unfolds and folds with masks in place of the padding's special cases.
#include "backends/cpu/kernels/windows.hpp"

#include <immintrin.h>

namespace approxnn::cpu {
namespace {

using primitive::WindowAxis;
using Ints = int __attribute__((vector_size(64)));

constexpr Ints kLanes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr int kMostMasks = 4096;

int lesser(int a, int b) { return a < b ? a : b; }
__mmask16 first_of(int count) { return count >= 16 ? 0xFFFF : (1 << count) - 1; }
__mmask16 are_within(Ints values, int extent) {
  return _mm512_cmplt_epu32_mask(reinterpret_cast<__m512i>(values), _mm512_set1_epi32(extent));
}
int reach_of(const WindowAxis& axis, int offset) { return offset * axis.dilation - axis.padding; }

// Masked lanes may lie outside the plane.
const float* moved(const float* plane, int64_t by) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array
  return reinterpret_cast<const float*>(reinterpret_cast<intptr_t>(plane) + by * 4);
}

// Where rows of positions are as long as rows of pixels, an offset moves a whole plane by one
// distance. This has the lanes that stay inside, for as many vectors of a plane as there is room.
class Shifts {
 public:
  static constexpr int kMostOffsets = 256;
  static bool suit(const primitive::WindowGeometry& geometry) {
    const auto [down, across] = geometry;
    return down.stride == 1 && across.stride == 1 && across.positions == across.extent &&
           geometry.offsets() <= kMostOffsets;
  }

  // From `first` among the positions, to the pixels; or with a `sign` of -1 the other way.
  Shifts(const primitive::WindowGeometry& geometry, int first, int sign) {
    const auto [down, across] = geometry;
    const int width = across.extent, height = sign > 0 ? down.extent : down.positions;
    const int all = sign > 0 ? geometry.positions() : geometry.pixels();
    count = lesser(all - first, kMostMasks / geometry.offsets() * 16);
    vectors = (count + 15) / 16;
    Ints ys = (kLanes + first) / width, xs = kLanes + first - ys * width;
    for (int v = 0; v < vectors; ++v) {
      for (int i = 0, offset = 0; i < down.kernel; ++i) {
        const __mmask16 rows =
            first_of(count - 16 * v) & are_within(ys + sign * reach_of(down, i), height);
        for (int j = 0; j < across.kernel; ++j, ++offset)
          masks[offset * vectors + v] = rows & are_within(xs + sign * reach_of(across, j), width);
      }
      xs += 16 % width;
      const Ints wraps = xs >= width;
      xs -= wraps & width, ys += 16 / width - wraps;
    }
    for (int i = 0, offset = 0; i < down.kernel; ++i)
      for (int j = 0; j < across.kernel; ++j)
        starts[offset++] =
            first + sign * (int64_t{reach_of(down, i)} * width + reach_of(across, j));
  }

  int count, vectors;
  __mmask16 masks[kMostMasks];  // [offset][vector]
  int64_t starts[kMostOffsets];
};

// Calls visit(plane, offset, its first position) for each row of the patches.
template <class Visit>
void each_row(const primitive::Unfold& unfold, int first_plane, int end_plane, const Visit& visit) {
  const int64_t apart = int64_t{unfold.patches.images} * unfold.geometry.positions();
  for (int plane = first_plane; plane < end_plane; ++plane) {
    const float* in = unfold.in + int64_t{plane} * unfold.geometry.pixels();
    float* out = unfold.out + unfold.patches.start(unfold.geometry, plane, 0);
    for (int offset = 0; offset < unfold.geometry.offsets(); ++offset, out += apart)
      visit(in, offset, out);
  }
}

void unfold_shifted(const primitive::Unfold unfold, int first_plane, int end_plane) {
  const __m512 padding = _mm512_set1_ps(unfold.outside());
  for (int first = 0; first < unfold.geometry.positions();) {
    const Shifts shifts(unfold.geometry, first, 1);
    const int last = shifts.vectors - 1;
    const __mmask16 ending = first_of(shifts.count - 16 * last);
    each_row(unfold, first_plane, end_plane, [&](const float* in, int offset, float* out) {
      const __mmask16* masks = shifts.masks + offset * shifts.vectors;
      const float* from = moved(in, shifts.starts[offset]);
      const auto load = [=](int v) {
        return _mm512_mask_loadu_ps(padding, masks[v], moved(from, 16 * v));
      };
      float* to = out + first;
      for (int v = 0; v < last; ++v) _mm512_storeu_ps(to + 16 * v, load(v));
      _mm512_mask_storeu_ps(to + 16 * last, ending, load(last));
    });
    first += shifts.count;
  }
}

// A column of vectors at a time, which all have one mask.
template <int Stride>
void unfold_rows(const primitive::Unfold unfold, int first_plane, int end_plane) {
  const WindowAxis down = unfold.geometry.down, across = unfold.geometry.across;
  const __m512 padding = _mm512_set1_ps(unfold.outside());
  each_row(unfold, first_plane, end_plane, [=](const float* in, int offset, float* out) {
    const int top = reach_of(down, offset / across.kernel);
    for (int x = 0; x < across.positions; x += 16) {
      const int left = x * Stride + reach_of(across, offset % across.kernel);
      const __mmask16 low = are_within(kLanes + left, across.extent);
      const __mmask16 high = are_within(kLanes + left + 16, across.extent);
      const __mmask16 stored = first_of(across.positions - x);
      float* to = out + x;
      for (int y = 0, row = top; y < down.positions; ++y, row += down.stride) {
        __m512 values = padding;
        if (row >= 0 && row < down.extent) {
          const float* from = moved(in, row * across.extent + left);
          values = _mm512_mask_loadu_ps(padding, low, from);
          if constexpr (Stride == 2)
            values = _mm512_permutex2var_ps(values, reinterpret_cast<__m512i>(2 * kLanes),
                                            _mm512_mask_loadu_ps(padding, high, moved(from, 16)));
        }
        _mm512_mask_storeu_ps(to, stored, values);
        to += across.positions;
      }
    }
  });
}

}  // namespace

bool unfold_avx512(const primitive::Unfold& unfold, int first_plane, int end_plane) {
  const int stride = unfold.geometry.across.stride;
  if (stride > 2) return false;
  (Shifts::suit(unfold.geometry) ? unfold_shifted
   : stride == 1                 ? unfold_rows<1>
                                 : unfold_rows<2>)(unfold, first_plane, end_plane);
  return true;
}

// A sum is never -0, so the +0 of a masked lane leaves it as it is.
bool fold_avx512(const primitive::Fold<primitive::FromPatches>& fold, int first_plane,
                 int end_plane) {
  const primitive::WindowGeometry geometry = fold.geometry;
  if (!Shifts::suit(geometry)) return false;
  const int64_t apart = int64_t{fold.source.patches.images} * geometry.positions();
  const __m512i exponents = _mm512_set1_epi32(rules::kExponentBits);
  for (int first = 0; first < geometry.pixels();) {
    const Shifts shifts(geometry, first, -1);
    for (int plane = first_plane; plane < end_plane; ++plane) {
      const float* in = fold.source.from(geometry, plane, 0).values;
      float* out = fold.out + int64_t{plane} * geometry.pixels() + first;
      for (int v = 0; v < shifts.vectors; ++v) {
        __m512 sum = _mm512_setzero_ps();
        for (int offset = 0; offset < geometry.offsets(); ++offset) {
          sum += _mm512_maskz_loadu_ps(shifts.masks[offset * shifts.vectors + v],
                                       moved(in, offset * apart + shifts.starts[offset] + 16 * v));
          sum =
              _mm512_maskz_mov_ps(_mm512_test_epi32_mask(_mm512_castps_si512(sum), exponents), sum);
        }
        _mm512_mask_storeu_ps(out + 16 * v, first_of(shifts.count - 16 * v), sum);
      }
    }
    first += shifts.count;
  }
  return true;
}

}  // namespace approxnn::cpu
