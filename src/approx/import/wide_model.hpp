// Circuits past 8x8, which are judged by a sample of their products.
#pragma once

#include "approx/import/model.hpp"

namespace approxnn {

// A netlist if the model has gates, and else its entries.
Table wide_table(const CircuitModel& model, const ImportRequest& request);

}  // namespace approxnn
