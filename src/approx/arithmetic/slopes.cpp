#include "approx/arithmetic/slopes.hpp"

#include <algorithm>
#include <bit>

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "io/sha256.hpp"

namespace approxnn {

GradientTables::GradientTables(Array by_first, Array by_second, const std::string& where)
    : by_operand{to_float32(std::move(by_first)), to_float32(std::move(by_second))} {
  const auto& [first, second] = by_operand;
  if (first.shape.size() != 2 || first.shape != second.shape)
    reject("{}: are shaped {} and {}; both must be shaped as the circuit's table", where,
           to_string(first.shape), to_string(second.shape));
  for (const Array& table : by_operand)
    if (!std::ranges::all_of(table.values<float>(), [](float x) { return std::isfinite(x); }))
      reject("{}: hold a value that is not finite", where);
  sha256 = approxnn::sha256(
      {to_string(first.shape), bytes_of(first.memory()), bytes_of(second.memory())});
}

std::string GradientTables::path_in_run(int operand) const {
  return fmt::format("tables/by_{}-{}.npy", operand == 0 ? "input" : "weight",
                     sha256.substr(0, 12));
}

std::vector<float> average_slopes(const Table& circuit, Operand fixed, bool signs) {
  const TableFormat& format = circuit.format;
  if (!format.is_supported())
    reject(
        "the lut1d estimator reads every product, and {} has too many; it takes circuits of up to "
        "{}x{}",
        in_quotes(circuit.name), kMaxTabulatedBits, kMaxTabulatedBits);
  const Table table = tabulated(circuit);
  const bool fixes_first = fixed == Operand::first, has_sign = signs && !format.is_signed(fixed);
  const int values = fixes_first ? format.rows() : format.columns();
  const int others = format.size() / values;
  const int lowest_other = fixes_first ? format.second_at(0) : format.first_at(0);
  std::vector<float> slopes(has_sign ? 2 * values : values);
  std::vector<int64_t> line(others);
  for (int value = 0; value < values; ++value) {
    for (int i = 0; i < others; ++i)
      line[i] = fixes_first ? table.at(value, lowest_other + i) : table.at(lowest_other + i, value);
    const auto [least, most] = std::minmax_element(line.begin(), line.end());
    const auto spread = static_cast<float>(most < least ? *least - *most : *most - *least);
    slopes[value] = spread / static_cast<float>(others - 1);
    if (has_sign && value > 0) slopes[2 * values - value] = -slopes[value];
  }
  return slopes;
}

GradientTables local_slopes(const Table& table, int half_window) {
  const TableFormat& format = table.format;
  const auto by = [&](Operand side) {
    const bool is_first = side == Operand::first;
    const std::vector<float> averages =
        average_slopes(table, is_first ? Operand::second : Operand::first, false);
    const int stride = is_first ? format.columns() : 1, count = 1 << format.bits.of(side);
    Array slopes = Array::zeros(Scalar::float32, {format.rows(), format.columns()});
    for (int i = 0; i < format.size(); ++i) {
      const auto rise = [&](int by_steps) {
        return table.entries[i + by_steps * stride] - table.entries[i - by_steps * stride];
      };
      const int place = i / stride % count,
                fixed = is_first ? format.second_at(i) : format.first_at(i);
      slopes.values<float>()[i] =
          place > half_window && place + half_window + 1 < count
              ? static_cast<float>(rise(half_window) + rise(half_window + 1)) /
                    static_cast<float>(4 * half_window + 2)
              : averages[fixed & (std::ssize(averages) - 1)];
    }
    return slopes;
  };
  return {by(Operand::first), by(Operand::second), table.name};
}

Tensor upload_slopes(Backend& backend, const GradientTables& tables, const TableFormat& format,
                     Operand side, bool signs) {
  const Array& given = tables.by_operand[static_cast<int>(side)];
  if (given.shape != std::vector<int64_t>{format.rows(), format.columns()})
    reject("the gradient tables are shaped {}, but the circuit is {}, and needs [{}, {}]",
           to_string(given.shape), to_string(format), format.rows(), format.columns());
  const auto has_sign = [&](Operand operand) { return signs && !format.is_signed(operand); };
  const Operand other_side = side == Operand::first ? Operand::second : Operand::first;
  const int count = 1 << std::max(format.bits.of(side) + has_sign(side),
                                  format.bits.of(other_side) + has_sign(other_side));
  std::vector<float> slopes;
  for (int own = 0; own < count; ++own)
    for (int other = 0; other < count; ++other) {
      const bool negates = has_sign(other_side) && other >= count / 2;
      const int a = has_sign(side) && own >= count / 2 ? count - own : own,
                b = negates ? count - other : other;
      const float slope = given.values<float>()[side == Operand::first ? format.index_of(a, b)
                                                                       : format.index_of(b, a)];
      slopes.push_back(negates ? -slope : slope);
    }
  return Tensor::from_host(backend, slopes.data(), {count, count});
}

void slope_sums(const Tensor& out, const Tensor& slopes, const Encoded& own, const Encoded& other,
                const Tensor& dy) {
  const Tensor sums = out.view().is_contiguous() ? out : Tensor(out.backend(), out.shape());
  const int64_t lines = out.shape()[-2];
  out.backend().run(primitive::SlopeSums{{matrix_count(out.view()) * lines, out.shape()[-1]},
                                         lines,
                                         dy.shape()[-1],
                                         std::countr_zero<uint64_t>(slopes.shape()[0]),
                                         slopes.data(),
                                         lines_of(own.codes),
                                         lines_of(other.codes),
                                         lines_of(other.scales),
                                         lines_of(dy),
                                         sums.data()});
  if (sums.data() != out.data()) out.copy_from(sums);
}

}  // namespace approxnn
