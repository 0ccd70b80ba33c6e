#include "study/search/assignment_scorer.hpp"

#include <algorithm>

#include "train/run/run.hpp"

namespace approxnn {
namespace {

constexpr int64_t kMostKeptBytes = 256 << 20;

}  // namespace

AssignmentScorer::AssignmentScorer(const SearchProblem& problem, std::unique_ptr<Backend> backend)
    : problem_(problem),
      backend_(std::move(backend)),
      predictor_(with_weights(*backend_, problem.exact, problem.data, problem.weights,
                              problem.exact.name)),
      calibration_(predictor_.calibration_batches(problem.data.train, problem.training_rows)),
      validation_(calibration_),
      kept_(problem.layers.size()) {
  validation_.set_order(problem.validation_rows);
  const bool calibrates = std::ranges::any_of(problem.candidates, &Multiplier::may_need_calibration,
                                              &Candidate::multiplier);
  int64_t samples = 0;
  for (const Batches* source : {&calibration_, &validation_}) {
    if (source == &calibration_ && !calibrates) continue;
    samples += source->size();
    for (int64_t first = 0; first < source->size(); first += predictor_.batch_size())
      steps_.push_back({source, first, std::min(predictor_.batch_size(), source->size() - first),
                        source == &calibration_});
  }
  // A dry run shows how much is alive before each layer.
  std::vector<int64_t> floats_after;
  predictor_.network().run({Variable(validation_.at(0, 1).features)}, {},
                           [&](size_t /*index*/, const Activations& alive) {
                             floats_after.push_back(0);
                             for (const Variable& value : alive)
                               floats_after.back() += value.defined() ? value.shape().size() : 0;
                           });
  int64_t room = kMostKeptBytes;
  for (size_t choice = kept_.size() - 1; choice > 0; --choice) {
    room -= 4 * samples * floats_after[problem.layers[choice].layer - 1];
    if (room >= 0) kept_[choice].resize(steps_.size());
  }
}

double AssignmentScorer::score(const Assignment& assignment) {
  size_t start = std::ranges::mismatch(assignment, last_).in1 - assignment.begin();
  while (start > 0 && (start == kept_.size() || kept_[start].empty())) --start;
  last_ = assignment;
  Network& network = predictor_.network();
  for (size_t choice = start; choice < assignment.size(); ++choice)
    network.set_multipliers(problem_.layers[choice].layer,
                            {problem_.candidates[assignment[choice]].multiplier});

  const auto outputs_of = [&](size_t index) {
    const Step& step = steps_[index];
    const auto keep = [&](size_t layer, const Activations& alive) {
      for (size_t choice = start + 1; choice < kept_.size(); ++choice)
        if (problem_.layers[choice].layer == layer + 1 && !kept_[choice].empty())
          kept_[choice][index] = alive;
    };
    const Activations from =
        start > 0 ? kept_[start][index]
                  : Activations{Variable(step.source->at(step.first, step.count).features)};
    return network.run(from, {.calibrating = step.calibrates}, keep).value();
  };
  size_t next = 0;
  while (steps_[next].calibrates) outputs_of(next++);
  return problem_.metric.of(
      predictor_.score(validation_, [&](const Batch& /*batch*/) { return outputs_of(next++); }));
}

}  // namespace approxnn
