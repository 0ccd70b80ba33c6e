// The product of a multiply-accumulate unit. A block stages its tile's operands in shared memory,
// and each thread takes one output through the rules themselves.
#pragma once

#include "backends/cuda/product_kernel.cuh"
#include "backends/unit_edges.hpp"

namespace approxnn::gpu {

// Square, so that a narrow output idles as few threads as a short one.
constexpr int kUnitSide = 16, kUnitSteps = kLongestBlock;
static_assert(kUnitSide * kUnitSide == kBlockThreads);

struct UnitJob {
  ProductJob product;  // whose table has int32 entries
  CircuitKind kind;
  const Summation* summation;  // in device memory, as its adder is
  SumCall call;
};

// The padding spreads the lines over the banks.
using UnitLines = float[kUnitSide][kUnitSteps + 1];
struct UnitMemory {
  UnitLines rows, columns;
};

// Neighbouring threads read along whichever axis is closer together in memory.
__device__ __forceinline__ void stage_lines(UnitLines& staged, const Lines& lines, int64_t matrix,
                                            int64_t first_line, int64_t first_step, int steps) {
  const bool along_depth = lines.depth_stride < lines.line_stride;
  for (int i = threadIdx.x; i < kUnitSide * kUnitSteps; i += kBlockThreads) {
    const int line = along_depth ? i / kUnitSteps : i % kUnitSide;
    const int step = along_depth ? i % kUnitSteps : i / kUnitSide;
    if (first_line + line < lines.count && step < steps)
      staged[line][step] =
          lines.data[matrix * lines.batch_stride + (first_line + line) * lines.line_stride +
                     (first_step + step) * lines.depth_stride];
  }
}

// A staged line, indexed by the step of the whole sum.
struct StagedLine {
  const float* values;
  int64_t first_step;
  APPROXNN_RULE float operator()(int64_t step) const { return values[step - first_step]; }
};

// Every thread takes the same branch.
struct AnyMultiplier {
  CircuitKind kind;
  int bits;
  const int32_t* entries;

  APPROXNN_RULE uint32_t operator()(uint32_t first, uint32_t second) const {
    using namespace rules;
    if (kind == CircuitKind::trunc_formula) return TruncCircuit{bits}(first, second);
    if (kind == CircuitKind::mitchell_formula) return MitchellCircuit{bits}(first, second);
    return TableCircuit<int32_t>{bits, entries}(first, second);
  }
  APPROXNN_RULE float operator()(float first, float second) const {
    if (kind == CircuitKind::exact) return rules::float_product(first, second);
    if (kind == CircuitKind::word_table) return rules::word_product(entries, bits, first, second);
    return rules::approximate_product(*this, first, second);
  }
};

// FloatSum::operator(), in pieces.
struct FloatOutput {
  using Element = float;
  float total, chunk_sum = 0;

  __device__ explicit FloatOutput(float start) : total(rules::flushed(start)) {}

  __device__ void add(const UnitJob& job, const Summation& unit, StagedLine first,
                      StagedLine second, int64_t matrix, int64_t row, int64_t column, int64_t end) {
    const ProductJob& product = job.product;
    const AnyMultiplier multiply{job.kind, product.bits,
                                 static_cast<const int32_t*>(product.table)};
    rules::FloatSum<StagedLine, StagedLine, AnyMultiplier> sum{
        unit, first, second, multiply, job.call, row, column, matrix * product.depth};
    // The rule works in doubles, which most GPUs have few units for.
    const bool adds_floats = is_plain(unit);
    for (int64_t k = first.first_step, edge = 0; k < end; k = edge) {
      edge = within_chunk(unit, k, end);
      float part = unit.chunk > 0 ? chunk_sum : total;
      if (adds_floats)
        for (; k < edge; ++k) part = rules::add_product(part, multiply(first(k), second(k)));
      else
        part = sum.summed(part, k, edge);
      if (unit.chunk == 0) {
        total = part;
      } else if (edge % unit.chunk != 0 && edge != product.depth) {
        chunk_sum = part;
      } else {
        const uint32_t draw = sum.draws((edge - 1) / unit.chunk * unit.chunk).w2;
        total = rules::added(total, part, unit.total, unit.rounding, rules::Draws::chance_of(draw));
        chunk_sum = 0;
      }
    }
  }
};

template <class Integer>
struct IntegerOutput {
  using Element = Integer;
  int64_t total;

  __device__ explicit IntegerOutput(Integer start) : total(start) {}

  __device__ void add(const UnitJob& job, const Summation& unit, StagedLine first,
                      StagedLine second, int64_t, int64_t, int64_t, int64_t end) {
    const auto* entries = static_cast<const int32_t*>(job.product.table);
    for (int64_t k = first.first_step; k < end; ++k)
      total = rules::integer_added(
          unit, total, rules::integer_product(entries, job.product.bits, first(k), second(k)));
  }
};

APPROXNN_RULE int64_t unit_tiles(const Lines& lines) {
  return (lines.count + kUnitSide - 1) / kUnitSide;
}

template <class Output>
__global__ void __launch_bounds__(kBlockThreads, 2) unit_kernel(const UnitJob job) {
  auto& shared = *static_cast<UnitMemory*>(shared_memory());
  const ProductJob& product = job.product;
  const Summation unit = *job.summation;
  const unsigned across = unit_tiles(product.columns), down = unit_tiles(product.rows);
  const int64_t matrix = blockIdx.x / across / down;
  const int64_t top = int64_t{blockIdx.x / across % down} * kUnitSide;
  const int64_t left = int64_t{blockIdx.x % across} * kUnitSide;
  const int64_t row = top + threadIdx.x / kUnitSide, column = left + threadIdx.x % kUnitSide;
  const bool has_output = row < product.rows.count && column < product.columns.count;

  using Element = typename Output::Element;
  auto* const out = static_cast<Element*>(product.out);
  const int64_t at = matrix * product.out_batch_stride + row * product.out_row_stride +
                     column * product.out_column_stride;
  Output output(has_output && job.call.starts_from_output ? out[at] : 0);
  for (int64_t begin = 0, end = 0; begin < product.depth; begin = end) {
    end = next_pause(unit, begin, kUnitSteps, product.depth);
    stage_lines(shared.rows, product.rows, matrix, top, begin, static_cast<int>(end - begin));
    stage_lines(shared.columns, product.columns, matrix, left, begin,
                static_cast<int>(end - begin));
    __syncthreads();
    if (has_output)
      output.add(job, unit, {shared.rows[row - top], begin}, {shared.columns[column - left], begin},
                 matrix, row, column, end);
    __syncthreads();
  }
  if (has_output) out[at] = static_cast<Element>(output.total);
}

}  // namespace approxnn::gpu
