// Has Yosys map a circuit to a library's cells.
#pragma once

#include "approx/synthesis/cell_library.hpp"
#include "core/netlist.hpp"

namespace approxnn {

// Its signals are numbered as a Netlist's.
struct MappedCircuit {
  struct Instance {
    const LogicCell* cell;
    Bus inputs;
  };
  Signal first_cell = 0;
  std::vector<Instance> instances;  // each after those that it reads
  Bus outputs;
};

// "Yosys 0.23". Names the package if it is missing.
std::string yosys_version();

// `verilog` is one combinational module with the ports a, b and p. The library must outlive the
// result.
MappedCircuit map_to_cells(const std::string& verilog, const CellLibrary& library,
                           const std::string& where, double seconds);

}  // namespace approxnn
