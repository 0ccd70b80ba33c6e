#include "study/report/run_report.hpp"

#include <algorithm>

#include "study/report/sections.hpp"
#include "train/run/run.hpp"
#include "train/run/run_folder.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

TextTable score_table(const std::vector<EpochMetrics>& history) {
  const Metric scores[] = {{true, true}, {true, false}, {false, true}, {false, false}};
  TextTable table = {{"epochs", "training loss"},
                     {std::to_string(history.size()), scores[2].shown(history.back().train_loss)}};
  for (const Metric& metric : scores) {
    table[0].push_back(metric.heading());
    table[1].push_back(metric.shown(metric.among(history.back())));
  }
  return without_empty_columns(std::move(table));
}

Figure curves_of(const std::vector<EpochMetrics>& history, bool is_accuracy) {
  std::vector<Curve> curves = {{"test"}, {"validation"}, {"training"}};
  double epoch = 0;
  for (const EpochMetrics& row : history) {
    const Metric test{is_accuracy, true}, validation{is_accuracy, false};
    curves[0].points.push_back({++epoch, test.scaled(test.among(row))});
    curves[1].points.push_back({epoch, test.scaled(validation.among(row))});
    if (!is_accuracy) curves[2].points.push_back({epoch, row.train_loss});
  }
  return is_accuracy
             ? line_chart({"accuracy", "After each epoch.", "epoch", "accuracy (%)"}, curves)
             : line_chart(
                   {"loss", "After each epoch; the training loss is its mean.", "epoch", "loss"},
                   curves);
}

size_t position_of(const std::vector<Candidate>& candidates, const Multiplier& multiplier) {
  return std::ranges::find_if(candidates,
                              [&](const Candidate& candidate) {
                                return candidate.multiplier.name() == multiplier.name() &&
                                       candidate.multiplier.sha256() == multiplier.sha256();
                              }) -
         candidates.begin();
}

std::vector<Candidate> multipliers_of(const Network& network) {
  std::vector<Candidate> candidates;
  for (const PassProducts& products : count_products(network)) {
    const Multiplier& multiplier = network.plans()[products.layer].multipliers[products.pass];
    if (position_of(candidates, multiplier) == candidates.size())
      candidates.push_back({printable(multiplier.name()), multiplier});
  }
  return candidates;
}

TextTable energy_table(const Network& network, const std::vector<Candidate>& candidates,
                       const EnergyModel& energy_model) {
  TextTable table = {{"layer", "pass", "multiplier", "products", "energy"}};
  int64_t counts[2] = {};  // inference, and training
  double energies[2] = {};
  for (const PassProducts& products : count_products(network)) {
    const LayerPlan& plan = network.plans()[products.layer];
    const size_t candidate = position_of(candidates, plan.multipliers[products.pass]);
    const double energy = energy_model.of(products, candidate);
    table.push_back({fmt::format("{} {}", plan.name, plan.type), kPassNames[products.pass],
                     candidates[candidate].name, with_commas(products.per_sample),
                     energy_model.shown(energy)});
    for (int total = products.pass == kForward ? 0 : 1; total < 2; ++total) {
      counts[total] += products.per_sample;
      energies[total] += energy;
    }
  }
  table.push_back(
      {"all", "inference", "", with_commas(counts[0]), energy_model.shown(energies[0])});
  table.push_back({"all", "training", "", with_commas(counts[1]), energy_model.shown(energies[1])});
  return without_empty_columns(std::move(table));
}

TextTable facts_of(const Path& run, const Model& model) {
  TextTable facts = {{"seed", std::to_string(model.training.seed)},
                     {"weights", "SHA-256 " + content_sha256(read_weights(run / kWeightsFile))}};
  if (std::error_code unreadable; !exists(run / kCheckpointFile, unreadable)) return facts;
  auto metadata = read_sealed(run / kCheckpointFile, "checkpoint").metadata;
  facts.push_back({"data", "SHA-256 " + metadata["data_sha256"]});
  if (!metadata["init_sha256"].empty())
    facts.push_back({"weights to give with --init", "SHA-256 " + metadata["init_sha256"]});
  return facts;
}

}  // namespace

void report_run(const RunReportOptions& options, const Warn& warn) {
  std::error_code unreadable;
  if (exists(options.run / ".approxnn-study", unreadable))
    reject(
        "{}: is a study; repeat its 'study' command, which writes the report again without new "
        "runs",
        options.run.string());
  if (!exists(options.run / kModelFile, unreadable) ||
      !exists(options.run / kWeightsFile, unreadable))
    reject("{}: is not a finished run; name a folder that 'train' wrote", options.run.string());
  const std::unique_ptr<Backend> backend = options.devices.open(1);
  const auto [model, predictor, record] = open_trained(*backend, options.run, {}, {}, warn);
  const std::vector<EpochMetrics> history = read_history(options.run);
  if (history.empty()) reject("{}: is missing or empty", (options.run / kMetricsFile).string());
  const std::vector<Candidate> candidates = multipliers_of(predictor.network());
  EnergyModel energy_model(candidates, options.costs, EnergyMeasure::automatic, warn);
  if (std::ranges::any_of(candidates, &Multiplier::is_exact, &Candidate::multiplier))
    energy_model.price_exact_products();
  const TextTable scores = score_table(history);

  Page page("Run: " + std::filesystem::canonical(options.run).filename().string());
  page.heading("Summary");
  page.table(scores);
  page.heading("Products and energy, for one sample");
  page.table(energy_table(predictor.network(), candidates, energy_model));
  page.paragraphs(energy_model.statement());
  page.heading("Learning curves");
  page.figures({curves_of(history, /*is_accuracy=*/true), curves_of(history, false)});
  add_heat_maps(page, candidates);
  add_provenance(page, options.provenance, facts_of(options.run, model), candidates);
  page.paragraphs("The model, with every default written out:");
  page.code(to_yaml(model.resolved));

  const OutputFolder folder(options.out, "report", {kReportFile, kFiguresFolder, "summary.tex"});
  folder.write("summary.tex", to_latex(scores));
  page.write(folder, options.devices.cores, warn);
}

}  // namespace approxnn
