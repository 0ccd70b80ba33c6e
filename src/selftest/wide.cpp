// Products through netlists and wide tables.
#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/netlist.hpp"
#include "core/product.hpp"
#include "core/rules/philox.hpp"
#include "core/wide_table.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

class WideCheck {
 public:
  explicit WideCheck(Backend& backend) : backend_(backend) {}

  std::vector<CaseResult> results;

  // Any gates, among them constant, repeated and unused ones. Each is XORed into an earlier wire
  // half of the time, or else deep wires would hardly ever change.
  Netlist random_netlist(int first_bits, int second_bits, int outputs, bool is_signed) {
    Netlist netlist{first_bits, second_bits, is_signed};
    const auto wire = [&] {
      const int count = netlist.first_gate() + static_cast<int>(netlist.gates.size());
      return pick(3) == 0 ? pick(count) : count - 1 - pick(4);
    };
    while (netlist.gates.size() < 240) {
      const std::array inputs = {wire(), wire(), wire()};
      const Signal gate = netlist.add(pick(256), inputs[0], inputs[1], inputs[2]);
      if (pick(2) == 0) netlist.add(truth::kXor, gate, pick(gate));
      if (pick(4) == 0) netlist.add(truth::kSum, inputs[2], inputs[0], inputs[1]);
    }
    const int wires = netlist.first_gate() + static_cast<int>(netlist.gates.size());
    // The lowest outputs come from full adders of one, two and three partial products.
    for (int products = 1; products <= 3; ++products) {
      std::array<Signal, 3> terms;
      for (int i = 0; i < 3; ++i) {
        const Signal bit = netlist.first()[products + i];
        terms[i] = i < products ? netlist.add(truth::kAnd, bit, netlist.second()[i]) : bit;
      }
      for (const int result : {truth::kSum, truth::kCarry})
        netlist.outputs.push_back(netlist.add(result, terms[2], terms[1], terms[0]));
    }
    while (std::ssize(netlist.outputs) < outputs) netlist.outputs.push_back(pick(wires));
    return netlist;
  }

  // Across the edges of tiles in every direction, and with each operand in each role.
  void check_shapes(const CircuitView& circuit, const std::string& name) {
    const Product ours(backend_, circuit), right(*reference_, circuit);
    for (const auto [m, n, k] :
         {std::array{1, 1, 1}, {3, 2, 0}, {131, 3, 5}, {2, 133, 33}, {19, 17, 3}, {2, 3, 530}})
      for (const bool is_awkward : {false, true})
        if (!is_awkward || circuit.kind == CircuitKind::mantissa_netlist)
          check(ours, right, {m, n, k}, is_awkward, name);
  }

  int pick(int count) { return static_cast<int>(random_.below(draws_++, count)); }

 private:
  std::vector<float> operands(int count, bool is_float, bool is_awkward) {
    constexpr int kEdges[] = {0, 1, 63, 64, 65, 126, 127, 189, 190, 191, 254, 255};
    std::vector<float> values(count);
    for (float& value : values) {
      const uint32_t exponent = is_awkward ? kEdges[pick(std::size(kEdges))] : 120 + pick(10);
      const uint32_t fraction = is_awkward && pick(2) == 0 ? 0 : pick(1 << 23);
      value =
          is_float
              ? rules::float_of(static_cast<uint32_t>(pick(2)) << 31 | exponent << 23 | fraction)
              : static_cast<float>(pick(1 << 17) - (1 << 16));
    }
    return values;
  }

  // A batch of two, which share the second operand. Odd cases lie in memory column by column.
  void check(const Product& ours, const Product& right, std::array<int, 3> extents, bool is_awkward,
             const std::string& name) {
    const int m = extents[0], n = extents[1], k = extents[2];
    const bool is_float = ours.sum_type() == DType::float32, by_column = pick(2) == 0;
    const auto a = operands(2 * m * k, is_float, is_awkward),
               b = operands(k * n, is_float, is_awkward);
    const auto result_on = [&](Backend& device, const Product& product) -> std::vector<float> {
      const Tensor out(device, by_column ? Shape{2, n, m} : Shape{2, m, n}, product.sum_type());
      if (by_column)
        product.into(transposed(out), transposed(Tensor::from_host(device, a.data(), {2, k, m})),
                     transposed(Tensor::from_host(device, b.data(), {n, k})));
      else
        product.into(out, Tensor::from_host(device, a.data(), {2, m, k}),
                     Tensor::from_host(device, b.data(), {k, n}));
      if (is_float) return out.to_host();
      std::vector<uint16_t> quarters(4 * out.size());  // a float holds each exactly
      out.download(quarters.data());
      return {quarters.begin(), quarters.end()};
    };
    results.push_back(
        {fmt::format("{}, {}x{}x{}{}", name, m, n, k, is_awkward ? ", any exponent" : ""),
         first_difference(result_on(backend_, ours), result_on(*reference_, right))});
  }

  Backend& backend_;
  std::unique_ptr<Backend> reference_ = make_reference_backend();
  rules::RandomStream random_{1, 7};
  uint64_t draws_ = 0;
};

}  // namespace

std::vector<CaseResult> compare_wide_products_with_reference(Backend& backend) {
  WideCheck check(backend);
  for (const auto [first, second, outputs] : {std::array{16, 16, 32}, {17, 17, 33}, {12, 5, 17}}) {
    const Netlist netlist = check.random_netlist(first, second, outputs, outputs % 2 == 1);
    check.check_shapes({.kind = CircuitKind::netlist, .netlist = &netlist},
                       fmt::format("{}x{} netlist", first, second));
  }
  // Every total reaches its largest value, and there is no gate to run.
  const Netlist ones{9, 9, false, {}, Bus(32, 1)};
  check.check_shapes({.kind = CircuitKind::netlist, .netlist = &ones}, "constant netlist");
  for (const int bits : {12, kMaxFormulaBits}) {
    const Netlist netlist = check.random_netlist(bits, bits, bits + 1, false);
    check.check_shapes({.kind = CircuitKind::mantissa_netlist, .netlist = &netlist},
                       fmt::format("{}-bit mantissa netlist", bits));
  }
  std::vector<int32_t> entries(1 << 15);
  for (int32_t& entry : entries) entry = check.pick(1 << 25) - (1 << 24);
  for (const bool signs : {false, true}) {
    const WideTable table{{entries.data(), {12, signs ? 0 : -2048, signs}, {3, 0, signs}}};
    check.check_shapes({.kind = CircuitKind::wide_table, .wide_table = &table},
                       signs ? "12x3 table with signs" : "12x3 table");
  }
  return std::move(check.results);
}

}  // namespace approxnn
