#include "core/netlist.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/message.hpp"
#include "core/rules/wide.hpp"

namespace approxnn {
namespace {

Bus signals_from(Signal lowest, int count) {
  Bus bus(count);
  std::iota(bus.begin(), bus.end(), lowest);
  return bus;
}

// One wire of 512 pairs, which repays reading a gate. Word w has the pairs w, w + 16, and so on.
constexpr int kWireWords = 16;
using WireWords = uint32_t __attribute__((vector_size(4 * kWireWords)));
struct Wire {
  WireWords words;
};

Wire result_of(const Gate& gate, const std::vector<Wire>& wires) {
  const WireWords &a = wires[gate.inputs[0]].words, &b = wires[gate.inputs[1]].words,
                  &c = wires[gate.inputs[2]].words;
  Wire result{};
  if (gate.truth % 16 == gate.truth / 16)
    for (int w = 0; w < kWireWords; ++w)
      result.words[w] = rules::gate_result(gate.truth, a[w], b[w]);
  else
    for (int w = 0; w < kWireWords; ++w)
      result.words[w] = rules::gate_result(gate.truth, a[w], b[w], c[w]);
  return result;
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
  std::vector<Wire> wires(netlist.first_gate() + netlist.gates.size());
  wires[1].words = ~wires[0].words;
  constexpr size_t kPairs = size_t{32} * kWireWords;
  for (size_t start = 0; start < results.size(); start += kPairs) {
    const size_t count = std::min(kPairs, results.size() - start);
    auto wire = wires.begin() + 2;
    for (const auto& [operands, bits] :
         {std::pair(firsts, netlist.first_bits), {seconds, netlist.second_bits}}) {
      WireWords block[32] = {};
      std::memcpy(block, &operands[start], count * sizeof(uint32_t));
      rules::transpose_bits<uint32_t>(block);
      for (int bit = 0; bit < bits; ++bit) (wire++)->words = block[bit];
    }
    for (const Gate& gate : netlist.gates) *wire++ = result_of(gate, wires);
    WireWords halves[64];
    const Signal extension = netlist.is_signed ? netlist.outputs.back() : 0;
    for (size_t bit = 0; bit < 64; ++bit)
      halves[bit] = wires[bit < netlist.outputs.size() ? netlist.outputs[bit] : extension].words;
    for (const int half : {0, 32}) rules::transpose_bits<uint32_t>(halves + half);
    for (size_t i = 0; i < count; ++i)
      results[start + i] =
          static_cast<int64_t>(uint64_t{halves[32 + i / kWireWords][i % kWireWords]} << 32 |
                               halves[i / kWireWords][i % kWireWords]);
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
