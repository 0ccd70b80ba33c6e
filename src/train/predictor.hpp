#pragma once

#include "layers/network.hpp"
#include "train/data/batches.hpp"
#include "train/model_file/model.hpp"

namespace approxnn {

// Whatever doesn't apply, such as accuracy under mse, is NaN.
struct Score {
  double loss = NAN, accuracy = NAN;
};

// A sum of float32 losses that stays on the device until it is read.
class LossTotal {
 public:
  explicit LossTotal(Backend& backend) : total_(backend, {}, DType::float64) { reset(0); }
  void reset(double value) const { total_.backend().upload(total_.data(), &value, sizeof value); }
  void add(const Tensor& mean_loss, int64_t samples) const;
  double read() const { return total_.to_host<double>()[0]; }

 private:
  Tensor total_;
};

// A network on a device, and how to feed it and judge it. The back end must outlive it.
class Predictor {
 public:
  // With the model's initial weights. `training_samples` is how many it will be trained on.
  Predictor(Backend& backend, const Model& model, Preprocessing preprocessing,
            int64_t training_samples = 0);

  Network& network() { return network_; }
  const Network& network() const { return network_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  const Shape& sample_shape() const { return sample_shape_; }
  int64_t batch_size() const { return batch_size_; }

  // Refuses samples or labels that don't fit the network.
  Batches batches(const Samples& samples, const Warn& warn) const;

  // Layers with an integer forward pass need their input's range, which training also gives them.
  bool needs_calibration() const;
  // Takes the ranges from samples spread evenly over `rows` of the training samples.
  void calibrate(const Samples& samples, const std::vector<int32_t>& rows);
  Batches calibration_batches(const Samples& samples, const std::vector<int32_t>& rows) const;

  // `whole` is the batch's size, if these samples are only a part of it.
  Variable loss(const Variable& outputs, const Tensor& labels, int64_t whole = 0) const;
  Score score(const Batches& batches);
  // Of the outputs that something other than the network gives for each batch, in order.
  Score score(const Batches& batches, const std::function<Tensor(const Batch&)>& outputs_of) const;
  // The last layer's outputs: float32 [samples, ...].
  Array predict(const Batches& batches);

  // Called before each batch that is scored or predicted; it stops the work by throwing.
  std::function<void()> on_batch = [] {};

 private:
  Backend* backend_;
  Loss loss_;
  Normalize normalize_;
  Preprocessing preprocessing_;
  Shape sample_shape_;
  int64_t batch_size_;  // for scoring and predicting
  Network network_;
};

// The position of the largest output, the first of equals; -1 if any is NaN.
int64_t predicted_class(std::span<const float> outputs);

}  // namespace approxnn
