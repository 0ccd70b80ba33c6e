#include "cli/lut_commands.hpp"

#include <nlohmann/json.hpp>

#include "approx/analysis/export.hpp"
#include "approx/analysis/vectors.hpp"
#include "approx/multiplier.hpp"
#include "approx/synthesis/verilog.hpp"
#include "backends/devices.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/output_file.hpp"
#include "core/message.hpp"

namespace approxnn::cli {
namespace {

void add_export(const Command& lut) {
  struct Flags {
    std::string multiplier, out;
    bool json = false;
  };
  const auto flags = std::make_shared<Flags>();
  const Command command = lut.subcommand("export", "Write a table for another tool",
                                         "approxnn lut export mbm:7 --out MBM_7.bin");
  command.required("multiplier", flags->multiplier, "A built-in name, a table file or a unit");
  command.required(
      "--out", flags->out,
      "A .bin (raw), .lut, .npy, .csv, .h, .mem or .v (Verilog) file; .yaml for a unit");
  command.flag("--json", flags->json, "Print one JSON object");
  command.action([flags] {
    const Multiplier multiplier = Multiplier::load(flags->multiplier, {}, log_warning);
    if (const std::string ending = extension_of(flags->out);
        !multiplier.is_unit() && (ending == ".v" || ending == ".sv"))
      write_atomically(flags->out, {verilog_of(multiplier)});
    else
      export_multiplier(flags->out, multiplier);
    print_result(flags->json, {{"sha256", multiplier.sha256()}},
                 fmt::format("wrote {}: sha256 {}", flags->out, multiplier.sha256()));
    return kDone;
  });
}

void add_vectors(const Command& lut) {
  struct Flags {
    std::string multiplier, out;
    std::optional<int> count, length;
    int seed = 1;
    bool codes = false, json = false;
  };
  const auto flags = std::make_shared<Flags>();
  const Command command =
      lut.subcommand("vectors", "Write operands and results for an RTL testbench",
                     "approxnn lut vectors mul8.lut --length 16 --out dot.hex");
  command.required("multiplier", flags->multiplier, "A built-in name, a table file or a unit");
  command.required("--out", flags->out, "The text file to write");
  command.option("--length", flags->length, "Write dot products of this many terms");
  command.option("--count", flags->count, "How many (default: every entry, or 1,000 dot products)");
  command.option("--seed", flags->seed, "For the random operands (default 1)");
  command.flag("--codes", flags->codes, "Write a unit's operands in their own format, not float32");
  command.flag("--json", flags->json, "Print one JSON object");
  command.action([flags] {
    const Multiplier multiplier = Multiplier::load(flags->multiplier, {}, log_warning);
    require_out_is_none_of(flags->out, {flags->multiplier}, "the table itself");
    const Vectors vectors = make_vectors(
        *open_device("reference", 1), multiplier,
        {flags->count, flags->length, static_cast<uint64_t>(flags->seed), flags->codes});
    write_atomically(flags->out, {vectors.text});
    print_result(flags->json,
                 {{"out", flags->out}, {"count", vectors.count}, {"sha256", multiplier.sha256()}},
                 fmt::format("wrote {}: {} {}", flags->out, with_commas(vectors.count),
                             flags->length ? "dot products" : "products"));
    return kDone;
  });
}

}  // namespace

Json json_of(const std::optional<Synthesis>& synthesis) {
  if (!synthesis) return nullptr;
  return {{"area", synthesis->area},
          {"depth", static_cast<int64_t>(synthesis->depth)},
          {"power", synthesis->power},
          {"delay_ns", synthesis->delay_ns ? Json(*synthesis->delay_ns) : Json()},
          {"units",
           {{"area", synthesis->area_unit}, {"depth", "gates"}, {"power", synthesis->power_unit}}},
          {"source", synthesis->source}};
}

void add_lut_commands(const Command& approxnn) {
  const Command lut = approxnn.subcommand("lut", "Make, check and convert multiplier tables",
                                          "approxnn lut import mul8.v --out mul8.lut");
  add_lut_import(lut);
  add_lut_inspection(lut);
  add_export(lut);
  add_vectors(lut);
}

}  // namespace approxnn::cli
