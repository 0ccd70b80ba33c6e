// Loops for the primitives on windows. Their cells find their places by division, which suits a
// GPU. These give the same bits, but take one offset at a time along whole rows of positions.
#pragma once

#include <algorithm>

#include "backends/cpu/cell_loops.hpp"
#include "backends/cpu/octets.hpp"

namespace approxnn::cpu {
namespace {

// A plane is never shared out: it goes to the region that has its first column.
APPROXNN_RULE int end_plane(const Region& region) {
  return region.first_column == 0 ? static_cast<int>(region.end_row) : 0;
}

// The positions along one axis at which an offset is inside the plane, and the first one's pixel.
struct Inside {
  int first, count, pixel;

  APPROXNN_RULE Inside(const primitive::WindowAxis& axis, int offset) {
    const auto positions_before = [&](int edge) {
      const int distance = std::max(0, edge + axis.padding - offset * axis.dilation);
      return std::min(axis.positions,
                      axis.stride == 1 ? distance : (distance + axis.stride - 1) / axis.stride);
    };
    first = positions_before(0);
    count = positions_before(axis.extent) - first;
    pixel = first * axis.stride + offset * axis.dilation - axis.padding;
  }
};

// GCC would split a plain memcpy into halves.
template <int Vector>
APPROXNN_RULE void copy_vector(const float* from, float* to) {
  typename VectorOf<float, Vector>::Type values;
  memcpy(&values, from, sizeof values);
  memcpy(to, &values, sizeof values);
}

// Rows are short, so the last vector overlaps the one before it instead of leaving a remainder.
template <int Vector>
APPROXNN_RULE void copy_rows(const float* from, int64_t from_pitch, float* to, int to_pitch,
                             int rows, int count) {
  if constexpr (Vector > 1)
    if (count < Vector) return copy_rows<Vector / 2>(from, from_pitch, to, to_pitch, rows, count);
  for (int y = 0; y < rows; ++y, from += from_pitch, to += to_pitch) {
    for (int i = 0; i < count - Vector; i += Vector) copy_vector<Vector>(from + i, to + i);
    copy_vector<Vector>(from + count - Vector, to + count - Vector);
  }
}

template <int Vector>
APPROXNN_RULE void copy_every_other(const float* from, int64_t from_pitch, float* to, int to_pitch,
                                    int rows, int count) {
  if constexpr (Vector > 1)
    if (count < Vector) return copy_every_other<1>(from, from_pitch, to, to_pitch, rows, count);
  for (int y = 0; y < rows; ++y, from += from_pitch, to += to_pitch)
    for (int i = 0; i < count; i += Vector) {
      const int at = std::min(i, count - Vector);
      if constexpr (Vector == 1) {
        to[at] = from[2 * at];
      } else {
        VectorOf<float, 4>::Type low, high;  // they overlap, so as to end at the last pixel
        memcpy(&low, from + 2 * at, sizeof low);
        memcpy(&high, from + 2 * at + 3, sizeof high);
        low = __builtin_shufflevector(low, high, 0, 2, 5, 7);
        memcpy(to + at, &low, sizeof low);
      }
    }
}

template <int Vector = 8>
APPROXNN_RULE void fill_run(float* to, int count, float value) {
  if constexpr (Vector > 1)
    if (count < Vector) return count > 0 ? fill_run<Vector / 2>(to, count, value) : void();
  const auto values = value - typename VectorOf<float, Vector>::Type{};
  for (int i = 0; i < count; i += Vector)
    memcpy(to + std::min(i, count - Vector), &values, sizeof values);
}

// What one offset of a window sees of a plane, from each of its positions.
APPROXNN_RULE void unfold_offset(const primitive::WindowGeometry& geometry, const Inside& ys,
                                 const Inside& xs, const float* plane, float padding, float* out) {
  const primitive::WindowAxis& across = geometry.across;
  const int width = across.positions;
  if (ys.count * xs.count == 0) return fill_run(out, geometry.positions(), padding);
  const int64_t pitch = int64_t{geometry.down.stride} * across.extent;
  const float* from = plane + ys.pixel * across.extent + xs.pixel;
  float *rows = out + ys.first * width, *to = rows + xs.first;
  if (across.stride == 1 && pitch == width)  // then the rows are one run, but for their ends
    copy_rows<8>(from, 0, to, 0, 1, (ys.count - 1) * width + xs.count);
  else if (across.stride == 1)
    copy_rows<8>(from, pitch, to, width, ys.count, xs.count);
  else if (across.stride == 2)
    copy_every_other<4>(from, pitch, to, width, ys.count, xs.count);
  else
    for (int y = 0; y < ys.count; ++y)
      for (int x = 0; x < xs.count; ++x) to[y * width + x] = from[y * pitch + x * across.stride];

  fill_run(out, ys.first * width, padding);
  fill_run(rows + ys.count * width, (geometry.down.positions - ys.first - ys.count) * width,
           padding);
  for (int gap = 0; gap < width - xs.count; ++gap)
    for (int y = 0, x = gap < xs.first ? gap : gap + xs.count; y < ys.count; ++y)
      rows[y * width + x] = padding;
}

APPROXNN_RULE void loop(const primitive::Unfold unfold, const Region region) {
  const primitive::WindowGeometry& geometry = unfold.geometry;
  const int64_t between_offsets = int64_t{unfold.patches.images} * geometry.positions();
  const float padding = unfold.outside();
  for (int plane = static_cast<int>(region.first_row); plane < end_plane(region); ++plane) {
    const float* in = unfold.in + int64_t{plane} * geometry.pixels();
    float* out = unfold.out + unfold.patches.start(geometry, plane, 0);
    for (int i = 0; i < geometry.down.kernel; ++i) {
      const Inside ys(geometry.down, i);
      for (int j = 0; j < geometry.across.kernel; ++j, out += between_offsets)
        unfold_offset(geometry, ys, {geometry.across, j}, in, padding, out);
    }
  }
}

// Calls visit(first, count, corners) for runs of pooling windows, which are numbered through all
// the planes. A row of windows is too short to fill vectors, so a run goes on over rows and planes.
constexpr int kWindowsAtOnce = 256;
template <class Visit>
APPROXNN_RULE void in_runs(const primitive::WindowGeometry geometry, const Region region,
                           const Visit& visit) {
  const auto [down, across] = geometry;
  int corners[kWindowsAtOnce], count = 0;
  int64_t first = region.first_row * geometry.positions();
  for (int plane = static_cast<int>(region.first_row); plane < end_plane(region); ++plane)
    for (int y = 0; y < down.positions; ++y)
      for (int x = 0; x < across.positions; ++x) {
        corners[count] =
            plane * geometry.pixels() + y * down.stride * across.extent + x * across.stride;
        if (++count == kWindowsAtOnce) visit(first, count, corners), first += count, count = 0;
      }
  visit(first, count, corners);
}

APPROXNN_RULE void loop(const primitive::Pool pool, const Region region) {
  const primitive::WindowAxis across = pool.geometry.across;
  const int offsets = pool.geometry.offsets();
  in_runs(
      pool.geometry,
      region, [&](int64_t first, int count, const int* corners) __attribute__((always_inline)) {
        float values[kWindowsAtOnce], *out = pool.out + first;
        for (int offset = 0; offset < offsets; ++offset) {
          const float* in =
              pool.in + offset / across.kernel * across.extent + offset % across.kernel;
          for (int i = 0; i < count; ++i) values[i] = in[corners[i]];
          if (pool.winners == nullptr) {
            const auto divisor = static_cast<float>(offset == offsets - 1 ? offsets : 1);
            if (offset == 0) std::fill_n(out, count, 0.0F);
#pragma omp simd
            for (int i = 0; i < count; ++i) out[i] = (out[i] + values[i]) / divisor;
            continue;
          }
          int32_t* winners = pool.winners + first;
          if (offset == 0) {
            std::copy_n(values, count, out), std::fill_n(winners, count, 0);
            continue;
          }
#pragma omp simd
          for (int i = 0; i < count; ++i) {
            const float value = values[i], best = out[i];
            const int32_t winner = winners[i];
            const bool wins = primitive::beats(value, best);
            out[i] = wins ? value : best;
            winners[i] = wins ? offset : winner;
          }
        }
      });
}

// Adds `source` from position `first` on. As in copy_rows the last vector overlaps, so it is worked
// out before the others change what it reads.
template <int Vector, class Source>
APPROXNN_RULE void add_to_rows(float* sums, int64_t pitch, int rows, int count, const Source source,
                               int first, int source_pitch) {
  if constexpr (Vector > 1)
    if (count < Vector)
      return add_to_rows<Vector / 2>(sums, pitch, rows, count, source, first, source_pitch);
  const int last = count - Vector;
  for (int y = 0; y < rows; ++y, sums += pitch, first += source_pitch) {
    float ending[Vector];
#pragma omp simd simdlen(Vector)
    for (int x = 0; x < Vector; ++x)
      ending[x] = rules::add_product(sums[last + x], source(first + last + x));
    for (int at = 0; at < last; at += Vector) {
#pragma omp simd simdlen(Vector)
      for (int x = 0; x < Vector; ++x)
        sums[at + x] = rules::add_product(sums[at + x], source(first + at + x));
    }
    memcpy(sums + last, ending, sizeof ending);
  }
}

template <class Source>
APPROXNN_RULE void fold_by_offsets(const primitive::Fold<Source> fold, const Region region) {
  const auto [down, across] = fold.geometry;
  for (int plane = static_cast<int>(region.first_row); plane < end_plane(region); ++plane) {
    float* out = fold.out + plane * fold.grid.columns;
    std::fill_n(out, fold.grid.columns, 0.0F);
    for (int i = 0; i < down.kernel; ++i)
      for (int j = 0; j < across.kernel; ++j) {
        const Inside ys(down, i), xs(across, j);
        const Source source = fold.source.from(fold.geometry, plane, i * across.kernel + j);
        if (ys.count * xs.count == 0) continue;
        float* sums = out + ys.pixel * across.extent + xs.pixel;
        const int first = ys.first * across.positions + xs.first;
        const int64_t pitch = int64_t{down.stride} * across.extent;
        if (across.stride == 1)
          add_to_rows<8>(sums, pitch, ys.count, xs.count, source, first, across.positions);
        else
          for (int y = 0; y < ys.count; ++y)
            for (int x = 0; x < xs.count; ++x) {
              float& sum = sums[y * pitch + x * across.stride];
              sum = rules::add_product(sum, source(first + y * across.positions + x));
            }
      }
  }
}

template <class Source>
APPROXNN_RULE void loop(const primitive::Fold<Source> fold, const Region region) {
  fold_by_offsets(fold, region);
}

// Where windows don't overlap, a pixel has at most one term, so only the winners need a visit.
APPROXNN_RULE void loop(const primitive::Fold<primitive::FromMaxima> fold, const Region region) {
  const primitive::WindowAxis down = fold.geometry.down, across = fold.geometry.across;
  if (down.stride < down.kernel || across.stride < across.kernel)
    return fold_by_offsets(fold, region);
  if (region.first_row >= end_plane(region)) return;
  std::fill(fold.out + region.first_row * fold.grid.columns,
            fold.out + region.end_row * fold.grid.columns, 0.0F);
  in_runs(
      fold.geometry,
      region, [&](int64_t first, int count, const int* corners) __attribute__((always_inline)) {
        float gradients[kWindowsAtOnce];
        int pixels[kWindowsAtOnce];
#pragma omp simd
        for (int i = 0; i < count; ++i) {
          const int winner = fold.source.winners[first + i];
          // There is no vector division of integers, and double's gives the same quotient.
          const auto row = static_cast<int>(static_cast<double>(winner) / across.kernel);
          pixels[i] = corners[i] + winner + row * (across.extent - across.kernel);
          gradients[i] = rules::add_product(0.0F, fold.source.dy[first + i]);
        }
        for (int i = 0; i < count; ++i) fold.out[pixels[i]] = gradients[i];
      });
}

}  // namespace
}  // namespace approxnn::cpu
