#include "layers/basic_layers.hpp"

#include <numeric>

#include "core/message.hpp"
#include "layers/product_layer.hpp"
#include "ops/elementwise.hpp"
#include "ops/linear.hpp"
#include "ops/rearrange.hpp"

namespace approxnn {
namespace {

// A layer with nothing to save.
class Stateless final : public Layer {
 public:
  using Function = std::function<Variable(const std::vector<Variable>&, const Mode&)>;

  Stateless(const Shape& result, Function function) : function_(std::move(function)) {
    output = result;
  }
  Variable forward(const std::vector<Variable>& inputs, const Mode& mode) override {
    return function_(inputs, mode);
  }

 private:
  Function function_;
};

class BatchNorm final : public Layer {
 public:
  BatchNorm(const LayerSite& site, double momentum, float epsilon)
      : momentum_(static_cast<float>(momentum)), epsilon_(epsilon) {
    output = site.inputs[0];
    if (output.rank() == 0)
      reject("takes samples with channels or features, but gets single numbers");
    const auto filled = [&](const char* name, float value) {
      return filled_tensor(site.backend, name, output[0], value);
    };
    parameters = {filled("weight", 1), filled("bias", 0)};
    buffers = {filled("running_mean", 0), filled("running_var", 1)};
    for (LayerTensor& buffer : buffers) buffer.goes_with_weights = true, buffer.momentum = momentum;
  }

  Variable forward(const std::vector<Variable>& inputs, const Mode& mode) override {
    return batch_norm(inputs[0], parameters[0].in(mode), parameters[1].in(mode),
                      {buffers[0].value.value(), buffers[1].value.value(), momentum_, epsilon_},
                      mode.training ? mode.whole_batch : nullptr);
  }

 private:
  float momentum_, epsilon_;
};

}  // namespace

std::unique_ptr<Layer> make_batch_norm(const LayerSite& site, double momentum, float epsilon) {
  return std::make_unique<BatchNorm>(site, momentum, epsilon);
}

std::unique_ptr<Layer> make_dense(const LayerSite& site, int64_t units, WeightSettings weights) {
  const Shape& input = site.inputs[0];
  if (input.rank() != 1)
    reject("takes samples shaped [{}], but gets {}; put a flatten layer before it", input.size(),
           to_string(input));
  return make_product_layer(site, {units, input[0]}, {units}, weights, linear);
}

std::unique_ptr<Layer> make_unary(const Shape& output,
                                  std::function<Variable(const Variable&)> function) {
  return std::make_unique<Stateless>(
      output,
      [op = std::move(function)](const auto& inputs, const Mode&) { return op(inputs[0]); });
}

std::unique_ptr<Layer> make_dropout(const LayerSite& site, float rate) {
  return std::make_unique<Stateless>(site.inputs[0], [rate, seed = site.seed, &plan = site.plan](
                                                         const auto& inputs, const Mode& mode) {
    if (!mode.training) return inputs[0];
    return dropout(inputs[0], rate, plan.random(seed, Purpose::dropout, mode.step), mode.first_row);
  });
}

std::unique_ptr<Layer> make_add(const LayerSite& site) {
  for (const Shape& input : site.inputs)
    if (input != site.inputs[0])
      reject("its inputs must have one shape, but are {} and {}", to_string(site.inputs[0]),
             to_string(input));
  return std::make_unique<Stateless>(site.inputs[0], [](const auto& inputs, const Mode&) {
    return std::accumulate(inputs.begin() + 1, inputs.end(), inputs[0], add);
  });
}

std::unique_ptr<Layer> make_concat(const LayerSite& site) {
  const Shape& first = site.inputs[0];
  Shape output = first;
  output[0] = 0;
  for (const Shape& input : site.inputs) {
    if (input.rank() == 0 || input.rank() != first.rank() ||
        !std::equal(input.begin() + 1, input.end(), first.begin() + 1))
      reject("its inputs may differ only in their first size, but are {} and {}", to_string(first),
             to_string(input));
    output[0] += input[0];
  }
  return std::make_unique<Stateless>(
      output, [](const auto& inputs, const Mode&) { return concat(inputs); });
}

}  // namespace approxnn
