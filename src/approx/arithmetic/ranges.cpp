#include "approx/arithmetic/ranges.hpp"

#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

void track_range(const Tensor& range, const Tensor& x, float rate) {
  require_same_device("quantisation", range, x);
  range.backend().run(
      primitive::TrackRange{primitive::flat(1), rate, range_of(x).data(), range.data()});
}

Tensor extremes_of(const Tensor& values, bool finite_only) {
  Backend& backend = values.backend();
  if (values.size() == 0) return Tensor::filled(backend, {2}, 0);
  Tensor found = packed_floats("quantisation", values.viewed_as(in_memory_order(values.view())));
  int64_t count = found.size(), highs = 0;
  do {
    const int64_t cells = (count + primitive::Extremes::kFanIn - 1) / primitive::Extremes::kFanIn;
    const Tensor fewer(backend, {2 * cells});
    backend.run(primitive::Extremes{primitive::flat(cells), count, found.data(),
                                    found.data() + highs, fewer.data(), finite_only});
    found = fewer;
    count = highs = cells;
  } while (count > 1);
  return found;
}

}  // namespace

Tensor range_of(const Tensor& values) { return extremes_of(values, false); }
Tensor finite_range_of(const Tensor& values) { return extremes_of(values, true); }

Tensor empty_range(Backend& backend) {
  constexpr float kEnds[] = {INFINITY, -INFINITY};
  return Tensor::from_host(backend, kEnds, {2});
}

bool is_empty_range(const Tensor& range) { return range.to_host()[0] == INFINITY; }

void follow_range(const Tensor& range, const Tensor& x) { track_range(range, x, 0.1F); }
void widen_range(const Tensor& range, const Tensor& x) { track_range(range, x, 0); }

}  // namespace approxnn
