#include "backends/cuda/factored_product.hpp"

#include <algorithm>
#include <map>

#include "backends/cuda/kernels.hpp"
#include "core/factors.hpp"
#include "core/tensor.hpp"

namespace approxnn::gpu {
namespace {

// Tensor cores want lines and depths in multiples of this.
int64_t padded(int64_t count) { return divide_up(count, 16) * 16; }

class FactoredCircuit final : public PreparedCircuit {
 public:
  FactoredCircuit(const TableFactors& bytes, int bits,
                  std::shared_ptr<const PreparedCircuit> look_up, Backend& backend, Stream& stream,
                  std::optional<Blas>& blas, bool is_forced)
      : backend_(backend),
        stream_(stream),
        blas_(blas),
        look_up_(std::move(look_up)),
        is_forced_(is_forced),
        bits_(bits),
        terms_(bytes.rank()) {
    std::vector<FactorTerm> terms = bytes.terms;
    std::ranges::sort(terms, {}, &FactorTerm::scale);
    for (const FactorTerm& term : terms)
      if (term.scale != 0) ++terms_of_scale_[term.scale];
    for (const int operand : {0, 1}) {
      std::vector<int8_t> factors;
      std::vector<uint32_t> alone(1 << bits, operand == 0 ? bytes.constant : 0);
      for (int index = 0; index < 1 << bits; ++index)
        for (const auto& [scale, pair] : terms) {
          alone[index] += pair[operand].alone * pair[operand].values[index];
          if (scale != 0) factors.push_back(static_cast<int8_t>(pair[operand].values[index]));
        }
      factors_[operand] =
          Tensor::from_host(backend, factors.data(), {std::ssize(factors)}, DType::uint8);
      alone_[operand] = Tensor::from_host(backend, alone.data(), {1 << bits}, DType::int32);
    }
  }

  std::string kernel() const override { return "cuBLAS factored integer"; }

  void multiply(const View& first, const View& second, const View& out) const override {
    if (!should_factor(first, transposed(second), out))
      return look_up_->multiply(first, second, out);
    if (!blas_) blas_.emplace(stream_);
    const Expanded a = expanded(first, 0), b = expanded(transposed(second), 1);
    const int64_t rows = out.shape[-2], columns = out.shape[-1], depth = padded(first.shape[-1]);
    const Tensor products(backend_, {matrix_count(out), padded(rows), padded(columns)},
                          DType::int32);
    // The terms of one scale lie side by side, and are one GEMM.
    int64_t done = 0;
    for (const auto& [scale, count] : terms_of_scale_) {
      blas_->multiply_bytes(sliced(a.bytes.view(), 2, done * depth, count * depth),
                            sliced(b.bytes.view(), 2, done * depth, count * depth),
                            products.view());
      stream_.enqueue(factor_launch(AddScaled{{matrix_count(out) * rows, columns},
                                              rows,
                                              padded(rows),
                                              padded(columns),
                                              a.totals(),
                                              b.totals(),
                                              products.data<uint32_t>(),
                                              out.as<uint32_t>(),
                                              batch_stride(out),
                                              out.stride(-2),
                                              out.stride(-1),
                                              scale,
                                              done == 0 ? 1U : 0U}));
      done += count;
    }
  }

 private:
  struct Expanded {
    Tensor bytes, lane_sums;

    AddScaled::Totals totals() const {
      return {lane_sums.data<uint32_t>(), bytes.shape()[0] > 1 ? bytes.shape()[1] : 0};
    }
  };

  // Costs are in look-ups, from the data sheets of recent GPUs.
  bool should_factor(const View& rows, const View& columns, const View& out) const {
    constexpr double kProductCost = 0.01, kByteCost = 4, kOutputCost = 16, kLaunchCost = 2e7;
    // cuBLAS doesn't say what becomes of a sum that overflows.
    constexpr int64_t kMostDepth = INT32_MAX / (128 * 128), kMostBytes = 1 << 30;
    const int64_t depth = terms_ * padded(rows.shape[-1]);
    const auto lines_of = [](const View& lines) {
      return matrix_count(lines) * padded(lines.shape[-2]);
    };
    const int64_t lines = lines_of(rows) + lines_of(columns);
    const int64_t outputs = lines_of(out) * padded(out.shape[-1]);
    if (depth == 0 || depth > kMostDepth ||
        lines * (depth + 4 * kLineLanes) + 4 * outputs > kMostBytes)
      return false;
    const auto gemms = static_cast<double>(terms_of_scale_.size());
    const double cost = (kProductCost * outputs + kByteCost * lines) * depth +
                        gemms * kOutputCost * outputs + (3 + 2 * gemms) * kLaunchCost;
    return is_forced_ || cost < static_cast<double>(out.shape.size()) * rows.shape[-1];
  }

  Expanded expanded(const View& lines, int operand) const {
    const int64_t count = lines.shape[-2], depth = lines.shape[-1];
    const int64_t all_lines = matrix_count(lines) * padded(count);
    Expanded result{
        {backend_, {matrix_count(lines), padded(count), terms_ * padded(depth)}, DType::uint8},
        {backend_, {all_lines, kLineLanes}, DType::int32}};
    stream_.enqueue(factor_launch(
        ExpandFactors{{all_lines, kLineLanes},
                      {lines.as<float>(), batch_stride(lines), lines.stride(-2), lines.stride(-1)},
                      count,
                      padded(count),
                      depth,
                      padded(depth),
                      bits_,
                      terms_,
                      factors_[operand].data<int8_t>(),
                      alone_[operand].data<uint32_t>(),
                      result.bytes.data<int8_t>(),
                      result.lane_sums.data<uint32_t>()}));
    stream_.enqueue(
        factor_launch(AddLanes{primitive::flat(all_lines), result.lane_sums.data<uint32_t>()}));
    return result;
  }

  Backend& backend_;
  Stream& stream_;
  std::optional<Blas>& blas_;
  std::shared_ptr<const PreparedCircuit> look_up_;
  bool is_forced_;
  int bits_, terms_;
  std::map<uint32_t, int> terms_of_scale_;
  std::array<Tensor, 2> factors_, alone_;  // for each operand, as ExpandFactors reads them
};

}  // namespace

std::shared_ptr<const PreparedCircuit> with_factors(const CircuitView& table,
                                                    std::shared_ptr<const PreparedCircuit> look_up,
                                                    Backend& backend, Stream& stream,
                                                    std::optional<Blas>& blas, CudaTile tile) {
  const std::optional<TableFactors> factors = factor_table(table);
  if (!factors || factors->rank() == 0 || tile == CudaTile::small) return look_up;
  return std::make_shared<FactoredCircuit>(factors->in_bytes(), table.bits, std::move(look_up),
                                           backend, stream, blas, tile == CudaTile::large);
}

}  // namespace approxnn::gpu
