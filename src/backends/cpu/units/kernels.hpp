// What an instruction set supplies to a multiply-accumulate unit. This header holds no code, so
// that the files built with -mavx2 or -mavx512f share no function with the rest.
//
// Each sum is serial, so the lanes hold different outputs: `width` neighbouring columns of one row.
// A kernel takes some rows of those outputs some steps further along the summed index.
#pragma once

#include "core/rules/accumulators.hpp"

namespace approxnn::cpu {

constexpr int kRowGroup = 12;     // rows are padded to this, and kernels may work on the padding
constexpr int kLineStride = 272;  // between packed rows; no power of two, to spread over the cache

// What is known of some floats. The finite ones are multiples of 2^(lowest - fraction_bits).
struct Extent {
  int lowest, fraction_bits;  // `lowest` is the least exponent of those that are not zero
  float largest;              // in magnitude
  bool is_finite;
};

// Philox's counter for the first output and step of a run, and whether its rows are the columns.
struct DrawOrigin {
  rules::Draws draws;
  uint32_t column;
  bool swapped;
};

struct Run {
  const Summation* unit;
  const rules::FloatFormat* format;  // that the additions round to
  int rows, steps;

  // Operands as [row][kLineStride] and [step][width], and their keys likewise.
  const float *first, *second;
  const int32_t *first_keys, *second_keys;

  // A table, [first][second], or the other way round for `expand`. Its rows have `side` entries.
  const void* table;
  int bits, side;
  bool has_significands;     // in the table, which `expand` scales by the panel's powers of two
  bool has_normal_products;  // no operand is infinite or NaN, and no product under- or overflows

  // Listed products, of 4 bytes each. A row's start at step * step_stride + places[row][step].
  // Kernels that write them, and the draws, use [step][kRowGroup][width].
  void* terms;
  int step_stride;
  const int32_t* places;
  const float* scales;  // [row][scale_stride]; a listed float is yet to be multiplied by its row's
  int scale_stride;
  uint32_t* draws[3];  // Philox's words
  DrawOrigin origin;

  void* totals;  // [row][width]
};

using UnitKernel = void (*)(const Run&);

// A quick accumulator, for products that are listed, or are exact and made on the way.
struct QuickSum {
  UnitKernel listed, fused;
};

// What may become of a rounded sum, besides staying as it is. With the first two, everything must
// be finite. Only the last flushes.
enum class Guard : uint8_t { none, saturating, overflowing, any };

struct UnitKernels {
  const char* name;
  int width;

  // These read whole vectors. Lines are `count` long and `stride` apart.
  Extent (*extent)(const float* values, int lines, int count, int stride);
  void (*copy_panel)(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int lines);
  // A table's index times `scale`. NaN's is `nan_code`, unless that is 0.
  void (*codes)(const float* values, int count, int bits, int nan_code, int scale, int32_t* keys);
  // The top `bits` fraction bits times `scale`, and the signed powers of two if they are wanted.
  void (*fractions)(const float* values, int count, int bits, int scale, int32_t* keys,
                    float* scales);
  // Two steps in each word, as bfloat16 with the earlier one on top.
  void (*row_pairs)(const float* values, int count, int32_t* keys);
  void (*panel_pairs)(const float* values, int steps, int32_t* keys);
  // What `tensor_core` aligns by.
  void (*row_exponents)(const float* values, int count, int least, int32_t* keys);
  void (*panel_exponents)(const float* values, int steps, int least, int32_t* keys);

  // These list products. `expand` lists those of every code, at code * width.
  UnitKernel exact, mantissa_table, trunc, mitchell, look_up, expand;

  // The rules themselves, for any values, on listed products.
  UnitKernel draw, round_products, add, add_float32, add_blocks, add_int64;

  // quick_sums.hpp has the conditions of these, and choice.cpp tests them.
  QuickSum float32, toward_zero, tensor_core;
  QuickSum nearest[4], nearest_normal[3];  // by Guard
  UnitKernel round_products_quickly, float32_of_rounded, float32_of_pairs, add_int32;
};

extern const UnitKernels kPortableUnits, kAvx2Units, kAvx512Units;

}  // namespace approxnn::cpu
