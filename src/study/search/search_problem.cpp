#include "study/search/search_problem.hpp"

#include <algorithm>

#include "core/random.hpp"
#include "train/run/run.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

constexpr size_t kMostBorrowedForValidation = 5000;

std::vector<Candidate> candidates_named(const SearchOptions& options, const Warn& warn) {
  std::list<Setting> items;
  for (const std::string& name : options.multipliers)
    items.push_back({.kind = Setting::Kind::value, .text = name, .origin = "MULTIPLIERS"});
  return list_candidates(items, warn, options.costs && asks_for_synthesis(*options.costs));
}

}  // namespace

SearchProblem::SearchProblem(const SearchOptions& options, Backend& backend, const Warn& warn)
    : SearchTerms(candidates_named(options, warn), options.costs, EnergyMeasure::automatic,
                  "--costs", warn) {
  // The model is read with exact products, but its quantization serves the candidates.
  const Warn warn_if_true = [&](const std::string& message) {
    if (!message.ends_with("no layer has an integer table") ||
        std::ranges::none_of(candidates, &Multiplier::takes_integers, &Candidate::multiplier))
      warn(message);
  };
  const TrainedModel trained = open_trained(backend, options.run, options.init,
                                            {options.assignments, "exact"}, warn_if_true);
  exact = trained.model;
  store(trained.predictor.network().named_weights(), weights);
  trained.record.save(weights);
  for (PassProducts products : count_products(trained.predictor.network())) {
    products.is_exact = false;
    if (products.pass == kForward && exact.layers[products.layer].type.starts_with("approx_"))
      layers.push_back(products);
  }

  data = trained.reread_data(warn);
  if (!data.test)
    reject("{}: a search reports on test data; name some under data.test, or with --set",
           exact.name);
  metric = {exact.loss != Loss::mse, /*is_test=*/false};
  Split split = split_samples(exact, data.train.count());
  training_rows = std::move(split.train);
  validation_rows = std::move(split.validation);

  // Holding samples out after training doesn't make them unseen.
  const std::string& held_out = trained.record.held_out;
  is_held_out =
      !validation_rows.empty() &&
      (held_out.empty() || held_out == held_out_by(exact.data.validation, exact.training.seed));
  if (validation_rows.empty()) {
    validation_rows = training_rows;
    shuffle(validation_rows, random_stream(exact.training.seed, Purpose::validation_split));
    validation_rows.resize(std::min(validation_rows.size(), kMostBorrowedForValidation));
  }
  if (!is_held_out)
    warn(fmt::format(
        "the search selects on {} samples that the weights were trained on; to hold some out, "
        "train with --set data.validation=0.1",
        with_commas(std::ssize(validation_rows))));

  for (int i = 0; i < std::ssize(candidates); ++i)
    Predictor(backend, model_of(Assignment(layers.size(), i)), trained.predictor.preprocessing())
        .batches(*data.test, i == 0 ? warn : ignore_warning);
}

Model SearchProblem::model_of(const Assignment& assignment) const {
  Setting file = exact.resolved;
  file.erase("multiplier");
  // Nothing is trained, and the gradient's tables are named relative to a run's folder.
  if (Setting* quantization = file.find("quantization"))
    for (const char* key : {"gradient", "gradient_tables", "half_window"}) quantization->erase(key);
  ModelChanges changes;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Candidate& candidate = candidates[assignment[i]];
    set_at(file, fmt::format("layers.{}.multiplier", layers[i].layer), candidate.source);
    if (candidate.is_in_memory)
      changes.own_multipliers[candidate.source.text] = candidate.multiplier;
  }
  Model model = read_model(std::move(file), changes, ignore_warning);
  for (size_t i = 0; i < layers.size(); ++i)
    if (const Candidate& candidate = candidates[assignment[i]];
        model.layers[layers[i].layer].multipliers[kForward].sha256() !=
        candidate.multiplier.sha256())
      throw Error(fmt::format("the table {} changed during the search", in_quotes(candidate.name)));
  return model;
}

}  // namespace approxnn
