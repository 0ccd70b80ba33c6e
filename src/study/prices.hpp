// Where each candidate's cost comes from: a costs file, its own file, or synthesis.
#pragma once

#include "study/candidates.hpp"

namespace approxnn {

bool is_word_for_synthesis(const std::string& text);
// True if what a user gave as the costs is the word `synthesize`, or a Liberty file.
bool asks_for_synthesis(const Path& costs);

struct Price {
  Costs given;
  std::optional<Synthesis> synthesis;
  std::string source;  // empty if no power is known
};

// One for each candidate, and last an exact product's. Either none is synthesised, or all that are
// known were, by one method.
std::vector<Price> find_prices(const std::vector<Candidate>& candidates,
                               const std::optional<Path>& costs, const Warn& warn);

}  // namespace approxnn
