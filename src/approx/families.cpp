#include "approx/families.hpp"

#include <algorithm>
#include <bit>

#include "approx/gate_arithmetic.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/rules/product.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

using enum Family::Operands;

template <class Circuit>
int32_t from_rule(int bits, int /*parameter*/, int first, int second) {
  return Circuit{bits}(first, second);
}

int32_t mbm(int bits, int /*parameter*/, int first, int second) {
  // Seven more bits hold the correction of 5/128 exactly at every width.
  constexpr int kGuard = 7;
  const int one = 1 << (bits + kGuard);
  const int sum = ((first | 1) + (second | 1)) << kGuard;
  if (sum >= one) {
    const int corrected = sum + one / 128 * 5;
    return (corrected < 2 * one ? corrected : sum) >> kGuard;
  }
  const int corrected = sum + one / 64 * 5;
  return (corrected < one ? corrected : one + (corrected - one) / 2) >> kGuard;
}

// L-Mul's x + y + 2^-l(M), in units of the fraction's last place.
int lmul_sum(int bits, int first, int second) {
  const int l = bits <= 3 ? bits : std::min(bits - 1, 4);
  return first + second + (1 << (bits - l));
}

int32_t lmul(int bits, int /*parameter*/, int first, int second) {
  const int one = 1 << bits, sum = lmul_sum(bits, first, second);
  return sum < one ? sum : one + (sum - one) / 2;
}

// The adder can carry twice, which no entry can hold: those few results stay just below 4.
int32_t lmul_adder(int bits, int /*parameter*/, int first, int second) {
  return std::min(lmul_sum(bits, first, second), (2 << bits) - 1);
}

int32_t exact_integer(int /*bits*/, int /*parameter*/, int first, int second) {
  return first * second;
}

int32_t truncated_partial_products(int bits, int dropped_columns, int first, int second) {
  int sum = 0;
  for (int row = 0; row < bits; ++row)
    if (first >> row & 1) sum += second << row >> dropped_columns << dropped_columns;
  return sum;
}

int32_t mitchell_integer(int /*bits*/, int /*parameter*/, int first, int second) {
  const int lead_first = std::bit_floor<unsigned>(first);
  const int lead_second = std::bit_floor<unsigned>(second);
  const int one = lead_first * lead_second;
  if (one == 0) return 0;
  const int sum = (first - lead_first) * lead_second + (second - lead_second) * lead_first;
  return sum < one ? one + sum : 2 * sum;
}

int32_t drum(int /*bits*/, int kept_bits, int first, int second) {
  const auto shortened = [&](int operand) {
    const int dropped = static_cast<int>(std::bit_width<unsigned>(operand)) - kept_bits;
    return dropped > 0 ? (operand >> dropped | 1) << dropped : operand;
  };
  return shortened(first) * shortened(second);
}

int most_bits(const Family& family) {
  return family.formula == CircuitKind::mantissa_table ? kMaxTableBits : kMaxFormulaBits;
}

// "u8", "s8x4" or "u8xs8"
std::optional<TableFormat> parse_integers(std::string text) {
  const size_t mark = text.find_first_of("us", 1);
  if (text.find_first_of("us") != 0 || (mark != text.npos && text[mark - 1] != 'x'))
    return std::nullopt;
  const TableKind kind = integer_kind(text[0] == 's', text[mark == text.npos ? 0 : mark] == 's');
  if (mark != text.npos) text.erase(mark, 1);
  const TableFormat format{kind, try_widths(text.substr(1)).value_or(Widths{})};
  return format.is_supported() || format.is_wide() ? std::optional(format) : std::nullopt;
}

bool has_mixed_signs(const TableFormat& format) {
  return format.is_signed(Operand::first) != format.is_signed(Operand::second);
}

Table wide_table(const Builtin& member) {
  const TableFormat& format = member.format;
  Netlist netlist{format.bits.first, format.bits.second};
  netlist.outputs =
      member.family->gates(netlist, member.parameter, netlist.first(), netlist.second());
  return table_of(format,
                  gates::with_signs(netlist, format.is_signed(Operand::first),
                                    format.is_signed(Operand::second), 0),
                  member.name());
}

// `text` is what follows the family's name and its colon, in lower case.
std::optional<Builtin> parse_member(const Family& family, std::string_view text) {
  Builtin member{&family};
  if (family.most_parameter > 0) {
    const size_t colon = text.rfind(':');
    if (colon == text.npos) return std::nullopt;
    member.parameter = parse_number<int>(text.substr(colon + 1)).value_or(-1);
    if (member.parameter < family.least_parameter) return std::nullopt;
    text = text.substr(0, colon);
  }
  if (family.operands == fractions) {
    const int bits = parse_number<int>(text).value_or(0);
    member.format = {TableKind::mantissa, {bits, bits}};
    return bits >= 1 && bits <= most_bits(family) ? std::optional(member) : std::nullopt;
  }
  const auto format = parse_integers(std::string(text));
  // DRUM rounds the lowest signed operand up, and beside an unsigned one the product would not fit.
  if (!format || (family.entry == drum && has_mixed_signs(*format)) ||
      member.parameter > (format->is_wide() ? family.most_wide_parameter : family.most_parameter))
    return std::nullopt;
  member.format = *format;
  return member;
}

}  // namespace

const std::vector<Family>& families() {
  constexpr CircuitKind kNoFormula = CircuitKind::mantissa_table;
  static const std::vector<Family> all = {
      {"trunc", fractions, "the exact product, truncated to M bits", "",
       from_rule<rules::TruncCircuit>, CircuitKind::trunc_formula, 0, 0, gates::trunc_entry},
      {"mitchell", fractions, "adds the fractions, as logarithms", "Mitchell (1962)",
       from_rule<rules::MitchellCircuit>, CircuitKind::mitchell_formula, 0, 0,
       gates::mitchell_entry},
      {"mbm", fractions, "Mitchell's, with most of its bias removed", "Saadat et al. (2018)", mbm},
      {"lmul", fractions, "L-Mul's equation, 1 + x + y + 2^-l(M)", "Luo and Sun (2024)", lmul},
      {"lmul_adder", fractions, "L-Mul as one adder that carries into the exponent",
       "Luo and Sun (2024)", lmul_adder},
      {"exact", integers, "the exact product", "", exact_integer, kNoFormula, 0, 0,
       gates::array_product},
      {"truncpp", integers, "drops the K lowest columns of partial products", "",
       truncated_partial_products, kNoFormula, 1, 2 * kMaxIntegerBits - 2, gates::array_product,
       2 * kMaxNetlistBits - 2},
      {"mitchell", integers, "adds the operands' logarithms", "Mitchell (1962)", mitchell_integer,
       kNoFormula, 0, 0, gates::mitchell_product},
      {"drum", integers, "multiplies each operand's K leading bits", "Hashemi et al. (2015)", drum,
       kNoFormula, 3, kMaxIntegerBits, gates::drum_product, kMaxNetlistBits},
  };
  return all;
}

std::string Family::pattern() const {
  return name + (operands == fractions ? ":M" : ":T") + (most_parameter > 0 ? ":K" : "");
}

std::string Family::limits() const {
  if (operands == fractions) return fmt::format("M = 1..{}", most_bits(*this));
  return fmt::format("T = u8, s8x4, {}s16, ...", entry == drum ? "" : "u8xs8, ") +
         (most_parameter > 0 ? fmt::format("; K = {}..{} ({} past 8x8)", least_parameter,
                                           most_parameter, most_wide_parameter)
                             : "");
}

std::string Family::example() const {
  return name + (operands == fractions ? ":7" : ":u8") + (most_parameter > 0 ? ":4" : "");
}

std::string Builtin::name() const {
  const Widths bits = format.bits;
  const auto letter = [&](Operand side) {
    return format.is_mantissa() ? "" : format.is_signed(side) ? "s" : "u";
  };
  std::string name = fmt::format("{}:{}{}", family->name, letter(Operand::first), bits.first);
  if (has_mixed_signs(format) || bits.first != bits.second)
    name +=
        fmt::format("x{}{}", has_mixed_signs(format) ? letter(Operand::second) : "", bits.second);
  return family->most_parameter > 0 ? fmt::format("{}:{}", name, parameter) : name;
}

Table Builtin::table() const {
  Table made = format.is_wide() ? wide_table(*this) : tabulate(format, [&](int a, int b) {
    const int32_t magnitude = family->entry(format.bits.first, parameter, std::abs(a), std::abs(b));
    return (a < 0) == (b < 0) ? magnitude : -magnitude;
  });
  made.name = name();
  made.origin = "built in";
  return made;
}

// No table's content starts with this word, so the hash can't be a table's.
std::string Builtin::formula_sha256() const { return sha256({"formula ", name(), "\n"}); }

std::optional<Builtin> formula_with_gates(const Table& table) {
  for (const Family& family : families())
    if (const Builtin member{&family, table.format};
        member.is_formula() && family.formula != CircuitKind::mantissa_table &&
        *member.table().netlist == *table.netlist)
      return member;
  return std::nullopt;
}

std::optional<Builtin> parse_builtin(const std::string& name) {
  const std::string lower = lower_case(name);
  std::vector<std::string> forms;
  for (const Family& family : families()) {
    if (!lower.starts_with(family.name + ":")) continue;
    if (auto member = parse_member(family, lower.substr(family.name.size() + 1))) return member;
    forms.push_back(
        fmt::format("{} with {}, such as {}", family.pattern(), family.limits(), family.example()));
  }
  if (!forms.empty()) reject("multiplier {}: write {}", in_quotes(name), join(forms, "; or "));
  return std::nullopt;
}

std::string suggest_builtin(const std::string& typed) {
  const size_t digit = typed.find_first_of("0123456789");
  const std::string width = digit == typed.npos ? "7" : typed.substr(digit, 2);
  std::vector<std::string> names = {"exact"};
  for (const Family& family : families()) {
    if (lower_case(typed) == family.name)
      return fmt::format("did you mean '{}'?", family.example());
    names.push_back(family.operands == fractions ? family.name + ":" + width : family.example());
  }
  return suggest(typed, names);
}

}  // namespace approxnn
