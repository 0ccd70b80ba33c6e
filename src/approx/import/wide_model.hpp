// Circuits past 8x8, which are judged by a sample of their products.
#pragma once

#include "approx/import/model.hpp"

namespace approxnn {

// An accumulator adds exactly above an adder's table, so a wider adder must do so too.
CircuitModel low_end_of_adder(const CircuitModel& model, const ImportRequest& request);

// A netlist for fractions of more bits than a table has.
Table wide_fraction_table(const CircuitModel& model, const ImportRequest& request);

// A netlist if the model has gates, and else its entries.
Table wide_table(const CircuitModel& model, const ImportRequest& request);

}  // namespace approxnn
