// The driver's context is what is put back. The runtime says GPU 0 for a thread that has none, and
// cudaSetDevice(0) would then take memory on that GPU, or fail if another process owns it.
#include "backends/cuda/device_scope.hpp"

#include <dlfcn.h>

#include "backends/cuda/status.hpp"

namespace approxnn::gpu {
namespace {

// Not linked, so that the program starts without a driver.
template <class Function>
Function* from_driver(const char* name) {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return driver != nullptr ? reinterpret_cast<Function*>(dlsym(driver, name)) : nullptr;
}

// Both calls fail only while the driver is not running, when no thread has a context.
CUcontext current_context() {
  static const auto get = from_driver<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
  CUcontext context = nullptr;
  return get != nullptr && get(&context) == CUDA_SUCCESS ? context : nullptr;
}

void set_current_context(CUcontext context) {
  static const auto set = from_driver<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
  if (set != nullptr) set(context);
}

}  // namespace

DeviceScope::DeviceScope(int device) : callers_(current_context()) {
  check(cudaSetDevice(device), "selecting the GPU");
}

DeviceScope::DeviceScope(int device, std::nothrow_t) noexcept : callers_(current_context()) {
  check_release(cudaSetDevice(device));
}

DeviceScope::~DeviceScope() { set_current_context(callers_); }

}  // namespace approxnn::gpu
