#include "backends/reference/reference_backend.hpp"

#include "backends/host_backend.hpp"
#include "backends/reference/unit_sums.hpp"
#include "backends/reference/wide_sums.hpp"
#include "core/float_mode.hpp"
#include "core/owned_circuit.hpp"
#include "core/primitives/primitives.hpp"
#include "core/wide_table.hpp"

namespace approxnn {
namespace {

// `add(sum, first, second)` takes one more product into a sum.
template <class Sum, class Add>
class PlainLoops final : public PreparedCircuit {
 public:
  PlainLoops(Sum zero, Add add) : zero_(zero), add_(std::move(add)) {}

  std::string kernel() const override { return "reference"; }

  void multiply(const View& first, const View& second, const View& out) const override {
    const StandardFloatMode mode;
    for (int64_t index = 0; index < matrix_count(out); ++index) {
      const View a = matrix_at(first, index), b = matrix_at(second, index);
      const View sums = matrix_at(out, index);
      for (int64_t i = 0; i < sums.shape[0]; ++i)
        for (int64_t j = 0; j < sums.shape[1]; ++j) {
          Sum sum = zero_;
          for (int64_t k = 0; k < a.shape[1]; ++k)
            sum = add_(sum, element(a, i, k), element(b, k, j));
          sums.as<Sum>()[i * sums.strides[0] + j * sums.strides[1]] = sum;
        }
    }
  }

 private:
  Sum zero_;
  Add add_;
};

template <class Sum, class Add>
std::shared_ptr<const PreparedCircuit> summing(Sum zero, Add add) {
  return std::make_shared<PlainLoops<Sum, Add>>(zero, std::move(add));
}

class ReferenceBackend final : public HostBackend {
 public:
  std::string name() const override { return "reference"; }

  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& view) override {
    if (view.summation != nullptr) return std::make_shared<ReferenceUnit>(view);
    if (view.kind == CircuitKind::exact)
      return summing(0.0F, [](float sum, float a, float b) { return sum + a * b; });
    if (view.kind == CircuitKind::integer_table)
      return summing(int32_t{0},
                     [entries = std::vector(view.entries, view.entries + (1 << 2 * view.bits)),
                      bits = view.bits](int32_t sum, float a, float b) {
                       return sum + rules::integer_product(entries.data(), bits, a, b);
                     });
    if (view.netlist != nullptr) return reference_netlist(view);
    if (view.wide_table != nullptr)
      return summing(int64_t{0}, [table = *view.wide_table](int64_t sum, float a, float b) {
        return sum + table.lookup(a, b);
      });
    return summing(0.0F, [circuit = OwnedCircuit(view)](float sum, float a, float b) {
      return rules::add_product(sum, circuit.multiply(a, b));
    });
  }

  void run(const Primitive& primitive) override {
    const StandardFloatMode mode;
    std::visit(
        [](const auto& cell) {
          for (int64_t row = 0; row < cell.grid.rows; ++row)
            for (int64_t column = 0; column < cell.grid.columns; ++column) cell(row, column);
        },
        primitive);
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace approxnn
