// Numbers in a source's own order, and the choice of how to read them as a table.
#pragma once

#include <map>

#include "approx/import/import.hpp"

namespace approxnn {

struct Dump {
  std::string where;
  // Text may be numbers in more than one radix. Any other source has them under 10.
  std::map<int, std::vector<int64_t>> values_by_radix;
  std::optional<Widths> shape;  // where the source has rows and columns
  std::optional<Order> order;   // where the source gives each value's operands
  int word_bits = 0;            // where a signed value's sign bit is known to lie
  Reading declared;             // what the source says of itself; flags overrule it
  int edges_like_labels = 0;    // of its first row and column, how many count 0, 1, 2, ...
};

// The widths of a table with this many rows and columns, if there is such a table.
std::optional<Widths> widths_of_shape(int64_t rows, int64_t columns);

// What flags and source leave open is settled only if exactly one reading is close to
// multiplication; otherwise the refusal names the flags to give. A reading that is far from
// multiplication earns a warning, which names a close one if there is any.
Table table_from_dump(const Dump& dump, const ImportRequest& request);

}  // namespace approxnn
