// Runs a model on a few operands to learn what its declaration doesn't say.
#pragma once

#include "approx/import/c_function.hpp"
#include "approx/import/model.hpp"

namespace approxnn {

// What a C function declares of its integers.
struct IntegerTypes {
  Widths argument_bits;
  int result_bits;
  bool is_first_signed, is_second_signed;  // and given negative operands
};

// The operands' widths. C's types only bound them, so the model is tried on wider operands than the
// table's; a circuit that shows its widths is read whole up to 12x12. Any other wider one is
// refused, or with --bits earns a warning.
Widths probe_widths(CircuitModel& model, const CCall& function, const IntegerTypes& types,
                    const ImportRequest& request);

// If the model multiplies whole floats of `width` bits in a known format, makes it a float model.
bool read_as_floats(CircuitModel& model, int width, const ImportRequest& request,
                    const std::optional<NumberFormat>& declared = {});

}  // namespace approxnn
