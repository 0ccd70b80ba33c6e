// Integer tables that together reach every way in which a device may multiply through one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace approxnn {

struct IntegerTestTable {
  std::string name;
  int bits;
  std::vector<int32_t> entries;
};

// Entries are `lowest` or more, in `entry_bits` bits. With `zero_skips`, 0 gives 0 on either side.
IntegerTestTable scattered_table(int bits, int lowest, int entry_bits, bool zero_skips);

// Those that need a look-up, and those that are short sums of products.
std::vector<IntegerTestTable> tables_to_look_up();
std::vector<IntegerTestTable> tables_to_factor();

}  // namespace approxnn
