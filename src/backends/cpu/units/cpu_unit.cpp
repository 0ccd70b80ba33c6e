#include "backends/cpu/units/cpu_unit.hpp"

#include <algorithm>

#include "core/view.hpp"

namespace approxnn::cpu {
namespace {

template <class Entry>
std::array<std::vector<Entry>, 2> both_ways(const CircuitView& view, int side, Entry filler) {
  std::vector<Entry> upright(side * side, filler), turned = upright;
  for (int first = 0; first < 1 << view.bits; ++first)
    for (int second = 0; second < 1 << view.bits; ++second)
      upright[first * side + second] = turned[second * side + first] =
          static_cast<Entry>(view.entries[first << view.bits | second]);
  return {std::move(upright), std::move(turned)};
}

}  // namespace

CpuUnit::CpuUnit(const CircuitView& view, const UnitKernels& unit_kernels)
    : kernels(unit_kernels), kind(view.kind), bits(view.bits), summation(*view.summation) {
  const int codes = 1 << bits;
  if (kind == CircuitKind::mantissa_table) mantissas = both_ways<uint16_t>(view, codes, 0);
  if (kind == CircuitKind::word_table) {
    nan_code = codes, side = static_cast<int>(divide_up(codes + 1, 4)) * 4;
    entries = both_ways<int32_t>(view, side, rules::kQuietNan);
    words = kernels.extent(reinterpret_cast<const float*>(entries[0].data()), 1, side * side, 0);
  }
  if (!is_integer()) return;
  summation = {.least = summation.least,
               .most = summation.most,
               .wraps = summation.wraps,
               .adder_bits = summation.adder_bits,
               .adder = summation.adder};
  side = std::max(codes, 4);
  entries = both_ways<int32_t>(view, side, 0);
  if (summation.adder != nullptr) {
    adder_.assign(summation.adder, summation.adder + (1 << 2 * summation.adder_bits));
    summation.adder = adder_.data();
  }
  const auto [least, most] = std::ranges::minmax(entries[0]);
  const int64_t error =
      summation.adder_bits > 0 ? int64_t{2} << std::min(summation.adder_bits, 32) : 0;
  least_move_ = least < 0 ? least - error : 0;  // no adder makes a negative of two that are not
  most_move_ = std::max(most, 0) + error;
}

bool CpuUnit::expands_for(int64_t rows) const {
  return has_codes() && 6 * rows >= side && summation.block == 0 && !summation.rounds_product &&
         summation.rounding != rules::Rounding::stochastic;
}

UnitKernel CpuUnit::multiplier() const {
  if (has_codes()) return kernels.look_up;
  if (kind == CircuitKind::exact) return kernels.exact;
  if (kind == CircuitKind::mantissa_table) return kernels.mantissa_table;
  return kind == CircuitKind::trunc_formula ? kernels.trunc : kernels.mitchell;
}

bool CpuUnit::narrow_to_int32(Summation& narrowed, int64_t depth) const {
  if (summation.adder_bits > 30 || depth > 1 << 28) return false;
  if (summation.wraps && !summation.needs_int64()) return true;
  // No sum gets beyond these, even before it saturates.
  const int64_t lowest = std::max(depth * least_move_, summation.least + least_move_);
  const int64_t highest = std::min(depth * most_move_, summation.most + most_move_);
  if (lowest < INT32_MIN || highest > INT32_MAX) return false;
  if (summation.wraps && lowest < summation.least) return false;
  narrowed.least = std::max<int64_t>(summation.least, INT32_MIN);
  narrowed.most = std::min<int64_t>(summation.most, INT32_MAX);
  narrowed.wraps = false;
  return true;
}

}  // namespace approxnn::cpu
