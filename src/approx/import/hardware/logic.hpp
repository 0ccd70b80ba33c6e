// AND and XOR gates over the bits of two operands, in which a bit may be unknown, as Verilog's x.
// Constants are folded and equal gates are shared, so equal literals mean equal functions.
#pragma once

#include <span>
#include <unordered_map>

#include "approx/import/model.hpp"
#include "core/netlist.hpp"

namespace approxnn {

// Twice a node's number, and one more if it is inverted. 0 and 1 are those constants.
using Literal = int32_t;
using Literals = std::vector<Literal>;

// One bit for each of 64 pairs of operands. Where `unknown` is set, `value` is not.
struct Lanes {
  uint64_t value = 0, unknown = 0;
  bool operator==(const Lanes&) const = default;
};

class Logic {
 public:
  explicit Logic(Widths bits);

  Widths bits() const { return bits_; }
  // The first operand's bits from the lowest, and then the second's.
  Literal operand(int bit) const { return 2 * (1 + bit); }
  Literal new_unknown();
  Literal both(Literal a, Literal b);
  Literal either(Literal a, Literal b) { return both(a ^ 1, b ^ 1) ^ 1; }
  Literal differ(Literal a, Literal b);
  Literal choose(Literal select, Literal if_clear, Literal if_set);

  bool reads_operands(const Literals& outputs) const;
  bool reads_unknowns(const Literals& outputs) const;

  // `visit` gets the outputs for the 64 pairs from `start` on. Lanes past the last pair repeat it.
  using Visit = std::function<void(size_t start, const std::vector<Lanes>& outputs)>;
  void evaluate(const Literals& outputs, std::span<const Operands> pairs, const Visit& visit) const;

  // With zeros for the unknowns.
  Netlist netlist(const Literals& outputs) const;

 private:
  enum class Type : uint8_t { zero, operand, unknown, conjunction, parity };
  struct Node {
    Type type;
    Literal a = 0, b = 0;
  };

  Literal gate(Type type, Literal a, Literal b);
  // The nodes that the outputs depend on, each after those that it reads.
  std::vector<int> cone(const Literals& outputs) const;
  bool reads(Type type, const Literals& outputs) const;

  Widths bits_;
  std::vector<Node> nodes_;
  std::unordered_map<uint64_t, Literal> known_gates_;
};

}  // namespace approxnn
