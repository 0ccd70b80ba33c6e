#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/rules/optimizers.hpp"
#include "core/tensor.hpp"

namespace approxnn {

enum class OptimizerType : uint8_t { sgd, adam, adagrad, rmsprop, adadelta, dc_sgd };

// Each type reads only its own fields.
struct OptimizerSettings {
  // With the type's defaults.
  explicit OptimizerSettings(OptimizerType chosen = OptimizerType::adam);

  OptimizerType type;
  double learning_rate = 0.01, momentum = 0, epsilon = 1e-7;
  bool nesterov = false;
  double beta1 = 0.9, beta2 = 0.999, rho = 0.9, initial_accumulator = 0.1;
  rules::Compensation rule = rules::Compensation::adaptive;
  double lambda = 2, decay = 0.95;
  double weight_decay = 0;       // times the weight, added to the gradient after clipping
  bool decouples_decay = false;  // AdamW: the decay shrinks the weight, and is not in the gradient
  double clip_norm = 0;          // of all gradients together; 0 for no clipping

  double decay_in_gradient() const { return decouples_decay ? 0 : weight_decay; }
  double share_kept(double rate_factor) const {
    return decouples_decay ? 1 - learning_rate * rate_factor * weight_decay : 1;
  }
};

// Updates `weights` in place. Each worker has a shadow: the weights as they were when it last
// handed in a gradient, which is where it computes the next one.
class Optimizer {
 public:
  Optimizer(const OptimizerSettings& settings, std::vector<Tensor> weights, int workers = 1);

  const std::vector<Tensor>& weights() const { return weights_; }
  int workers() const { return static_cast<int>(shadows_.size()); }
  // All of them start from the current weights.
  void set_workers(int workers);
  const std::vector<Tensor>& shadow(int worker) const { return shadows_.at(worker); }

  // One gradient for each weight. `step` counts from 1; `rate_factor` scales the learning rate.
  void apply(const std::vector<Tensor>& gradients, int64_t step, double rate_factor = 1,
             int worker = 0);

  // In place of apply(): the worker only fetches the current weights.
  void skip(int worker);

  // What a checkpoint must hold besides the weights, given the weights' names.
  std::map<std::string, Tensor> state(const std::vector<std::string>& names) const;

 private:
  void measure_norm(const std::vector<Tensor>& gradients);
  template <class Rule>
  void update(const Rule& rule, const std::vector<Tensor>& gradients, double rate_factor,
              int worker);

  OptimizerSettings settings_;
  std::vector<Tensor> weights_, first_, second_;
  std::vector<std::vector<Tensor>> shadows_;  // a lone worker's shadow is the weights themselves
  Tensor clip_scale_;
};

}  // namespace approxnn
