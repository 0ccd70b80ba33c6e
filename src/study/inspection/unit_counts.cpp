#include "study/inspection/unit_counts.hpp"

#include "core/owned_unit.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// Counts the events of one sum of floats.
struct EventWatch {
  UnitCounts& counts;
  const Summation& unit;
  const std::function<double(int64_t k)>& true_product;
  float largest_made;  // by the multiplier itself

  void product(int64_t k, float made, float rounded) {
    const double exact = true_product(k);
    if (!std::isfinite(exact)) return;
    counts.overflows += std::abs(exact) > largest_made ||
                        (unit.rounds_product && std::abs(made) > unit.product.largest);
    counts.underflows += exact != 0 && rounded == 0;
  }
  void aligned(float product, double seen) { counts.lost += product != 0 && seen == 0; }
  void block_added(double exact, float result) {
    counts.overflows += std::isfinite(exact) && !std::isfinite(result);
    counts.underflows += exact != 0 && result == 0;
  }
  void added(float total, float term, float result, const rules::FloatFormat& format,
             bool is_product) {
    const double exact = double{total} + term;
    if (!std::isfinite(exact)) return;
    if (std::abs(exact) > format.largest)
      ++counts.overflows;
    else if (exact != 0 && result == 0)
      ++counts.underflows;
    else
      counts.lost += is_product && term != 0 && result == total;
  }
};

template <class T>
std::vector<T> fetched(Backend& device, const T* values, int64_t count) {
  std::vector<T> host(count);
  device.download(host.data(), values, count * sizeof(T));
  return host;
}

}  // namespace

void UnitCounts::add_sums(const OwnedUnit& unit, const View& first, const View& second,
                          int64_t matrix, const SumCall& call) {
  const Summation& summation = unit.summation();
  const WordFormats words = multiplier_.takes_words() ? multiplier_.format().words : WordFormats();
  const auto value_of = [&](const NumberFormat& format, float operand) -> double {
    return multiplier_.takes_words() && !std::isnan(operand)
               ? format.value_of(static_cast<uint32_t>(operand))
               : operand;
  };
  const int64_t depth = first.shape[1];
  for (int64_t i = 0; i < first.shape[0]; ++i)
    for (int64_t j = 0; j < second.shape[1]; ++j) {
      // Steps of the golden ratio fall in with no matrix's width.
      phase_ += phase_ < 0.3819660112501051 ? 0.6180339887498949 : -0.3819660112501051;
      if (phase_ >= share_) continue;
      products += depth;
      if (!multiplier_.takes_integers()) {
        const std::function<double(int64_t)> true_product = [&](int64_t k) {
          return value_of(words.first, element(first, i, k)) *
                 value_of(words.second, element(second, k, j));
        };
        unit.float_sum(first, second, matrix, i, j, call, 0,
                       EventWatch{*this, summation, true_product, words.result.largest()});
        continue;
      }
      for (int64_t k = 0, total = 0; k < depth; ++k) {
        const int32_t term = unit.integer_product(element(first, i, k), element(second, k, j));
        const int64_t sum = rules::integer_sum(summation, total, term);
        overflows += sum < summation.least || sum > summation.most;
        lost += term != 0 && sum == total;
        total = rules::integer_added(summation, total, term);
      }
    }
}

void UnitCounts::add_operands(Backend& device, const Primitive& primitive) {
  std::visit(
      [&](const auto& cell) {
        if constexpr (requires { cell.rounding, cell.scale; }) {
          const int64_t columns = cell.grid.columns, count = cell.grid.rows * columns;
          const std::vector<float> in = fetched(device, cell.in, count),
                                   out = fetched<float>(device, cell.out, count);
          std::vector<double> limits;
          if constexpr (requires { cell.format; }) {
            limits.assign(count, cell.format.largest);
            if (cell.block_exponents != nullptr) {
              const auto exponents = fetched(device, cell.block_exponents,
                                             cell.grid.rows / cell.depth * cell.blocks * columns);
              for (int64_t i = 0; i < count; ++i)
                limits[i] *= rules::power_of_two(
                    exponents[cell.block_of(i / columns) * columns + i % columns]);
            }
          } else {
            limits.assign(count, fetched(device, cell.sizes + cell.count - 1, 1)[0]);
          }
          const double scale = fetched(device, cell.scale, 1)[0];
          operands += count;
          for (int64_t i = 0; i < count; ++i) {
            operand_overflows += std::isfinite(in[i]) && std::abs(in[i] * scale) > limits[i];
            operand_underflows += in[i] != 0 && out[i] == 0;
          }
        }
      },
      primitive);
}

}  // namespace approxnn
