#include "approx/import/float_model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "approx/analysis/metrics.hpp"
#include "core/message.hpp"
#include "core/rules/philox.hpp"

namespace approxnn {
namespace {

constexpr uint32_t kOne = 0x3F800000;
constexpr int kFractionWidth = 23;
constexpr int kFloatProbes = 2048;

double as_float(uint32_t operand) { return std::bit_cast<float>(operand); }

// The pairs of fractions to try: all that a table holds, or a sample for a netlist.
std::vector<Operands> fraction_pairs(const CircuitModel& model, int bits) {
  if (bits <= kMaxTableBits) return all_pairs({bits, bits});
  if (!model.gates || bits > kFractionWidth)
    reject(
        "{}: a mantissa table has up to {} bits of fraction, not {}. Verilog, VHDL or BLIF that "
        "Yosys reads may have up to {}",
        model.where, kMaxTableBits, bits, kFractionWidth);
  return trial_pairs({bits, bits});
}

// `products` are those of the significands with these `fractions`. `gates` may be null.
Table from_significands(const CircuitModel& model, int bits, const std::vector<Operands>& fractions,
                        const std::vector<double>& products,
                        const std::shared_ptr<const Netlist>& gates, const ImportRequest& request) {
  const std::string& where = model.where;
  const TableFormat format{TableKind::mantissa, {bits, bits}};
  Table table{.format = format, .logic = gates};
  int below = 0, above = 0;
  std::string example;
  for (size_t i = 0; i < products.size(); ++i) {
    const double product = std::clamp(products[i], 1.0, std::nextafter(4.0, 0));
    if (product != products[i]) {
      const double a = 1 + std::ldexp(fractions[i].first, -bits);
      const double b = 1 + std::ldexp(fractions[i].second, -bits);
      if (std::isnan(product)) reject("{}: {} x {} gives NaN", where, a, b);
      if (example.empty()) example = fmt::format("{} x {} = {}", a, b, products[i]);
      ++(products[i] < 1 ? below : above);
    }
    table.entries.push_back(
        static_cast<int>((product < 2 ? product - 1 : product / 2) * format.rows()));
  }
  if (format.is_wide()) table = table_of(format, *gates, where);
  if (below + above == 0) return table;
  const std::string finding = fmt::format(
      "{}: {} of {} products of significands are outside [1, 4): {} below and {} above, such as {}",
      where, with_commas(below + above), with_commas(std::ssize(products)), with_commas(below),
      with_commas(above), example);
  if (10 * (below + above) > 9 * std::ssize(products))
    reject(
        "{}. Clamped, they would say nothing of the circuit; is it signed, or does its result "
        "need a --shift?",
        finding);
  if (model.is_float && format.is_wide())
    reject("{}. Only a table, of up to --bits {}, can be clamped", finding, kMaxTableBits);
  if (!request.clamp)
    reject("{}. A mantissa table can't hold them; --clamp moves them in", finding);
  request.warn(finding + ". They were clamped");
  return table;
}

uint32_t low_bits(int kept) { return (1U << (kFractionWidth - kept)) - 1; }

// Operands in [1, 2) with `bits` random bits of fraction.
std::vector<Operands> random_pairs(int bits) {
  std::vector<Operands> pairs;
  for (int i = 0; i < kFloatProbes; ++i) {
    const rules::PhiloxBlock words = rules::RandomStream{1, 1}.block(i);
    pairs.push_back(
        {kOne | (words.w0 >> 9 & ~low_bits(bits)), kOne | (words.w1 >> 9 & ~low_bits(bits))});
  }
  return pairs;
}

double truncated(double value, int bits) {
  return std::bit_cast<double>(std::bit_cast<int64_t>(value) & -(int64_t{1} << (52 - bits)));
}

// The metrics depend on the width, so the narrowest table that fits is only a suggestion.
[[noreturn]] void ask_for_width(const CircuitModel& model) {
  const std::vector<int64_t> full = run_stateless(model, random_pairs(kFractionWidth));
  const int most = model.gates ? kFractionWidth : kMaxTableBits;
  std::string finding = "it uses more than that";
  for (int bits = most; bits >= 1; --bits) {
    const auto fits = [&](int64_t result) {
      return std::countr_zero<uint64_t>(result) >= 52 - bits;
    };
    if (std::ranges::all_of(full, fits) && model.run(random_pairs(bits)) == full)
      finding = fmt::format("its products need at least --bits {}", bits);
  }
  reject("{}: say with --bits how many bits of fraction it keeps (1 to {}); {}", model.where, most,
         finding);
}

// A table drops low bits, and takes signs and exponents for granted. Does the model too?
void probe_float_model(const CircuitModel& model, int bits, const ImportRequest& request) {
  const std::vector<Operands> plain = random_pairs(bits);
  const std::vector<int64_t> plain_results = model.run(plain);
  const auto probe = [&](const std::string& what, const auto& vary) {
    std::vector<Operands> pairs;
    for (int i = 0; i < kFloatProbes; ++i) {
      const rules::PhiloxBlock words = rules::RandomStream{1, 2}.block(i);
      pairs.push_back({vary(plain[i].first, words.w0), vary(plain[i].second, words.w1)});
    }
    const std::vector<int64_t> results = model.run(pairs);
    const auto scale = [&](uint32_t operand) { return as_float(operand & ~low_bits(0)); };
    int misses = 0;
    std::string example;
    for (int i = 0; i < kFloatProbes; ++i) {
      const auto [first, second] = pairs[i];
      const double got = std::bit_cast<double>(results[i]);
      const double wanted =
          truncated(std::bit_cast<double>(plain_results[i]), bits) * scale(first) * scale(second);
      if (truncated(got, bits) != wanted && misses++ == 0)
        example = fmt::format("{:.9g} x {:.9g} is {:.9g}, and the table gives {:.9g}",
                              as_float(first), as_float(second), got, wanted);
    }
    if (misses > 0)
      request.warn(fmt::format("{}: a table can't reproduce it with {}: {} of {} probes differ. {}",
                               model.where, what, with_commas(misses), with_commas(kFloatProbes),
                               example));
  };
  probe("other signs", [](uint32_t operand, uint32_t random) { return operand | random << 31; });
  // In float32 from 2^-62 to 2^62, so that no product overflows or underflows.
  const int most = model.exponent_bias / 2 - 1;
  probe("other exponents", [&](uint32_t operand, uint32_t random) {
    return operand + ((random % (2 * most + 1) - most) << kFractionWidth);
  });
  probe(fmt::format("low bits set below the top {} of the fraction", bits),
        [&](uint32_t operand, uint32_t random) { return operand | (random & low_bits(bits)); });
}

}  // namespace

Table from_float_model(const CircuitModel& model, const ImportRequest& request) {
  if (model.kind != TableKind::mantissa || request.significand || request.shift)
    reject("{}: a function of floats gives a mantissa table; leave out {}", model.where,
           request.significand ? "--significand"
           : request.shift     ? "--shift"
                               : "--kind");
  if (!model.bits) ask_for_width(model);
  const int bits = model.bits->first;
  if (bits != model.bits->second) require_supported({model.kind, *model.bits}, model.where);
  const std::vector<Operands> fractions = fraction_pairs(model, bits);
  std::vector<Operands> pairs = fractions;
  for (auto& [first, second] : pairs) {
    first = kOne | first << (kFractionWidth - bits);
    second = kOne | second << (kFractionWidth - bits);
  }
  std::vector<double> products;
  int64_t longer = 0;
  for (const int64_t result : run_stateless(model, std::move(pairs))) {
    products.push_back(std::bit_cast<double>(result));
    longer += truncated(products.back(), bits) != products.back();
  }
  Table table = from_significands(model, bits, fractions, products, model.gates, request);
  if (longer > 0)
    request.warn(fmt::format(
        "{}: {} of {} results have more than {} bits of fraction; the table drops their low bits",
        model.where, with_commas(longer), with_commas(std::ssize(products)), bits));
  probe_float_model(model, bits, request);
  return table;
}

Table from_significand_model(const CircuitModel& model, const ImportRequest& request) {
  const TableFormat format{model.kind, model.bits.value_or(Widths{})};
  const int bits = format.bits.first - 1, shift = request.shift.value_or(0);
  if (model.kind != TableKind::unsigned_integer || bits + 1 != format.bits.second || bits < 1)
    reject("{}: --significand needs an unsigned circuit from 2x2 up with equal widths, not {}",
           model.where, to_string(format));
  const std::vector<Operands> fractions = fraction_pairs(model, bits);
  std::vector<Operands> pairs = fractions;
  for (auto& [first, second] : pairs) first |= 1U << bits, second |= 1U << bits;
  std::vector<double> products;
  for (const int64_t result : run_stateless(model, std::move(pairs)))
    products.push_back(std::ldexp(result, shift - 2 * bits));
  const auto gates =
      model.gates ? std::make_shared<Netlist>(mantissa_netlist(*model.gates, shift)) : nullptr;
  return from_significands(model, bits, fractions, products, gates, request);
}

}  // namespace approxnn
