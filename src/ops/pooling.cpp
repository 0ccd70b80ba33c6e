#include "ops/pooling.hpp"

#include "core/primitives/primitives.hpp"
#include "ops/rearrange.hpp"

namespace approxnn {
namespace {

Variable pool(const char* name, const Variable& x, const Window& window, bool takes_largest) {
  const primitive::WindowGeometry geometry = geometry_of(name, window, x.shape());
  Backend& backend = x.value().backend();
  const int64_t planes = x.shape()[0] * x.shape()[1];
  const Tensor y(backend,
                 {x.shape()[0], x.shape()[1], geometry.down.positions, geometry.across.positions});
  const Tensor winners = takes_largest ? Tensor(backend, y.shape(), DType::int32) : Tensor();
  backend.run(primitive::Pool{{planes, geometry.positions()},
                              geometry,
                              packed_floats(name, x.value()).data(),
                              y.data(),
                              winners.data<int32_t>()});
  return Variable::record(y, {x}, [=, &backend](const Tensor& dy) {
    const Tensor dx(backend, x.shape());
    const primitive::Grid grid{planes, geometry.pixels()};
    if (takes_largest)
      backend.run(primitive::Fold<primitive::FromMaxima>{
          grid, geometry, {dy.data(), winners.data<int32_t>()}, dx.data()});
    else
      backend.run(primitive::Fold<primitive::FromMeans>{grid, geometry, {dy.data()}, dx.data()});
    x.add_gradient(dx);
  });
}

}  // namespace

Variable max_pool2d(const Variable& x, const Window& window) {
  return pool("max_pool2d", padded(x, window.padding, -INFINITY), {window.kernel, window.stride},
              true);
}

Variable avg_pool2d(const Variable& x, const Window& window) {
  return pool("avg_pool2d", padded(x, window.padding, 0), {window.kernel, window.stride}, false);
}

}  // namespace approxnn
