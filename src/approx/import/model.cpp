#include "approx/import/model.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "approx/analysis/metrics.hpp"
#include "approx/import/dump.hpp"
#include "core/message.hpp"
#include "core/rules/philox.hpp"

namespace approxnn {
namespace {

constexpr uint32_t kOne = 0x3F800000;
constexpr int kFractionWidth = 23;
constexpr int kProbes = 2048;

double shown(const CircuitModel& model, uint32_t operand) {
  return model.is_float ? std::bit_cast<float>(operand) : static_cast<double>(operand);
}

// Runs some pairs a second time, in another order: no table stands for a circuit with a memory.
std::vector<int64_t> run_stateless(const CircuitModel& model, std::vector<Operands> pairs) {
  const size_t count = pairs.size();
  const auto repeated = [&](int probe) { return rules::RandomStream{1, 0}.below(probe, count); };
  for (int probe = 0; probe < kProbes; ++probe) pairs.push_back(pairs[repeated(probe)]);
  std::vector<int64_t> results = model.run(pairs);
  for (int probe = 0; probe < kProbes; ++probe)
    if (const size_t i = repeated(probe); results[count + probe] != results[i])
      reject(
          "{}: f({}, {}) changes from one time to the next; a table needs a circuit with no latch, "
          "state or randomness",
          model.where, shown(model, pairs[i].first), shown(model, pairs[i].second));
  results.resize(count);
  return results;
}

// Every pair of `bits`-bit patterns, shifted left and laid over `base`, row by row.
std::vector<Operands> all_pairs(Widths bits, uint32_t base = 0, int shift = 0) {
  std::vector<Operands> pairs;
  for (uint32_t first = 0; first < 1U << bits.first; ++first)
    for (uint32_t second = 0; second < 1U << bits.second; ++second)
      pairs.push_back({base | first << shift, base | second << shift});
  return pairs;
}

// `product_at` gives the product of the significands at each index of the table.
Table from_significands(const std::string& where, int bits, const ImportRequest& request,
                        const std::function<double(int)>& product_at) {
  const TableFormat format{TableKind::mantissa, {bits, bits}};
  int below = 0, above = 0;
  std::string example;
  Table table = tabulate(format, [&](int first, int second) {
    const double product = product_at(format.index_of(first, second));
    if (product >= 1 && product < 4)
      return static_cast<int>((product < 2 ? product - 1 : product / 2) * format.rows());
    const double a = operand_value(format, first), b = operand_value(format, second);
    if (std::isnan(product)) reject("{}: {} x {} gives NaN", where, a, b);
    if (example.empty()) example = fmt::format("{} x {} = {}", a, b, product);
    ++(product < 1 ? below : above);
    return product < 1 ? 0 : static_cast<int>(format.highest_entry());
  });
  if (below + above == 0) return table;
  const std::string finding = fmt::format(
      "{}: {} of {} products of significands are outside [1, 4): {} below and {} above, such as {}",
      where, with_commas(below + above), with_commas(format.size()), with_commas(below),
      with_commas(above), example);
  if (10 * (below + above) > 9 * format.size())
    reject(
        "{}. Clamped, they would say nothing of the circuit; is it signed, or does its result "
        "need a --shift?",
        finding);
  if (!request.clamp)
    reject("{}. A mantissa table can't hold them; --clamp moves them in", finding);
  request.warn(finding + ". They were clamped");
  return table;
}

int significand_bits(const std::string& where, TableKind kind, Widths bits) {
  if (kind != TableKind::unsigned_integer || bits.first != bits.second || bits.first < 2 ||
      bits.first > kMaxTableBits + 1)
    reject(
        "{}: --significand needs an unsigned circuit from 2x2 to {}x{} with equal widths, not {}",
        where, kMaxTableBits + 1, kMaxTableBits + 1, to_string(TableFormat{kind, bits}));
  return bits.first - 1;
}

Table from_integer_model(const CircuitModel& model, Widths bits, const ImportRequest& request) {
  if (request.significand) {
    const int fraction = significand_bits(model.where, model.kind, bits);
    const auto products = run_stateless(model, all_pairs({fraction, fraction}, 1U << fraction));
    return from_significands(model.where, fraction, request, [&](int i) {
      return std::ldexp(products[i], request.shift.value_or(0) - 2 * fraction);
    });
  }
  if (request.clamp)
    reject("{}: --clamp is only for --significand and circuits that multiply floats", model.where);
  require_supported({model.kind, bits}, model.where);
  Dump dump{model.where, {}, bits, Order::twos, model.result_bits, {.kind = model.kind}};
  dump.values_by_radix[10] = run_stateless(model, all_pairs(bits));
  return table_from_source(std::move(dump), request);
}

uint32_t low_bits(int kept) { return (1U << (kFractionWidth - kept)) - 1; }

// Operands in [1, 2) with `bits` random bits of fraction.
std::vector<Operands> random_pairs(int bits) {
  std::vector<Operands> pairs;
  for (int i = 0; i < kProbes; ++i) {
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
  std::string finding = "it uses more than any table holds";
  for (int bits = kMaxTableBits; bits >= 1; --bits) {
    const auto fits = [&](int64_t result) {
      return std::countr_zero<uint64_t>(result) >= 52 - bits;
    };
    if (std::ranges::all_of(full, fits) && model.run(random_pairs(bits)) == full)
      finding = fmt::format("its products need at least --bits {}", bits);
  }
  reject("{}: say with --bits how many bits of fraction it keeps (1 to {}); {}", model.where,
         kMaxTableBits, finding);
}

// A table drops low bits, and takes signs and exponents for granted. Does the model too?
void probe_float_model(const CircuitModel& model, int bits, const ImportRequest& request) {
  const std::vector<Operands> plain = random_pairs(bits);
  const std::vector<int64_t> plain_results = model.run(plain);
  const auto probe = [&](const std::string& what, const auto& vary) {
    std::vector<Operands> pairs;
    for (int i = 0; i < kProbes; ++i) {
      const rules::PhiloxBlock words = rules::RandomStream{1, 2}.block(i);
      pairs.push_back({vary(plain[i].first, words.w0), vary(plain[i].second, words.w1)});
    }
    const std::vector<int64_t> results = model.run(pairs);
    const auto scale = [&](uint32_t operand) { return shown(model, operand & ~low_bits(0)); };
    int misses = 0;
    std::string example;
    for (int i = 0; i < kProbes; ++i) {
      const auto [first, second] = pairs[i];
      const double got = std::bit_cast<double>(results[i]);
      const double wanted =
          truncated(std::bit_cast<double>(plain_results[i]), bits) * scale(first) * scale(second);
      if (truncated(got, bits) != wanted && misses++ == 0)
        example = fmt::format("{:.9g} x {:.9g} is {:.9g}, and the table gives {:.9g}",
                              shown(model, first), shown(model, second), got, wanted);
    }
    if (misses > 0)
      request.warn(fmt::format("{}: a table can't reproduce it with {}: {} of {} probes differ. {}",
                               model.where, what, with_commas(misses), with_commas(kProbes),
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

Table from_float_model(const CircuitModel& model, const ImportRequest& request) {
  if (model.kind != TableKind::mantissa || request.significand || request.shift)
    reject("{}: a function of floats gives a mantissa table; leave out {}", model.where,
           request.significand ? "--significand"
           : request.shift     ? "--shift"
                               : "--kind");
  if (!model.bits) ask_for_width(model);
  require_supported({model.kind, *model.bits}, model.where);
  const int bits = model.bits->first;
  const auto products = run_stateless(model, all_pairs({bits, bits}, kOne, kFractionWidth - bits));
  const auto product_at = [&](int i) { return std::bit_cast<double>(products[i]); };
  Table table = from_significands(model.where, bits, request, product_at);
  int64_t longer = 0;
  for (int i = 0; i < table.format.size(); ++i)
    longer += truncated(product_at(i), bits) != product_at(i);
  if (longer > 0)
    request.warn(fmt::format(
        "{}: {} of {} results have more than {} bits of fraction; the table drops their low bits",
        model.where, with_commas(longer), with_commas(table.format.size()), bits));
  probe_float_model(model, bits, request);
  return table;
}

}  // namespace

Table table_from_model(const CircuitModel& model, const ImportRequest& request) {
  if (model.is_float || !model.bits) return from_float_model(model, request);
  return from_integer_model(model, *model.bits, request);
}

Table significand_table(const Table& circuit, const ImportRequest& request) {
  const std::string& where = request.files[0];
  const int bits = significand_bits(where, circuit.format.kind, circuit.format.bits);
  const int one = 1 << bits;
  return from_significands(where, bits, request, [&](int i) {
    return std::ldexp(circuit.at(one + i / one, one + i % one), -2 * bits);
  });
}

}  // namespace approxnn
