// The products through wide circuits, as cells. A thread computes whole outputs, and takes 32 steps
// of a sum through a netlist's gates at once, one in each bit of a word.
#pragma once

#include "backends/cuda/kernels.hpp"

namespace approxnn::gpu {

// Both operands as lines along the summed index, and where their sums go.
struct WideOutputs {
  primitive::Lines rows, columns;
  int64_t row_count, column_count, depth, count;
  void* out;
  int64_t matrix_stride, row_stride, column_stride;

  template <class Sum>
  struct Place {
    const float *row, *column;
    Sum* sum;
  };
  template <class Sum>
  APPROXNN_RULE Place<Sum> at(int64_t index) const {
    const int64_t j = index % column_count, i = index / column_count % row_count;
    const int64_t matrix = index / column_count / row_count;
    return {rows.line(matrix, i), columns.line(matrix, j),
            static_cast<Sum*>(out) + matrix * matrix_stride + i * row_stride + j * column_stride};
  }
};

struct WideTableCell {
  primitive::Grid grid;
  WideOutputs outputs;
  rules::WideLookup lookup;

  APPROXNN_RULE void operator()(int64_t, int64_t index) const {
    const auto place = outputs.at<int64_t>(index);
    int64_t sum = 0;
    for (int64_t k = 0; k < outputs.depth; ++k)
      sum += lookup(place.row[k * outputs.rows.step], place.column[k * outputs.columns.step]);
    *place.sum = sum;
  }
};

// A cell takes every grid.columns-th output. Its slots lie that far apart too, so that a warp,
// whose threads all run the same instruction, reads neighbouring words.
template <class Sum>
struct NetlistCell {
  static constexpr bool kIsFloat = std::is_same_v<Sum, float>;
  primitive::Grid grid;
  WideOutputs outputs;
  DeviceProgram program;
  uint32_t* all_slots;

  APPROXNN_RULE void operator()(int64_t, int64_t cell) const {
    uint32_t* slots = all_slots + cell;
    slots[0] = 0;
    slots[grid.columns] = ~0U;
    for (int64_t index = cell; index < outputs.count; index += grid.columns) {
      const auto place = outputs.at<Sum>(index);
      Sum sum = 0;
      for (int64_t k = 0; k < outputs.depth; k += 32) {
        const int steps = outputs.depth - k < 32 ? static_cast<int>(outputs.depth - k) : 32;
        const float* row = place.row + k * outputs.rows.step;
        const float* column = place.column + k * outputs.columns.step;
        slice(row, outputs.rows.step, steps, program.first_bits, slots + 2 * grid.columns);
        slice(column, outputs.columns.step, steps, program.second_bits,
              slots + (2 + program.first_bits) * grid.columns);
        run_gates(slots);
        if constexpr (kIsFloat)
          sum = add_floats(sum, slots, row, column, steps);
        else
          sum += integer_sum(slots, steps);
      }
      *place.sum = sum;
    }
  }

  APPROXNN_RULE void slice(const float* line, int64_t stride, int steps, int bits,
                           uint32_t* slots) const {
    const rules::NetlistOperand operand{bits, kIsFloat};
    uint32_t words[32];
#pragma unroll
    for (int k = 0; k < 32; ++k)
      words[k] = k < steps ? operand.word_of(line[k * stride]) >> operand.lowest_bit() : 0;
    rules::transpose_bits<uint32_t>(words);
#pragma unroll
    for (int bit = 0; bit < 32; ++bit)
      if (bit < bits) slots[bit * grid.columns] = words[bit];
  }

  APPROXNN_RULE void run_gates(uint32_t* slots) const {
    const auto apart = static_cast<uint32_t>(grid.columns);
    const GateInstruction* next = program.instructions;
    for (int index = 0; index < program.run_count; ++index) {
      const GateRun run = program.runs[index];
      for (const GateInstruction* end = next + run.count; next != end; ++next) {
        const GateInstruction gate = *next;
        uint32_t a = slots[gate.inputs[0] * apart], b = slots[gate.inputs[1] * apart];
        uint32_t c = slots[gate.inputs[2] * apart];
        if (run.products > 0) a &= slots[gate.factors[0] * apart];
        if (run.products > 1) b &= slots[gate.factors[1] * apart];
        if (run.products > 2) c &= slots[gate.factors[2] * apart];
        slots[gate.result * apart] = rules::gate_result(run.operation & ~kWithParity, a, b, c);
        if ((run.operation & kWithParity) != 0) slots[gate.parity * apart] = a ^ b ^ c;
      }
    }
  }

  APPROXNN_RULE int64_t integer_sum(const uint32_t* slots, int steps) const {
    int64_t sum = 0;
    for (int bit = program.output_bits - 1; bit >= 0; --bit) {
      const int ones = rules::ones_in(slots[program.outputs[bit] * grid.columns] << (32 - steps));
      sum = 2 * sum + (program.is_signed && bit == program.output_bits - 1 ? -ones : ones);
    }
    return sum;
  }

  APPROXNN_RULE float add_floats(float sum, const uint32_t* slots, const float* row,
                                 const float* column, int steps) const {
    uint32_t entries[32];
#pragma unroll
    for (int bit = 0; bit < 32; ++bit)
      entries[bit] = bit < program.output_bits ? slots[program.outputs[bit] * grid.columns] : 0;
    rules::transpose_bits<uint32_t>(entries);
#pragma unroll
    for (int k = 0; k < 32; ++k)
      if (k < steps)
        sum = rules::add_product(
            sum, rules::approximate_product(rules::KnownEntry{program.first_bits, entries[k]},
                                            row[k * outputs.rows.step],
                                            column[k * outputs.columns.step]));
    return sum;
  }
};

}  // namespace approxnn::gpu
