#include "core/factors.hpp"

#include <doctest/doctest.h>

#include <functional>
#include <random>

namespace approxnn::test {
namespace {

using Entry = std::function<int(int, int)>;

// The rank, or -1 without factors. Checks both forms of the factors against the table.
int checked_rank(int bits, const Entry& entry) {
  std::vector<int32_t> entries(1 << 2 * bits);
  for (int i = 0; i < std::ssize(entries); ++i) entries[i] = entry(i >> bits, i % (1 << bits));
  const auto factors = factor_table({CircuitKind::integer_table, bits, entries.data()});
  if (!factors) return -1;
  const TableFactors bytes = factors->in_bytes();
  for (const FactorTerm& term : bytes.terms)
    for (const Factor& factor : term.factors) CHECK(factor.fits_a_byte());
  int wrong = 0;
  for (const TableFactors* form : {&*factors, &bytes})
    for (int i = 0; i < std::ssize(entries); ++i) {
      uint32_t sum = form->constant;
      for (const auto& [scale, pair] : form->terms) {
        const uint32_t u = pair[0].values[i >> bits], v = pair[1].values[i % (1 << bits)];
        sum += scale * u * v + pair[0].alone * u + pair[1].alone * v;
      }
      wrong += sum != static_cast<uint32_t>(entries[i]) ? 1 : 0;
    }
  CHECK(wrong == 0);
  return factors->rank();
}

TEST_CASE("terms of one operand, a constant, scales and offsets add nothing to the rank") {
  CHECK(checked_rank(8, [](int a, int b) { return a * b; }) == 1);
  CHECK(checked_rank(8, [](int a, int b) { return int8_t(a) * int8_t(b); }) == 1);
  CHECK(checked_rank(8, [](int a, int b) { return -21 * a * int8_t(b) + a * a * a - b + 9; }) == 1);
  CHECK(checked_rank(3, [](int a, int b) { return a + 1000 * b; }) == 0);
  CHECK(checked_rank(1, [](int, int) { return 0; }) == 0);
}

TEST_CASE("a factor wider than a byte takes two terms") {
  CHECK(checked_rank(9, [](int a, int b) { return a * (b & 255); }) == 2);
  CHECK(checked_rank(9, [](int a, int b) { return a * b; }) == 4);
}

TEST_CASE("dropping K columns of partial products leaves K + 1 terms") {
  for (const int dropped : {1, 2, 4, 6}) {
    const auto product = [&](int a, int b) {
      int sum = 0;
      for (int row = 0; row < 8; ++row) sum += (a >> row & 1) * (b << row >> dropped << dropped);
      return sum;
    };
    CHECK(checked_rank(8, product) == dropped + 1);
  }
}

TEST_CASE("random factors are found again") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (const int rank : {1, 2, 3, 7, 16}) {
    std::vector<int> values(2 * 64 * rank);
    for (int& value : values) value = static_cast<int>(random() % 41) - 20;
    const auto product = [&](int a, int b) {
      int sum = 0;
      for (int r = 0; r < rank; ++r) sum += values[128 * r + a] * values[128 * r + 64 + b];
      return sum;
    };
    CHECK(checked_rank(6, product) == rank);
  }
}

TEST_CASE("one odd entry takes a term of its own") {
  CHECK(checked_rank(8, [](int a, int b) { return a * b + (a == 255 && b == 254 ? 1 : 0); }) == 2);
}

TEST_CASE("a table with no short sum has no factors, however large its entries") {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): a failure must repeat
  for (const int dropped : {0, 16, 31})
    CHECK(checked_rank(8, [&](int, int) { return static_cast<int>(random() >> dropped); }) == -1);
  CHECK(checked_rank(4, [&](int, int) { return static_cast<int>(random()); }) == -1);
}

}  // namespace
}  // namespace approxnn::test
