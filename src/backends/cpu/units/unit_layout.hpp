// Moves a unit's operands and totals between their matrices and the kernels' layouts.
#pragma once

#include "backends/cpu/kernels/kernel.hpp"
#include "backends/cpu/units/cpu_unit.hpp"
#include "core/view.hpp"

namespace approxnn::cpu {

// As in Run. Only rows with fractions for keys have scales. Only units without codes have extents:
// one for each group of rows, and one for a panel.
struct PackedOperand {
  float* values;
  int32_t* keys;
  float* scales;
  Extent* extents;
};

struct UnitLayout {
  const CpuUnit& unit;
  const InstructionSet& instructions;
  Keys keys;

  // [rows, steps] and [steps, up to `width` columns]. Both are padded with zeros.
  void pack_rows(const View& rows, const rules::FloatFormat& format, const PackedOperand& to) const;
  void pack_panel(const View& columns, const rules::FloatFormat& format,
                  const PackedOperand& to) const;

  // For one panel's columns of the output. Integer totals may have another width than `out`, and
  // those that start from it are int64.
  void read_totals(const View& out, void* totals, bool is_int64) const;
  void write_totals(void* totals, bool is_int64, const View& out) const;

 private:
  void copy(const View& matrix, float* to, int64_t stride) const;
};

template <class T>
T rounded_up(T count, int unit) {
  return (count + unit - 1) / unit * unit;
}

}  // namespace approxnn::cpu
