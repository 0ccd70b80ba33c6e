#include "approx/number_format.hpp"

#include <algorithm>
#include <cmath>

#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/rules/formats.hpp"

namespace approxnn {
namespace {

constexpr std::pair<const char*, NumberFormat> kFormatAliases[] = {
    {"fp32", {32, 8}}, {"tf32", {19, 8}}, {"bf16", {16, 8}}, {"fp16", {16, 5}}};
constexpr NumberFormat kE4m3{8, 4}, kOcpFormats[] = {kE4m3, {6, 3}, {6, 2}, {4, 2}};
constexpr int kStandardPositExponent = 2;

// The numbers of a name such as "e5m10", which has `first` before one and `second` before the
// other.
std::optional<std::pair<int, int>> numbers_in(std::string_view name, std::string_view first,
                                              std::string_view second) {
  const size_t middle = name.find(second, first.size());
  if (!name.starts_with(first) || middle == name.npos) return std::nullopt;
  const auto a = parse_number<int>(name.substr(first.size(), middle - first.size()));
  const auto b = parse_number<int>(name.substr(middle + second.size()));
  return a && b ? std::optional(std::pair(*a, *b)) : std::nullopt;
}

float posit_value(uint32_t code, int bits, int exponent_bits) {
  const uint32_t sign = 1U << (bits - 1);
  if (code % sign == 0) return code == 0 ? 0 : NAN;
  const uint32_t magnitude = (code & sign) != 0 ? 2 * sign - code : code;
  int left = bits - 1;  // bits yet to read; past the last they are 0
  const auto next = [&] { return --left >= 0 ? static_cast<int>(magnitude >> left & 1) : 0; };
  const int leading = next();
  int run = 1;
  while (left > 0 && next() == leading) ++run;
  int exponent = leading == 1 ? run - 1 : -run;
  for (int i = 0; i < exponent_bits; ++i) exponent = 2 * exponent + next();
  left = std::max(left, 0);
  const float value =
      std::ldexp(static_cast<float>(1U << left | magnitude % (1U << left)), exponent - left);
  return (code & sign) != 0 ? -value : value;
}

}  // namespace

NumberFormat NumberFormat::parse(const std::string& text, const std::string& where) {
  const std::string name = lower_case(text);
  for (const auto& [alias, format] : kFormatAliases)
    if (name == alias) return format;
  if (const auto sizes = numbers_in(name, "e", "m")) {
    const auto [exponent, fraction] = *sizes;
    if (exponent < 2 || exponent > 8 || fraction < 0 || fraction > 23)
      reject(
          "{}: there is no format {}; eXmY has X = 2..8 exponent bits and Y = 0..23 fraction bits",
          where, in_quotes(text));
    return {1 + exponent + fraction, exponent};
  }
  const bool names_exponent = name.find("es") != name.npos;
  if (const auto sizes =
          numbers_in(names_exponent ? name : fmt::format("{}es{}", name, kStandardPositExponent),
                     "posit", "es")) {
    const auto [bits, exponent] = *sizes;
    if (bits < 3 || bits > 16 || exponent < 0 || exponent > 3)
      reject("{}: there is no format {}; positNesE has N = 3..16 bits and E = 0..3", where,
             in_quotes(text));
    return {bits, exponent, true};
  }
  reject("{}: unknown number format {}; write eXmY such as e4m3, or fp32, tf32, bf16 or fp16",
         where, in_quotes(text));
}

std::string NumberFormat::name() const {
  if (is_posit) return fmt::format("posit{}es{}", bits, exponent_bits);
  for (const auto& [alias, format] : kFormatAliases)
    if (format == *this) return alias;
  return fmt::format("e{}m{}", exponent_bits, fraction_bits());
}

bool NumberFormat::has_infinity() const {
  return !is_posit && std::ranges::count(kOcpFormats, *this) == 0;
}

float NumberFormat::largest() const {
  const uint32_t all_ones = (1U << (bits - 1)) - 1;
  if (has_infinity()) return value_of(all_ones - (1U << fraction_bits()));
  return value_of(*this == kE4m3 ? all_ones - 1 : all_ones);
}

rules::FloatFormat NumberFormat::rule() const {
  if (is_posit) return {std::max(0, bits - 3 - exponent_bits), -126, largest(), true};
  return {fraction_bits(), 1 - bias(), largest(), bits <= 8};
}

uint32_t NumberFormat::code_of(float value) const {
  const uint32_t sign = 1U << (bits - 1);
  uint32_t code = 0;
  for (uint32_t bit = sign / 2; bit > 0; bit /= 2)
    if (value_of(code | bit) <= std::abs(value)) code |= bit;
  return value > 0 || code == 0 ? code : is_posit ? 2 * sign - code : sign | code;
}

float NumberFormat::value_of(uint32_t code) const {
  if (is_posit) return posit_value(code, bits, exponent_bits);
  const uint32_t one = 1U << fraction_bits(), fraction = code % one;
  const int top = (1 << exponent_bits) - 1, exponent = static_cast<int>(code / one) & top;
  float value = std::ldexp(static_cast<float>(exponent == 0 ? fraction : one + fraction),
                           std::max(exponent, 1) - bias() - fraction_bits());
  if (exponent == top && has_infinity()) value = fraction == 0 ? INFINITY : NAN;
  if (exponent == top && *this == kE4m3 && fraction == one - 1) value = NAN;
  return (code >> (bits - 1) & 1) != 0 ? -value : value;
}

}  // namespace approxnn
