#include "backends/cpu/units/cpu_unit.hpp"

#include <algorithm>
#include <bit>

#include "backends/unit_edges.hpp"
#include "core/owned_circuit.hpp"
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

CpuUnit::CpuUnit(const CircuitView& view, const UnitKernels& unit_kernels, bool has_dot_product)
    : kernels(unit_kernels), kind(view.kind), bits(view.bits), summation(*view.summation) {
  const int codes = 1 << bits;
  key_bits = std::max(summation.operands[0].fraction_bits, summation.operands[1].fraction_bits);
  takes_pairs_ = has_dot_product && kind == CircuitKind::exact && key_bits <= 7 &&
                 is_plain(summation) && summation.chunk == 0;
  if (kind != CircuitKind::exact && !has_codes()) tabulate_significands(view);
  if (kind == CircuitKind::mantissa_table) mantissas = both_ways<uint16_t>(view, codes, 0);
  for (auto& table : mantissas)
    table.resize(table.size() + kernels.width);  // read in whole vectors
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

void CpuUnit::tabulate_significands(const CircuitView& view) {
  key_bits = std::min(key_bits, bits);
  // A formula is quicker than a table that leaves the L1 cache.
  if (key_bits > (kind == CircuitKind::mantissa_table ? 9 : 5)) return;
  const OwnedCircuit circuit(view);
  const auto operand = [&](int key) { return 1 + std::ldexp(static_cast<float>(key), -key_bits); };
  std::vector<int32_t> significands;
  for (int first = 0; first < 1 << key_bits; ++first)
    for (int second = 0; second < 1 << key_bits; ++second)
      significands.push_back(
          std::bit_cast<int32_t>(circuit.multiply(operand(first), operand(second))));
  side = std::max(1 << key_bits, 4);
  entries = both_ways<int32_t>({kind, key_bits, significands.data()}, side, 0);
}

Keys CpuUnit::keys_for(int64_t rows) const {
  if (has_codes()) return Keys::codes;
  if (summation.block > 0) return Keys::exponents;
  return expands_for(rows) ? Keys::fractions : takes_pairs_ ? Keys::pairs : Keys::none;
}

bool CpuUnit::expands_for(int64_t rows) const {
  return side > 0 && 6 * rows >= side && summation.block == 0 && !summation.rounds_product &&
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
