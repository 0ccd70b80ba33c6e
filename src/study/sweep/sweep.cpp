#include "study/sweep/sweep.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "core/message.hpp"
#include "train/run/run.hpp"
#include "train/run/run_folder.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

std::vector<FinishedRun> find_runs(const Plan& plan, const Path& out) {
  RunFolders folders(out);
  std::error_code missing;
  std::vector<FinishedRun> runs;
  for (const Job& job : plan.jobs) {
    const std::string& name = plan.candidates[plan.recipes[job.recipe].candidate].name;
    FinishedRun& run = runs.emplace_back(
        FinishedRun{folders.find(job.key, job.is_pretraining ? "pretrained" : name, job.seed)});
    const std::optional<Outcome> outcome = load_outcome(out / run.folder, job.key);
    run.is_reused = outcome && (!job.is_pretraining || !outcome->divergence.empty() ||
                                exists(out / run.folder / kWeightsFile, missing));
  }
  return runs;
}

// In products, which is what the time follows.
double products_in(const Recipe& recipe, const Dataset& data) {
  const int64_t samples =
      recipe.trains() ? recipe.samples_trained : (data.test ? *data.test : data.train).count();
  double products = 0;
  for (const PassProducts& pass : recipe.products)
    if (recipe.trains() || pass.pass == kForward) products += static_cast<double>(pass.per_sample);
  return products * static_cast<double>(samples);
}

// False if it was stopped.
bool train_job(Backend& backend, const Model& model, const Dataset& data, const RunOptions& options,
               const std::function<bool(double)>& advance, Outcome& outcome) {
  const auto on_step = [&](const Trainer& trainer) {
    return advance(static_cast<double>(trainer.steps_done()) /
                   static_cast<double>(trainer.steps_per_epoch() * model.training.epochs));
  };
  const auto trainer = train(backend, model, data, options, {.on_step = on_step});
  if (!trainer->is_finished()) return false;
  const EpochMetrics& last = trainer->history().back();
  outcome = {"", last.train_loss, last.validation, last.test};
  return true;
}

Outcome score_job(Backend& backend, const Model& model, const Dataset& data, const Path& weights) {
  Predictor predictor = with_weights(backend, model, data, read_weights(weights), weights.string());
  Outcome outcome;
  if (data.test) outcome.test = predictor.score(predictor.batches(*data.test, ignore_warning));
  if (model.data.validation == 0) return outcome;
  Batches held_out = predictor.batches(data.train, ignore_warning);
  held_out.set_order(split_samples(model, data.train.count()).validation);
  outcome.validation = predictor.score(held_out);
  return outcome;
}

class Sweep {
 public:
  Sweep(const Plan& plan, const StudyOptions& options, const StudyObserver& observer)
      : plan_(plan), options_(options), observer_(observer), runs_(find_runs(plan, options.out)) {}

  std::vector<FinishedRun> run() && {
    observer_.on_start(runs_.size(), std::ranges::count(runs_, true, &FinishedRun::is_reused));
    const std::vector<size_t> stages[] = {own_jobs(/*is_pretraining=*/true), own_jobs(false)};
    // No rank may finish a run before all have seen which were missing.
    options_.peers.barrier();
    for (const std::vector<size_t>& jobs : stages) {
      run_stage(jobs);
      options_.peers.barrier();
    }
    if (options_.peers.rank != 0) return {};
    for (size_t job = 0; job < runs_.size(); ++job) runs_[job].outcome = outcome_of(job);
    return std::move(runs_);
  }

 private:
  Path folder_of(size_t job) const { return options_.out / runs_[job].folder; }
  const Recipe& recipe_of(size_t job) const { return plan_.recipes[plan_.jobs[job].recipe]; }
  const Dataset& data_of(size_t job) const {
    return plan_.inputs[plan_.jobs[job].recipe].data->samples;
  }
  double work_of(size_t job) const { return products_in(recipe_of(job), data_of(job)); }

  Outcome outcome_of(size_t job) const {
    if (auto outcome = load_outcome(folder_of(job), plan_.jobs[job].key))
      return *std::move(outcome);
    throw Error(fmt::format("{}: has no result; every rank must see the same folder and inputs",
                            folder_of(job).string()));
  }

  // The longest first, so that the cores end together.
  std::vector<size_t> own_jobs(bool is_pretraining) {
    std::vector<size_t> missing, own;
    for (size_t job = 0; job < runs_.size(); ++job)
      if (!runs_[job].is_reused && plan_.jobs[job].is_pretraining == is_pretraining)
        missing.push_back(job);
    std::ranges::sort(missing, {}, [&](size_t job) { return std::pair(-work_of(job), job); });
    for (size_t i = options_.peers.rank; i < missing.size(); i += options_.peers.size) {
      own.push_back(missing[i]);
      work_ += work_of(missing[i]);
    }
    return own;
  }

  void run_stage(const std::vector<size_t>& jobs) {
    if (jobs.empty()) return;
    const int cores = options_.devices.tasks_at_once();
    const int spare_threads = std::max<int>(1, cores / static_cast<int>(jobs.size()));
    const auto task = [&](size_t i, const std::atomic<bool>& stopping) {
      // Only an exact product's bits can depend on the number of threads.
      const bool has_exact =
          std::ranges::any_of(recipe_of(jobs[i]).products, &PassProducts::is_exact);
      run_job(jobs[i], has_exact ? 1 : spare_threads, stopping);
    };
    run_tasks(jobs.size(), cores, task, [&] {
      std::unique_lock lock(mutex_);
      const std::vector<std::string> lines = std::exchange(lines_, {});
      lock.unlock();
      observer_.on_progress(std::min(1.0, work_done_ / work_));
      for (const std::string& line : lines) observer_.on_run(line);
    });
  }

  void run_job(size_t index, int threads, const std::atomic<bool>& stopping) {
    const Job& job = plan_.jobs[index];
    const Path folder = folder_of(index);
    const auto start = std::chrono::steady_clock::now();
    const std::unique_ptr<Backend> backend = options_.devices.open(threads);
    double share_done = 0;
    const auto advance = [&](double share) {
      work_done_ += (share - std::exchange(share_done, share)) * work_of(index);
      return !stopping;
    };
    // Weights whose result is lost stay until their successors are whole.
    const bool repeats = exists(folder / kWeightsFile) && !exists(folder / kCheckpointFile);
    const Path work = repeats ? folder / "repeated" : folder;
    if (!exists(work / kCheckpointFile)) remove_all(work);
    create_folder(work);
    remove_unfinished_writes(folder);

    FinishedRun run;
    Outcome& outcome = run.outcome;
    try {
      const Model model = plan_.model_of(job);
      const std::optional<Path> weights = starting_weights(job);
      const Dataset& shared = data_of(index);
      std::optional<Dataset> fitted;
      if (weights && job.fits_data)
        fitted = fitted_to(plan_.init ? plan_.init_record : TrainingRecord::read(*weights), shared,
                           model, plan_.use(recipe_of(index).variant), ignore_warning);
      const Dataset& data = fitted ? *fitted : shared;
      if (weights && !recipe_of(index).trains())
        outcome = score_job(*backend, model, data, *weights);
      else if (!train_job(*backend, model, data, {work, weights, /*resume=*/true}, advance,
                          outcome))
        return;
      const auto lacks_loss = [](const Score& score) {
        return std::isfinite(score.accuracy) && !std::isfinite(score.loss);
      };
      if (!std::isfinite(run.value(plan_.metric)) || lacks_loss(outcome.test) ||
          lacks_loss(outcome.validation))
        throw DivergedError("its outputs are not finite");
    } catch (const DivergedError& error) {
      // What follows a semicolon is advice for a single run.
      const std::string_view why = error.what();
      outcome = {std::string(why.substr(0, why.find(';')))};
    }
    outcome.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    outcome.device = backend->name();
    outcome.program = options_.provenance.program;
    if (repeats) {
      for (const char* name : {kModelFile, kMetricsFile, kBuffersFile, kWeightsFile})
        if (exists(work / kWeightsFile)) rename(work / name, folder / name);
      remove_all(work);
    }
    save_outcome(folder, job.key, outcome);
    remove(folder / kCheckpointFile);
    advance(1);
    announce(job, run);
  }

  std::optional<Path> starting_weights(const Job& job) const {
    plan_.require_same_init();
    if (!job.starts_from) return plan_.init;
    if (!outcome_of(*job.starts_from).divergence.empty())
      throw DivergedError("the exact training that it starts from diverged");
    return folder_of(*job.starts_from) / kWeightsFile;
  }

  void announce(const Job& job, const FinishedRun& run) {
    const Metric& metric = plan_.metric;
    const std::string result =
        run.outcome.divergence.empty() ? metric.stated(run.value(metric)) : run.outcome.divergence;
    const std::lock_guard lock(mutex_);
    lines_.push_back(
        fmt::format("{}: {} ({:.1f} s)", plan_.name_of(job), result, run.outcome.seconds));
  }

  const Plan& plan_;
  const StudyOptions& options_;
  const StudyObserver& observer_;
  std::vector<FinishedRun> runs_;
  double work_ = 0;
  std::atomic<double> work_done_ = 0;
  std::mutex mutex_;
  std::vector<std::string> lines_;  // for the caller's thread to pass on
};

}  // namespace

std::vector<FinishedRun> sweep(const Plan& plan, const StudyOptions& options,
                               const StudyObserver& observer) {
  return Sweep(plan, options, observer).run();
}

}  // namespace approxnn
