#include "study/inspection/operand_tap.hpp"

#include <algorithm>

#include "core/owned_unit.hpp"
#include "core/rules/accumulators.hpp"
#include "core/tensor.hpp"

namespace approxnn {
namespace {

class TappedCircuit final : public PreparedCircuit {
 public:
  TappedCircuit(OperandTap& tap, const CircuitView& view,
                std::shared_ptr<const PreparedCircuit> circuit)
      : tap_(tap), circuit_(std::move(circuit)) {
    if (view.netlist == nullptr && view.wide_table == nullptr) unit_.emplace(view);
  }

  std::string kernel() const override { return circuit_->kernel(); }

  void multiply(const View& first, const View& second, const View& out) const override {
    accumulate(first, second, out, {});
  }

  void accumulate(const View& first, const View& second, const View& out,
                  const SumCall& call) const override {
    circuit_->accumulate(first, second, out, call);
    if (tap_.counts == nullptr) return;
    auto& [operands, events] = *tap_.counts;
    std::vector<float> firsts = Tensor::borrow(tap_, first).to_host(),
                       seconds = Tensor::borrow(tap_, second).to_host();
    for (int64_t i = 0; i < matrix_count(out); ++i) {
      const View a = matrix_at(contiguous_view(firsts.data(), first.shape), i),
                 b = matrix_at(contiguous_view(seconds.data(), second.shape), i);
      if (operands) operands->add(a, b);
      if (events && unit_) events->add_sums(*unit_, a, b, i, call);
    }
  }

 private:
  OperandTap& tap_;
  std::shared_ptr<const PreparedCircuit> circuit_;
  std::optional<OwnedUnit> unit_;
};

}  // namespace

OperandCounts::OperandCounts(TableFormat format) : circuit_(format), format_(format) {
  format_.bits = {std::min(format.bits.first, kMaxIntegerBits),
                  std::min(format.bits.second, kMaxIntegerBits)};
  pairs_.resize(format_.size());
}

std::vector<OperandCounts::Bin> OperandCounts::bins_of_row(const View& matrix, int64_t row,
                                                           Operand side) const {
  std::array<int64_t, 1 << kMaxIntegerBits> counts{};
  std::vector<Bin> bins;
  for (int64_t column = 0; column < matrix.shape[1]; ++column)
    if (const int position =
            circuit_.position_of(element(matrix, row, column), side) >> dropped_bits(side);
        position >= 0 && counts.at(position)++ == 0)
      bins.push_back({position, 0});
  for (Bin& bin : bins) bin.count = counts[bin.position];
  return bins;
}

// At each k, every first operand meets every second one.
void OperandCounts::add(const View& first, const View& second) {
  products_ += first.shape.size() * second.shape[1];
  const View by_k = transposed(first);
  for (int64_t k = 0; k < second.shape[0]; ++k) {
    const std::vector<Bin> seconds = bins_of_row(second, k, Operand::second);
    for (const Bin& a : bins_of_row(by_k, k, Operand::first))
      for (const Bin& b : seconds)
        pairs_[a.position * format_.columns() + b.position] += a.count * b.count;
  }
}

std::shared_ptr<const PreparedCircuit> OperandTap::prepare(const CircuitView& circuit) {
  if (circuit.kind == CircuitKind::exact && circuit.summation == nullptr)
    return device_.prepare(circuit);
  return std::make_shared<TappedCircuit>(*this, circuit, device_.prepare(circuit));
}

}  // namespace approxnn
