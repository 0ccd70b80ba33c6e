#include "approx/analysis/unit_vectors.hpp"

#include <algorithm>

#include "approx/analysis/vectors.hpp"
#include "approx/arithmetic/passes.hpp"
#include "approx/unit.hpp"
#include "core/float_mode.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// One side's operands, [count, length], with the exponents of each line's block scales.
struct DrawnOperands {
  std::vector<float> elements, values;  // without the scale, and with it
  std::vector<int> exponents;           // by element

  // Of like size, so that every term counts. A block's first element lies in the format's top
  // binade, so that the block has the scale that a converter would choose for it.
  DrawnOperands(const NumberFormat& format, bool has_blocks, int count, int length,
                const rules::RandomStream& random) {
    const int top = std::ilogb(format.largest()), highest = has_blocks ? top : std::min(top, 3);
    for (int64_t i = 0; i < int64_t{count} * length; ++i) {
      const rules::PhiloxBlock words = random.block(i);
      const bool starts_block = has_blocks && i % length % rules::kMxBlock == 0;
      const float size = std::ldexp(rules::float_of(0x3F800000 | words.w0 >> 9),
                                    highest - (starts_block ? 0 : static_cast<int>(words.w1 % 8)));
      elements.push_back(format.value_of(format.code_of(words.w2 % 2 == 0 ? size : -size)));
      exponents.push_back(starts_block ? static_cast<int>(words.w3 % 4) - top
                          : has_blocks ? exponents.back()
                                       : 0);
      values.push_back(std::ldexp(elements.back(), exponents.back()));
    }
  }
};

}  // namespace

std::string unit_vectors(Backend& backend, const Multiplier& multiplier, int count, int length,
                         uint64_t seed, bool as_codes) {
  const StandardFloatMode standard_mode;
  Unit unit = multiplier.unit();
  if (unit.accumulator.rounding == rules::Rounding::stochastic)
    reject("{} rounds its sums stochastically, so no testbench could expect one result",
           in_quotes(multiplier.name()));
  const bool has_blocks = unit.scaling == Scaling::block;
  unit.rounding = rules::Rounding::nearest_even;
  if (!has_blocks) unit.scaling = Scaling::none;

  const DrawnOperands sides[] = {{unit.operands[0], has_blocks, count, length, {seed, 0}},
                                 {unit.operands[1], has_blocks, count, length, {seed, 1}}};
  const auto lines_of = [&](const DrawnOperands& side) {
    return Tensor::from_host(backend, side.values.data(), {count, 1, length});
  };
  const Arithmetic arithmetic = arithmetic_of(backend, {unit, multiplier.circuit()});
  const auto [first, second] = encode_pair(arithmetic, lines_of(sides[0]), lines_of(sides[1]), {});
  const Tensor sums(backend, {count, 1, 1});
  arithmetic.multiply(sums, first, second);

  as_codes |= multiplier.takes_words();
  std::string text =
      fmt::format("// approxnn vectors 1: unit of {} x {} as {}, count {}, length {}, sha256 {}\n",
                  unit.operands[0].name(), unit.operands[1].name(), as_codes ? "codes" : "float32",
                  count, length, multiplier.sha256());
  size_t i = 0;
  for (const float sum : sums.to_host()) {
    for (int k = 0; k < length; ++k, ++i) {
      for (const DrawnOperands& side : sides)
        if (as_codes && has_blocks && k % rules::kMxBlock == 0)
          text += hex_word(side.exponents[i] + 127, 8) + ' ';
      for (const int side : {0, 1}) {
        const NumberFormat& format = unit.operands[side];
        text += as_codes ? hex_word(format.code_of(sides[side].elements[i]), format.bits)
                         : hex_word(rules::bits_of(sides[side].values[i]), 32);
        text += ' ';
      }
    }
    text += hex_word(rules::bits_of(sum), 32) + '\n';
  }
  return text;
}

}  // namespace approxnn
