#include "optim/optimizer.hpp"

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "optim/rule_choice.hpp"

namespace approxnn {
namespace {

// Part of the definition of the gradient norm: another count would round differently.
constexpr int64_t kNormLanes = 1024;

float narrow(double value) { return static_cast<float>(value); }

}  // namespace

OptimizerSettings::OptimizerSettings(OptimizerType chosen) : type(chosen) {
  if (type == OptimizerType::adam || type == OptimizerType::rmsprop) learning_rate = 0.001;
  if (type == OptimizerType::adadelta) learning_rate = 1, rho = 0.95;
}

Optimizer::Optimizer(const OptimizerSettings& settings, std::vector<Tensor> weights, int workers)
    : settings_(settings), weights_(std::move(weights)) {
  if (weights_.empty()) reject("optimizer: there are no weights to train");
  const OptimizerType type = settings.type;
  const bool has_second = type == OptimizerType::adam || type == OptimizerType::rmsprop ||
                          type == OptimizerType::adadelta;
  const float start = type == OptimizerType::adagrad ? narrow(settings.initial_accumulator) : 0;
  Backend& backend = weights_[0].backend();
  clip_scale_ = Tensor::filled(backend, {}, 1);
  for (const Tensor& weight : weights_) {
    require_same_device("optimizer", weights_[0], weight);
    if (weight.type() != DType::float32 || !weight.view().is_contiguous())
      reject("optimizer: weights must be contiguous float32");
    first_.push_back(Tensor::filled(backend, weight.shape(), start));
    if (has_second) second_.push_back(Tensor::filled(backend, weight.shape(), 0));
  }
  set_workers(workers);
}

void Optimizer::set_workers(int workers) {
  shadows_.assign(std::max(workers, 1), weights_);
  if (workers <= 1) return;
  for (std::vector<Tensor>& shadow : shadows_)
    for (size_t i = 0; i < weights_.size(); ++i) {
      shadow[i] = Tensor(weights_[i].backend(), weights_[i].shape());
      shadow[i].copy_from(weights_[i]);
    }
}

void Optimizer::measure_norm(const std::vector<Tensor>& gradients) {
  Backend& backend = clip_scale_.backend();
  const Tensor lanes(backend, {kNormLanes}, DType::float64);
  for (size_t i = 0; i < gradients.size(); ++i)
    backend.run(primitive::SquareSums{primitive::flat(kNormLanes), gradients[i].size(), i == 0,
                                      gradients[i].contiguous().data(), lanes.data<double>()});
  backend.run(primitive::ClipScale{primitive::flat(1), kNormLanes, settings_.clip_norm,
                                   lanes.data<double>(), clip_scale_.data()});
}

template <class Rule>
void Optimizer::update(const Rule& rule, const std::vector<Tensor>& gradients, double rate_factor,
                       int worker) {
  const std::vector<Tensor>& shadows = shadow(worker);
  // Delay compensation reads the shadow as its second state, and renews it in the same pass.
  const bool rule_renews_shadow = settings_.type == OptimizerType::dc_sgd;
  const std::vector<Tensor>& second = rule_renews_shadow ? shadows : second_;
  for (size_t i = 0; i < weights_.size(); ++i) {
    const Tensor& weight = weights_[i];
    weight.backend().run(primitive::Update<Rule>{
        primitive::flat(weight.size()), rule, narrow(settings_.decay_in_gradient()),
        clip_scale_.data(), gradients[i].contiguous().data(), weight.data(), first_[i].data(),
        second.empty() ? nullptr : second[i].data(), narrow(settings_.share_kept(rate_factor))});
    if (shadows_.size() > 1 && !rule_renews_shadow) shadows[i].copy_from(weight);
  }
}

void Optimizer::apply(const std::vector<Tensor>& gradients, int64_t step, double rate_factor,
                      int worker) {
  if (gradients.size() != weights_.size())
    reject("optimizer: got {} gradients for {} weights", gradients.size(), weights_.size());
  for (size_t i = 0; i < weights_.size(); ++i)
    require_alike("optimizer", weights_[i], gradients[i]);
  if (settings_.clip_norm > 0) measure_norm(gradients);

  with_rule<float>(settings_, step, rate_factor,
                   [&](const auto& rule) { update(rule, gradients, rate_factor, worker); });
}

void Optimizer::skip(int worker) {
  for (size_t i = 0; shadows_.size() > 1 && i < weights_.size(); ++i)
    shadow(worker)[i].copy_from(weights_[i]);
}

std::map<std::string, Tensor> Optimizer::state(const std::vector<std::string>& names) const {
  std::map<std::string, Tensor> named;
  const auto add = [&](const std::string& prefix, const std::vector<Tensor>& tensors) {
    for (size_t i = 0; i < tensors.size(); ++i) named[prefix + names.at(i)] = tensors[i];
  };
  add("optimizer.first.", first_);
  add("optimizer.second.", second_);
  for (size_t worker = 0; shadows_.size() > 1 && worker < shadows_.size(); ++worker)
    add(fmt::format("shadow.{}.", worker), shadows_[worker]);
  return named;
}

}  // namespace approxnn
