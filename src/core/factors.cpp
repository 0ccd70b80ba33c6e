#include "core/factors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/lattice.hpp"

namespace approxnn {
namespace {

// The span of x + multiple * y, in units of the largest power of two that divides all of it.
double span_of(const WholeVector& x, double multiple, const WholeVector& y) {
  double least = 0, most = 0;
  int64_t bits = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const double value = x[i] + multiple * y[i];
    least = std::min(least, value), most = std::max(most, value);
    bits |= static_cast<int64_t>(std::clamp(value, -0x1p40, 0x1p40));
  }
  return bits == 0 ? 0 : (most - least) / static_cast<double>(bits & -bits);
}

// About the GEMMs that a term takes. The last part leads the search toward narrower factors.
double gemms_for(double span, double other_span) {
  return (span < 256 ? 1 : 2) * (other_span < 256 ? 1 : 2) + (span * other_span > 32768 ? 0.3 : 0) +
         (span + other_span) / 2048;
}

// A reduced basis is narrow at the expense of its weights. This evens them out, by steps that keep
// the sum: u v + u' v' = (u + c u') v + u' (v' - c v).
void balance(LatticeBasis& lattice) {
  constexpr int kMostRounds = 12;
  auto& [v, u] = lattice;
  const auto gemms_after = [&](size_t i, size_t j, double c) {
    return gemms_for(span_of(u[i], c, u[j]), span_of(v[i], 0, v[i])) +
           gemms_for(span_of(u[j], 0, u[j]), span_of(v[j], -c, v[i]));
  };
  bool has_changed = true;
  for (int round = 0; round < kMostRounds && std::exchange(has_changed, false); ++round)
    for (size_t i = 0; i < u.size(); ++i)
      for (size_t j = 0; j < u.size(); ++j) {
        if (i == j) continue;
        double best = 0, fewest = gemms_after(i, j, 0);
        for (const double c : {1, -1, 2, -2, 4, -4, 8, -8, 16, -16, 32, -32})
          if (const double gemms = gemms_after(i, j, c); gemms < fewest) best = c, fewest = gemms;
        for (size_t at = 0; at < u[i].size(); ++at)
          u[i][at] += best * u[j][at], v[j][at] -= best * v[i][at];
        has_changed |= best != 0;
      }
}

// scale * (factor + offset)
struct ScaledFactor {
  Factor factor;
  uint32_t scale, offset;
};

// In a byte if it can be, and then with no offset if it can be. Nothing if two bytes are too few.
std::optional<ScaledFactor> narrowed(const WholeVector& vector) {
  constexpr int64_t kMostInTwoBytes = 127 * 256 + 127;
  int64_t scale = 0;
  for (const double value : vector) {
    if (!(std::abs(value) < 0x1p40)) return std::nullopt;
    scale = std::gcd(scale, static_cast<int64_t>(value));
  }
  scale = std::max<int64_t>(scale, 1);
  const auto [lowest, highest] = std::ranges::minmax(vector);
  if (highest > -lowest && lowest < 0) scale = -scale;  // int8 reaches further down than up
  const auto scaled = [&](double value) { return static_cast<int64_t>(value) / scale; };
  const int64_t least = std::min(scaled(lowest), scaled(highest));
  const int64_t most = std::max(scaled(lowest), scaled(highest));
  if (std::max(-least, most) > kMostInTwoBytes) return std::nullopt;
  const bool needs_offset = most - least < 256 && (least < -128 || most > 127);
  const int64_t offset = needs_offset ? least + (most - least + 1) / 2 : 0;
  ScaledFactor result{{}, static_cast<uint32_t>(scale), static_cast<uint32_t>(offset)};
  for (const double value : vector)
    result.factor.values.push_back(static_cast<int16_t>(scaled(value) - offset));
  return result;
}

// Takes the lowest digit in base 256, from -128 to 127, off each of `rest`.
template <class Whole>
std::vector<int16_t> lowest_digits(std::vector<Whole>& rest) {
  std::vector<int16_t> digits;
  for (Whole& value : rest) {
    digits.push_back(static_cast<int16_t>(((value + 128) & 255) - 128));
    value = static_cast<Whole>((value - digits.back()) / 256);
  }
  return digits;
}

// The table is its first row and column, which cost nothing, and what this factors. The basis is
// of the rows, as functions of the second operand, or of the columns.
std::optional<TableFactors> factor_differences(const CircuitView& table, bool by_columns) {
  const int side = 1 << table.bits;
  const auto at = [&](int line, int other) -> double {
    return table.entries[by_columns ? other * side + line : line * side + other];
  };
  std::vector<WholeVector> lines(side, WholeVector(side));
  for (int i = 0; i < side; ++i)
    for (int j = 0; j < side; ++j) lines[i][j] = at(i, j) - at(i, 0) - at(0, j) + at(0, 0);
  std::optional<LatticeBasis> lattice = reduced_basis(lines, kMostByteTerms);
  if (!lattice) return std::nullopt;
  balance(*lattice);

  TableFactors found;
  for (size_t r = 0; r < lattice->basis.size(); ++r) {
    auto u = narrowed(lattice->weights[r]), v = narrowed(lattice->basis[r]);
    if (!u || !v) return std::nullopt;
    if (by_columns) std::swap(u, v);
    const uint32_t scale = u->scale * v->scale;
    u->factor.alone = scale * v->offset;
    v->factor.alone = scale * u->offset;
    found.constant += scale * u->offset * v->offset;
    found.terms.push_back({scale, {u->factor, v->factor}});
  }
  return found;
}

void add_edges(const CircuitView& table, TableFactors& factors) {
  const int side = 1 << table.bits;
  const int64_t corner = table.entries[0];
  std::array<std::vector<int64_t>, 2> edges;
  for (int i = 0; i < side; ++i) {
    edges[0].push_back(table.entries[i << table.bits] - corner);
    edges[1].push_back(table.entries[i] - corner);
  }
  factors.constant += corner;
  const std::vector<int64_t> zeros(side);
  for (uint32_t weight = 1; weight != 0 && (edges[0] != zeros || edges[1] != zeros); weight <<= 8) {
    FactorTerm& term = factors.terms.emplace_back();
    for (const int operand : {0, 1}) {
      term.factors[operand].alone = edges[operand] != zeros ? weight : 0;
      term.factors[operand].values = lowest_digits(edges[operand]);
    }
  }
}

bool gives_every_entry(const TableFactors& factors, const CircuitView& table) {
  const int side = 1 << table.bits;
  for (int first = 0; first < side; ++first) {
    std::vector<uint32_t> row(side, factors.constant);
    for (const auto& [scale, pair] : factors.terms) {
      const Factor &u = pair[0], &v = pair[1];
      const uint32_t slope = scale * u.values[first] + v.alone, start = u.alone * u.values[first];
#pragma omp simd
      for (int second = 0; second < side; ++second) row[second] += slope * v.values[second] + start;
    }
    const auto same = [](uint32_t sum, uint32_t entry) { return sum == entry; };
    if (!std::equal(row.begin(), row.end(), table.entries + (first << table.bits), same))
      return false;
  }
  return true;
}

// Narrow factors can be summed in 16 bits for longer.
std::pair<int, double> expense_of(const TableFactors& factors) {
  double bits = 0;
  for (const FactorTerm& term : factors.terms)
    for (const Factor& factor : term.factors) {
      const auto [least, most] = std::ranges::minmax(factor.values);
      bits += std::log2(1 + most - least);
    }
  return {factors.rank(), bits};
}

}  // namespace

bool Factor::fits_a_byte() const {
  return std::ranges::all_of(values, [](int value) { return value >= -128 && value <= 127; });
}

TableFactors TableFactors::in_bytes() const {
  TableFactors split = *this;
  for (const int operand : {0, 1})
    for (size_t i = 0, count = split.terms.size(); i < count; ++i) {
      if (split.terms[i].factors[operand].fits_a_byte()) continue;
      FactorTerm high = split.terms[i];
      split.terms[i].factors[operand].values = lowest_digits(high.factors[operand].values);
      high.scale *= 256;
      high.factors[operand].alone *= 256;
      high.factors[1 - operand].alone = 0;
      split.terms.push_back(high);
    }
  return split;
}

int TableFactors::rank() const {
  return static_cast<int>(std::ranges::count_if(
      in_bytes().terms, [](const FactorTerm& term) { return term.scale != 0; }));
}

std::optional<TableFactors> factor_table(const CircuitView& table) {
  std::optional<TableFactors> best;
  for (const bool by_columns : {false, true})
    if (auto found = factor_differences(table, by_columns);
        found && (!best || expense_of(*found) < expense_of(*best)))
      best = std::move(found);
  if (!best || best->rank() > kMostByteTerms) return std::nullopt;
  add_edges(table, *best);
  const bool is_right =
      gives_every_entry(*best, table) && gives_every_entry(best->in_bytes(), table);
  return is_right ? best : std::nullopt;
}

}  // namespace approxnn
