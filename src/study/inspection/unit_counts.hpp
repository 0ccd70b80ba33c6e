// How often a unit's numbers leave their formats, and how many products its sums never feel.
#pragma once

#include "approx/multiplier.hpp"
#include "core/backend.hpp"

namespace approxnn {

class OwnedUnit;

class UnitCounts {
 public:
  // Following a sum is slow, so only this share of the outputs is followed, spread evenly.
  UnitCounts(Multiplier multiplier, double share)
      : multiplier_(std::move(multiplier)), share_(share) {}
  // The share that keeps an inspection of that many products to a few seconds.
  static double share_for(double all_products) {
    return all_products > 0x1p27 ? 0x1p27 / all_products : 1;
  }

  // Matrix number `matrix` of a product, in host memory.
  void add_sums(const OwnedUnit& unit, const View& first, const View& second, int64_t matrix,
                const SumCall& call);
  // If it is one that rounds operands, and has just run on `device`.
  void add_operands(Backend& device, const Primitive& primitive);

  // Finite operands that lay past their format's largest number, or were not zero and became so.
  int64_t operands = 0, operand_overflows = 0, operand_underflows = 0;
  // The same for the products that were followed, and their sums. A product is lost if it is not
  // zero, and yet leaves the total as it was, or a tensor core cuts all of it away.
  int64_t products = 0, overflows = 0, underflows = 0, lost = 0;

 private:
  Multiplier multiplier_;
  double share_, phase_ = 0;
};

}  // namespace approxnn
