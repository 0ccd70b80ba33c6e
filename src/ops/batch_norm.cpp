#include "ops/batch_norm.hpp"

#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

using primitive::Moments;

// A row of Moments for each sample.
Tensor moments_of(const Tensor& a, const Tensor& b, const primitive::Grid& planes) {
  Tensor moments(a.backend(), {a.shape()[0], 3 * a.shape()[1]});
  a.backend().run(primitive::PlaneMoments{primitive::flat(planes.rows), planes.columns, a.data(),
                                          b.data(), moments.data<Moments>()});
  return moments;
}

}  // namespace

Variable batch_norm(const Variable& x, const Variable& weight, const Variable& bias,
                    const BatchNormState& state, const WholeBatch& whole_batch) {
  const Tensor in = packed_floats("batch_norm", x.value());
  Backend& backend = in.backend();
  const int64_t channels = in.shape()[1], count = in.shape()[0] * channels;
  const primitive::Grid planes{count, in.size() / count}, each_channel = primitive::flat(channels);
  Tensor mean = state.running_mean, variance = state.running_variance;
  if (whole_batch) {
    const Tensor moments = whole_batch(moments_of(in, in, planes));
    mean = Tensor(backend, {channels}), variance = Tensor(backend, {channels});
    backend.run(primitive::BatchStatistics{
        each_channel, moments.shape()[0], planes.columns, moments.data<Moments>(), state.momentum,
        mean.data(), variance.data(), state.running_mean.data(), state.running_variance.data()});
  }
  const auto statistics = [=, epsilon = state.epsilon]() -> primitive::ChannelStatistics {
    return {channels, mean.data(), variance.data(), epsilon};
  };
  const Tensor y(backend, in.shape());
  backend.run(primitive::NormalizeChannels{planes, statistics(), weight.value().data(),
                                           bias.value().data(), in.data(), y.data()});

  return Variable::record(y, {x, weight, bias}, [=, &backend](const Tensor& dy) {
    const auto gradients_from = [&](const Tensor& moments) {
      std::array sums = {Tensor(backend, {channels}), Tensor(backend, {channels})};
      backend.run(primitive::ChannelGradients{each_channel, statistics(), moments.shape()[0],
                                              planes.columns, moments.data<Moments>(),
                                              sums[0].data(), sums[1].data()});
      return sums;
    };
    // The parameters get this process's share, but the input's gradient depends on the whole batch.
    const Tensor own = moments_of(dy, in, planes);
    const std::array shares = gradients_from(own);
    weight.add_gradient(shares[0]);
    bias.add_gradient(shares[1]);
    if (!x.needs_gradient()) return;
    const Tensor all = whole_batch ? whole_batch(own) : own, dx(backend, in.shape());
    const std::array totals = all.data() == own.data() ? shares : gradients_from(all);
    const float share = whole_batch ? 1 / static_cast<float>(all.shape()[0] * planes.columns) : 0;
    backend.run(primitive::NormalizeGradient{planes, statistics(), share, weight.value().data(),
                                             totals[0].data(), totals[1].data(), in.data(),
                                             dy.data(), dx.data()});
    x.add_gradient(dx);
  });
}

}  // namespace approxnn
