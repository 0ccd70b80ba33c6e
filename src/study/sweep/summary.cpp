#include "study/sweep/summary.hpp"

#include <algorithm>
#include <span>

#include "study/operand_order.hpp"

namespace approxnn {
namespace {

// The exact circuit's cost may be given under any name for its table, such as mul8u_1JFF.
void relate_energies(const Comparison& plan, std::span<SummaryRow> variant) {
  for (size_t candidate = 1; candidate < variant.size(); ++candidate) {
    const std::string& exact = plan.candidates[plan.exact_circuits[candidate]].multiplier.sha256();
    const auto reference = std::ranges::find_if(variant, [&](const SummaryRow& row) {
      return row.inference_energy > 0 &&
             plan.candidates[row.recipe->candidate].multiplier.sha256() == exact;
    });
    if (reference != variant.end())
      variant[candidate].relative_energy =
          variant[candidate].inference_energy / reference->inference_energy;
  }
}

void mark_front(const Metric& metric, std::span<SummaryRow> variant) {
  std::vector<TradeOff> points;
  for (const SummaryRow& row : variant)
    points.push_back({row.inference_energy, row.diverged > 0 ? NAN : metric.merit(row.score.mean)});
  for (const size_t i : pareto_front(points)) variant[i].on_front = true;
}

// The columns that every file starts with, and then `more`.
Record record_of(const Comparison& plan, const Recipe& recipe, const Record& more) {
  const Candidate& candidate = plan.candidates[recipe.candidate];
  Record record = {{"multiplier", candidate.name}, {"sha256", candidate.multiplier.sha256()}};
  for (const VariantLabel* label : {&candidate.label, &plan.labels[recipe.variant]})
    for (const auto& [key, value] : *label) record.emplace_back(key, value);
  record.insert(record.end(), more.begin(), more.end());
  return record;
}

std::string shown(const Metric& metric, const Estimate& estimate, bool with_sign) {
  if (estimate.count == 0) return "";
  const char* sign = estimate.mean < 0 ? "−" : with_sign && estimate.mean > 0 ? "+" : "";
  return sign + metric.shown(std::abs(estimate.mean)) +
         (estimate.count > 1 ? " ± " + metric.shown(estimate.margin) : "");
}

}  // namespace

Summary::Summary(const Comparison& the_plan, const std::vector<FinishedRun>& the_runs)
    : plan(the_plan), runs(the_runs) {
  const auto values_of = [&](const Recipe& recipe) {
    std::vector<double> values;
    values.reserve(recipe.jobs.size());
    for (const size_t job : recipe.jobs) values.push_back(runs[job].value(plan.metric));
    return values;
  };
  const size_t width = plan.candidates.size();
  for (const size_t index : plan.rows) {
    const Recipe& recipe = plan.recipes[index];
    const std::vector<double> values = values_of(recipe);
    const auto difference = [&](size_t baseline) {
      return baseline == recipe.candidate
                 ? Estimate()
                 : paired_difference(values, values_of(plan.recipe(recipe.variant, baseline)));
    };
    SummaryRow row{&recipe, estimate(values), difference(0),
                   difference(plan.exact_circuits[recipe.candidate])};
    row.diverged = static_cast<int>(values.size()) - row.score.count;
    if (recipe.variant > 0) {
      row.mre_percent = rows[recipe.candidate].mre_percent;
      row.bias_percent = rows[recipe.candidate].bias_percent;
    } else if (recipe.candidate > 0) {
      const Metrics errors = measure(plan.candidates[recipe.candidate].multiplier);
      row.mre_percent = errors.mre_percent;
      row.bias_percent = errors.bias_percent;
    }
    for (const PassProducts& products : recipe.products) {
      const double energy = plan.energy_model.of(products, recipe.candidate);
      if (products.pass == kForward) row.inference_energy += energy;
      row.training_energy += energy * static_cast<double>(recipe.samples_trained);
    }
    if (!recipe.trains()) row.training_energy = NAN;
    rows.push_back(row);
  }
  for (size_t first = 0; first < rows.size(); first += width) {
    relate_energies(plan, std::span(rows).subspan(first, width));
    mark_front(plan.metric, std::span(rows).subspan(first, width));
  }
}

Records Summary::run_records() const {
  Records records;
  for (const SummaryRow& row : rows)
    for (const size_t job : row.recipe->jobs) {
      const Outcome& outcome = runs[job].outcome;
      records.push_back(record_of(plan, *row.recipe,
                                  {{"seed", plan.jobs[job].seed},
                                   {"test_accuracy", outcome.test.accuracy},
                                   {"test_loss", outcome.test.loss},
                                   {"validation_accuracy", outcome.validation.accuracy},
                                   {"validation_loss", outcome.validation.loss},
                                   {"train_loss", outcome.train_loss},
                                   {"status", outcome.divergence.empty() ? "finished" : "diverged"},
                                   {"run", runs[job].folder.string()}}));
      // A user's own score fills the column of its name, or else a further one.
      Record& record = records.back();
      const auto column = std::ranges::find(record, plan.metric.name(), &Record::value_type::first);
      (column != record.end() ? *column : record.emplace_back()) = {plan.metric.name(),
                                                                    runs[job].value(plan.metric)};
    }
  return records;
}

Records Summary::summary_records() const {
  Records records;
  for (const SummaryRow& row : rows) {
    const size_t candidate = row.recipe->candidate;
    const auto& [costs, synthesis, source] = plan.energy_model.price(candidate);
    const bool has_energy = !std::isnan(row.inference_energy);
    records.push_back(
        record_of(plan, *row.recipe,
                  {{"finished", int64_t{row.score.count}},
                   {"diverged", int64_t{row.diverged}},
                   {"metric", plan.metric.name()},
                   {"mean", row.score.mean},
                   {"ci95", row.score.margin},
                   {"vs_exact", row.from_exact.mean},
                   {"vs_exact_ci95", row.from_exact.margin},
                   {"exact_circuit",
                    candidate > 0 ? plan.candidates[plan.exact_circuits[candidate]].name : ""},
                   {"vs_exact_circuit", row.from_exact_circuit.mean},
                   {"vs_exact_circuit_ci95", row.from_exact_circuit.margin},
                   {"mre_percent", row.mre_percent},
                   {"bias_percent", row.bias_percent},
                   {"power_mw", costs.power_mw.value_or(NAN)},
                   {"delay_ns", costs.delay_ns.value_or(NAN)},
                   {"area_um2", costs.area_um2.value_or(NAN)},
                   {"inference_energy", row.inference_energy},
                   {"training_energy", row.training_energy},
                   {"energy_unit", has_energy ? plan.energy_model.unit() : ""},
                   {"relative_energy", row.relative_energy},
                   {"on_front", has_energy ? Cell(row.on_front) : Cell("")}}));
    Record& record = records.back();
    if (plan.energy_model.is_synthesised())
      record.insert(record.end(), {{"synthesis_area", synthesis ? synthesis->area : NAN},
                                   {"synthesis_depth", synthesis ? synthesis->depth : NAN},
                                   {"synthesis_power", synthesis ? synthesis->power : NAN}});
    if (plan.energy_model.is_synthesised() || plan.energy_model.mixes_sources())
      record.emplace_back("cost_source", printable(source));
  }
  return records;
}

Records Summary::energy_records() const {
  Records records;
  for (const SummaryRow& row : rows)
    for (const PassProducts& products : row.recipe->products) {
      if (!row.recipe->trains() && products.pass != kForward) continue;
      const double energy = plan.energy_model.of(products, row.recipe->candidate);
      records.push_back(
          record_of(plan, *row.recipe,
                    {{"layer", products.name_cell},
                     {"pass", kPassNames[products.pass]},
                     {"approximate", !products.is_exact},
                     {"products_per_sample", products.per_sample},
                     {"energy_per_sample", energy},
                     {"energy_unit", std::isnan(energy) ? "" : plan.energy_model.unit()}}));
    }
  return records;
}

TextTable Summary::table() const {
  const Metric& metric = plan.metric;
  TextTable text = {{"multiplier"}};
  for (const auto& [key, value] : plan.labels[0]) text[0].push_back(key);
  text[0].insert(text[0].end(),
                 {metric.heading(), "vs exact", "vs exact circuit", "diverged", "MRE (%)",
                  "inference", "training", "relative (%)", "cost from", "front"});
  for (const SummaryRow& row : rows) {
    auto& cells = text.emplace_back(1, plan.candidates[row.recipe->candidate].name);
    for (const auto& [key, value] : plan.labels[row.recipe->variant]) cells.push_back(value);
    cells.insert(
        cells.end(),
        {shown(metric, row.score, false), shown(metric, row.from_exact, true),
         shown(metric, row.from_exact_circuit, true),
         row.diverged > 0 ? fmt::format("{} of {}", row.diverged, row.recipe->jobs.size()) : "",
         with_decimals(row.mre_percent, 2), plan.energy_model.shown(row.inference_energy),
         plan.energy_model.shown(row.training_energy), with_decimals(100 * row.relative_energy, 2),
         plan.energy_model.mixes_sources() ? plan.energy_model.price(row.recipe->candidate).source
                                           : "",
         row.on_front ? "yes" : ""});
  }
  return without_empty_columns(std::move(text));
}

std::string Summary::notes() const {
  std::string text =
      plan.seeds.size() == 1
          ? "One seed, so no interval is given."
          : fmt::format(
                "Means over {} seeds, ± half the 95% interval (Student's t); differences are "
                "paired by seed.",
                plan.seeds.size());
  text +=
      " The exact circuit has the multiplier's number format, so a difference from it is the "
      "circuit's own.";
  if (std::ranges::any_of(plan.candidates, &Multiplier::is_unit, &Candidate::multiplier))
    text +=
        " For a unit, it has the exact product and a plain sum, and the MRE is that of the unit's "
        "multiplier alone.";
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return row.diverged > 0; }))
    text += " Runs that diverged are left out of the means, which flatters their multipliers.";
  text += "\n" + plan.energy_model.statement();
  if (plan.energy_model.knows_any())
    text += fmt::format(
        " Inference is one sample's{}; relative is inference against the exact circuit's.",
        rows.back().recipe->trains() ? " and training one run's" : "");
  return text + more_notes + note_on_operand_order(plan.candidates);
}

}  // namespace approxnn
