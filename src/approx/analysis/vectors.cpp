#include "approx/analysis/vectors.hpp"

#include <algorithm>

#include "approx/analysis/pairs.hpp"
#include "approx/analysis/unit_vectors.hpp"
#include "approx/unit.hpp"
#include "core/float_mode.hpp"
#include "core/message.hpp"
#include "core/rules/philox.hpp"
#include "core/rules/wide.hpp"

namespace approxnn {
namespace {

constexpr int kMostProducts = 1 << 23;
constexpr int kLongestSum = 1 << 15;  // no sum of this many 16-bit products passes 32 bits
constexpr int kDefaultSums = 1000, kDefaultProducts = 1 << 16;

// Zeros, a subnormal, the ends of the normal range, ones, infinities and a NaN.
constexpr uint32_t kEdges[] = {0x00000000, 0x80000000, 0x00400000, 0x00800000, 0x80FFFFFF,
                               0x3F000000, 0x3F800000, 0xBFFFFFFF, 0x7F000000, 0x7F7FFFFF,
                               0x7F800000, 0xFF800000, 0x7FC00000};
constexpr int kEdgeCount = std::size(kEdges);

// Draws the operands of product number i.
struct OperandSource {
  TableFormat format;
  rules::RandomStream random;
  int edge_pairs;   // these come first
  int table_pairs;  // then one pair for each entry, in order; the rest are random
  bool is_sum;

  std::pair<uint32_t, uint32_t> operator()(int i) const {
    if (i < edge_pairs) return {kEdges[i / kEdgeCount], kEdges[i % kEdgeCount]};
    const rules::PhiloxBlock words = random.block(i);
    const int index = i - edge_pairs;
    const uint32_t first =
        (index < table_pairs ? index / format.columns() : words.w0) & (format.rows() - 1);
    const uint32_t second = (index < table_pairs ? index : words.w1) & (format.columns() - 1);
    if (!format.is_mantissa()) return {first, second};
    return {as_float(first, words.w2), as_float(second, words.w3)};
  }

  // A random sign, exponent and low bits. A sum's terms are of like size, so that all of them
  // count.
  uint32_t as_float(uint32_t fraction, uint32_t noise) const {
    const int dropped = 23 - format.bits.first;
    const uint32_t spread = is_sum ? 8 : 64, exponent = 127 - spread / 2 + (noise >> 23) % spread;
    return (noise & rules::kSignBit) | exponent << 23 | fraction << dropped |
           (noise & ((1U << dropped) - 1));
  }
};

}  // namespace

std::string hex_word(uint64_t value, int bits) {
  return fmt::format("{:0{}x}", value & (~uint64_t{0} >> (64 - bits)), (bits + 3) / 4);
}

Vectors make_vectors(Backend& backend, const Multiplier& multiplier, const VectorOptions& options) {
  const bool is_sum = options.length || multiplier.is_unit();
  const bool is_float_unit = multiplier.is_float_unit() && is_sum;
  const TableFormat format = is_float_unit ? TableFormat() : multiplier.format();
  const bool is_float = format.is_mantissa();
  if (options.codes && is_float && !is_float_unit)
    reject(
        "--codes: {} takes float32 operands; name a unit, as in {{operands: bf16, multiplier: {}}}",
        multiplier.name(), multiplier.name());
  const int length = options.length.value_or(1);
  if (length < 1 || length > kLongestSum)
    reject("--length: found {}; give 1 to {}", length, with_commas(kLongestSum));
  if (is_sum && !is_float && !format.is_integer())
    reject("--length: {} tables have no sums of their own, so only single results can be written",
           to_string(format));
  const int edges = is_float && !is_sum ? kEdgeCount * kEdgeCount : 0;
  const int entries =
      format.is_supported() && format.size() <= kMostProducts && !is_sum ? format.size() : 0;
  const int count =
      options.count.value_or(is_sum ? std::min(kDefaultSums, kMostProducts / length)
                                    : edges + (entries > 0 ? entries : kDefaultProducts));
  if (count < 1 || count > kMostProducts / length)
    reject("--count: found {}; give 1 to {}", count, with_commas(kMostProducts / length));

  if (is_float_unit)
    return {count, unit_vectors(backend, multiplier, count, length, options.seed, options.codes)};

  // Too few for the whole table, they would all come from its first rows.
  const OperandSource source{format,
                             {options.seed, 0},
                             count >= 2 * edges || !options.count ? edges : 0,
                             count >= edges + entries ? entries : 0,
                             is_sum};
  const Widths bits = is_float ? Widths{32, 32} : format.bits;
  const Unit unit = multiplier.unit();
  const Summation accumulator = unit.summation(multiplier.has_negative_products());
  const int result_bits = is_float               ? 32
                          : multiplier.is_unit() ? unit.accumulator.bits
                          : !is_sum              ? format.entry_bits()
                          : format.is_wide()     ? 64
                                                 : 32;
  Vectors vectors{count, fmt::format("// approxnn vectors 1: {}, count {}, length {}, sha256 {}\n",
                                     to_string(format), count, length, multiplier.sha256())};
  const StandardFloatMode standard_mode;
  const int dropped = is_float ? 23 - format.bits.first : 0;
  PairRow operands;
  for (int i = 0; i < count * length; ++i) {
    const auto [first, second] = source(i);
    operands.firsts.push_back(static_cast<int>(first >> dropped) & (format.rows() - 1));
    operands.seconds.push_back(static_cast<int>(second >> dropped) & (format.columns() - 1));
  }
  const std::vector<int64_t> results = entries_of(multiplier, operands.firsts, operands.seconds);
  for (int vector = 0; vector < count; ++vector) {
    uint64_t result = 0;
    for (int k = 0; k < length; ++k) {
      const auto [first, second] = source(vector * length + k);
      vectors.text += hex_word(first, bits.first) + ' ' + hex_word(second, bits.second) + ' ';
      const int64_t entry = results[vector * length + k];
      if (is_float) {
        const rules::KnownEntry circuit{format.bits.first, static_cast<uint32_t>(entry)};
        const float product =
            rules::approximate_product(circuit, rules::float_of(first), rules::float_of(second));
        result =
            rules::bits_of(is_sum ? rules::add_product(rules::float_of(result), product) : product);
      } else {
        result = multiplier.is_unit()
                     ? rules::integer_added(accumulator, static_cast<int64_t>(result), entry)
                     : result + entry;
      }
    }
    vectors.text += hex_word(result, result_bits) + '\n';
  }
  return vectors;
}

}  // namespace approxnn
