// Verilog's / and % as gates. Models write `x / 4` on integers of 32 bits, and Yosys takes seconds
// over each such divider.
#pragma once

#include "approx/import/hardware/design.hpp"

namespace approxnn {

struct Division {
  std::vector<Cell> gates;
  std::vector<Net> quotient, remainder;  // of at least `width` bits; unknown for a divisor of zero
};

// New nets are numbered from `net_count` on, which grows.
Division divide(std::vector<Net> dividend, std::vector<Net> divisor, size_t width, bool is_signed,
                int& net_count);

}  // namespace approxnn
