// Feeds a kernel: cuts the operands into blocks, and guards each pair of blocks by its exponents.
#include "backends/cpu/gemm/mantissa_product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/gemm/pack_cache.hpp"
#include "backends/cpu/gemm/tiling.hpp"
#include "core/float_mode.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn::cpu {
namespace {

constexpr int kMostBlocksAhead = 16;

// Hands out aligned pieces of `memory`, or with none only adds up their sizes.
struct Arena {
  std::byte* memory = nullptr;
  size_t used = 0;

  template <class T>
  T* take(size_t count) {
    const size_t start = std::exchange(used, used + (count * sizeof(T) + 63) / 64 * 64);
    return memory != nullptr ? reinterpret_cast<T*>(memory + start) : nullptr;
  }
};

// out = terms x panel, each already cut down to this tile.
class Tile {
 public:
  Tile(const InstructionSet& instructions, const CpuCircuit& circuit, const Tiling& tiling,
       const View& terms, const View& panel, const View& out, Scratch& scratch)
      : instructions_(instructions),
        circuit_(circuit),
        kernel_(*tiling.route->kernel),
        oriented_(tiling.route->oriented(tiling.swapped)),
        swapped_(tiling.swapped),
        terms_(terms),
        panel_(panel),
        out_(out),
        rows_(static_cast<int>(out.shape[0])),
        columns_(static_cast<int>(out.shape[1])),
        panels_(static_cast<int>(divide_up(columns_, kernel_.unit * kernel_.units))),
        blocks_ahead_(panels_ == 1 ? 1 : kernel_.terms_depth / kernel_.depth) {
    lay_out({scratch.reserve(lay_out({}))});
  }

  // Reads the second operand's blocks from `cache`, and packs them there if they are missing.
  void use(PackCache& cache, int64_t operand_size) {
    const View& part = swapped_ ? terms_ : panel_;
    const int64_t steps = divide_up(depth(), kernel_.depth), across = swapped_ ? 1 : panels_;
    const auto room_in = [&](Arena& arena) -> PackedBlock {
      if (swapped_) return {.terms = take_terms(arena)};
      return {.panel = arena.take<std::byte>(kernel_.panel_bytes)};
    };
    Arena one;
    room_in(one);
    const size_t bytes = one.used * steps * across;
    kept_ = cache.find(part, kernel_, swapped_, bytes, operand_size);
    if (!kept_) return;
    std::call_once(kept_->is_packed, [&] {
      Arena arena{kept_->memory.reserve(bytes)};
      kept_->blocks.resize(steps * across);
      for (int64_t i = 0; i < steps * across; ++i) {
        PackedBlock& block = kept_->blocks[i] = room_in(arena);
        const Span ks = depths_from(i / across * kernel_.depth);
        swapped_ ? pack_terms(ks, block) : pack_panel(ks, columns_of(i % across), block);
      }
    });
  }

  void compute() {
    std::fill_n(sums_, rows_ * padded(columns_), 0.0F);
    const int64_t step = blocks_ahead_ * kernel_.depth;
    for (int64_t start = 0; start < depth(); start += step)
      for (int panel = 0; panel < panels_; ++panel)
        for (int slot = 0; slot < blocks_ahead_ && start + slot * kernel_.depth < depth(); ++slot) {
          const Span ks = depths_from(start + slot * kernel_.depth), columns = columns_of(panel);
          if (kept_ && swapped_)
            packed_terms_[slot] = kept_->blocks[ks.first / kernel_.depth];
          else if (panel == 0)
            pack_terms(ks, packed_terms_[slot]);
          if (kept_ && !swapped_)
            packed_panel_ = kept_->blocks[ks.first / kernel_.depth * panels_ + panel];
          else
            pack_panel(ks, columns, packed_panel_);
          accumulate(packed_terms_[slot], ks, columns);
        }
    for (int panel = 0; panel < panels_; ++panel) store(columns_of(panel));
  }

 private:
  int64_t depth() const { return terms_.shape[1]; }
  Span depths_from(int64_t k) const {
    return {k, static_cast<int>(std::min<int64_t>(kernel_.depth, depth() - k))};
  }
  int padded(int columns) const {
    return static_cast<int>(divide_up(columns, kernel_.unit)) * kernel_.unit;
  }
  Span columns_of(int panel) const { return part_of(columns_, kernel_.unit, panels_, panel); }
  // Each panel's sums lie together, as [rows][padded columns].
  float* sums_of(const Span& columns) const { return sums_ + columns.first * rows_; }

  Terms take_terms(Arena& arena) const {
    const size_t count = (rows_ + kTermSlack) * kernel_.depth;
    return {arena.take<float>(count), arena.take<uint32_t>(count), arena.take<int>(rows_)};
  }

  size_t lay_out(Arena arena) {
    packed_panel_.panel = arena.take<std::byte>(kernel_.panel_bytes);
    sums_ = arena.take<float>(rows_ * padded(columns_));
    rearranged_ = arena.take<float>(kernel_.depth * std::max(rows_, kernel_.unit * kernel_.units));
    for (int slot = 0; slot < blocks_ahead_; ++slot) packed_terms_[slot].terms = take_terms(arena);
    return arena.used;
  }

  void pack_terms(const Span& ks, PackedBlock& into) {
    if (kernel_.pack_all != nullptr) {
      const Block block = block_of(transposed(terms_), ks, {0, rows_});
      into.range = kernel_.pack_all(block, oriented_.bits, into.terms);
      return;
    }
    const auto pack = kernel_.pack_pairs != nullptr ? kernel_.pack_pairs : instructions_.pack_terms;
    into.range = pack(block_of(terms_, {0, rows_}, ks), oriented_.bits, into.terms);
  }

  void pack_panel(const Span& ks, const Span& columns, PackedBlock& into) {
    into.range =
        kernel_.pack_turned_panel != nullptr && panel_.strides[0] == 1
            ? kernel_.pack_turned_panel(block_of(transposed(panel_), columns, ks), into.panel)
            : kernel_.pack_panel(block_of(panel_, ks, columns), oriented_, into.panel);
  }

  // In place if its rows' elements are adjacent; else a copy that lasts until the next call.
  Block block_of(const View& matrix, const Span& rows, const Span& columns) {
    const float* corner = &element(matrix, rows.first, columns.first);
    if (matrix.strides[1] == 1) return {corner, matrix.strides[0], rows.count, columns.count};
    if (matrix.strides[0] == 1)
      instructions_.transpose({corner, matrix.strides[1], columns.count, rows.count}, rearranged_,
                              columns.count);
    else
      for (int i = 0; i < rows.count; ++i)
        for (int j = 0; j < columns.count; ++j)
          rearranged_[i * columns.count + j] = element(matrix, rows.first + i, columns.first + j);
    return {rearranged_, columns.count, rows.count, columns.count};
  }

  // The guard. A product's exponent is the operands' sum less 127, plus a carry of 0 or 1.
  void accumulate(const PackedBlock& terms, const Span& ks, const Span& columns) {
    const ExponentRange a = terms.range, b = packed_panel_.range;
    if (a.highest >= 254 || b.highest >= 254) return accumulate_by_rule(ks, columns);
    const bool may_fuse = a.lowest + b.lowest - 127 > 0 && a.highest + b.highest - 127 + 1 < 255;
    kernel_.accumulate({terms.terms, rows_, columns.count, ks.count, packed_panel_.panel, oriented_,
                        may_fuse, sums_of(columns)});
  }

  // Only for blocks with an infinity, a NaN or an element of 2^127 or more.
  void accumulate_by_rule(const Span& ks, const Span& columns) {
    for (int i = 0; i < rows_; ++i) {
      float* sums = sums_of(columns) + i * padded(columns.count);
      for (int64_t k = ks.first; k < ks.first + ks.count; ++k)
        for (int j = 0; j < columns.count; ++j) {
          const float a = element(terms_, i, k), b = element(panel_, k, columns.first + j);
          sums[j] = rules::add_product(
              sums[j], swapped_ ? circuit_.multiply(b, a) : circuit_.multiply(a, b));
        }
    }
  }

  void store(const Span& columns) {
    float *sums = sums_of(columns), *corner = &element(out_, 0, columns.first);
    const int width = padded(columns.count);
    const Block block{sums, width, rows_, columns.count};
    if (out_.strides[1] == 1) return instructions_.finish_sums(block, corner, out_.strides[0]);
    instructions_.finish_sums({sums, 0, 1, rows_ * width}, sums, 0);
    if (out_.strides[0] == 1) return instructions_.transpose(block, corner, out_.strides[1]);
    for (int i = 0; i < rows_; ++i)
      for (int j = 0; j < columns.count; ++j)
        element(out_, i, columns.first + j) = sums[i * width + j];
  }

  const InstructionSet& instructions_;
  const CpuCircuit& circuit_;
  const Kernel& kernel_;
  KernelCircuit oriented_;
  bool swapped_;
  View terms_, panel_, out_;
  int rows_, columns_, panels_, blocks_ahead_;

  float *sums_ = nullptr, *rearranged_ = nullptr;
  PackedBlock packed_panel_{};
  std::array<PackedBlock, kMostBlocksAhead> packed_terms_{};
  std::shared_ptr<PackCache::Entry> kept_;
};

class MantissaCircuit final : public PreparedCircuit {
 public:
  MantissaCircuit(std::shared_ptr<const CpuCircuit> circuit, Workspace& workspace,
                  std::unique_ptr<PackCache> cache = nullptr)
      : circuit_(std::move(circuit)), workspace_(workspace), cache_(std::move(cache)) {}

  std::string kernel() const override { return circuit_->routes().front().kernel->name; }
  void multiply(const View& first, const View& second, const View& out) const override;
  std::shared_ptr<const PreparedCircuit> with_constant_second() const override {
    return std::make_shared<MantissaCircuit>(circuit_, workspace_, std::make_unique<PackCache>());
  }

 private:
  std::shared_ptr<const CpuCircuit> circuit_;
  Workspace& workspace_;
  std::unique_ptr<PackCache> cache_;
  mutable std::atomic<bool> has_run_ = false;
};

void MantissaCircuit::multiply(const View& first, const View& second, const View& out) const {
  if (float zero = 0; first.shape[-1] == 0)
    return workspace_.backend.run(primitive::strided_copy({&zero, DType::float32, out.shape}, out));
  const StandardFloatMode mode;
  ThreadPool& threads = workspace_.threads;
  // An operand that is used only once is best packed a block at a time, within the L1 cache.
  const bool keeps = cache_ && has_run_.exchange(true);
  const Tiling tiling = choose_tiling(circuit_->routes(), matrix_at(first, 0), matrix_at(second, 0),
                                      matrix_at(out, 0), matrix_count(out), threads.size(), keeps);
  const View terms = tiling.swapped ? transposed(second) : first;
  const View panel = tiling.swapped ? transposed(first) : second;
  const View sums = tiling.swapped ? transposed(out) : out;
  const int64_t per_matrix = tiling.row_parts * tiling.column_parts;
  const int64_t tiles = matrix_count(out) * per_matrix;
  const int64_t tasks = tiling.worth_threads ? std::min<int64_t>(tiles, 1 << 16) : 1;

  threads.run(static_cast<int>(tasks), [&](int task, int thread) {
    for (int64_t tile = task; tile < tiles; tile += tasks) {
      const int64_t matrix = tile / per_matrix;
      const Span rows = part_of(sums.shape[-2], 1, tiling.row_parts, tile % tiling.row_parts);
      const Span columns = part_of(sums.shape[-1], tiling.route->kernel->unit, tiling.column_parts,
                                   tile % per_matrix / tiling.row_parts);
      const auto down = [&](const View& view) { return sliced(view, 0, rows.first, rows.count); };
      const auto across = [&](const View& view) {
        return sliced(view, 1, columns.first, columns.count);
      };
      Tile work(workspace_.instructions, *circuit_, tiling, down(matrix_at(terms, matrix)),
                across(matrix_at(panel, matrix)), down(across(matrix_at(sums, matrix))),
                workspace_.scratch[thread]);
      if (keeps) work.use(*cache_, second.shape.size());
      work.compute();
    }
  });
}

}  // namespace

std::shared_ptr<const PreparedCircuit> prepare_mantissa(const CircuitView& view,
                                                        Workspace& workspace) {
  return std::make_shared<MantissaCircuit>(
      std::make_shared<CpuCircuit>(view, workspace.instructions, workspace.backend), workspace);
}

}  // namespace approxnn::cpu
