// Depthwise convolution, in which each channel has one filter of its own. As matrix products it
// would pack each pixel once for each offset, and use it only once.
#pragma once

#include "core/primitives/windows.hpp"

namespace approxnn {

// All of it is contiguous device memory. Pixels are the circuit's first operands.
struct DepthwiseProduct {
  primitive::WindowGeometry geometry;
  int64_t images, channels;
  const float* planes;   // [image][channel][pixel]
  const float* padding;  // the one operand that surrounds them
  const float* weights;  // [channel][offset]
  void* sums;            // [channel][image][position], over the offsets in rising order
  double* totals;        // likewise, of the pixels under each window; null if none are wanted
};

class DepthwiseKernel {
 public:
  virtual ~DepthwiseKernel() = default;
  virtual bool takes(const primitive::WindowGeometry& geometry) const = 0;
  // With the bits that the circuit's matrix product would give.
  virtual void convolve(const DepthwiseProduct& product) const = 0;
};

}  // namespace approxnn
