// The pairs of operands that a circuit is judged on, and what it gives for them.
#pragma once

#include <vector>

#include "approx/multiplier.hpp"

namespace approxnn {

struct PairRow {
  std::vector<int> firsts, seconds;
};

// Every pair that a table could hold. Past that the operands' ranges are cut into equal intervals,
// and one pair stands for each cell. Rows and columns go from the lowest operands up.
class Pairs {
 public:
  explicit Pairs(const TableFormat& format);

  bool is_sample() const { return !format_.is_supported(); }
  int rows() const { return 1 << kept_.first; }
  int columns() const { return 1 << kept_.second; }
  PairRow row(int index) const;

 private:
  TableFormat format_;
  Widths kept_;
};

// Multiplier::entry for each pair.
std::vector<int64_t> entries_of(const Multiplier& multiplier, const std::vector<int>& firsts,
                                const std::vector<int>& seconds);

// With a zero on that side, and each operand in turn on the other.
PairRow pairs_with_zero(const TableFormat& format, Operand side);

}  // namespace approxnn
