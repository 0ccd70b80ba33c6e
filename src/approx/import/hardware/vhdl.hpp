// Turns VHDL into Verilog with GHDL.
#pragma once

#include "approx/import/hardware/verilog_source.hpp"
#include "io/process.hpp"

namespace approxnn {

// GHDL would write a signal called `output` as it is, so such names get this suffix.
constexpr std::string_view kKeywordSuffix = "_approxnn";

// The entities and packages, with their names in lower case. Of an entity's ports only one is
// listed, to show that it has some, and whether any is a vector.
std::vector<VerilogModule> find_vhdl_units(std::string_view text);

struct SynthesisedVhdl {
  std::string top, file;  // the module, and the user's file that defines it
  std::string verilog;    // without the components that no entity defines
};

SynthesisedVhdl synthesise_vhdl(const std::vector<std::string>& files, const ImportRequest& request,
                                const ScratchFolder& scratch);

}  // namespace approxnn
