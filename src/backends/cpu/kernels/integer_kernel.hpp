// What an instruction set supplies to the integer product. As in kernel.hpp, one operand gives the
// *terms*, a line for each row of sums, and the lines of the other, the *panel*, fill the vector
// lanes. This header holds no code, for the same reason.
#pragma once

#include <cstddef>
#include <cstdint>

namespace approxnn::cpu {

// Every kernel reads operands as *codes*, a byte each. A *strip* is 16 lines, and lies as
// [quad][line][4], where a *quad* is four steps of depth. Lines and depth are padded with zeros.
constexpr int kStrip = 16, kQuad = 4, kQuadBytes = kStrip * kQuad;

// Bounds on some codes, taken as int8. They include 0.
struct CodeRange {
  int least = 0, most = 0;
};

// A code is the operand's table index. One of 9 bits is its magnitude, with 0 for -256, and has a
// sign of 0 or 255 in a second plane.
struct Codes {
  uint8_t* bytes;        // aligned to 64 bytes
  int64_t strip_stride;  // in bytes
  int64_t to_signs;      // from a code to its sign, or 0 if there are none
  CodeRange range;
  // From a sample: the commonest code, and its share. With signs, it is always 0.
  int commonest;
  float commonest_share;
};

// Whole float32 numbers.
struct OperandLines {
  const float* data;
  int64_t line_stride, depth_stride;
  int lines;
  int64_t depth;
};

CodeRange pack_codes_portable(const OperandLines& from, int bits, const Codes& to);

// Adds terms x panel to a tile of sums, modulo 2^32. What holds for a whole row or column can be
// added to its own sum instead. Padded lines get sums too, which nobody reads.
struct IntegerProduct {
  Codes terms, panel;
  int rows, columns, quads;
  uint32_t* sums;      // [strip of columns][row][16]; all these pointers are aligned to 64 bytes
  int64_t strip_sums;  // from one strip's sums to the next's
  uint32_t *row_sums, *column_sums;
  std::byte* scratch;
};

// Rough cycles for a tile.
struct TileCosts {
  double per_row = 0, per_column = 0, per_product = 0;  // for each step of depth
  double per_output = 0, per_call = 0;                  // for each call
};

// A look-up kernel's form of a table, which has 256 or 512 entries a side: [term][panel element]
// in 32 bits, [panel element][term] in 16 or 32, or [term][low byte, high byte][panel element].
enum class TableForm : uint8_t { by_term, words_by_panel, wide_by_panel, byte_planes };

constexpr int kSkipsNone = 256;

struct IntegerTable {
  const void* entries;  // less `least`
  uint32_t least;
  int skipped;  // a code whose terms add nothing, or kSkipsNone
};

struct LookUpKernel {
  const char* name;
  // The forms of 16 bits have 256 entries a side. With signs, they are looked up by magnitude, and
  // the entry's bits are inverted where the signs differ.
  TableForm form;
  bool skips;
  int most_quads, unit, most_columns;  // of one call; sums are padded to whole units of columns
  size_t scratch_bytes;
  // Rough cycles for one panel element, and more for each code that a term may have; for one term;
  // and for one product.
  float panel_cost, code_cost, term_cost, product_cost;
  void (*accumulate)(const IntegerProduct& product, const IntegerTable& table);
};

extern const LookUpKernel kIntegerPortable, kIntegerAvx2, kWideIntegerAvx2, kIntegerAvx512;

struct FactorKernel;  // factor_kernel.hpp

// Where a tile's sums go.
struct SumsOut {
  uint32_t* data;
  int64_t row_stride, column_stride;
};

// What replaces the portable code. The functions need one of the two strides to be 1.
struct IntegerKernels {
  CodeRange (*pack_codes)(const OperandLines& from, int bits, const Codes& to);
  // Each sum with its row's and its column's.
  void (*store_sums)(const IntegerProduct& product, const SumsOut& out);
  const LookUpKernel *look_up, *wide_look_up;  // for entries of 16 bits, and of more
  const FactorKernel* factors;
};

extern const IntegerKernels kIntegersAvx2, kIntegersAvx512;

}  // namespace approxnn::cpu
