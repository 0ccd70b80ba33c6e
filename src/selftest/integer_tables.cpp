#include "selftest/integer_tables.hpp"

#include <array>
#include <cstdlib>

#include "core/circuit.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

int scattered(uint64_t i, int bits) {
  return static_cast<int>((i + 1) * (i + 3) * 0x9E3779B97F4A7C15 >> (64 - bits));
}

// `entry` takes the operands as signed numbers.
template <class Entry>
IntegerTestTable table_from(const char* name, int bits, const Entry& entry) {
  IntegerTestTable table{fmt::format("{}-bit {}", bits, name), bits, {}};
  const int side = 1 << bits;
  const auto value = [&](int index) { return index < side / 2 ? index : index - side; };
  for (int i = 0; i < side * side; ++i)
    table.entries.push_back(entry(value(i / side), value(i % side)));
  return table;
}

IntegerTestTable with_signs_beside(const IntegerTestTable& magnitudes) {
  return table_from("sign and magnitude", kMaxOperandBits, [&](int a, int b) {
    const int32_t entry = magnitudes.entries[std::abs(a) % 256 * 256 + std::abs(b) % 256];
    return (a < 0) == (b < 0) ? entry : -entry;
  });
}

}  // namespace

IntegerTestTable scattered_table(int bits, int lowest, int entry_bits, bool zero_skips) {
  IntegerTestTable table{fmt::format("{}-bit integers from {}", bits, lowest), bits, {}};
  for (int i = 0; i < 1 << 2 * bits; ++i) {
    const bool has_zero = i >> bits == 0 || i % (1 << bits) == 0;
    table.entries.push_back(zero_skips && has_zero ? 0 : lowest + scattered(i, entry_bits));
  }
  return table;
}

std::vector<IntegerTestTable> tables_to_look_up() {
  std::vector<IntegerTestTable> tables;
  for (const bool zero_skips : {false, true}) {
    // Less one of its rows, a table of 15-bit entries still fits in 16.
    for (const auto [bits, lowest, entry_bits] : {std::array{8, 0, 16},
                                                  {8, -16384, 15},
                                                  {8, -65536, 17},
                                                  {kMaxOperandBits, -65536, 17},
                                                  {6, -512, 10}})
      tables.push_back(scattered_table(bits, lowest, entry_bits, zero_skips));
    tables.push_back(with_signs_beside(scattered_table(8, 0, 16, zero_skips)));
  }
  return tables;
}

std::vector<IntegerTestTable> tables_to_factor() {
  // No two of its rows of 16 values are alike.
  const auto noise = [](int operand, int salt, int bits) {
    return scattered(operand + 1000 * salt, bits) - (1 << (bits - 1));
  };
  return {
      table_from("signed product", 8, [](int a, int b) { return a * b; }),
      table_from("unsigned product", 8, [](int a, int b) { return (a & 255) * (b & 255); }),
      table_from("signed product", kMaxOperandBits, [](int a, int b) { return a * b; }),
      // These bring the sums of 2, 4, 8 and 32 products to the edge of 16 bits.
      table_from("product of 8 and 7 bits", 8, [](int a, int b) { return a * (b >> 1); }),
      table_from("product of 7 bits", 8, [](int a, int b) { return (a & ~1) * (b & ~1); }),
      table_from("product of 7 and 6 bits", 8, [](int a, int b) { return (a >> 1) * (b >> 2); }),
      table_from("product of 6 and 5 bits", 8, [](int a, int b) { return (a >> 2) * (b >> 3); }),
      table_from("product with a far lowest operand", 8,
                 [](int a, int b) { return (a == -128 ? -300 : a) * (b == -128 ? -200 : b); }),
      table_from("sum of three products and the operands' own terms", 8,
                 [&](int a, int b) {
                   return 37 * noise(a, 1, 5) * noise(b, 2, 4) + noise(a, 3, 3) * noise(b, 4, 6) -
                          64 * (a & 3) * (b & 1) + noise(a, 5, 17) + noise(b, 6, 9) + 12345;
                 }),
      table_from("scattered factors", kMaxOperandBits,
                 [&](int a, int b) { return noise(a, 1, 11) * noise(b, 2, 6) + noise(b, 3, 4); }),
      table_from("sum of the operands", 5, [](int a, int b) { return a + 3 * b - 7; }),
      scattered_table(1, 0, 2, false),
      scattered_table(2, -8, 4, true),
  };
}

}  // namespace approxnn
