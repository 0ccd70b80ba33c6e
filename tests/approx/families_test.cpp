#include "approx/families.hpp"

#include <doctest/doctest.h>

#include <cmath>

#include "approx/analysis/metrics.hpp"
#include "support/files.hpp"

namespace approxnn {
namespace {

Multiplier builtin(const std::string& name) { return Multiplier::load(name, {}, {}); }

bool within(double value, double wanted, double tolerance) {
  return std::abs(value - wanted) <= tolerance;
}

TEST_CASE("integer families give the products worked out from their definitions") {
  CHECK(builtin("exact:s8").entry(-128, -128) == 16384);
  CHECK(builtin("exact:u8x4").entry(255, 15) == 3825);
  // 15 x 15 has 1, 2 and 3 partial products in its lowest three columns.
  CHECK(builtin("truncpp:u4:3").entry(15, 15) == 225 - 1 - 2 * 2 - 3 * 4);
  CHECK(builtin("mitchell:u8").entry(3, 3) == 8);
  CHECK(builtin("mitchell:u8").entry(18, 58) == 16 * 32 + 2 * 32 + 26 * 16);
  CHECK(builtin("mitchell:s8").entry(-3, 3) == -8);
  CHECK(builtin("mitchell:u8").entry(0, 77) == 0);
  CHECK(builtin("drum:u8:4").entry(0b11001010, 0b1010) == 0b11010000 * 0b1010);
}

TEST_CASE("every member of an integer family is a valid table that its name gives back") {
  for (const Family& family : families()) {
    if (family.operands != Family::Operands::integers) continue;
    for (const TableKind kind : {TableKind::unsigned_integer, TableKind::signed_integer})
      for (const Widths bits : {Widths{1, 1}, {3, 3}, {2, 5}, {8, 4}})
        for (int k = family.least_parameter; k <= family.most_parameter; ++k) {
          const Builtin member{&family, {kind, bits}, k};
          CHECK(builtin(member.name()).sha256() == canonical_sha256(member.table()));
        }
  }
  for (const char* wrong : {"drum:u8", "drum:8:4", "drum:u8:2", "drum:u17:4", "drum:u8:4:4"})
    CHECK_THROWS_WITH_AS(builtin(wrong), doctest::Contains("K = 3..8 (16 past 8x8), such as"),
                         InputError);
  CHECK_THROWS_WITH_AS(builtin("drum"), doctest::Contains("did you mean 'drum:u8:4'?"), InputError);
}

TEST_CASE("L-Mul adds its offset, and its two forms part only after a carry") {
  const std::pair<int, double> offsets[] = {{1, 0.5}, {3, 0.125}, {4, 0.125}, {7, 0.0625}};
  for (const auto& [bits, offset] : offsets)
    for (const char* family : {"lmul:", "lmul_adder:"}) {
      const Multiplier lmul = builtin(family + std::to_string(bits));
      CHECK(entry_value(lmul.format(), lmul.entry(0, 0)) == 1 + offset);
    }
  const TableFormat format = builtin("lmul:7").format();
  CHECK(entry_value(format, builtin("lmul:7").entry(96, 64)) == 1 + 0.75 + 0.5 + 0.0625);
  CHECK(entry_value(format, builtin("lmul_adder:7").entry(96, 64)) == 2 * (0.75 + 0.5 + 0.0625));
  CHECK(builtin("lmul_adder:7").entry(127, 127) == 255);
}

TEST_CASE("mantissa metrics are against the exact product of the short operands") {
  const Metrics mitchell = measure(builtin("mitchell:7")), mbm = measure(builtin("mbm:7"));
  CHECK(within(mitchell.mre_percent, 3.849, 0.0005));
  CHECK(within(mitchell.bias_percent, -3.849, 0.0005));
  CHECK(within(mitchell.wcre_percent, 11.11, 0.005));
  CHECK(mitchell.worst_relative.exact == 1.5 * 1.5);
  CHECK(within(mbm.mre_percent, 2.693, 0.0005));
  CHECK(within(mbm.bias_percent, 0.447, 0.0005));
  CHECK(mbm.wcre_percent == 9.375);
}

TEST_CASE("integer metrics, on a table small enough to check in the head") {
  Table table = builtin("exact:u2").require_table();
  table.entries[table.format.index_of(3, 3)] = 7;
  table.entries[table.format.index_of(0, 2)] = 1;
  const Metrics m = measure(Multiplier(table));
  CHECK(m.mae == 3.0 / 16);
  CHECK(m.mse == 5.0 / 16);
  CHECK(m.mean_error == -1.0 / 16);
  CHECK(m.ep_percent == 12.5);
  CHECK(m.nmed == 3.0 / 16 / 9);
  CHECK(within(m.bias_percent, -200.0 / 9 / 9, 1e-12));
  CHECK(m.worst.product == 7);
  CHECK_FALSE(m.symmetric);
  CHECK(m.nonzero_with_zero_first == 1);
  CHECK(m.nonzero_with_zero_second == 0);

  const ErrorGrid grid = error_grid(Multiplier(table), 3);
  CHECK(grid.mean == std::vector<double>{0, 0.25, 0, -0.5});
  CHECK(grid.mean_size == std::vector<double>{0, 0.25, 0, 0.5});
}

}  // namespace
}  // namespace approxnn
