// A trainer's state, to and from a file's content.
#include <nlohmann/json.hpp>

#include "core/message.hpp"
#include "io/sha256.hpp"
#include "train/run/stored_tensors.hpp"
#include "train/trainer.hpp"

namespace approxnn {
namespace {

// Stored as a row of doubles for each epoch.
constexpr int64_t kMetricColumns = 6;
static_assert(sizeof(EpochMetrics) == kMetricColumns * sizeof(double));

// Runs `read`, which takes a checkpoint's fields for granted.
void reading_fields(const std::string& where, const std::function<void()>& read) {
  try {
    read();
  } catch (const std::logic_error&) {
    reject("{}: is damaged: a field is missing", where);
  } catch (const nlohmann::json::exception&) {
    reject("{}: is damaged: it doesn't describe its model", where);
  }
}

}  // namespace

NamedTensors Trainer::saved_tensors() const {
  const Network& network = predictor_.network();
  NamedTensors tensors = network.named_weights();
  tensors.merge(optimizer_.state(network.parameter_names()));
  for (const auto& [name, buffer] : network.named_buffers()) tensors["buffer." + name] = buffer;
  for (size_t worker = 0; worker < worker_buffers_.size(); ++worker)
    for (const auto& [name, buffer] : worker_buffers_[worker])
      tensors[fmt::format("shadow.{}.buffer.{}", worker, name)] = buffer;
  if (scaler_.stored_state().defined()) tensors["loss_scale"] = scaler_.stored_state();
  return tensors;
}

const std::string& Trainer::data_sha256() const {
  if (data_sha256_.empty()) data_sha256_ = data_->sha256();
  return data_sha256_;
}

TrainingRecord Trainer::record() const {
  if (train_sha256_.empty()) train_sha256_ = sha256_of(data_->train);
  TrainingRecord record = TrainingRecord::of(model_, predictor_.preprocessing(), train_sha256_);
  if (model_.training.loss_scale.is_dynamic())
    record.loss_scale = fmt::to_string(loss_scale().scale);
  return record;
}

TensorFile Trainer::checkpoint() const {
  const double loss_total = finite_loss_total();
  require_finite_weights();
  TensorFile file;
  store(saved_tensors(), file);
  record().save(file);
  predictor_.preprocessing().save(file);
  file.tensors["metrics"] =
      Array::copy_of(history_.data(), Scalar::float64, {std::ssize(history_), kMetricColumns});
  file.tensors["epoch_loss_total"] = Array::copy_of(&loss_total, Scalar::float64, {1});
  if (!arrivals_.empty()) file.tensors["arrivals"] = to_array(arrivals_);
  const std::string model = nlohmann::json(model_.identity()).dump();
  file.metadata.insert({{"model", model},
                        {"model_sha256", sha256({model})},
                        {"data_sha256", data_sha256()},
                        {"init_sha256", initial_sha256_},
                        {"epochs", std::to_string(model_.training.epochs)},
                        {"step", std::to_string(step_)},
                        {"step_in_epoch", std::to_string(step_ % steps_per_epoch())}});
  return file;
}

void Trainer::require_same_inputs(const TensorFile& checkpoint, const std::string& where) const {
  const Identity saved = nlohmann::json::parse(checkpoint.metadata.at("model"));
  if (const auto found = first_difference(saved, model_.identity()))
    reject("{}: is of another model: {} was {}, and is now {}; only training.epochs may grow",
           where, found->key, found->one, found->other);
  if (checkpoint.metadata.at("data_sha256") != data_sha256())
    reject("{}: was trained on other data than {} names now", where, model_.name);
}

void Trainer::resume(const TensorFile& checkpoint, const std::string& where) {
  const auto& metadata = checkpoint.metadata;
  reading_fields(where, [&] {
    require_same_inputs(checkpoint, where);
    if (!initial_sha256_.empty() && metadata.at("init_sha256") != initial_sha256_)
      reject("{}: started from other weights than --init gives now", where);
    if (const int64_t epochs = std::stoll(metadata.at("epochs")); epochs > model_.training.epochs)
      reject("{}: is of a run of {} epochs, and training.epochs is now {}; it may only grow", where,
             epochs, model_.training.epochs);
    initial_sha256_ = metadata.at("init_sha256");
    step_ = std::stoll(metadata.at("step"));
    const Array& metrics = checkpoint.tensors.at("metrics");
    const Array& loss_total = checkpoint.tensors.at("epoch_loss_total");
    if (step_ < 0 || loss_total.size() != 1 ||
        metrics.shape != std::vector{step_ / steps_per_epoch(), kMetricColumns})
      reject("{}: is damaged: its metrics don't fit its step", where);
    history_.clear();
    for (int64_t i = 0; i < metrics.size(); i += kMetricColumns)
      history_.push_back({metrics.at(i),
                          metrics.at(i + 1),
                          {metrics.at(i + 2), metrics.at(i + 3)},
                          {metrics.at(i + 4), metrics.at(i + 5)}});
    loss_total_.reset(loss_total.at(0));
    if (model_.training.parallel != Parallel::async) return;
    arrivals_ = arrivals_from(checkpoint.tensors.at("arrivals"), steps_per_epoch(), where);
    if (std::ssize(arrivals_) != step_)
      reject("{}: is damaged: its arrivals don't fit its step", where);
    if (!replayed_.empty() && std::ranges::mismatch(arrivals_, replayed_).in1 != arrivals_.end())
      reject("{}: records other arrivals than the run to replay; choose another --out", where);
    set_workers(arrivals_.at(step_ - 1).workers);
  });
  restore(saved_tensors(), checkpoint, where);
}

void Trainer::replay(const TensorFile& checkpoint, const std::string& where) {
  if (!checkpoint.tensors.contains("arrivals"))
    reject("{}: has no arrivals to replay; only a run with training.parallel: async does", where);
  reading_fields(where, [&] {
    require_same_inputs(checkpoint, where);
    if (checkpoint.metadata.at("init_sha256") != initial_sha256_)
      reject("{}: started from other weights; give --init as that run had it", where);
  });
  replayed_ = arrivals_from(checkpoint.tensors.at("arrivals"), steps_per_epoch(), where);
  if (const int64_t epochs = std::ssize(replayed_) / steps_per_epoch();
      epochs < model_.training.epochs)
    reject("{}: records {} whole epochs, but training.epochs is {}; lower it, or finish that run",
           where, epochs, model_.training.epochs);
}

}  // namespace approxnn
