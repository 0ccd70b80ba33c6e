// What a device must do. A back end owns its threads or stream, its scratch and its memory pool,
// and serves one caller at a time. Work may be queued; it happens in the order given.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "core/circuit.hpp"
#include "core/view.hpp"

namespace approxnn {

struct Primitive;  // core/primitives/primitives.hpp

class Backend {
 public:
  virtual ~Backend() = default;

  // As --device spells it, such as "cpu:avx2".
  virtual std::string name() const = 0;

  // Device memory, aligned to 64 bytes, which goes back to the pool with its last owner.
  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  // True if kernels can read host memory where it is.
  virtual bool shares_host_memory() const = 0;
  // The bytes that data may take: what is free on a GPU, and all of the host's memory.
  virtual size_t memory_budget() const = 0;
  // Both are done with the host's buffer when they return; only `download` waits for the device.
  virtual void upload(void* to_device, const void* from_host, size_t bytes) = 0;
  virtual void download(void* to_host, const void* from_device, size_t bytes) = 0;
  virtual void synchronize() = 0;
  // A hint that the work since the last call will come again with other arguments. Doesn't wait.
  virtual void end_step() {}

  // Copies what it needs of `circuit`. The result must not be used after the back end is gone.
  virtual std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& circuit) = 0;

  // Calls the primitive once for each cell of its grid, in any order.
  virtual void run(const Primitive& primitive) = 0;

  // How many tasks side_by_side works on at once.
  virtual int threads() const { return 1; }
  // Calls task(0) to task(count - 1), in any order. What a task asks of the back end is then done
  // by its own thread, so that its tensors stay in that core's cache.
  virtual void side_by_side(int count, const std::function<void(int)>& task) {
    for (int index = 0; index < count; ++index) task(index);
  }
};

}  // namespace approxnn
