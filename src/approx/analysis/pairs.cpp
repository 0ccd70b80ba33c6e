#include "approx/analysis/pairs.hpp"

#include <algorithm>
#include <numeric>

#include "core/rules/philox.hpp"

namespace approxnn {

Pairs::Pairs(const TableFormat& format) : format_(format), kept_(format.bits) {
  if (is_sample())
    kept_ = {std::min(kept_.first, kMaxTableBits), std::min(kept_.second, kMaxTableBits)};
}

PairRow Pairs::row(int index) const {
  const auto operand = [&](Operand side, int interval, uint32_t random) {
    const int spare = format_.bits.of(side) - kept_.of(side);
    // Multiples of the golden ratio spread a fraction's low bits evenly. Whole numbers draw theirs
    // anew for each pair, so that the few small ones, whose relative errors are largest, all come.
    const uint64_t low = format_.is_mantissa() ? interval * 0x9E3779B9U : random;
    return (interval << spare | static_cast<int>(low >> (32 - spare))) + format_.lowest(side);
  };
  const bool draws = is_sample() && !format_.is_mantissa();
  PairRow pairs{std::vector<int>(columns()), std::vector<int>(columns())};
  for (int column = 0; column < columns(); ++column) {
    const rules::PhiloxBlock words =
        draws ? rules::RandomStream{1, 0}.block(index * columns() + column) : rules::PhiloxBlock{};
    pairs.firsts[column] = operand(Operand::first, index, words.w0);
    pairs.seconds[column] = operand(Operand::second, column, words.w1);
  }
  return pairs;
}

std::vector<int64_t> entries_of(const Multiplier& multiplier, const std::vector<int>& firsts,
                                const std::vector<int>& seconds) {
  if (const Table* table = multiplier.table()) return table->at(firsts, seconds);
  std::vector<int64_t> entries(firsts.size());
  for (size_t i = 0; i < entries.size(); ++i) entries[i] = multiplier.entry(firsts[i], seconds[i]);
  return entries;
}

PairRow pairs_with_zero(const TableFormat& format, Operand side) {
  const Operand other = side == Operand::first ? Operand::second : Operand::first;
  const std::vector<int> zeros(1 << format.bits.of(other));
  std::vector<int> all = zeros;
  std::iota(all.begin(), all.end(), format.lowest(other));
  return side == Operand::first ? PairRow{zeros, all} : PairRow{all, zeros};
}

}  // namespace approxnn
