#include "train/trainer.hpp"

#include <algorithm>

#include "core/float_mode.hpp"
#include "core/message.hpp"
#include "core/random.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

// Reading the loss waits for the device, so it is looked at only this often.
constexpr int64_t kStepsBetweenChecks = 64;

std::vector<Tensor> starting_weights(Network& network, const Model& model,
                                     const TensorFile* initial, const std::string& name) {
  if (network.weights().empty())
    reject("{}: no layer has weights to train; add a dense or approx_dense layer", model.name);
  if (initial != nullptr) load_weights(network, *initial, name);
  return network.weights();
}

// One value is its own mean, so the layer would give its bias whatever its input is.
void warn_of_single_values(const Network& network, const Model& model, const Warn& warn) {
  if (model.training.batch_size > 1) return;
  for (size_t index = 0; index < model.layers.size(); ++index)
    if (const Shape& output = network.layer(index).output;
        model.layers[index].type == "batch_norm" && output.size() == output[0])
      warn(model.layers[index].where +
           ": a batch of 1 gives batch_norm one value for each channel, so no earlier layer can "
           "learn through it; raise training.batch_size to train");
}

void copy_each(const NamedTensors& from, const NamedTensors& to) {
  for (const auto& [name, tensor] : to) tensor.copy_from(from.at(name));
}

// A worker moved the network's running statistics on from `started`, while others brought the
// model's to `latest`. This makes them what the worker's batch would have made of `latest`.
// Otherwise they would follow one batch in N, and lag far behind the weights.
void merge_running_statistics(const Network& network, const NamedTensors& started,
                              const NamedTensors& latest) {
  for (size_t index = 0; index < network.plans().size(); ++index)
    for (const LayerTensor& buffer : network.layer(index).buffers) {
      if (!buffer.momentum) continue;
      const auto kept = static_cast<float>(1 - *buffer.momentum);
      const std::string name = network.plans()[index].name + "." + buffer.name;
      const Tensor& moved = buffer.value.value();
      const std::vector<float> from = started.at(name).to_host(), to = latest.at(name).to_host();
      std::vector<float> values = moved.to_host();
      for (size_t i = 0; i < values.size(); ++i) values[i] += kept * (to[i] - from[i]);
      moved.backend().upload(moved.data(), values.data(), moved.bytes());
    }
}

// A matrix of `total` rows, in which this process fills `count` from `first` on, and others the
// rest.
Tensor gathered(const Tensor& rows, int64_t first, int64_t count, int64_t total,
                const SumOverParts& sum) {
  const int64_t width = rows.shape()[1];
  std::vector<float> all(total * width);
  if (count > 0) rows.download(&all[first * width]);
  sum(all);
  return Tensor::from_host(rows.backend(), all.data(), {total, width});
}

}  // namespace

Split split_samples(const Model& model, int64_t count) {
  Split split{first_indices(count)};
  if (model.data.validation == 0) return split;
  const int64_t held = std::llround(model.data.validation * static_cast<double>(count));
  if (held == 0 || held == count)
    reject("{}: validation {} of {} samples leaves none for {}", model.data.where,
           model.data.validation, count, held == 0 ? "validation" : "training");
  shuffle(split.train, random_stream(model.training.seed, Purpose::validation_split));
  split.validation.assign(split.train.end() - held, split.train.end());
  split.train.resize(count - held);
  std::ranges::sort(split.train);
  std::ranges::sort(split.validation);
  return split;
}

Trainer::Trainer(Backend& backend, const Model& model, const Dataset& data, const Warn& warn,
                 const TensorFile* initial, const std::string& initial_name)
    : backend_(&backend),
      model_(model),
      data_(&data),
      split_(split_samples(model, data.train.count())),
      predictor_(backend, model, Preprocessing::of(data, split_.train, model.data.normalize),
                 std::ssize(split_.train)),
      train_(predictor_.batches(data.train, warn)),
      optimizer_(model.optimizer,
                 starting_weights(predictor_.network(), model, initial, initial_name)),
      scaler_(backend, model),
      loss_total_(backend),
      initial_sha256_(initial != nullptr ? content_sha256(*initial) : "") {
  warn_of_single_values(predictor_.network(), model, warn);
  if (!split_.validation.empty()) validation_.emplace(train_).set_order(split_.validation);
  if (data.test) test_ = predictor_.batches(*data.test, warn);
  order_epoch(0);  // until then, train_ counts the validation samples too
  for (const auto& [name, buffer] : predictor_.network().named_buffers())
    buffers_.push_back(buffer);
  set_workers(model.training.workers);
}

int64_t Trainer::steps_per_epoch() const {
  return (train_.size() + model_.training.batch_size - 1) / model_.training.batch_size;
}

int64_t Trainer::samples_in(int64_t batch) const {
  return std::min(model_.training.batch_size, train_.size() - batch * model_.training.batch_size);
}

void Trainer::set_workers(int workers) {
  if (workers == optimizer_.workers()) return;
  int64_t count = 0;
  for (const Tensor& weight : weights()) count += weight.size();
  require_size_within_limit(model_.name + ": training.workers: the workers' copies of the weights",
                            {workers, count});
  optimizer_.set_workers(workers);
  const NamedTensors current = predictor_.network().named_buffers();
  worker_buffers_.assign(workers > 1 && !current.empty() ? workers : 0, {});
  for (NamedTensors& own : worker_buffers_) {
    for (const auto& [name, buffer] : current) own[name] = Tensor(*backend_, buffer.shape());
    copy_each(current, own);
  }
}

void Trainer::order_epoch(int64_t epoch) {
  if (std::exchange(ordered_epoch_, epoch) == epoch) return;
  std::vector<int32_t> order = split_.train;
  if (model_.training.shuffle)
    shuffle(order, random_stream(model_.training.seed, Purpose::shuffle, 0, epoch));
  train_.set_order(std::move(order));
}

WorkerStep Trainer::scheduled_step() const {
  if (model_.training.parallel == Parallel::async) return replayed_.at(step_);
  const int workers = model_.training.workers;
  return {workers, static_cast<int32_t>(step_ % workers),
          static_cast<int32_t>(step_ % steps_per_epoch())};
}

const std::vector<Tensor>& Trainer::shadow(const WorkerStep& worker_step) {
  set_workers(worker_step.workers);
  if (!worker_buffers_.empty())
    copy_each(worker_buffers_[worker_step.worker], predictor_.network().named_buffers());
  return optimizer_.shadow(worker_step.worker);
}

Gradients Trainer::gradients(const std::vector<Tensor>& weights, const BatchPart& samples,
                             const SumOverParts& sum) {
  const int64_t whole = samples_in(samples.batch), first = whole * samples.part / samples.parts;
  const int64_t count = whole * (samples.part + 1) / samples.parts - first;
  order_epoch(samples.epoch);
  // A part with no samples must still share in the ranges and statistics, so it goes through the
  // motions with its neighbour's first sample, which widens none.
  const Batch batch =
      train_.at(samples.batch * model_.training.batch_size + first, std::max<int64_t>(count, 1),
                model_.data.augmentation,
                random_stream(model_.training.seed, Purpose::augmentation, 0, samples.epoch));
  // Dropout goes by the batch's place in the run, since a worker can't know when it will arrive.
  Mode mode{.training = true,
            .records_gradients = true,
            .step = samples.epoch * steps_per_epoch() + samples.batch + 1,
            .first_row = first};
  if (sum) {
    mode.batch_range = [&](const Tensor& part) {
      return range_of(
          gathered(reshaped(range_of(part), {1, 2}), samples.part, 1, samples.parts, sum));
    };
    mode.whole_batch = [&](const Tensor& rows) { return gathered(rows, first, count, whole, sum); };
  }
  Network& network = predictor_.network();
  network.compute_with(weights);
  Gradients taken;
  taken.by_weight = scaler_.gradients(network, [&](const Network::Observer& observer) {
    Variable loss = predictor_.loss(network.run({Variable(batch.features)}, mode, observer),
                                    batch.labels, whole);
    taken.loss = loss.value();
    return loss;
  });
  network.compute_with(network.weights());
  return count > 0 ? taken : Gradients();
}

void Trainer::apply(const Arrival& arrival) {
  const auto& [worker_step, gradients] = arrival;
  loss_total_.add(gradients.loss, samples_in(worker_step.batch));
  if (scaler_.accepts(gradients.by_weight))
    optimizer_.apply(gradients.by_weight,
                     step_ + 1 - static_cast<int64_t>(loss_scale().skipped_steps),
                     model_.schedule.at(step_, steps_per_epoch()), worker_step.worker);
  else
    optimizer_.skip(worker_step.worker);
  predictor_.network().weights_changed();
  if (!worker_buffers_.empty()) {
    // The last worker to arrive has the model's. At the start, and in a new team, all have them.
    const int64_t last =
        arrivals_.empty() ? step_ + worker_step.workers - 1 : arrivals_.back().worker;
    const NamedTensors& own = worker_buffers_[worker_step.worker];
    merge_running_statistics(predictor_.network(), own,
                             worker_buffers_[last % worker_step.workers]);
    copy_each(predictor_.network().named_buffers(), own);
  }
  backend_->end_step();
  if (model_.training.parallel == Parallel::async) arrivals_.push_back(worker_step);
  ++step_;
}

bool Trainer::step() {
  const StandardFloatMode float_mode;
  if (gradient_source_ != nullptr) {
    apply(gradient_source_->next(*this));
  } else {
    const WorkerStep worker_step = scheduled_step();
    apply({worker_step, gradients(shadow(worker_step), {epochs_done(), worker_step.batch})});
  }
  if (step_ % kStepsBetweenChecks == 0) finite_loss_total();
  if (step_ % steps_per_epoch() != 0) return false;
  finish_epoch();
  return true;
}

void Trainer::finish_epoch() {
  const double loss = finite_loss_total() / static_cast<double>(train_.size());
  require_finite_weights();
  // No training loss has yet been taken at the weights that the last step left.
  const auto score = [&](const std::optional<Batches>& batches, const char* part) {
    const Score found = batches ? predictor_.score(*batches) : Score();
    if (batches && !std::isfinite(found.loss))
      throw DivergedError(fmt::format("training diverged: the {} loss is not finite after epoch {}",
                                      part, history_.size() + 1));
    return found;
  };
  history_.push_back(
      {model_.optimizer.learning_rate * model_.schedule.at(step_ - 1, steps_per_epoch()), loss,
       score(validation_, "validation"), score(test_, "test")});
  loss_total_.reset(0);
}

double Trainer::finite_loss_total() const {
  const double total = loss_total_.read();
  if (!std::isfinite(total))
    throw DivergedError(
        fmt::format("training diverged: the loss stopped being finite in epoch {}, by step {}",
                    history_.size() + 1, step_));
  return total;
}

void Trainer::require_finite_weights() const {
  for (const auto& [name, weight] : predictor_.network().named_weights())
    if (!std::ranges::all_of(weight.to_host(), [](float x) { return std::isfinite(x); }))
      throw DivergedError(
          fmt::format("training diverged: {} stopped being finite by step {}", name, step_));
}

}  // namespace approxnn
