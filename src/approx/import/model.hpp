// A user's circuit as something that can be run, and the tables that come of running it.
#pragma once

#include <functional>

#include "approx/import/import.hpp"
#include "core/netlist.hpp"
#include "io/process.hpp"

namespace approxnn {

// The bits of two integers, or of two floats.
struct Operands {
  uint32_t first, second;
};

struct CircuitModel {
  std::string where;  // "mul.v: module mul(A, B)", with the first operand first
  std::string file;   // the one that defines it
  bool is_float = false;
  int exponent_bias = 127;  // of a float model's operands
  TableKind kind = TableKind::unsigned_integer;
  std::optional<Widths> bits;   // an integer model's are always known
  int result_bits = 0;          // of an integer model
  bool has_sign_ports = false;  // and so numbers in sign-magnitude form
  // One result for each pair: an integer, or the bits of a double.
  std::function<std::vector<int64_t>(const std::vector<Operands>&)> run;
  // Where Yosys read it. A float model's map two fractions to `carry << bits | fraction`.
  std::shared_ptr<const Netlist> gates;
  bool may_be_unknown = false;  // an x feeds the gates, which take it for 0
};

// Both work in `scratch`, which must outlive the model, as must `request`.
CircuitModel compile_c_model(const ImportRequest& request, const ScratchFolder& scratch);
CircuitModel script_model(const ImportRequest& request, const ScratchFolder& scratch);

Table table_from_model(const CircuitModel& model, const ImportRequest& request);

// The mantissa table of an unsigned circuit that multiplies significands, hidden bit included.
Table significand_table(const Table& circuit, const ImportRequest& request);

// The model's gates, with --shift applied and as many outputs as the format's entries have bits.
Netlist gates_for(const TableFormat& format, const CircuitModel& model,
                  const ImportRequest& request);

// The value of the low `bits` bits in two's complement.
inline int64_t sign_extended(int64_t word, int bits) { return word << (64 - bits) >> (64 - bits); }

// Every pair of `bits`-bit patterns, shifted left and laid over `base`, row by row.
std::vector<Operands> all_pairs(Widths bits, uint32_t base = 0, int shift = 0);

// Every pair up to 8x8, and otherwise as many, of all sizes and with the extremes among them.
std::vector<Operands> trial_pairs(Widths bits);
// Up to `most` of those, in a scattered order.
std::vector<Operands> some_trial_pairs(Widths bits, size_t most);

// Runs some pairs a second time, in another order: no table stands for a circuit with a memory.
std::vector<int64_t> run_stateless(const CircuitModel& model, std::vector<Operands> pairs);

}  // namespace approxnn
