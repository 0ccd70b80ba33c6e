#include "approx/unit.hpp"

#include <algorithm>

#include "core/message.hpp"

namespace approxnn {
namespace {

struct TensorCore {
  const char* gpu;
  std::vector<const char*> formats;
  int block, kept_bits, result_bits;
};

std::vector<std::pair<std::string, Unit>> make_builtin_units() {
  std::vector<std::pair<std::string, Unit>> units;
  const auto add = [&](const std::string& name, const char* operands, Scaling scaling) -> Unit& {
    const NumberFormat format = NumberFormat::parse(operands, name);
    return units.emplace_back(name, Unit{.operands = {format, format}, .scaling = scaling}).second;
  };
  for (const char* format : {"fp32", "tf32", "bf16", "fp16"})
    add(fmt::format("exact:{}", format), format, Scaling::none);
  for (const char* format : {"e4m3", "e5m2", "e3m2", "e2m3", "e2m1"})
    add(fmt::format("exact:{}", format), format, Scaling::tensor);
  for (const auto& [bits, format] : {std::pair(8, "e4m3"), {6, "e2m3"}, {4, "e2m1"}})
    add(fmt::format("exact:mxfp{}", bits), format, Scaling::block);

  // As Khattak and Mikaitis measured them, and MMA-Sim.
  const TensorCore cores[] = {
      {"v100", {"fp16"}, 4, 23, 23},          {"a100", {"fp16", "bf16"}, 8, 24, 23},
      {"a100", {"tf32"}, 4, 24, 23},          {"ada", {"fp16", "bf16"}, 8, 24, 23},
      {"ada", {"tf32"}, 4, 24, 23},           {"ada", {"e4m3", "e5m2"}, 16, 13, 13},
      {"h100", {"fp16", "bf16"}, 16, 25, 23}, {"h100", {"tf32"}, 8, 25, 23},
      {"h100", {"e4m3", "e5m2"}, 32, 13, 13}};
  for (const TensorCore& core : cores)
    for (const char* format : core.formats)
      add(fmt::format("{}:{}", core.gpu, format), format, Scaling::none).accumulator = {
          .block = core.block, .kept_bits = core.kept_bits, .result_bits = core.result_bits};
  return units;
}

}  // namespace

std::vector<UnitKey> Unit::keys(const std::string& multiplier, const std::string& adder) const {
  std::vector<UnitKey> keys;
  const auto add = [&](bool differs, const char* key, const auto& value) {
    if (differs) keys.emplace_back(key, fmt::to_string(value));
  };
  const auto add_rounding = [&](const char* key, rules::Rounding how) {
    add(how != rules::Rounding::nearest_even, key, kRoundingNames[static_cast<int>(how)]);
  };
  const NumberFormat fp32;
  add(operands != std::array{fp32, fp32}, "operands",
      operands[0].name() + (operands[0] == operands[1] ? "" : "," + operands[1].name()));
  add_rounding("rounding", rounding);
  add(scaling != Scaling::none, "scaling", kScalingNames[static_cast<int>(scaling)]);
  add(!multiplier.empty(), "multiplier", multiplier);
  add(product.has_value(), "product", product.value_or(fp32).name());

  const Accumulator& sums = accumulator;
  add(sums.format != fp32, "accumulator.format", sums.format.name());
  add_rounding("accumulator.rounding", sums.rounding);
  add(sums.block > 0, "accumulator.block", sums.block);
  add(sums.block > 0, "accumulator.kept_bits", sums.kept_bits);
  add(sums.block > 0, "accumulator.result_bits", sums.result_bits);
  add(sums.chunk > 0, "accumulator.chunk", sums.chunk);
  add(sums.total != fp32, "accumulator.total", sums.total.name());
  add(sums.bits > 0, "accumulator.bits", sums.bits);
  add(sums.wraps, "accumulator.overflow", "wrap");
  add(sums.or_bits > 0, "accumulator.adder", fmt::format("loa:{}", sums.or_bits));
  add(sums.adder != nullptr, "accumulator.adder", adder);
  return keys;
}

Summation Unit::summation(bool has_negative_products) const {
  const Accumulator& sums = accumulator;
  Summation summation{.operands = {operands[0].rule(), operands[1].rule()},
                      .rounds_product = product.has_value(),
                      .product = product.value_or(NumberFormat()).rule(),
                      .format = sums.format.rule(),
                      .total = sums.total.rule(),
                      .rounding = sums.rounding,
                      .chunk = sums.chunk,
                      .block = sums.block,
                      .kept_bits = sums.kept_bits,
                      .result_bits = sums.result_bits,
                      .wraps = sums.wraps,
                      .adder_bits = sums.adder ? sums.adder->format.bits.first : sums.or_bits,
                      .adder = sums.adder ? sums.adder->entries.data() : nullptr};
  if (sums.bits == 0) return summation;
  // No sum comes near the ends of a wider one.
  const int64_t totals = int64_t{1} << std::min(sums.bits, 62);
  summation.least = has_negative_products ? -totals / 2 : 0;
  summation.most = summation.least + totals - 1;
  return summation;
}

const std::vector<std::pair<std::string, Unit>>& builtin_units() {
  static const auto units = make_builtin_units();
  return units;
}

std::optional<Unit> find_builtin_unit(const std::string& name) {
  const std::string lower = lower_case(name);
  const size_t colon = lower.find(':');
  std::vector<std::string> alike;
  for (const auto& [its_name, unit] : builtin_units()) {
    if (its_name == lower) return unit;
    if (colon != lower.npos && its_name.starts_with(lower.substr(0, colon + 1)))
      alike.push_back(its_name);
  }
  // Such as exact:s8 are integer circuits.
  const bool is_integer =
      lower.starts_with("exact:") && std::string_view("befmt").find(lower[colon + 1]) == lower.npos;
  if (alike.empty() || is_integer) return std::nullopt;
  reject(
      "multiplier {} is not built in; use one of {}, or give a unit's keys, as in "
      "{{operands: e6m9}}",
      in_quotes(name), join(alike));
}

Product unit_product(Backend& backend, const Unit& unit, const Table* table, CircuitView formula) {
  CircuitView view = formula;
  std::vector<int32_t> entries;  // square, by the operands' lowest bits
  if (table != nullptr) {
    const TableFormat& format = table->format;
    const bool is_word = format.kind == TableKind::word;
    view.kind = is_word                ? CircuitKind::word_table
                : format.is_mantissa() ? CircuitKind::mantissa_table
                                       : CircuitKind::integer_table;
    view.bits = std::max(format.bits.first, format.bits.second);
    for (int i = 0; i < 1 << 2 * view.bits; ++i) {
      const auto entry = static_cast<uint32_t>(table->at(i >> view.bits, i % (1 << view.bits)));
      entries.push_back(static_cast<int32_t>(
          is_word ? rules::bits_of(rules::flushed(format.words.result.value_of(entry))) : entry));
    }
    view.entries = entries.data();
  }
  const bool is_integer = view.kind == CircuitKind::integer_table;
  const Summation summation = unit.summation(is_integer && std::ranges::min(entries) < 0);
  view.summation = &summation;
  return Product(backend, view);
}

std::string describe(const Unit& unit, const std::string& multiplier, const std::string& adder) {
  std::vector<UnitKey> keys = unit.keys(multiplier, adder);
  std::vector<std::string> words;
  for (const auto& [name, builtin] : builtin_units()) {
    const std::vector<UnitKey> its = builtin.keys("", "");
    const auto is_in_keys = [&](const UnitKey& key) { return std::ranges::count(keys, key) > 0; };
    if (its != keys && (builtin.accumulator.block == 0 || !std::ranges::all_of(its, is_in_keys)))
      continue;
    words.push_back(name);
    std::erase_if(keys, [&](const UnitKey& key) { return std::ranges::count(its, key) > 0; });
    break;
  }
  for (const auto& [key, value] : keys) {
    const std::string word = key == "accumulator.format"     ? "sum"
                             : key == "accumulator.rounding" ? "sum_rounding"
                                                             : key.substr(key.find('.') + 1);
    words.push_back(key == "operands" || key == "multiplier" ? value
                                                             : fmt::format("{}={}", word, value));
  }
  return join(words, " ");
}

}  // namespace approxnn
