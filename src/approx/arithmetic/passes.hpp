// The three passes of a layer y[m, n] = x[m, k] * weight[n, k]^T, each with its own arithmetic. An
// op only lays its tensors out as such matrices, whole or in parts.
#pragma once

#include <optional>

#include "approx/arithmetic/arithmetic.hpp"
#include "approx/arithmetic/ranges.hpp"

namespace approxnn {

enum Pass : uint8_t { kForward, kWeightGradient, kInputGradient };
constexpr std::array<const char*, 3> kPassNames = {"forward", "weight_gradient", "input_gradient"};
using Multipliers = std::array<Multiplier, 3>;      // by Pass
using LayerArithmetic = std::array<Arithmetic, 3>;  // likewise

// What a multiplier that is named alone stands for.
Multipliers passes_served_by(const Multiplier& single);

// `make` is arithmetic_of() on some device, or a cache of it.
LayerArithmetic layer_arithmetic(
    const Multipliers& multipliers, const Quantization& quantization,
    const std::function<Arithmetic(const Multiplier&, const Quantization&)>& make);
LayerArithmetic layer_arithmetic(Backend& backend, const Multipliers& multipliers = {},
                                 const Quantization& quantization = {});

// Two whole operands as the forward pass would take them, each with its own range.
std::array<Encoded, 2> encode_pair(const Arithmetic& arithmetic, const Tensor& first_lines,
                                   const Tensor& second_lines, const rules::RandomStream& random);

// A weight as the forward pass takes it.
struct EncodedWeight {
  Encoded lines;
  Arithmetic arithmetic;  // which keeps what its kernels pack of them
};

// How one call of an op computes.
struct LayerCall {
  LayerArithmetic arithmetic;
  // What to scale these two to, if an encoding asks. Without them, each has its own range.
  Tensor input_range{}, weight_range{};
  BatchRange batch_range = range_of;
  // Where the weight is kept between calls. Its owner empties this when the weight changes.
  std::optional<EncodedWeight>* kept_weight = nullptr;
  // For stochastic rounding: this layer's and step's stream, and where x starts in the whole batch.
  rules::RandomStream random{};
  int64_t first_row = 0;
};

// The passes are made from the whole tensors, and several threads may then give them parts. A
// part's `first_row` is where it starts along m, so that no draw depends on how the work is cut.
class ForwardPass {
 public:
  ForwardPass(const LayerCall& call, const Tensor& x, const Tensor& weight);

  // If so, encode() takes x in any shape, and its codes may be rearranged into lines afterwards.
  bool is_elementwise() const { return weight_.arithmetic.first->is_elementwise(); }
  Encoded encode(const Tensor& x, int64_t first_row = 0) const;
  // `bias` is as in Arithmetic::multiply.
  void multiply(const Tensor& y, const Encoded& x, const Tensor& bias) const {
    weight_.arithmetic.multiply(y, x, weight_.lines, bias);
  }

  // Whether a kernel takes the encoded images in place of their patches.
  bool takes_images(const ImageProductShape& shape) const {
    return is_elementwise() && weight_.arithmetic.product.takes_images(shape);
  }
  int64_t images_per_call(const ImageProductShape& shape) const {
    return weight_.arithmetic.product.images_per_call(shape);
  }
  // `y` is as multiply() would take it, `images` are contiguous, and `padding` is a code.
  void convolve(const Tensor& y, Encoded images, const Tensor& padding,
                const ImageProductShape& shape, const Tensor& bias) const;

  // If so, no bit depends on how the work is cut into parts.
  bool has_fixed_order() const { return weight_.arithmetic.product.has_fixed_order(); }

 private:
  const LayerCall& call_;
  EncodedWeight weight_;
  Tensor input_range_;
};

class BackwardPasses {
 public:
  BackwardPasses(const LayerCall& call, const Tensor& x, const Tensor& weight, const Tensor& dy,
                 bool needs_input_gradient);

  // x as the weight gradient takes it. It may be cut into a batch of matrices afterwards.
  Tensor saved(const Tensor& x) const;
  // If so, saved() takes x in any shape.
  bool saves_elementwise() const { return arithmetic_[kForward].first->is_elementwise(); }
  // dw[n, k], summed over m. With `groups`, the batch of matrices is one image's groups.
  void weight_gradient(const Tensor& dw, const Tensor& saved_x, const Tensor& dy,
                       int64_t first_row = 0, int64_t groups = 1) const;
  // If not, the weight gradient's sum over m may be cut anywhere.
  bool has_fixed_order(Pass pass) const {
    return has_slopes() || arithmetic_[pass].product.has_fixed_order();
  }

  // dx[m, k], summed over n. Few estimators ask for `x`.
  void input_gradient(const Tensor& dx, const Tensor& dy, const std::function<Tensor()>& x,
                      int64_t first_row = 0) const;
  // The same two from images, or false if the pass needs their patches. `padding` is saved(0).
  bool weight_gradient(const ImageProductShape& shape, const Tensor& dw, const Tensor& saved_x,
                       const Tensor& padding, const Tensor& dy) const;
  bool input_gradient(const ImageProductShape& shape, const Tensor& dx, const Tensor& dy) const;
  // The last step, on the whole input's gradient.
  Tensor unless_clipped(const Tensor& dx, const Tensor& x) const;

 private:
  bool has_slopes() const { return arithmetic_[kForward].slopes[0].defined(); }

  const LayerCall& call_;
  const LayerArithmetic& arithmetic_;
  Tensor input_range_, gradient_range_;
  Encoded weight_;  // for the input gradient, or with slopes as the forward pass had it
};

}  // namespace approxnn
