#include "study/prices.hpp"

#include <algorithm>
#include <map>

#include "approx/synthesis/synthesizer.hpp"
#include "approx/unit.hpp"
#include "core/message.hpp"
#include "study/costs.hpp"
#include "study/workers.hpp"

namespace approxnn {
namespace {

constexpr double kSecondsForSynthesis = 600;

const Synthesis* recorded_synthesis(const Candidate& candidate) {
  const Table* table = candidate.multiplier.table();
  return table != nullptr && table->synthesis ? &*table->synthesis : nullptr;
}

std::vector<Price> given_prices(const std::vector<Candidate>& candidates, const CostsFile& file) {
  std::vector<Price> prices;
  const auto add = [&](const std::string& name, const Multiplier& multiplier) {
    const Costs own = multiplier.table() != nullptr ? multiplier.table()->costs : Costs();
    std::optional<Costs> row = file.of(name);
    // Without a row of its own, a unit costs what its multiplier does.
    if (!row && multiplier.is_unit() && !multiplier.circuit().is_exact())
      row = file.of(multiplier.circuit().name());
    prices.push_back({.given = row.value_or(own),
                      .source = row            ? "the costs file"
                                : own.power_mw ? "the circuit's own file"
                                               : ""});
  };
  for (const Candidate& candidate : candidates) add(candidate.name, candidate.multiplier);
  add("exact", {});
  return prices;
}

// Fills the gaps with what `lut import --synthesize` recorded, if that was by this method.
void take_recorded(const std::vector<Candidate>& candidates, const std::string& source,
                   std::vector<Price>& prices, const Warn& warn) {
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Synthesis* recorded = recorded_synthesis(candidates[i]);
    if (prices[i].synthesis || recorded == nullptr) continue;
    if (recorded->source == source)
      prices[i] = {{}, *recorded, source};
    else
      warn(fmt::format(
          "the cost of {} is left out: it is from {}, and the others are from {}; import it again "
          "in that way",
          in_quotes(candidates[i].name), printable(recorded->source), printable(source)));
  }
}

// An exact product is costed as the exact circuit on its operands' fractions.
Multiplier costed_circuit(const Multiplier& multiplier) {
  const auto [first, second] = multiplier.unit().operands;
  if (!multiplier.is_unit() || !multiplier.circuit().is_exact() || first.is_posit ||
      second.is_posit)
    return multiplier.circuit();
  const int bits = std::max({first.rule().fraction_bits, second.rule().fraction_bits, 1});
  return Multiplier::named(fmt::format("trunc:{}", bits), {}, ignore_warning);
}

std::vector<Price> synthesised_prices(const std::vector<Candidate>& candidates,
                                      const Synthesizer& synthesizer, const Warn& warn) {
  std::vector<Price> prices(candidates.size() + 1);
  run_program_tasks(candidates.size(), [&](size_t i) {
    if (const Multiplier circuit = costed_circuit(candidates[i].multiplier); has_logic(circuit))
      prices[i] = {{}, synthesizer.run(circuit, kSecondsForSynthesis), synthesizer.source()};
  });
  take_recorded(candidates, synthesizer.source(), prices, warn);
  std::vector<std::string> bare;
  for (size_t i = 0; i < candidates.size(); ++i)
    if (const Candidate& candidate = candidates[i];
        !prices[i].synthesis && candidate.multiplier.table() != nullptr &&
        recorded_synthesis(candidate) == nullptr && candidate.swapped_from.empty())
      bare.push_back(in_quotes(candidate.name));
  if (!bare.empty())
    warn(
        fmt::format("there are no gates to synthesise in {}; list a circuit's Verilog, or a .lut "
                    "file from 'lut import --synthesize'",
                    join(bare)));
  return prices;
}

// By the method that the most candidates share.
std::vector<Price> recorded_prices(const std::vector<Candidate>& candidates, const Warn& warn) {
  std::map<std::string, int> uses = {{"", 0}};
  for (const Candidate& candidate : candidates)
    if (const Synthesis* recorded = recorded_synthesis(candidate)) ++uses[recorded->source];
  std::vector<Price> prices(candidates.size() + 1);
  take_recorded(candidates,
                std::ranges::max_element(uses, {}, &decltype(uses)::value_type::second)->first,
                prices, warn);
  return prices;
}

}  // namespace

bool is_word_for_synthesis(const std::string& text) {
  return lower_case(text) == "synthesize" || lower_case(text) == "synthesise";
}

bool asks_for_synthesis(const Path& costs) {
  return is_word_for_synthesis(costs) || is_liberty(costs);
}

std::vector<Price> find_prices(const std::vector<Candidate>& candidates,
                               const std::optional<Path>& costs, const Warn& warn) {
  std::vector<Price> prices;
  if (costs && asks_for_synthesis(*costs)) {
    prices = synthesised_prices(candidates, Synthesizer(is_liberty(*costs) ? costs : std::nullopt),
                                warn);
  } else {
    prices = given_prices(candidates, costs ? CostsFile(*costs) : CostsFile());
    if (!costs && std::ranges::all_of(prices, &std::string::empty, &Price::source) &&
        std::ranges::any_of(candidates, recorded_synthesis))
      prices = recorded_prices(candidates, warn);
  }
  for (size_t i = 0; i < candidates.size(); ++i)
    if (const auto twin =
            std::ranges::find(candidates, candidates[i].swapped_from, &Candidate::name);
        twin != candidates.end())
      prices[i] = prices[twin - candidates.begin()];
  return prices;
}

}  // namespace approxnn
