#include "api/job.hpp"

#include "core/float_mode.hpp"
#include "core/message.hpp"
#include "io/section.hpp"
#include "train/run/run_folder.hpp"

namespace approxnn::api {
namespace {

constexpr const char* kArrays = "the arrays that are passed";

// With `replaces_data`, or if it names none, the model is marked as taking a program's arrays.
Model read(const Job& job, bool replaces_data, bool replaces_test) {
  Setting file = job.file ? *job.file : read_yaml(job.path);
  ModelChanges changes = job.changes;
  assign(file, std::exchange(changes.assignments, {}), job.warn);
  Section keys = Section(file, "").section("data", "name");
  if (replaces_data || (keys.find("name") == nullptr && keys.find("train") == nullptr))
    assign(file, "data.arrays=true");
  Setting& data = *file.find("data");
  if (replaces_data) take_out(data, "name", kArrays), take_out(data, "train", kArrays);
  if (replaces_data || replaces_test) take_out(data, "test", kArrays);
  return read_model(std::move(file), changes, job.warn);
}

}  // namespace

std::string Job::offer(const Multiplier& multiplier) {
  if (multiplier.is_builtin()) return multiplier.name();
  changes.own_multipliers[multiplier.sha256()] = multiplier;
  return multiplier.sha256();
}

Samples LabelledArrays::checked(Loss loss, const std::optional<Shape>& shape) const {
  Samples samples = samples_from(features, name + " features", shape);
  add_labels(samples, labels, loss, name + " labels");
  return samples;
}

Array lent_array(const void* values, Scalar type, std::vector<int64_t> shape) {
  size_t bytes = size_of(type);
  for (const int64_t extent : shape) bytes *= extent;
  return {type, std::move(shape), {}, {static_cast<std::byte*>(const_cast<void*>(values)), bytes}};
}

TrainedHere train_job(Backend& backend, const Job& job, const std::optional<LabelledArrays>& train,
                      const std::optional<LabelledArrays>& test, const Path& out, bool resume,
                      Observer observer) {
  const StandardFloatMode float_mode;
  if (resume && out.empty()) reject("resume: needs `out`, the folder of the run to go on with");
  Model model = read(job, train.has_value(), test.has_value());
  if (!out.empty()) RunFolder::require_usable(out, resume);
  Dataset data = train ? Dataset{train->checked(model.loss, model.data.shape)}
                       : load_dataset(model.data, model.loss);
  if (test) data.test = test->checked(model.loss, model.data.shape);
  observer.warn = job.warn;
  const RunOptions options{out, job.init, resume};
  fit_to_start(data, model, options, job.warn);
  const auto trainer = approxnn::train(backend, model, data, options, observer);
  return {{std::move(model), std::move(trainer->predictor())}, trainer->history()};
}

TrainedModel open_job(Backend& backend, Job job, const Array* like,
                      const std::optional<LabelledArrays>& train) {
  const StandardFloatMode float_mode;
  if (train)
    job.changes.own_data = [train](Loss loss, const std::optional<Shape>& shape) {
      return Dataset{train->checked(loss, shape)};
    };
  if (std::error_code unreadable; !job.file && is_directory(job.path, unreadable))
    return open_trained(backend, job.path, job.init, job.changes, job.warn);
  Model model = read(job, false, false);
  if (!job.init)
    reject("{}: is a model without weights; give them as init, or name a run's folder", model.name);
  return open_model_file(backend, std::move(model), *job.init, job.warn, like);
}

Score score(TrainedModel& trained, const std::optional<LabelledArrays>& samples, const Warn& warn) {
  const StandardFloatMode float_mode;
  auto& [model, predictor, record] = trained;
  const std::optional<Samples> test =
      samples ? samples->checked(model.loss, model.data.shape)
              : load_test_samples(model.data, model.loss, predictor.preprocessing().names);
  if (!test)
    reject("{}: has no test data to score; pass some, or name it under data.test", model.name);
  return score_for_user(predictor, predictor.batches(*test, warn), warn);
}

}  // namespace approxnn::api
