// Loss scaling: the loss is multiplied by a factor, so that small gradients survive a narrow
// format, and the weights' gradients are divided by it again.
#pragma once

#include "layers/network.hpp"
#include "train/model_file/model.hpp"

namespace approxnn {

// A dynamic scale halves at a step that overflows, which is skipped, and doubles after enough steps
// that don't. Some formats saturate, so an overflow is told by size, and not only by infinity.
class LossScaler {
 public:
  struct State {
    float scale, clean_steps, skipped_steps;
  };

  LossScaler(Backend& backend, const Model& model);

  // Runs the network with `forward`, which is given an observer for it and returns the loss.
  // Returns the weights' gradients, which are not finite if a dynamic scale was too large.
  std::vector<Tensor> gradients(
      Network& network, const std::function<Variable(const Network::Observer&)>& forward) const;
  // Moves a dynamic scale on, and returns false if the step is to be skipped.
  bool accepts(const std::vector<Tensor>& gradients);

  State state() const;
  // The same, for a checkpoint to save and restore. Undefined unless the scale is dynamic.
  const Tensor& stored_state() const { return state_; }

 private:
  LossScaleSettings settings_;
  Tensor state_;
  std::vector<float> operand_limits_;  // by layer: the largest output gradient that it takes
  float sum_limit_ = INFINITY;         // the least at which any backward pass's sums may saturate
};

}  // namespace approxnn
