// What an instruction set supplies to the approximate product. This header holds no code, so that
// the files built with -mavx2 or -mavx512f share no function with the rest.
//
// One operand gives each output row its *terms*: its nonzero elements, taken one at a time. The
// other is packed into a *panel*, whose columns fill the vector lanes. A product is the term's sign
// and power of two, times the panel element with its fraction replaced by the circuit's answer.
// Both steps are exact, and every output adds its products in rising order, as the reference does.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/integer_kernel.hpp"

namespace approxnn::cpu {

class ByteGemm;  // exact/byte_gemm.hpp

// Part of an operand; a row's elements are adjacent.
struct Block {
  const float* data;
  int64_t stride;
  int rows, columns;
};

// The biased exponents of a block's nonzero elements; lowest > highest if there are none.
struct ExponentRange {
  int lowest, highest;
};

// Row r has the terms from ends[r - 1] to ends[r]. Packing may write kTermSlack past the last.
struct Terms {
  float* scales;     // the sign and the exponent
  uint32_t* places;  // the row of the panel << bits | the top `bits` bits of the fraction
  int* ends;
};
constexpr int kTermSlack = 16;

// What a kernel runs: one formula, or any table, whose entries it wants in one of three forms.
enum class Reads : uint8_t {
  mitchell,
  trunc,
  // 255 - (carry << 7 | fraction in 7 bits). One saturating subtraction then adds the entry to a
  // bfloat16's exponent, and leaves 0 where the operand is 0.
  bytes,
  words,   // carry << bits | fraction, in 16 bits
  floats,  // the significand, from 1 to below 4
};

struct KernelCircuit {
  int bits;
  const void *by_term, *by_panel;  // tables: [term's fraction][panel's], and its transpose
};

struct PanelProduct {
  Terms terms;
  int rows, columns, depth;
  const void* panel;
  KernelCircuit circuit;
  // No product underflows or overflows, so none needs rounding apart from its addition.
  bool may_fuse;
  float* sums;  // 64-byte aligned; rows are `columns` apart, rounded up to whole units
};

struct Kernel {
  const char* name;
  Reads reads;
  int least_bits, most_bits;  // a narrower table is repeated to `least_bits`
  int depth;                  // a panel's rows
  int unit, units;            // a panel has up to `units` runs of `unit` columns
  int terms_depth;            // how far terms are packed ahead, to be reused by several panels
  size_t panel_bytes;
  // Rough cycles, which choose the kernel, the operands' roles and the threads' shares: to pack one
  // panel element (at 7 bits, if it reads bytes), and for one product.
  float panel_cost, product_cost;
  ExponentRange (*pack_panel)(const Block& block, const KernelCircuit& circuit, void* panel);
  // Needs exponents below 254, where a carry can't overflow.
  void (*accumulate)(const PanelProduct& product);
  // Replaces pack_terms where a term is two neighbouring elements, and skipped only if both are 0.
  ExponentRange (*pack_pairs)(const Block& block, int bits, const Terms& terms) = nullptr;
  // Replaces it where no term is skipped. The block is [depth][row], and the terms lie as the
  // kernel likes, with their rows rounded up to kTermSlack. Such a kernel spends its `panel_cost`
  // while it accumulates, so keeping its panel saves none of that.
  ExponentRange (*pack_all)(const Block& block, int bits, const Terms& terms) = nullptr;
  // Does what pack_panel does, from a block that is [column][depth].
  ExponentRange (*pack_turned_panel)(const Block& block, void* panel) = nullptr;
  // Scales `product_cost` for tables of up to 6 bits, where their smaller panel is quicker to read.
  float narrow_discount = 1;
};

struct InstructionSet {
  const char* device;  // as --device spells it
  int vector_bits;     // for the loops of other operations
  ExponentRange (*pack_terms)(const Block& block, int bits, const Terms& terms);
  // to[column * to_stride + row] = the block's [row][column]
  void (*transpose)(const Block& block, float* to, int64_t to_stride);
  // Copies sums, perhaps onto themselves. The -0 that a hardware flush can leave becomes +0.
  void (*finish_sums)(const Block& sums, float* to, int64_t to_stride);
  // The first is for tables of up to 7 bits. Places left over take no circuit: most_bits is 0.
  Kernel kernels[8];
  const IntegerKernels* integers = nullptr;
  // Tests put this in the place of the library's GEMM for factored tables, which needs VNNI.
  const ByteGemm* byte_gemm = nullptr;
};

extern const InstructionSet kPortable, kAvx2, kAvx512Bw, kAvx512, kAvx512Bf16, kNeon;
// Whether the BF16 dot product is two float32 additions, odd word first, as kAvx512Bf16 needs.
bool dot_product_rounds_in_turn();

ExponentRange pack_terms_portable(const Block& block, int bits, const Terms& terms);
void transpose_portable(const Block& block, float* to, int64_t to_stride);
void transpose_avx2(const Block& block, float* to, int64_t to_stride);

}  // namespace approxnn::cpu
