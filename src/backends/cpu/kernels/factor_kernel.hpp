// The product through one term of a factored table (core/factors.hpp), for x86. Each operand's
// codes are mapped to the term's factor, and an ordinary integer GEMM follows. This header holds
// no code.
#pragma once

#include "backends/cpu/kernels/integer_kernel.hpp"

namespace approxnn::cpu {

// A function from bytes to bytes, in full and as shuffles of 16 bytes compute it. Its 16 rows of 16
// values fall into groups that differ by a constant; a function that is linear in the bits has one.
struct ByteMap {
  uint8_t values[256];
  uint8_t base[16], group[16];  // by the high half of the byte; `group` is times 16
  int groups;
  // By the low half: each group's values, less those of the one before it unless it is 0 or 8.
  uint8_t steps[16][16];
};

// One byte of a factor.
struct FactorByte {
  ByteMap maps[2];  // for positive codes, and for negative ones
  bool is_unsigned;
  uint32_t alone;  // the weight of its sum along a line
};

struct FactorBytes {
  FactorByte bytes[2];  // the factor is bytes[0] + 256 * bytes[1]
  int count;
};

struct KernelTerm {
  FactorBytes of_terms, of_panel;
  uint32_t scale;
  // If the terms' factor is one unsigned byte and the panel's one signed byte, the quads whose
  // products a kernel's pairs can sum. With 0, factors are multiplied as 16-bit numbers.
  int run;
};

constexpr int kMostFactorQuads = 128, kMostFactorRows = 256, kLongestRun = 16;
// For 16-bit factors: the terms, and four strips of the panel or of its bytes.
constexpr size_t kFactorScratchBytes =
    (kMostFactorRows + 4 * kStrip) * kMostFactorQuads * kQuad * 2;

struct FactorKernel {
  const char* name;
  bool saturates;  // whether two products of bytes must fit in 16 bits
  int most_quads;
  TileCosts (*costs)(const KernelTerm& term);
  void (*accumulate)(const IntegerProduct& product, const KernelTerm& term);
};

extern const FactorKernel kFactorsAvx2, kFactorsAvx512;

// For a library's GEMM: to[line][depth] = the byte, for whole strips. Adds to `line_sums`.
void map_lines_avx2(const Codes& codes, int lines, int quads, const FactorByte& byte, uint8_t* to,
                    uint32_t* line_sums);
// Adds scale * products[row][columns in whole strips] to the tile's sums.
void add_scaled_avx2(const IntegerProduct& product, uint32_t scale, const int32_t* products);

}  // namespace approxnn::cpu
