#include <nlohmann/json.hpp>

#include <csignal>
#include <numeric>

#include "cli/commands.hpp"
#include "cli/layer_table.hpp"
#include "cli/model_options.hpp"
#include "cli/progress.hpp"
#include "cli/ranks.hpp"
#include "cli/scores.hpp"
#include "parallel/train_on_ranks.hpp"
#include "train/run/run_folder.hpp"

namespace approxnn::cli {
namespace {

struct TrainOptions : ModelOptions {
  std::string model, out;
  std::optional<std::string> replay;
  bool resume = false;
};

volatile std::sig_atomic_t stop_signal = 0;

// Schedulers and `timeout` may send a signal twice, so a second one changes nothing.
void stop_at_next_step_on_signal() {
  for (const int number : {SIGINT, SIGTERM})
    std::signal(number, [](int caught) { stop_signal = caught; });
}

std::string summary(const EpochMetrics& metrics, const Model& model, const Dataset& data) {
  std::string text = describe("train", {metrics.train_loss});
  if (model.data.validation > 0) text += ", " + describe("validation", metrics.validation);
  if (data.test) text += ", " + describe("test", metrics.test);
  return text;
}

void announce_ranks(const Model& model, int ranks, int threads) {
  const Parallel parallel = model.training.parallel;
  if (ranks > 1)
    log_info(fmt::format("{} ranks, {}; threads on rank 0: {}", ranks,
                         parallel == Parallel::sync ? "each with a part of every batch"
                                                    : "a parameter server and its workers",
                         threads));
  else if (parallel == Parallel::sync)
    log_warning("training.parallel is sync, but there is one rank; start more with mpirun");
  if (model.optimizer.type == OptimizerType::dc_sgd &&
      (parallel == Parallel::async ? ranks == 2 : model.training.workers == 1))
    log_warning(
        fmt::format("with one worker no gradient is stale, so dc_sgd equals SGD; {}",
                    parallel == Parallel::async ? "start more ranks" : "set training.workers"));
}

// Adds it to the result, and logs it.
void report_loss_scale(const Trainer& trainer, Json& fields) {
  const LossScaler::State state = trainer.loss_scale();
  const auto skipped = static_cast<int64_t>(state.skipped_steps);
  fields["loss_scale"] = state.scale;
  fields["skipped_steps"] = skipped;
  log_info(fmt::format("the loss scale ended at {}; {} of {} steps overflowed and were skipped",
                       state.scale, with_commas(skipped), with_commas(trainer.steps_done())));
}

void report_staleness(const Arrivals& arrivals, Json& fields) {
  const std::vector<int64_t> ages = staleness(arrivals);
  const double mean = std::accumulate(ages.begin(), ages.end(), 0.0) / std::ssize(ages);
  const int64_t most = std::ranges::max(ages);
  fields["staleness"] = {{"mean", mean}, {"max", most}};
  log_info(fmt::format("gradients were {:.2f} steps stale on average, and {} at most", mean, most));
}

void announce(Trainer& trainer, const Dataset& data, const Backend& backend) {
  const Model& model = trainer.model();
  const Split split = split_samples(model, data.train.count());
  log_info(fmt::format("{} on {}: {} samples of {} features{}{}\n{}", model.name, backend.name(),
                       with_commas(std::ssize(split.train)), with_commas(data.train.width()),
                       split.validation.empty() ? ""
                                                : ", " + with_commas(std::ssize(split.validation)) +
                                                      " more to validate on",
                       data.test ? ", and " + with_commas(data.test->count()) + " to test on" : "",
                       layer_table(trainer.predictor().network(), /*training=*/true)));
  if (const std::vector<std::string>& classes = data.names.classes; !classes.empty()) {
    std::vector<std::string> shown;
    for (size_t i = 0; i < std::min<size_t>(classes.size(), 20); ++i)
      shown.push_back(fmt::format("{} {}", i, in_quotes(classes[i])));
    log_info(fmt::format("{} classes: {}", classes.size(), join(shown)));
  }
  if (trainer.is_finished())
    log_info("the run is already finished");
  else if (trainer.steps_done() > 0)
    log_info(fmt::format("resuming in epoch {}, after step {}", trainer.history().size() + 1,
                         with_commas(trainer.steps_done())));
}

int train_model(const TrainOptions& options) {
  parallel::World& world = join_ranks();
  const ComputeOptions compute = placed(options, world);
  Model model{.optimizer = OptimizerSettings()};
  std::unique_ptr<Backend> backend;
  Dataset data;
  const RunOptions run{options.out, options.init, options.resume, options.replay};
  world.all_or_none([&] {
    ModelChanges changes = options.changes;
    if (options.replay) changes.assignments.emplace_back("training.parallel=async");
    model = read_model(read_yaml(options.model), changes, log_warning);
    if (options.out.empty()) reject("--out: is empty; name the run's folder");
    if (world.rank() == 0) RunFolder::require_usable(options.out, options.resume);
    backend = compute.open();
    data = load_dataset(model.data, model.loss);
    fit_to_start(data, model, run, log_warning);
  });
  if (world.rank() > 0) stop_at_next_step_on_signal();

  using Clock = std::chrono::steady_clock;
  Clock::time_point epoch_start;
  std::vector<double> epoch_seconds;
  std::optional<ProgressBar> bar;
  const int64_t epochs = model.training.epochs;
  const Observer observer{
      log_warning,
      [&](Trainer& trainer) {
        stop_at_next_step_on_signal();
        announce(trainer, data, *backend);
        announce_ranks(model, world.size(), compute.threads);
        bar.emplace(trainer.steps_done(), epochs * trainer.steps_per_epoch());
        epoch_start = Clock::now();
      },
      [&](const Trainer& trainer) {
        const int64_t epoch = (trainer.steps_done() - 1) / trainer.steps_per_epoch() + 1;
        bar->show(fmt::format("epoch {}/{}", epoch, epochs), trainer.steps_done());
        return stop_signal == 0;
      },
      [&](const Trainer& trainer) {
        const Clock::time_point start = std::exchange(epoch_start, Clock::now());
        epoch_seconds.push_back(std::chrono::duration<double>(epoch_start - start).count());
        bar->clear();
        log_info(fmt::format("epoch {}/{}: {} ({:.2f} s)", trainer.history().size(), epochs,
                             summary(trainer.history().back(), model, data), epoch_seconds.back()));
      }};
  const auto trainer = parallel::train_on_ranks(world, *backend, model, data, run, observer,
                                                [] { return stop_signal != 0; });
  if (world.rank() > 0) return kDone;
  bar.reset();

  if (!trainer->is_finished()) {
    log_info(fmt::format("stopped after step {} and saved a checkpoint; add --resume to go on",
                         with_commas(trainer->steps_done())));
    if (world.size() > 1) return kFailed;
    // Dying of the signal is what tells a shell's loop to stop too.
    std::signal(stop_signal, SIG_DFL);
    std::raise(stop_signal);
    return kFailed;
  }
  const EpochMetrics& last = trainer->history().back();
  Json fields = {{"test_accuracy", last.test.accuracy},
                 {"test_loss", last.test.loss},
                 {"validation_accuracy", last.validation.accuracy},
                 {"validation_loss", last.validation.loss},
                 {"train_loss", last.train_loss},
                 {"epochs", epochs},
                 {"epoch_seconds", epoch_seconds},
                 {"device", backend->name()},
                 {"ranks", world.size()},
                 {"out", options.out},
                 {"layers", layer_fields(trainer->predictor().network(), /*training=*/true)}};
  if (model.training.loss_scale.is_dynamic()) report_loss_scale(*trainer, fields);
  if (!trainer->arrivals().empty()) report_staleness(trainer->arrivals(), fields);
  print_result(options.json, fields,
               fmt::format("{}: {}", options.out, summary(last, model, data)));
  return kDone;
}

}  // namespace

void add_train_command(const Command& approxnn) {
  const auto options = std::make_shared<TrainOptions>();
  const Command command = approxnn.subcommand(
      "train", "Train a model file into a run folder",
      "approxnn train models/mlp.yaml --multiplier mitchell:7 --out runs/mitchell");
  command.required("MODEL", options->model, "The model's YAML file");
  command.required("--out", options->out, "The run's folder");
  command.flag("--resume", options->resume, "Go on from the folder's checkpoint, if it has one");
  command.option("--replay", options->replay,
                 "Repeat the asynchronous run in this folder, in one process");
  options->declare(command);
  command.action([options] { return train_model(*options); });
}

}  // namespace approxnn::cli
