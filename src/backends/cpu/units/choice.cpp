#include "backends/cpu/units/choice.hpp"

#include <algorithm>

#include "backends/unit_edges.hpp"

namespace approxnn::cpu {
namespace {

constexpr int kLeastNormal = -126, kUnknownFinest = -1000;
constexpr double kQuickLargest = 0x1p100;

Bounds product_bounds(const CpuUnit& unit, const Extent& first, const Extent& second) {
  Bounds products = bounds_of(unit.words);
  if (unit.kind != CircuitKind::word_table) {
    const bool is_exact = unit.kind == CircuitKind::exact;
    const int bits =
        is_exact ? std::min(first.fraction_bits + second.fraction_bits, 23) : unit.bits;
    const bool has_subnormal = std::min(first.lowest, second.lowest) < kLeastNormal;
    products.finest = has_subnormal ? kUnknownFinest : first.lowest + second.lowest - bits;
    products.largest = is_exact ? double{first.largest} * second.largest * (1 + 0x1p-23)
                                : rules::binade(first.largest) * rules::binade(second.largest) * 4;
    products.is_finite = first.is_finite && second.is_finite && products.largest < 0x1p127;
  }
  return products;
}

// Rounding at most doubles a value, and may saturate at one of 23 fraction bits.
Bounds rounded_bounds(const Bounds& values, const rules::FloatFormat& format) {
  return {std::min(values.finest, -23), 2 * values.largest,
          values.is_finite && (format.saturates || values.largest <= format.largest)};
}

Choice choose_in_order(const CpuUnit& unit, const rules::FloatFormat& format, const Bounds& terms,
                       const Bounds& totals, int steps, bool fuses) {
  const UnitKernels& kernels = unit.kernels;
  const auto quick = [&](const QuickSum& sum, int direction) {
    return Choice{fuses ? sum.fused : sum.listed, !fuses, direction};
  };
  const int finest = std::min(terms.finest, totals.finest);
  const bool may_flush = finest < kLeastNormal, is_finite = terms.is_finite && totals.is_finite;
  // Rounding at most doubles the first total, and what each term adds to it.
  const double reach = 2 * (totals.largest + steps * terms.largest);

  if (unit.summation.rounding == rules::Rounding::nearest_even) {
    if (is_float32(format))
      return may_flush ? Choice{kernels.add_float32} : quick(kernels.float32, FE_TONEAREST);
    const Guard guard = may_flush || (format.saturates && !is_finite) ? Guard::any
                        : is_finite && reach <= format.largest        ? Guard::none
                        : format.saturates                            ? Guard::saturating
                                                                      : Guard::overflowing;
    const int bits = format.fraction_bits, index = static_cast<int>(guard);
    // Subnormal sums then need no rounding.
    const bool is_coarse = finest >= format.least_exponent - bits;
    if (bits == 23 && is_coarse && guard == Guard::none)
      return quick(kernels.float32, FE_TONEAREST);
    if (reach >= kQuickLargest) return {kernels.add};
    if (bits >= 1 && bits <= 22 && is_coarse && terms.is_finite && guard != Guard::any)
      return quick(kernels.nearest_normal[index], FE_DOWNWARD);
    if (bits <= 20) return quick(kernels.nearest[index], FE_DOWNWARD);
  } else if (unit.summation.rounding == rules::Rounding::toward_zero) {
    if (is_float32(format) && !may_flush) return quick(kernels.float32, FE_TOWARDZERO);
    if (format.fraction_bits <= 22 && reach < kQuickLargest)
      return quick(kernels.toward_zero, FE_TOWARDZERO);
  }
  return {kernels.add};
}

bool suits_tensor_core(const Summation& unit, const Extent& first, const Extent& second,
                       const Bounds& products, const Bounds& totals) {
  // A subnormal operand aligns as a larger one, though never as more than 1.
  const double top = std::max<double>(first.largest, 1) * std::max<double>(second.largest, 1);
  return int64_t{unit.block} << (unit.kept_bits + 2) <= int64_t{1} << 31 && products.is_finite &&
         totals.is_finite && std::max(top, totals.largest) < kQuickLargest &&
         std::min(products.finest, totals.finest) >= unit.kept_bits + kLeastNormal;
}

}  // namespace

Bounds bounds_of(const Extent& extent) {
  return {extent.lowest - extent.fraction_bits, extent.largest, extent.is_finite};
}

Extent merged(const Extent& a, const Extent& b) {
  return {std::min(a.lowest, b.lowest), std::max(a.fraction_bits, b.fraction_bits),
          std::max(a.largest, b.largest), a.is_finite && b.is_finite};
}

Choice choose_for_products(const CpuUnit& unit, Keys keys, const Extent& first,
                           const Extent& second, const Extent& totals, int steps) {
  const Summation& summation = unit.summation;
  const Bounds made = product_bounds(unit, first, second), sums = bounds_of(totals);
  const Bounds products = summation.rounds_product ? rounded_bounds(made, summation.product) : made;
  const bool multiplies = unit.kind == CircuitKind::exact && !summation.rounds_product &&
                          products.finest >= kLeastNormal;
  const bool fuses =
      multiplies && first.fraction_bits + second.fraction_bits <= 22 && products.largest < 0x1p127;
  if (summation.block > 0) {
    // A product must be zero just where an operand is.
    if (unit.has_codes() || summation.rounds_product ||
        !suits_tensor_core(summation, first, second, products, sums))
      return {unit.kernels.add_blocks};
    const QuickSum& core = unit.kernels.tensor_core;
    return {fuses ? core.fused : core.listed, !fuses, FE_TOWARDZERO};
  }
  const Choice choice = choose_in_order(unit, summation.format, products, sums, steps, fuses);
  if (keys == Keys::pairs && choice.kernel == unit.kernels.float32.fused && products.is_finite &&
      sums.is_finite && std::max(products.largest, sums.largest) < kQuickLargest &&
      std::max(first.fraction_bits, second.fraction_bits) <= 7)
    return {unit.kernels.float32_of_pairs, false};
  if (multiplies && choice.kernel == unit.kernels.float32.listed &&
      choice.direction == FE_TONEAREST)
    return {unit.kernels.float32_of_rounded, false};
  return choice;
}

bool has_normal_products(const CpuUnit& unit, const Extent& first, const Extent& second) {
  const Bounds products = product_bounds(unit, first, second);
  return products.is_finite && products.finest >= kLeastNormal;
}

bool suits_significands(const CpuUnit& unit, const Extent& first, const Extent& second) {
  const int bits = std::min(std::max(first.fraction_bits, second.fraction_bits), unit.bits);
  return bits <= unit.key_bits && second.largest < 0x1p126 &&
         has_normal_products(unit, first, second);
}

Choice choose_rounding(const CpuUnit& unit, const Extent& first, const Extent& second) {
  const rules::Rounding rounding = unit.summation.rounding;
  if (rounding == rules::Rounding::stochastic || unit.summation.product.fraction_bits > 22 ||
      product_bounds(unit, first, second).largest >= kQuickLargest)
    return {unit.kernels.round_products};
  return {unit.kernels.round_products_quickly, true,
          rounding == rules::Rounding::toward_zero ? FE_TOWARDZERO : FE_TONEAREST};
}

Choice choose_for_terms(const CpuUnit& unit, const rules::FloatFormat& format, const Bounds& terms,
                        const Extent& totals, int steps) {
  return choose_in_order(unit, format, terms, bounds_of(totals), steps, false);
}

}  // namespace approxnn::cpu
