#include "train/run/training_record.hpp"

#include "core/message.hpp"
#include "train/model_file/sections.hpp"
#include "train/run/run_folder.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

std::string label_key(size_t output) { return fmt::format("label.{}", output); }

void add_from_run(const Path& run, TrainingRecord& record) {
  const auto holds = [&](const char* name) {
    std::error_code unreadable;
    return exists(run / name, unreadable);
  };
  if (!holds(kBuffersFile) && !holds(kCheckpointFile)) return;
  if (!record.preprocessing ||
      (record.normalize == "standardize" && record.preprocessing->mean.empty())) {
    const Path path = run / (holds(kBuffersFile) ? kBuffersFile : kCheckpointFile);
    TensorFile file = read_sealed(path, path.stem());
    record.preprocessing = Preprocessing::take_from(file, path);
  }
  try {
    Setting file = read_yaml(run / kModelFile);
    Section top(file, "");
    record.source = read_data(top.section("data", "name"));
    if (!record.train_sha256.empty()) return;
    record.label_columns = record.source->train.value_or(SampleFiles()).label_columns;
    record.held_out = held_out_by(record.source->validation,
                                  top.section("training").integer("seed", 1, 0, INT64_MAX));
    // Test scores without test files came from a program's arrays, which the hash covers too.
    if (record.source->test || !record.source->name.empty() ||
        read_file(run / kMetricsFile, kMaxPipeBytes).ends_with(",,\n"))
      record.data_sha256 = read_safetensors_metadata(run / kCheckpointFile)["data_sha256"];
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): weights need none of these files
  }
}

bool names_same_samples(const DataSettings& one, const DataSettings& other) {
  if (one.own || other.own) return false;
  if (!one.train || !other.train)
    return !one.train && !other.train && !one.name.empty() && one.name == other.name;
  std::error_code unreadable;
  return equivalent(one.train->features, other.train->features, unreadable) &&
         one.train->feature_array == other.train->feature_array;
}

}  // namespace

std::string held_out_by(double validation, uint64_t seed) {
  return validation == 0 ? "none" : fmt::format("{} by seed {}", validation, seed);
}

TrainingRecord TrainingRecord::of(const Model& model, Preprocessing preprocessing,
                                  std::string train_sha256) {
  return {model.name,
          name_of(model.data.normalize),
          std::move(preprocessing),
          std::move(train_sha256),
          held_out_by(model.data.validation, model.training.seed),
          model.data.train.value_or(SampleFiles()).label_columns};
}

TrainingRecord TrainingRecord::read(const Path& weights) {
  TrainingRecord record{weights.string()};
  if (std::error_code unreadable; !is_regular_file(weights, unreadable)) return record;
  TensorFile file{.metadata = read_safetensors_metadata(weights)};
  record.normalize = file.metadata["normalize"];
  if (!file.metadata.contains(kKindKey)) return record;
  if (file.metadata[kKindKey] == "checkpoint") file = read_sealed(weights, "checkpoint");
  if (file.metadata.contains("data"))
    record.preprocessing = Preprocessing::take_from(file, weights);
  record.train_sha256 = file.metadata["train_sha256"];
  record.held_out = file.metadata["held_out"];
  record.loss_scale = file.metadata["loss_scale"];
  while (file.metadata.contains(label_key(record.label_columns.size())))
    record.label_columns.push_back(file.metadata[label_key(record.label_columns.size())]);
  // Under another name, the file may have been brought from another run.
  if (const Path real = canonical(weights);
      real.filename() == kWeightsFile || real.filename() == kCheckpointFile)
    add_from_run(real.parent_path(), record);
  return record;
}

void TrainingRecord::save(TensorFile& weights) const {
  for (const auto& [key, value] : {std::pair("normalize", normalize),
                                   {"train_sha256", train_sha256},
                                   {"held_out", held_out},
                                   {"loss_scale", loss_scale}})
    if (!value.empty()) weights.metadata[key] = value;
  if (label_columns.size() > 1)
    for (size_t i = 0; i < label_columns.size(); ++i)
      weights.metadata[label_key(i)] = as_utf8(label_columns[i]);
  if (preprocessing) preprocessing->save_as_metadata(weights);
}

void TrainingRecord::require_same_samples(const Model& model, const Dataset& data,
                                          const Warn& warn) const {
  const DataSettings own = source.value_or(DataSettings());
  const bool covers_test = train_sha256.empty();
  const std::string& hash = covers_test ? data_sha256 : train_sha256;
  if (hash.empty() || hash == sha256_of(data.train) || hash == sha256_of(data.train, data.test))
    return;
  const std::string fact =
      fmt::format("{}{}: is not the data that {} was trained on", data.train.source,
                  covers_test && own.test ? ", or the run's test data" : "", where);
  try {
    // The model may name other test data than the run had.
    if (covers_test &&
        hash == sha256_of(data.train, load_test_samples(own, model.loss, data.names)))
      return;
  } catch (const InputError& error) {
    return warn(fact + ": " + error.what());
  }
  if (names_same_samples(own, model.data))
    reject("{}: it has changed since; restore it, or name a copy under data.train to use it anyway",
           fact);
  warn(fact + "; it is used all the same");
}

bool TrainingRecord::names_classes() const {
  return preprocessing && !preprocessing->names.classes.empty();
}

}  // namespace approxnn
