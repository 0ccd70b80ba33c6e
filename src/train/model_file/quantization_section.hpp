#pragma once

#include "approx/arithmetic/quantization.hpp"
#include "approx/table_file.hpp"
#include "io/section.hpp"

namespace approxnn {

// The keys of a model file's `quantization`, which the PyTorch layers take too.
Quantization read_quantization_keys(Section keys, const Warn& warn);

}  // namespace approxnn
