#pragma once

#include <vector>

#include "core/circuit.hpp"
#include "core/rules/product.hpp"

namespace approxnn {

// A copy of a mantissa table or formula, which multiplies on the host by the scalar rule.
class OwnedCircuit {
 public:
  explicit OwnedCircuit(const CircuitView& view) : kind_(view.kind), bits_(view.bits) {
    if (kind_ == CircuitKind::mantissa_table)
      entries_.assign(view.entries, view.entries + (1 << 2 * bits_));
  }

  float multiply(float first, float second) const {
    if (kind_ == CircuitKind::trunc_formula)
      return rules::approximate_product(rules::TruncCircuit{bits_}, first, second);
    if (kind_ == CircuitKind::mitchell_formula)
      return rules::approximate_product(rules::MitchellCircuit{bits_}, first, second);
    return rules::approximate_product(rules::TableCircuit<uint16_t>{bits_, entries_.data()}, first,
                                      second);
  }

 private:
  CircuitKind kind_;
  int bits_;
  std::vector<uint16_t> entries_;
};

}  // namespace approxnn
