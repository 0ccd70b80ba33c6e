#include <algorithm>

#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/tensor.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

// The same memory for every primitive: three inputs, and three buffers that are compared
// afterwards.
struct Buffers {
  primitive::Grid grid, cells;
  int64_t size;
  const float *a, *b;
  const float* codes;      // whole numbers
  const int32_t* indices;  // each below both extents of the grid
  float *x, *y, *z;        // not negative, so that they can be an optimizer's state
};

struct PrimitiveCase {
  const char* name;
  Primitive primitive;
  bool by_library = false;  // may come from a vendor's kernel, so its last bits may differ
};

constexpr rules::RandomStream kRandom{0x123456789, 0xABCDEF012};

std::vector<PrimitiveCase> cases_on(const Buffers& buffers) {
  using namespace primitive;
  using enum Activation;
  using enum rules::Compensation;
  const auto [grid, cells, size, a, b, codes, indices, x, y, z] = buffers;
  const auto update = [&m = buffers]<class Rule>(const Rule& rule) {
    return Update<Rule>{m.cells, rule, 0.01F, m.b, m.a, m.x, m.y, m.z};
  };
  const Grid one = flat(1), lanes = flat(size / 5 + 1);
  auto* const x_integers = reinterpret_cast<int32_t*>(x);
  auto* const x_doubles = reinterpret_cast<double*>(x);
  const View a_turned =
      transposed(contiguous_view(const_cast<float*>(a), {grid.columns, grid.rows}));
  const Lines a_rows{a, 0, grid.columns, 1}, b_rows{b, 0, grid.columns, 1}, y_pairs{y, 0, 2, 1};
  const auto* const b_integers = reinterpret_cast<const int32_t*>(b);
  const Totals totals{reinterpret_cast<const double*>(codes)};
  const int64_t channels = grid.rows / 2 + 1;
  const auto* const moments = reinterpret_cast<const Moments*>(b);
  const ChannelStatistics statistics{channels, b, z, 1e-5F};
  return {
      {"fill", Fill{cells, 2.5F, x}},
      {"copy", Copy{cells, a, x}},
      {"strided copy", strided_copy(a_turned, contiguous_view(x, a_turned.shape))},
      {"gather bytes",
       GatherRows<uint8_t, float>{grid, reinterpret_cast<const uint8_t*>(a), indices, 255, x}},
      {"gather floats", GatherRows<float, float>{grid, a, nullptr, 1, x}},
      {"gather labels",
       GatherRows<int32_t, int32_t>{{grid.rows, 1}, indices, indices, 1, x_integers}},
      {"standardize", Standardize{grid, a, b, x}},
      {"add", Add{cells, a, b, x}},
      {"add bias", AddBias{grid, {a}, x}},
      {"add bias by row", AddBias{grid, {a, true}, x}},
      {"column sums", ColumnSums{flat(grid.columns), grid.rows, a, x}},
      {"column sums of products", ColumnSums{flat(grid.columns), grid.rows, a, x, true}},
      {"relu", Activate<relu>{cells, 0, a, x}},
      {"relu6", Activate<relu6>{cells, 0, a, x}},
      {"relu6 gradient", ActivationGradient<relu6>{cells, 0, a, b, x}},
      {"elu", Activate<elu>{cells, 0.7F, a, x}},
      {"tanh", Activate<tanh>{cells, 0, a, x}},
      {"a library's tanh", Activate<tanh>{cells, 0, a, x, true}, true},
      {"relu gradient", ActivationGradient<relu>{cells, 0, a, b, x}},
      {"elu gradient", ActivationGradient<elu>{cells, 0.7F, a, b, x}},
      {"tanh gradient", ActivationGradient<tanh>{cells, 0, a, b, x}},
      {"a library's tanh gradient", ActivationGradient<tanh>{cells, 0, a, b, x, true}, true},
      {"dropout", Dropout{cells, kRandom, 5, 0.25F, 4.0F / 3, a, x}},
      {"softmax cross-entropy",
       SoftmaxCrossEntropy{flat(grid.rows), grid.columns, a, indices, x, y}},
      {"squared error", SquaredError{flat(grid.rows), grid.columns, a, b, x, y}},
      {"mean", Mean{one, size, 3, b, x}},
      {"mean gradient", MeanGradient{cells, 3, a, b, x}},
      {"tally", Tally{one, 3, b, x_doubles}},
      {"uniform fill", UniformFill{cells, kRandom, -1, 2, x}},
      {"normal fill", NormalFill{cells, kRandom, false, 1, 2, x}},
      {"truncated normal fill", NormalFill{cells, kRandom, true, 1, 2, x}},
      {"integer fill", IntegerFill{cells, kRandom, 3, 1000, x_integers}},
      {"square sums", SquareSums{lanes, size, false, b, x_doubles}},
      {"clip scale", ClipScale{one, lanes.columns, 1e-9, reinterpret_cast<double*>(y), x}},
      {"extremes", Extremes{flat((size + 15) / 16), size, a, b, x}},
      {"track range", TrackRange{one, 0.1F, b, x}},
      {"choose scales", ChooseScales{flat(grid.rows), {0, 255}, a_rows, grid.columns, x}},
      {"quantize", Quantize{cells, {-1, 2}, {y}, a, x, reinterpret_cast<int32_t*>(z)}},
      {"quantize rows", Quantize{grid, {-1, 2}, {y, 1, 1}, a, x}},
      {"quantize columns", Quantize{grid, {-1, 2}, {y, 2, 1, true}, a, x}},
      {"dequantize", Dequantize{grid, 2, b, {y, 1, 1}, x}},
      {"clip gradient", ClipGradient{cells, {-1, 2}, y, a, b, x}},
      {"totals of rows",
       LineTotals{flat(grid.rows), {codes, 0, grid.columns, 1}, grid.columns, x_doubles}},
      {"totals of columns",
       LineTotals{flat(grid.columns), {codes, 0, 1, grid.columns}, grid.rows, x_doubles}},
      {"rescale", Rescale<int32_t>{grid, grid.rows, 9, b_integers, {y}, {z}, {}, {}, {a}, x}},
      {"rescale lines",
       Rescale<int32_t>{
           grid, grid.rows, 9, b_integers, y_pairs, {z, 0, 2}, totals, totals, {a, true}, x}},
      {"rescale wide sums", Rescale<int64_t>{flat(size / 2),
                                             1,
                                             9,
                                             reinterpret_cast<const int64_t*>(b_integers),
                                             {y},
                                             {z},
                                             {},
                                             {},
                                             {a},
                                             x}},
      {"slope sums", SlopeSums{grid, grid.rows, std::min(grid.rows, grid.columns), 2, z, a_rows,
                               b_rows, y_pairs, b_rows, x}},
      {"crop and flip",
       CropAndFlip{grid, 1, static_cast<int>(grid.rows), 2, true, kRandom, 3, a, x}},
      {"plane moments",
       PlaneMoments{flat(grid.rows), grid.columns, b, y, reinterpret_cast<Moments*>(x)}},
      {"batch statistics", BatchStatistics{flat(channels), grid.columns / 3 + 1, 5, moments, 0.1F,
                                           x, x == nullptr ? x : x + channels, y, z}},
      {"normalize channels", NormalizeChannels{grid, statistics, b, y, a, x}},
      {"channel gradients",
       ChannelGradients{flat(channels), statistics, grid.columns / 3 + 1, 5, moments, x, y}},
      {"normalize gradient", NormalizeGradient{grid, statistics, 0.125F, b, y, z, a, b, x}},
      {"sgd", update(rules::Sgd<float>{0.1F, 0.9F, true})},
      {"adam", update(rules::Adam<float>{0.1F, 0.9F, 0.1F, 0.001F, 1e-7F, false})},
      {"adagrad", update(rules::Adagrad<float>{0.1F})},
      {"rmsprop", update(rules::RmsProp<float>{0.1F, 0.1F, 0.5F, 1e-7F})},
      {"adadelta", update(rules::Adadelta<float>{1, 0.95F, 0.05F, 1e-7F})},
      {"dc_sgd, constant", update(rules::DcSgd<float>{0.1F, 2, 0.95F, 0.05F, constant})},
      {"dc_sgd, adaptive", update(rules::DcSgd<float>{0.1F, 2, 0.95F, 0.05F, adaptive})},
      {"dc_sgd, tensorflow", update(rules::DcSgd<float>{0.1F, 2, 0.95F, 0.05F, tensorflow})},
  };
}

// Six float buffers, each with a spare tail that shows a stray write, and the indices.
class Inputs {
 public:
  explicit Inputs(primitive::Grid grid)
      : grid_(grid), length_(grid.rows * grid.columns / 16 * 16 + 32) {
    constexpr float kSpecials[] = {0.0F, -0.0F, 1e-40F, -1e-8F, 90, -90, INFINITY, -INFINITY, NAN};
    for (int64_t i = 0; i < 5 * length_; ++i)
      floats_.push_back(kRandom.uniform<float>(i, i < 2 * length_ ? -2.0F : 0.0F, 2.0F));
    for (int64_t i = 0; i < length_; ++i)
      floats_.push_back(static_cast<float>(kRandom.below(i, 511)) - 255);
    std::copy(std::begin(kSpecials), std::end(kSpecials), floats_.begin() + 1);
    for (int64_t row = 0; row < grid.rows; ++row)
      indices_.push_back(
          static_cast<int32_t>(kRandom.below(row, std::min(grid.rows, grid.columns))));
  }

  std::vector<float> after(size_t index_of_case, Backend& backend) const {
    const Tensor floats = Tensor::from_host(backend, floats_.data(), {6, length_});
    const Tensor indices = Tensor::from_host(backend, indices_.data(), {grid_.rows}, DType::int32);
    const auto buffer = [&](int index) { return floats.data() + index * length_; };
    const int64_t size = grid_.rows * grid_.columns;
    backend.run(cases_on({grid_, primitive::flat(size), size, buffer(0), buffer(1), buffer(5),
                          indices.data<int32_t>(), buffer(2), buffer(3), buffer(4)})[index_of_case]
                    .primitive);
    return floats.to_host();
  }

 private:
  primitive::Grid grid_;
  int64_t length_;
  std::vector<float> floats_;
  std::vector<int32_t> indices_;
};

}  // namespace

std::vector<CaseResult> compare_primitives_with_reference(Backend& backend) {
  const std::unique_ptr<Backend> reference = make_reference_backend();
  const std::vector<PrimitiveCase> cases = cases_on({});
  std::vector<CaseResult> results;
  for (const primitive::Grid grid : {primitive::Grid{1, 1}, {5, 7}, {131, 257}}) {
    const Inputs inputs(grid);
    for (size_t i = 0; i < cases.size(); ++i) {
      const std::vector<float> expected = inputs.after(i, *reference);
      std::vector<float> tolerances;
      if (cases[i].by_library)
        for (const float value : expected)
          tolerances.push_back(std::isfinite(value) ? 1e-6F * std::max(1.0F, std::abs(value)) : 0);
      results.push_back({fmt::format("{}, {}x{}", cases[i].name, grid.rows, grid.columns),
                         first_difference(inputs.after(i, backend), expected, tolerances)});
    }
  }
  return results;
}

}  // namespace approxnn
