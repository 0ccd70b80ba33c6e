#pragma once

#include <array>
#include <string>
#include <vector>

#include "approx/multiplier.hpp"

namespace approxnn {

// Where two circuits of one format differ.
struct Difference {
  struct Entry {
    int first, second;
    int64_t left, right;
  };
  int64_t count = 0, compared = 0;
  bool sampled = false;  // no table could hold all the pairs
  // By the halves of the operands' ranges: low and low, low and high, high and low, high and high.
  std::array<int64_t, 4> by_quadrant{};
  std::vector<Entry> examples;  // the first few
  Entry largest{};
  // "single entry", "transpose", "signed order", "row", "column", "quadrant" or "scattered".
  std::string pattern = "none";
  std::string explanation;  // the pattern, as a sentence
};

Difference compare(const Multiplier& left, const Multiplier& right);

// "first < 0 and second >= 0"
std::string describe_quadrant(const TableFormat& format, int quadrant);

}  // namespace approxnn
