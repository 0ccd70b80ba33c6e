// BLIF netlists, and the genlib files that define their gates.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace approxnn {

struct Blif {
  std::string model;
  std::vector<std::string> ports;  // of that model, as declared
  std::string text;                // without the timing lines, which Yosys refuses
};

// The model is the first, unless `top` names another.
Blif read_blif(const std::string& where, std::string_view text, const std::string& top);

// A module for each gate.
std::string genlib_as_verilog(const std::string& where, std::string_view text);

}  // namespace approxnn
