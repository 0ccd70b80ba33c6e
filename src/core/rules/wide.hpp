// The products of circuits that are wider than 8x8.
#pragma once

#include "core/rules/integer.hpp"
#include "core/rules/product.hpp"

namespace approxnn::rules {

// One operand of a wide table. With `is_magnitude` the table gets its size, and its sign goes
// round.
struct TableSide {
  int bits, lowest;
  bool is_magnitude;

  APPROXNN_RULE bool negates(float operand) const { return is_magnitude && operand < 0; }
  APPROXNN_RULE uint32_t position(float operand) const {
    return table_index((is_magnitude ? magnitude(operand) : operand) - static_cast<float>(lowest),
                       bits);
  }
};

struct WideLookup {
  const int32_t* entries;  // row by row from the lowest operands
  TableSide first, second;

  APPROXNN_RULE int32_t operator()(float a, float b) const {
    const int32_t entry = entries[first.position(a) << second.bits | second.position(b)];
    return first.negates(a) != second.negates(b) ? -entry : entry;
  }
};

// Where a netlist finds an operand: `bits` bits of word_of(), from `lowest_bit` up. They are the
// top of a float's fraction, or the bottom of a whole number's two's complement.
struct NetlistOperand {
  int bits;
  bool is_fraction;

  APPROXNN_RULE int lowest_bit() const { return is_fraction ? 23 - bits : 0; }
  APPROXNN_RULE uint32_t word_of(float x) const { return bits_of(is_fraction ? x : x + kRounder); }
};

// A mantissa circuit whose answer is already known.
struct KnownEntry {
  int bits;
  uint32_t entry;
  APPROXNN_RULE uint32_t operator()(uint32_t /*first*/, uint32_t /*second*/) const { return entry; }
};

// A gate on every bit of two words, as an XOR of their products. Only truth % 16 counts.
template <class Word>
APPROXNN_RULE Word gate_result(int truth, Word a, Word b) {
  int terms = truth ^ (truth & 5) << 1;
  terms ^= (terms & 3) << 2;
  const auto has = [terms](int term) { return Word{0} - static_cast<Word>(terms >> term & 1); };
  return has(0) ^ (a & has(1)) ^ (b & (has(2) ^ (a & has(3))));
}

// The same for three. Bit `a | b << 1 | c << 2` of `truth` is its result.
template <class Word>
APPROXNN_RULE Word gate_result(int truth, Word a, Word b, Word c) {
  return gate_result(truth, a, b) ^ (c & gate_result(truth ^ truth >> 4, a, b));
}

APPROXNN_RULE int ones_in(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

// Exchanges bit j of word i with bit i of word j, from blocks of `Half` bits down. A word may be a
// vector, whose lanes are then transposed side by side.
template <class Lane, class Word, int Half = 4 * sizeof(Lane)>
APPROXNN_RULE void transpose_bits(Word* words) {
  constexpr Lane kMask = ~Lane{0} / ((Lane{1} << Half) + 1);
  APPROXNN_UNROLL
  for (int pair = 0; pair < 4 * static_cast<int>(sizeof(Lane)); ++pair) {
    const int i = pair / Half * 2 * Half + pair % Half;
    const Word moved = (words[i] >> Half ^ words[i + Half]) & kMask;
    words[i] ^= moved << Half;
    words[i + Half] ^= moved;
  }
  if constexpr (Half > 1) transpose_bits<Lane, Word, Half / 2>(words);
}

}  // namespace approxnn::rules
