#include "core/tensor.hpp"

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {

Tensor::Tensor(Backend& backend, const Shape& shape, DType type)
    : backend_(&backend), memory_(backend.allocate(shape.size() * size_of(type))) {
  view_ = contiguous_view(memory_.get(), shape, type);
}

Tensor Tensor::filled(Backend& backend, const Shape& shape, float value) {
  Tensor tensor(backend, shape);
  backend.run(primitive::Fill{primitive::flat(tensor.size()), value, tensor.data()});
  return tensor;
}

Tensor Tensor::from_host(Backend& backend, const void* values, const Shape& shape, DType type) {
  Tensor tensor(backend, shape, type);
  backend.upload(tensor.view_.data, values, tensor.bytes());
  return tensor;
}

Tensor Tensor::sharing_host(Backend& backend, const void* values, const Shape& shape, DType type) {
  if (!backend.shares_host_memory()) return from_host(backend, values, shape, type);
  return borrow(backend, contiguous_view(const_cast<void*>(values), shape, type));
}

Tensor Tensor::borrow(Backend& backend, const View& view) {
  Tensor tensor;
  tensor.backend_ = &backend;
  tensor.view_ = view;
  return tensor;
}

Tensor Tensor::viewed_as(const View& view) const {
  Tensor tensor = *this;
  tensor.view_ = view;
  return tensor;
}

Tensor Tensor::contiguous() const {
  if (view_.is_contiguous()) return *this;
  Tensor copy(backend(), shape(), type());
  copy.copy_from(*this);
  return copy;
}

void Tensor::copy_from(const Tensor& source) const {
  require_alike("copy", *this, source);
  if (type() != DType::float32) reject("copy: only float32 tensors can be rearranged");
  if (view_.is_contiguous() && source.view_.is_contiguous())
    return backend_->run(primitive::Copy{primitive::flat(size()), source.data(), data()});
  backend_->run(primitive::strided_copy(source.view_, view_));
}

void Tensor::download(void* to_host) const {
  backend_->download(to_host, contiguous().view_.data, bytes());
}

void require_size_within_limit(const std::string& what, const Shape& shape) {
  double size = 1;  // can't overflow
  for (const int64_t extent : shape) size *= static_cast<double>(extent);
  if (size > static_cast<double>(kMaxTensorSize))
    reject("{} would be {}; the limit is {} elements", what, to_string(shape),
           with_commas(kMaxTensorSize));
}

Tensor packed_floats(const char* op, const Tensor& tensor) {
  if (tensor.type() != DType::float32) reject("{}: the operands must be float32", op);
  return tensor.contiguous();
}

void require_same_device(const char* op, const Tensor& a, const Tensor& b) {
  if (&a.backend() != &b.backend())
    reject("{}: the operands must be on one device object, but are on {} and {}", op,
           a.backend().name(), b.backend().name());
}

void require_alike(const char* op, const Tensor& a, const Tensor& b) {
  require_same_device(op, a, b);
  if (a.shape() != b.shape() || a.type() != b.type())
    reject("{}: the operands must have one shape and type, but are {} and {}", op,
           to_string(a.shape()), to_string(b.shape()));
}

}  // namespace approxnn
