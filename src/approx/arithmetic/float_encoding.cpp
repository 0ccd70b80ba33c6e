#include "approx/arithmetic/float_encoding.hpp"

#include "approx/unit.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// A format's values in a list, as RoundToList takes them.
struct ValueList {
  int count = 0;
  Tensor sizes, edges, results;

  // The results are the codes of the values, or else the values themselves.
  ValueList(Backend& backend, const NumberFormat& format, bool gives_codes) {
    const uint32_t sign = 1U << (format.bits - 1);
    std::vector<float> values, between;
    for (uint32_t code = 0; code < sign && std::isfinite(format.value_of(code)); ++code)
      values.push_back(format.value_of(code));
    count = static_cast<int>(values.size());
    // A posit is rounded as a string of bits, and never to zero.
    const NumberFormat finer{format.bits + 1, format.exponent_bits, true};
    for (int code = 0; code + 1 < count; ++code)
      between.push_back(!format.is_posit ? (values[code] + values[code + 1]) / 2
                        : code == 0      ? 0
                                         : finer.value_of(2 * code + 1));

    std::vector<float> written;
    const auto write = [&](uint32_t code) {
      written.push_back(gives_codes ? static_cast<float>(code) : format.value_of(code));
    };
    for (int code = 0; code < count; ++code) write(code);
    for (int code = 0; code < count; ++code)
      write(code == 0 ? 0 : format.is_posit ? 2 * sign - code : sign | code);
    const uint32_t not_a_number = format.is_posit ? sign : sign - 1;
    const float nan = std::isnan(format.value_of(not_a_number)) ? not_a_number : NAN;
    if (!gives_codes)
      written.insert(written.end(), {INFINITY, -INFINITY, NAN});
    else if (format.has_infinity())
      written.insert(written.end(), {float(count), float(sign | count), nan});
    else
      written.insert(written.end(), 3, nan);

    const auto upload = [&](const std::vector<float>& list) {
      return Tensor::from_host(backend, list.data(), {std::ssize(list)});
    };
    sizes = upload(values), edges = upload(between), results = upload(written);
  }
};

class FloatEncoding final : public Encoding {
 public:
  FloatEncoding(Backend& backend, const Unit& unit, const NumberFormat& format, bool gives_codes)
      : backend_(backend),
        format_(format.rule()),
        rounding_(unit.rounding),
        scaling_(unit.scaling),
        one_(Tensor::filled(backend, {1}, 1)) {
    // Only an input past its saved range can overflow, and that is clipped.
    format_.saturates |= scaling_ == Scaling::tensor;
    if (gives_codes || format.is_posit) list_.emplace(backend, format, gives_codes);
  }

  bool needs_range() const override { return scaling_ == Scaling::tensor; }
  bool scales_to_peak() const override { return needs_range(); }
  bool is_elementwise() const override {
    return rounding_ != rules::Rounding::stochastic && scaling_ != Scaling::block;
  }

  Encoded encode(const Tensor& lines, const Tensor& range,
                 const rules::Draws& draws) const override {
    const bool is_stochastic = rounding_ == rules::Rounding::stochastic;
    const bool by_position = !is_elementwise();
    // Blocks don't depend on their line's number, so each line may count as a matrix of its own.
    const bool is_one_column = by_position && !is_stochastic && lines.view().is_contiguous();
    const Tensor source = by_position && !is_one_column ? transposed(transposed(lines).contiguous())
                          : is_dense(lines.view())      ? lines
                                                        : lines.contiguous();
    const Tensor memory(backend_, {lines.size()});
    View view = source.view();
    view.data = memory.data();
    Encoded encoded{.codes = memory.viewed_as(view), .scales = scale_for(range), .draws = draws};
    if (lines.size() == 0) return encoded;

    const int64_t count = is_one_column ? 1 : view.shape[-2], depth = view.shape[-1];
    const int64_t matrices = lines.size() / count / depth;
    const primitive::Grid grid =
        by_position ? primitive::Grid{matrices * depth, count} : primitive::flat(lines.size());
    const float* scale = encoded.scales.data();
    if (list_) {
      backend_.run(primitive::RoundToList{grid, list_->count, list_->sizes.data(),
                                          list_->edges.data(), list_->results.data(), rounding_,
                                          draws, scale, source.data(), memory.data()});
      return encoded;
    }
    const int64_t blocks = divide_up(depth, rules::kMxBlock);
    Tensor exponents;
    if (scaling_ == Scaling::block) {
      exponents = Tensor(backend_, {matrices * blocks, count}, DType::int32);
      backend_.run(primitive::ChooseBlockScales{{matrices * blocks, count},
                                                depth,
                                                blocks,
                                                std::ilogb(format_.largest),
                                                source.data(),
                                                exponents.data<int32_t>()});
    }
    const auto round = [&]<bool IsStochastic>() {
      backend_.run(primitive::RoundToFormat<IsStochastic>{grid, format_, rounding_, draws, scale,
                                                          depth, blocks, exponents.data<int32_t>(),
                                                          source.data(), memory.data()});
    };
    is_stochastic ? round.operator()<true>() : round.operator()<false>();
    return encoded;
  }

 private:
  static bool is_dense(const View& view) {
    return view.is_contiguous() || transposed(view).is_contiguous();
  }

  Tensor scale_for(const Tensor& range) const {
    if (!needs_range()) return one_;
    Tensor scale(backend_, {1});
    backend_.run(primitive::ChooseTensorScale{primitive::flat(1), format_.largest, range.data(),
                                              scale.data()});
    return scale;
  }

  Backend& backend_;
  rules::FloatFormat format_;
  rules::Rounding rounding_;
  Scaling scaling_;
  Tensor one_;
  std::optional<ValueList> list_;
};

void unscale(const Tensor& out, const Tensor& sums, const Encoded& rows, const Encoded& columns,
             primitive::Bias bias) {
  out.backend().run(primitive::Unscale{primitive::flat(out.size()), rows.scales.data(),
                                       columns.scales.data(), sums.data(), out.data()});
  add_bias(out, bias);
}

}  // namespace

Arithmetic unit_arithmetic(Backend& backend, const Multiplier& multiplier) {
  const Unit unit = multiplier.unit();
  const auto encoding_of = [&](const NumberFormat& format) {
    return std::make_shared<const FloatEncoding>(backend, unit, format, multiplier.takes_words());
  };
  return {encoding_of(unit.operands[0]), encoding_of(unit.operands[1]), multiplier.on(backend),
          unit.scaling == Scaling::tensor ? unscale : nullptr};
}

}  // namespace approxnn
