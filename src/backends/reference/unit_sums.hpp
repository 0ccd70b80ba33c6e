// A multiply-accumulate unit on the host, one output at a time, by the rules themselves.
#pragma once

#include "core/owned_unit.hpp"

namespace approxnn {

// For a circuit with a `summation`.
class ReferenceUnit final : public PreparedCircuit {
 public:
  explicit ReferenceUnit(const CircuitView& view) : unit_(view) {}

  std::string kernel() const override { return "reference"; }
  void multiply(const View& first, const View& second, const View& out) const override {
    accumulate(first, second, out, {});
  }
  void accumulate(const View& first, const View& second, const View& out,
                  const SumCall& call) const override;

 private:
  OwnedUnit unit_;
};

}  // namespace approxnn
