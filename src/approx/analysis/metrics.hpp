// How far a multiplier is from multiplication. An error is the product less the exact product of
// the same operands: whole numbers, significands in [1, 2), or the numbers that a word table's
// codes stand for. An adder's is its result less the exact sum.
#pragma once

#include <string>
#include <vector>

#include "approx/multiplier.hpp"

namespace approxnn {

struct ProductCase {
  double first = 0, second = 0, product = 0, exact = 0;
};

// Named as in EvoApproxLib. Relative errors leave out the pairs whose exact product is zero.
struct Metrics {
  int64_t pairs = 0;
  bool sampled = false;  // there are too many pairs, so an even sample stands for them
  // A word table's results that are infinite or NaN, although the operands are not. They are left
  // out of `pairs` and of all the rest, as are operands that are not finite.
  int64_t not_finite = 0;

  double mae = 0, wce = 0, mse = 0;          // the mean, worst and mean squared size of the error
  double mean_error = 0;                     // with its sign
  double nmed = 0;                           // mae over the largest exact product
  double ep_percent = 0;                     // the share of pairs with any error
  double mre_percent = 0, wcre_percent = 0;  // the mean and worst size of the relative error
  double bias_percent = 0;                   // the mean relative error, with its sign
  ProductCase worst, worst_relative;         // the first pairs that reach wce and wcre

  bool symmetric = false;  // f(a, b) = f(b, a); never so with unlike operands
  // errors_with_zero() on each side.
  int nonzero_with_zero_first = 0, nonzero_with_zero_second = 0;
};

// All zero, and symmetric, for exact. A unit's are those of its multiplier.
Metrics measure(const Multiplier& multiplier);

// These two are parts of it.
bool is_symmetric(const Multiplier& multiplier);
// How many of the results f(0, b), or f(a, 0), are not exact. A mantissa circuit never meets a
// zero.
int errors_with_zero(const Multiplier& multiplier, Operand side);

// Errors averaged over equal blocks of operands, for a heat map. Row 0 holds the lowest first
// operands and column 0 the lowest second operands.
struct ErrorGrid {
  struct Axis {
    int cells = 0;
    double from = 0, to = 0;  // the operands lie in [from, to)
  };
  Axis first, second;
  std::string quantity;                 // "error" for integers, else "relative error (%)"
  std::vector<double> mean, mean_size;  // [first.cells, second.cells]: with and without the sign
};

// With at most `most_cells` on a side. Throws an InputError for exact, which has no operands'
// range.
ErrorGrid error_grid(const Multiplier& multiplier, int most_cells);

// The number that an operand, or an entry, stands for.
double operand_value(const TableFormat& format, int operand, Operand side = Operand::first);
double entry_value(const TableFormat& format, int64_t entry);

}  // namespace approxnn
