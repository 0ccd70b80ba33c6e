#include <doctest/doctest.h>

#include <random>

#include "approx/analysis/export.hpp"
#include "approx/import/import.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

// Nothing like multiplication, so that no guess can put a wrong reading right. Few distinct
// entries make files that could pass for binary, for decimal, or for unsigned.
Table random_table(std::mt19937& random) {
  const auto from = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  TableFormat format{static_cast<TableKind>(from(0, 2)), {from(1, 6), from(1, 6)}};
  if (format.is_mantissa()) format.bits.second = format.bits.first;
  const int low = format.lowest_entry(), high = format.highest_entry();
  const int style = from(0, 3), rare = from(low, high);
  return tabulate(format, [&](int /*first*/, int /*second*/) {
    if (style == 0) return from(0, 1);
    if (style == 1) return from(0, 1) * rare;
    return style == 2 ? (from(0, 1) == 0 ? low : high) : from(low, high);
  });
}

TEST_CASE("any table comes back from every export") {
  const test::TemporaryFolder folder;
  for (int seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const Table table = random_table(random);
    const auto& [kind, bits, words] = table.format;
    for (const std::string name : {"t.lut", "t.bin", "t.npy", "t.csv", "t.h", "t.mem"}) {
      if (name == "t.bin" && kind != TableKind::mantissa) continue;
      INFO("seed ", seed, ": ", to_string(table.format), " as ", name);
      ImportRequest request{
          .files = {folder.path() / name}, .warn = ignore_warning, .inform = ignore_warning};
      if (name == "t.npy") request.reading.kind = kind;
      if (name == "t.npy" && table.format.is_signed()) request.reading.order = Order::offset;
      export_table(request.files[0], table);
      const Table back = import_table(request);
      CHECK(back.format == table.format);
      CHECK(back.entries == table.entries);
    }
  }
}

TEST_CASE("hexadecimal words that all start with 0b are not taken for binary") {
  const test::TemporaryFolder folder;
  const Path path = folder.path() / "t.mem";
  for (const int entry : {0x0b1, 0x0b9}) {
    const Table table = tabulate({TableKind::unsigned_integer, {5, 5}},
                                 [&](int a, int b) { return a & b & 1 ? entry : 0; });
    export_table(path, table);
    CHECK(
        import_table({.files = {path}, .warn = ignore_warning, .inform = ignore_warning}).entries ==
        table.entries);
  }
}

TEST_CASE("a .lut file keeps every bit of any cost") {
  const test::TemporaryFolder folder;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (int trial = 0; trial < 20; ++trial) {
    Table table = random_table(random);
    for (const auto& [key, cost] : kCostKeys)
      if (random() % 4 != 0) table.costs.*cost = 1.0 * random() / random() / random();
    write_lut(folder.path() / "t.lut", table);
    const Table back = read_table(folder.path() / "t.lut", ignore_warning);
    for (const auto& entry : kCostKeys)
      CHECK(back.costs.*entry.second == table.costs.*entry.second);
  }
}

}  // namespace
}  // namespace approxnn
