#include "study/sweep/plan.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "io/sha256.hpp"
#include "train/data/image_folder.hpp"
#include "train/run/stored_tensors.hpp"
#include "train/trainer.hpp"

namespace approxnn {
namespace {

bool has_integers(const Plan& plan) {
  return std::ranges::any_of(plan.candidates, &Multiplier::takes_integers, &Candidate::multiplier);
}

Model model_for(const Plan& plan, size_t variant_index, size_t candidate, bool is_pretraining,
                std::optional<int64_t> seed, const Warn& warn) {
  const Variant& variant = plan.variants[variant_index];
  Setting file = is_pretraining ? variant.pretraining : variant.model;
  const Setting& source = plan.candidates[candidate].source;
  replace_multipliers(file, variant.passes.none() ? source : Setting{.kind = Setting::Kind::map});
  for (size_t pass = 0; variant.passes.any() && pass < kPassNames.size(); ++pass)
    set_at(file, fmt::format("multiplier.{}", kPassNames[pass]),
           variant.passes[pass] ? source : plan.candidates[0].source);
  if (seed)
    set_at(file, "training.seed",
           {.kind = Setting::Kind::value, .text = std::to_string(*seed), .origin = plan.name});
  // The labels of the results must be true of the model.
  for (const Change& change : variant.changes)
    if (change.source == Change::Source::vary && candidate == 0 && !seed) change.require_in(file);
  // A baseline of another kind has no use for these keys, and is one run for all their values.
  if (!plan.candidates[candidate].multiplier.takes_integers() && has_integers(plan))
    file.erase("quantization");
  ModelChanges changes;
  if (plan.candidates[candidate].is_in_memory)
    changes.own_multipliers[source.text] = plan.candidates[candidate].multiplier;
  Model model = read_model(std::move(file), changes, warn);
  settle_normalize(plan.init_record, model, plan.use(variant_index), warn);
  return model;
}

// Whether a key of the model can change a result of the study.
bool has_effect(const Plan& plan, const std::string& key, bool is_pretraining) {
  const bool trains = is_pretraining || plan.mode != StudyMode::evaluate;
  if (key.starts_with("quantization") && !has_integers(plan)) return false;
  if (key.ends_with(".initializer")) return is_pretraining || plan.mode == StudyMode::train;
  const bool is_for_training = key.starts_with("optimizer") || key.starts_with("data.augment") ||
                               key.ends_with(".rate") || key.ends_with(".momentum") ||
                               key.starts_with("quantization.gradient") ||
                               key == "quantization.half_window" ||
                               (key.starts_with("training.") && key != "training.batch_size");
  return trains || !is_for_training;
}

std::string sha256_without_seed(const Model& model) {
  std::string text = fmt::format("epochs={}\n", model.training.epochs);
  for (const auto& [key, value] : model.identity())
    if (key != "training.seed") text += fmt::format("{}={}\n", key, value);
  return sha256({text});
}

// Tells data sets apart before they are loaded.
std::string source_of(const Model& model) {
  std::string text = fmt::format("{} {} {}", model.data.name, static_cast<int>(model.loss),
                                 model.data.shape ? to_string(*model.data.shape) : "");
  for (const auto& given : {model.data.train, model.data.test}) {
    const SampleFiles files = given.value_or(SampleFiles());
    text += fmt::format("\n{}\n{}\n{}\n{}\n{}", files.features.string(), files.labels.string(),
                        join(files.label_columns), files.feature_array, files.label_array);
  }
  return text;
}

class Planner {
 public:
  Planner(Plan& plan, Backend& backend, const Warn& warn)
      : plan_(plan), backend_(backend), warn_(warn) {
    if (!plan.init) return;
    weights_ = read_weights(*plan.init);
    record_ = plan.init_record = TrainingRecord::read(*plan.init);
    plan.init_sha256 = content_sha256(*weights_);
  }

  void add_variant(size_t variant) {
    use_ = plan_.use(variant);
    effective_.clear();
    std::optional<size_t> pretraining;
    if (plan_.mode != StudyMode::train && !plan_.init)
      pretraining = add_recipe(variant, 0, true, {});
    for (size_t candidate = 0; candidate < plan_.candidates.size(); ++candidate)
      plan_.rows.push_back(add_recipe(variant, candidate, false, pretraining));

    if (plan_.is_before_finetuning(variant)) return;  // its twin is checked
    const Variant& added = plan_.variants[variant];
    const auto [twin, is_new] = variants_.emplace(sha256({effective_}), &added);
    if (!is_new)
      reject(
          "{}: vary: '{}' and '{}' come to the same runs: a value is listed twice, or its key "
          "has no effect in this study; keep one",
          plan_.name, to_string(twin->second->label), to_string(added.label));
    for (const Change& change : added.changes)
      if (!has_effect(plan_, change.key, pretraining && change.source != Change::Source::finetune))
        warn_(change.where + ": has no effect in this study");
  }

 private:
  const LoadedData& data_for(const Model& model) {
    const auto [entry, is_new] = plan_.data.try_emplace(source_of(model));
    if (is_new) {
      entry->second.samples = load_dataset(model.data, model.loss);
      entry->second.sha256 = entry->second.samples.sha256();
    }
    return entry->second;
  }

  void choose_metric(const Model& model, const Dataset& data) {
    if (!data.test && model.data.validation == 0)
      reject("{}: a study needs samples to score; give data.test, or data.validation",
             model.data.where);
    const Metric metric{model.loss != Loss::mse, data.test.has_value()};
    if (!plan_.rows.empty() && metric != plan_.metric)
      reject("{}: vary: one model is judged by {} and another by {}; make them two studies",
             plan_.name, plan_.metric.name(), metric.name());
    if (plan_.init && !data.test)
      warn_(fmt::format(
          "{}: init: the scores are of validation samples, which those weights were trained on "
          "unless they had the same seed and data.validation; give data.test",
          plan_.name));
    plan_.metric = metric;
  }

  // Whatever doesn't depend on the multiplier is checked once, with the exact one.
  void check_training(Model model, const LoadedData& loaded, bool is_pretraining) {
    const TensorFile* weights = weights_ && !is_pretraining ? &*weights_ : nullptr;
    std::optional<Dataset> fitted;
    data_hashes_.clear();
    for (const int64_t seed : plan_.seeds) {
      model.training.seed = seed;
      fitted = weights != nullptr ? fitted_data(model, loaded) : std::nullopt;
      data_hashes_.push_back(fitted ? std::optional(fitted->sha256()) : std::nullopt);
    }
    const Dataset& data = fitted ? *fitted : loaded.samples;
    // Scoring uses the training samples only to calibrate and to validate.
    const bool calibrates = std::ranges::any_of(plan_.candidates, &Multiplier::may_need_calibration,
                                                &Candidate::multiplier);
    if (plan_.init && use_ == Use::scoring && (calibrates || model.data.validation > 0))
      record_.require_same_samples(model, data, warn_);
    Trainer trainer(backend_, model, data, warn_, weights, record_.where);
    if (plan_.init && use_ == Use::scoring && !record_.names_classes() && model.data.train &&
        model.data.train->is_folder)
      require_folder_for_each_output(data.train.source, data.names.classes,
                                     trainer.predictor().network().output()[0]);
    preprocessing_ = trainer.predictor().preprocessing();
    training_samples_ = std::ssize(split_samples(model, data.train.count()).train);
    if (!is_pretraining) return choose_metric(model, data);
    // They have the shapes of the trained ones, which must fit the model that follows.
    store(trainer.predictor().network().named_weights(), weights_.emplace());
    record_ = {plan_.name + ": the model before finetune", name_of(model.data.normalize)};
    pretraining_ = std::move(model);
  }

  std::optional<Dataset> fitted_data(Model& model, const LoadedData& loaded) {
    if (pretraining_) {
      Model& before = *pretraining_;
      settle_normalize(record_, model, Use::training, warn_);
      const Dataset& seen = data_for(before).samples;
      if (&seen == &loaded.samples && before.data.validation == model.data.validation)
        return std::nullopt;
      before.training.seed = model.training.seed;
      record_.preprocessing = Preprocessing::of(
          seen, split_samples(before, seen.train.count()).train, before.data.normalize);
    }
    return fitted_to(record_, loaded.samples, model, use_, warn_);
  }

  void note_effective_settings(const Model& model, const std::string& data_sha256,
                               bool is_pretraining) {
    Identity settings = model.identity();
    settings.erase("training.seed");
    settings.insert(
        {{"training.epochs", std::to_string(model.training.epochs)}, {"data", data_sha256}});
    for (const auto& [key, value] : settings)
      if (has_effect(plan_, key, is_pretraining)) effective_ += fmt::format("{}={}\n", key, value);
  }

  size_t add_recipe(size_t variant, size_t candidate, bool is_pretraining,
                    std::optional<size_t> pretraining) {
    Model model = model_for(plan_, variant, candidate, is_pretraining, {}, warn_);
    if (model.training.parallel != Parallel::none)
      reject(
          "{}: training.parallel: a study gives each run to one process; remove the key, and use "
          "training.workers for stale gradients",
          model.name);
    const std::vector own_seed = {static_cast<int64_t>(model.training.seed)};
    if (plan_.seeds.empty()) plan_.seeds = own_seed;
    if (const Setting* seed = model.resolved.find("training")->find("seed");
        seed->is_changed && plan_.seeds != own_seed)
      reject("{}: the study itself sets 'training.seed'; use its key seeds", seed->origin);
    const LoadedData& data = data_for(model);
    if (candidate == 0) check_training(model, data, is_pretraining);
    note_effective_settings(model, data_hashes_[0].value_or(data.sha256), is_pretraining);
    const bool trains = is_pretraining || use_ == Use::training;
    const Predictor predictor(backend_, model, preprocessing_, trains ? training_samples_ : 0);

    plan_.inputs.push_back({is_pretraining, &data, sha256_without_seed(model)});
    Recipe recipe{variant, candidate, count_products(predictor.network()),
                  trains ? training_samples_ * model.training.epochs : 0};
    // Every seed would score the same weights, those of init.
    const size_t seeds = plan_.init && !trains ? 1 : plan_.seeds.size();
    for (size_t seed = 0; seed < seeds; ++seed) {
      Job job{plan_.recipes.size(), plan_.seeds[seed], {}, {}, is_pretraining};
      job.fits_data = data_hashes_[seed].has_value();
      if (pretraining) job.starts_from = plan_.recipes[*pretraining].jobs[seed];
      job.key = sha256({fmt::format(
          "{} model {} data {} seed {} from {}", trains ? "train" : "score",
          plan_.inputs.back().sha256, data_hashes_[seed].value_or(data.sha256), job.seed,
          job.starts_from ? plan_.jobs[*job.starts_from].key : plan_.init_sha256)});
      const auto [known, is_new] = jobs_by_key_.emplace(job.key, plan_.jobs.size());
      if (is_new) plan_.jobs.push_back(std::move(job));
      recipe.jobs.push_back(known->second);
    }
    plan_.recipes.push_back(std::move(recipe));
    return plan_.recipes.size() - 1;
  }

  Plan& plan_;
  Backend& backend_;
  const Warn& warn_;
  std::map<std::string, size_t> jobs_by_key_;
  std::map<std::string, const Variant*> variants_;  // by the hash of their effective settings
  // Of the variant in hand.
  Use use_ = Use::training;
  std::string effective_;
  std::optional<Model> pretraining_;
  std::optional<TensorFile> weights_;
  TrainingRecord record_;
  std::vector<std::optional<std::string>> data_hashes_;  // by seed, where the data is fitted
  Preprocessing preprocessing_;
  int64_t training_samples_ = 0;
};

}  // namespace

Plan::Plan(StudyFile file, Backend& backend, const Warn& warn) : StudyFile(std::move(file)) {
  Planner planner(*this, backend, warn);
  for (size_t variant = 0; variant < variants.size(); ++variant) planner.add_variant(variant);
  for (const Recipe& recipe : recipes)
    if (std::ranges::any_of(recipe.products,
                            [&](const auto& each) { return recipe.counts_exact(each); }))
      energy_model.price_exact_products();
}

Model Plan::model_of(const Job& job) const {
  const Recipe& recipe = recipes[job.recipe];
  Model model = model_for(*this, recipe.variant, recipe.candidate,
                          inputs[job.recipe].is_pretraining, job.seed, ignore_warning);
  if (sha256_without_seed(model) != inputs[job.recipe].sha256)
    throw Error(fmt::format("the table {} changed during the study; start it again to go on",
                            in_quotes(candidates[recipe.candidate].name)));
  return model;
}

void Plan::require_same_init() const {
  if (init && content_sha256(read_weights(*init)) != init_sha256)
    throw Error(
        fmt::format("{}: changed during the study; start it again to go on", init->string()));
}

}  // namespace approxnn
