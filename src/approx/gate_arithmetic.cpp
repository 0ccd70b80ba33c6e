#include "approx/gate_arithmetic.hpp"

#include <algorithm>
#include <bit>

namespace approxnn::gates {
namespace {

using namespace truth;

// Of two buses of one width, which the sum keeps.
Bus sum_of(Netlist& netlist, const Bus& a, const Bus& b, Signal carry = 0) {
  Bus sum;
  for (size_t i = 0; i < a.size(); ++i) {
    sum.push_back(netlist.add(kSum, a[i], b[i], carry));
    carry = netlist.add(kCarry, a[i], b[i], carry);
  }
  return sum;
}

// Negating inverts every bit above the lowest one.
Bus negated_if(Netlist& netlist, Signal negates, Bus bus) {
  Signal below = 0;
  for (Signal& bit : bus) {
    const Signal given = bit;
    bit = netlist.add(kA ^ (kB & kC), given, below, negates);
    below = netlist.add(kOr, below, given);
  }
  return bus;
}

// Element i says whether any bit from i up is set, and there are `count` of them.
Bus any_from(Netlist& netlist, const Bus& bus, size_t count) {
  Bus any(count);
  for (size_t i = bus.size(); i-- > 0;) any[i] = netlist.add(kOr, bus[i], any[i + 1]);
  return any;
}

// Where `shifts` is set, bit i takes the place of bit i + places.
Bus shifted_if(Netlist& netlist, Signal shifts, const Bus& bus, int places) {
  Bus moved;
  for (int i = 0, from = -places; i < std::ssize(bus); ++i, ++from)
    moved.push_back(
        netlist.add(kMux, bus[i], from >= 0 && from < std::ssize(bus) ? bus[from] : 0, shifts));
  return moved;
}

// Moves the leading one to the top, and returns how far that was, with a spare bit for a carry.
Bus normalize(Netlist& netlist, Bus& bus) {
  Bus distance(std::bit_width(bus.size() - 1) + 1);
  for (int bit = static_cast<int>(distance.size()) - 2; bit >= 0; --bit) {
    const Bus any = any_from(netlist, bus, bus.size() + 1);
    distance[bit] = netlist.add(kNot, any[bus.size() - (1 << bit)]);
    bus = shifted_if(netlist, distance[bit], bus, 1 << bit);
  }
  return distance;
}

}  // namespace

Bus array_product(Netlist& netlist, int dropped_columns, const Bus& first, const Bus& second) {
  Bus sum(first.size() + second.size());
  for (int row = 0; row < std::ssize(first); ++row) {
    Bus partial(sum.size());
    for (int i = 0; i < std::ssize(second); ++i)
      if (row + i >= dropped_columns) partial[row + i] = netlist.add(kAnd, first[row], second[i]);
    sum = sum_of(netlist, sum, partial);
  }
  return sum;
}

Bus mitchell_product(Netlist& netlist, int /*parameter*/, const Bus& first, const Bus& second) {
  const size_t bits = std::max(first.size(), second.size());
  Bus a = first, b = second;
  a.resize(bits);
  b.resize(bits);
  const Bus of_a = normalize(netlist, a), of_b = normalize(netlist, b);
  const Signal is_nonzero = netlist.add(kAnd, a.back(), b.back());
  // The two leading ones cancel, which leaves the fractions' carry in the top bit.
  const Bus sum = sum_of(netlist, a, b);
  const Bus distance = sum_of(netlist, of_a, of_b, netlist.add(kNot, sum.back()));
  Bus product(bits);
  for (size_t i = 0; i + 1 < bits; ++i) product.push_back(netlist.add(kAnd, sum[i], is_nonzero));
  product.push_back(is_nonzero);
  for (size_t bit = 0; bit < distance.size(); ++bit)
    product = shifted_if(netlist, distance[bit], product, -(1 << bit));
  product.resize(first.size() + second.size());
  return product;
}

Bus drum_product(Netlist& netlist, int kept_bits, const Bus& first, const Bus& second) {
  const auto shortened = [&](Bus operand) {
    const Bus any = any_from(netlist, operand, operand.size() + kept_bits);
    for (size_t i = 0; i < operand.size(); ++i)
      operand[i] = netlist.add((kA | kB) & ~kC, operand[i], i > 0 ? any[i + kept_bits - 1] : 0,
                               any[i + kept_bits]);
    return operand;
  };
  const Bus short_first = shortened(first);
  return array_product(netlist, 0, short_first, shortened(second));
}

Bus trunc_entry(Netlist& netlist, int /*parameter*/, const Bus& first, const Bus& second) {
  Netlist exact{netlist.first_bits + 1, netlist.second_bits + 1};
  exact.outputs = array_product(exact, 0, exact.first(), exact.second());
  return netlist.add(mantissa_netlist(exact), first, second);
}

Bus mitchell_entry(Netlist& netlist, int /*parameter*/, const Bus& first, const Bus& second) {
  Bus a = first, b = second;
  a.push_back(0);
  b.push_back(0);
  return sum_of(netlist, a, b);
}

Netlist with_signs(const Netlist& part, bool first_has_sign, bool second_has_sign, int extra_bits) {
  Netlist made{part.first_bits + (first_has_sign ? extra_bits : 0),
               part.second_bits + (second_has_sign ? extra_bits : 0), true};
  const Signal first_sign = first_has_sign ? made.first().back() : 0;
  const Signal second_sign = second_has_sign ? made.second().back() : 0;
  Bus first = negated_if(made, first_sign, made.first());
  Bus second = negated_if(made, second_sign, made.second());
  first.resize(part.first_bits);
  second.resize(part.second_bits);
  Bus product = made.add(part, first, second);
  product.resize(product.size() + extra_bits, part.is_signed ? product.back() : 0);
  made.outputs = negated_if(made, made.add(kXor, first_sign, second_sign), product);
  return made;
}

}  // namespace approxnn::gates
