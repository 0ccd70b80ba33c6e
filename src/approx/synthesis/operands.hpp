// The operands that a circuit is given while its toggles are counted.
#pragma once

#include "approx/table.hpp"
#include "io/array.hpp"
#include "io/file.hpp"

namespace approxnn {

struct OperandStream {
  std::vector<int> firsts, seconds;  // their values
};

class OperandDistribution {
 public:
  OperandDistribution() = default;  // every pair is equally likely
  // A folder that `inspect` wrote, whose forward passes count together, or one file of its pairs/.
  explicit OperandDistribution(const Path& path);

  // It tells this distribution from any other.
  const std::string& name() const { return name_; }
  // Independent pairs, the same at every call.
  OperandStream draw(const TableFormat& format, int count) const;

 private:
  void require_fit(const TableFormat& format) const;

  std::string name_ = "random operands", where_;
  std::vector<int64_t> shape_;
  std::vector<double> running_totals_;  // of the pairs' counts, in the order of a table's entries
  std::optional<TableKind> signs_;      // if they were recorded
};

}  // namespace approxnn
