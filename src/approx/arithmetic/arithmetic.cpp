#include "approx/arithmetic/arithmetic.hpp"

#include "approx/arithmetic/float_encoding.hpp"
#include "approx/arithmetic/integer_encoding.hpp"
#include "core/rules/accumulators.hpp"

namespace approxnn {

void Arithmetic::multiply(const Tensor& out, const Encoded& a, const Encoded& b) const {
  const SumCall call{.rows = a.draws, .columns = b.draws};
  if (decode == nullptr) return product.into(out, a.codes, transposed(b.codes), &call);
  const bool is_turned = !out.view().is_contiguous();
  const Tensor rows = is_turned ? transposed(out) : out;
  const Tensor sums(out.backend(), rows.shape(), product.sum_type());
  const Tensor decoded = rows.view().is_contiguous() ? rows : Tensor(out.backend(), rows.shape());
  product.into(is_turned ? transposed(sums) : sums, a.codes, transposed(b.codes), &call);
  decode(decoded, sums, is_turned ? b : a, is_turned ? a : b);
  if (decoded.data() != rows.data()) rows.copy_from(decoded);
}

Arithmetic float_arithmetic(Product product) {
  const auto float32 = std::make_shared<const Encoding>();
  return {float32, float32, std::move(product)};
}

Arithmetic arithmetic_of(Backend& backend, const Multiplier& multiplier,
                         const Quantization& quantization) {
  if (multiplier.takes_integers()) return integer_arithmetic(backend, multiplier, quantization);
  if (multiplier.is_unit() || multiplier.takes_words()) return unit_arithmetic(backend, multiplier);
  return float_arithmetic(multiplier.on(backend));
}

}  // namespace approxnn
