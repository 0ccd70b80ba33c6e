#include "approx/import/word_tables.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/message.hpp"

namespace approxnn {
namespace {

// The mean of `error(result, exact product)` over the pairs whose product the result can
// hold. Many circuits flush subnormals to zero, which says nothing of their format.
template <class Error>
double mean_over_normal_pairs(const Table& table, const Error& error) {
  const TableFormat& format = table.format;
  const auto& [first, second, result] = format.words;
  const auto least = [](const NumberFormat& one) {
    return one.value_of(one.is_posit ? 1 : 1U << one.fraction_bits());
  };
  const double least_first = least(first), least_second = least(second);
  const double lowest = least(result), highest = result.largest();
  double sum = 0, count = 0;
  for (int i = 0; i < format.size(); ++i) {
    const double a = first.value_of(format.first_at(i)), b = second.value_of(format.second_at(i));
    if (std::abs(a) >= least_first && std::abs(b) >= least_second && std::abs(a * b) >= lowest &&
        std::abs(a * b) <= highest) {
      sum += error(result.value_of(table.entries[i]), a * b);
      ++count;
    }
  }
  return sum / std::max(count, 1.0);
}

// How many of the result's numbers it lies from the nearest to the exact product, up to 8. Unlike a
// relative error, this doesn't favour the formats with more fraction bits.
double distance_in_codes(const Table& table) {
  const NumberFormat& format = table.format.words.result;
  std::vector<double> numbers;
  for (uint32_t code = 0; code < 1U << format.bits; ++code)
    if (std::isfinite(format.value_of(code))) numbers.push_back(format.value_of(code));
  std::ranges::sort(numbers);
  for (size_t i = 0; i + 1 < numbers.size(); ++i) numbers[i] = (numbers[i] + numbers[i + 1]) / 2;
  const auto place = [&](double value) { return std::ranges::lower_bound(numbers, value); };
  return mean_over_normal_pairs(table, [&](double result, double exact) {
    return std::isfinite(result) ? std::min<int64_t>(std::abs(place(result) - place(exact)), 8) : 8;
  });
}

}  // namespace

WordFormats parse_word_formats(const std::string& text, const std::string& where) {
  std::vector<NumberFormat> formats;
  std::istringstream names(text);
  for (std::string name; std::getline(names, name, ',');)
    formats.push_back(NumberFormat::parse(name, where));
  if (formats.size() == 1) formats.resize(3, NumberFormat(formats[0]));
  if (formats.size() != 3)
    reject("{}: found {}; give one format, or the operands' and the result's, as in e4m3,e5m2,fp16",
           where, in_quotes(text));
  return {formats[0], formats[1], formats[2]};
}

double distance_in_octaves(const Table& table) {
  return mean_over_normal_pairs(table, [](double result, double exact) {
    return result / exact > 0 ? std::min(std::abs(std::log2(result / exact)), 1.0) : 1;
  });
}

void refuse_other_format(const Table& table, const std::string& where, const Warn& warn) {
  const WordFormats& words = table.format.words;
  if (words.first != words.second || words.first != words.result) return;
  const int bits = words.first.bits;
  Table other = table;
  double least = distance_in_codes(table) / 2;
  std::optional<NumberFormat> better;
  for (const bool is_posit : {false, true})
    for (int exponent = is_posit ? 0 : 2; exponent < (is_posit ? 4 : bits - 1); ++exponent) {
      const NumberFormat format{bits, exponent, is_posit};
      other.format.words = {format, format, format};
      if (const double distance = distance_in_codes(other); distance < least) {
        least = distance;
        better = format;
      }
    }
  if (!better) return;
  const std::string finding = fmt::format(
      "{0}: it is much closer to multiplication in {1} than in {2}; is --format {1} meant?", where,
      better->name(), words.first.name());
  // A logarithmic multiplier of posits is the same circuit whatever their exponent's width.
  if (!better->is_posit || !words.first.is_posit) throw InputError(finding);
  warn(finding);
}

}  // namespace approxnn
