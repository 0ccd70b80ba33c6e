#include "backends/reference/unit_sums.hpp"

#include "core/float_mode.hpp"

namespace approxnn {

void ReferenceUnit::accumulate(const View& first, const View& second, const View& out,
                               const SumCall& call) const {
  const StandardFloatMode mode;
  for (int64_t matrix = 0; matrix < matrix_count(out); ++matrix) {
    const View a = matrix_at(first, matrix), b = matrix_at(second, matrix);
    const View sums = matrix_at(out, matrix);
    for (int64_t i = 0; i < sums.shape[0]; ++i)
      for (int64_t j = 0; j < sums.shape[1]; ++j) {
        const auto add_integers = [&]<class Sum>(Sum& sum) {
          int64_t total = call.starts_from_output ? sum : 0;
          for (int64_t k = 0; k < a.shape[1]; ++k)
            total = rules::integer_added(unit_.summation(), total,
                                         unit_.integer_product(element(a, i, k), element(b, k, j)));
          sum = static_cast<Sum>(total);
        };
        const int64_t at = i * sums.strides[0] + j * sums.strides[1];
        if (out.type == DType::int64) {
          add_integers(sums.as<int64_t>()[at]);
        } else if (out.type == DType::int32) {
          add_integers(sums.as<int32_t>()[at]);
        } else {
          float& sum = sums.as<float>()[at];
          sum = unit_.float_sum(a, b, matrix, i, j, call, call.starts_from_output ? sum : 0);
        }
      }
  }
}

}  // namespace approxnn
