// Turns VHDL into Verilog with GHDL.
#pragma once

#include <map>

#include "approx/import/hardware/verilog_source.hpp"
#include "io/process.hpp"

namespace approxnn {

// GHDL would write a signal called `output` as it is, so such names get this suffix.
constexpr std::string_view kKeywordSuffix = "_approxnn";

// The entities and packages, with their names in lower case. Of an entity's ports only one is
// listed, to show that it has some, and whether any is a vector.
std::vector<VerilogModule> find_vhdl_units(std::string_view text);

// Copies of the request's VHDL files.
struct VhdlSources {
  // Both must outlive it.
  VhdlSources(const ImportRequest& import, const ScratchFolder& folder);

  // `ghdl ACTION OPTIONS... FILES... REST...`, with the users' names put back in its output.
  ProgramResult run_ghdl(const char* action, const std::vector<std::string>& options,
                         const std::vector<std::string>& rest) const;

  const ImportRequest* request;
  const ScratchFolder* scratch;
  std::map<Path, std::string> copies;  // and the user's name for each
  std::string text;                    // of them all
  std::string top, file;               // in lower case, and the user's file that defines it
  std::vector<std::string> generics;   // as GHDL's flags
  std::string standard = "--std=08";
};

// As Verilog, without the components that no entity defines. With `only_ports`, the top entity is
// given an empty architecture. Sets the sources' standard to one that takes them.
struct SynthesisedVhdl {
  std::string top, verilog;
  bool has_unbound_components;
};
SynthesisedVhdl synthesise_vhdl(VhdlSources& sources, bool only_ports);

}  // namespace approxnn
