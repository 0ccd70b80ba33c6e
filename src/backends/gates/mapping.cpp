// Technology mapping by cuts, as for an FPGA whose look-up tables have three inputs.
#include "backends/gates/mapping.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace approxnn {
namespace {

constexpr size_t kMostCuts = 12;
constexpr int kMappingRounds = 3;

// A node as a function of up to three earlier nodes, which are in rising order.
struct Cut {
  int size = 0;
  std::array<int, 3> leaves{};
  int truth = 0;
  auto operator<=>(const Cut&) const = default;
};

// A node is 0 when all the operands' bits are, so a wire and its inverse share one.
struct Literal {
  int node = 0;
  bool inverted = false;
};

// The truth table of `truth` applied to three truth tables.
int composed(int truth, const std::array<int, 3>& inputs) {
  int result = 0;
  for (int row = 0; row < 8; ++row) {
    const auto bit = [&](int input) { return (inputs[input] >> row & 1) << input; };
    result |= (truth >> (bit(0) | bit(1) | bit(2)) & 1) << row;
  }
  return result;
}

constexpr std::array<int, 3> kVariables = {truth::kA, truth::kB, truth::kC};

// The cut's truth table over the leaves of `other`. Leaves that `other` lacks count as 0.
int truth_over(const Cut& cut, const Cut& other) {
  std::array<int, 3> inputs{};
  for (int i = 0; i < cut.size; ++i)
    for (int j = 0; j < other.size; ++j)
      if (cut.leaves[i] == other.leaves[j]) inputs[i] = kVariables[j];
  return composed(cut.truth, inputs);
}

Cut without_unused_leaves(const Cut& cut) {
  Cut used;
  for (int i = 0; i < cut.size; ++i)
    if ((cut.truth & kVariables[i]) >> (1 << i) != (cut.truth & ~kVariables[i]))
      used.leaves[used.size++] = cut.leaves[i];
  used.truth = truth_over(cut, used);
  return used;
}

// Nothing if the three have more than three leaves between them.
std::optional<Cut> merged(int truth, const Cut& a, const Cut& b, const Cut& c) {
  std::array<int, 6> pair;
  std::array<int, 9> all;
  const auto end = [](const Cut& cut) { return cut.leaves.begin() + cut.size; };
  auto* const pair_end =
      std::set_union(a.leaves.begin(), end(a), b.leaves.begin(), end(b), pair.begin());
  Cut cut{static_cast<int>(
      std::set_union(pair.begin(), pair_end, c.leaves.begin(), end(c), all.begin()) - all.begin())};
  if (cut.size > 3) return std::nullopt;
  std::copy_n(all.begin(), cut.size, cut.leaves.begin());
  cut.truth = composed(truth, {truth_over(a, cut), truth_over(b, cut), truth_over(c, cut)});
  return without_unused_leaves(cut);
}

class Mapper {
 public:
  explicit Mapper(const Netlist& netlist) : source_(netlist), nodes_(netlist.first_gate()) {
    literals_ = {{0, false}, {0, true}};
    for (Signal input = 2; input < netlist.first_gate(); ++input) literals_.push_back({input});
    for (const Gate& gate : netlist.gates) literals_.push_back(literal_for(gate));
    for (const Signal output : netlist.outputs) hold({1, {literals_[output].node}}, 1);
    for (int round = 0; round < kMappingRounds; ++round)
      for (Node& node : nodes_)
        for (size_t i = 1; i < node.cuts.size() && node.readers > 0; ++i) try_cut(node, i);
  }

  Netlist mapped() const {
    Netlist made{source_.first_bits, source_.second_bits, source_.is_signed};
    Bus signals(nodes_.size());
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (nodes_[i].cuts.empty()) signals[i] = i;
      if (nodes_[i].cuts.empty() || nodes_[i].readers == 0) continue;
      const auto [truth, inputs] = in_usual_order(nodes_[i].cuts[0]);
      signals[i] = made.add(truth, signals[inputs[0]], signals[inputs[1]], signals[inputs[2]]);
    }
    for (const Signal output : source_.outputs) {
      const auto [node, inverted] = literals_[output];
      made.outputs.push_back(inverted ? made.add(truth::kXor, signals[node], 1) : signals[node]);
    }
    return made;
  }

 private:
  struct Node {
    std::vector<Cut> cuts;  // the first is the one in use; a constant or an operand's bit has none
    int readers = 0;
  };

  // The order of inputs with the lowest truth table, so that like gates get the same one.
  static Gate in_usual_order(const Cut& cut) {
    Gate best{cut.truth, cut.leaves};
    for (Cut order = cut;
         std::next_permutation(order.leaves.begin(), order.leaves.begin() + cut.size);)
      if (const int truth = truth_over(cut, order); truth < best.truth)
        best = {truth, order.leaves};
    return best;
  }

  // The signal as a leaf, and then as each of its node's cuts.
  std::vector<Cut> cuts_of(Signal signal) const {
    const auto [node, inverted] = literals_[signal];
    std::vector<Cut> cuts = {node == 0 ? Cut() : Cut{1, {node}, truth::kA}};
    cuts.insert(cuts.end(), nodes_[node].cuts.begin(), nodes_[node].cuts.end());
    for (Cut& cut : cuts) cut.truth ^= inverted ? 0xFF : 0;
    return cuts;
  }

  Literal literal_for(const Gate& gate) {
    const auto firsts = cuts_of(gate.inputs[0]), seconds = cuts_of(gate.inputs[1]),
               thirds = cuts_of(gate.inputs[2]);
    Node node;
    bool inverted = false;
    for (const Cut& a : firsts)
      for (const Cut& b : seconds)
        for (const Cut& c : thirds) {
          std::optional<Cut> cut = merged(gate.truth, a, b, c);
          if (!cut) continue;
          inverted = (cut->truth & 1) != 0;
          cut->truth ^= inverted ? 0xFF : 0;
          if (cut->size < 2) return {cut->leaves[0], inverted};
          if (const auto same = known_.find(*cut); same != known_.end())
            return {same->second, inverted};
          if (node.cuts.size() < kMostCuts && std::ranges::count(node.cuts, *cut) == 0)
            node.cuts.push_back(*cut);
        }
    const auto index = static_cast<int>(nodes_.size());
    for (const Cut& cut : node.cuts) known_[cut] = index;
    nodes_.push_back(std::move(node));
    return {index, inverted};
  }

  // Counts the cut among its leaves' readers, or with -1 no longer. Returns the loads and stores of
  // all the gates that this brings into use, or out of it.
  int hold(const Cut& top, int change) {
    int cost = 0;
    for (std::vector<const Cut*> open = {&top}; !open.empty();) {
      const Cut& cut = *open.back();
      open.pop_back();
      cost += cut.size + 2;
      for (int i = 0; i < cut.size; ++i) {
        Node& leaf = nodes_[cut.leaves[i]];
        leaf.readers += change;
        if (leaf.readers == (change > 0 ? 1 : 0) && !leaf.cuts.empty())
          open.push_back(leaf.cuts.data());
      }
    }
    return cost;
  }

  void try_cut(Node& node, size_t index) {
    const int added = hold(node.cuts[index], 1), saved = hold(node.cuts[0], -1);
    if (added <= saved) return std::swap(node.cuts[0], node.cuts[index]);
    hold(node.cuts[0], 1);
    hold(node.cuts[index], -1);
  }

  const Netlist& source_;
  std::vector<Node> nodes_;
  std::vector<Literal> literals_;  // by the source's signals
  std::map<Cut, int> known_;
};

}  // namespace

Netlist simplified(const Netlist& netlist) { return Mapper(netlist).mapped(); }

}  // namespace approxnn
