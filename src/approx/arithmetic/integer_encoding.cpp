#include "approx/arithmetic/integer_encoding.hpp"

#include <algorithm>
#include <bit>

#include "approx/arithmetic/slopes.hpp"
#include "approx/wide_product.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// Spreads a range evenly over `levels`: the whole tensor's, or with `per_line` each line's own.
class IntegerEncoding final : public Encoding {
 public:
  struct Settings {
    std::string scheme;
    rules::Levels levels;
    bool per_line;
    Estimator estimator;
    bool meets_zero_point;  // in the other operand
  };

  // `slopes` are those of LUT-1D, or none.
  IntegerEncoding(Backend& backend, Settings settings, const std::vector<float>& slopes)
      : backend_(backend), settings_(std::move(settings)) {
    if (!slopes.empty()) slopes_ = Tensor::from_host(backend, slopes.data(), {std::ssize(slopes)});
  }

  std::string scheme() const override { return settings_.scheme; }
  std::string estimator() const override {
    return kEstimatorNames[static_cast<int>(settings_.estimator)];
  }
  bool needs_range() const override { return !settings_.per_line; }
  bool is_elementwise() const override { return !settings_.per_line; }
  float step(float low, float high) const override {
    return rules::scale_for(low, high, settings_.levels).step;
  }

  // The totals also carry a NaN operand to its line's results. Only the host can look for one
  // without waiting.
  Encoded encode(const Tensor& lines, const Tensor& range,
                 const rules::Draws& /*draws*/) const override {
    const bool looks = !settings_.meets_zero_point && backend_.shares_host_memory();
    int32_t has_nan = 0;
    Encoded encoded = quantized(lines, range, looks ? &has_nan : nullptr).encoded;
    encoded.needs_totals = !looks || has_nan != 0;
    return encoded;
  }

  Tensor surrogate(const Tensor& lines, const Tensor& range) const override {
    const auto [encoded, grid, scales] = quantized(lines, range);
    const int bits = slopes_.defined() ? std::countr_zero<uint64_t>(slopes_.size()) : 0;
    backend_.run(primitive::Dequantize{grid, bits, slopes_.data(), scales, encoded.codes.data()});
    return encoded.codes;
  }

  Tensor unless_clipped(const Tensor& gradient, const Tensor& values,
                        const Tensor& range) const override {
    if (settings_.per_line) return gradient;
    backend_.run(primitive::ClipGradient{primitive::flat(gradient.size()), settings_.levels,
                                         scales_for(reshaped(range, {1, 2})).data(),
                                         values.contiguous().data(), gradient.data(),
                                         gradient.data()});
    return gradient;
  }

 private:
  // Codes, and how a primitive walks their memory.
  struct Quantized {
    Encoded encoded;
    primitive::Grid grid;
    primitive::Scales scales;
  };

  // [..., lines, 2]
  Tensor scales_for(const Tensor& lines) const {
    Shape shape = lines.shape();
    shape[-1] = 2;
    Tensor scales(backend_, shape);
    backend_.run(primitive::ChooseScales{{matrix_count(lines.view()), shape[-2]},
                                         settings_.levels,
                                         lines_of(lines),
                                         lines.shape()[-1],
                                         scales.data()});
    return scales;
  }

  // The codes have the layout of `lines` where they can, so a transposed operand is not rearranged.
  Quantized quantized(const Tensor& lines, const Tensor& range, int32_t* has_nan = nullptr) const {
    const bool by_column =
        !lines.view().is_contiguous() && transposed(lines.view()).is_contiguous();
    const bool is_kept =
        by_column || (!settings_.per_line && in_memory_order(lines.view()).is_contiguous());
    const Tensor source = is_kept ? lines : lines.contiguous(), memory(backend_, {lines.size()});
    const Tensor scales = scales_for(settings_.per_line ? source : reshaped(range, {1, 2}));
    View view = source.view();
    view.data = memory.data();
    Quantized result{
        {memory.viewed_as(view), scales}, primitive::flat(lines.size()), {scales.data()}};
    if (settings_.per_line) {
      const int64_t count = lines.shape()[-2], depth = lines.shape()[-1],
                    matrices = matrix_count(view);
      result.grid = by_column ? primitive::Grid{matrices * depth, count}
                              : primitive::Grid{matrices * count, depth};
      result.scales = {scales.data(), by_column ? depth : 1, by_column ? count : 1, by_column};
    }
    backend_.run(primitive::Quantize{result.grid, settings_.levels, result.scales, source.data(),
                                     memory.data(), has_nan});
    return result;
  }

  Backend& backend_;
  Settings settings_;
  Tensor slopes_;
};

primitive::Totals totals_of(const Encoded& lines) {
  const Tensor& totals = lines.totals;
  if (!totals.defined()) return {};
  return {totals.data<double>(), totals.shape()[0] > 1 ? totals.shape()[1] : 0};
}

void rescale(const Tensor& out, const Tensor& sums, const Encoded& rows, const Encoded& columns,
             primitive::Bias bias) {
  const Shape& shape = out.shape();
  const primitive::Grid grid{matrix_count(sums.view()) * shape[-2], shape[-1]};
  const int64_t depth = (rows.codes.defined() ? rows : columns).codes.shape()[-1];
  const auto run = [&]<class Sum>(const Sum* values) {
    out.backend().run(primitive::Rescale<Sum>{grid, shape[-2], depth, values, lines_of(rows.scales),
                                              lines_of(columns.scales), totals_of(rows),
                                              totals_of(columns), bias, out.data()});
  };
  sums.type() == DType::int64 ? run(sums.data<int64_t>()) : run(sums.data<int32_t>());
}

// The circuit with a sign beside each unsigned operand's magnitude, as a signed table that is one
// bit wider on those sides. Zero counts as positive. The result may be wider than a table that can
// be saved.
Table with_signs(const Table& table) {
  const Widths bits = table.format.bits;
  const bool down = !table.format.is_signed(Operand::first),
             across = !table.format.is_signed(Operand::second);
  // The lowest operands' magnitudes wrap to 0, but symmetric quantisation never makes them.
  return tabulate({TableKind::signed_integer, {bits.first + down, bits.second + across}},
                  [&](int first, int second) {
                    const int64_t product = table.at(down ? std::abs(first) : first,
                                                     across ? std::abs(second) : second);
                    return (down && first < 0) != (across && second < 0) ? -product : product;
                  });
}

// "zero_point", or for unlike operands "zero_point_by_symmetric".
std::string scheme_of(const TableFormat& format, bool signs) {
  const auto of = [&](Operand side) -> std::string {
    return format.is_signed(side) ? "symmetric" : signs ? "sign_magnitude" : "zero_point";
  };
  const std::string first = of(Operand::first), second = of(Operand::second);
  return first == second ? first : first + "_by_" + second;
}

}  // namespace

Arithmetic integer_arithmetic(Backend& backend, const Multiplier& multiplier,
                              const Quantization& quantization) {
  const Table& given = multiplier.require_table();
  const bool signs = quantization.sign_magnitude && given.format.kind != TableKind::signed_integer;
  if (quantization.estimator == Estimator::lut2d && given.format.is_wide())
    reject("the lut2d estimator keeps a slope for every product, and takes up to 8x8; {} is {}",
           in_quotes(multiplier.name()), to_string(given.format));
  const auto has_zero_point = [&](Operand side) { return !signs && !given.format.is_signed(side); };
  const auto encoding_of = [&](Operand side, const char* key, int wanted_bits, bool per_line) {
    const int most_bits = given.format.bits.of(side);
    if (wanted_bits > most_bits)
      reject("quantization.{} is {}, but multiplier {} is {}", key, wanted_bits,
             in_quotes(multiplier.name()), to_string(given.format));
    const int bits = (wanted_bits > 0 ? wanted_bits : most_bits) +
                     (signs && !given.format.is_signed(side) ? 1 : 0);
    if (!has_zero_point(side) && bits == 1)
      reject(
          "multiplier {} is {}, and a signed operand of 1 bit has no positive value to quantise to",
          in_quotes(multiplier.name()), to_string(given.format));
    const auto highest = static_cast<float>((1 << (has_zero_point(side) ? bits : bits - 1)) - 1);
    const IntegerEncoding::Settings settings{
        scheme_of(given.format, signs),
        {has_zero_point(side) ? 0 : -highest, highest},
        per_line,
        quantization.estimator,
        has_zero_point(side == Operand::first ? Operand::second : Operand::first)};
    return std::make_shared<const IntegerEncoding>(backend, settings,
                                                   quantization.estimator == Estimator::lut1d
                                                       ? average_slopes(given, side, signs)
                                                       : std::vector<float>());
  };
  Arithmetic arithmetic{
      encoding_of(Operand::first, "input_bits", quantization.input_bits, quantization.per_token),
      encoding_of(Operand::second, "weight_bits", quantization.weight_bits,
                  quantization.per_channel),
      !signs                   ? multiplier.on(backend)
      : given.format.is_wide() ? wide_product(backend, multiplier, true)
                               : multiplier.through(backend, with_signs(given)),
      rescale};
  if (quantization.estimator == Estimator::lut2d) {
    const GradientTables tables = quantization.gradient_tables
                                      ? *quantization.gradient_tables
                                      : local_slopes(given, quantization.half_window);
    for (const Operand side : {Operand::first, Operand::second})
      arithmetic.slopes[static_cast<int>(side)] =
          upload_slopes(backend, tables, given.format, side, signs);
  }
  // Float64 must hold a sum of products of 32 bits exactly.
  arithmetic.product.limit_sums_to(1 << 20);
  return arithmetic;
}

}  // namespace approxnn
