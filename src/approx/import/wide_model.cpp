#include "approx/import/wide_model.hpp"

#include <algorithm>
#include <bit>

#include "approx/import/dump.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// The circuit on its operands' top 8 bits is judged as any 8x8 one is.
TableKind judged_kind(const CircuitModel& model, Widths bits, const ImportRequest& request) {
  const Widths top{std::min(bits.first, kMaxIntegerBits), std::min(bits.second, kMaxIntegerBits)};
  const int first_lost = bits.first - top.first, second_lost = bits.second - top.second;
  std::vector<Operands> pairs = all_pairs(top);
  for (auto& [first, second] : pairs) first <<= first_lost, second <<= second_lost;
  const int shift = request.shift.value_or(0), kept = top.first + top.second;
  Dump dump{model.where + ", on its operands' top bits", {}, top, Order::twos, kept, {model.kind}};
  for (const int64_t result : model.run(pairs))
    dump.values_by_radix[10].push_back(result << shift >> (first_lost + second_lost) &
                                       ((1 << kept) - 1));
  ImportRequest of_top = request;
  of_top.reading.bits.reset();
  if (shift > 0) of_top.shift.reset();
  return table_from_source(std::move(dump), of_top).format.kind;
}

std::vector<int64_t> entries_for(const std::vector<Operands>& pairs, const CircuitModel& model,
                                 const TableFormat& format, int shift) {
  std::vector<int64_t> values = run_stateless(model, pairs);
  for (size_t i = 0; i < pairs.size(); ++i) {
    int64_t& value = values[i];
    // A signed result may be a word of its port's width, or of a C type's.
    for (const int word : {model.result_bits, 16, 32})
      if (format.is_signed() && word >= model.result_bits && word < 64 && value >> word == 0) {
        value = sign_extended(value, word);
        break;
      }
    value <<= shift;
    if (value < format.lowest_entry() || value > format.highest_entry())
      reject("{}: f({}, {}) = {}, but {} circuits give {} to {}", model.where, pairs[i].first,
             pairs[i].second, value, to_string(format), format.lowest_entry(),
             format.highest_entry());
  }
  return values;
}

}  // namespace

CircuitModel low_end_of_adder(const CircuitModel& model, const ImportRequest& request) {
  constexpr uint32_t kLow = (1U << kMaxIntegerBits) - 1;
  const std::vector<Operands> pairs = trial_pairs(model.bits.value_or(Widths{}));
  std::vector<Operands> lows = pairs;
  for (auto& [first, second] : lows) first &= kLow, second &= kLow;
  const std::vector<int64_t> sums = model.run(pairs), low_sums = model.run(lows);
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto [first, second] = pairs[i];
    const int64_t wanted = low_sums[i] + (first & ~kLow) + (second & ~kLow);
    if (std::countr_zero<uint64_t>(sums[i] - wanted) < model.result_bits)
      reject(
          "{}: f({}, {}) = {}, so it is not exact above its lowest {} bits, and an adder's table "
          "holds only those",
          model.where, first, second, sums[i], kMaxIntegerBits);
  }
  request.inform(fmt::format("{}: it is exact above its lowest {} bits, which make the table",
                             model.where, kMaxIntegerBits));
  return {.where = model.where,
          .kind = model.kind,
          .result_bits = kMaxIntegerBits + 1,
          .run = model.run};
}

Table wide_fraction_table(const CircuitModel& model, const ImportRequest& request) {
  const TableFormat format{TableKind::mantissa, model.bits.value_or(Widths{})};
  if (!model.gates)
    reject("{}: past {} bits of fraction, a circuit must be Verilog, VHDL or BLIF that Yosys reads",
           model.where, kMaxTableBits);
  if (model.result_bits != format.entry_bits() || request.shift.value_or(0) != 0)
    reject("{}: its result has {} bits, where a carry and a fraction have {}", model.where,
           model.result_bits, format.entry_bits());
  // The fractions' top bits are judged as a table of that width is.
  constexpr int kTop = 7;
  const int lost = format.bits.first - kTop;
  Dump dump{model.where + ", on its operands' top bits",
            {},
            Widths{kTop, kTop},
            Order::twos,
            kTop + 1,
            {format.kind}};
  for (const int64_t result : run_stateless(model, all_pairs({kTop, kTop}, 0, lost)))
    dump.values_by_radix[10].push_back(result >> lost);
  ImportRequest of_top = request;
  of_top.reading.bits.reset();
  table_from_source(std::move(dump), of_top);
  return table_of(format, gates_for(format, model, request), model.where);
}

Table wide_table(const CircuitModel& model, const ImportRequest& request) {
  TableFormat format{model.kind, model.bits.value_or(Widths{})};
  const int shift = request.shift.value_or(0), lacking = format.entry_bits() - model.result_bits;
  if (!format.is_wide())
    reject("{}: it is {}, and integer circuits have up to {} bits in each operand", model.where,
           to_string(format), kMaxNetlistBits);
  if (!model.gates && !format.is_supported())
    reject("{}: it is {}; past {}x{}, a circuit must be Verilog, VHDL or BLIF that Yosys reads",
           model.where, to_string(format), kMaxTabulatedBits, kMaxTabulatedBits);
  if (request.sign_magnitude)
    reject("{}: sign-magnitude operands have up to {} bits", model.where, kMaxTabulatedBits);
  if (lacking > 1 && !request.shift)
    reject(
        "{}: its result has {} bits, where a product has {}. Add --shift {} if it drops the low "
        "bits, or --shift 0 to take it as it is",
        model.where, model.result_bits, format.entry_bits(), lacking);
  format.kind = judged_kind(model, format.bits, request);
  if (model.gates) {
    entries_for(trial_pairs(format.bits), model, format, shift);
    return table_of(format, gates_for(format, model, request), model.where);
  }
  Table table{format};
  std::vector<Operands> pairs(std::min(format.size(), 1 << 20));
  for (int index = 0; index < format.size();) {
    for (Operands& pair : pairs) {
      pair = {static_cast<uint32_t>(format.first_at(index) & (format.rows() - 1)),
              static_cast<uint32_t>(format.second_at(index) & (format.columns() - 1))};
      ++index;
    }
    for (const int64_t value : entries_for(pairs, model, format, shift))
      table.entries.push_back(static_cast<int32_t>(value));
  }
  return table;
}

}  // namespace approxnn
