// What a multiplier's logic costs, by one method for all the multipliers that are compared.
#pragma once

#include "approx/import/import.hpp"
#include "approx/multiplier.hpp"
#include "approx/synthesis/cell_library.hpp"
#include "approx/synthesis/operands.hpp"

namespace approxnn {

// True for a built-in, and for a circuit whose gates are at hand.
bool has_logic(const Multiplier& multiplier);

class Synthesizer {
 public:
  // Checks that Yosys is there, and reads the files.
  explicit Synthesizer(const std::optional<Path>& liberty,
                       const std::optional<Path>& operands = {});

  // "Yosys 0.23, static CMOS gates, random operands"
  const std::string& source() const { return source_; }
  // Several threads may call it at once.
  Synthesis run(const Multiplier& multiplier, double seconds) const;
  // Fills in the synthesis of a table that was imported from `file` with these flags.
  void record(Table& table, const std::string& file, const ImportRequest& flags) const;

 private:
  CellLibrary library_;
  OperandDistribution operands_;
  std::string source_;
};

// "area 2240 transistors, depth 20 gates, power 884.2 transistors switched per product"
std::string to_string(const Synthesis& synthesis);

}  // namespace approxnn
