// Chooses a method for each integer product, and cuts it into tiles. The sums are exact, so any
// method, order and cut gives the same result.
#include "backends/cpu/gemm/integer_product.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "backends/cpu/gemm/image_codes.hpp"
#include "backends/cpu/gemm/integer_method.hpp"
#include "backends/cpu/gemm/spreading_convolution.hpp"
#include "backends/cpu/gemm/tiling.hpp"

namespace approxnn::cpu {
namespace {

struct Plan {
  const IntegerMethod* method = nullptr;
  bool swapped = false, worth_threads = false;
  int64_t row_parts = 1, column_parts = 1;
  double cost = std::numeric_limits<double>::infinity();
};

int64_t rounded_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }
// Tiles are cut at whole strips.
int column_cut(const IntegerMethod& method) { return std::max(method.limits.column_unit, kStrip); }

// The cheaper of `best` and the ways in which `method` can compute out = terms x panel.
Plan improved(Plan best, const IntegerMethod& method, bool swapped, const Codes& terms,
              const Codes& panel, const View& out, int64_t depth, int threads) {
  constexpr double kHandOverCost = 8000;  // rough cycles
  const TileLimits& limits = method.limits;
  const int64_t all_rows = out.shape[-2], all_columns = out.shape[-1];
  const int64_t strips = divide_up(all_rows, kStrip), cut = column_cut(method);
  const int64_t units = divide_up(all_columns, cut);
  const int64_t fewest_down = divide_up(all_rows, limits.most_rows);
  const int64_t fewest_across = divide_up(all_columns, limits.most_columns);
  const TileCosts costs = method.costs(terms, panel, all_rows / fewest_down);
  const int64_t calls = divide_up(depth, limits.most_quads * kQuad);
  const double output_cost = calls * costs.per_output + (out.stride(-1) == 1 ? 0.4 : 0.9);
  for (const int64_t down : {fewest_down, std::min(rounded_up(fewest_down, threads), strips)})
    for (const int64_t across :
         {fewest_across, std::min(rounded_up(fewest_across, threads), units)}) {
      const int64_t lines = divide_up(all_rows, down);
      const auto rows = static_cast<double>(rounded_up(lines, limits.row_unit));
      const auto columns =
          static_cast<double>(rounded_up(all_columns, limits.column_unit)) / across;
      const double per_step = costs.per_row * rounded_up(lines, limits.column_unit > 1 ? 4 : 1) +
                              columns * (costs.per_column + rows * costs.per_product);
      const double per_tile =
          per_step * depth + rows * columns * output_cost + calls * costs.per_call;
      const int64_t tiles = matrix_count(out) * down * across;
      const double alone = per_tile * tiles;
      const double shared = per_tile * divide_up(tiles, threads) + kHandOverCost;
      if (std::min(alone, shared) < best.cost)
        best = {&method, swapped, shared < alone, down, across, std::min(alone, shared)};
    }
  return best;
}

void store_sums(const IntegerProduct& product, const View& out, const IntegerKernels* kernels) {
  const SumsOut to{out.as<uint32_t>(), out.strides[0], out.strides[1]};
  if (kernels != nullptr && (to.row_stride == 1 || to.column_stride == 1))
    return kernels->store_sums(product, to);
  for (int i = 0; i < product.rows; ++i)
    for (int j = 0; j < product.columns; ++j)
      to.data[i * to.row_stride + j * to.column_stride] =
          product.sums[j / kStrip * product.strip_sums + i * kStrip + j % kStrip] +
          product.row_sums[i] + product.column_sums[j];
}

// Every sum starts from `start`.
void compute_tile(const IntegerMethod& method, const Codes& terms, const Codes& panel, int quads,
                  uint32_t start, const View& out, const IntegerKernels* kernels,
                  Scratch& scratch) {
  const int rows = static_cast<int>(out.shape[0]), columns = static_cast<int>(out.shape[1]);
  const int64_t height = rounded_up(rows, kStrip), width = rounded_up(columns, column_cut(method));
  const int64_t strip_sums = (rows | 1) * kStrip, count = width / kStrip * strip_sums;
  const size_t own_bytes = method.limits.scratch_bytes;
  std::byte* memory = scratch.reserve(own_bytes + sizeof(uint32_t) * (count + height + width));
  auto* sums = reinterpret_cast<uint32_t*>(memory + own_bytes);
  std::fill_n(sums, count + height, 0);
  std::fill_n(sums + count + height, width, start);
  const IntegerProduct product{
      terms, panel, rows, columns, quads, sums, strip_sums, sums + count, sums + count + height,
      memory};
  accumulate_in_steps(method, product);
  store_sums(product, out, kernels);
}

// The codes of a second operand that never changes, or of its parts.
class KeptCodes {
 public:
  // `pack` gives them, in the order of depth that a window of `offsets` has.
  template <class Pack>
  std::shared_ptr<const PackedCodes> of(const View& lines, int offsets, const Pack& pack) {
    const Key key{lines.data,      matrix_count(lines), lines.shape[-2],
                  lines.shape[-1], lines.strides,       offsets};
    const std::lock_guard lock(mutex_);
    auto& kept = parts_[key];
    if (!kept) kept = pack();
    return kept;
  }

 private:
  using Key =
      std::tuple<const void*, int64_t, int64_t, int64_t, std::array<int64_t, kMaxRank>, int>;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const PackedCodes>> parts_;
};

class IntegerCircuit final : public PreparedCircuit {
 public:
  IntegerCircuit(const CircuitView& view, Workspace& workspace)
      : workspace_(workspace),
        bits_(view.bits),
        product_of_zeros_(view.entries[0]),
        spreading_(std::make_shared<SpreadingConvolution>(view, workspace)) {
    add_look_ups(view, workspace.instructions, methods_);
    add_factored(view, workspace.instructions, methods_);
  }

  // The one for large matrices.
  std::string kernel() const override { return typical_plan(1024, 1024, 1024).method->name; }

  void multiply(const View& first, const View& second, const View& out) const override;

  bool takes_images(const ImageProductShape& shape) const override {
    return packs_from_images(shape) || spreads(shape);
  }
  int64_t images_per_call(const ImageProductShape& shape) const override {
    return spreads(shape) ? spreading_->images_per_call(shape) : 0;
  }
  void convolve(const ImageProduct& product) const override {
    if (product.totals != nullptr) write_totals(product, workspace_.backend);
    if (!packs_from_images(product) || spreads(product)) return spreading_->convolve(product);
    const int offsets = product.geometry.offsets();
    const View filters = contiguous_view(const_cast<float*>(product.weights),
                                         {product.filters, product.channels * offsets});
    multiply_codes(codes_of_patches(product, bits_, workspace_), *codes_of_second(filters, offsets),
                   filters.shape[1], product.sums);
  }

  std::shared_ptr<const PreparedCircuit> with_constant_second() const override {
    auto keeping = std::make_shared<IntegerCircuit>(*this);
    keeping->kept_ = std::make_shared<KeptCodes>();
    return keeping;
  }

 private:
  std::shared_ptr<const PackedCodes> codes_of_second(const View& lines, int offsets) const {
    const auto pack = [&] {
      return std::make_shared<const PackedCodes>(
          offsets > 1 ? codes_of_filters(lines, offsets, bits_, workspace_)
                      : PackedCodes(lines, bits_, workspace_));
    };
    return kept_ ? kept_->of(lines, offsets, pack) : pack();
  }

  void multiply_codes(const PackedCodes& first_codes, const PackedCodes& second_codes,
                      int64_t depth, const View& out) const;

  Plan plan_for(const Codes& first, const Codes& second, const View& out, int64_t depth,
                int threads) const {
    Plan plan;
    for (const auto& method : methods_[0])
      plan = improved(plan, *method, false, first, second, out, depth, threads);
    for (const auto& method : methods_[1])
      plan = improved(plan, *method, true, second, first, transposed(out), depth, threads);
    return plan;
  }

  // On one thread, for operands that have not been seen.
  Plan typical_plan(int64_t rows, int64_t columns, int64_t depth, float zeros = 0) const {
    const int most = (1 << std::min(bits_, 7)) - 1;
    const Codes second{.range = {bits_ > 7 ? -most : 0, most}};
    Codes first = second;
    first.commonest_share = zeros;
    return plan_for(first, second, contiguous_view(nullptr, {rows, columns}), depth, 1);
  }

  bool spreads(const ImageProductShape& shape) const {
    constexpr double kUnfoldingCost = 0.15;  // rough cycles for one element of the patches
    const double cost = spreading_->cost(shape);
    const int64_t rows = shape.images * shape.geometry.positions();
    const int64_t depth = shape.channels * shape.geometry.offsets();
    return cost < INFINITY && rows > 0 &&
           cost <
               typical_plan(rows, shape.filters, depth, 0.5F).cost + kUnfoldingCost * rows * depth;
  }

  Workspace& workspace_;
  int bits_;
  uint32_t product_of_zeros_;
  std::shared_ptr<const SpreadingConvolution> spreading_;
  IntegerMethods methods_;
  std::shared_ptr<KeptCodes> kept_;
};

void IntegerCircuit::multiply(const View& first, const View& second, const View& out) const {
  const int64_t depth = first.shape[-1];
  if (depth == 0) {
    for (int64_t matrix = 0; matrix < matrix_count(out); ++matrix)
      for (int64_t i = 0; i < out.shape[-2]; ++i)
        for (int64_t j = 0; j < out.shape[-1]; ++j)
          matrix_at(out, matrix).as<int32_t>()[i * out.stride(-2) + j * out.stride(-1)] = 0;
    return;
  }
  multiply_codes(PackedCodes(first, bits_, workspace_), *codes_of_second(transposed(second), 1),
                 depth, out);
}

void IntegerCircuit::multiply_codes(const PackedCodes& first_codes, const PackedCodes& second_codes,
                                    int64_t depth, const View& out) const {
  ThreadPool& threads = workspace_.threads;
  const Plan plan =
      plan_for(first_codes.from(0, 0), second_codes.from(0, 0), out, depth, threads.size());
  const PackedCodes& terms = plan.swapped ? second_codes : first_codes;
  const PackedCodes& panel = plan.swapped ? first_codes : second_codes;
  const View sums = plan.swapped ? transposed(out) : out;
  const int64_t per_matrix = plan.row_parts * plan.column_parts;
  const int64_t tiles = matrix_count(out) * per_matrix;
  const int64_t tasks = plan.worth_threads ? std::min<int64_t>(tiles, 1 << 16) : 1;
  const auto quads = static_cast<int>(divide_up(depth, kQuad));
  const uint32_t less_padding = product_of_zeros_ * (depth - int64_t{quads} * kQuad);

  threads.run(static_cast<int>(tasks), [&](int task, int thread) {
    for (int64_t tile = task; tile < tiles; tile += tasks) {
      const int64_t matrix = tile / per_matrix;
      const Span rows =
          part_of(sums.shape[-2], kStrip, plan.row_parts, tile % per_matrix / plan.column_parts);
      const Span columns = part_of(sums.shape[-1], column_cut(*plan.method), plan.column_parts,
                                   tile % plan.column_parts);
      const View part = sliced(sliced(matrix_at(sums, matrix), 0, rows.first, rows.count), 1,
                               columns.first, columns.count);
      compute_tile(*plan.method, terms.from(matrix, rows.first), panel.from(matrix, columns.first),
                   quads, less_padding, part, workspace_.instructions.integers,
                   workspace_.scratch[thread]);
    }
  });
}

}  // namespace

void accumulate_in_steps(const IntegerMethod& method, IntegerProduct product) {
  // Equal steps, in multiples of four quads, give a library few shapes to compile for.
  const int most = method.limits.most_quads;
  const int64_t even = rounded_up(divide_up(product.quads, divide_up(product.quads, most)), 4);
  const int step = static_cast<int>(std::min<int64_t>(even, most));
  for (int left = product.quads; left > 0; left -= step) {
    product.quads = std::min(left, step);
    method.accumulate(product);
    product.terms.bytes += product.quads * kQuadBytes;
    product.panel.bytes += product.quads * kQuadBytes;
  }
}

std::shared_ptr<const PreparedCircuit> prepare_integer(const CircuitView& view,
                                                       Workspace& workspace) {
  return std::make_shared<IntegerCircuit>(view, workspace);
}

}  // namespace approxnn::cpu
