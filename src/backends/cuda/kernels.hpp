// Turns work into launches. This is the only door to code that nvcc compiles.
#pragma once

#include <optional>
#include <variant>

#include "backends/cuda/cuda_backend.hpp"
#include "backends/cuda/factor_cells.hpp"
#include "backends/cuda/launch.hpp"
#include "backends/gates/gate_program.hpp"
#include "core/circuit.hpp"
#include "core/primitives/primitives.hpp"
#include "core/rules/wide.hpp"

namespace approxnn::gpu {

// Narrower tables are widened to this, at which a row of bytes spans the 32 shared-memory banks.
constexpr int kByteTableBits = 7;

struct DeviceCircuit {
  CircuitKind kind;
  int bits;
  // In device memory: int32 for integers, bytes at kByteTableBits, else uint16.
  // The formulas are symmetric.
  const void *table, *transposed_table;
};

// A GateProgram in device memory.
struct DeviceProgram {
  const GateInstruction* instructions;
  const GateRun* runs;
  const uint16_t* outputs;
  int run_count, first_bits, second_bits, output_bits;
  bool is_signed;
};

struct Tiling {
  CudaTile tile;
  int multiprocessors;
};

inline int64_t batch_stride(const View& view) {
  return view.shape.rank() == 3 ? view.strides[0] : 0;
}

// Any one kernel; they all load together.
const void* primitive_kernel();

// Nothing if the grid is empty.
std::optional<Launch> primitive_launch(const Primitive& primitive);

// The grid is not empty.
Launch factor_launch(const std::variant<ExpandFactors, AddLanes, AddScaled>& cells);

// As PreparedCircuit::multiply.
Launch product_launch(const DeviceCircuit& circuit, const View& first, const View& second,
                      const View& out, const Tiling& tiling);

// The same for wide circuits. `slots` has a word for each slot of each thread.
Launch wide_table_launch(const rules::WideLookup& lookup, const View& first, const View& second,
                         const View& out);
Launch netlist_launch(const DeviceProgram& program, int64_t threads, uint32_t* slots,
                      const View& first, const View& second, const View& out);

// As PreparedCircuit::accumulate. The table has int32 entries, and `summation` is on the device.
Launch unit_launch(const DeviceCircuit& circuit, const Summation* summation, const View& first,
                   const View& second, const View& out, const SumCall& call);

}  // namespace approxnn::gpu
