#pragma once

#include <vector>

#include "core/rules/philox.hpp"
#include "core/tensor.hpp"
#include "train/data/preprocessing.hpp"

namespace approxnn {

struct Batch {
  Tensor features;  // float32 [count, ...sample shape], normalised
  Tensor labels;    // as Samples holds them; undefined if it has none
};

// Hands out batches on a device. The samples stay there if they fit, and are streamed if not. They
// must outlive this.
class Batches {
 public:
  Batches(Backend& backend, const Samples& samples, const Shape& sample_shape,
          const Normalize& normalize, const Preprocessing& preprocessing);

  // Which samples, and in what order; at first all, as they lie.
  void set_order(std::vector<int32_t> order);
  int64_t size() const { return std::ssize(order_); }
  const Samples& samples() const { return *samples_; }
  int32_t sample_at(int64_t position) const { return order_[position]; }

  // Positions `first` to `first + count` of the order.
  Batch at(int64_t first, int64_t count) const { return at(first, count, {}, {}); }
  // An image's changes depend only on `random` and its position, however the batches are cut.
  Batch at(int64_t first, int64_t count, const Augmentation& augmentation,
           const rules::RandomStream& random) const;

 private:
  template <class Stored, class Out>
  void gather(const Array& array, const Tensor& resident, int64_t first, Out divisor,
              const Tensor& out) const;

  Backend* backend_;
  const Samples* samples_;
  Shape sample_shape_;
  float divisor_;
  std::vector<int32_t> order_;
  Tensor features_, labels_, device_order_;  // undefined when streaming
  Tensor mean_, deviation_;
};

// 0, 1, ..., count - 1
std::vector<int32_t> first_indices(int64_t count);

}  // namespace approxnn
