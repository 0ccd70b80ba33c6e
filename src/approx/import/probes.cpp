#include "approx/import/probes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "approx/import/names.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "core/rules/philox.hpp"

namespace approxnn {
namespace {

// An operand whose bits count up to here has no width of its own, as in `return a * b`.
constexpr int kAnyWidth = 25;

struct Reach {
  Widths bits{1, 1};  // up to the highest bit that changes a result
  bool has_wide_results = false, is_exact_within = true, is_exact_beyond = true, has_failed = false;
};

// Flips one bit at a time, from the lowest up, in operands that are no wider than it or `table`.
Reach reach_of(const CircuitModel& model, Widths table, const IntegerTypes& types, bool is_given) {
  Reach reach;
  const int narrower = std::min(table.first, table.second);
  for (int width = is_given ? narrower : 1; width <= kAnyWidth; ++width) {
    const auto cut = [&](uint32_t word, int Widths::*operand) {
      const int unused = 32 - std::clamp(width, table.*operand, types.argument_bits.*operand);
      word <<= unused;
      const bool is_signed =
          operand == &Widths::first ? types.is_first_signed : types.is_second_signed;
      return is_signed ? static_cast<int32_t>(word) >> unused : word >> unused;
    };
    const uint32_t bit = 1U << (width - 1);
    std::vector<Operands> pairs;
    for (int i = 0; i < 128; ++i) {
      const rules::PhiloxBlock words = rules::RandomStream{1, 3}.block(i);
      for (const auto [a, b] : {Operands{0, 0}, {bit, 0}, {0, bit}})
        pairs.push_back({cut(words.w0 ^ a, &Widths::first), cut(words.w1 ^ b, &Widths::second)});
    }
    const bool is_within = width <= narrower;
    std::vector<int64_t> results;
    try {
      results = model.run(pairs);
    } catch (const ProgramFailure&) {
      if (is_within) throw;
      reach.has_failed = true;
      break;  // a model may assert that its operands are in range, or index an array with them
    }
    for (size_t i = 0; i < pairs.size(); i += 3) {
      if (results[i] != results[i + 1]) reach.bits.first = width;
      if (results[i] != results[i + 2]) reach.bits.second = width;
      reach.has_wide_results |=
          std::abs(static_cast<double>(results[i])) >= std::ldexp(1, table.first + table.second);
      if (width <= 15)
        (is_within ? reach.is_exact_within : reach.is_exact_beyond) &=
            results[i] == static_cast<int32_t>(pairs[i].first * pairs[i].second);
    }
  }
  return reach;
}

// The first number in a name, such as the 16 of mul16s_HDG, unless it counts versions.
struct NamedWidth {
  int bits = 0;
  bool is_certain = false;  // unlike the 8 of drum8, which may be a setting
};

NamedWidth width_in(const std::string& name) {
  std::string last;
  for (const std::string& word : words_of(name)) {
    const auto number = parse_number<int>(word);
    if (number && !has_any_word(last, "v ver version rev design"))
      return {*number, last.find("mul") != last.npos};
    last = word;
  }
  return {};
}

uint32_t from_float32(uint32_t bits, const NumberFormat& format) {
  const uint32_t size = (bits & 0x7FFFFFFF) - (static_cast<uint32_t>(127 - format.bias()) << 23);
  return bits >> 31 << (format.bits - 1) | size >> (23 - format.fraction_bits());
}

// From a circuit of whole floats to one of the top `bits` bits of their fractions.
Netlist on_fractions(const Netlist& floats, const NumberFormat& format, int bits) {
  Netlist made{bits, bits};
  const auto in_one_to_two = [&](Bus word) {
    word.insert(word.begin(), format.fraction_bits() - bits, 0);
    word.insert(word.end(), format.exponent_bits - 1, 1);
    word.resize(format.bits);
    return word;
  };
  const Bus result = made.add(floats, in_one_to_two(made.first()), in_one_to_two(made.second()));
  const auto exponent = result.begin() + format.fraction_bits();
  made.outputs.assign(exponent - bits, exponent);
  made.outputs.push_back(exponent[format.exponent_bits - 1]);  // set from 2 up
  return made;
}

constexpr std::pair<const char*, NumberFormat> kFloatFormats[] = {{"float32", {32, 8}},
                                                                  {"bfloat16", {16, 8}},
                                                                  {"float16", {16, 5}},
                                                                  {"FP8 E4M3", {8, 4}},
                                                                  {"FP8 E5M2", {8, 5}}};

}  // namespace

Widths probe_widths(CircuitModel& model, const CCall& function, const IntegerTypes& types,
                    const ImportRequest& request) {
  const bool is_given = request.reading.bits.has_value();
  const Widths table = request.reading.bits.value_or(Widths{kMaxIntegerBits, kMaxIntegerBits});
  if (std::max(table.first, table.second) >= kAnyWidth) return table;
  const Reach reach = reach_of(model, table, types, is_given);
  const std::string stem = lower_case(Path(model.file).stem().string());
  const auto [named, is_certain] =
      width_in(function.name + " " + stem.substr(std::min(stem.find("mul"), stem.size())));
  // A narrow model that doesn't mask its operands reacts to their high bits too. It takes a mask,
  // the name, a result type that is made for such operands, or errors that begin only above the
  // table to show a wide one.
  const bool is_made_wide =
      !is_given && !(is_certain && named == kMaxIntegerBits) &&
      (types.result_bits >= types.argument_bits.first + types.argument_bits.second ||
       (reach.bits == Widths{kAnyWidth, kAnyWidth} && reach.is_exact_within &&
        !reach.is_exact_beyond));
  const auto is_wider = [&](int Widths::*operand) {
    const int used = reach.bits.*operand;
    if (used <= table.*operand) return false;
    if (named > std::max(table.*operand, kMaxIntegerBits) && named <= 32) return true;
    const bool is_masked = used < std::min(types.argument_bits.*operand, kAnyWidth);
    return reach.has_wide_results && (is_masked || is_made_wide);
  };
  if (is_wider(&Widths::first) || is_wider(&Widths::second)) {
    if (!is_given && !reach.has_failed &&
        std::max(reach.bits.first, reach.bits.second) <= kMaxTabulatedBits) {
      // A coarse circuit may ignore its top bits, which its name still counts.
      const bool goes_by_name = is_certain && named <= kMaxTabulatedBits &&
                                named >= std::max(reach.bits.first, reach.bits.second) &&
                                std::min(reach.bits.first, reach.bits.second) > kMaxIntegerBits;
      const Widths whole = goes_by_name ? Widths{named, named} : reach.bits;
      request.inform(fmt::format("{}: read as --bits {}", model.where, to_string(whole)));
      return whole;
    }
    const bool is_unbounded = std::max(reach.bits.first, reach.bits.second) == kAnyWidth;
    const std::string finding = fmt::format(
        "{}: it takes operands of {} bits, so a table of {} holds only a corner of it", model.where,
        is_unbounded ? "25 or more" : to_string(reach.bits), to_string(table));
    if (!is_given)
      reject(
          "{}. A function is tabulated up to 12x12: give its widths with --bits. A wider circuit "
          "is imported from its Verilog, VHDL or BLIF",
          finding);
    request.warn(finding + ", whose errors and costs are not the whole circuit's");
  }
  // The real circuit may be a macro, a lambda or a function that was taken for no multiplier.
  if (reach.is_exact_within && function.may_be_helper)
    request.warn(model.where +
                 ": seems exact, and the file holds more than this function; if the circuit is "
                 "another, name it with --function, or wrap it in a function of two numbers");
  if (is_given) return table;
  const Widths used{std::min(reach.bits.first, table.first),
                    std::min(reach.bits.second, table.second)};
  if (used != table)
    reject(
        "{0}: no more than the low {1} bits of the operands count; give their true widths, such as "
        "--bits {1}",
        model.where, to_string(used));
  request.inform(fmt::format("{}: read as --bits {}{}", model.where, to_string(table),
                             reach.bits == table ? "" : ", though it takes wider operands too"));
  if (reach.bits != table) model.where += ", assumed to be " + to_string(table);
  return table;
}

bool read_as_floats(CircuitModel& model, int width, const ImportRequest& request,
                    const std::optional<NumberFormat>& declared) {
  std::vector<std::pair<std::string, NumberFormat>> formats(std::begin(kFloatFormats),
                                                            std::end(kFloatFormats));
  if (declared) formats = {{declared->name(), *declared}};
  for (const auto& [name, format] : formats) {
    if (format.bits != width || format.exponent_bits > 8 || format.fraction_bits() > 23) continue;
    const auto run = [format = format, run_words = model.run](std::vector<Operands> pairs) {
      for (Operands& pair : pairs)
        pair = {from_float32(pair.first, format), from_float32(pair.second, format)};
      std::vector<int64_t> results = run_words(pairs);
      for (int64_t& result : results)
        result =
            std::bit_cast<int64_t>(double{format.value_of(result & ((1LL << format.bits) - 1))});
      return results;
    };
    // With another format's bias, the product is off by a factor of 4/3 or more.
    const uint32_t one = std::bit_cast<uint32_t>(1.0F), two = std::bit_cast<uint32_t>(2.0F);
    const std::vector<int64_t> results = run({{one, one}, {two, two}});
    const auto is_near = [&](int i, double product) {
      const double ratio = std::bit_cast<double>(results[i]) / product;
      return ratio > 0.8 && ratio < 1.6;
    };
    if (!is_near(0, 1) || !is_near(1, 4)) continue;
    if (request.reading.bits.value_or(Widths{}).first > format.fraction_bits())
      reject("{}: {} has {} bits of fraction, fewer than --bits", model.where, name,
             format.fraction_bits());
    request.inform(fmt::format("{}: its operands are read as {}", model.where, name));
    model.is_float = true;
    model.exponent_bias = format.bias();
    model.bits = request.reading.bits;
    if (declared && !model.bits)
      model.bits = Widths{format.fraction_bits(), format.fraction_bits()};
    model.run = run;
    if (model.gates && model.bits)
      model.gates =
          std::make_shared<Netlist>(on_fractions(*model.gates, format, model.bits->first));
    return true;
  }
  return false;
}

}  // namespace approxnn
