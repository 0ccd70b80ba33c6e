// A netlist as the devices run it: a list of instructions on slots, each of which holds one wire of
// many products. This header holds no code, so that files for any instruction set may include it.
#pragma once

#include <cstdint>
#include <vector>

namespace approxnn {

struct Netlist;

// Slots 0 and 1 hold those constants, and the operands' bits arrive in the slots of their signals.
// An instruction may write a slot that it reads.
struct GateInstruction {
  uint16_t inputs[3], factors[3], result;
  uint16_t parity;  // where the inputs' XOR goes, in a run that has kWithParity
};

// Instructions in a row that do the same. `operation` is an even truth table, so that zeros give
// zero, plus kWithParity for an adder's two results.
struct GateRun {
  int operation, count;
  // So many of a full adder's first inputs are ANDed with their factors. Loads and stores bound the
  // speed, and a partial product that is made here needs no slot.
  int products;
};
constexpr int kWithParity = 1, kFullAdder = 0xE8 | kWithParity;

struct GateProgram {
  std::vector<GateInstruction> instructions;
  std::vector<GateRun> runs;
  std::vector<uint16_t> outputs;
  int slots = 0;
};

// Computes what the netlist does, in few instructions and few slots.
GateProgram program_of(const Netlist& netlist);

}  // namespace approxnn
