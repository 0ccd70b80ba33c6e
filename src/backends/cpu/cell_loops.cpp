#include "backends/cpu/cell_loops.hpp"

#include <algorithm>

#include "backends/cpu/exact/library.hpp"
#include "backends/cpu/format_loops.hpp"
#include "backends/cpu/gemm/tiling.hpp"
#include "backends/cpu/kernels/windows.hpp"
#include "backends/cpu/octets.hpp"
#include "backends/cpu/quantization_loops.hpp"
#include "backends/cpu/window_loops.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn::cpu {
namespace {

// `cell` is a copy, so the compiler knows that no store changes it.
template <class Cell>
APPROXNN_RULE void loop(const Cell cell, const Region region) {
  for (int64_t row = region.first_row; row < region.end_row; ++row) {
#pragma omp simd
    for (int64_t column = region.first_column; column < region.end_column; ++column)
      cell(row, column);
  }
}

// to[i][j] = from[j][i], in tiles whose lines stay in the L1 cache.
APPROXNN_RULE void transpose_in_tiles(const float* from, int64_t from_pitch, float* to,
                                      int64_t to_pitch, int64_t rows, int64_t columns) {
  constexpr int64_t kTile = 32;
  for (int64_t top = 0; top < rows; top += kTile)
    for (int64_t left = 0; left < columns; left += kTile) {
      const int64_t bottom = std::min(top + kTile, rows), right = std::min(left + kTile, columns);
      int64_t i = top;
      for (; i + 4 <= bottom && right - left >= 8; i += 4)
        for (int64_t next = left; next < right; next += 8) {
          const int64_t j = std::min(next, right - 8);
          transpose_quads<float>([&](int k) { return from + (j + k) * from_pitch + i; },
                                 [&](int k, const Octet<float>& row) {
                                   memcpy(to + (i + k) * to_pitch + j, &row, sizeof row);
                                 });
        }
      for (; i < bottom; ++i)
        for (int64_t j = left; j < right; ++j) to[i * to_pitch + j] = from[j * from_pitch + i];
    }
}

// The same sums in the same order, but row by row, which vectorises.
APPROXNN_RULE void loop(const primitive::ColumnSums sums, const Region region) {
  if (!sums.extends_products) loop(primitive::Fill{{}, 0, sums.out}, region);
  for (int64_t row = 0; row < sums.rows; ++row) {
#pragma omp simd
    for (int64_t i = region.first_column; i < region.end_column; ++i)
      sums.out[i] = sums.added(sums.out[i], row, i);
  }
}

// Where a row starts takes divisions, so it is worked out once for all the rows along one axis.
APPROXNN_RULE void loop(const primitive::StridedCopy copy, const Region region) {
  const int64_t in_pitch = copy.in_strides[2], in_step = copy.in_strides[3];
  const int64_t out_pitch = copy.out_strides[2], out_step = copy.out_strides[3];
  const int64_t columns = region.end_column - region.first_column;
  for (int64_t row = region.first_row, rows = 0; row < region.end_row; row += rows) {
    rows = std::min(region.end_row - row, copy.extents[2] - row % copy.extents[2]);
    const float* from = copy.in + copy.offset(copy.in_strides, row, region.first_column);
    float* to = copy.out + copy.offset(copy.out_strides, row, region.first_column);
    if (in_step == 1 && out_step == 1)
      for (int64_t i = 0; i < rows; ++i)
        memcpy(to + i * out_pitch, from + i * in_pitch, columns * sizeof(float));
    else if (in_pitch == 1 && out_step == 1)
      transpose_in_tiles(from, in_step, to, out_pitch, rows, columns);
    else
      for (int64_t i = 0; i < rows; ++i)
        for (int64_t j = 0; j < columns; ++j)
          to[i * out_pitch + j * out_step] = from[i * in_pitch + j * in_step];
  }
}

// Each plane's own sums vectorise, and the loop over the planes must not be tried in their place.
APPROXNN_RULE void loop(const primitive::PlaneMoments moments, const Region region) {
  for (int64_t plane = region.first_column; plane < region.end_column; ++plane) moments(0, plane);
}

// GCC vectorises a row only if its index is read beforehand.
template <class Stored, class Out>
APPROXNN_RULE void loop(const primitive::GatherRows<Stored, Out> gather, const Region region) {
  for (int64_t row = region.first_row; row < region.end_row; ++row) {
    const Stored *from = gather.source_of(row),
                 *next = gather.source_of(std::min(row + 1, region.end_row - 1));
    // A shuffled row is rarely in any cache.
    for (int64_t i = region.first_column; i < region.end_column; i += 64 / sizeof(Stored))
      __builtin_prefetch(next + i);
    Out* to = gather.out + row * gather.grid.columns;
#pragma omp simd
    for (int64_t i = region.first_column; i < region.end_column; ++i)
      to[i] = Out(from[i]) / gather.divisor;
  }
}

#ifdef __x86_64__
template <class Cell>
[[gnu::target("avx2")]] void loop_avx2(const Cell& cell, const Region& region) {
  loop(cell, region);
}

template <class Cell>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl")]] void loop_avx512(const Cell& cell,
                                                                       const Region& region) {
  [[maybe_unused]] const auto first = static_cast<int>(region.first_row);
  if constexpr (std::is_same_v<Cell, primitive::Unfold>)
    if (first >= end_plane(region) || unfold_avx512(cell, first, end_plane(region))) return;
  if constexpr (std::is_same_v<Cell, primitive::Fold<primitive::FromPatches>>)
    if (first >= end_plane(region) || fold_avx512(cell, first, end_plane(region))) return;
  loop(cell, region);
}
#endif

template <class Cell>
void loop_in_vectors([[maybe_unused]] int vector_bits, const Cell& cell, const Region& region) {
#ifdef __x86_64__
  if (vector_bits == 512) return loop_avx512(cell, region);
  if (vector_bits == 256) return loop_avx2(cell, region);
#endif
  loop(cell, region);
}

// Roughly, in cells of a simple primitive.
template <class Cell>
int64_t cost_of(const Cell& /*cell*/) {
  return 1;
}
int64_t cost_of(const primitive::ColumnSums& sums) { return sums.rows; }
int64_t cost_of(const primitive::Dropout& /*cell*/) { return 16; }
int64_t cost_of(const primitive::Activate<primitive::Activation::elu>& /*cell*/) { return 16; }
int64_t cost_of(const primitive::SoftmaxCrossEntropy& loss) { return 128 * loss.classes; }
int64_t cost_of(const primitive::SquareSums& sums) {
  return 4 * sums.count / sums.grid.columns + 1;
}
int64_t cost_of(const primitive::LineTotals& totals) { return totals.depth; }
int64_t cost_of(const primitive::Pool& pool) { return 4 * pool.geometry.offsets(); }
template <class Source>
int64_t cost_of(const primitive::Fold<Source>& /*cell*/) {
  return 8;
}
int64_t cost_of(const primitive::Extremes& /*cell*/) { return primitive::Extremes::kFanIn; }
int64_t cost_of(const primitive::ChooseBlockScales& /*cell*/) { return rules::kMxBlock; }
int64_t cost_of(const primitive::RoundToFormat<true>& /*cell*/) { return 16; }
int64_t cost_of(const primitive::RoundToList& /*cell*/) { return 32; }
int64_t cost_of(const primitive::ChooseScales& scales) { return 4 * scales.depth; }
int64_t cost_of(const primitive::SlopeSums& sums) { return 8 * sums.other_lines; }
int64_t cost_of(const primitive::PlaneMoments& moments) { return 2 * moments.size; }
int64_t cost_of(const primitive::CropAndFlip& /*cell*/) { return 4; }
template <class Rule>
int64_t cost_of(const primitive::Update<Rule>& /*cell*/) {
  return 4;
}

}  // namespace

void run_cells(const Primitive& primitive, int vector_bits, ThreadPool& threads) {
  constexpr int64_t kCellsPerTask = 1 << 15, kCacheLine = 16;
  const auto [grid, cost] =
      std::visit([](const auto& cell) { return std::pair(cell.grid, cost_of(cell)); }, primitive);
  const bool is_flat = grid.rows == 1;
  const int64_t extent = is_flat ? grid.columns : grid.rows, unit = is_flat ? kCacheLine : 1;
  const int64_t parts =
      std::min({int64_t{threads.size()}, divide_up(extent, unit),
                divide_up(grid.rows * grid.columns * std::max<int64_t>(cost, 1), kCellsPerTask)});
  const Region whole{0, grid.rows, 0, grid.columns};
  threads.run(static_cast<int>(parts), [&](int part, int /*thread*/) {
    const Span span = part_of(extent, unit, parts, part);
    if (run_in_library(primitive, span.first, span.count)) return;
    const int64_t end = span.first + span.count;
    const Region region =
        is_flat ? Region{0, 1, span.first, end} : Region{span.first, end, 0, whole.end_column};
    std::visit([&](const auto& cell) { loop_in_vectors(vector_bits, cell, region); }, primitive);
  });
}

}  // namespace approxnn::cpu
