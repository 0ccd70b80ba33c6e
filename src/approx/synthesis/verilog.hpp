// Circuits as synthesisable Verilog-2001, with the operands `a` and `b` and the table's entry `p`.
#pragma once

#include "approx/families.hpp"
#include "approx/multiplier.hpp"

namespace approxnn {

// The family's datapath, as a designer would write it.
std::string verilog_of(const Builtin& builtin);

// The built-in for which verilog_of() writes exactly this text, if any.
std::optional<Builtin> builtin_written_as(const std::string& text);

// Its gates. Refuses a table that has none.
std::string verilog_of(const Table& table);

// Whichever of those it is.
std::string verilog_of(const Multiplier& multiplier);

}  // namespace approxnn
