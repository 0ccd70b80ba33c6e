// The commands that examine a trained model.
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/model_options.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/study_options.hpp"
#include "study/inspection/inspection.hpp"
#include "study/report/page.hpp"
#include "study/report/run_report.hpp"
#include "study/search/search.hpp"

namespace approxnn::cli {
namespace {

constexpr const char* kCostsHelp =
    "A CSV file with name and power_mw, and perhaps delay_ns; or synthesize, or a Liberty file";

struct InspectArguments : ModelOptions {
  std::string run;
  std::optional<std::string> out;
  int samples = 2048;
};

int inspect(const InspectArguments& arguments) {
  if (arguments.samples < 1) reject("--samples: found {}; give 1 or more", arguments.samples);
  const std::unique_ptr<Backend> backend = arguments.open();
  TrainedModel trained =
      open_trained(*backend, arguments.run, arguments.init, arguments.changes, log_warning);
  const Inspection found(*backend, trained, arguments.samples, log_warning);
  if (arguments.out) found.write(OutputFolder(*arguments.out, "inspect", Inspection::files()));
  log_info(fmt::format("measured on {} training samples; {}", with_commas(found.samples),
                       arguments.out ? "the operand histograms are in " + *arguments.out
                                     : "--out DIR writes the operand histograms"));
  std::vector<std::string> tables;
  for (const TextTable& table : found.tables()) tables.push_back(aligned(table));
  print_result(arguments.json,
               {{"samples", found.samples},
                {found.metric.name(), found.score},
                {"exact_" + found.metric.name(), found.exact_score},
                {"gradient_cosine", found.gradient.cosine()},
                {"passes", as_json(found.pass_records())},
                {"layers", as_json(found.layer_records())}},
               join(tables, "\n\n"));
  return kDone;
}

void add_inspect_command(const Command& approxnn) {
  const auto arguments = std::make_shared<InspectArguments>();
  const Command command =
      approxnn.subcommand("inspect", "Measure the error of each layer and pass, on real operands",
                          "approxnn inspect runs/first --out runs/first/inspection");
  command.required("RUN", arguments->run, kRunHelp);
  command.option("--out", arguments->out, "A folder for the tables and the operand histograms");
  command.option("--samples", arguments->samples,
                 "How many training samples to use (default: 2048)");
  arguments->declare(command);
  command.action([arguments] { return inspect(*arguments); });
}

struct SearchArguments : ComputeOptions {
  std::string run, out;
  std::optional<std::string> init, costs;
  SearchOptions options;

  std::string command() const {
    std::vector<std::string> words = {"search", run};
    words.insert(words.end(), options.multipliers.begin(), options.multipliers.end());
    if (init) words.insert(words.end(), {"--init", *init});
    if (costs) words.insert(words.end(), {"--costs", *costs});
    for (const std::string& assignment : options.assignments)
      words.insert(words.end(), {"--set", assignment});
    words.insert(words.end(), {"--budget", std::to_string(options.budget), "--seed",
                               std::to_string(options.seed), "--out", out});
    return command_line(std::move(words), *this);
  }
};

int search(const SearchArguments& arguments) {
  SearchOptions options = arguments.options;
  options.run = arguments.run;
  options.out = arguments.out;
  options.init = arguments.init;
  options.costs = arguments.costs;
  options.devices = devices_of(arguments);
  options.provenance = {kProgram, arguments.command()};

  ProgressBar bar(0, kTicks);
  const SearchResult result = run_search(
      options,
      [&](const std::string& message) {
        bar.clear();
        log_warning(message);
      },
      [&](double share) { bar.show("search", std::llround(share * kTicks)); });
  bar.clear();
  log_info(result.notes);
  print_result(arguments.json,
               {{"out", arguments.out},
                {"scored", result.scored},
                {"exhaustive", result.is_exhaustive},
                {"front", as_json(result.front)}},
               aligned(result.table));
  return kDone;
}

void add_search_command(const Command& approxnn) {
  const auto arguments = std::make_shared<SearchArguments>();
  SearchOptions& options = arguments->options;
  const Command command = approxnn.subcommand(
      "search", "Find the multiplier for each layer that gives the most accuracy for its energy",
      "approxnn search runs/first circuits/*.bin --costs circuits/costs.csv --out runs/search");
  command.required("RUN", arguments->run, kRunHelp);
  command.required("MULTIPLIERS", options.multipliers,
                   "Names, tables, circuits, or folders of them");
  command.required("--out", arguments->out, "A folder for the front, its model files and a report");
  command.option("--costs", arguments->costs, kCostsHelp);
  command.option("--budget", options.budget, "The most assignments to score (default: 2000)");
  command.option("--seed", options.seed, "Of a search that can't score them all (default: 1)");
  command.option("--set", options.assignments, "Changes a key of the model; repeatable");
  command.option("--init", arguments->init, "Weights, as a safetensors file");
  arguments->declare_compute_flags(command);
  command.action([arguments] { return search(*arguments); });
}

struct ReportArguments {
  std::string run;
  std::optional<std::string> out, costs;
  bool json = false;
};

int report(const ReportArguments& arguments) {
  const ComputeOptions cpu{.device = "cpu"};
  const Path out = arguments.out.value_or(arguments.run);
  const std::string again =
      command_line({"train", Path(arguments.run) / "model.yaml", "--out", "again"}, {});
  report_run({arguments.run, out, arguments.costs, {kProgram, again}, devices_of(cpu)},
             log_warning);
  const std::string file = out / kReportFile;
  print_result(arguments.json, {{"report", file}}, "wrote " + file);
  return kDone;
}

void add_report_command(const Command& approxnn) {
  const auto arguments = std::make_shared<ReportArguments>();
  const Command command = approxnn.subcommand("report", "Write a page and figures for one run",
                                              "approxnn report runs/first");
  command.required("RUN", arguments->run, "A finished run's folder");
  command.option("--out", arguments->out, "A folder for the report (default: the run's)");
  command.option("--costs", arguments->costs, kCostsHelp);
  command.flag("--json", arguments->json, "Print one JSON object");
  command.action([arguments] { return report(*arguments); });
}

}  // namespace

void add_analysis_commands(const Command& approxnn) {
  add_inspect_command(approxnn);
  add_search_command(approxnn);
  add_report_command(approxnn);
}

}  // namespace approxnn::cli
