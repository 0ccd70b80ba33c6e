#pragma once

#include <cuda.h>

#include <new>

namespace approxnn::gpu {

// Makes a GPU the calling thread's current one, and then puts back what the thread had, even none.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  // For destructors, which can only warn.
  DeviceScope(int device, std::nothrow_t) noexcept;
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  CUcontext callers_;
};

}  // namespace approxnn::gpu
