#include <algorithm>

#include "core/primitives/primitives.hpp"

namespace approxnn::primitive {

StridedCopy strided_copy(const View& in, const View& out) {
  struct Axis {
    int64_t extent = 1, in = 0, out = 0;
  };
  std::array<Axis, kMaxRank> given, axes;
  for (int axis = 0; axis < in.shape.rank(); ++axis)
    if (in.shape[axis] != 1) given[axis] = {in.shape[axis], in.stride(axis), out.stride(axis)};
  std::ranges::sort(given, {}, &Axis::out);

  int count = 0;  // of `axes`, which start at the innermost
  for (const Axis& axis : given) {
    if (axis.extent == 1) continue;
    Axis& inner = axes[std::max(count - 1, 0)];
    if (count > 0 && axis.in == inner.in * inner.extent && axis.out == inner.out * inner.extent)
      inner.extent *= axis.extent;
    else
      axes[count++] = axis;
  }
  for (int axis = 2; axis < count; ++axis)
    if (axes[axis].in == 1) std::swap(axes[axis], axes[1]);

  const auto [d, c, b, a] = axes;
  return {{a.extent * b.extent * c.extent, d.extent},
          in.as<float>(),
          out.as<float>(),
          {a.extent, b.extent, c.extent, d.extent},
          {a.in, b.in, c.in, d.in},
          {a.out, b.out, c.out, d.out}};
}

}  // namespace approxnn::primitive
