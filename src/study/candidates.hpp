// The multipliers that a study or a search compares.
#pragma once

#include "approx/multiplier.hpp"
#include "train/model_file/setting.hpp"

namespace approxnn {

constexpr int kMaxCandidates = 2000;

struct Candidate {
  std::string name;  // printable, and unlike any other candidate's
  Multiplier multiplier;
  Setting source;  // names it in a model file
  // The name of the candidate whose operands it exchanges, if so.
  std::string swapped_from{};
  // If so, a model must be handed it, because `source` names no table file.
  bool is_in_memory = false;
};

// Each item is a multiplier's name, a range such as mitchell:1..7, a circuit's source, a folder, or
// a pattern such as circuits/*.bin. One that is listed twice comes back once. The sources in a
// folder that also holds tables are read only `for_synthesis`.
std::vector<Candidate> list_candidates(const std::list<Setting>& items, const Warn& warn,
                                       bool for_synthesis = false);

// The names and paths that a range or a pattern stands for, or else the item itself.
std::vector<std::string> expanded(const Setting& item);
bool names_folder(const std::string& text, const Path& base);
// Drops those that repeat an earlier one, and gives the rest their names.
void keep_distinct(std::vector<Candidate>& candidates);

// The built-in with the same number format and an exact circuit: "trunc:7", "exact:u8".
std::string exact_circuit_of(const Multiplier& multiplier);

}  // namespace approxnn
