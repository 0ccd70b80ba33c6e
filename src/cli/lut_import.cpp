#include <nlohmann/json.hpp>

#include <cmath>
#include <mutex>
#include <utility>

#include "approx/analysis/metrics.hpp"
#include "approx/import/batch.hpp"
#include "approx/import/tools.hpp"
#include "approx/import/word_tables.hpp"
#include "cli/lut_commands.hpp"
#include "cli/output.hpp"
#include "cli/synthesis_options.hpp"
#include "core/message.hpp"

namespace approxnn::cli {
namespace {

struct ImportFlags {
  ImportRequest request{.warn = log_warning, .inform = log_info};
  std::optional<std::string> kind, bits, order, format;
  std::string out, out_dir;
  SynthesisOptions synthesis;
  bool json = false;
};

ImportRequest checked_request(const ImportFlags& flags) {
  ImportRequest request = flags.request;
  Reading& reading = request.reading;
  if (flags.kind) reading.kind = parse_kind(*flags.kind, "--kind");
  if (flags.bits) reading.bits = parse_widths(*flags.bits, "--bits");
  if (flags.order) reading.order = parse_order(*flags.order, "--order");
  if (flags.format) reading.words = parse_word_formats(*flags.format, "--format");
  if (const int radix = reading.radix.value_or(10); radix != 2 && radix != 10 && radix != 16)
    reject("--radix: found {}; use 2, 10 or 16", radix);
  if (const int shift = request.shift.value_or(0); shift < 0 || shift > 23)
    reject("--shift: found {}; give a number of bits from 0 to 23", shift);
  const auto require_amount = [](const char* flag, std::optional<double> value) {
    if (value && !(*value >= 0 && std::isfinite(*value)))
      reject("{}: found {}; give a number from 0 up", flag, *value);
  };
  require_amount("--power-mw", request.costs.power_mw);
  require_amount("--area-um2", request.costs.area_um2);
  require_amount("--delay-ns", request.costs.delay_ns);
  require_amount("--time-limit", request.time_limit);
  return request;
}

struct Written {
  Json fields;
  std::string summary;
};

Written write_table(Table table, const std::string& out) {
  table.name = Path(out).stem();
  const Multiplier multiplier(table);
  multiplier.save(out);
  const Metrics metrics = measure(multiplier);
  const std::string cost = table.synthesis ? "; " + to_string(*table.synthesis) : "";
  return {{{"out", out},
           {"sha256", multiplier.sha256()},
           {"kind", to_string(table.format.kind)},
           {"bits", to_string(table.format.bits)},
           {"origin", table.origin},
           {"mre_percent", metrics.mre_percent},
           {"synthesis", json_of(table.synthesis)}},
          fmt::format("wrote {}: {}, MRE {:.3f}%, from {}{}", out, to_string(table.format),
                      metrics.mre_percent, table.origin, cost)};
}

int import_many(const ImportRequest& request, const ImportFlags& flags) {
  for (const auto& [key, cost] : kCostKeys)
    if (request.costs.*cost) reject("--out-dir: one {} can't be that of every circuit", key);
  std::map<Path, Written> written;
  std::mutex mutex;
  const std::optional<Synthesizer> synthesizer = flags.synthesis.open();
  const auto take = [&](BatchResult& result) {
    if (synthesizer) synthesizer->record(*result.table, result.file, request);
    create_folder(flags.out_dir);
    const Path out = Path(flags.out_dir) / (result.file.stem().string() + ".lut");
    Written one = write_table(*std::exchange(result.table, {}), out);
    const std::scoped_lock lock(mutex);
    written[result.file] = std::move(one);
  };
  Json circuits = Json::array();
  int failures = 0;
  import_each(request, take, [&](const BatchResult& result) {
    const std::scoped_lock lock(mutex);
    std::ranges::for_each(result.notes, log_info);
    std::ranges::for_each(result.warnings, log_warning);
    const std::string file = result.file;
    Written line =
        result.failure.empty() ? written.at(file)
        : result.is_part
            ? Written{{{"skipped", result.failure}},
                      "skipped " + file + ": cells, a part of another circuit, or a testbench"}
            : Written{{{"error", result.failure}},
                      "failed " + (result.failure.starts_with(file + ":") ? "" : file + ": ") +
                          first_lines(result.failure, 2)};
    failures += line.fields.contains("error");
    line.fields["file"] = file;
    circuits.push_back(line.fields);
    std::ranges::replace(line.summary, '\n', ' ');
    if (!flags.json) print_result(false, {}, printable(line.summary));
  });
  if (flags.json) print_result(true, {{"circuits", circuits}}, "");
  if (failures == 0 && !written.empty()) return kDone;
  log_error(fmt::format("{} written, and {} failed", written.size(), failures));
  return kBadInput;
}

int import_files(const ImportFlags& flags) {
  const ImportRequest request = checked_request(flags);
  if (flags.out.empty() == flags.out_dir.empty())
    reject("give either --out for one circuit, or --out-dir for a circuit from each file");
  if (!flags.out_dir.empty()) return import_many(request, flags);
  if (extension_of(flags.out) != ".lut")
    reject("--out: {} must end in .lut; 'lut export' writes the other formats",
           in_quotes(flags.out));
  require_writable(flags.out);
  const std::optional<Synthesizer> synthesizer = flags.synthesis.open();
  Table table = import_table(request);
  if (synthesizer) synthesizer->record(table, request.files[0], request);
  const auto [fields, summary] = write_table(std::move(table), flags.out);
  print_result(flags.json, fields, summary + "\nsha256 " + fields["sha256"].get<std::string>());
  return kDone;
}

}  // namespace

void add_lut_import(const Command& lut) {
  const auto flags = std::make_shared<ImportFlags>();
  ImportRequest& request = flags->request;
  const Command command = lut.subcommand("import", "Make a table from a circuit, a model or a dump",
                                         "approxnn lut import mul8.v cells.v --out mul8.lut");
  command.required(
      "files", request.files,
      "One dump, the sources of one circuit, or with --out-dir many circuits or folders");
  command.option("--out", flags->out, "The .lut file to write");
  command.option("--out-dir", flags->out_dir, "The folder for a .lut file from each circuit");
  command.option("--kind", flags->kind,
                 "mantissa, unsigned, signed, unsigned_signed, signed_unsigned, word or adder");
  command.option("--format", flags->format,
                 "Of a word table: e4m3, posit8es1, or three, as e4m3,e5m2,fp16");
  command.option("--bits", flags->bits, "The operands' widths, such as 7, 8 or 8x4");
  command.option("--order", flags->order,
                 "Of signed rows: twos (0..127, -128..-1) or offset (-128..127)");
  command.option("--radix", request.reading.radix, "Of the values in text: 2, 10 or 16");
  command.option("--function", request.function, "The function, or a C array");
  command.option("--top", request.top, "The module, entity or BLIF model");
  command.option("--first", request.first,
                 "The port, argument or column that is the first operand");
  command.option("--second", request.second,
                 "With --first, the ports of split operands, highest bits first: bh,bl");
  command.option("--clock", request.clock, "The clock port, if its name doesn't show it");
  command.option("--reset", request.reset, "The reset port, if its name doesn't show it");
  command.option("--result", request.result, "The output port or column that is the product");
  command.option("--tie", request.ties,
                 "NAME=VALUE to hold a further input or argument; repeatable");
  command.option("--shift", request.shift, "How many of the product's low bits the result lacks");
  command.option("--parameter", request.parameters, "NAME=VALUE for the top module; repeatable");
  command.option("--define", request.defines,
                 "NAME or NAME=VALUE for the preprocessor; repeatable");
  command.option("--include", request.includes, "A folder of included files; repeatable");
  command.option("--simulator", request.simulator,
                 "yosys, iverilog or verilator (default: the first that can read it)");
  command.option("--time-limit", request.time_limit,
                 "Seconds for each compilation or run (default 30)");
  command.flag("--swap", request.swap, "Exchange the operands after reading");
  command.flag("--sign-magnitude", request.sign_magnitude,
               "The operands have a sign bit and a magnitude");
  command.flag("--significand", request.significand,
               "Make a mantissa table from an unsigned circuit: 8x8 gives 7 bits");
  command.flag("--clamp", request.clamp, "Move products of significands into [1, 4)");
  command.option("--power-mw", request.costs.power_mw, "The circuit's power");
  command.option("--area-um2", request.costs.area_um2, "The circuit's area");
  command.option("--delay-ns", request.costs.delay_ns, "The circuit's delay");
  flags->synthesis.add_to(command);
  command.flag("--json", flags->json, "Print one JSON object");
  command.action([flags] { return import_files(*flags); });
}

}  // namespace approxnn::cli
