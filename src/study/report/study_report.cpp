#include "study/report/study_report.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "study/report/sections.hpp"

namespace approxnn {
namespace {

constexpr size_t kMostVariantsDrawn = 12, kMostRowsInChart = 100, kMostCurveCharts = 24;

// The figures of one variant.
class VariantFigures {
 public:
  VariantFigures(const Summary& summary, size_t variant, Path out)
      : summary_(summary),
        plan_(summary.plan),
        metric_(plan_.metric),
        variant_(variant),
        rows_(std::span(summary.rows)
                  .subspan(variant * plan_.candidates.size(), plan_.candidates.size())),
        out_(std::move(out)) {}

  std::vector<Figure> comparisons() const {
    std::vector<Mark> by_energy, by_error, listed;
    // Nobody asked for a synthesised exact product, whose cost would crowd the others into a
    // corner.
    const auto energy_of = [&](const SummaryRow& row) {
      return row.recipe->candidate == 0 && plan_.energy_model.is_synthesised()
                 ? NAN
                 : row.inference_energy;
    };
    const bool is_relative = std::ranges::all_of(rows_, [&](const SummaryRow& row) {
      return std::isnan(energy_of(row)) || (!std::isnan(row.relative_energy) &&
                                            exact_circuit(row) == exact_circuit(rows_.back()));
    });
    const auto energy_mark = [&](const SummaryRow& row) {
      return mark(row, is_relative ? 100 * row.relative_energy : energy_of(row));
    };
    std::string caption = "Against energy. Nothing beats a point of the front on both counts.";
    if (plan_.scores_before && !plan_.is_before_finetuning(variant_)) {
      caption += " The small grey points are the scores before fine-tuning.";
      for (const SummaryRow& row :
           std::span(summary_.rows).subspan((variant_ - 1) * rows_.size(), rows_.size())) {
        const Mark before = energy_mark(row);
        by_energy.push_back({"", before.x, before.y});
      }
    }
    for (const SummaryRow& row : rows_) {
      by_energy.push_back(energy_mark(row));
      by_energy.back().on_front = row.on_front;
      by_error.push_back(mark(row, row.mre_percent));
      if (listed.size() < kMostRowsInChart) listed.push_back(mark(row, 0));
    }
    std::vector<Figure> figures = scatter_charts(
        chart("energy", caption,
              (is_relative ? "multiplier energy of inference (% of the exact circuit's"
                           : "multiplier energy for a sample (" + plan_.energy_model.unit()) +
                  plan_.energy_model.axis_remark() + ")"),
        metric_, by_energy);
    figures.push_back(by_width());
    std::ranges::move(scatter_charts(chart("error", "Against the multiplier's own error.",
                                           "mean relative error of a product (%)"),
                                     metric_, by_error),
                      std::back_inserter(figures));
    figures.push_back(dot_chart(
        chart("scores",
              listed.size() < rows_.size() ? fmt::format("The first {} multipliers.", listed.size())
                                           : "Each multiplier.",
              ""),
        listed));
    return figures;
  }

  // A chart for each number format, or several if it has many multipliers.
  std::vector<Figure> learning_curves() const {
    std::vector<std::vector<size_t>> groups;
    for (size_t candidate = 1; candidate < rows_.size(); ++candidate) {
      const auto open = std::ranges::find_if(groups, [&](const std::vector<size_t>& group) {
        return group.size() < kMostCurves &&
               (rows_.size() <= kMostCurves + 1 ||
                plan_.exact_circuits[group[0]] == plan_.exact_circuits[candidate]);
      });
      (open != groups.end() ? *open : groups.emplace_back()).push_back(candidate);
    }
    groups.resize(std::clamp<size_t>(groups.size(), 1, kMostCurveCharts));
    const Curve exact = curve_of(rows_[0]);
    std::vector<Figure> figures;
    for (const std::vector<size_t>& group : groups) {
      std::vector<Curve> curves = {exact};
      for (const size_t candidate : group) curves.push_back(curve_of(rows_[candidate]));
      Chart frame = chart(fmt::format("curves-{}", figures.size() + 1),
                          "After each epoch." + bands(), "epoch");
      frame.exact = NAN;
      figures.push_back(line_chart(frame, curves));
    }
    return figures;
  }

 private:
  size_t exact_circuit(const SummaryRow& row) const {
    return plan_.exact_circuits[row.recipe->candidate];
  }

  std::string bands() const {
    return plan_.seeds.size() > 1
               ? " Lines are means, and bands reach from the lowest seed to the highest."
               : "";
  }

  Chart chart(const std::string& name, const std::string& caption,
              const std::string& x_title) const {
    const bool is_alone = plan_.labels.size() == 1;
    return {is_alone ? name : fmt::format("variant-{}-{}", variant_ + 1, name),
            is_alone ? caption : fmt::format("{}. {}", to_string(plan_.labels[variant_]), caption),
            x_title, metric_.heading(), metric_.scaled(rows_[0].score.mean)};
  }

  Mark mark(const SummaryRow& row, double x) const {
    return {
        plan_.candidates[row.recipe->candidate].name + (row.diverged > 0 ? " (some diverged)" : ""),
        x, metric_.scaled(row.score.mean), metric_.scaled(row.score.margin)};
  }

  Curve::Point spread(double x, std::vector<double> values) const {
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    if (values.empty()) return {x, NAN};
    const auto [low, high] = std::ranges::minmax(values);
    return {x, metric_.scaled(estimate(values).mean), metric_.scaled(low), metric_.scaled(high)};
  }

  // A line for each built-in mantissa family, if any but the exact circuits has several widths.
  Figure by_width() const {
    std::vector<Curve> families;
    for (const SummaryRow& row : rows_.subspan(1)) {
      const Multiplier& multiplier = plan_.candidates[row.recipe->candidate].multiplier;
      if (!multiplier.is_builtin() || multiplier.takes_integers() || multiplier.is_unit()) continue;
      const std::string name = multiplier.name().substr(0, multiplier.name().find(':'));
      const auto known = std::ranges::find(families, name, &Curve::name);
      std::vector<double> values;
      values.reserve(row.recipe->jobs.size());
      for (const size_t job : row.recipe->jobs) values.push_back(summary_.runs[job].value(metric_));
      (known != families.end() ? *known : families.emplace_back(Curve{name}))
          .points.push_back(spread(multiplier.format().bits.first, values));
    }
    for (Curve& family : families) std::ranges::sort(family.points, {}, &Curve::Point::x);
    if (families.empty() || families[0].points.size() < 3) return {};
    return line_chart(chart("widths", "Each family against its width." + bands(), "mantissa bits"),
                      families);
  }

  Curve curve_of(const SummaryRow& row) const {
    std::vector<std::vector<double>> by_epoch;
    for (const size_t job : row.recipe->jobs) {
      const FinishedRun& run = summary_.runs[job];
      if (!run.outcome.divergence.empty()) continue;
      std::vector<double> history = run.outcome.own_scores;
      if (history.size() == 1) continue;  // nothing tells its epochs apart
      for (const EpochMetrics& epoch : read_history(out_ / run.folder))
        history.push_back(metric_.among(epoch));
      by_epoch.resize(std::max(by_epoch.size(), history.size()));
      for (size_t epoch = 0; epoch < history.size(); ++epoch)
        by_epoch[epoch].push_back(history[epoch]);
    }
    Curve curve{mark(row, 0).name, {}, row.recipe->candidate == 0};
    for (const std::vector<double>& values : by_epoch)
      curve.points.push_back(spread(static_cast<double>(curve.points.size() + 1), values));
    return curve;
  }

  const Summary& summary_;
  const Comparison& plan_;
  const Metric& metric_;
  size_t variant_;
  std::span<const SummaryRow> rows_;  // by candidate
  Path out_;
};

void add_divergences(Page& page, const Summary& summary) {
  TextTable table = {{"run", "what happened"}};
  for (size_t job = 0; job < summary.runs.size(); ++job)
    if (const std::string& why = summary.runs[job].outcome.divergence; !why.empty())
      table.push_back({summary.plan.name_of(summary.plan.jobs[job]), why});
  if (table.size() == 1) return;
  page.heading("Runs that diverged");
  page.table(table);
}

TextTable facts_of(const Summary& summary, const TextTable& more) {
  const Comparison& plan = summary.plan;
  TextTable facts;
  std::set<std::string> makers;
  for (const FinishedRun& run : summary.runs)
    if (const std::string maker = run.outcome.program + " on " + run.outcome.device;
        makers.insert(maker).second)
      facts.push_back({"runs by", maker});
  std::vector<std::string> seeds;
  seeds.reserve(plan.seeds.size());
  for (const int64_t seed : plan.seeds) seeds.push_back(std::to_string(seed));
  facts.push_back({"seeds", join(seeds)});
  facts.insert(facts.end(), more.begin(), more.end());
  return facts;
}

Page study_report(const Summary& summary, const StudySources& sources,
                  const StudyOptions& options) {
  constexpr const char* kModes[] = {
      "Each run trains the model from scratch with its multiplier.",
      "Each run scores the same trained weights, with its multiplier in the forward pass.",
      "Each run trains the same trained weights further, with its multiplier."};
  const Comparison& plan = summary.plan;
  Page page("Study: " + Path(plan.name).stem().string());
  page.paragraphs(kModes[static_cast<int>(plan.mode)]);
  page.heading("Summary");
  page.table(summary.table());
  page.paragraphs(summary.notes());
  add_divergences(page, summary);

  std::vector<Figure> comparisons, curves;
  const size_t drawn = std::min(plan.labels.size(), kMostVariantsDrawn);
  for (size_t variant = 0; variant < drawn; ++variant) {
    const VariantFigures figures(summary, variant, options.out);
    std::ranges::move(figures.comparisons(), std::back_inserter(comparisons));
    if (plan.mode != StudyMode::evaluate)
      std::ranges::move(figures.learning_curves(), std::back_inserter(curves));
  }
  std::string heading = plan.metric.quantity();
  heading[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(heading[0])));
  page.heading(heading);
  if (drawn < plan.labels.size())
    page.paragraphs(
        fmt::format("Only the first {} of {} variants are drawn.", drawn, plan.labels.size()));
  page.figures(std::move(comparisons));
  page.heading("Learning curves");
  page.figures(std::move(curves));
  add_heat_maps(page, plan.candidates);

  add_provenance(page, options.provenance, facts_of(summary, sources.facts), plan.candidates);
  for (const auto& [caption, text] : sources.listings) {
    page.paragraphs(caption);
    page.code(text);
  }
  return page;
}

}  // namespace

std::vector<std::string> study_files() {
  return {kRunsFolder,   "results.csv", "summary.csv", "energy.csv",
          "summary.tex", kReportFile,   kFiguresFolder};
}

StudyResult write_study(const Summary& summary, const StudySources& sources,
                        const OutputFolder& folder, const StudyOptions& options, const Warn& warn) {
  StudyResult result{summary.run_records(), summary.summary_records(), summary.table(),
                     summary.notes(), summary.runs.size()};
  for (const FinishedRun& run : summary.runs)
    if (run.is_reused)
      ++result.reused;
    else
      result.run_seconds += run.outcome.seconds;
  folder.write("results.csv", to_csv(result.results));
  folder.write("summary.csv", to_csv(result.summary));
  folder.write("energy.csv", to_csv(summary.energy_records()));
  folder.write("summary.tex", to_latex(result.table));
  study_report(summary, sources, options).write(folder, options.devices.cores, warn);
  return result;
}

}  // namespace approxnn
