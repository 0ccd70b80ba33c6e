// A design in Verilog, VHDL or BLIF as something that can be run.
#pragma once

#include "approx/import/model.hpp"

namespace approxnn {

// From the gates that Yosys makes of it, or else from a simulator. `use` gets the model.
Table with_hardware_model(const ImportRequest& request,
                          const std::function<Table(const CircuitModel&)>& use);

struct PortTypes {
  Widths bits;
  int result_bits;
  bool is_first_signed, is_second_signed;
  std::optional<NumberFormat> format;  // where its fields have ports of their own
};

// Completes a model of which `where` and `run` are set.
void read_port_types(CircuitModel& model, const PortTypes& ports, const ImportRequest& request);

// Such as "mul.v: mul (first a, second b): f(3, -5)".
std::string call_with(const std::string& where, Operands pair, const PortTypes& ports);

// Works in `scratch`, which must outlive the model, as must `request`.
CircuitModel simulated_model(const ImportRequest& request, const ScratchFolder& scratch);

}  // namespace approxnn
