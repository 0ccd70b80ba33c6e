#include "backends/reference/wide_sums.hpp"

#include <numeric>

#include "core/float_mode.hpp"
#include "core/netlist.hpp"
#include "core/rules/wide.hpp"
#include "core/view.hpp"

namespace approxnn {
namespace {

// It runs the gates as they were given, so it also checks what other devices make of them.
class PlainNetlist final : public PreparedCircuit {
 public:
  explicit PlainNetlist(const CircuitView& view)
      : netlist_(*view.netlist), is_float_(view.kind == CircuitKind::mantissa_netlist) {}

  std::string kernel() const override { return "reference"; }

  void multiply(const View& first, const View& second, const View& out) const override {
    const StandardFloatMode mode;
    for (int64_t index = 0; index < matrix_count(out); ++index) {
      const View a = matrix_at(first, index), b = transposed(matrix_at(second, index));
      const View sums = matrix_at(out, index);
      for (int64_t i = 0; i < sums.shape[0]; ++i)
        for (int64_t j = 0; j < sums.shape[1]; ++j) {
          const std::vector<int64_t> results =
              evaluate(netlist_, operands_of(a, i, netlist_.first_bits),
                       operands_of(b, j, netlist_.second_bits));
          const int64_t at = i * sums.strides[0] + j * sums.strides[1];
          if (!is_float_) {
            sums.as<int64_t>()[at] = std::reduce(results.begin(), results.end());
            continue;
          }
          float sum = 0;
          for (int64_t k = 0; k < a.shape[1]; ++k) {
            const rules::KnownEntry entry{netlist_.first_bits, static_cast<uint32_t>(results[k])};
            sum = rules::add_product(
                sum, rules::approximate_product(entry, element(a, i, k), element(b, j, k)));
          }
          sums.as<float>()[at] = sum;
        }
    }
  }

 private:
  std::vector<uint32_t> operands_of(const View& lines, int64_t line, int bits) const {
    const rules::NetlistOperand operand{bits, is_float_};
    std::vector<uint32_t> operands(lines.shape[1]);
    for (int64_t k = 0; k < lines.shape[1]; ++k)
      operands[k] = operand.word_of(element(lines, line, k)) >> operand.lowest_bit();
    return operands;
  }

  Netlist netlist_;
  bool is_float_;
};

}  // namespace

std::shared_ptr<const PreparedCircuit> reference_netlist(const CircuitView& view) {
  return std::make_shared<PlainNetlist>(view);
}

}  // namespace approxnn
