// Everything that a device does besides matrix products. A primitive is plain data: a grid, and
// what to do at one cell of it. Cells are independent, so back ends differ only in how they loop.
// Pointers are to contiguous device memory.
#pragma once

#include <variant>

#include "core/primitives/formats.hpp"
#include "core/primitives/normalization.hpp"
#include "core/primitives/quantization.hpp"
#include "core/primitives/windows.hpp"
#include "core/rules/activations.hpp"
#include "core/rules/optimizers.hpp"
#include "core/rules/philox.hpp"
#include "core/view.hpp"

namespace approxnn::primitive {

struct Fill {
  Grid grid;
  float value, *out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const { out[i] = value; }
};

struct Copy {
  Grid grid;
  const float* in;
  float* out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const { out[i] = in[i]; }
};

// A row stands for the first three of four axes.
struct StridedCopy {
  Grid grid;
  const float* in;
  float* out;
  int64_t extents[kMaxRank], in_strides[kMaxRank], out_strides[kMaxRank];

  APPROXNN_RULE int64_t offset(const int64_t* strides, int64_t row, int64_t column) const {
    return row / extents[2] / extents[1] * strides[0] + row / extents[2] % extents[1] * strides[1] +
           row % extents[2] * strides[2] + column * strides[3];
  }
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    out[offset(out_strides, row, column)] = in[offset(in_strides, row, column)];
  }
};

// Rows are as long as they can be, and run along `out`'s memory. If `in`'s runs along another axis,
// that one comes just before them, so that a transposition can be taken in tiles.
StridedCopy strided_copy(const View& in, const View& out);

// Picks a batch's rows from a data set, or takes them in order if `indices` is null.
template <class Stored, class Out>
struct GatherRows {
  Grid grid;
  const Stored* data;
  const int32_t* indices;
  Out divisor, *out;
  APPROXNN_RULE const Stored* source_of(int64_t row) const {
    return data + (indices != nullptr ? indices[row] : row) * grid.columns;
  }
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    out[row * grid.columns + column] = Out(source_of(row)[column]) / divisor;
  }
};

struct Standardize {
  Grid grid;
  const float *mean, *deviation;
  float* values;
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    float& value = values[row * grid.columns + column];
    value = (value - mean[column]) / deviation[column];
  }
};

struct Add {
  Grid grid;
  const float *a, *b;
  float* out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const { out[i] = a[i] + b[i]; }
};

struct AddBias {
  Grid grid;
  Bias bias;
  float* values;
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    values[row * grid.columns + column] += bias.values[bias.by_row ? row : column];
  }
};

// Column i of a row-major matrix, summed from +0 in rising order. With `extends_products`, the sums
// go on from what `out` holds, and are flushed as those of a circuit's products are.
struct ColumnSums {
  Grid grid;
  int64_t rows;
  const float* in;
  float* out;
  bool extends_products = false;
  APPROXNN_RULE float added(float sum, int64_t row, int64_t i) const {
    const float value = in[row * grid.columns + i];
    return extends_products ? rules::add_product(sum, value) : sum + value;
  }
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    float sum = extends_products ? out[i] : 0;
    for (int64_t row = 0; row < rows; ++row) sum = added(sum, row, i);
    out[i] = sum;
  }
};

enum class Activation : uint8_t { relu, relu6, elu, tanh };

template <Activation Kind>
struct Activate {
  Grid grid;
  float alpha;
  const float* x;
  float* y;
  bool may_use_library = false;  // whose bits differ between processors
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    if constexpr (Kind == Activation::relu) y[i] = rules::relu(x[i]);
    if constexpr (Kind == Activation::relu6) y[i] = rules::relu6(x[i]);
    if constexpr (Kind == Activation::elu) y[i] = rules::elu(x[i], alpha);
    if constexpr (Kind == Activation::tanh) y[i] = rules::tanh(x[i]);
  }
};

template <Activation Kind>
struct ActivationGradient {
  Grid grid;
  float alpha;
  const float *y, *dy;
  float* dx;
  bool may_use_library = false;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    if constexpr (Kind == Activation::relu) dx[i] = rules::relu_gradient(y[i], dy[i]);
    if constexpr (Kind == Activation::relu6) dx[i] = rules::relu6_gradient(y[i], dy[i]);
    if constexpr (Kind == Activation::elu) dx[i] = rules::elu_gradient(y[i], dy[i], alpha);
    if constexpr (Kind == Activation::tanh) dx[i] = rules::tanh_gradient(y[i], dy[i]);
  }
};

// Serves both passes: the mask is drawn again, not stored. `offset` places a part of a batch.
struct Dropout {
  Grid grid;
  rules::RandomStream random;
  int64_t offset;
  float rate, scale;
  const float* in;
  float* out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    const float kept = in[i] * scale;
    out[i] = random.uniform<float>(offset + i) < rate ? 0 : kept;
  }
};

// For sample i: its loss, and that loss's gradient by the logits. A label out of range gives NaN.
struct SoftmaxCrossEntropy {
  Grid grid;
  int64_t classes;
  const float* logits;
  const int32_t* labels;
  float *losses, *slopes;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    const float* z = logits + i * classes;
    float* slope = slopes + i * classes;
    double largest = z[0], total = 0, labelled = NAN;
    for (int64_t j = 1; j < classes; ++j) largest = z[j] > largest ? z[j] : largest;
    for (int64_t j = 0; j < classes; ++j) total += rules::exp(z[j] - largest);
    for (int64_t j = 0; j < classes; ++j) {
      if (j == labels[i]) labelled = z[j];
      slope[j] = static_cast<float>(rules::exp(z[j] - largest) / total - (j == labels[i] ? 1 : 0));
    }
    losses[i] = static_cast<float>(rules::log(total) + (largest - labelled));
  }
};

// For sample i: the sum of its squared errors, and that sum's gradient by the outputs.
struct SquaredError {
  Grid grid;
  int64_t width;
  const float *outputs, *targets;
  float *losses, *slopes;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    double total = 0;
    for (int64_t j = i * width; j < (i + 1) * width; ++j) {
      const float error = outputs[j] - targets[j];
      total += static_cast<double>(error) * error;
      slopes[j] = 2 * error;
    }
    losses[i] = static_cast<float>(total);
  }
};

// One cell: the sum of `count` values in rising order, over `divisor`.
struct Mean {
  Grid grid;
  int64_t count;
  double divisor;
  const float* in;
  float* out;
  APPROXNN_RULE void operator()(int64_t, int64_t) const {
    double total = 0;
    for (int64_t i = 0; i < count; ++i) total += in[i];
    *out = static_cast<float>(total / divisor);
  }
};

struct MeanGradient {
  Grid grid;
  float divisor;
  const float *slopes, *dy;  // dy is one number
  float* out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const { out[i] = slopes[i] * *dy / divisor; }
};

// One cell: a running total that stays on the device. Once it is not finite it stays so.
struct Tally {
  Grid grid;
  double weight;
  const float* value;
  double* total;
  APPROXNN_RULE void operator()(int64_t, int64_t) const { *total += weight * *value; }
};

struct UniformFill {
  Grid grid;
  rules::RandomStream random;
  float low, high, *out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const { out[i] = random.uniform(i, low, high); }
};

struct NormalFill {
  Grid grid;
  rules::RandomStream random;
  bool truncated;
  float mean, deviation, *out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    const double draw = truncated ? random.truncated_normal(i) : random.normal(i);
    out[i] = static_cast<float>(mean + deviation * draw);
  }
};

// In [low, high).
struct IntegerFill {
  Grid grid;
  rules::RandomStream random;
  int64_t low, high;
  int32_t* out;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    out[i] = static_cast<int32_t>(low + static_cast<int64_t>(random.below(i, high - low)));
  }
};

// The gradient norm has one order everywhere: lane i takes the squares of elements i, i + lanes,
// and so on, of each parameter in turn; ClipScale then adds the lanes in rising order.
struct SquareSums {
  Grid grid;
  int64_t count;
  bool is_first;
  const float* in;
  double* lanes;
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    double total = is_first ? 0 : lanes[i];
    for (int64_t j = i; j < count; j += grid.columns) total += static_cast<double>(in[j]) * in[j];
    lanes[i] = total;
  }
};

// One cell: what gradients must be multiplied by for their norm to be at most `limit`.
struct ClipScale {
  Grid grid;
  int64_t lane_count;
  double limit;
  const double* lanes;
  float* scale;
  APPROXNN_RULE void operator()(int64_t, int64_t) const {
    double total = 0;
    for (int64_t i = 0; i < lane_count; ++i) total += lanes[i];
    const double norm = rules::root(total);
    *scale = norm <= limit ? 1.0F : static_cast<float>(limit / norm);
  }
};

// Clips the gradient, adds weight decay and applies the rule. `second` may be `weights` itself.
template <class Rule>
struct Update {
  Grid grid;
  Rule rule;
  float weight_decay;
  const float *clip_scale, *gradient;  // clip_scale is one number
  float *weights, *first, *second;
  float kept = 1;  // of each weight, after decoupled decay
  APPROXNN_RULE void operator()(int64_t, int64_t i) const {
    float w = weights[i] * kept, a = first[i], b = 0;
    if constexpr (Rule::kState == 2) b = second[i];
    rule(w, gradient[i] * *clip_scale + weight_decay * w, a, b);
    first[i] = a;
    if constexpr (Rule::kState == 2) second[i] = b;
    weights[i] = w;
  }
};

}  // namespace approxnn::primitive

namespace approxnn {

// Adding a primitive here gives it to every device.
using AnyPrimitive = std::variant<
    primitive::Fill, primitive::Copy, primitive::StridedCopy, primitive::GatherRows<uint8_t, float>,
    primitive::GatherRows<float, float>, primitive::GatherRows<int32_t, int32_t>,
    primitive::Standardize, primitive::Add, primitive::AddBias, primitive::ColumnSums,
    primitive::Activate<primitive::Activation::relu>,
    primitive::Activate<primitive::Activation::elu>,
    primitive::Activate<primitive::Activation::tanh>,
    primitive::ActivationGradient<primitive::Activation::relu>,
    primitive::ActivationGradient<primitive::Activation::elu>,
    primitive::ActivationGradient<primitive::Activation::tanh>,
    primitive::Activate<primitive::Activation::relu6>,
    primitive::ActivationGradient<primitive::Activation::relu6>, primitive::Dropout,
    primitive::SoftmaxCrossEntropy, primitive::SquaredError, primitive::Mean,
    primitive::MeanGradient, primitive::Tally, primitive::UniformFill, primitive::NormalFill,
    primitive::IntegerFill, primitive::SquareSums, primitive::ClipScale,
    primitive::Update<rules::Sgd<float>>, primitive::Update<rules::Adam<float>>,
    primitive::Update<rules::Adagrad<float>>, primitive::Update<rules::RmsProp<float>>,
    primitive::Update<rules::Adadelta<float>>, primitive::Update<rules::DcSgd<float>>,
    primitive::Unfold, primitive::Fold<primitive::FromPatches>,
    primitive::Fold<primitive::FromMaxima>, primitive::Fold<primitive::FromMeans>, primitive::Pool,
    primitive::LineTotals, primitive::Extremes, primitive::TrackRange, primitive::ChooseScales,
    primitive::Quantize, primitive::Dequantize, primitive::ClipGradient,
    primitive::Rescale<int32_t>, primitive::Rescale<int64_t>, primitive::SlopeSums,
    primitive::CropAndFlip, primitive::PlaneMoments, primitive::BatchStatistics,
    primitive::NormalizeChannels, primitive::ChannelGradients, primitive::NormalizeGradient,
    // Narrow floats.
    primitive::ChooseTensorScale, primitive::ChooseBlockScales, primitive::RoundToFormat<false>,
    primitive::RoundToFormat<true>, primitive::RoundToList, primitive::Unscale>;

// A type of its own, so that Backend can name it without this header.
struct Primitive : AnyPrimitive {
  using AnyPrimitive::AnyPrimitive;
};

}  // namespace approxnn
