#include "core/random.hpp"

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

Tensor normal_fill(Backend& backend, const Shape& shape, const rules::RandomStream& random,
                   bool truncated, float mean, float deviation) {
  if (!(deviation >= 0)) reject("normal: the deviation must be 0 or more, not {}", deviation);
  Tensor values(backend, shape);
  backend.run(primitive::NormalFill{primitive::flat(shape.size()), random, truncated, mean,
                                    deviation, values.data()});
  return values;
}

}  // namespace

Tensor uniform(Backend& backend, const Shape& shape, const rules::RandomStream& random, float low,
               float high) {
  if (!(low < high) || std::isinf(high - low))
    reject("uniform: needs low < high, a finite distance apart, not {} and {}", low, high);
  Tensor values(backend, shape);
  backend.run(
      primitive::UniformFill{primitive::flat(shape.size()), random, low, high, values.data()});
  return values;
}

Tensor uniform_integers(Backend& backend, const Shape& shape, const rules::RandomStream& random,
                        int32_t low, int32_t high) {
  if (low >= high) reject("uniform_integers: needs low < high, not {} and {}", low, high);
  Tensor values(backend, shape, DType::int32);
  backend.run(primitive::IntegerFill{primitive::flat(shape.size()), random, low, high,
                                     values.data<int32_t>()});
  return values;
}

Tensor normal(Backend& backend, const Shape& shape, const rules::RandomStream& random, float mean,
              float deviation) {
  return normal_fill(backend, shape, random, false, mean, deviation);
}

Tensor truncated_normal(Backend& backend, const Shape& shape, const rules::RandomStream& random,
                        float mean, float deviation) {
  return normal_fill(backend, shape, random, true, mean, deviation);
}

void shuffle(std::vector<int32_t>& values, const rules::RandomStream& random) {
  for (size_t i = 1; i < values.size(); ++i) std::swap(values[i], values[random.below(i, i + 1)]);
}

}  // namespace approxnn
