#include <unistd.h>
#include <nlohmann/json.hpp>

#include "approx/analysis/difference.hpp"
#include "approx/analysis/heat_map.hpp"
#include "approx/analysis/metrics.hpp"
#include "approx/families.hpp"
#include "approx/synthesis/synthesizer.hpp"
#include "approx/unit.hpp"
#include "cli/lut_commands.hpp"
#include "cli/output.hpp"
#include "core/factors.hpp"
#include "core/message.hpp"

namespace approxnn::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

struct InspectionFlags {
  std::string multiplier, other, figure;
  bool json = false;
};

// The same facts, as JSON and as lines for people.
struct Facts {
  Json fields = Json::object();
  Rows rows;

  void add(const char* key, const Json& value, const char* label, const std::string& text) {
    fields[key] = value;
    rows.push_back({label, text});
  }
};

void add_description(const Multiplier& multiplier, Facts& facts) {
  const TableFormat format = multiplier.format();
  const Table* table = multiplier.table();
  const std::string origin = table != nullptr ? table->origin : "built in";
  facts.add("name", multiplier.name(), "name", multiplier.name());
  facts.add("kind", to_string(format.kind), "kind", to_string(format));
  facts.fields["bits"] = to_string(format.bits);
  facts.fields["gates"] = nullptr;
  if (const Netlist* netlist = table != nullptr ? table->netlist.get() : nullptr)
    facts.add("gates", netlist->gates.size(), "stored as",
              fmt::format("a netlist of {} gates", with_commas(std::ssize(netlist->gates))));
  if (const WordFormats& words = format.words; format.kind == TableKind::word)
    facts.fields["formats"] = {words.first.name(), words.second.name(), words.result.name()};
  facts.add("origin", origin, "origin", origin);
  facts.add("sha256", multiplier.sha256(), "sha256", multiplier.sha256());
  const auto add_cost = [&](const char* key, const char* label, const char* unit,
                            std::optional<double> cost) {
    facts.fields[key] = nullptr;
    if (cost) facts.add(key, *cost, label, fmt::format("{} {}", *cost, unit));
  };
  const Costs costs = table != nullptr ? table->costs : Costs{};
  add_cost("power_mw", "power", "mW", costs.power_mw);
  add_cost("area_um2", "area", "um2", costs.area_um2);
  add_cost("delay_ns", "delay", "ns", costs.delay_ns);
  facts.fields["synthesis"] = nullptr;
  if (table != nullptr && table->synthesis)
    facts.add("synthesis", json_of(table->synthesis), "synthesis",
              printable(to_string(*table->synthesis) + "; by " + table->synthesis->source));
}

void add_metrics(const Metrics& m, const TableFormat& format, Facts& facts) {
  const bool is_adder = format.kind == TableKind::adder;
  const auto number = [&](const char* key, const char* label, double value) {
    facts.add(key, value, label, fmt::format("{:.8g}", value));
  };
  const auto percent = [&](const char* key, const char* label, double value) {
    facts.add(key, value, label, fmt::format("{:.3f}%", value));
  };
  const auto pair = [&](const char* key, const char* label, const ProductCase& worst,
                        double error) {
    facts.fields[key] = nullptr;
    if (error == 0) return;
    facts.add(key,
              {{"first", worst.first},
               {"second", worst.second},
               {"product", worst.product},
               {"exact", worst.exact}},
              label,
              fmt::format("{} {} {} gives {}, not {}", worst.first, is_adder ? "+" : "x",
                          worst.second, worst.product, worst.exact + 0.0));
  };
  facts.add(
      "pairs", m.pairs, "pairs",
      with_commas(m.pairs) + (m.sampled ? ", an even sample: the worst errors may be larger" : ""));
  facts.fields["sampled"] = m.sampled;
  if (format.kind == TableKind::word)
    facts.add("not_finite", m.not_finite, "left out",
              with_commas(m.not_finite) + " infinite or NaN results of finite operands");
  percent("mre_percent", "mean relative error (MRE)", m.mre_percent);
  percent("wcre_percent", "worst relative error (WCRE)", m.wcre_percent);
  percent("bias_percent", "bias", m.bias_percent);
  percent("ep_percent", "error probability (EP)", m.ep_percent);
  number("mae", "mean absolute error (MAE)", m.mae);
  number("wce", "worst error (WCE)", m.wce);
  number("mse", "mean squared error (MSE)", m.mse);
  number("mean_error", "mean error", m.mean_error);
  number("nmed", "NMED", m.nmed);
  pair("worst_pair", "worst pair", m.worst, m.wce);
  pair("worst_relative_pair", "worst relative pair", m.worst_relative, m.wcre_percent);
  facts.add("symmetric", m.symmetric, "symmetric",
            m.symmetric ? "yes" : "no: the operands' order matters");
  facts.fields["nonzero_with_zero_first"] = m.nonzero_with_zero_first;
  facts.add("nonzero_with_zero_second", m.nonzero_with_zero_second, "at zero",
            m.nonzero_with_zero_first + m.nonzero_with_zero_second == 0
                ? fmt::format("a zero operand always gives {}", is_adder ? "the other" : "zero")
                : fmt::format("f(0, b) is not {} for {} of {} b, and f(a, 0) for {} of {} a",
                              is_adder ? "exact" : "zero", m.nonzero_with_zero_first,
                              format.columns(), m.nonzero_with_zero_second, format.rows()));
}

void add_rank(const Table* table, Facts& facts) {
  facts.fields["rank"] = nullptr;
  if (table == nullptr || !table->format.is_integer()) return;
  const int bits = std::max(table->format.bits.first, table->format.bits.second);
  if (bits > kMaxOperandBits) return;
  const Table square = tabulate({TableKind::unsigned_integer, {bits, bits}},
                                [&](int first, int second) { return table->at(first, second); });
  if (const auto factors = factor_table({CircuitKind::integer_table, bits, square.entries.data()}))
    facts.add("rank", factors->rank(), "rank",
              fmt::format("{}: a product through it is that many int8 GEMMs", factors->rank()));
  else
    facts.rows.push_back({"rank", fmt::format("none found up to {}", kMostByteTerms)});
}

// As JSON, and as text.
std::pair<Json, std::string> describe_circuit(const Multiplier& multiplier,
                                              const InspectionFlags& flags) {
  Facts facts;
  add_description(multiplier, facts);
  const Metrics metrics = measure(multiplier);
  add_metrics(metrics, multiplier.format(), facts);
  add_rank(multiplier.table(), facts);
  if (!flags.figure.empty()) write_atomically(flags.figure, {heat_map_svg(multiplier)});
  std::string text = aligned(facts.rows);
  const bool with_colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  if (!flags.json && metrics.wce > 0) text += "\n\n" + heat_map_text(multiplier, with_colour);
  return {facts.fields, text};
}

std::pair<Json, std::string> describe_unit(const Multiplier& unit, const InspectionFlags& flags) {
  const Multiplier& circuit = unit.circuit();
  Facts facts;
  facts.add("name", unit.name(), "name", printable(unit.name()));
  facts.add("kind", "unit", "kind", "multiply-accumulate unit");
  facts.add("sha256", unit.sha256(), "sha256", unit.sha256());
  const Unit around = unit.unit();
  const Table* adder = around.accumulator.adder.get();
  facts.fields["keys"] = Json::object();
  for (const auto& [key, value] :
       around.keys(circuit.name(), adder != nullptr ? adder->name : "")) {
    facts.fields["keys"][key] = value;
    facts.rows.push_back({key, printable(value)});
  }
  facts.fields["multiplier"] = nullptr;
  if (circuit.is_exact() && flags.figure.empty()) return {facts.fields, aligned(facts.rows)};
  const auto [fields, text] = describe_circuit(circuit, flags);
  facts.fields["multiplier"] = fields;
  return {facts.fields, aligned(facts.rows) + "\n\nIts multiplier alone:\n" + text};
}

int info(const InspectionFlags& flags) {
  if (!flags.figure.empty() && extension_of(flags.figure) != ".svg")
    reject("--figure: {} must end in .svg", in_quotes(flags.figure));
  const Multiplier multiplier = Multiplier::load(flags.multiplier, {}, log_warning);
  const auto [fields, text] =
      (multiplier.is_unit() ? describe_unit : describe_circuit)(multiplier, flags);
  print_result(flags.json, fields, text);
  return kDone;
}

Difference difference_of(const Multiplier& left, const Multiplier& right) {
  if (left.is_unit() && left.sha256() == right.sha256()) return {};
  for (const Multiplier* side : {&left, &right})
    if (side->is_unit())
      reject("{} is a whole unit, and only tables can be compared; 'lut info' shows its keys",
             in_quotes(side->name()));
  const TableFormat a = left.format(), b = right.format();
  if (left.sha256() == right.sha256()) return {};
  if (a != b)
    reject("{} is {} and {} is {}; only tables of one kind and size can be compared{}", left.name(),
           to_string(a), right.name(), to_string(b),
           a.bits == b.bits ? ". Was one imported with the wrong --kind?"
           : a.bits == Widths{b.bits.second, b.bits.first} ? ". 'lut import --swap' transposes one"
                                                           : "");
  return compare(left, right);
}

int diff(const InspectionFlags& flags) {
  const Multiplier left = Multiplier::load(flags.multiplier, {}, log_warning);
  const Multiplier right = Multiplier::load(flags.other, {}, log_warning);
  const Difference found = difference_of(left, right);
  Json fields = {{"different_entries", found.count},
                 {"sampled", found.sampled},
                 {"pattern", found.pattern},
                 {"by_quadrant", found.by_quadrant},
                 {"examples", Json::array()}};
  if (found.count == 0) {
    print_result(flags.json, fields,
                 !found.sampled ? "identical: sha256 " + left.sha256()
                                : fmt::format("the same in a sample of {} pairs, but made "
                                              "differently, so they may differ in others",
                                              with_commas(found.compared)));
    return kDone;
  }
  const TableFormat format = left.format();
  Rows quadrants, entries = {{"first", "second", flags.multiplier, flags.other}};
  for (int i = 0; i < 4; ++i)
    quadrants.push_back({describe_quadrant(format, i), with_commas(found.by_quadrant[i])});
  const auto add_entry = [&](const Difference::Entry& entry, const char* remark) -> Json {
    using std::to_string;
    entries.push_back({to_string(entry.first), to_string(entry.second), to_string(entry.left),
                       to_string(entry.right), remark});
    return {{"first", entry.first},
            {"second", entry.second},
            {"left", entry.left},
            {"right", entry.right}};
  };
  for (const Difference::Entry& entry : found.examples)
    fields["examples"].push_back(add_entry(entry, ""));
  fields["largest"] = add_entry(found.largest, "(the largest)");
  if (found.count == 1) entries.pop_back();
  print_result(
      flags.json, fields,
      fmt::format("{} of {} {}entries differ: {}\n\n{}{}", with_commas(found.count),
                  with_commas(found.compared), found.sampled ? "sampled " : "", found.explanation,
                  found.pattern == "scattered" ? aligned(quadrants) + "\n\n" : "",
                  aligned(entries)));
  return kFailed;
}

int list(bool as_json) {
  Json listed = Json::array();
  Rows rows = {{"name", "range", "what it does", "source"}};
  for (const Family& family : families()) {
    listed.push_back({{"name", family.pattern()},
                      {"example", family.example()},
                      {"range", family.limits()},
                      {"summary", family.summary},
                      {"source", family.source}});
    rows.push_back({family.pattern(), family.limits(), family.summary, family.source});
  }
  std::vector<std::string> units;
  for (const auto& [name, unit] : builtin_units()) units.push_back(name);
  print_result(
      as_json, {{"families", listed}, {"units", units}},
      aligned(rows) +
          "\n\nM is the bits of a float's fraction: mbm:7. T is unsigned or signed integers "
          "of up to 16 bits: drum:u8:4, exact:u8xs8.\nexact, alone, is the hardware's own float "
          "product.\n\nWhole multiply-accumulate units: " +
          join(units) + ".");
  return kDone;
}

}  // namespace

void add_lut_inspection(const Command& lut) {
  constexpr const char* kHelp = "A built-in name or a table file";
  const auto flags = std::make_shared<InspectionFlags>();
  const Command metrics = lut.subcommand("info", "Show a multiplier's error metrics and heat map",
                                         "approxnn lut info mbm:7 --figure mbm7.svg");
  metrics.required("multiplier", flags->multiplier, kHelp);
  metrics.option("--figure", flags->figure, "Also draw the heat map in this .svg file");
  metrics.action([flags] { return info(*flags); });

  const Command comparison =
      lut.subcommand("diff", "Show where two tables differ; status 1 if they do",
                     "approxnn lut diff mine.lut mitchell:7");
  comparison.required("left", flags->multiplier, kHelp);
  comparison.required("right", flags->other, kHelp);
  comparison.action([flags] { return diff(*flags); });

  const Command listing = lut.subcommand("list", "List the built-in families", "approxnn lut list");
  listing.action([flags] { return list(flags->json); });
  for (const Command& command : {metrics, comparison, listing})
    command.flag("--json", flags->json, "Print one JSON object");
}

}  // namespace approxnn::cli
