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
  int word_bits = 0;            // of a circuit's result; 0 for any other source
  Reading declared;             // what the source says of itself; flags overrule it
  int edges_like_labels = 0;    // of its first row and column, how many count 0, 1, 2, ...
};

// The widths of a table with this many rows and columns, if there is such a table.
std::optional<Widths> widths_of_shape(int64_t rows, int64_t columns);

// What flags and source leave open is settled only if exactly one reading is close to
// multiplication; otherwise the refusal names the flags to give. A reading that is far from
// multiplication earns a warning, which names a close one if there is any.
Table table_from_dump(const Dump& dump, const ImportRequest& request);

// The same for a file or a circuit, which may hold something other than one table of whole
// products. Applies --sign-magnitude and --shift, takes plain bits for signed if they multiply only
// so, and refuses a reading that is far from multiplication where something else explains the
// values.
Table table_from_source(Dump dump, const ImportRequest& request);

}  // namespace approxnn
