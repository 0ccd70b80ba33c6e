#include "backends/cpu/units/unit_tile.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/units/choice.hpp"
#include "backends/cpu/units/unit_layout.hpp"
#include "backends/unit_edges.hpp"

namespace approxnn::cpu {
namespace {

// How many steps are packed, and listed for a group of rows, at a time.
constexpr int kPackedSteps = 256, kListedSteps = 32;
constexpr auto kOnes = [] {
  std::array<float, 2 * kLongestBlock> ones{};
  ones.fill(1);
  return ones;
}();
constexpr Extent kOnlyZeros{128, 0, 0, true};

void round_toward(int direction) {
#ifdef __x86_64__
  // fesetround would set the x87 unit too, which is slow. Its constants are these, 3 bits lower.
  _MM_SET_ROUNDING_MODE(direction << 3);
#else
  std::fesetround(direction);
#endif
}

class UnitTile {
 public:
  UnitTile(const CpuUnit& unit, const UnitJob& job, const InstructionSet& instructions,
           Scratch& scratch)
      : unit_(unit),
        kernels_(unit.kernels),
        job_(job),
        layout_{unit, instructions, unit.keys_for(job.out.shape[0])},
        summation_(unit.summation),
        depth_(job.rows.shape[1]),
        rows_(static_cast<int>(job.out.shape[0])),
        columns_(static_cast<int>(job.out.shape[1])),
        width_(kernels_.width),
        padded_rows_(rounded_up(rows_, kRowGroup)),
        expands_(unit.expands_for(rows_)),
        is_int64_(unit.is_integer() &&
                  (job.starts_from_output || !unit.narrow_to_int32(summation_, depth_))) {
    if (job.origin.swapped) std::swap(summation_.operands[0], summation_.operands[1]);
    lay_out(scratch.reserve(lay_out(nullptr)));
  }

  void compute() {
    std::memset(totals_, 0, totals_size() * (is_int64_ ? 8 : 4));
    for (column_ = 0; job_.starts_from_output && column_ < columns_; column_ += width_)
      layout_.read_totals(panel_of(job_.out), sums_at(totals_, 0), is_int64_);
    for (int row = 0; row < kRowGroup; ++row)
      std::fill_n(places_ + row * kLineStride, kLongestBlock, row * width_);

    const std::shared_ptr<PackCache::Entry> kept = kept_panels();
    std::byte* next = kept ? kept->memory.reserve(0) : nullptr;
    for_panels([&] {
      if (column_ == 0) pack_rows();
      if (kept)
        next += place_panel(next);
      else
        pack_panel();
      add_panel();
    });
    for (column_ = 0; column_ < columns_; column_ += width_)
      layout_.write_totals(sums_at(totals_, 0), is_int64_, panel_of(job_.out));
  }

 private:
  bool has_keys() const { return layout_.keys != Keys::none; }
  int expanded_steps() const { return std::clamp(8192 / (unit_.side * width_), 4, kListedSteps); }
  size_t totals_size() const { return size_t{1} * padded_rows_ * rounded_up(columns_, width_); }
  int group_size() const { return kRowGroup * width_; }

  // Without `memory`, only counts the bytes. Every element has four.
  size_t lay_out(std::byte* memory) {
    size_t used = 0;
    const auto take = [&]<class T>(T*& piece, size_t count, bool is_needed = true) {
      piece = memory != nullptr ? reinterpret_cast<T*>(memory + used) : nullptr;
      used += is_needed ? rounded_up(count * sizeof(T), 64) : 0;
    };
    take(totals_, totals_size() * (is_int64_ ? 2 : 1));
    take(chunk_sums_, totals_size(), summation_.chunk > 0);
    take(first_.values, padded_rows_ * kLineStride);
    take(first_.keys, padded_rows_ * kLineStride, has_keys());
    take(first_.scales, padded_rows_ * kLineStride, layout_.keys == Keys::fractions);
    take(first_.extents, padded_rows_ / kRowGroup);
    take(second_.values, kPackedSteps * width_);
    take(second_.keys, kPackedSteps * width_);
    take(second_.extents, 1);
    take(places_, kRowGroup * kLineStride);
    take(terms_, std::max(expands_ ? expanded_steps() * unit_.side * width_ : 0,
                          kLongestBlock * group_size()));
    for (uint32_t*& words : draws_) take(words, kLongestBlock * group_size());
    return used;
  }

  template <class Body>
  void for_panels(const Body& body) {
    // Expanding crowds the cache, and reads the rows' codes in short pieces.
    const int most = expands_ ? kListedSteps : kPackedSteps;
    for (begin_ = 0; begin_ < depth_; begin_ += steps_) {
      steps_ = static_cast<int>(next_pause(summation_, begin_, most, depth_) - begin_);
      for (column_ = 0; column_ < columns_; column_ += width_) body();
    }
  }

  View panel_of(const View& matrix) const {
    return sliced(matrix, 1, column_, std::min(width_, columns_ - column_));
  }

  void pack_rows() {
    layout_.pack_rows(sliced(job_.rows, 1, begin_, steps_), summation_.operands[0], first_);
    if (!unit_.has_codes())
      all_rows_ = std::accumulate(first_.extents, first_.extents + padded_rows_ / kRowGroup,
                                  kOnlyZeros, merged);
  }

  void pack_panel() const {
    layout_.pack_panel(sliced(panel_of(job_.columns), 0, begin_, steps_), summation_.operands[1],
                       second_);
  }

  size_t panel_bytes() const { return 64 + size_t{has_keys() ? 8U : 4U} * steps_ * width_; }

  size_t place_panel(std::byte* memory) {
    second_.extents = reinterpret_cast<Extent*>(memory);
    second_.values = reinterpret_cast<float*>(memory + 64);
    second_.keys = reinterpret_cast<int32_t*>(second_.values + (has_keys() ? steps_ * width_ : 0));
    return panel_bytes();
  }

  // All panels in the order of their use, where so few rows share them that packing would dominate.
  std::shared_ptr<PackCache::Entry> kept_panels() {
    if (job_.cache == nullptr || job_.origin.swapped || expands_ || rows_ > 4 * kRowGroup)
      return nullptr;
    size_t bytes = 0;
    for_panels([&] { bytes += panel_bytes(); });
    if (bytes == 0) return nullptr;
    // There is one layout, so any kernel serves as its key.
    auto kept = job_.cache->find(job_.columns, layout_.instructions.kernels[0], false, bytes,
                                 job_.second_size);
    if (!kept) return nullptr;
    std::call_once(kept->is_packed, [&] {
      std::byte* next = kept->memory.reserve(bytes);
      for_panels([&] {
        next += place_panel(next);
        pack_panel();
      });
    });
    return kept;
  }

  // Each panel's sums lie together, as [row][width].
  float* sums_at(float* sums, int row) const {
    return sums + (int64_t{column_} * padded_rows_ + row * width_) * (is_int64_ ? 2 : 1);
  }

  // Steps count from the first that is packed.
  Run run_for(int row, int rows, int step, int steps, bool expands = false) const {
    const int way = job_.origin.swapped != expands ? 1 : 0;
    const bool scales = expands && !unit_.has_codes();
    const int32_t* first_keys = first_.keys + row * kLineStride + step;
    Run run{.unit = &summation_,
            .format = &summation_.format,
            .rows = rows,
            .steps = steps,
            .first = first_.values + row * kLineStride + step,
            .second = second_.values + step * width_,
            .first_keys = first_keys,
            .second_keys = second_.keys + step * width_,
            .table = unit_.has_codes() || expands
                         ? static_cast<const void*>(unit_.entries[way].data())
                         : unit_.mantissas[way].data(),
            .bits = unit_.bits,
            .side = unit_.side,
            .has_significands = scales,
            .terms = terms_,
            .step_stride = expands ? unit_.side * width_ : group_size(),
            .places = expands ? first_keys : places_,
            .scales = scales ? first_.scales + row * kLineStride + step : kOnes.data(),
            .scale_stride = scales ? kLineStride : 0,
            .draws = {draws_[0], draws_[1], draws_[2]},
            .origin = job_.origin,
            .totals = sums_at(summation_.chunk > 0 ? chunk_sums_ : totals_, row)};
    run.origin.draws.first_line += job_.origin.swapped ? column_ : row;
    run.origin.column += job_.origin.swapped ? row : column_;
    run.origin.draws.first_step += static_cast<uint32_t>(begin_ + step);
    return run;
  }

  void add_panel() {
    const int chunk = summation_.chunk;
    for (int64_t k = begin_, end = 0; k < begin_ + steps_; k = end) {
      end = within_chunk(summation_, k, begin_ + steps_);
      const bool starts_chunk = chunk > 0 && k % chunk == 0;
      if (starts_chunk) std::fill_n(sums_at(chunk_sums_, 0), padded_rows_ * width_, 0.0F);
      const bool is_zero = chunk > 0 ? starts_chunk : k == 0 && !job_.starts_from_output;
      const auto step = static_cast<int>(k - begin_), steps = static_cast<int>(end - k);
      if (!add_at_once(step, steps, is_zero))
        for (int row = 0; row < rows_; row += kRowGroup) add_group(row, step, steps, is_zero);
      if (chunk > 0 && (end % chunk == 0 || end == depth_))
        for (int row = 0; row < rows_; row += kRowGroup) add_chunk(row, (end - 1) / chunk * chunk);
    }
  }

  Extent extent_of(const void* sums, int rows) const {
    return kernels_.extent(static_cast<const float*>(sums), 1, rows * width_, 0);
  }

  static void call(const Choice& choice, const Run& run) {
    if (choice.direction == FE_TONEAREST) return choice.kernel(run);
    round_toward(choice.direction);
    choice.kernel(run);
    round_toward(FE_TONEAREST);
  }

  Choice choice_for(const Run& run, const Extent& first, bool is_zero) const {
    if (unit_.is_integer()) return {is_int64_ ? kernels_.add_int64 : kernels_.add_int32};
    return choose_for_products(unit_, layout_.keys, first, *second_.extents,
                               is_zero ? kOnlyZeros : extent_of(run.totals, run.rows), run.steps);
  }

  // Takes all rows, unless their products must be listed one group at a time.
  bool add_at_once(int step, int steps, bool is_zero) {
    const bool expands =
        expands_ && (unit_.has_codes() || suits_significands(unit_, all_rows_, *second_.extents));
    if (!expands && unit_.kind != CircuitKind::exact) return false;
    const Run whole = run_for(0, rows_, step, steps);
    const Choice choice = choice_for(whole, all_rows_, is_zero);
    if (!choice.lists_products) return call(choice, whole), true;
    for (int done = 0; expands && done < steps; done += expanded_steps()) {
      const Run run =
          run_for(0, rows_, step + done, std::min(expanded_steps(), steps - done), true);
      kernels_.expand(run);
      call(choice, run);
    }
    return expands;
  }

  void add_group(int row, int step, int steps, bool is_zero) {
    const Run whole = run_for(row, std::min(kRowGroup, rows_ - row), step, steps);
    const Extent &first = first_.extents[row / kRowGroup], &second = *second_.extents;
    const Choice choice = choice_for(whole, first, is_zero);
    if (!choice.lists_products) return call(choice, whole);

    const bool is_normal = !unit_.has_codes() && has_normal_products(unit_, first, second);
    const int most = rounded_up(kListedSteps, std::max(summation_.block, 1));
    for (int done = 0; done < steps; done += most) {
      Run run = run_for(row, whole.rows, step + done, std::min(most, steps - done));
      run.has_normal_products = is_normal;
      unit_.multiplier()(run);
      if (summation_.rounding == rules::Rounding::stochastic) kernels_.draw(run);
      if (summation_.rounds_product) call(choose_rounding(unit_, first, second), run);
      call(choice, run);
    }
  }

  // The sums of the chunk that began at `first_step` are the terms of one step.
  void add_chunk(int row, int64_t first_step) {
    Run run = run_for(row, std::min(kRowGroup, rows_ - row), 0, 1);
    run.origin.draws.first_step += static_cast<uint32_t>(first_step - begin_);
    run.format = &summation_.total;
    run.terms = std::exchange(run.totals, sums_at(totals_, row));
    if (summation_.rounding == rules::Rounding::stochastic) kernels_.draw(run);
    run.draws[1] = run.draws[2];
    const Bounds terms = bounds_of(extent_of(run.terms, run.rows));
    call(choose_for_terms(unit_, *run.format, terms, extent_of(run.totals, run.rows), 1), run);
  }

  const CpuUnit& unit_;
  const UnitKernels& kernels_;
  const UnitJob& job_;
  UnitLayout layout_;
  Summation summation_;  // for the operands' roles and the totals' width in this tile
  int64_t depth_;
  int rows_, columns_, width_, padded_rows_;
  bool expands_, is_int64_;

  // What is packed: `steps_` steps from `begin_`, of all rows and of the panel at `column_`.
  int64_t begin_ = 0;
  int steps_ = 0, column_ = 0;
  PackedOperand first_{}, second_{};
  Extent all_rows_ = kOnlyZeros;

  float *totals_ = nullptr, *chunk_sums_ = nullptr, *terms_ = nullptr;
  int32_t* places_ = nullptr;
  uint32_t* draws_[3] = {};
};

}  // namespace

void compute_tile(const CpuUnit& unit, const UnitJob& job, const InstructionSet& instructions,
                  Scratch& scratch) {
  UnitTile(unit, job, instructions, scratch).compute();
}

}  // namespace approxnn::cpu
