// The layers that take vectors, and most of them images too.
#pragma once

#include "layers/initializer.hpp"

namespace approxnn {

std::unique_ptr<Layer> make_dense(const LayerSite& site, int64_t units, WeightSettings weights);

// A layer of one input that has nothing to save. `output` is a sample's shape.
std::unique_ptr<Layer> make_unary(const Shape& output,
                                  std::function<Variable(const Variable&)> function);

std::unique_ptr<Layer> make_dropout(const LayerSite& site, float rate);

// Normalises each channel of an image, or each feature of a vector.
std::unique_ptr<Layer> make_batch_norm(const LayerSite& site, double momentum, float epsilon);

// The sum of its inputs, from the first to the last.
std::unique_ptr<Layer> make_add(const LayerSite& site);

// Its inputs' channels or features, one after another.
std::unique_ptr<Layer> make_concat(const LayerSite& site);

}  // namespace approxnn
