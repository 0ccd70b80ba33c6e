#include "study/operand_order.hpp"

#include <set>

#include "approx/analysis/metrics.hpp"
#include "approx/analysis/pairs.hpp"
#include "approx/unit.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// A symmetric table is its own twin.
std::vector<const Candidate*> without_twins(const std::vector<Candidate>& candidates) {
  std::set<std::string> present;
  for (const Candidate& candidate : candidates)
    present.insert(candidate.multiplier.circuit().sha256());
  std::vector<const Candidate*> found;
  for (const Candidate& candidate : candidates)
    if (const Table* table = candidate.multiplier.table();
        table != nullptr && !is_symmetric(candidate.multiplier) &&
        candidate.multiplier.circuit().name() != exact_circuit_of(candidate.multiplier).name() &&
        !present.contains(canonical_sha256(transposed(*table))))
      found.push_back(&candidate);
  return found;
}

// The mean of |f(0, b)|.
double error_at_zero(const Table& table) {
  const auto [firsts, seconds] = pairs_with_zero(table.format, Operand::first);
  double sum = 0;
  for (const int64_t entry : table.at(firsts, seconds)) sum += static_cast<double>(std::abs(entry));
  return sum / table.format.columns();
}

}  // namespace

void add_swapped(std::vector<Candidate>& candidates) {
  std::vector<Candidate> both;
  for (const Candidate& candidate : candidates) {
    both.push_back(candidate);
    const Table* table = candidate.multiplier.table();
    if (table == nullptr || is_symmetric(candidate.multiplier)) continue;
    Table swapped = transposed(*table);
    swapped.name = candidate.name + " swapped";
    swapped.origin = table->origin + ", operands swapped";
    swapped.costs = table->costs;
    const Multiplier circuit(swapped);
    Unit unit = candidate.multiplier.unit();
    if (circuit.takes_words()) unit.operands = circuit.unit().operands;
    Candidate twin = candidate_in_memory({unit, circuit, swapped.name}, candidate.source.origin);
    twin.name = swapped.name;
    twin.swapped_from = candidate.name;
    twin.label = candidate.label;
    both.push_back(std::move(twin));
  }
  candidates = std::move(both);
}

std::string note_on_operand_order(const std::vector<Candidate>& candidates) {
  std::vector<std::string> names;
  for (const Candidate* candidate : without_twins(candidates)) names.push_back(candidate->name);
  if (names.empty()) return "";
  return "\nA layer's input is the first operand. These are not symmetric, and may score otherwise "
         "with their operands exchanged: " +
         join(names) + ".";
}

void warn_of_operand_order(const std::vector<Candidate>& candidates, const std::string& advice,
                           const Warn& warn) {
  for (const Candidate* candidate : without_twins(candidates))
    if (const Table& table = *candidate->multiplier.table();
        table.format.is_integer() && error_at_zero(table) > 0)
      warn(fmt::format(
          "{}: swapping its operands may change its score greatly. A layer's input, which is often "
          "zero, is the first, and |f(0, b)| is {:.3g} on average, where |f(a, 0)| is {:.3g}; {}",
          in_quotes(candidate->name), error_at_zero(table), error_at_zero(transposed(table)),
          advice));
}

}  // namespace approxnn
