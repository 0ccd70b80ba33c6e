#include "approx/import/hardware/logic.hpp"

#include <algorithm>

namespace approxnn {

Logic::Logic(Widths bits) : bits_(bits), nodes_(1 + bits.first + bits.second, {Type::operand}) {
  nodes_[0].type = Type::zero;
}

Literal Logic::new_unknown() {
  nodes_.push_back({Type::unknown});
  return 2 * static_cast<Literal>(nodes_.size() - 1);
}

Literal Logic::gate(Type type, Literal a, Literal b) {
  const uint64_t key = (uint64_t{type == Type::parity} << 31 | a) << 32 | b;
  const auto [place, is_new] = known_gates_.emplace(key, 2 * nodes_.size());
  if (is_new) nodes_.push_back({type, a, b});
  return place->second;
}

Literal Logic::both(Literal a, Literal b) {
  if (a > b) std::swap(a, b);
  if (a == 0 || a == (b ^ 1)) return 0;
  return a == 1 || a == b ? b : gate(Type::conjunction, a, b);
}

Literal Logic::differ(Literal a, Literal b) {
  const Literal inverted = (a ^ b) & 1, low = std::min(a, b) & ~1, high = std::max(a, b) & ~1;
  return inverted ^ (low == high ? 0 : low == 0 ? high : gate(Type::parity, low, high));
}

Literal Logic::choose(Literal select, Literal if_clear, Literal if_set) {
  if (if_clear == if_set) return if_set;
  if (if_clear == (if_set ^ 1)) return differ(select, if_clear);
  if (if_set == 1) return either(select, if_clear);
  if (if_clear == 1) return either(select ^ 1, if_set);
  const Literal chosen = both(select, if_set);
  return either(chosen, both(select ^ 1, if_clear));
}

std::vector<int> Logic::cone(const Literals& outputs) const {
  std::vector<bool> is_read(nodes_.size());
  for (const Literal output : outputs) is_read[output / 2] = true;
  std::vector<int> found;
  for (int node = static_cast<int>(nodes_.size()) - 1; node > 0; --node) {
    if (!is_read[node]) continue;
    is_read[nodes_[node].a / 2] = is_read[nodes_[node].b / 2] = true;
    found.push_back(node);
  }
  std::ranges::reverse(found);
  return found;
}

bool Logic::reads(Type type, const Literals& outputs) const {
  return std::ranges::any_of(cone(outputs), [&](int node) { return nodes_[node].type == type; });
}

bool Logic::reads_operands(const Literals& outputs) const { return reads(Type::operand, outputs); }
bool Logic::reads_unknowns(const Literals& outputs) const { return reads(Type::unknown, outputs); }

void Logic::evaluate(const Literals& outputs, std::span<const Operands> pairs,
                     const Visit& visit) const {
  const std::vector<int> order = cone(outputs);
  std::vector<Lanes> lanes(nodes_.size()), results(outputs.size());
  const auto at = [&](Literal literal) {
    const auto [value, unknown] = lanes[literal / 2];
    return Lanes{(literal & 1) != 0 ? ~(value | unknown) : value, unknown};
  };
  for (size_t start = 0; start < pairs.size(); start += 64) {
    uint64_t words[64];
    for (size_t lane = 0; lane < 64; ++lane) {
      const auto [first, second] = pairs[std::min(start + lane, pairs.size() - 1)];
      words[lane] = uint64_t{second} << bits_.first | (first & ((1ULL << bits_.first) - 1));
    }
    for (const int node : order) {
      const Lanes a = at(nodes_[node].a), b = at(nodes_[node].b);
      uint64_t value = 0, unknown = a.unknown | b.unknown;
      switch (nodes_[node].type) {
        case Type::conjunction:
          value = a.value & b.value;
          unknown &= (a.value | a.unknown) & (b.value | b.unknown);
          break;
        case Type::parity:
          value = (a.value ^ b.value) & ~unknown;
          break;
        case Type::operand:
          for (int lane = 0; lane < 64; ++lane) value |= (words[lane] >> (node - 1) & 1) << lane;
          break;
        default:
          unknown = UINT64_MAX;
      }
      lanes[node] = {value, unknown};
    }
    std::ranges::transform(outputs, results.begin(), at);
    visit(start, results);
  }
}

Netlist Logic::netlist(const Literals& outputs) const {
  Netlist netlist{.first_bits = bits_.first, .second_bits = bits_.second};
  std::vector<Signal> signals(nodes_.size());
  for (const int node : cone(outputs)) {
    const auto [type, a, b] = nodes_[node];
    const int left = truth::kA ^ -(a & 1), right = truth::kB ^ -(b & 1);
    if (type == Type::operand)
      signals[node] = node + 1;
    else if (type != Type::unknown)
      signals[node] = netlist.add(type == Type::parity ? left ^ right : left & right,
                                  signals[a / 2], signals[b / 2]);
  }
  for (const Literal output : outputs) {
    const Signal signal = signals[output / 2];
    netlist.outputs.push_back((output & 1) != 0 ? netlist.add(truth::kNot, signal) : signal);
  }
  return netlist;
}

}  // namespace approxnn
