#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "approx/arithmetic/passes.hpp"
#include "core/autograd.hpp"
#include "core/random.hpp"
#include "ops/batch_norm.hpp"

namespace approxnn {

class Layer;
struct LayerSite;

// How to make a layer, on any device.
struct LayerPlan {
  // It names the layer's tensors, its rows in results and its random streams. By default it is the
  // layer's position, as in torch.nn.Sequential.
  std::string name;
  std::string type;
  std::string where;           // starts messages: "mlp.yaml:7: layers[2]"
  std::vector<size_t> inputs;  // 0 for the network's input, and i + 1 for layer i's output
  bool has_weights = false;
  std::function<std::unique_ptr<Layer>(const LayerSite&)> make;
  Multipliers multipliers;
  Quantization quantization;

  // The name as a number, if it is one.
  std::optional<int64_t> number() const;
  rules::RandomStream random(uint64_t seed, Purpose purpose, uint64_t round = 0) const;
};

// What a layer is told when it is made.
struct LayerSite {
  Backend& backend;
  const LayerPlan& plan;      // outlives the layer
  std::vector<Shape> inputs;  // of one sample
  uint64_t seed;
  int position;
};

// What a layer is told for each batch.
struct Mode {
  bool training = false;
  bool records_gradients = false;
  bool calibrating = false;  // evaluates, but widens the saved ranges to hold the batch
  int64_t step = 0;          // counts from 1
  int64_t first_row = 0;     // where this part starts in the whole batch
  // How a process that has a part of the batch learns about the rest.
  BatchRange batch_range = range_of;
  WholeBatch whole_batch = std::identity();
};

// A layer only declares its tensors; the network makes them once it knows that they all fit.
struct LayerTensor {
  std::string name;
  Shape shape;
  std::function<Tensor()> initial;
  Variable value;
  bool goes_with_weights = false;  // a buffer that PyTorch has in its state_dict
  std::optional<double> momentum;  // of a running statistic: its step towards each batch's

  // An op whose operands all need no gradient records nothing.
  Variable in(const Mode& mode) const {
    return mode.records_gradients ? value : Variable(value.value());
  }
};

// Constructors throw an InputError if the layer doesn't fit its inputs.
class Layer {
 public:
  virtual ~Layer() = default;
  // Each input is [batch, ...].
  virtual Variable forward(const std::vector<Variable>& inputs, const Mode& mode) = 0;

  Shape output;                         // of one sample
  std::vector<LayerTensor> parameters;  // trained
  std::vector<LayerTensor> buffers;     // saved, but not trained

  // Of a layer with products:
  int64_t products_per_sample = 0;  // in each pass
  std::unique_ptr<const LayerArithmetic> arithmetic;
  std::optional<EncodedWeight> kept_weight;
};

}  // namespace approxnn
