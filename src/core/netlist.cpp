#include "core/netlist.hpp"

#include <algorithm>
#include <numeric>

#include "core/message.hpp"

namespace approxnn {
namespace {

Bus signals_from(Signal lowest, int count) {
  Bus bus(count);
  std::iota(bus.begin(), bus.end(), lowest);
  return bus;
}

// Exchanges bit j of word i with bit i of word j.
void transpose_bits(std::array<uint64_t, 64>& words) {
  uint64_t mask = 0xFFFFFFFF;
  for (int half = 32; half > 0; half /= 2, mask ^= mask << half)
    for (int start = 0; start < 64; start += 2 * half)
      for (int i = start; i < start + half; ++i) {
        const uint64_t moved = (words[i] >> half ^ words[i + half]) & mask;
        words[i] ^= moved << half;
        words[i + half] ^= moved;
      }
}

uint64_t gate_result(int truth, uint64_t a, uint64_t b, uint64_t c) {
  const auto choose = [](uint64_t by, uint64_t low, uint64_t high) {
    return low ^ (by & (low ^ high));
  };
  const auto pair = [&](int at) {
    return choose(a, -static_cast<uint64_t>(truth >> at & 1),
                  -static_cast<uint64_t>(truth >> (at + 1) & 1));
  };
  return choose(c, choose(b, pair(0), pair(2)), choose(b, pair(4), pair(6)));
}

}  // namespace

Bus Netlist::first() const { return signals_from(2, first_bits); }
Bus Netlist::second() const { return signals_from(2 + first_bits, second_bits); }

Signal Netlist::add(int truth, Signal a, Signal b, Signal c) {
  gates.push_back({truth & 0xFF, {a, b, c}});
  return first_gate() + static_cast<Signal>(gates.size()) - 1;
}

Bus Netlist::add(const Netlist& part, const Bus& first, const Bus& second) {
  Bus ours = {0, 1}, results;
  ours.insert(ours.end(), first.begin(), first.end());
  ours.insert(ours.end(), second.begin(), second.end());
  for (const auto& [truth, inputs] : part.gates)
    ours.push_back(add(truth, ours[inputs[0]], ours[inputs[1]], ours[inputs[2]]));
  for (const Signal output : part.outputs) results.push_back(ours[output]);
  return results;
}

void require_valid(const Netlist& netlist, const std::string& where) {
  const auto [narrow, wide] = std::minmax(netlist.first_bits, netlist.second_bits);
  if (narrow < 1 || wide > 32 || netlist.outputs.empty() || netlist.outputs.size() > 63)
    reject("{}: a netlist has operands of 1 to 32 bits and a result of 1 to 63", where);
  if (std::ssize(netlist.gates) > kMaxGates)
    reject("{}: the netlist has {} gates, and the limit is {}", where,
           with_commas(std::ssize(netlist.gates)), with_commas(kMaxGates));
  Signal defined = netlist.first_gate();
  const auto is_defined = [&](Signal signal) { return signal >= 0 && signal < defined; };
  for (const Gate& gate : netlist.gates) {
    if (gate.truth < 0 || gate.truth > 0xFF || !std::ranges::all_of(gate.inputs, is_defined))
      reject("{}: gate {} needs a truth table from 0 to 255, and inputs that come before it", where,
             defined - netlist.first_gate());
    ++defined;
  }
  if (!std::ranges::all_of(netlist.outputs, is_defined))
    reject("{}: an output of the netlist is driven by nothing", where);
}

std::vector<int64_t> evaluate(const Netlist& netlist, std::span<const uint32_t> firsts,
                              std::span<const uint32_t> seconds) {
  std::vector<int64_t> results(firsts.size());
  std::vector<uint64_t> wires(netlist.first_gate() + netlist.gates.size());
  wires[1] = ~uint64_t{0};
  for (size_t start = 0; start < results.size(); start += 64) {
    const size_t count = std::min<size_t>(64, results.size() - start);
    std::array<uint64_t, 64> words{};
    for (size_t i = 0; i < count; ++i)
      words[i] = uint64_t{seconds[start + i]} << 32 | firsts[start + i];
    transpose_bits(words);
    auto wire = std::copy_n(words.begin(), netlist.first_bits, wires.begin() + 2);
    wire = std::copy_n(words.begin() + 32, netlist.second_bits, wire);
    for (const auto& [truth, inputs] : netlist.gates)
      *wire++ = gate_result(truth, wires[inputs[0]], wires[inputs[1]], wires[inputs[2]]);
    words.fill(netlist.is_signed ? wires[netlist.outputs.back()] : 0);
    for (size_t bit = 0; bit < netlist.outputs.size(); ++bit)
      words[bit] = wires[netlist.outputs[bit]];
    transpose_bits(words);
    std::copy_n(words.begin(), count, &results[start]);
  }
  return results;
}

Netlist mantissa_netlist(const Netlist& significands, int shift) {
  using namespace truth;
  const int bits = significands.first_bits - 1;
  Netlist made{bits, bits};
  Bus first = made.first(), second = made.second();
  first.push_back(1);
  second.push_back(1);
  const Bus result = made.add(significands, first, second);
  // Of the product, whose bit 2M is worth 1.
  const auto bit = [&](int at) {
    return at >= shift && at - shift < std::ssize(result) ? result[at - shift] : 0;
  };
  Signal above = 0;
  for (int at = 2 * bits + 2; at < std::ssize(result) + shift; ++at)
    above = made.add(kOr, above, bit(at));
  const Signal carry = bit(2 * bits + 1), inside = made.add(kOr, carry, bit(2 * bits));
  for (int at = bits; at < 2 * bits; ++at)
    made.outputs.push_back(
        made.add((kA & kB) | kC, made.add(kMux, bit(at), bit(at + 1), carry), inside, above));
  made.outputs.push_back(made.add(kOr, carry, above));
  return made;
}

}  // namespace approxnn
