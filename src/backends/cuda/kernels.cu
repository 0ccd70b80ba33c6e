#include <limits>

#include "approxnn/error.hpp"
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/product_kernel.cuh"
#include "backends/cuda/unit_kernel.cuh"
#include "backends/cuda/wide_cells.cuh"

namespace approxnn::gpu {
namespace {

template <class Cell>
__global__ void __launch_bounds__(kBlockThreads) cell_kernel(const Cell cell) {
  const int64_t i = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (i >= cell.grid.rows * cell.grid.columns) return;
  const int64_t row = i < cell.grid.columns ? 0 : i / cell.grid.columns;  // division is slow
  cell(row, i - row * cell.grid.columns);
}

unsigned grid_of(int64_t blocks) {
  if (blocks > std::numeric_limits<int32_t>::max())
    throw InputError("the work needs more than CUDA's 2^31 - 1 blocks; try a smaller batch");
  return static_cast<unsigned>(blocks);
}

template <class Cell>
Launch cell_launch(const Cell& cell) {
  const int64_t cells = cell.grid.rows * cell.grid.columns;
  return make_launch(cell_kernel<Cell>, grid_of((cells - 1) / kBlockThreads + 1), 0, cell);
}

// The large tile spends the fewest instructions on a product; the small one spreads a small output
// over the whole GPU.
using LargeTile = Tile<16, 4, 16>;
using LargeIntegerTile = Tile<8, 4, 16>;  // its look-ups need more registers
using SmallTile = Tile<2, 1, 64>;

struct Plan {
  Launch launch;
  int64_t cost;  // roughly, the busiest multiprocessor's instructions for each step and thread
};

template <class Source, class T>
Plan plan(const ProductJob& job, int64_t matrices, int multiprocessors) {
  constexpr int kStepCost =
      4 * T::kThreadRows * T::kThreadColumns + 3 * T::kThreadRows + 6 * T::kThreadColumns;
  static_assert(sizeof(SharedMemory<Source, T>) <= 48 << 10, "more needs an opt-in on each GPU");
  const int64_t blocks = matrices * T::down(job) * T::across(job);
  return {
      make_launch(product_kernel<Source, T>, grid_of(blocks), sizeof(SharedMemory<Source, T>), job),
      (blocks + multiprocessors - 1) / multiprocessors * kStepCost};
}

Lines rows_of(const View& view) {
  return {view.as<float>(), view.shape[-2], batch_stride(view), view.stride(-2), view.stride(-1)};
}

ProductJob make_job(const View& rows, const View& columns, const View& out, int bits,
                    const void* table) {
  return {rows_of(rows),  rows_of(columns), rows.shape[-1], out.data, batch_stride(out),
          out.stride(-2), out.stride(-1),   bits,           table};
}

// A narrow output would leave most of a warp idle, so its transpose is considered too.
template <class Source, class Large = LargeTile>
Launch cheapest_launch(const DeviceCircuit& circuit, const View& first, const View& second,
                       const View& out, const Tiling& tiling) {
  const View columns = transposed(second);
  const ProductJob upright = make_job(first, columns, out, circuit.bits, circuit.table);
  const ProductJob turned =
      make_job(columns, first, transposed(out), circuit.bits, circuit.transposed_table);
  const auto cheaper = [](const Plan& a, const Plan& b) { return b.cost < a.cost ? b : a; };
  const auto best = [&]<class T>(T) {
    return cheaper(plan<Source, T>(upright, matrix_count(out), tiling.multiprocessors),
                   plan<Source, T>(turned, matrix_count(out), tiling.multiprocessors));
  };
  const Plan small = best(SmallTile{}), large = best(Large{});
  if (tiling.tile == CudaTile::fastest) return cheaper(small, large).launch;
  return tiling.tile == CudaTile::small ? small.launch : large.launch;
}

auto launcher_for(const DeviceCircuit& circuit) {
  switch (circuit.kind) {
    case CircuitKind::mantissa_table:
      return circuit.bits == kByteTableBits ? cheapest_launch<ByteTable>
                                            : cheapest_launch<WideTable>;
    case CircuitKind::trunc_formula:
      return cheapest_launch<Formula<rules::TruncCircuit>>;
    case CircuitKind::mitchell_formula:
      return cheapest_launch<Formula<rules::MitchellCircuit>>;
    case CircuitKind::integer_table:
      return cheapest_launch<IntegerTable, LargeIntegerTile>;
    default:
      break;
  }
  throw Error("CUDA has no kernel for this kind of multiplier");
}

WideOutputs wide_outputs(const View& first, const View& second, const View& out) {
  return {{first.as<float>(), batch_stride(first), first.stride(-2), first.stride(-1)},
          {second.as<float>(), batch_stride(second), second.stride(-1), second.stride(-2)},
          out.shape[-2],
          out.shape[-1],
          first.shape[-1],
          out.shape.size(),
          out.data,
          batch_stride(out),
          out.stride(-2),
          out.stride(-1)};
}

template <class Cell>
Launch flat_launch(const Cell& cell) {
  return make_launch(cell_kernel<Cell>, grid_of(divide_up(cell.grid.columns, kBlockThreads)), 0,
                     cell);
}

}  // namespace

const void* primitive_kernel() {
  return reinterpret_cast<const void*>(cell_kernel<primitive::Fill>);
}

std::optional<Launch> primitive_launch(const Primitive& primitive) {
  return std::visit(
      []<class Cell>(const Cell& cell) -> std::optional<Launch> {
        if (cell.grid.rows * cell.grid.columns == 0) return std::nullopt;
        return cell_launch(cell);
      },
      primitive);
}

Launch factor_launch(const std::variant<ExpandFactors, AddLanes, AddScaled>& cells) {
  return std::visit([](const auto& cell) { return cell_launch(cell); }, cells);
}

Launch product_launch(const DeviceCircuit& circuit, const View& first, const View& second,
                      const View& out, const Tiling& tiling) {
  return launcher_for(circuit)(circuit, first, second, out, tiling);
}

Launch wide_table_launch(const rules::WideLookup& lookup, const View& first, const View& second,
                         const View& out) {
  return flat_launch(
      WideTableCell{primitive::flat(out.shape.size()), wide_outputs(first, second, out), lookup});
}

Launch netlist_launch(const DeviceProgram& program, int64_t threads, uint32_t* slots,
                      const View& first, const View& second, const View& out) {
  const WideOutputs outputs = wide_outputs(first, second, out);
  if (out.type == DType::float32)
    return flat_launch(NetlistCell<float>{primitive::flat(threads), outputs, program, slots});
  return flat_launch(NetlistCell<int64_t>{primitive::flat(threads), outputs, program, slots});
}

Launch unit_launch(const DeviceCircuit& circuit, const Summation* summation, const View& first,
                   const View& second, const View& out, const SumCall& call) {
  const ProductJob job = make_job(first, transposed(second), out, circuit.bits, circuit.table);
  const auto kernel = out.type == DType::float32 ? unit_kernel<FloatOutput>
                      : out.type == DType::int32 ? unit_kernel<IntegerOutput<int32_t>>
                                                 : unit_kernel<IntegerOutput<int64_t>>;
  const int64_t blocks = matrix_count(out) * unit_tiles(job.rows) * unit_tiles(job.columns);
  return make_launch(kernel, grid_of(blocks), sizeof(UnitMemory),
                     UnitJob{job, circuit.kind, summation, call});
}

}  // namespace approxnn::gpu
