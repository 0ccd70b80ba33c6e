#include "backends/reference/unit_sums.hpp"

#include "core/float_mode.hpp"

namespace approxnn {

ReferenceUnit::ReferenceUnit(const CircuitView& view)
    : kind_(view.kind), bits_(view.bits), mantissas_(view), unit_(*view.summation) {
  if (kind_ == CircuitKind::integer_table || kind_ == CircuitKind::word_table)
    entries_.assign(view.entries, view.entries + (1 << 2 * bits_));
  if (unit_.adder == nullptr) return;
  adder_.assign(unit_.adder, unit_.adder + (1 << 2 * unit_.adder_bits));
  unit_.adder = adder_.data();
}

float ReferenceUnit::float_product(float first, float second) const {
  if (kind_ == CircuitKind::exact) return rules::float_product(first, second);
  if (kind_ == CircuitKind::word_table)
    return rules::word_product(entries_.data(), bits_, first, second);
  return mantissas_.multiply(first, second);
}

void ReferenceUnit::accumulate(const View& first, const View& second, const View& out,
                               const SumCall& call) const {
  const StandardFloatMode mode;
  const int64_t depth = first.shape[-1];
  for (int64_t matrix = 0; matrix < matrix_count(out); ++matrix) {
    const View a = matrix_at(first, matrix), b = matrix_at(second, matrix);
    const View sums = matrix_at(out, matrix);
    for (int64_t i = 0; i < sums.shape[0]; ++i)
      for (int64_t j = 0; j < sums.shape[1]; ++j) {
        const auto of_row = [&](int64_t k) { return element(a, i, k); };
        const auto of_column = [&](int64_t k) { return element(b, k, j); };
        const auto add_integers = [&]<class Sum>(Sum& sum) {
          int64_t total = call.starts_from_output ? sum : 0;
          for (int64_t k = 0; k < depth; ++k)
            total = rules::integer_added(
                unit_, total,
                rules::integer_product(entries_.data(), bits_, of_row(k), of_column(k)));
          sum = static_cast<Sum>(total);
        };
        const int64_t at = i * sums.strides[0] + j * sums.strides[1];
        if (out.type == DType::int64) {
          add_integers(sums.as<int64_t>()[at]);
        } else if (out.type == DType::int32) {
          add_integers(sums.as<int32_t>()[at]);
        } else {
          const auto multiply = [&](float x, float y) { return float_product(x, y); };
          float& sum = sums.as<float>()[at];
          sum =
              rules::FloatSum<decltype(of_row), decltype(of_column), decltype(multiply)>{
                  unit_, of_row, of_column, multiply, call, i, j, matrix * depth}(
                  call.starts_from_output ? sum : 0, depth);
        }
      }
  }
}

}  // namespace approxnn
