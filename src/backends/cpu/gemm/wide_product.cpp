#include "backends/cpu/gemm/wide_product.hpp"

#include <algorithm>

#include "core/netlist.hpp"
#include "core/view.hpp"
#include "core/wide_table.hpp"

namespace approxnn::cpu {
namespace {

template <class Sum>
Sum& sum_at(const View& out, int64_t row, int64_t column) {
  return out.as<Sum>()[row * out.strides[0] + column * out.strides[1]];
}

View part_of(const View& matrix, int axis, int64_t first, int64_t most) {
  return sliced(matrix, axis, first, std::min(most, matrix.shape[axis] - first));
}

class NetlistProduct final : public PreparedCircuit {
 public:
  NetlistProduct(const CircuitView& view, Workspace& workspace, const NetlistKernel& kernel)
      : workspace_(workspace),
        kernel_(kernel),
        program_(program_of(*view.netlist)),
        is_float_(view.kind == CircuitKind::mantissa_netlist),
        is_signed_(view.netlist->is_signed),
        first_{{view.netlist->first_bits, is_float_}, 2},
        second_{{view.netlist->second_bits, is_float_}, 2 + view.netlist->first_bits} {}

  std::string kernel() const override { return kernel_.name; }

  void multiply(const View& first, const View& second, const View& out) const override {
    const auto tiles = [&](int64_t sliced_lines, int64_t spread_lines) {
      return divide_up(sliced_lines, kSlicedLines) * divide_up(spread_lines, kernel_.lanes);
    };
    const bool turns = tiles(out.shape[-1], out.shape[-2]) < tiles(out.shape[-2], out.shape[-1]);
    const View rows = turns ? transposed(second) : first,
               columns = turns ? transposed(first) : second;
    const View sums = turns ? transposed(out) : out;
    // A task slices its lines once for all of its columns, so it gets as many as the threads allow.
    const int64_t down = divide_up(sums.shape[-2], kSlicedLines), strips = matrix_count(out) * down;
    const int64_t parts = divide_up(int64_t{4} * workspace_.threads.size() - 3, strips);
    const int64_t width = divide_up(sums.shape[-1], parts * kernel_.lanes) * kernel_.lanes;
    const int64_t across = divide_up(sums.shape[-1], width);
    workspace_.threads.run(static_cast<int>(strips * across), [&](int task, int thread) {
      const int64_t matrix = task / across / down, top = task / across % down * kSlicedLines;
      const int64_t left = task % across * width;
      multiply_strip(
          part_of(matrix_at(rows, matrix), 0, top, kSlicedLines),
          part_of(matrix_at(columns, matrix), 1, left, width),
          part_of(part_of(matrix_at(sums, matrix), 0, top, kSlicedLines), 1, left, width), turns,
          workspace_.scratch[thread]);
    });
  }

 private:
  struct Input {
    rules::NetlistOperand operand;
    int slot;
    NetlistTile::Side side() const { return {operand.bits, operand.lowest_bit(), slot}; }
  };

  // The slots follow it.
  struct Staging {
    SlicedWords words, planes;
    uint32_t spread[kTileSteps * kMostLanes];
    int64_t integers[kSlicedLines * kMostLanes];
    float floats[kSlicedLines * kMostLanes];
  };

  // Up to kSlicedLines rows. Lanes past the edges get zeros, and their results are dropped.
  void multiply_strip(const View& rows, const View& columns, const View& out, bool turned,
                      Scratch& scratch) const {
    const int lanes = kernel_.lanes;
    auto& staging = *reinterpret_cast<Staging*>(scratch.reserve(
        sizeof(Staging) + sizeof(uint32_t) * lanes * kSlotVectors * program_.slots));
    NetlistTile tile{program_.instructions.data(),
                     program_.runs.data(),
                     program_.runs.data() + program_.runs.size(),
                     program_.outputs.data(),
                     static_cast<int>(program_.outputs.size()),
                     (turned ? second_ : first_).side(),
                     (turned ? first_ : second_).side(),
                     0,
                     &staging.planes,
                     staging.spread,
                     &staging + 1};
    const rules::NetlistOperand operand = first_.operand;  // both make their words alike
    const int64_t depth = rows.shape[1];
    for (int64_t done = 0; done == 0 || done < depth; done += kTileSteps) {
      tile.steps = static_cast<int>(std::min<int64_t>(kTileSteps, depth - done));
      for (int line = 0; line < kSlicedLines; ++line)
        for (int step = 0; step < tile.steps; ++step)
          staging.words.words[line % 32][step][line / 32] =
              line < rows.shape[0] ? operand.word_of(element(rows, line, done + step)) : 0;
      kernel_.slice(staging.words, tile.steps, staging.planes);
      for (int64_t left = 0; left < out.shape[1]; left += lanes) {
        const View sums = part_of(out, 1, left, lanes);
        for (int step = 0; step < tile.steps; ++step)
          for (int lane = 0; lane < lanes; ++lane)
            staging.spread[step * lanes + lane] =
                lane < sums.shape[1] ? operand.word_of(element(columns, done + step, left + lane))
                                     : 0;
        if (is_float_)
          add_floats(tile, staging, sums, done == 0);
        else
          add_integers(tile, staging, sums, done == 0);
      }
    }
  }

  // Calls `visit` with each element of `out`, and its place in a tile's sums.
  template <class Sum, class Visit>
  void for_each_sum(const View& out, const Visit& visit) const {
    for (int64_t line = 0; line < out.shape[0]; ++line)
      for (int64_t lane = 0; lane < out.shape[1]; ++lane)
        visit(sum_at<Sum>(out, line, lane), line * kernel_.lanes + lane);
  }

  void add_integers(const NetlistTile& tile, Staging& staging, const View& out, bool starts) const {
    kernel_.sum_integers(tile, is_signed_, staging.integers);
    const int64_t offset = is_signed_ ? int64_t{tile.steps} << (tile.output_bits - 1) : 0;
    for_each_sum<int64_t>(out, [&](int64_t& sum, int64_t at) {
      sum = (starts ? 0 : sum) + (staging.integers[at] - offset);
    });
  }

  void add_floats(const NetlistTile& tile, Staging& staging, const View& out, bool starts) const {
    std::ranges::fill(staging.floats, 0);
    if (!starts) for_each_sum<float>(out, [&](float sum, int64_t at) { staging.floats[at] = sum; });
    kernel_.add_floats(tile, staging.words, staging.floats);
    for_each_sum<float>(out, [&](float& sum, int64_t at) { sum = staging.floats[at]; });
  }

  Workspace& workspace_;
  const NetlistKernel& kernel_;
  GateProgram program_;
  bool is_float_, is_signed_;
  Input first_, second_;
};

// The table outgrows every cache, so the time goes to its look-ups whatever the instructions.
class WideTableProduct final : public PreparedCircuit {
 public:
  WideTableProduct(WideTable table, Workspace& workspace)
      : table_(std::move(table)), workspace_(workspace) {}

  std::string kernel() const override { return "wide table"; }

  void multiply(const View& first, const View& second, const View& out) const override {
    const int64_t down = divide_up(out.shape[-2], kBlock),
                  across = divide_up(out.shape[-1], kBlock);
    workspace_.threads.run(
        static_cast<int>(matrix_count(out) * down * across), [&](int task, int /*thread*/) {
          const int64_t matrix = task / across / down, top = task / across % down * kBlock;
          const int64_t left = task % across * kBlock;
          multiply_block(part_of(matrix_at(first, matrix), 0, top, kBlock),
                         part_of(matrix_at(second, matrix), 1, left, kBlock),
                         part_of(part_of(matrix_at(out, matrix), 0, top, kBlock), 1, left, kBlock));
        });
  }

 private:
  static constexpr int kBlock = 64;

  void multiply_block(const View& first, const View& second, const View& out) const {
    const auto [entries, down, across] = table_.lookup;
    const int64_t rows = out.shape[0], columns = out.shape[1];
    int64_t sums[kBlock][kBlock] = {};
    uint32_t positions[kBlock];
    int32_t signs[2][kBlock];  // beside a positive first operand, and a negative one
    for (int64_t k = 0; k < first.shape[1]; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        positions[j] = across.position(element(second, k, j));
        signs[0][j] = across.negates(element(second, k, j)) ? -1 : 1;
        signs[1][j] = -signs[0][j];
      }
      for (int64_t i = 0; i < rows; ++i) {
        const int32_t* row = entries + (down.position(element(first, i, k)) << across.bits);
        const int32_t* sign = signs[down.negates(element(first, i, k)) ? 1 : 0];
        for (int64_t j = 0; j < columns; ++j) sums[i][j] += int64_t{row[positions[j]]} * sign[j];
      }
    }
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < columns; ++j) sum_at<int64_t>(out, i, j) = sums[i][j];
  }

  WideTable table_;
  Workspace& workspace_;
};

const NetlistKernel& netlist_kernel_for([[maybe_unused]] int vector_bits) {
#ifdef __x86_64__
  if (vector_bits >= 256) return vector_bits == 512 ? kNetlistAvx512 : kNetlistAvx2;
#endif
  return kNetlistPortable;
}

}  // namespace

std::shared_ptr<const PreparedCircuit> prepare_netlist(const CircuitView& view,
                                                       Workspace& workspace,
                                                       const NetlistKernel* kernel) {
  return std::make_shared<NetlistProduct>(
      view, workspace,
      kernel != nullptr ? *kernel : netlist_kernel_for(workspace.instructions.vector_bits));
}

std::shared_ptr<const PreparedCircuit> prepare_wide_table(const WideTable& table,
                                                          Workspace& workspace) {
  return std::make_shared<WideTableProduct>(table, workspace);
}

}  // namespace approxnn::cpu
