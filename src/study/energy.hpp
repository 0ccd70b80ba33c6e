// What a network's multiplications cost. A cost that nobody gave is NaN, and so is any sum with it.
#pragma once

#include "layers/network.hpp"
#include "study/candidates.hpp"
#include "study/prices.hpp"
#include "study/records.hpp"

namespace approxnn {

// One pass of one layer.
struct PassProducts {
  size_t layer;
  Pass pass;
  int64_t per_sample;
  bool is_exact;
  std::string name;  // the layer's
  Cell name_cell;    // the same for results, where a position is a number
  // The candidate that serves it whichever one is compared, if any does.
  std::optional<size_t> fixed{};
};

// The passes that training runs, by layer.
std::vector<PassProducts> count_products(const Network& network);

enum class EnergyMeasure : uint8_t { automatic, power, power_delay };
// "auto", "power", "power_delay"
const std::vector<std::string>& energy_measure_names();

// The cost of one product of each candidate, and of an exact float32 one.
class EnergyModel {
 public:
  EnergyModel() = default;
  // `automatic` is power x delay if every multiplier with a power has a delay, and else power.
  // A synthesised power is the energy of one product already.
  EnergyModel(const std::vector<Candidate>& candidates, const std::optional<Path>& costs,
              EnergyMeasure measure, const Warn& warn);

  // Where costs are synthesised, that of an exact product is found only on demand.
  void price_exact_products();

  double of(size_t candidate) const { return per_product_[candidate]; }
  double of_exact() const { return per_product_.back(); }
  const Price& price(size_t candidate) const { return prices_[candidate]; }
  // The cost of one sample's products in a pass that `candidate` serves, unless it is exact.
  double of(const PassProducts& products, size_t candidate) const;

  bool knows_any() const;
  bool is_synthesised() const { return !synthesised_unit_.empty(); }
  bool mixes_sources() const { return !mixture_.empty(); }
  // What a figure's axis must add, within its brackets: "; synthesised", or nothing.
  std::string axis_remark() const;
  // What to do about an exact product that has no cost.
  std::string advice_on_exact() const;
  std::string unit() const;
  // "149 nJ"; empty for NaN.
  std::string shown(double energy) const;
  // What the figures cover, and how they were made.
  std::string statement() const;

 private:
  bool is_in_joules() const;

  std::optional<Path> costs_;
  bool uses_delay_ = false, has_fractions_ = false;
  std::string synthesised_unit_, synthesis_source_;
  std::string mixture_;  // which costs come from where, if their sources differ
  // The last of each is an exact product's.
  std::vector<Price> prices_;
  std::vector<double> per_product_;
};

}  // namespace approxnn
