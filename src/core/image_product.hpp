// A convolution that a kernel takes straight from the images. As a matrix product it would pack
// each pixel once for each offset of the window.
#pragma once

#include "core/primitives/windows.hpp"
#include "core/view.hpp"

namespace approxnn {

struct ImageProductShape {
  primitive::WindowGeometry geometry;
  int64_t images, channels, filters, groups;

  // Each channel has one filter of its own.
  bool is_depthwise() const { return groups > 1 && groups == channels && groups == filters; }
};

// All of it is in device memory. Pixels are the circuit's first operands.
struct ImageProduct : ImageProductShape {
  const float* planes;   // [image][channel][pixel]
  const float* padding;  // the one operand that surrounds them
  const float* weights;  // [filter][channel in its group][offset]
  View sums;             // [image and position, filter]; one stride is 1, with groups the first
  double* totals;        // [group][image][position], of the pixels under each window, or null
};

// One of a convolution's two gradients. It is written to `weights` or to `x`, and reads the other.
struct ImageGradient : ImageProductShape {
  bool by_weights;
  View x, dy;  // [image, channel or filter, row, column]
  float* weights;
  const float* padding;  // the value around x, or null for 0
};

}  // namespace approxnn
