// Random tensors, the same on every device.
#pragma once

#include <vector>

#include "core/rules/philox.hpp"
#include "core/tensor.hpp"

namespace approxnn {

enum class Purpose : uint8_t {
  weights = 1,
  shuffle,
  dropout,
  validation_split,
  generated_data,
  augmentation,
  rounding
};

// A stream of its own for each use of one seed. `part` (a layer) is below 2^16, and `round` (an
// epoch or a step) below 2^40.
constexpr rules::RandomStream random_stream(uint64_t seed, Purpose purpose, uint64_t part = 0,
                                            uint64_t round = 0) {
  return {seed, static_cast<uint64_t>(purpose) << 56 | part << 40 | round};
}

// Ranges include `low` and exclude `high`.
Tensor uniform(Backend& backend, const Shape& shape, const rules::RandomStream& random, float low,
               float high);
Tensor uniform_integers(Backend& backend, const Shape& shape, const rules::RandomStream& random,
                        int32_t low, int32_t high);
Tensor normal(Backend& backend, const Shape& shape, const rules::RandomStream& random, float mean,
              float deviation);
// Values two or more deviations from the mean are drawn again.
Tensor truncated_normal(Backend& backend, const Shape& shape, const rules::RandomStream& random,
                        float mean, float deviation);

// Fisher and Yates's shuffle, on the host.
void shuffle(std::vector<int32_t>& values, const rules::RandomStream& random);

}  // namespace approxnn
