#include "approx/arithmetic/arithmetic.hpp"

#include "approx/arithmetic/float_encoding.hpp"
#include "approx/arithmetic/integer_encoding.hpp"
#include "core/primitives/primitives.hpp"
#include "core/rules/accumulators.hpp"

namespace approxnn {
namespace {

class Float32Encoding final : public Encoding {
  bool is_elementwise() const override { return true; }
};

}  // namespace

void Arithmetic::multiply(const Tensor& out, const Encoded& a, const Encoded& b,
                          const Tensor& bias) const {
  const SumCall call{.rows = a.draws, .columns = b.draws};
  finish(out, with_totals(a), with_totals(b), bias,
         [&](const Tensor& sums) { product.into(sums, a.codes, transposed(b.codes), &call); });
}

void Arithmetic::finish(const Tensor& out, const Encoded& a, const Encoded& b, const Tensor& bias,
                        const std::function<void(const Tensor& sums)>& sum) const {
  if (decode == nullptr && !bias.defined()) return sum(out);
  Backend& backend = out.backend();
  // An `out` with one row or column is contiguous either way round.
  const bool is_batch = out.shape().rank() == 3;
  const bool is_turned =
      !out.view().is_contiguous() || (is_batch && (bias.defined() || out.shape()[-1] == 1));
  const Tensor rows = is_turned ? transposed(out) : out;
  const Tensor decoded = rows.view().is_contiguous() ? rows : Tensor(backend, rows.shape());
  const DType type = product.sum_type();
  const Tensor sums = size_of(type) == sizeof(float)
                          ? decoded.viewed_as(contiguous_view(decoded.data(), rows.shape(), type))
                          : Tensor(backend, rows.shape(), type);
  sum(is_turned ? transposed(sums) : sums);
  const primitive::Bias added{bias.data(), is_turned};
  if (decode != nullptr)
    decode(decoded, sums, is_turned ? b : a, is_turned ? a : b, added);
  else
    add_bias(decoded, added);
  if (decoded.data() != rows.data()) rows.copy_from(decoded);
}

void add_bias(const Tensor& out, primitive::Bias bias) {
  if (bias.values == nullptr) return;
  out.backend().run(primitive::AddBias{
      {matrix_count(out.view()) * out.shape()[-2], out.shape()[-1]}, bias, out.data()});
}

Encoded with_totals(Encoded lines) {
  if (!lines.needs_totals || lines.totals.defined()) return lines;
  const Tensor& codes = lines.codes;
  const int64_t matrices = matrix_count(codes.view()), count = codes.shape()[-2];
  lines.totals = Tensor(codes.backend(), {matrices, count}, DType::float64);
  codes.backend().run(primitive::LineTotals{
      {matrices, count}, lines_of(codes), codes.shape()[-1], lines.totals.data<double>()});
  return lines;
}

Arithmetic float_arithmetic(Product product) {
  const auto float32 = std::make_shared<const Float32Encoding>();
  return {float32, float32, std::move(product)};
}

Arithmetic arithmetic_of(Backend& backend, const Multiplier& multiplier,
                         const Quantization& quantization) {
  if (multiplier.takes_integers()) return integer_arithmetic(backend, multiplier, quantization);
  if (multiplier.is_float_unit()) return unit_arithmetic(backend, multiplier);
  return float_arithmetic(multiplier.on(backend));
}

}  // namespace approxnn
