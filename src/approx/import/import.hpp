// Makes a table from a user's circuit or dump. This folder is the only place that runs their code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "approx/table_file.hpp"

namespace approxnn {

// Where signed operands lie along a table's side: 0, 1, ..., -1, or from the most negative up.
enum class Order : uint8_t { twos, offset };

Order parse_order(const std::string& word, const std::string& where);

// What is known of how to read a run of numbers as a table.
struct Reading {
  std::optional<TableKind> kind;
  std::optional<Widths> bits;
  std::optional<Order> order;
  std::optional<int> radix;
  std::optional<WordFormats> words;
};

// One field for each flag of `lut import`.
struct ImportRequest {
  std::vector<std::string> files;
  Reading reading;
  std::string function, top, first, second, result, clock, reset, simulator;
  std::vector<std::string> includes, defines, parameters, ties;
  std::optional<int> shift;
  std::optional<double> time_limit;
  bool swap = false, significand = false, clamp = false, sign_magnitude = false;
  Costs costs;
  Warn warn;
  Warn inform;  // hears what was worked out for want of a flag
};

// The table's name is left for the caller to give.
Table import_table(ImportRequest request);

}  // namespace approxnn
