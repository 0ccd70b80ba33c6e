// Mantissa tables, from circuits that multiply whole floats or their significands.
#pragma once

#include "approx/import/model.hpp"

namespace approxnn {

Table from_float_model(const CircuitModel& model, const ImportRequest& request);

// The model is unsigned, and takes significands with their hidden bit.
Table from_significand_model(const CircuitModel& model, const ImportRequest& request);

}  // namespace approxnn
