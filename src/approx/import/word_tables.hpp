// Whole multipliers of small floats or posits, whose results are codes.
#pragma once

#include "approx/import/import.hpp"

namespace approxnn {

// One format for all three, or the first operand's, the second's and the result's:
// "e4m3,e5m2,fp16".
WordFormats parse_word_formats(const std::string& text, const std::string& where);

// The mean of the products' errors in octaves, each counting 1 at most. Pairs whose exact product
// is zero or beyond the result's range are left out.
double distance_in_octaves(const Table& table);

// Throws if the table's codes multiply much better in another format of their width, or
// only warns if both formats are posits.
void refuse_other_format(const Table& table, const std::string& where, const Warn& warn);

}  // namespace approxnn
