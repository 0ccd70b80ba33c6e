#include "layers/product_layer.hpp"

#include "approx/arithmetic/calibration.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

class ProductLayer final : public Layer {
 public:
  ProductLayer(const LayerSite& site, const Shape& weight, const Shape& result,
               WeightSettings weights, ProductFunction op, int64_t groups)
      : op_(std::move(op)),
        plan_(site.plan),
        seed_(site.seed),
        quantization_(plan_.multipliers[kForward].takes_integers() ? plan_.quantization
                                                                   : Quantization()),
        calibrator_(quantization_) {
    arithmetic = std::make_unique<LayerArithmetic>(
        layer_arithmetic(site.backend, site.plan.multipliers, site.plan.quantization));
    const LayerArithmetic& passes = *arithmetic;
    require_size_within_limit("its weight", weight);
    require_size_within_limit("its output for one sample", result);
    output = result;
    parameters = weight_and_bias(site, weight, weights);
    if (!weights.has_bias) no_bias_ = Variable(Tensor::filled(site.backend, {weight[0]}, 0));
    positions_ = output.size() / weight[0];
    products_per_sample = weight.size() * positions_;
    if (passes[kForward].first->needs_range())
      buffers.push_back(
          {kInputRange, {2}, [&backend = site.backend] { return empty_range(backend); }});

    const int64_t terms[] = {weight.size() / weight[0], positions_, weight[0] / groups};
    for (const Pass pass : {kForward, kWeightGradient, kInputGradient})
      if (const int64_t longest = passes[pass].product.longest_sum(); terms[pass] > longest)
        reject("its {} pass sums {} products, which could overflow {}; {} allows {}",
               kPassNames[pass], with_commas(terms[pass]), passes[pass].product.sum_bound(),
               site.plan.multipliers[pass].name(), with_commas(longest));
  }

  Variable forward(const std::vector<Variable>& inputs, const Mode& mode) override {
    const Variable& x = inputs[0];
    LayerCall call{.arithmetic = *arithmetic,
                   .batch_range = mode.batch_range,
                   .kept_weight = &kept_weight,
                   .random = plan_.random(seed_, Purpose::rounding, mode.step),
                   .first_row = mode.first_row * positions_};
    if (!buffers.empty()) {
      const Tensor& range = buffers[0].value.value();
      const Encoding& encoding = *call.arithmetic[kForward].first;
      const Tensor own = mode.training ? range_of_batch(x.value(), mode, encoding) : Tensor();
      if (mode.training) follow_range(range, own);
      if (mode.calibrating) calibrator_.update(range, x.value(), encoding);
      // A copy of the saved one, since it may move before the backward pass.
      call.input_range = mode.training && encoding.scales_to_peak() ? own : range_of(range);
    }
    return op_(x, parameters[0].in(mode), no_bias_.defined() ? no_bias_ : parameters[1].in(mode),
               call);
  }

 private:
  Tensor range_of_batch(const Tensor& part, const Mode& mode, const Encoding& encoding) const {
    if (encoding.scales_to_peak()) return mode.batch_range(finite_range_of(part));
    if (quantization_.calibration == Calibration::max) return mode.batch_range(part);
    const int64_t samples = part.shape()[0];
    const Tensor rows = reshaped(part.contiguous(), {samples, part.size() / samples});
    return batch_calibrated(mode.whole_batch(rows), quantization_, encoding);
  }

  ProductFunction op_;
  const LayerPlan& plan_;
  uint64_t seed_;
  int64_t positions_ = 0;
  Variable no_bias_;
  Quantization quantization_;
  Calibrator calibrator_;
};

}  // namespace

std::unique_ptr<Layer> make_product_layer(const LayerSite& site, const Shape& weight,
                                          const Shape& output, WeightSettings weights,
                                          ProductFunction op, int64_t groups) {
  return std::make_unique<ProductLayer>(site, weight, output, weights, std::move(op), groups);
}

}  // namespace approxnn
