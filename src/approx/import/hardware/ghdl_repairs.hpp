#pragma once

#include <string>
#include <string_view>

namespace approxnn {

// GHDL 2's Verilog differs from the circuit in several ways, most of which still parse. This mends
// them with the help of the same netlist in VHDL, and drops the modules that are only declared.
std::string repaired(std::string_view verilog, std::string_view as_vhdl);

}  // namespace approxnn
