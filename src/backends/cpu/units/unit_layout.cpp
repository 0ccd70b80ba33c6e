#include "backends/cpu/units/unit_layout.hpp"

#include <algorithm>

namespace approxnn::cpu {
namespace {

// Calls visit(element, total) for each element of `out`.
template <class Element, class Total, class Visit>
void for_totals(const View& out, void* totals, int width, const Visit& visit) {
  for (int64_t row = 0; row < out.shape[0]; ++row)
    for (int64_t column = 0; column < out.shape[1]; ++column)
      visit(out.as<Element>()[row * out.strides[0] + column * out.strides[1]],
            static_cast<Total*>(totals)[row * width + column]);
}

}  // namespace

void UnitLayout::copy(const View& matrix, float* to, int64_t stride) const {
  const float* from = matrix.as<float>();
  const auto rows = static_cast<int>(matrix.shape[0]), columns = static_cast<int>(matrix.shape[1]);
  const int64_t down = matrix.strides[0], across = matrix.strides[1];
  if (across == 1 && columns == unit.kernels.width)
    return unit.kernels.copy_panel(from, down, to, stride, rows);
  if (across != 1 && down == 1)
    return instructions.transpose({from, across, columns, rows}, to, stride);
  for (int row = 0; row < rows; ++row, from += down, to += stride)
    if (across == 1)
      std::copy_n(from, columns, to);
    else
      for (int column = 0; column < columns; ++column) to[column] = from[column * across];
}

void UnitLayout::pack_rows(const View& rows, const rules::FloatFormat& format,
                           const PackedOperand& to) const {
  const UnitKernels& kernels = unit.kernels;
  const auto count = static_cast<int>(rows.shape[0]), steps = static_cast<int>(rows.shape[1]);
  const int padded = rounded_up(steps, kernels.width / 2);
  for (int row = 0; row < rounded_up(count, kRowGroup); ++row) {
    // A strip stays in the L1 cache, and is whole groups and whole blocks of a transposition.
    constexpr int kStrip = 2 * kRowGroup;
    float* line = to.values + row * kLineStride;
    int32_t* its_keys = to.keys + row * kLineStride;
    if (row % kStrip == 0)
      copy(sliced(rows, 0, row, std::min(kStrip, count - row)), line, kLineStride);
    std::fill(line + (row < count ? steps : 0), line + padded, 0.0F);
    if (keys == Keys::codes)
      kernels.codes(line, padded, unit.bits, unit.nan_code, kernels.width, its_keys);
    if (keys == Keys::fractions)
      kernels.fractions(line, padded, unit.key_bits, kernels.width, its_keys,
                        to.scales + row * kLineStride);
    if (keys == Keys::pairs) kernels.row_pairs(line, padded, its_keys);
    if (keys == Keys::exponents)
      kernels.row_exponents(line, padded, format.least_exponent, its_keys);
    if (keys != Keys::codes && row % kRowGroup == kRowGroup - 1)
      to.extents[row / kRowGroup] =
          kernels.extent(line - (kRowGroup - 1) * kLineStride, kRowGroup, padded, kLineStride);
  }
}

void UnitLayout::pack_panel(const View& columns, const rules::FloatFormat& format,
                            const PackedOperand& to) const {
  const UnitKernels& kernels = unit.kernels;
  const auto steps = static_cast<int>(columns.shape[0]), size = steps * kernels.width;
  if (columns.shape[1] < kernels.width) std::fill_n(to.values, size, 0.0F);
  copy(columns, to.values, kernels.width);
  if (unit.has_codes()) return kernels.codes(to.values, size, unit.bits, unit.nan_code, 1, to.keys);
  *to.extents = kernels.extent(to.values, 1, size, 0);
  if (keys == Keys::fractions)
    kernels.fractions(to.values, size, unit.key_bits, 1, to.keys, nullptr);
  if (keys == Keys::pairs) kernels.panel_pairs(to.values, steps, to.keys);
  if (keys == Keys::exponents)
    kernels.panel_exponents(to.values, steps, format.least_exponent, to.keys);
}

void UnitLayout::read_totals(const View& out, void* totals, bool is_int64) const {
  const int width = unit.kernels.width;
  const auto widen = [](int64_t element, int64_t& total) { total = element; };
  if (!is_int64)
    for_totals<float, float>(out, totals, width,
                             [](float element, float& total) { total = rules::flushed(element); });
  else if (out.type == DType::int64)
    for_totals<int64_t, int64_t>(out, totals, width, widen);
  else
    for_totals<int32_t, int64_t>(out, totals, width, widen);
}

void UnitLayout::write_totals(void* totals, bool is_int64, const View& out) const {
  const int width = unit.kernels.width;
  const auto rows = static_cast<int>(out.shape[0]), columns = static_cast<int>(out.shape[1]);
  const auto* words = static_cast<const float*>(totals);
  const auto set = []<class Element>(Element& element, auto total) {
    element = static_cast<Element>(total);
  };
  if (out.type == DType::int64)
    is_int64 ? for_totals<int64_t, int64_t>(out, totals, width, set)
             : for_totals<int64_t, int32_t>(out, totals, width, set);
  else if (is_int64)
    for_totals<int32_t, int64_t>(out, totals, width, set);
  else if (out.strides[1] == 1 && columns == width)
    unit.kernels.copy_panel(words, width, out.as<float>(), out.strides[0], rows);
  else if (out.strides[0] == 1)
    instructions.transpose({words, width, rows, columns}, out.as<float>(), out.strides[1]);
  else
    for_totals<float, float>(out, totals, width, set);
}

}  // namespace approxnn::cpu
