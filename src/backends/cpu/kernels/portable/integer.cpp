// The integer product for any processor, and for too few rows to repay a vector kernel's packing.
#include <algorithm>
#include <cstring>

#include "backends/cpu/kernels/integer_kernel.hpp"
#include "core/rules/integer.hpp"
#include "core/view.hpp"

namespace approxnn::cpu {
namespace {

constexpr int kPortableQuads = 64, kTermsAtOnce = 4;

struct TableRow {
  const uint32_t* entries;
  int place;  // of the panel's first code at that depth
};

template <bool HasSigns>
int index_at(const uint8_t* code, int64_t to_signs) {
  return HasSigns ? *code | (code[to_signs] & 1) << 8 : *code;
}

template <bool HasSigns, int Count>
void add_table_rows(const IntegerProduct& product, const TableRow* terms, uint32_t* sums) {
  const int64_t to_signs = product.panel.to_signs, stride = product.panel.strip_stride;
  const int64_t sums_stride = product.strip_sums;
  const uint32_t* entries[Count];
  const uint8_t* codes[Count];
#pragma GCC unroll 4
  for (int t = 0; t < Count; ++t)
    entries[t] = terms[t].entries, codes[t] = product.panel.bytes + terms[t].place;
  const auto add = [&](int64_t strip, int j) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (int t = 0; t < Count; ++t)
      sum += entries[t][index_at<HasSigns>(codes[t] + strip * stride + j * kQuad, to_signs)];
    sums[strip * sums_stride + j] += sum;
  };
  const int whole_strips = product.columns / kStrip, rest = product.columns % kStrip;
  for (int strip = 0; strip < whole_strips; ++strip)
#pragma GCC unroll 16
    for (int j = 0; j < kStrip; ++j) add(strip, j);
  for (int j = 0; j < rest; ++j) add(whole_strips, j);
}

template <bool HasSigns>
void look_up_rows(const IntegerProduct& product, const IntegerTable& table) {
  const auto* entries = static_cast<const uint32_t*>(table.entries);
  const int skipped = table.skipped == kSkipsNone ? -1 : table.skipped;
  for (int row = 0; row < product.rows; ++row) {
    const uint8_t* line =
        product.terms.bytes + row / kStrip * product.terms.strip_stride + row % kStrip * kQuad;
    TableRow terms[kPortableQuads * kQuad];
    int count = 0;
    for (unsigned k = 0, depth = product.quads * kQuad; k < depth; ++k) {
      const int place = static_cast<int>(k / kQuad * kQuadBytes + k % kQuad);
      const int term = index_at<HasSigns>(line + place, product.terms.to_signs);
      terms[count] = {entries + term * (HasSigns ? 512 : 256), place};
      count += term != skipped ? 1 : 0;
    }
    product.row_sums[row] += count * table.least;
    uint32_t* sums = product.sums + row * kStrip;
    int t = 0;
    for (; t + kTermsAtOnce <= count; t += kTermsAtOnce)
      add_table_rows<HasSigns, kTermsAtOnce>(product, terms + t, sums);
    for (; t < count; ++t) add_table_rows<HasSigns, 1>(product, terms + t, sums);
  }
}

void look_up_portable(const IntegerProduct& product, const IntegerTable& table) {
  (product.terms.to_signs != 0 ? look_up_rows<true> : look_up_rows<false>)(product, table);
}

// Of `steps` elements, from the lowest byte up.
template <bool HasSigns>
[[gnu::always_inline]] inline void pack_quad(const float* operands, int64_t stride, int steps,
                                             int bits, uint8_t* code, int64_t to_signs) {
  uint32_t bytes = 0, signs = 0;
#pragma GCC unroll 4
  for (int k = 0; k < steps; ++k) {
    const uint32_t index = rules::table_index(operands[k * stride], bits);
    const uint32_t sign = HasSigns ? -(index >> 8) : 0;
    bytes |= (((index ^ sign) - sign) & 255) << 8 * k, signs |= (sign & 255) << 8 * k;
  }
  std::memcpy(code, &bytes, kQuad);
  if constexpr (HasSigns) std::memcpy(code + to_signs, &signs, kQuad);
}

template <bool HasSigns>
[[gnu::flatten]] void pack_strips(const OperandLines from, int bits, const Codes to) {
  for (int first = 0; first < from.lines; first += kStrip)
    for (int64_t k = 0; k < from.depth; k += kQuad) {
      const float* operands = from.data + first * from.line_stride + k * from.depth_stride;
      uint8_t* code = to.bytes + first / kStrip * to.strip_stride + k * kStrip;
      std::memset(code, 0, kQuadBytes);
      if constexpr (HasSigns) std::memset(code + to.to_signs, 0, kQuadBytes);
      const int lines = std::min(kStrip, from.lines - first);
      const auto pack = [&](int steps) {
        for (int line = 0; line < lines; ++line)
          pack_quad<HasSigns>(operands + line * from.line_stride, from.depth_stride, steps, bits,
                              code + line * kQuad, to.to_signs);
      };
      k + kQuad <= from.depth ? pack(kQuad) : pack(static_cast<int>(from.depth - k));
    }
}

}  // namespace

CodeRange pack_codes_portable(const OperandLines& from, int bits, const Codes& to) {
  (bits > 8 ? pack_strips<true> : pack_strips<false>)(from, bits, to);
  return bits < 8 ? CodeRange{0, (1 << bits) - 1} : CodeRange{-128, 127};
}

constinit const LookUpKernel kIntegerPortable{
    "portable integer", TableForm::by_term, true, kPortableQuads, 1, 256, 0, 0, 0, 6, 0.9F,
    look_up_portable};

}  // namespace approxnn::cpu
