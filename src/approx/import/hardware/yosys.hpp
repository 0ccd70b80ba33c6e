// Reads Verilog, VHDL and BLIF with Yosys. No name of a user's enters a script: files are copied
// under names of ours, and the top module is named only in Verilog, as an escaped identifier.
#pragma once

#include "approx/import/hardware/design.hpp"
#include "approx/import/hardware/vhdl.hpp"

namespace approxnn {

struct YosysDesign {
  std::string top, file;  // the module, and the user's file that defines it
  Design design;
  std::optional<VhdlSources> vhdl;  // if it is all VHDL, so that GHDL can simulate it
};

// Both arguments must outlive the result. `only_ports` is for VHDL that can't be synthesised.
YosysDesign read_with_yosys(const ImportRequest& request, const ScratchFolder& scratch,
                            bool only_ports = false);

}  // namespace approxnn
