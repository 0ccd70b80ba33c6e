#include "train/loss_scaler.hpp"

#include <algorithm>

#include "approx/unit.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// NaN if any value is not finite.
float peak_in(const Tensor& range) {
  const std::vector<float> ends = range.to_host();
  return std::isfinite(ends[0]) && std::isfinite(ends[1]) ? std::max(-ends[0], ends[1]) : NAN;
}

Tensor times(const Tensor& values, float factor) {
  Tensor out(values.backend(), values.shape());
  values.backend().run(primitive::Dropout{primitive::flat(out.size()),
                                          {},
                                          0,
                                          /*rate=*/0,
                                          factor,
                                          values.contiguous().data(),
                                          out.data()});
  return out;
}

}  // namespace

LossScaler::LossScaler(Backend& backend, const Model& model)
    : settings_(model.training.loss_scale) {
  if (!settings_.is_dynamic()) return;
  state_ = Tensor::from_host(backend, std::array{settings_.scale, 0.0F, 0.0F}.data(), {3});
  for (const LayerPlan& plan : model.layers) {
    float& operand_limit = operand_limits_.emplace_back(INFINITY);
    for (const Pass pass : {kWeightGradient, kInputGradient}) {
      const Multiplier& multiplier = plan.multipliers[pass];
      const Unit unit = multiplier.unit();
      if (unit.scaling == Scaling::tensor) continue;  // which takes the loss scale out again
      if (unit.scaling == Scaling::none)
        operand_limit = std::min(operand_limit, unit.operands[1].largest());
      const NumberFormat made =
          multiplier.takes_words() ? multiplier.format().words.result : NumberFormat();
      for (const NumberFormat& format :
           {made, unit.product.value_or(made), unit.accumulator.format, unit.accumulator.total})
        sum_limit_ = std::min(sum_limit_, format.largest());
    }
  }
}

LossScaler::State LossScaler::state() const {
  if (!state_.defined()) return {settings_.scale, 0, 0};
  const std::vector<float> values = state_.to_host();
  return {values[0], values[1], values[2]};
}

std::vector<Tensor> LossScaler::gradients(
    Network& network, const std::function<Variable(const Network::Observer&)>& forward) const {
  std::vector<std::pair<Tensor, float>> ranges;  // of gradients, each with its limit
  const auto watch = [&](size_t layer, Activations& alive) {
    if (!network.runs(layer, kWeightGradient)) return;
    const Variable y = alive.back();
    alive.back() = Variable::record(y.value(), {y}, [&ranges, this, y, layer](const Tensor& dy) {
      ranges.emplace_back(range_of(dy), std::min(operand_limits_[layer], sum_limit_));
      y.add_gradient(dy);
    });
  };
  const float scale = state().scale;
  const Variable loss = forward(settings_.is_dynamic() ? watch : Network::Observer());
  loss.backward(Tensor::filled(loss.value().backend(), loss.shape(), scale));
  std::vector<Tensor> gradients = network.take_gradients();

  if (settings_.is_dynamic())
    for (const Tensor& gradient : gradients) ranges.emplace_back(range_of(gradient), sum_limit_);
  // A NaN carries the news to the processes that have the other parts of the batch.
  const bool overflows = std::ranges::any_of(
      ranges, [](const auto& each) { return peak_in(each.first) >= each.second; });
  if (scale != 1 || overflows)
    for (Tensor& gradient : gradients) gradient = times(gradient, overflows ? NAN : 1 / scale);
  return gradients;
}

bool LossScaler::accepts(const std::vector<Tensor>& gradients) {
  if (!settings_.is_dynamic()) return true;
  auto [scale, clean_steps, skipped_steps] = state();
  const bool is_finite = std::ranges::none_of(
      gradients, [](const Tensor& gradient) { return std::isnan(peak_in(range_of(gradient))); });
  if (!is_finite) {
    if (scale / 2 < kLeastLossScale)
      throw DivergedError("training diverged: the gradients overflow even at the least loss scale");
    scale /= 2, clean_steps = 0, ++skipped_steps;
  } else if (++clean_steps >= static_cast<float>(settings_.growth_interval)) {
    scale = std::min(2 * scale, kMostLossScale), clean_steps = 0;
  }
  state_.backend().upload(state_.data(), std::array{scale, clean_steps, skipped_steps}.data(),
                          state_.bytes());
  return is_finite;
}

}  // namespace approxnn
