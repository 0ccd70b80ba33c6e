#pragma once

#include <vector>

#include "core/owned_circuit.hpp"
#include "core/rules/accumulators.hpp"
#include "core/view.hpp"

namespace approxnn {

// A copy of a circuit and its summation, which computes one output on the host by the scalar rules.
class OwnedUnit {
 public:
  explicit OwnedUnit(const CircuitView& view)
      : kind_(view.kind),
        bits_(view.bits),
        mantissas_(view),
        unit_(view.summation != nullptr ? *view.summation : Summation()) {
    if (kind_ == CircuitKind::integer_table || kind_ == CircuitKind::word_table)
      entries_.assign(view.entries, view.entries + (1 << 2 * bits_));
    if (unit_.adder == nullptr) return;
    adder_.assign(unit_.adder, unit_.adder + (1 << 2 * unit_.adder_bits));
    unit_.adder = adder_.data();
  }
  OwnedUnit(const OwnedUnit&) = delete;

  const Summation& summation() const { return unit_; }

  int32_t integer_product(float first, float second) const {
    return rules::integer_product(entries_.data(), bits_, first, second);
  }

  // Output [i, j] of a[m, k] x b[k, n], which are matrix number `matrix` of a batch.
  template <class Watch = rules::Unwatched>
  float float_sum(const View& a, const View& b, int64_t matrix, int64_t i, int64_t j,
                  const SumCall& call, float start, Watch watch = {}) const {
    const auto of_row = [&](int64_t k) { return element(a, i, k); };
    const auto of_column = [&](int64_t k) { return element(b, k, j); };
    const auto multiply = [&](float first, float second) {
      return kind_ == CircuitKind::exact ? rules::float_product(first, second)
             : kind_ == CircuitKind::word_table
                 ? rules::word_product(entries_.data(), bits_, first, second)
                 : mantissas_.multiply(first, second);
    };
    const int64_t depth = a.shape[1];
    return rules::FloatSum<decltype(of_row), decltype(of_column), decltype(multiply), Watch>{
        unit_, of_row, of_column, multiply, call, i, j, matrix * depth, watch}(start, depth);
  }

 private:
  CircuitKind kind_;
  int bits_;
  OwnedCircuit mantissas_;
  std::vector<int32_t> entries_, adder_;
  Summation unit_;
};

}  // namespace approxnn
