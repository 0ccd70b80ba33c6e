// Chooses which operand fills the lanes, and cuts the output into tiles for the threads. Neither
// changes a bit of the result.
#include "backends/cpu/units/unit_product.hpp"

#include <algorithm>

#include "backends/cpu/gemm/tiling.hpp"
#include "backends/cpu/units/unit_tile.hpp"
#include "backends/unit_edges.hpp"

namespace approxnn::cpu {
namespace {

class UnitCircuit final : public PreparedCircuit {
 public:
  UnitCircuit(std::shared_ptr<const CpuUnit> unit, Workspace& workspace,
              std::unique_ptr<PackCache> cache = nullptr)
      : shared_unit_(std::move(unit)), workspace_(workspace), cache_(std::move(cache)) {}

  std::string kernel() const override { return unit_.kernels.name; }
  void multiply(const View& first, const View& second, const View& out) const override {
    accumulate(first, second, out, {});
  }
  void accumulate(const View& first, const View& second, const View& out,
                  const SumCall& call) const override;
  std::shared_ptr<const PreparedCircuit> with_constant_second() const override {
    return std::make_shared<UnitCircuit>(shared_unit_, workspace_, std::make_unique<PackCache>());
  }

 private:
  // Packed rows stay in the L2 cache, unless more of them can share a table's expansion.
  int64_t most_rows() const { return unit_.side > 0 ? 86 * kRowGroup : 22 * kRowGroup; }

  // Rough cycles for one matrix.
  double cycles(const View& rows, const View& columns, const View& out) const {
    const int64_t width = unit_.kernels.width, parts = divide_up(out.shape[-2], most_rows());
    const auto down = static_cast<double>(divide_up(out.shape[-2], 3) * 3);
    const auto across = static_cast<double>(divide_up(out.shape[-1], width) * width);
    const bool is_quick = unit_.kind == CircuitKind::exact && is_plain(unit_.summation);
    const bool has_table = unit_.has_codes() || unit_.kind == CircuitKind::mantissa_table;
    const bool expands = unit_.expands_for(out.shape[-2]);
    const double product = (is_quick ? 1.0 : has_table && !expands ? 24.0 : 5.0) / width;
    const auto moving = [](const View& matrix) { return matrix.stride(-1) == 1 ? 0.4 : 0.7; };
    const double panel = moving(columns) + (expands ? 0.2 * unit_.side : 0);
    return rows.shape[-1] * (down * (moving(rows) + across * product) + across * parts * panel) +
           down * across * moving(out);
  }

  std::shared_ptr<const CpuUnit> shared_unit_;
  const CpuUnit& unit_ = *shared_unit_;
  Workspace& workspace_;
  std::unique_ptr<PackCache> cache_;
  mutable std::atomic<bool> has_run_ = false;
};

void UnitCircuit::accumulate(const View& first, const View& second, const View& out,
                             const SumCall& call) const {
  constexpr int64_t kMostColumns = 512;
  constexpr double kCyclesForAThread = 16000;
  const double upright = cycles(first, second, out);
  const double turned = cycles(transposed(second), transposed(first), transposed(out));
  const bool swapped = turned < upright;
  const View rows = swapped ? transposed(second) : first;
  const View columns = swapped ? transposed(first) : second;
  const View sums = swapped ? transposed(out) : out;

  const int64_t height = sums.shape[-2], breadth = sums.shape[-1], width = unit_.kernels.width;
  const int64_t matrices = matrix_count(out);
  const auto threads = static_cast<int64_t>(std::clamp<double>(
      std::min(upright, turned) * matrices / kCyclesForAThread, 1, workspace_.threads.size()));
  int64_t down = divide_up(height, most_rows()), across = divide_up(breadth, kMostColumns);
  // Cuts the tiles' longer side until the threads get equal shares, or many.
  while (matrices * down * across % threads != 0 && matrices * down * across < 4 * threads) {
    const bool can_go_down = down < divide_up(height, kRowGroup);
    const bool can_go_across = across < divide_up(breadth, width);
    if (!can_go_down && !can_go_across) break;
    const bool is_broad = unit_.side > 0 || breadth / across >= height / down;
    ++(can_go_across && (is_broad || !can_go_down) ? across : down);
  }

  // An operand that is used only once is best packed a panel at a time, within the L1 cache.
  PackCache* cache = cache_ && has_run_.exchange(true) ? cache_.get() : nullptr;
  const int64_t tiles = matrices * down * across;
  const int64_t tasks = threads > 1 ? std::min<int64_t>(tiles, 1 << 16) : 1;
  workspace_.threads.run(static_cast<int>(tasks), [&](int task, int thread) {
    for (int64_t tile = task; tile < tiles; tile += tasks) {
      const int64_t matrix = tile / down / across;
      const Span top = part_of(height, kRowGroup, down, tile % down);
      const Span left = part_of(breadth, width, across, tile / down % across);
      const auto cut_down = [&](const View& view) { return sliced(view, 0, top.first, top.count); };
      const auto cut_across = [&](const View& view) {
        return sliced(view, 1, left.first, left.count);
      };
      DrawOrigin origin{call.rows, call.columns.first_line, swapped};
      origin.draws.first_line += static_cast<uint32_t>(swapped ? left.first : top.first);
      origin.column += static_cast<uint32_t>(swapped ? top.first : left.first);
      origin.draws.first_step += static_cast<uint32_t>(matrix * first.shape[-1]);
      compute_tile(unit_,
                   {cut_down(matrix_at(rows, matrix)), cut_across(matrix_at(columns, matrix)),
                    cut_down(cut_across(matrix_at(sums, matrix))), call.starts_from_output, origin,
                    cache, second.shape.size()},
                   workspace_.instructions, workspace_.scratch[thread]);
    }
  });
}

const UnitKernels& unit_kernels_for([[maybe_unused]] int vector_bits) {
#ifdef __x86_64__
  if (vector_bits == 512) return kAvx512Units;
  if (vector_bits == 256) return kAvx2Units;
#endif
  return kPortableUnits;
}

}  // namespace

std::shared_ptr<const PreparedCircuit> prepare_unit(const CircuitView& view, Workspace& workspace,
                                                    const UnitKernels* kernels) {
  // The mantissa kernels take pairs just where the processor's dot product is right and quick.
  const bool has_dot_product =
      kernels != nullptr ||
      std::ranges::any_of(workspace.instructions.kernels, &Kernel::pack_pairs);
  if (kernels == nullptr) kernels = &unit_kernels_for(workspace.instructions.vector_bits);
  return std::make_shared<UnitCircuit>(std::make_shared<CpuUnit>(view, *kernels, has_dot_product),
                                       workspace);
}

}  // namespace approxnn::cpu
