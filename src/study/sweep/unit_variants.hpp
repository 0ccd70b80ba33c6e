// A study's changes to keys such as multiplier.accumulator.format. They make candidates, and not
// variants of the model, so that the units share their baselines and their figures.
#pragma once

#include "study/candidates.hpp"
#include "train/model_file/changes.hpp"

namespace approxnn {

bool changes_unit(const Change& change);

// The one multiplier that the model gives to all passes, or exact.
Candidate own_multiplier(Setting& model, const Warn& warn);

// Each candidate with every combination of the values under `vary`, and with those under `set`.
std::vector<Candidate> with_unit_changes(const std::vector<Candidate>& candidates,
                                         const std::vector<Change>& changes, const Warn& warn);

}  // namespace approxnn
