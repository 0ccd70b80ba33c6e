// What an instruction set supplies to a 3x3 integer convolution that looks nothing up in its loop.
// This header holds no code, as in kernel.hpp.
//
// With few filters, a matrix product has to put positions in its lanes, and then can't skip the
// zeros behind a ReLU. Here a vector holds filters. For some channels, the products of every code
// with their nine weights are written out once, as a *row*. A pixel adds up the rows of its
// channels' codes, and *spreads* the nine sums over the outputs around it. Products are taken less
// those of the padding's code, so neither the padding nor a zero needs any work.
#pragma once

#include <cstdint>

namespace approxnn::cpu {

constexpr int kSpreadSide = 3, kSpreadOffsets = kSpreadSide * kSpreadSide;
constexpr int kCodesInRun = 16;  // rows are written for runs of codes that occur
constexpr uint32_t kRowBits = (1U << 23) - 1;

// A row's word holds two offsets' products, the later one on top, or else one offset's.
constexpr int vectors_in_row(bool is_narrow) { return is_narrow ? 5 : kSpreadOffsets; }

struct PixelMarks {
  int bits;
  uint32_t padding;             // its code
  uint32_t first_row, row_gap;  // in bytes: code 0's row of this channel, and to the next code's
};

// One image.
struct Spread {
  const char* rows;
  const uint32_t* terms;  // each has its row's distance from `rows` in kRowBits
  const int* ends;        // of each pixel's terms
  int height, width;
  bool is_narrow;
  uint32_t least;  // what each product in a row lacks
  uint32_t* sums;  // *cells* of [height + 2][width + 2][lanes], so no pixel meets an edge
};

// to[position] = from[y * pitch + x] + added, in vectors. `to` may lie before `from` in one array.
struct Gather {
  const uint32_t* from;
  int64_t pitch;
  int height, width;
  const uint32_t* added;  // not aligned
  uint32_t* to;
};

struct SpreadingKernel {
  int lanes;
  // Turns operands into floats whose fraction is their row, or 0 for the padding's code, so that
  // pack_terms can list them. Returns a bit for each run of codes that occurs.
  uint32_t (*mark)(const float* pixels, int count, const PixelMarks& marks, float* marked);
  // to[i] = low[i] + (high[i] << 16) - less, for whole runs
  void (*pair)(const int32_t* low, const int32_t* high, uint32_t less, int count, uint32_t* to);
  void (*spread)(const Spread& image);
  void (*gather)(const Gather& positions);
};

extern const SpreadingKernel kSpreadingPortable, kSpreadingAvx2, kSpreadingAvx512;

}  // namespace approxnn::cpu
