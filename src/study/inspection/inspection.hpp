// Where a trained model's error comes from: each layer and pass, on the operands that it meets.
#pragma once

#include "study/energy.hpp"
#include "study/inspection/operand_tap.hpp"
#include "study/metric.hpp"
#include "study/output_folder.hpp"
#include "study/records.hpp"
#include "train/run/run.hpp"

namespace approxnn {

// Approximate values beside the exact ones. Every measure is NaN if the exact ones are all zero.
class Agreement {
 public:
  void add(const Tensor& approximate, const Tensor& exact);

  // |approximate - exact| / |exact|, in the Euclidean norm.
  double error_percent() const { return 100 * std::sqrt(error_squares_ / exact_squares_); }
  // The same over the norm of `whole`'s exact values.
  double error_percent_of(const Agreement& whole) const {
    return 100 * std::sqrt(error_squares_ / whole.exact_squares_);
  }
  // The part of the error that lies along the exact values: -3 where all are 3% too small.
  double bias_percent() const { return 100 * (dot_ / exact_squares_ - 1); }
  double cosine() const { return dot_ / std::sqrt(exact_squares_ * approximate_squares_); }

 private:
  double dot_ = 0, exact_squares_ = 0, approximate_squares_ = 0, error_squares_ = 0;
};

// From exact arithmetic to `multiplier`, one part at a time: exact, the operands' formats alone,
// those with the multiplier, and those with the accumulator too, which is `multiplier` itself.
using Stages = std::array<Multiplier, 4>;
Stages stages_of(const Multiplier& multiplier);

struct PassFindings : PassProducts, PassCounts {
  // `share` is as UnitCounts takes it.
  PassFindings(const PassProducts& counted, const Multiplier& its, double share);
  // One result for each stage, of the same operands.
  void add(const std::array<Tensor, 4>& by_stage);

  Multiplier multiplier;
  Agreement results;               // beside exact products of the same operands
  std::array<Agreement, 3> steps;  // each stage beside the one before it
};

struct LayerFindings : PassProducts {
  std::string type;
  Agreement gradient;  // of its weight, beside that in a model that is exact throughout
  double alone = NAN;  // the score with every other layer exact
};

struct Inspection {
  Inspection() = default;  // for the caller to fill in
  // `samples` of the training samples are drawn, by the model's seed.
  Inspection(Backend& device, TrainedModel& trained, int64_t samples, const Warn& warn);

  Records pass_records() const;
  Records layer_records() const;
  // Of the passes; of those through units, if any; and of the layers.
  std::vector<TextTable> tables() const;
  // passes.csv, layers.csv and the histograms.
  static std::vector<std::string> files() {
    return {"passes.csv", "layers.csv", "operands.csv", "pairs"};
  }
  void write(const OutputFolder& folder) const;

  int64_t samples = 0;
  Metric metric;
  double score = NAN, exact_score = NAN;  // NaN if there is nothing to score on
  Agreement gradient;                     // of all layers' weights together
  std::vector<PassFindings> passes;
  std::vector<LayerFindings> layers;

 private:
  TextTable pass_table() const;
  TextTable unit_table() const;
  TextTable layer_table() const;
};

}  // namespace approxnn
