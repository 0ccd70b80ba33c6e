#include "study/sweep/comparison.hpp"

#include <algorithm>
#include <set>

#include "study/operand_order.hpp"

namespace approxnn {

std::string to_string(const VariantLabel& label) {
  std::vector<std::string> parts;
  parts.reserve(label.size());
  for (const auto& [key, value] : label) parts.push_back(fmt::format("{} = {}", key, value));
  return join(parts);
}

void Comparison::compare(const std::vector<Candidate>& listed) {
  candidates = {candidate_in_memory({}, name)};
  std::vector<std::string> baselines;  // by their hashes
  for (const Candidate& candidate : listed) {
    const Multiplier exact = exact_circuit_of(candidate.multiplier);
    if (std::ranges::count(baselines, exact.sha256()) == 0)
      candidates.push_back(candidate_in_memory(exact, name));
    baselines.push_back(exact.sha256());
  }
  candidates.insert(candidates.end(), listed.begin(), listed.end());
  keep_distinct(candidates);
  const auto hash_of = [](const Candidate& each) { return each.multiplier.sha256(); };
  for (size_t i = 0; i < candidates.size(); ++i) {
    const auto own = std::ranges::find_if(listed, [&](const Candidate& each) {
      return each.multiplier.name() == candidates[i].multiplier.name() &&
             hash_of(each) == hash_of(candidates[i]);
    });
    if (own != listed.end()) candidates[i].label = own->label;
    exact_circuits.push_back(
        own == listed.end()
            ? i
            : std::ranges::find(candidates, baselines[own - listed.begin()], hash_of) -
                  candidates.begin());
  }
  for (Candidate& candidate : candidates)  // so that every row has the same columns
    if (candidate.label.empty() && !listed.empty())
      for (const auto& [key, value] : listed[0].label) candidate.label.emplace_back(key, "");
}

std::string Comparison::name_of(const Job& job) const {
  const Recipe& recipe = recipes[job.recipe];
  const std::string variant = to_string(labels[recipe.variant]);
  return fmt::format("{}{}, seed {}",
                     job.is_pretraining ? "exact training" : candidates[recipe.candidate].name,
                     variant.empty() ? "" : ", " + variant, job.seed);
}

void Comparison::warn_of_gaps(bool has_costs_file, const Warn& warn) const {
  warn_of_operand_order(candidates, "set both_orders to score it either way round", warn);
  if (!has_costs_file && !energy_model.knows_any()) return;
  std::vector<std::string> names;
  for (size_t candidate = 1; candidate < candidates.size(); ++candidate)
    if ((exact_circuits[candidate] != candidate || candidates[candidate].multiplier.is_unit()) &&
        std::isnan(energy_model.of(candidate)))
      names.push_back(in_quotes(candidates[candidate].name));
  if (!names.empty()) warn("no cost is known, and so no energy is given, for " + join(names));
  std::set<bool> lacks_inference;
  for (const Recipe& recipe : recipes)
    for (const PassProducts& products : recipe.products)
      if (recipe.counts_exact(products) && std::isnan(energy_model.of_exact()) &&
          lacks_inference.insert(products.pass == kForward).second)
        warn(fmt::format("some products of {} are exact, so its energy is not given; {}",
                         products.pass == kForward ? "inference" : "training",
                         energy_model.advice_on_exact()));
}

}  // namespace approxnn
