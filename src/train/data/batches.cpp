#include "train/data/batches.hpp"

#include "core/primitives/primitives.hpp"

#include <numeric>
#include <utility>

namespace approxnn {
namespace {

DType device_type(const Array& array) {
  return array.type == Scalar::uint8   ? DType::uint8
         : array.type == Scalar::int32 ? DType::int32
                                       : DType::float32;
}

}  // namespace

std::vector<int32_t> first_indices(int64_t count) {
  std::vector<int32_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

Batches::Batches(Backend& backend, const Samples& samples, const Shape& sample_shape,
                 const Normalize& normalize, const Preprocessing& preprocessing)
    : backend_(&backend),
      samples_(&samples),
      sample_shape_(sample_shape),
      divisor_(divisor_of(samples, normalize)) {
  const auto on_device = [&](const Array& array) {
    return Tensor::sharing_host(backend, array.memory().data(), {array.size()}, device_type(array));
  };
  // Half of what is free is left for the steps themselves.
  if (backend.shares_host_memory() ||
      samples.features.memory().size() + samples.labels.memory().size() <
          backend.memory_budget() / 2) {
    features_ = on_device(samples.features);
    if (samples.labels.size() > 0) labels_ = on_device(samples.labels);
  }
  if (normalize == Normalize::standardize) {
    mean_ = Tensor::from_host(backend, preprocessing.mean.data(), {preprocessing.width});
    deviation_ = Tensor::from_host(backend, preprocessing.deviation.data(), {preprocessing.width});
  }
  if (normalize == Normalize::by_channel) {
    const auto for_each_feature = [&](const std::vector<float>& by_channel) {
      std::vector<float> values;
      for (const float value : by_channel)
        values.insert(values.end(), samples.width() / std::ssize(by_channel), value);
      return Tensor::from_host(backend, values.data(), {std::ssize(values)});
    };
    mean_ = for_each_feature(normalize.mean);
    deviation_ = for_each_feature(normalize.deviation);
  }
  set_order(first_indices(samples.count()));
}

void Batches::set_order(std::vector<int32_t> order) {
  order_ = std::move(order);
  device_order_ = {};
  if (features_.defined())
    device_order_ = Tensor::from_host(*backend_, order_.data(), {size()}, DType::int32);
}

template <class Stored, class Out>
void Batches::gather(const Array& array, const Tensor& resident, int64_t first, Out divisor,
                     const Tensor& out) const {
  using Gather = primitive::GatherRows<Stored, Out>;
  const primitive::Grid grid{out.shape()[0], array.size() / array.shape[0]};
  if (resident.defined())
    return backend_->run(Gather{grid, resident.data<Stored>(),
                                device_order_.data<int32_t>() + first, divisor, out.data<Out>()});
  std::vector<Stored> rows;
  rows.reserve(out.size());
  for (int64_t i = first; i < first + grid.rows; ++i) {
    const auto row = array.values<Stored>().subspan(order_[i] * grid.columns, grid.columns);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  const Tensor staged = Tensor::from_host(*backend_, rows.data(), {out.size()}, device_type(array));
  backend_->run(Gather{grid, staged.data<Stored>(), nullptr, divisor, out.data<Out>()});
}

Batch Batches::at(int64_t first, int64_t count, const Augmentation& augmentation,
                  const rules::RandomStream& random) const {
  const Shape& sample = sample_shape_;
  Batch batch{Tensor(*backend_, sample.rank() == 1
                                    ? Shape{count, sample[0]}
                                    : Shape{count, sample[0], sample[1], sample[2]})};
  const Array &features = samples_->features, &labels = samples_->labels;
  if (features.type == Scalar::uint8)
    gather<uint8_t>(features, features_, first, divisor_, batch.features);
  else
    gather<float>(features, features_, first, divisor_, batch.features);
  if (augmentation.crop_padding > 0 || augmentation.flip) {
    const Tensor whole = std::exchange(batch.features, Tensor(*backend_, batch.features.shape()));
    backend_->run(primitive::CropAndFlip{{count * sample[0] * sample[1], sample[2]},
                                         static_cast<int>(sample[0]),
                                         static_cast<int>(sample[1]),
                                         augmentation.crop_padding,
                                         augmentation.flip,
                                         random,
                                         first,
                                         whole.data(),
                                         batch.features.data()});
  }
  if (mean_.defined())
    backend_->run(primitive::Standardize{
        {count, sample.size()}, mean_.data(), deviation_.data(), batch.features.data()});

  if (labels.size() == 0) return batch;
  if (labels.type == Scalar::int32) {
    batch.labels = Tensor(*backend_, {count}, DType::int32);
    gather<int32_t>(labels, labels_, first, int32_t{1}, batch.labels);
  } else {
    batch.labels = Tensor(*backend_, {count, labels.shape[1]});
    gather<float>(labels, labels_, first, 1.0F, batch.labels);
  }
  return batch;
}

}  // namespace approxnn
