#include "approx/import/sign_magnitude.hpp"

#include <algorithm>

namespace approxnn {
namespace {

using namespace truth;

// Negates `bits` where `sign` is set, and returns whether any of them was set.
Signal negate_where(Netlist& gates, Signal sign, Bus& bits) {
  Signal any = 0;
  for (Signal& bit : bits) {
    const Signal before = std::exchange(any, gates.add(kOr, any, bit));
    bit = gates.add(kA ^ (kB & kC), bit, sign, before);
  }
  return any;
}

// The most negative number has no magnitude, and is given its neighbour's.
Bus sign_and_magnitude(Netlist& gates, Bus bits) {
  const Signal sign = bits.back();
  bits.pop_back();
  const Signal any = negate_where(gates, sign, bits);
  for (Signal& bit : bits) bit = gates.add(kA | (kB & ~kC), bit, sign, any);
  bits.push_back(sign);
  return bits;
}

}  // namespace

std::shared_ptr<const Netlist> with_converters(const Netlist& circuit, const Table& table) {
  const TableFormat& format = table.format;
  std::vector<uint32_t> firsts, seconds;
  for (int i = 0; i < format.size(); ++i) {
    firsts.push_back(format.first_at(i));
    seconds.push_back(format.second_at(i));
  }
  for (size_t place = circuit.outputs.size(); place-- > 0;)
    for (const bool is_magnitude : {true, false}) {
      Netlist gates{circuit.first_bits, circuit.second_bits, true};
      const Bus first = sign_and_magnitude(gates, gates.first());
      Bus result = gates.add(circuit, first, sign_and_magnitude(gates, gates.second()));
      Signal sign = result[place];
      result.resize(place);
      if (is_magnitude) sign = gates.add(kAnd, sign, negate_where(gates, sign, result));
      result.resize(format.entry_bits(), sign);
      gates.outputs = result;
      if (std::ranges::equal(evaluate(gates, firsts, seconds), table.entries))
        return std::make_shared<Netlist>(std::move(gates));
    }
  return nullptr;
}

}  // namespace approxnn
