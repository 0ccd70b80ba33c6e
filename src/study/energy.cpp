#include "study/energy.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "approx/synthesis/cell_library.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// Empty unless the prices have several sources.
std::string mixture_of(const std::vector<Candidate>& candidates, const std::vector<Price>& prices) {
  std::map<std::string, std::vector<std::string>> names;
  for (size_t i = 0; i < prices.size(); ++i)
    if (!prices[i].source.empty() &&
        (i == candidates.size() || !candidates[i].multiplier.is_exact()))
      names[prices[i].source].push_back(i < candidates.size() ? candidates[i].name : "exact");
  if (names.size() < 2) return "";
  std::vector<std::string> parts;
  parts.reserve(names.size());
  for (const auto& [source, named] : names) parts.push_back(join(named) + " from " + source);
  return "costs come from different sources, and compare only if those share a process and "
         "conditions: " +
         join(parts, "; ");
}

}  // namespace

std::vector<PassProducts> count_products(const Network& network) {
  std::vector<PassProducts> counts;
  for (size_t layer = 0; layer < network.plans().size(); ++layer) {
    const LayerPlan& plan = network.plans()[layer];
    const std::optional<int64_t> number = plan.number();
    for (const Pass pass : {kForward, kWeightGradient, kInputGradient})
      if (network.runs(layer, pass))
        counts.push_back({layer, pass, network.layer(layer).products_per_sample,
                          plan.multipliers[pass].is_exact(), plan.name,
                          number ? Cell(*number) : Cell(plan.name)});
  }
  return counts;
}

const std::vector<std::string>& energy_measure_names() {
  static const std::vector<std::string> names = {"auto", "power", "power_delay"};
  return names;
}

EnergyModel::EnergyModel(const std::vector<Candidate>& candidates, const std::optional<Path>& costs,
                         EnergyMeasure measure, const Warn& warn)
    : costs_(costs), prices_(find_prices(candidates, costs, warn)) {
  for (size_t i = 0; i < candidates.size(); ++i)
    if (const auto& synthesis = prices_[i].synthesis) {
      synthesised_unit_ = synthesis->power_unit;
      synthesis_source_ = synthesis->source;
      has_fractions_ |= !candidates[i].multiplier.takes_integers();
    }
  if (is_synthesised() && measure == EnergyMeasure::power_delay)
    reject(
        "energy: a synthesised power is the energy of one product, so no delay applies; use auto");
  const auto lacks_delay = [](const Price& price) {
    return price.given.power_mw.value_or(0) > 0 && !price.given.delay_ns;
  };
  uses_delay_ = measure == EnergyMeasure::automatic ? std::ranges::none_of(prices_, lacks_delay)
                                                    : measure == EnergyMeasure::power_delay;
  for (const Price& price : prices_) {
    const double power = price.given.power_mw.value_or(NAN);
    per_product_.push_back(price.synthesis             ? price.synthesis->power
                           : uses_delay_ && power != 0 ? power * price.given.delay_ns.value_or(NAN)
                                                       : power);
  }
  mixture_ = mixture_of(candidates, prices_);
  if (mixes_sources()) warn("the " + mixture_);
}

void EnergyModel::price_exact_products() {
  if (!costs_ || !asks_for_synthesis(*costs_) || prices_.back().synthesis) return;
  const Multiplier float32 = Multiplier::load("trunc:23", {}, ignore_warning);
  prices_.back() = find_prices({{float32.name(), float32}}, costs_, ignore_warning)[0];
  per_product_.back() = prices_.back().synthesis.value_or(Synthesis{.power = NAN}).power;
  has_fractions_ = true;
}

double EnergyModel::of(const PassProducts& products, size_t candidate) const {
  return static_cast<double>(products.per_sample) *
         (products.is_exact ? of_exact() : of(products.fixed.value_or(candidate)));
}

bool EnergyModel::knows_any() const {
  return std::ranges::any_of(per_product_, [](double cost) { return !std::isnan(cost); });
}

bool EnergyModel::is_in_joules() const {
  return is_synthesised() ? synthesised_unit_ == kMilliwattsAtOneGigahertz : uses_delay_;
}

std::string EnergyModel::axis_remark() const {
  return is_synthesised() ? "; synthesised" : mixes_sources() ? "; costs from mixed sources" : "";
}

std::string EnergyModel::advice_on_exact() const {
  return is_synthesised() ? "have all costs synthesised, with costs: synthesize"
                          : "add a row named exact to the costs file";
}

std::string EnergyModel::unit() const {
  if (is_in_joules()) return "pJ";
  return is_synthesised() ? synthesised_unit_.substr(0, synthesised_unit_.rfind(" per product"))
                          : "mW x products";
}

std::string EnergyModel::shown(double energy) const {
  if (std::isnan(energy)) return "";
  if (!is_in_joules()) return fmt::format("{:.4g}", energy);
  constexpr const char* kUnits[] = {"pJ", "nJ", "µJ", "mJ", "J"};
  size_t unit = 0;
  for (; energy >= 1000 && unit + 1 < std::size(kUnits); ++unit) energy /= 1000;
  return fmt::format("{:#.4g} {}", energy, kUnits[unit]);
}

std::string EnergyModel::statement() const {
  if (!knows_any()) return "No energy is given, because no multiplier has a cost.";
  std::string text = fmt::format(
      "Energy covers the multipliers only, not adders, memory or control. It is {} Products with a "
      "zero operand count too. Where a cost is missing, so is the energy.",
      is_synthesised()
          ? fmt::format("the number of products times an estimate for one, in {}, from {}; "
                        "registers and glitches are left out.",
                        unit(), synthesis_source_)
      : uses_delay_ ? "the number of products times power × delay."
                    : "relative power: the number of products times power in mW, without delay.");
  if (has_fractions_)
    text += " A floating-point product costs only its mantissa circuit, without sign and exponent.";
  if (prices_.back().synthesis) text += " An exact product is costed as trunc:23.";
  return mixes_sources() ? text + " The " + mixture_ + "." : text;
}

}  // namespace approxnn
