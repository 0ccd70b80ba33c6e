// What a study compares, and in which runs, wherever those come from.
#pragma once

#include "study/energy.hpp"
#include "study/metric.hpp"

namespace approxnn {

constexpr int64_t kMaxRuns = 100'000;

enum class StudyMode : uint8_t { train, evaluate, finetune };

// One combination of the values under `vary`: printable, by key.
using VariantLabel = std::vector<std::pair<std::string, std::string>>;
// "layers.0.units = 100, passes = forward"
std::string to_string(const VariantLabel& label);
inline VariantLabel::value_type finetuned_label(bool is_after) {
  return {"finetuned", is_after ? "yes" : "no"};
}

// A model with its multiplier, but without a seed.
struct Recipe {
  size_t variant, candidate;
  std::vector<PassProducts> products;
  int64_t samples_trained = 0;  // over all epochs; 0 if it is only scored, or if nobody knows
  std::vector<size_t> jobs;     // by seed

  bool trains() const { return samples_trained > 0; }
  // True if these products are exact, and yet count towards an approximate model's energy.
  bool counts_exact(const PassProducts& each) const {
    return candidate > 0 && each.is_exact && (trains() || each.pass == kForward);
  }
};

// One run. Recipes that come to the same work share it.
struct Job {
  size_t recipe;
  int64_t seed;
  std::optional<size_t> starts_from;  // the job that trains its weights
  std::string key;                    // a hash of everything that decides the result
  bool is_pretraining = false;
  bool fits_data = false;  // to the weights that it starts from
};

struct Comparison {
  // Takes `listed` as the candidates, after their baselines.
  void compare(const std::vector<Candidate>& listed);

  const Recipe& recipe(size_t variant, size_t candidate) const {
    return recipes[rows[variant * candidates.size() + candidate]];
  }
  bool is_before_finetuning(size_t variant) const { return scores_before && variant % 2 == 0; }
  // "mbm:7, seed 1"
  std::string name_of(const Job& job) const;
  // Of missing costs, if any were given, and of circuits whose order of operands is likely to
  // matter.
  void warn_of_gaps(bool has_costs_file, const Warn& warn) const;

  std::string name;
  StudyMode mode = StudyMode::train;
  // If so, each variant follows a twin that only scores the weights that it starts from.
  bool scores_before = false;
  // First exact, then the exact circuits, then the rest.
  std::vector<Candidate> candidates;
  std::vector<size_t> exact_circuits;  // of each candidate; exact is its own
  std::vector<int64_t> seeds;
  std::vector<VariantLabel> labels;  // by variant
  EnergyModel energy_model;
  Metric metric;
  std::vector<Recipe> recipes;
  std::vector<size_t> rows;  // the recipes that are compared: by variant, then by candidate
  std::vector<Job> jobs;
};

}  // namespace approxnn
