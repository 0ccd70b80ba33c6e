#include "approx/analysis/difference.hpp"

#include <algorithm>
#include <cstdlib>

#include "approx/analysis/pairs.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

constexpr size_t kMostExamples = 5;

struct Span {
  int least = INT32_MAX, most = INT32_MIN;
  void add(int value) { least = std::min(least, value), most = std::max(most, value); }
};

// The same rows and columns, read in the other of the two signed orders.
bool differ_by_order(const Table& left, const Table& right) {
  const int down = left.format.first_at(0), across = left.format.second_at(0);
  const auto moved = [&](int a, int b) { return left.at(a - down, b - across); };
  return left.format.is_signed() && tabulate(left.format, moved).entries == right.entries;
}

std::pair<std::string, std::string> find_pattern(const Multiplier& left, const Multiplier& right,
                                                 const Difference& found, Span firsts,
                                                 Span seconds) {
  if (found.count == 1 && !found.sampled)
    return {"single entry", fmt::format("a single entry, f({}, {})", firsts.least, seconds.least)};
  if (!found.sampled) {
    const Table ours = tabulated(left.require_table()), theirs = tabulated(right.require_table());
    if (const Table swapped = transposed(ours);
        swapped.format == theirs.format && swapped.entries == theirs.entries)
      return {"transpose", "one is the transpose of the other: the operands are swapped"};
    if (differ_by_order(ours, theirs))
      return {"signed order", "one was read in the wrong --order: twos for offset, or the reverse"};
  }
  if (firsts.least == firsts.most)
    return {"row", fmt::format("all in one row, first = {}", firsts.least)};
  if (seconds.least == seconds.most)
    return {"column", fmt::format("all in one column, second = {}", seconds.least)};
  const std::string bounds = fmt::format("first from {} to {}, second from {} to {}", firsts.least,
                                         firsts.most, seconds.least, seconds.most);
  for (int quadrant = 0; quadrant < 4; ++quadrant)
    if (found.by_quadrant[quadrant] == found.count)
      return {"quadrant", fmt::format("all in the quadrant {} ({})",
                                      describe_quadrant(left.format(), quadrant), bounds)};
  return {"scattered", bounds};
}

}  // namespace

Difference compare(const Multiplier& left, const Multiplier& right) {
  const Pairs pairs(left.format());
  Difference found{.compared = int64_t{pairs.rows()} * pairs.columns(),
                   .sampled = pairs.is_sample()};
  Span firsts, seconds;
  const auto size = [](const Difference::Entry& entry) {
    return std::abs(entry.left - entry.right);
  };
  for (int i = 0; i < pairs.rows(); ++i) {
    const PairRow row = pairs.row(i);
    const std::vector<int64_t> lefts = entries_of(left, row.firsts, row.seconds),
                               rights = entries_of(right, row.firsts, row.seconds);
    for (int j = 0; j < pairs.columns(); ++j) {
      const Difference::Entry entry{row.firsts[j], row.seconds[j], lefts[j], rights[j]};
      if (size(entry) == 0) continue;
      ++found.count;
      ++found.by_quadrant[2 * (i >= pairs.rows() / 2) + (j >= pairs.columns() / 2)];
      if (found.examples.size() < kMostExamples) found.examples.push_back(entry);
      if (size(entry) > size(found.largest)) found.largest = entry;
      firsts.add(entry.first);
      seconds.add(entry.second);
    }
  }
  if (found.count > 0)
    std::tie(found.pattern, found.explanation) = find_pattern(left, right, found, firsts, seconds);
  return found;
}

std::string describe_quadrant(const TableFormat& format, int quadrant) {
  return fmt::format("first {} {} and second {} {}", quadrant / 2 ? ">=" : "<",
                     format.lowest(Operand::first) + format.rows() / 2, quadrant % 2 ? ">=" : "<",
                     format.lowest(Operand::second) + format.columns() / 2);
}

}  // namespace approxnn
