// The approximate matrix product. A block computes one tile of the output, and a thread keeps its
// sums in registers from the first product to the last, so their order is the reference's.
//
// The threads of a warp share their rows and differ in their columns. They therefore look up in
// one row of the table at a time, and a row of 128 bytes cannot have a bank conflict.
#pragma once

#include "backends/cuda/intrinsics.cuh"
#include "backends/cuda/kernels.hpp"
#include "core/rules/integer.hpp"
#include "core/rules/product.hpp"

namespace approxnn::gpu {

constexpr int kWarpThreads = 32;

// An operand as `count` lines along the summed index: the first's rows, or the second's columns.
struct Lines {
  const float* data;
  int64_t count, batch_stride, line_stride, depth_stride;
};

struct ProductJob {
  Lines rows, columns;
  int64_t depth;
  void* out;  // float32, or int32 for an integer table
  int64_t out_batch_stride, out_row_stride, out_column_stride;
  int bits;
  const void* table;  // [a row's fraction][a column's fraction]
};

// A thread sums ThreadRows x ThreadColumns outputs; a block stages Depth steps at a time.
template <int ThreadRows, int ThreadColumns, int Depth>
struct Tile {
  static constexpr int kThreadRows = ThreadRows, kThreadColumns = ThreadColumns, kDepth = Depth;
  static constexpr int kRows = kBlockThreads / kWarpThreads * ThreadRows;
  static constexpr int kColumns = kWarpThreads * ThreadColumns;

  APPROXNN_RULE static int64_t down(const ProductJob& job) {
    return (job.rows.count + kRows - 1) / kRows;
  }
  APPROXNN_RULE static int64_t across(const ProductJob& job) {
    return (job.columns.count + kColumns - 1) / kColumns;
  }
};

// One thread's operands at one step, aligned for the widest loads.
template <int Count>
struct alignas(Count < 4 ? 4 * Count : 16) Operands {
  float values[Count];
};

// Lines in shared memory. The padding spreads a line's steps over the banks.
template <int Groups, int Count, int Depth>
struct Panel {
  Operands<Count> steps[Depth][Groups + 1];
};

// A circuit source holds whatever its circuit needs in shared memory. `load` is called by the
// whole block, and the circuit may be used after the next barrier.
struct ByteTable {
  static constexpr int kVectors = (1 << 2 * kByteTableBits) / sizeof(uint4);
  uint4 entries[kVectors];

  // The row is found first, so that its address is computed once for all columns.
  struct Circuit {
    static constexpr int bits = kByteTableBits;
    const uint8_t (*rows)[1 << bits];
    __device__ uint32_t operator()(uint32_t first, uint32_t second) const {
      return rows[first][second];
    }
  };

  __device__ Circuit load(const ProductJob& job) {
    for (unsigned i = threadIdx.x; i < kVectors; i += kBlockThreads)
      entries[i] = static_cast<const uint4*>(job.table)[i];
    return {reinterpret_cast<decltype(Circuit::rows)>(entries)};
  }
};

// Up to 8 MB, so it is left to the caches.
struct WideTable {
  __device__ rules::TableCircuit<uint16_t> load(const ProductJob& job) {
    return {job.bits, static_cast<const uint16_t*>(job.table)};
  }
};

template <class Circuit>
struct Formula {
  __device__ Circuit load(const ProductJob& job) { return {job.bits}; }
};

// 256 KB at 8 bits, so it is left to the caches too. A warp reads within one row of it.
struct IntegerTable {
  int bits;
  const int32_t* entries;
  __device__ IntegerTable load(const ProductJob& job) {
    return {job.bits, static_cast<const int32_t*>(job.table)};
  }
};

template <class Source, class T>
struct SharedMemory {
  Source source;
  Panel<kBlockThreads / kWarpThreads, T::kThreadRows, T::kDepth> rows;
  Panel<kWarpThreads, T::kThreadColumns, T::kDepth> columns;
};

// The range guard. Two ordinary operands give a product that is zero or normal, carry included.
__device__ __forceinline__ bool is_ordinary(float value) {
  const float size = rules::magnitude(value);
  return (size == 0) | ((size >= 0x1p-63F) & (size < 0x1p63F));
}

template <int Count>
__device__ __forceinline__ bool are_ordinary(const Operands<Count>& operands) {
  bool ordinary = true;
  for (const float value : operands.values) ordinary &= is_ordinary(value);
  return ordinary;
}

// Copies this thread's share of `steps` steps of `count` lines, from `corner` on. Subnormals, and
// whatever lies past the edges, become +0. Returns whether that share is ordinary.
template <bool AlongDepth, int Groups, int Count, int Depth>
__device__ __forceinline__ bool stage_along(Panel<Groups, Count, Depth>& panel, const Lines& lines,
                                            const float* corner, int count, int steps) {
  constexpr int kLines = Groups * Count, kShare = kLines * Depth / kBlockThreads;
  constexpr int kLineJump = AlongDepth ? kBlockThreads / Depth : 0;
  constexpr int kStepJump = AlongDepth ? 0 : kBlockThreads / kLines;
  static_assert(kBlockThreads % kLines == 0 && kBlockThreads % Depth == 0);
  static_assert(kShare * kBlockThreads == kLines * Depth && kLineJump % Count == 0);
  const int line = AlongDepth ? threadIdx.x / Depth : threadIdx.x % kLines;
  const int step = AlongDepth ? threadIdx.x % Depth : threadIdx.x / kLines;

  // Every load is under way before the first store waits for one.
  Operands<kShare> share;
  int64_t offset = line * lines.line_stride + step * lines.depth_stride;
#pragma unroll
  for (int i = 0; i < kShare; ++i) {
    const bool inside = i * kLineJump < count - line && i * kStepJump < steps - step;
    share.values[i] = rules::flushed(inside ? corner[offset] : 0);
    offset += kLineJump * lines.line_stride + kStepJump * lines.depth_stride;
  }
#pragma unroll
  for (int i = 0; i < kShare; ++i)
    panel.steps[step + i * kStepJump][line / Count + i * kLineJump / Count].values[line % Count] =
        share.values[i];
  return are_ordinary(share);
}

// Neighbouring threads read along whichever axis is closer together in memory.
template <class Panel>
__device__ __forceinline__ bool stage(Panel& panel, const Lines& lines, const float* corner,
                                      int count, int steps) {
  return lines.depth_stride < lines.line_stride
             ? stage_along<true>(panel, lines, corner, count, steps)
             : stage_along<false>(panel, lines, corner, count, steps);
}

// One step for ordinary operands, at four instructions a product for a table: the index, the
// look-up, an integer multiply-add that puts the entry under the column's sign and exponent, and a
// multiply-add by the row's signed power of two, whose product is exact. A sum may be left at -0.
template <class Circuit, int Rows, int Columns>
__device__ __forceinline__ void add_ordinary(float (&sums)[Rows][Columns], const Circuit& circuit,
                                             const Operands<Rows>& rows,
                                             const Operands<Columns>& columns) {
  using namespace rules;
  const int dropped = 23 - circuit.bits;
#pragma unroll
  for (int i = 0; i < Rows; ++i)
#pragma unroll
    for (int j = 0; j < Columns; ++j) {
      const uint32_t a = bits_of(rows.values[i]), b = bits_of(columns.values[j]);
      const uint32_t entry =
          circuit((a & kFractionBits) >> dropped, (b & kFractionBits) >> dropped);
      const uint32_t unit = b == 0 ? 0 : 1U << dropped;  // a zero column must stay zero
      sums[i][j] = flushing_fma(float_of(a & ~kFractionBits),
                                float_of(entry * unit + (b & ~kFractionBits)), sums[i][j]);
    }
}

// One step for any operands, by the definition.
template <class Circuit, int Rows, int Columns>
__device__ __forceinline__ void add_any(float (&sums)[Rows][Columns], const Circuit& circuit,
                                        const Operands<Rows>& rows,
                                        const Operands<Columns>& columns) {
#pragma unroll
  for (int i = 0; i < Rows; ++i)
#pragma unroll
    for (int j = 0; j < Columns; ++j)
      sums[i][j] = rules::add_product(
          sums[i][j], rules::approximate_product(circuit, rows.values[i], columns.values[j]));
}

template <int Rows, int Columns>
__device__ __forceinline__ void add_integers(int32_t (&sums)[Rows][Columns],
                                             const IntegerTable& table, const Operands<Rows>& rows,
                                             const Operands<Columns>& columns) {
#pragma unroll
  for (int i = 0; i < Rows; ++i)
#pragma unroll
    for (int j = 0; j < Columns; ++j)
      sums[i][j] +=
          rules::integer_product(table.entries, table.bits, rows.values[i], columns.values[j]);
}

__device__ __forceinline__ int at_most(int limit, int64_t count) {
  return count < limit ? static_cast<int>(count) : limit;
}

// Registers are limited so that two blocks can share a multiprocessor where its shared memory
// allows, and one computes while the other waits for memory.
template <class Source, class T>
__global__ void __launch_bounds__(kBlockThreads, 2) product_kernel(const ProductJob job) {
  auto& shared = *static_cast<SharedMemory<Source, T>*>(shared_memory());
  const auto circuit = shared.source.load(job);
  const unsigned warp = threadIdx.x / kWarpThreads, lane = threadIdx.x % kWarpThreads;

  const unsigned across = T::across(job), down = T::down(job);
  const int64_t batch = blockIdx.x / across / down;
  const int64_t top = int64_t{blockIdx.x / across % down} * T::kRows;
  const int64_t left = int64_t{blockIdx.x % across} * T::kColumns;
  const int height = at_most(T::kRows, job.rows.count - top);
  const int width = at_most(T::kColumns, job.columns.count - left);
  const auto corner = [batch](const Lines& lines, int64_t line, int64_t step) {
    return lines.data + batch * lines.batch_stride + line * lines.line_stride +
           step * lines.depth_stride;
  };

  const bool has_outputs =
      int(warp * T::kThreadRows) < height && int(lane * T::kThreadColumns) < width;

  constexpr bool kIsInteger = std::is_same_v<Source, IntegerTable>;
  using Sum = std::conditional_t<kIsInteger, int32_t, float>;
  Sum sums[T::kThreadRows][T::kThreadColumns] = {};
  for (int64_t done = 0; done < job.depth; done += T::kDepth) {
    const int steps = at_most(T::kDepth, job.depth - done);
    bool ordinary = stage(shared.rows, job.rows, corner(job.rows, top, done), height, steps);
    ordinary &= stage(shared.columns, job.columns, corner(job.columns, left, done), width, steps);
    const int own_steps = has_outputs ? steps : 0;
    ordinary = __syncthreads_and(ordinary);
    if constexpr (kIsInteger) {
      // A 0 past the last step must not be added: a circuit may give f(0, 0) != 0.
#pragma unroll 1
      for (int k = 0; k < own_steps; ++k)
        add_integers(sums, circuit, shared.rows.steps[k][warp], shared.columns.steps[k][lane]);
    } else if (ordinary) {
#pragma unroll(T::kThreadRows < 8 ? 8 : 1)
      for (int k = 0; k < own_steps; ++k)
        add_ordinary(sums, circuit, shared.rows.steps[k][warp], shared.columns.steps[k][lane]);
    } else {
      // One tiny gradient should slow only the steps and threads that meet it.
#pragma unroll 1
      for (int k = 0; k < own_steps; ++k) {
        const auto rows = shared.rows.steps[k][warp];
        const auto columns = shared.columns.steps[k][lane];
        if (are_ordinary(rows) && are_ordinary(columns))
          add_ordinary(sums, circuit, rows, columns);
        else
          add_any(sums, circuit, rows, columns);
      }
    }
    __syncthreads();
  }

  Sum* out = static_cast<Sum*>(job.out) + batch * job.out_batch_stride + top * job.out_row_stride +
             left * job.out_column_stride;
#pragma unroll
  for (int i = 0; i < T::kThreadRows; ++i)
#pragma unroll
    for (int j = 0; j < T::kThreadColumns; ++j) {
      const int row = warp * T::kThreadRows + i, column = lane * T::kThreadColumns + j;
      if constexpr (!kIsInteger) sums[i][j] = rules::flushed(sums[i][j]);
      if (row < height && column < width)
        out[row * job.out_row_stride + column * job.out_column_stride] = sums[i][j];
    }
}

}  // namespace approxnn::gpu
