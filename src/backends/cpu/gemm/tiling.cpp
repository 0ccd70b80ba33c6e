#include "backends/cpu/gemm/tiling.hpp"

#include <algorithm>
#include <limits>

#include "backends/cpu/gemm/pack_cache.hpp"

namespace approxnn::cpu {
namespace {

// These bound a thread's scratch, and keep a panel's sums near the L2 cache.
constexpr int64_t kMostRows = 1024, kMostColumns = 1280;

// Rough cycles: to pack one term, to transpose one element, for a term's loop overhead in each
// panel, and to hand a tile to another thread.
constexpr double kTermCost = 0.7, kTransposeCost = 0.5, kTermOverhead = 2, kHandOverCost = 8000;
constexpr double kUnskippedTermCost = 0.3, kKeptByteCost = 0.03;

// The shares of the terms that are not zero, as single elements and as pairs.
struct Nonzeros {
  double singly = 0, in_pairs = 0;
};

// From a few scattered elements. Half of a ReLU layer's values are zero, and zero terms are free.
Nonzeros nonzeros_of(const View& terms) {
  constexpr int kSamples = 64;
  int singles = 0, pairs = 0;
  for (uint64_t sample = 1; sample <= kSamples; ++sample) {
    const auto row =
        static_cast<int64_t>(sample * 0xC13FA9A9 % (1ULL << 32) * terms.shape[0] >> 32);
    const auto k = static_cast<int64_t>(sample * 0x91E10DA5 % (1ULL << 32) * terms.shape[1] >> 32);
    const bool one = element(terms, row, k) != 0;
    const bool other = element(terms, row, std::min(k ^ 1, terms.shape[1] - 1)) != 0;
    singles += (one ? 1 : 0) + (other ? 1 : 0);
    pairs += one || other ? 1 : 0;
  }
  return {singles / (2.0 * kSamples), pairs / (1.0 * kSamples)};
}

double transposing(const View& matrix) { return matrix.strides[1] == 1 ? 0 : kTransposeCost; }

}  // namespace

Span part_of(int64_t extent, int64_t unit, int64_t parts, int64_t index) {
  const int64_t units = divide_up(extent, unit), first = units * index / parts * unit;
  return {first, static_cast<int>(std::min(units * (index + 1) / parts * unit, extent) - first)};
}

Tiling choose_tiling(const std::vector<Route>& routes, const View& first, const View& second,
                     const View& out, int64_t batch, int threads, bool keeps_second) {
  const auto depth = static_cast<double>(first.shape[1]);
  Tiling best{};
  double least = std::numeric_limits<double>::infinity();
  for (const bool swapped : {false, true}) {
    const View terms = swapped ? transposed(second) : first;
    const View panel = swapped ? transposed(first) : second;
    const double output_cost = 0.3 + transposing(swapped ? transposed(out) : out);
    const int64_t all_rows = terms.shape[0];
    const Nonzeros shares = nonzeros_of(terms);

    const auto consider = [&](const Route& route, int64_t row_parts, int64_t column_parts) {
      const Kernel& kernel = *route.kernel;
      const int64_t units = divide_up(divide_up(panel.shape[1], kernel.unit), column_parts);
      const auto rows = static_cast<double>(divide_up(all_rows, row_parts));
      const auto columns = static_cast<double>(units * kernel.unit);
      const double products = columns * route.product_cost;
      const bool skips = kernel.pack_all == nullptr;
      double term_cost = skips ? kTermCost + transposing(terms)
                               : kUnskippedTermCost + transposing(transposed(terms));
      double panel_cost =
          route.panel_cost + transposing(panel) * (kernel.pack_turned_panel != nullptr ? 0.5 : 1);
      if (keeps_second && swapped) term_cost = kKeptByteCost * (sizeof(float) + sizeof(uint32_t));
      const size_t bytes = kernel.panel_bytes / (kernel.depth * kernel.unit * kernel.units);
      if (keeps_second && !swapped && bytes <= PackCache::kMostBytesPerElement)
        panel_cost = kKeptByteCost * bytes + (skips ? 0 : route.panel_cost);
      const double per_term =
          term_cost + (skips ? (kernel.pack_pairs != nullptr ? shares.in_pairs : shares.singly) *
                                   (products + kTermOverhead * divide_up(units, kernel.units))
                             : products);
      const double per_tile =
          depth * (rows * per_term + columns * panel_cost) + rows * columns * output_cost;
      const int64_t tiles = batch * row_parts * column_parts;
      const double alone = per_tile * tiles;
      const double shared = per_tile * divide_up(tiles, threads) + kHandOverCost;
      if (std::min(alone, shared) < least)
        least = std::min(alone, shared),
        best = {&route, swapped, row_parts, column_parts, shared < alone};
    };
    const int64_t fewest_down = divide_up(all_rows, kMostRows);
    for (const Route& route : routes) {
      const int64_t all_units = divide_up(panel.shape[1], route.kernel->unit);
      const int64_t fewest_across = divide_up(all_units, kMostColumns / route.kernel->unit);
      for (int64_t down = fewest_down; down < fewest_down + threads && down <= all_rows; ++down) {
        const int64_t most_across = std::min(all_units, fewest_across + threads / down);
        for (int64_t across = fewest_across; across <= most_across; ++across)
          consider(route, down, across);
      }
    }
  }
  return best;
}

}  // namespace approxnn::cpu
