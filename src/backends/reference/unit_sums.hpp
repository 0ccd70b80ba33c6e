// A multiply-accumulate unit on the host, one output at a time, by the rules themselves.
#pragma once

#include <vector>

#include "backends/owned_circuit.hpp"
#include "core/rules/accumulators.hpp"
#include "core/view.hpp"

namespace approxnn {

// For a circuit with a `summation`.
class ReferenceUnit final : public PreparedCircuit {
 public:
  explicit ReferenceUnit(const CircuitView& view);
  ReferenceUnit(const ReferenceUnit&) = delete;

  std::string kernel() const override { return "reference"; }
  void multiply(const View& first, const View& second, const View& out) const override {
    accumulate(first, second, out, {});
  }
  void accumulate(const View& first, const View& second, const View& out,
                  const SumCall& call) const override;

 private:
  float float_product(float first, float second) const;

  CircuitKind kind_;
  int bits_;
  OwnedCircuit mantissas_;
  std::vector<int32_t> entries_, adder_;
  Summation unit_;
};

}  // namespace approxnn
