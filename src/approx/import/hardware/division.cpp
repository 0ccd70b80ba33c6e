#include "approx/import/hardware/division.hpp"

#include <algorithm>
#include <utility>

namespace approxnn {

Division divide(std::vector<Net> dividend, std::vector<Net> divisor, size_t width, bool is_signed,
                int& net_count) {
  using enum Cell::Type;
  Division made;
  const auto gate = [&](Cell::Type type, Net a, Net b, Net c = 0) {
    made.gates.push_back({type, net_count, {a, b, c}});
    return net_count++;
  };
  const auto negate_if = [&](Net is_negative, std::vector<Net>& number) {
    Net flips = 0;  // above the lowest one
    for (Net& bit : number) {
      const Net old = std::exchange(bit, gate(differ, bit, flips));
      flips = gate(either, flips, gate(both, old, is_negative));
    }
  };
  const auto take_sign = [&](std::vector<Net>& number) {
    const Net sign = is_signed && !number.empty() ? number.back() : 0;
    number.resize(width, sign);
    negate_if(sign, number);
    return sign;
  };
  width = std::max({width, dividend.size(), divisor.size()});
  const Net dividend_sign = take_sign(dividend), divisor_sign = take_sign(divisor);

  // Restoring division. The remainder is never more than the dividend's bits so far, so it fits.
  made.quotient.resize(width);
  made.remainder.resize(width);
  for (size_t step = width; step-- > 0;) {
    made.remainder.insert(made.remainder.begin(), dividend[step]);
    made.remainder.pop_back();
    std::vector<Net> difference(width);
    Net borrow = 0;
    for (size_t i = 0; i < width; ++i) {
      const Net unequal = gate(differ, made.remainder[i], divisor[i]);
      difference[i] = gate(differ, unequal, borrow);
      borrow = gate(choice, borrow, divisor[i], unequal);
    }
    for (size_t i = 0; i < width; ++i)
      made.remainder[i] = gate(choice, difference[i], made.remainder[i], borrow);
    made.quotient[step] = gate(differ, borrow, 1);
  }
  negate_if(gate(differ, dividend_sign, divisor_sign), made.quotient);
  negate_if(dividend_sign, made.remainder);

  Net has_divisor = 0;
  for (const Net bit : divisor) has_divisor = gate(either, has_divisor, bit);
  const Net undriven = net_count++;
  for (std::vector<Net>* number : {&made.quotient, &made.remainder})
    for (Net& bit : *number) bit = gate(choice, undriven, bit, has_divisor);
  return made;
}

}  // namespace approxnn
