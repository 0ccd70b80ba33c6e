#include "approx/arithmetic/passes.hpp"

#include <utility>

#include "approx/arithmetic/slopes.hpp"
#include "core/image_product.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

template <class... Encodings>
Tensor range_for(const Tensor& given, const Tensor& values, const BatchRange& own_range,
                 const Encodings&... encodings) {
  if (given.defined() || !(encodings->needs_range() || ...)) return given;
  const bool is_peak = ((encodings->scales_to_peak() || !encodings->needs_range()) && ...);
  return own_range(is_peak ? finite_range_of(values) : values);
}

// Rows lie along the lines of an operand, but in the weight gradient along the summed index.
rules::Draws draws_for(const rules::RandomStream& random, Pass pass, Operand side,
                       int64_t first_row = 0) {
  const rules::PhiloxBlock key = random.block(2 * pass + static_cast<int>(side));
  const auto start = static_cast<uint32_t>(first_row);
  return {uint64_t{key.w0} << 32 | key.w1, pass == kWeightGradient ? 0 : start,
          pass == kWeightGradient ? start : 0};
}

EncodedWeight encoded_weight(const LayerCall& call, const Tensor& weight) {
  if (call.kept_weight != nullptr && *call.kept_weight) return **call.kept_weight;
  Arithmetic arithmetic = call.arithmetic[kForward];
  arithmetic.product = arithmetic.product.with_constant_second();
  const Tensor range = range_for(call.weight_range, weight, range_of, arithmetic.second);
  const rules::Draws draws = draws_for(call.random, kForward, Operand::second);
  EncodedWeight encoded{with_totals(arithmetic.second->encode(weight, range, draws)), arithmetic};
  if (call.kept_weight != nullptr) *call.kept_weight = encoded;
  return encoded;
}

}  // namespace

Multipliers passes_served_by(const Multiplier& single) {
  return single.serves_backward() ? Multipliers{single, single, single} : Multipliers{single};
}

LayerArithmetic layer_arithmetic(
    const Multipliers& multipliers, const Quantization& quantization,
    const std::function<Arithmetic(const Multiplier&, const Quantization&)>& make) {
  const Arithmetic forward = make(multipliers[kForward], quantization);
  const auto backward = [&](Pass pass) {
    if (forward.slopes[0].defined() && !multipliers[pass].is_exact())
      reject(
          "its gradients come from tables of slopes, so its {} pass can't go through {}; make it "
          "exact",
          kPassNames[pass], in_quotes(multipliers[pass].name()));
    return make(multipliers[pass], quantization.of_backward_passes());
  };
  return {forward, backward(kWeightGradient), backward(kInputGradient)};
}

LayerArithmetic layer_arithmetic(Backend& backend, const Multipliers& multipliers,
                                 const Quantization& quantization) {
  return layer_arithmetic(multipliers, quantization,
                          std::bind_front(arithmetic_of, std::ref(backend)));
}

std::array<Encoded, 2> encode_pair(const Arithmetic& arithmetic, const Tensor& first_lines,
                                   const Tensor& second_lines, const rules::RandomStream& random) {
  const auto encode = [&](const auto& encoding, const Tensor& lines, Operand side) {
    return encoding->encode(lines, range_for({}, lines, range_of, encoding),
                            draws_for(random, kForward, side));
  };
  return {encode(arithmetic.first, first_lines, Operand::first),
          encode(arithmetic.second, second_lines, Operand::second)};
}

ForwardPass::ForwardPass(const LayerCall& call, const Tensor& x, const Tensor& weight)
    : call_(call),
      weight_(encoded_weight(call, weight)),
      input_range_(range_for(call.input_range, x, call.batch_range, weight_.arithmetic.first)) {}

Encoded ForwardPass::encode(const Tensor& x, int64_t first_row) const {
  return weight_.arithmetic.first->encode(
      x, input_range_,
      draws_for(call_.random, kForward, Operand::first, call_.first_row + first_row));
}

void ForwardPass::convolve(const Tensor& y, Encoded images, const Tensor& padding,
                           const ImageProductShape& shape, const Tensor& bias) const {
  const Arithmetic& arithmetic = weight_.arithmetic;
  const Tensor planes = std::exchange(images.codes, {}), weights = weight_.lines.codes.contiguous();
  const int64_t positions = y.shape()[-2];
  if (images.needs_totals)
    images.totals = Tensor(y.backend(), {shape.groups, positions}, DType::float64);
  arithmetic.finish(y, images, weight_.lines, bias, [&](const Tensor& sums) {
    const View matrix =
        shape.groups == 1
            ? sums.view()
            : transposed(contiguous_view(sums.data(), {shape.filters, positions}, sums.type()));
    arithmetic.product.convolve({shape, planes.data(), padding.data(), weights.data(), matrix,
                                 images.totals.data<double>()});
  });
}

BackwardPasses::BackwardPasses(const LayerCall& call, const Tensor& x, const Tensor& weight,
                               const Tensor& dy, bool needs_input_gradient)
    : call_(call), arithmetic_(call.arithmetic) {
  const auto& [forward, to_weight, to_input] = arithmetic_;
  input_range_ = range_for(call.input_range, x, call.batch_range, forward.first, to_weight.first);
  gradient_range_ = range_for({}, dy, call.batch_range, to_weight.second, to_input.second);
  if (has_slopes())
    weight_ = encoded_weight({call.arithmetic, {}, call.weight_range}, weight).lines;
  if (has_slopes() || !needs_input_gradient) return;
  const Tensor range =
      range_for(call.weight_range, weight, range_of, forward.second, to_input.first);
  weight_ = with_totals(
      to_input.first->encode(transposed(forward.second->surrogate(weight, range)), range,
                             draws_for(call.random, kInputGradient, Operand::first)));
}

Tensor BackwardPasses::saved(const Tensor& x) const {
  return has_slopes() ? x : arithmetic_[kForward].first->surrogate(x, input_range_);
}

// In both passes the output gradient is the second operand, so the results come transposed.
void BackwardPasses::weight_gradient(const Tensor& dw, const Tensor& saved_x, const Tensor& dy,
                                     int64_t first_row, int64_t groups) const {
  const Arithmetic &forward = arithmetic_[kForward], &arithmetic = arithmetic_[kWeightGradient];
  if (has_slopes())
    return slope_sums(dw, forward.slopes[1], weight_,
                      forward.first->encode(saved_x, input_range_, {}), transposed(dy));
  const auto draws = [&](Operand side) {
    return draws_for(call_.random, kWeightGradient, side, (call_.first_row + first_row) * groups);
  };
  arithmetic.multiply(
      transposed(dw),
      arithmetic.first->encode(transposed(saved_x), input_range_, draws(Operand::first)),
      arithmetic.second->encode(transposed(dy), gradient_range_, draws(Operand::second)));
}

void BackwardPasses::input_gradient(const Tensor& dx, const Tensor& dy,
                                    const std::function<Tensor()>& x, int64_t first_row) const {
  const Arithmetic &forward = arithmetic_[kForward], &arithmetic = arithmetic_[kInputGradient];
  if (has_slopes())
    return slope_sums(dx, forward.slopes[0], forward.first->encode(x(), input_range_, {}), weight_,
                      dy);
  const rules::Draws draws =
      draws_for(call_.random, kInputGradient, Operand::second, call_.first_row + first_row);
  arithmetic.multiply(transposed(dx), weight_,
                      arithmetic.second->encode(dy, gradient_range_, draws));
}

bool BackwardPasses::weight_gradient(const ImageProductShape& shape, const Tensor& dw,
                                     const Tensor& saved_x, const Tensor& padding,
                                     const Tensor& dy) const {
  return !has_fixed_order(kWeightGradient) &&
         arithmetic_[kWeightGradient].product.differentiate(
             {shape, true, saved_x.view(), dy.view(), dw.data(), padding.data()});
}

bool BackwardPasses::input_gradient(const ImageProductShape& shape, const Tensor& dx,
                                    const Tensor& dy) const {
  return !has_fixed_order(kInputGradient) && transposed(weight_.codes.view()).is_contiguous() &&
         arithmetic_[kInputGradient].product.differentiate(
             {shape, false, dx.view(), dy.view(), weight_.codes.data()});
}

Tensor BackwardPasses::unless_clipped(const Tensor& dx, const Tensor& x) const {
  return arithmetic_[kForward].first->unless_clipped(dx, x, input_range_);
}

}  // namespace approxnn
