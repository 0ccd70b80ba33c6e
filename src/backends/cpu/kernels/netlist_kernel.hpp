// What an instruction set supplies to the product through a netlist. Each bit of a vector is
// another output element, so one instruction takes hundreds of products through a gate.
//
// A tile has kSlicedLines lines of one operand, which is *sliced* into planes of one bit, by one
// line of the other for each 32-bit lane of a vector. That operand is *spread*: each of its bits
// fills a lane.
#pragma once

#include <cstddef>

#include "backends/gates/gate_program.hpp"

namespace approxnn::cpu {

constexpr int kSlotVectors = 4, kSlicedLines = 32 * kSlotVectors;
constexpr int kStepBits = 8, kTileSteps = 1 << kStepBits;  // along the summed index, in one call
constexpr int kMostLanes = 16;

// At first [line % 32][step][line / 32] are the operands' words. Slicing turns the first index into
// the bit. The spare steps keep the planes out of each other's cache sets.
struct alignas(64) SlicedWords {
  uint32_t words[32][kTileSteps + 4][kSlotVectors];
};

struct NetlistTile {
  const GateInstruction* instructions;
  const GateRun *runs, *runs_end;
  const uint16_t* outputs;
  int output_bits;
  // `bits` bits of an operand's words, from `lowest_bit` up, go to the slots from `slot` on.
  struct Side {
    int bits, lowest_bit, slot;
  } sliced, spread;
  int steps;
  const SlicedWords* planes;
  const uint32_t* spread_words;  // [step][lane]
  void* slots;                   // aligned to 64 bytes, as all of these are
};

struct NetlistKernel {
  const char* name;
  int lanes;
  void (*slice)(const SlicedWords& words, int steps, SlicedWords& planes);
  // Sets sums[line][lane]. A signed product counts as its value less the lowest that it could have.
  void (*sum_integers)(const NetlistTile& tile, bool is_signed, int64_t* sums);
  // Adds to sums[line][lane], in order. `floats` are the words that were sliced.
  void (*add_floats)(const NetlistTile& tile, const SlicedWords& floats, float* sums);
};

extern const NetlistKernel kNetlistPortable, kNetlistAvx2, kNetlistAvx512;

}  // namespace approxnn::cpu
