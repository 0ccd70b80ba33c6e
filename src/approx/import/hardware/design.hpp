// A design as Yosys leaves it: flat, in gates of one bit, with its ports and its state.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace approxnn {

// 0 and 1 are those constants. A net that nothing drives is unknown.
using Net = int;

struct Port {
  std::string name;
  bool is_input = false, is_signed = false;
  std::vector<Net> nets;  // from the lowest bit
};

struct Cell {
  // A `choice` gives its second input where its third is set. A `contest` joins two drivers of one
  // net. A `delay` gives its input one step later: flip-flops and latches are made of such steps,
  // with gates that watch the clock.
  enum class Type : uint8_t { copy, inverse, both, either, differ, same, choice, contest, delay };
  Type type;
  Net output;
  std::array<Net, 3> inputs{};
  std::optional<bool> initial;  // of a delay
};

struct Design {
  std::vector<Port> ports;  // as declared
  // Each gate comes after its drivers. What no output depends on is left out.
  std::vector<Cell> gates, delays;
  int net_count = 2;
};

// Reads the one module that write_rtlil gives after flatten, clk2fflogic and techmap.
Design read_rtlil(const std::string& where, std::string_view text);

}  // namespace approxnn
