#include "approx/analysis/metrics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "approx/analysis/pairs.hpp"

namespace approxnn {
namespace {

std::vector<ProductCase> cases_of(const Multiplier& multiplier, const PairRow& pairs) {
  const TableFormat format = multiplier.format();
  const std::vector<int64_t> entries = entries_of(multiplier, pairs.firsts, pairs.seconds);
  std::vector<ProductCase> cases(entries.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    const double first = operand_value(format, pairs.firsts[i], Operand::first);
    const double second = operand_value(format, pairs.seconds[i], Operand::second);
    cases[i] = {first, second, entry_value(format, entries[i]),
                format.kind == TableKind::adder ? first + second : first * second};
  }
  return cases;
}

}  // namespace

double operand_value(const TableFormat& format, int operand, Operand side) {
  if (format.kind == TableKind::word)
    return (side == Operand::first ? format.words.first : format.words.second).value_of(operand);
  return format.is_mantissa() ? 1 + static_cast<double>(operand) / format.rows() : operand;
}

double entry_value(const TableFormat& format, int64_t entry) {
  if (format.kind == TableKind::word)
    return format.words.result.value_of(static_cast<uint32_t>(entry));
  if (!format.is_mantissa()) return static_cast<double>(entry);
  return operand_value(format, static_cast<int>(entry & (format.rows() - 1))) *
         (entry < format.rows() ? 1 : 2);
}

bool is_symmetric(const Multiplier& multiplier) {
  const TableFormat format = multiplier.format();
  if (format.bits.first != format.bits.second || format.words.first != format.words.second ||
      format.is_signed(Operand::first) != format.is_signed(Operand::second))
    return false;
  const Pairs pairs(format);
  for (int row = 0; row < pairs.rows(); ++row) {
    auto [firsts, seconds] = pairs.row(row);
    firsts.resize(row + 1);  // the rest are other rows' pairs, exchanged
    seconds.resize(row + 1);
    if (entries_of(multiplier, firsts, seconds) != entries_of(multiplier, seconds, firsts))
      return false;
  }
  return true;
}

int errors_with_zero(const Multiplier& multiplier, Operand side) {
  if (multiplier.circuit().is_exact() || multiplier.format().is_mantissa()) return 0;
  return static_cast<int>(
      std::ranges::count_if(cases_of(multiplier, pairs_with_zero(multiplier.format(), side)),
                            [](const ProductCase& pair) {
                              return std::isfinite(pair.exact) && pair.product != pair.exact;
                            }));
}

Metrics measure(const Multiplier& multiplier) {
  if (multiplier.circuit().is_exact()) return {.symmetric = true};
  const Pairs pairs(multiplier.format());
  Metrics m{.sampled = pairs.is_sample(),
            .symmetric = is_symmetric(multiplier),
            .nonzero_with_zero_first = errors_with_zero(multiplier, Operand::first),
            .nonzero_with_zero_second = errors_with_zero(multiplier, Operand::second)};
  double largest_exact = 0;
  int64_t relative_pairs = 0;
  for (int row = 0; row < pairs.rows(); ++row)
    for (const ProductCase& pair : cases_of(multiplier, pairs.row(row))) {
      const double error = pair.product - pair.exact;
      if (!std::isfinite(error)) {
        m.not_finite += std::isfinite(pair.exact);
        continue;
      }
      ++m.pairs;
      m.mean_error += error;
      m.mae += std::abs(error);
      m.mse += error * error;
      m.ep_percent += error != 0 ? 100 : 0;
      if (std::abs(error) > m.wce) m.wce = std::abs(error), m.worst = pair;
      largest_exact = std::max(largest_exact, std::abs(pair.exact));
      if (pair.exact == 0) continue;

      const double percent = 100 * error / pair.exact;
      ++relative_pairs;
      m.bias_percent += percent;
      m.mre_percent += std::abs(percent);
      if (std::abs(percent) > m.wcre_percent)
        m.wcre_percent = std::abs(percent), m.worst_relative = pair;
    }
  for (double* sum : {&m.mean_error, &m.mae, &m.mse, &m.ep_percent}) *sum /= m.pairs;
  for (double* sum : {&m.bias_percent, &m.mre_percent}) *sum /= relative_pairs;
  m.nmed = m.mae / largest_exact;
  return m;
}

ErrorGrid error_grid(const Multiplier& multiplier, int most_cells) {
  const TableFormat format = multiplier.format();
  const Pairs pairs(format);
  const bool is_word = format.kind == TableKind::word,
             is_relative = format.is_mantissa() || is_word;
  const auto axis = [&](Operand side, int count) -> ErrorGrid::Axis {
    const int cells = std::bit_floor<unsigned>(std::clamp(most_cells, 1, count));
    if (format.is_mantissa()) return {cells, 1, 2};
    const double lowest = format.lowest(side);
    return {cells, lowest, lowest + (1 << format.bits.of(side))};
  };
  ErrorGrid grid{axis(Operand::first, pairs.rows()), axis(Operand::second, pairs.columns()),
                 is_word       ? "relative error (%), by code"
                 : is_relative ? "relative error (%)"
                               : "error"};
  grid.mean.resize(static_cast<size_t>(grid.first.cells) * grid.second.cells);
  grid.mean_size = grid.mean;
  std::vector<int> counts(grid.mean.size());
  const int height = pairs.rows() / grid.first.cells, width = pairs.columns() / grid.second.cells;
  for (int i = 0; i < pairs.rows(); ++i) {
    const std::vector<ProductCase> cases = cases_of(multiplier, pairs.row(i));
    for (int j = 0; j < pairs.columns(); ++j) {
      const double error =
          (cases[j].product - cases[j].exact) * (is_relative ? 100 / cases[j].exact : 1);
      if (!std::isfinite(error)) continue;
      const int cell = i / height * grid.second.cells + j / width;
      ++counts[cell];
      grid.mean[cell] += error;
      grid.mean_size[cell] += std::abs(error);
    }
  }
  for (size_t cell = 0; cell < counts.size(); ++cell)
    for (std::vector<double>* sums : {&grid.mean, &grid.mean_size})
      (*sums)[cell] /= std::max(counts[cell], 1);
  return grid;
}

}  // namespace approxnn
