// The modules of preprocessed Verilog, so that the top one can be chosen before a tool reads them.
// Their ports are for the simulators; Yosys reads its own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "approx/import/import.hpp"

namespace approxnn {

struct VerilogPort {
  std::string name;
  bool is_input = false, is_signed = false, is_vector = false;
};

struct VerilogModule {
  std::string name;
  std::vector<VerilogPort> ports;  // in the order of the port list
  bool is_used = false;            // by a module with ports, so a testbench doesn't count

  bool has_only_bits() const;
  // The inputs, or all the other ports.
  std::vector<VerilogPort> ports_with(bool is_input) const;
};

std::vector<VerilogModule> find_verilog_modules(std::string_view text);

// The one that --top names, or else the one that no other uses.
VerilogModule choose_top(std::vector<VerilogModule> units, const ImportRequest& request);

bool defines(const std::string& file, const std::string& name);

// The first of the request's files that defines the module.
std::string file_defining(const std::string& top, const ImportRequest& request);

// A name in an older Verilog may be a keyword in a newer one. A space must follow it.
std::string escaped(const std::string& name);

// Such as "#(.N(8))", from --parameter.
std::string parameter_list(const ImportRequest& request);

// True if there is a tri-state gate, or a z in a number that is no casez pattern.
bool may_drive_z(std::string_view text);

// Turns `wire [2031:0] n;` into `wire n [2031:0];` where only single bits of it are used, as in
// generated netlists. The circuit is the same, but Icarus no longer hands the whole bus to every
// reader whenever one bit changes, which makes it dozens of times slower.
std::string with_buses_as_arrays(std::string_view text);

}  // namespace approxnn
