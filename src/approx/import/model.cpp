#include "approx/import/model.hpp"

#include <algorithm>
#include <bit>

#include "approx/import/dump.hpp"
#include "approx/import/float_model.hpp"
#include "approx/import/sign_magnitude.hpp"
#include "approx/import/wide_model.hpp"
#include "core/message.hpp"
#include "core/rules/philox.hpp"

namespace approxnn {
namespace {

double shown(const CircuitModel& model, uint32_t operand) {
  return model.is_float ? std::bit_cast<float>(operand) : static_cast<double>(operand);
}

Table from_integer_model(const CircuitModel& model, Widths bits, ImportRequest request) {
  if (request.clamp)
    reject("{}: --clamp is only for --significand and circuits that multiply floats", model.where);
  request.sign_magnitude |= model.has_sign_ports;
  const TableFormat format{model.kind, bits, request.reading.words.value_or(WordFormats{})};
  const int widest = std::max(bits.first, bits.second);
  if (format.is_integer() &&
      widest > (request.sign_magnitude ? kMaxTabulatedBits : kMaxIntegerBits))
    return wide_table(model, request);
  if (format.is_mantissa() && format.is_wide()) return wide_fraction_table(model, request);
  if (format.kind == TableKind::adder && model.result_bits <= std::min(widest, kMaxIntegerBits))
    reject("{}: its result has no carry, which an accumulator needs", model.where);
  if (format.kind == TableKind::adder && widest > kMaxIntegerBits && bits.first == bits.second) {
    request.reading.bits.reset();
    return from_integer_model(low_end_of_adder(model, request), {kMaxIntegerBits, kMaxIntegerBits},
                              request);
  }
  if (format.kind == TableKind::word && model.gates && model.result_bits != format.entry_bits())
    reject("{}: its result has {} bits, unlike {}; give --format all three, as in e4m3,e4m3,fp16",
           model.where, model.result_bits, format.words.result.name());
  require_supported(format, model.where);
  Dump dump{model.where, {}, bits, Order::twos, model.result_bits, {.kind = model.kind}};
  dump.values_by_radix[10] = run_stateless(model, all_pairs(bits));
  Table table = table_from_source(std::move(dump), request);
  if (model.gates && !request.sign_magnitude)
    table.logic = std::make_shared<Netlist>(gates_for(table.format, model, request));
  if (model.gates && request.sign_magnitude) table.logic = with_converters(*model.gates, table);
  return table;
}

}  // namespace

Netlist gates_for(const TableFormat& format, const CircuitModel& model,
                  const ImportRequest& request) {
  Netlist gates = *model.gates;
  gates.is_signed = format.is_signed();
  gates.outputs.insert(gates.outputs.begin(), request.shift.value_or(0), 0);
  gates.outputs.resize(format.entry_bits(), gates.is_signed ? Signal{gates.outputs.back()} : 0);
  return gates;
}

std::vector<int64_t> run_stateless(const CircuitModel& model, std::vector<Operands> pairs) {
  const size_t count = pairs.size();
  const int probes = static_cast<int>(std::min<size_t>(count, 2048));
  const auto repeated = [&](int probe) { return rules::RandomStream{1, 0}.below(probe, count); };
  for (int probe = 0; probe < probes; ++probe) pairs.push_back(pairs[repeated(probe)]);
  std::vector<int64_t> results = model.run(pairs);
  for (int probe = 0; probe < probes; ++probe)
    if (const size_t i = repeated(probe); results[count + probe] != results[i])
      reject(
          "{}: f({}, {}) changes from one time to the next; a table needs a circuit with no latch, "
          "state or randomness",
          model.where, shown(model, pairs[i].first), shown(model, pairs[i].second));
  results.resize(count);
  return results;
}

std::vector<Operands> all_pairs(Widths bits, uint32_t base, int shift) {
  std::vector<Operands> pairs;
  for (uint32_t first = 0; first < 1U << bits.first; ++first)
    for (uint32_t second = 0; second < 1U << bits.second; ++second)
      pairs.push_back({base | first << shift, base | second << shift});
  return pairs;
}

std::vector<Operands> trial_pairs(Widths bits) {
  if (bits.first + bits.second <= 2 * kMaxIntegerBits) return all_pairs(bits);
  std::vector<Operands> pairs(1 << 2 * kMaxIntegerBits);
  // Half are uniform. The others start with a run of zeros or ones, which may fill them.
  const auto draw = [](uint32_t word, uint32_t shape, int width) {
    if ((shape & 1) != 0) word = static_cast<int32_t>(word) >> shape / 4 % 32;
    word = (shape & 3) == 3 ? word << shape / 128 % 32 : word;
    return word >> (32 - width);
  };
  for (size_t i = 0; i < pairs.size(); ++i) {
    const rules::PhiloxBlock words = rules::RandomStream{1, 4}.block(i);
    pairs[i] = {draw(words.w0, words.w2, bits.first), draw(words.w1, words.w3, bits.second)};
  }
  return pairs;
}

std::vector<Operands> some_trial_pairs(Widths bits, size_t most) {
  const std::vector<Operands> all = trial_pairs(bits);
  std::vector<Operands> pairs(std::min(all.size(), most));
  for (size_t i = 0; i < pairs.size(); ++i)
    pairs[i] = all[i * 40503 % all.size()];  // an odd stride
  return pairs;
}

Table table_from_model(const CircuitModel& model, const ImportRequest& request) {
  Table table = model.is_float || !model.bits ? from_float_model(model, request)
                : request.significand         ? from_significand_model(model, request)
                                              : from_integer_model(model, *model.bits, request);
  if (table.netlist && model.may_be_unknown)
    request.warn(model.where +
                 ": an x may reach its result for operands that were not tried, and counts as 0");
  return table;
}

Table significand_table(const Table& circuit, const ImportRequest& request) {
  CircuitModel model{.where = request.files[0],
                     .kind = circuit.format.kind,
                     .bits = circuit.format.bits,
                     .gates = circuit.netlist};
  model.run = [&](const std::vector<Operands>& pairs) {
    std::vector<int> firsts(pairs.size()), seconds(pairs.size());
    std::ranges::transform(pairs, firsts.begin(), &Operands::first);
    std::ranges::transform(pairs, seconds.begin(), &Operands::second);
    return circuit.at(firsts, seconds);
  };
  ImportRequest already_shifted = request;
  already_shifted.shift.reset();
  return from_significand_model(model, already_shifted);
}

}  // namespace approxnn
