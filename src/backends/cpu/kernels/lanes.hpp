// For a kernel that is compiled once for each width of vector: the 32-bit lanes of this build.
#pragma once

#ifndef APPROXNN_LANES
#define APPROXNN_LANES 4
#endif

namespace approxnn::cpu {

constexpr int kVectorLanes = APPROXNN_LANES;

}  // namespace approxnn::cpu
