#pragma once

#include "approx/table.hpp"
#include "core/netlist.hpp"

namespace approxnn {

// The gates of a sign-magnitude circuit between converters from and to two's complement, so that
// they compute its table. Null if no such converters do.
std::shared_ptr<const Netlist> with_converters(const Netlist& circuit, const Table& table);

}  // namespace approxnn
