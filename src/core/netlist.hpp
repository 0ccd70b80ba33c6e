// A combinational circuit of two operands as its gates, for circuits that are too wide for a table.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace approxnn {

constexpr int kMaxGates = 50'000;

// A wire: 0 and 1 are those constants. The first operand's bits follow, from the lowest, then the
// second's, and then one for each gate.
using Signal = int32_t;
using Bus = std::vector<Signal>;  // from the lowest bit

// Any function of up to three signals: bit `a | b << 1 | c << 2` of `truth` is its result.
struct Gate {
  int32_t truth = 0;
  std::array<Signal, 3> inputs{};
  bool operator==(const Gate&) const = default;
};

// An expression in kA, kB and kC is its own truth table.
namespace truth {
constexpr int kA = 0xAA, kB = 0xCC, kC = 0xF0;
constexpr int kNot = 0xFF ^ kA, kAnd = kA & kB, kOr = kA | kB, kXor = kA ^ kB;
constexpr int kMux = (kA & ~kC) | (kB & kC);  // c ? b : a
constexpr int kSum = kA ^ kB ^ kC, kCarry = (kA & kB) | (kC & (kA | kB));
}  // namespace truth

struct Netlist {
  int first_bits = 0, second_bits = 0;  // up to 32 each
  bool is_signed = false;               // the result is in two's complement
  std::vector<Gate> gates;              // each after the gates that it reads
  Bus outputs;                          // up to 63
  bool operator==(const Netlist&) const = default;

  Bus first() const;
  Bus second() const;
  Signal first_gate() const { return 2 + first_bits + second_bits; }

  // Appends a gate. Only the low eight bits of `truth` count.
  Signal add(int truth, Signal a, Signal b = 0, Signal c = 0);
  // Appends a copy of `part` that reads these operands, and returns its outputs.
  Bus add(const Netlist& part, const Bus& first, const Bus& second);
};

// Kernels follow signals unchecked, so every netlist passes through here first.
void require_valid(const Netlist& netlist, const std::string& where);

// The result for each pair of operands, of which only the low bits count. 64 pairs go through each
// gate at once, so ask for many.
std::vector<int64_t> evaluate(const Netlist& netlist, std::span<const uint32_t> firsts,
                              std::span<const uint32_t> seconds);

// From an unsigned multiplier of two significands of M + 1 bits, whose result is worth 2^shift, to
// a circuit that maps two fractions to `carry << M | fraction`. Products outside [1, 4) are
// clamped.
Netlist mantissa_netlist(const Netlist& significands, int shift = 0);

}  // namespace approxnn
