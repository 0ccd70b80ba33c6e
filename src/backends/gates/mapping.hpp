#pragma once

#include "core/netlist.hpp"

namespace approxnn {

// The same function in fewer gates: constants, inverters, duplicates and unused gates are gone, and
// neighbours are merged into gates of three inputs. Every truth table is even, and a gate's unused
// inputs are its last, and read signal 0.
Netlist simplified(const Netlist& netlist);

}  // namespace approxnn
