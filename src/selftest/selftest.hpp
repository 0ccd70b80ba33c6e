// The one list of cases that every device must pass, in the tests and on users' machines.
#pragma once

#include <string>
#include <vector>

#include "core/backend.hpp"

namespace approxnn {

struct CaseResult {
  std::string name;
  std::string failure;  // empty if it passed
};

// Approximate products must match the reference bit for bit, exact ones within a derived bound.
std::vector<CaseResult> compare_products_with_reference(Backend& backend);
// The part of that which is about integer tables.
std::vector<CaseResult> compare_integer_products_with_reference(Backend& backend);
// The same through netlists and wide tables.
std::vector<CaseResult> compare_wide_products_with_reference(Backend& backend);
// Multiply-accumulate units, bit for bit.
constexpr int kRandomUnits = 300;
std::vector<CaseResult> compare_units_with_reference(Backend& backend,
                                                     int random_cases = kRandomUnits);
// The primitives that round and scale their operands.
std::vector<CaseResult> compare_formats_with_reference(Backend& backend);
// Every other primitive.
std::vector<CaseResult> compare_primitives_with_reference(Backend& backend);
// Convolution through a table, and pooling, forward and backward.
std::vector<CaseResult> compare_image_ops_with_reference(Backend& backend);
// The device's depthwise kernels, if it has any, against the reference's matrix products.
std::vector<CaseResult> compare_image_products_with_reference(Backend& backend);
// All of them.
std::vector<CaseResult> compare_with_reference(Backend& backend);

// Where two results first differ, or nothing. Any NaN equals any NaN. Without `tolerances`, one
// for each element, all other bits must be the same.
std::string first_difference(const std::vector<float>& found, const std::vector<float>& expected,
                             const std::vector<float>& tolerances = {});

}  // namespace approxnn
