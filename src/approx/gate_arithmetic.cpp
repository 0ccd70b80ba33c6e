#include "approx/gate_arithmetic.hpp"

namespace approxnn::gates {
namespace {

using namespace truth;

// Of two buses of one width, which the sum keeps.
Bus sum_of(Netlist& netlist, const Bus& a, const Bus& b) {
  Bus sum;
  Signal carry = 0;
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

// At most one bit of `power` is set.
Bus times_power_of_two(Netlist& netlist, const Bus& value, const Bus& power) {
  Bus product(value.size() + power.size());
  for (size_t i = 0; i < value.size(); ++i)
    for (size_t j = 0; j < power.size(); ++j)
      product[i + j] = netlist.add((kA & kB) | kC, value[i], power[j], product[i + j]);
  return product;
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
  const auto split = [&](const Bus& operand) {
    const Bus any = any_from(netlist, operand, operand.size() + 1);
    Bus lead, rest;
    for (size_t i = 0; i < operand.size(); ++i) {
      lead.push_back(netlist.add(kA & ~kB, operand[i], any[i + 1]));
      rest.push_back(netlist.add(kAnd, operand[i], any[i + 1]));
    }
    return std::pair(lead, rest);
  };
  const auto [lead_first, rest_first] = split(first);
  const auto [lead_second, rest_second] = split(second);
  const Bus one = times_power_of_two(netlist, lead_first, lead_second);
  const Bus of_first = times_power_of_two(netlist, rest_first, lead_second);
  const Bus sum = sum_of(netlist, of_first, times_power_of_two(netlist, rest_second, lead_first));
  Signal carries = 0;
  for (size_t i = 0; i < sum.size(); ++i)
    carries = netlist.add((kA & kB) | kC, sum[i], one[i], carries);
  Bus product;
  for (size_t i = 0; i < sum.size(); ++i)
    product.push_back(
        netlist.add(kMux, netlist.add(kOr, sum[i], one[i]), i > 0 ? sum[i - 1] : 0, carries));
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
