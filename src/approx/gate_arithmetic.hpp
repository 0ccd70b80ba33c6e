// Arithmetic as gates, for the wide built-ins and for signs around a circuit. Each function appends
// to a netlist. Devices simplify what they run, so nothing here spares a constant.
#pragma once

#include "core/netlist.hpp"

namespace approxnn::gates {

// These three take unsigned operands, and give a result as wide as both together.
// The sum of the partial products, without those in the lowest columns.
Bus array_product(Netlist& netlist, int dropped_columns, const Bus& first, const Bus& second);
Bus mitchell_product(Netlist& netlist, int /*parameter*/, const Bus& first, const Bus& second);
Bus drum_product(Netlist& netlist, int kept_bits, const Bus& first, const Bus& second);

// These two take fractions, and give a mantissa table's entry.
Bus trunc_entry(Netlist& netlist, int /*parameter*/, const Bus& first, const Bus& second);
Bus mitchell_entry(Netlist& netlist, int /*parameter*/, const Bus& first, const Bus& second);

// `part` on the magnitude of each operand that is marked, with those signs multiplied beside it.
// Marked operands are in two's complement, and they and the result have `extra_bits` more bits.
Netlist with_signs(const Netlist& part, bool first_has_sign, bool second_has_sign, int extra_bits);

}  // namespace approxnn::gates
