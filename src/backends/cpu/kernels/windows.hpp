// What AVX-512 supplies to the ops on windows. This header holds no code, as kernel.hpp explains.
#pragma once

#include "backends/cpu/cell_loops.hpp"
#include "core/primitives/windows.hpp"

namespace approxnn::cpu {

// Both take whole planes. They return false, and do nothing, for a window that doesn't suit them.
bool unfold_avx512(const primitive::Unfold& unfold, int first_plane, int end_plane);
bool fold_avx512(const primitive::Fold<primitive::FromPatches>& fold, int first_plane,
                 int end_plane);

// A table as [the weight's index][128 of the pixel's indices][byte of an entry][128]. A mantissa
// table has 7 bits, and its one byte is the carry and the fraction. Integers are less `least`.
struct ByteTable {
  const uint8_t* bytes;
  int bits, entry_bytes;
  int32_t least;
};

// sums[i] = the sum over k, in rising order, of pixels[starts[k] + i] times weights[k].
struct WindowSums {
  const float *pixels, *weights;
  const int* starts;
  int offsets, count;  // `count` is rounded up to whole vectors
  void* sums;
};

// These need VBMI. No product of mantissas may overflow, and no sum may need flushing.
void sum_mantissas_vbmi(const ByteTable& table, const WindowSums& work);
void sum_integers_vbmi(const ByteTable& table, const WindowSums& work);

}  // namespace approxnn::cpu
