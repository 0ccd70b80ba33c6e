// Picks the quickest accumulator that gives the rule's result for values of known ranges.
#pragma once

#include <cfenv>

#include "backends/cpu/units/cpu_unit.hpp"

namespace approxnn::cpu {

// Finite values are multiples of 2^finest, and at most `largest` in magnitude.
struct Bounds {
  int finest;
  double largest;
  bool is_finite;
};

struct Choice {
  UnitKernel kernel;
  bool lists_products = true;  // or else the kernel multiplies
  int direction = FE_TONEAREST;
};

Bounds bounds_of(const Extent& extent);
Extent merged(const Extent& a, const Extent& b);

// For `steps` products of operands within `first` and `second`.
Choice choose_for_products(const CpuUnit& unit, Keys keys, const Extent& first,
                           const Extent& second, const Extent& totals, int steps);

// Whether every one of those products is zero or a normal number.
bool has_normal_products(const CpuUnit& unit, const Extent& first, const Extent& second);

// Whether each of those products is a row's power of two times an entry of an expanded panel.
bool suits_significands(const CpuUnit& unit, const Extent& first, const Extent& second);

// For rounding each of those products.
Choice choose_rounding(const CpuUnit& unit, const Extent& first, const Extent& second);

// For `steps` listed terms, each added with one rounding to `format`.
Choice choose_for_terms(const CpuUnit& unit, const rules::FloatFormat& format, const Bounds& terms,
                        const Extent& totals, int steps);

}  // namespace approxnn::cpu
