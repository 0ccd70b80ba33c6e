#include "study/search/findings.hpp"

#include <algorithm>

namespace approxnn {

SearchTerms::SearchTerms(std::vector<Candidate> listed, const std::optional<Path>& costs,
                         EnergyMeasure measure, const std::string& costs_name, const Warn& warn)
    : candidates(std::move(listed)), energy_model(candidates, costs, measure, warn) {
  if (std::ranges::any_of(candidates, &Multiplier::is_exact, &Candidate::multiplier))
    energy_model.price_exact_products();
  std::vector<std::string> names;
  for (size_t i = 0; i < candidates.size(); ++i)
    if (std::isnan(energy_model.of(i))) names.push_back(in_quotes(candidates[i].name));
  if (!names.empty())
    reject(
        "no cost is known for {}; give {} a CSV file with their name and power_mw, or the word "
        "synthesize",
        join(names), costs_name);
}

double SearchTerms::energy_of(const Assignment& assignment) const {
  double energy = 0;
  for (size_t i = 0; i < layers.size(); ++i) energy += energy_model.of(layers[i], assignment[i]);
  return energy;
}

void SearchTerms::require_usable(int64_t budget, int64_t seed, const char* prefix) const {
  if (seed < 0) reject("{}seed: found {}; give 0 or more", prefix, seed);
  if (budget < space().multipliers || budget > kMaxSearchBudget)
    reject("{}budget: found {}; give from {}, one for each multiplier, to {}", prefix, budget,
           space().multipliers, with_commas(kMaxSearchBudget));
}

Findings::Findings(const SearchTerms& terms, const Scored& scored, std::string extension)
    : front(front_of(scored)),
      test_metric(terms.metric),
      tests(front.size() + 1, NAN),
      terms_(terms),
      scored_(scored),
      extension_(std::move(extension)) {
  test_metric.is_test = true;
  for (const auto& [assignment, point] : scored)
    dearest_ = std::max(dearest_, uniform_energy(assignment));
}

std::string Findings::file_of(size_t choice) const {
  return fmt::format("choice-{}{}", choice + 1, extension_);
}

std::string Findings::extent(int64_t seed) const {
  const double all = terms_.space().size();
  return with_commas(std::ssize(scored_)) + " assignments were scored" +
         (static_cast<double>(scored_.size()) == all
              ? ", which is all"
              : fmt::format(" of {:.6g}, with seed {}", all, seed));
}

SearchResult Findings::write(const OutputFolder& folder, const std::string& notes,
                             Page& page) const {
  SearchResult result{{},
                      table(),
                      notes,
                      scored_.size(),
                      static_cast<double>(scored_.size()) == terms_.space().size()};
  for (size_t i = 0; i < front.size(); ++i) {
    Record& record = result.front.emplace_back(record_of(front[i]));
    record.insert(record.end(), {{test_metric.name(), tests[i]}, {"model", file_of(i)}});
  }
  Records all;
  for (const auto& [assignment, point] : scored_) all.push_back(record_of(assignment));
  folder.write("scored.csv", to_csv(all));
  folder.write("front.csv", to_csv(result.front));
  folder.write("front.tex", to_latex(result.table));
  page.heading("The front");
  page.table(result.table);
  page.paragraphs(notes);
  page.figures(figures());
  return result;
}

TextTable Findings::table() const {
  TextTable text = {{"choice"}};
  for (const PassProducts& layer : terms_.layers) text[0].push_back("layer " + layer.name);
  text[0].insert(text[0].end(),
                 {"energy", "relative (%)", terms_.metric.heading(), test_metric.heading()});
  for (size_t i = 0; i < front.size(); ++i) {
    auto& row = text.emplace_back(1, std::to_string(i + 1));
    for (const int candidate : front[i]) row.push_back(terms_.candidates[candidate].name);
    const double energy = scored_.at(front[i]).cost;
    row.insert(row.end(),
               {terms_.energy_model.shown(energy), with_decimals(100 * energy / dearest_, 2),
                terms_.metric.shown(validation_of(front[i])), test_metric.shown(tests[i])});
  }
  text.emplace_back(text[0].size());
  text.back().front() = "exact";
  text.back().back() = test_metric.shown(tests.back());
  text.back().end()[-2] = terms_.metric.shown(exact_validation);
  return without_empty_columns(std::move(text));
}

std::vector<Figure> Findings::figures() const {
  const Metric& metric = terms_.metric;
  std::vector<Mark> selected, tested;
  for (const auto& [assignment, point] : scored_) {
    const bool on_front = std::ranges::count(front, assignment) > 0;
    selected.push_back(
        {uniform_energy(assignment) >= 0 ? terms_.candidates[assignment[0]].name : "",
         100 * point.cost / dearest_, metric.scaled(validation_of(assignment)), NAN, on_front});
  }
  for (size_t i = 0; i < front.size(); ++i)
    tested.push_back({std::to_string(i + 1), 100 * scored_.at(front[i]).cost / dearest_,
                      metric.scaled(tests[i])});
  const std::string energy =
      "multiplier energy (% of the dearest multiplier's" + terms_.energy_model.axis_remark() + ")";
  std::vector<Figure> figures = scatter_charts(
      {"validation",
       "Every assignment that was scored. Those with a name have that multiplier in every layer.",
       energy, metric.heading(), metric.scaled(exact_validation)},
      metric, selected);
  std::ranges::move(scatter_charts({"test", "The choices by number, on the test data.", energy,
                                    test_metric.heading(), metric.scaled(tests.back())},
                                   metric, tested),
                    std::back_inserter(figures));
  return figures;
}

double Findings::validation_of(const Assignment& assignment) const {
  return terms_.metric.merit(scored_.at(assignment).merit);
}

double Findings::uniform_energy(const Assignment& assignment) const {
  return std::ranges::count(assignment, assignment[0]) == std::ssize(assignment)
             ? scored_.at(assignment).cost
             : NAN;
}

Record Findings::record_of(const Assignment& assignment) const {
  Record record;
  for (size_t i = 0; i < assignment.size(); ++i)
    record.emplace_back("layer_" + terms_.layers[i].name, terms_.candidates[assignment[i]].name);
  const double energy = scored_.at(assignment).cost;
  record.insert(record.end(), {{"energy", energy},
                               {"energy_unit", terms_.energy_model.unit()},
                               {"relative_energy", energy / dearest_},
                               {terms_.metric.name(), validation_of(assignment)}});
  return record;
}

}  // namespace approxnn
