#include "core/depthwise.hpp"

#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/product.hpp"
#include "ops/window.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

// In a mantissa circuit's case, some channels have operands that need the scalar rule.
std::string compare_depthwise(Backend& backend, const CircuitView& circuit, const Shape& images,
                              const Window& window) {
  const bool is_integer = circuit.kind == CircuitKind::integer_table;
  const primitive::WindowGeometry geometry = geometry_of("selftest", window, images);
  const int64_t channels = images[1], pixels = geometry.pixels(), offsets = geometry.offsets();
  const int64_t positions = images[0] * geometry.positions();
  std::vector<float> operands(images.size() + channels * offsets + 1);  // and the padding
  for (size_t i = 0; i < operands.size(); ++i) {
    const float value = rules::RandomStream{7, 0}.uniform(i, -300.0F, 300.0F);
    operands[i] = i % 5 == 4 ? 0 : is_integer ? std::round(value) : value;
  }
  if (!is_integer) {
    for (int64_t i = 0; i < pixels; ++i) operands[2 * pixels + i] *= 0x1p-133F;
    operands[0] = INFINITY, operands[pixels] = 1e-40F, operands.end()[-2] = 3e38F;
  }
  const auto on = [&](Backend& device) {
    return Tensor::from_host(device, operands.data(), {std::ssize(operands)});
  };

  const Product product(backend, circuit);
  if (product.depthwise() == nullptr || !product.depthwise()->takes(geometry))
    return "the kernel refuses it";
  const Tensor given = on(backend), sums(backend, {channels, positions, 1}, product.sum_type());
  const Tensor totals(backend, {channels, positions}, DType::float64);
  product.depthwise()->convolve({geometry, images[0], channels, given.data(),
                                 given.data() + given.size() - 1, given.data() + images.size(),
                                 sums.data(), is_integer ? totals.data<double>() : nullptr});

  const std::unique_ptr<Backend> reference = make_reference_backend();
  const Tensor plain = on(*reference), patches(*reference, {channels, offsets, positions});
  reference->run(primitive::Unfold{{images[0] * channels, offsets * geometry.positions()},
                                   geometry,
                                   {static_cast<int>(channels), static_cast<int>(images[0])},
                                   plain.data(),
                                   patches.data(),
                                   &operands.back()});
  const Tensor expected = Product(*reference, circuit)(
      transposed(patches),
      reshaped(rows_of(plain, images.size(), channels * offsets), {channels, offsets, 1}));
  if (!is_integer) return first_difference(sums.to_host(), expected.to_host());
  std::vector<double> expected_totals(totals.size());
  reference->run(primitive::LineTotals{{channels, positions},
                                       {patches.data(), offsets * positions, 1, positions},
                                       offsets,
                                       expected_totals.data()});
  if (sums.to_host<int32_t>() != expected.to_host<int32_t>()) return "the sums differ";
  return totals.to_host<double>() == expected_totals ? "" : "the totals differ";
}

}  // namespace

std::vector<CaseResult> compare_depthwise_with_reference(Backend& backend) {
  const std::pair<Shape, Window> cases[] = {{{1, 4, 1, 1}, {}},
                                            {{5, 4, 7, 7}, {{3, 3}, {1, 1}, {1, 1}}},
                                            {{1, 5, 45, 37}, {{3, 3}, {1, 1}, {1, 1}}},  // in bands
                                            {{2, 4, 61, 70}, {{3, 3}, {2, 2}, {1, 1}}},
                                            {{2, 4, 9, 12}, {{5, 2}, {2, 1}, {6, 0}}},
                                            {{1, 4, 14, 15}, {{3, 7}, {1, 2}, {2, 3}, {3, 2}}}};
  using enum CircuitKind;
  std::vector<CaseResult> results;
  for (const auto& [kind, bits] :
       {std::pair(mantissa_table, 8), {trunc_formula, 1}, {integer_table, 8}, {integer_table, 2}}) {
    const bool is_integer = kind == integer_table;
    std::vector<int32_t> entries(1 << 2 * bits);
    for (size_t i = 0; i < entries.size(); ++i)
      entries[i] = is_integer ? static_cast<int32_t>(i * i % 100'003) - 50'000
                              : static_cast<int32_t>(i * i % 509);
    const CircuitView circuit{kind, bits, entries.data()};
    if (!backend.prepare_depthwise(circuit)) continue;
    for (const auto& [images, window] : cases)
      results.push_back({fmt::format("depthwise, {}-bit {}, {}", bits,
                                     is_integer ? "integers" : "mantissas", to_string(images)),
                         compare_depthwise(backend, circuit, images, window)});
  }
  return results;
}

}  // namespace approxnn
