// Runs a design through its reset and its clock cycles for all operands at once, as logic over
// their bits. What comes out is the combinational circuit that it amounts to.
#pragma once

#include "approx/import/hardware/logic.hpp"
#include "approx/import/hardware/wiring.hpp"

namespace approxnn {

// A result must then stay as it is for as many cycles again.
constexpr int kMostLatency = 128;

struct SettledResult {
  Logic logic;
  Literals bits;
  int cycles = 0;  // after a reset, by which the result has settled
};

// Corrects the controls' active levels where their names mislead, and keeps `done` only if the
// result doesn't stay. Refuses a design whose result never settles, or depends on earlier operands.
SettledResult settle(const Design& design, Wiring& wiring, const std::string& where,
                     const ImportRequest& request);

}  // namespace approxnn
