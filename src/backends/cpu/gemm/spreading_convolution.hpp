// Feeds the kernel of spreading_kernel.hpp.
#pragma once

#include <vector>

#include "backends/cpu/kernels/spreading_kernel.hpp"
#include "backends/cpu/workspace.hpp"
#include "core/image_product.hpp"

namespace approxnn::cpu {

class SpreadingConvolution {
 public:
  SpreadingConvolution(const CircuitView& table, Workspace& workspace);

  // Rough cycles for one thread, if half of the pixels are zero. Infinite if it can't be done.
  double cost(const ImageProductShape& shape) const;
  // How many images repay writing the rows, while their sums stay in the shared cache.
  int64_t images_per_call(const ImageProductShape& shape) const;
  // Leaves the totals to the caller.
  void convolve(const ImageProduct& product) const;

 private:
  class Call;

  int64_t image_parts(const ImageProductShape& shape) const;

  Workspace& workspace_;
  const SpreadingKernel& kernel_;
  int bits_, codes_;                   // the latter in whole runs
  std::vector<int32_t> by_weight_;     // [weight][code], and then a line of zeros
  std::vector<int32_t> least_, most_;  // of each weight's products
  bool may_be_narrow_;
};

}  // namespace approxnn::cpu
