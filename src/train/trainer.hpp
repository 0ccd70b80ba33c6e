#pragma once

#include "train/arrivals.hpp"
#include "train/loss_scaler.hpp"
#include "train/predictor.hpp"
#include "train/run/training_record.hpp"

namespace approxnn {

struct EpochMetrics {
  double learning_rate, train_loss;
  Score validation, test;
};

// The training samples, by index in rising order, and those held out. The seed decides.
struct Split {
  std::vector<int32_t> train, validation;
};
Split split_samples(const Model& model, int64_t count);

// A batch of an epoch, both counted from 0, or one of its `parts` near-equal parts.
struct BatchPart {
  int64_t epoch, batch;
  int part = 0, parts = 1;
};

// Adds up, in place, what the processes with the parts of a batch each pass to it.
using SumOverParts = std::function<void(std::span<float>)>;

// Of the batch's mean loss, or of a part's share of it. Both are empty for a part with no samples.
struct Gradients {
  std::vector<Tensor> by_weight;
  Tensor loss;
};

struct Arrival {
  WorkerStep worker_step;
  Gradients gradients;
};

class Trainer;

// Other processes, which compute a trainer's gradients.
class GradientSource {
 public:
  virtual ~GradientSource() = default;
  // Waits for what the next step applies.
  virtual Arrival next(Trainer& trainer) = 0;
};

// Trains one model a step at a time, in memory. The back end and the data must outlive it.
class Trainer {
 public:
  // `initial` takes the place of random weights; `initial_name` starts messages about it.
  Trainer(Backend& backend, const Model& model, const Dataset& data, const Warn& warn,
          const TensorFile* initial = nullptr, const std::string& initial_name = "");

  const Model& model() const { return model_; }
  Predictor& predictor() { return predictor_; }
  const std::vector<EpochMetrics>& history() const { return history_; }
  LossScaler::State loss_scale() const { return scaler_.state(); }
  int64_t steps_done() const { return step_; }
  int64_t steps_per_epoch() const;
  bool is_finished() const { return std::ssize(history_) >= model_.training.epochs; }

  // Trains on the next batch. After an epoch's last it scores the model, extends history() and
  // returns true. Throws a DivergedError soon after the loss stops being finite.
  bool step();

  // Everything that the next step depends on. Throws a DivergedError rather than save bad weights.
  TensorFile checkpoint() const;
  TrainingRecord record() const;
  // Refuses a checkpoint of another model, other data or other tables.
  void resume(const TensorFile& checkpoint, const std::string& where);

  // An asynchronous model needs one of these two, and keeps a record of its steps.
  void use_gradient_source(GradientSource* gradient_source) { gradient_source_ = gradient_source; }
  // Takes the steps that another run's checkpoint records, where it would take them in rotation.
  void replay(const TensorFile& checkpoint, const std::string& where);
  const Arrivals& arrivals() const { return arrivals_; }

  // The pieces of a step, for a gradient source.
  int64_t epochs_done() const { return step_ / steps_per_epoch(); }
  WorkerStep scheduled_step() const;
  const std::vector<Tensor>& weights() const { return optimizer_.weights(); }
  const std::vector<Tensor>& buffers() const { return buffers_; }
  // The weights at which that step's gradient is computed. Computing it changes the buffers, so
  // each worker has its own: this puts them in buffers(), and apply() takes them back.
  const std::vector<Tensor>& shadow(const WorkerStep& worker_step);
  Gradients gradients(const std::vector<Tensor>& weights, const BatchPart& samples,
                      const SumOverParts& sum = {});
  void apply(const Arrival& arrival);
  // With these two, apply() does on another trainer what it does on this one.
  NamedTensors saved_tensors() const;
  void set_steps_done(int64_t steps) { step_ = steps; }

 private:
  int64_t samples_in(int64_t batch) const;
  void set_workers(int workers);
  void order_epoch(int64_t epoch);
  void finish_epoch();
  double finite_loss_total() const;
  void require_finite_weights() const;
  void require_same_inputs(const TensorFile& checkpoint, const std::string& where) const;
  const std::string& data_sha256() const;

  Backend* backend_;
  Model model_;
  const Dataset* data_;
  Split split_;
  Predictor predictor_;
  Batches train_;
  std::optional<Batches> validation_, test_;
  Optimizer optimizer_;
  LossScaler scaler_;
  std::vector<Tensor> buffers_;
  std::vector<NamedTensors> worker_buffers_;  // empty with one worker, or no buffers
  LossTotal loss_total_;                      // of this epoch so far
  int64_t step_ = 0, ordered_epoch_ = -1;
  GradientSource* gradient_source_ = nullptr;
  Arrivals arrivals_, replayed_;
  std::vector<EpochMetrics> history_;
  std::string initial_sha256_;
  mutable std::string data_sha256_, train_sha256_;
};

}  // namespace approxnn
