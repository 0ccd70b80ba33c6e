// The multipliers that a study or a search compares.
#pragma once

#include "approx/multiplier.hpp"
#include "io/setting.hpp"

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
  // The values that a study's `vary` gave to its unit's keys: printable, by key.
  std::vector<std::pair<std::string, std::string>> label{};
};

// One that no file holds, and that has no name yet.
Candidate candidate_in_memory(const Multiplier& multiplier, const std::string& origin);

// Each item is a multiplier's name, a unit's keys, a range such as mitchell:1..7, a circuit's
// source, a folder, or a pattern such as circuits/*.bin. One that is listed twice comes back once.
// The sources in a folder that also holds tables are read only `for_synthesis`.
std::vector<Candidate> list_candidates(const std::list<Setting>& items, const Warn& warn,
                                       bool for_synthesis = false);

// The names and paths that a range or a pattern stands for, or else the item itself.
std::vector<std::string> expanded(const Setting& item);
bool names_folder(const std::string& text, const Path& base);
// Drops those that repeat an earlier one, and gives the rest their names.
void keep_distinct(std::vector<Candidate>& candidates);

// The same number format with an exact product and a plain sum: "trunc:7", "exact:u8",
// "exact:e4m3".
Multiplier exact_circuit_of(const Multiplier& multiplier);

}  // namespace approxnn
