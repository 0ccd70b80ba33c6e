#include "backends/reference/reference_backend.hpp"
#include "core/image_product.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/product.hpp"
#include "ops/window.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

// In a mantissa circuit's case, some channels have operands that need the scalar rule.
std::string compare_image_product(Backend& backend, const Product& product, const Product& plain,
                                  Backend& reference, const Shape& images,
                                  const ImageProductShape& shape) {
  const bool is_integer = product.sum_type() == DType::int32;
  const auto [geometry, count, channels, filters, groups] = shape;
  const int64_t pixels = geometry.pixels(), depth = channels / groups * geometry.offsets();
  const int64_t positions = count * geometry.positions();
  std::vector<float> operands(images.size() + filters * depth + 1);  // and the padding
  for (size_t i = 0; i < operands.size(); ++i) {
    const float value = rules::RandomStream{7, 0}.uniform(i, -300.0F, 300.0F);
    operands[i] = i % 5 == 4 ? 0 : is_integer ? std::round(value) : value;
  }
  for (size_t i = 0; i < operands.size() && is_integer; i += 3) operands[i] = operands.back();
  if (!is_integer) {
    for (int64_t i = 0; i < pixels; ++i) operands[2 * pixels + i] *= 0x1p-133F;
    operands[0] = INFINITY, operands[pixels] = 1e-40F, operands.end()[-2] = 3e38F;
  }
  const auto on = [&](Backend& device) {
    return Tensor::from_host(device, operands.data(), {std::ssize(operands)});
  };

  const bool is_channels_last = groups == 1 && count % 2 == 0;
  const Shape stored = is_channels_last ? Shape{positions, filters} : Shape{filters, positions};
  const Tensor given = on(backend), sums(backend, stored, product.sum_type());
  const Tensor totals(backend, {groups, positions}, DType::float64);
  product.convolve({shape, given.data(), given.data() + given.size() - 1,
                    given.data() + images.size(),
                    is_channels_last ? sums.view() : transposed(sums.view()),
                    is_integer ? totals.data<double>() : nullptr});

  const Tensor own = on(reference), patches(reference, {groups, depth, positions});
  reference.run(primitive::Unfold{{images[0] * channels, geometry.offsets() * geometry.positions()},
                                  geometry,
                                  {static_cast<int>(channels), static_cast<int>(images[0])},
                                  own.data(),
                                  patches.data(),
                                  &operands.back()});
  const Tensor expected(reference, stored, product.sum_type());
  const Tensor weights = rows_of(own, images.size(), filters * depth);
  plain.into(is_channels_last
                 ? reshaped(expected, {1, positions, filters})
                 : transposed(reshaped(expected, {groups, filters / groups, positions})),
             transposed(patches), transposed(reshaped(weights, {groups, filters / groups, depth})));
  if (!is_integer) return first_difference(sums.to_host(), expected.to_host());
  std::vector<double> expected_totals(totals.size());
  reference.run(primitive::LineTotals{{groups, positions},
                                      {patches.data(), depth * positions, 1, positions},
                                      depth,
                                      expected_totals.data()});
  if (sums.to_host<int32_t>() != expected.to_host<int32_t>()) return "the sums differ";
  return totals.to_host<double>() == expected_totals ? "" : "the totals differ";
}

}  // namespace

std::vector<CaseResult> compare_image_products_with_reference(Backend& backend) {
  const std::pair<Shape, Window> cases[] = {
      {{1, 4, 1, 1}, {}},
      {{5, 8, 7, 7}, {{3, 3}, {1, 1}, {1, 1}}},
      {{1, 4, 45, 37}, {{3, 3}, {1, 1}, {1, 1}}},  // in bands
      {{2, 4, 61, 35}, {{3, 3}, {2, 2}, {1, 1}}},
      {{2, 4, 9, 12}, {{5, 2}, {2, 1}, {6, 0}}},
      {{3, 4, 5, 11}, {{2, 4}, {1, 3}, {0, 1}}},
      {{1, 4, 14, 15}, {{3, 7}, {1, 2}, {2, 3}, {3, 2}}},
      // Large enough to be spread, which alone takes such numbers of channels.
      {{3, 17, 37, 35}, {{3, 3}, {1, 1}, {1, 1}}},
      {{4, 7, 61, 35}, {{3, 3}, {1, 1}, {0, 2}}}};
  using enum CircuitKind;
  // An integer table's entries lie within `spread` of each other.
  const std::tuple<CircuitKind, int, int> circuits[] = {
      {mantissa_table, 8, 509},    {mantissa_table, 7, 251},   {trunc_formula, 1, 1},
      {integer_table, 8, 100'003}, {integer_table, 8, 65'521}, {integer_table, 9, 100'003},
      {integer_table, 8, 32'749},  {integer_table, 2, 101}};
  const std::unique_ptr<Backend> reference = make_reference_backend();
  std::vector<CaseResult> results;
  for (const auto& [kind, bits, spread] : circuits) {
    const bool is_integer = kind == integer_table;
    std::vector<int32_t> entries(1 << 2 * bits);
    for (size_t i = 0; i < entries.size(); ++i)
      entries[i] = static_cast<int32_t>(i * i % spread) - (is_integer ? spread / 2 : 0);
    const CircuitView circuit{kind, bits, entries.data()};
    const Product product(backend, circuit), plain(*reference, circuit);
    for (const auto& [images, window] : cases)
      for (const int64_t groups : {int64_t{1}, images[1]}) {
        const ImageProductShape shape{geometry_of("selftest", window, images), images[0], images[1],
                                      groups > 1           ? groups
                                      : images[1] % 2 == 1 ? 31
                                                           : 3,
                                      groups};
        if (!product.takes_images(shape)) continue;
        results.push_back(
            {fmt::format("{} {}, {}-bit {} within {}", groups > 1 ? "depthwise" : "from images",
                         to_string(images), bits, is_integer ? "integers" : "mantissas", spread),
             compare_image_product(backend, product, plain, *reference, images, shape)});
      }
  }
  return results;
}

}  // namespace approxnn
