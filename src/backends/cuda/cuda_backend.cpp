#include "backends/cuda/cuda_backend.hpp"

#include <map>
#include <optional>

#include "backends/cuda/blas.hpp"
#include "backends/cuda/device_scope.hpp"
#include "backends/cuda/factored_product.hpp"
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/stream.hpp"
#include "backends/cuda/wide_circuits.hpp"
#include "core/memory_pool.hpp"
#include "core/message.hpp"
#include "core/rules/accumulators.hpp"
#include "core/tensor.hpp"

namespace approxnn {
namespace gpu {
namespace {

struct CudaCircuit final : PreparedCircuit {
  Stream& stream;
  Tiling tiling;
  DeviceCircuit on_device;
  std::shared_ptr<void> tables;

  CudaCircuit(Stream& queue, Tiling tiles, const CircuitView& view)
      : stream(queue), tiling(tiles), on_device{view.kind, view.bits} {}

  std::string kernel() const override {
    if (on_device.kind == CircuitKind::integer_table) return "cuda integer";
    if (on_device.kind != CircuitKind::mantissa_table) return "cuda formula";
    return on_device.bits == kByteTableBits ? "cuda table" : "cuda wide table";
  }
  void multiply(const View& first, const View& second, const View& out) const override {
    stream.enqueue(product_launch(on_device, first, second, out, tiling));
  }
};

struct UnitOnDevice final : PreparedCircuit {
  Stream& stream;
  DeviceCircuit circuit;
  std::vector<std::shared_ptr<void>> memory;
  const Summation* summation;

  UnitOnDevice(Backend& backend, Stream& queue, const CircuitView& view)
      : stream(queue), circuit{view.kind, view.bits} {
    const auto uploaded = [&]<class T>(const T* values, size_t count) {
      void* copy = memory.emplace_back(backend.allocate(count * sizeof(T))).get();
      backend.upload(copy, values, count * sizeof(T));
      return static_cast<const T*>(copy);
    };
    if (view.kind == CircuitKind::mantissa_table || view.kind == CircuitKind::integer_table ||
        view.kind == CircuitKind::word_table)
      circuit.table = uploaded(view.entries, 1 << 2 * view.bits);
    Summation unit = *view.summation;
    if (unit.adder != nullptr) unit.adder = uploaded(unit.adder, 1 << 2 * unit.adder_bits);
    summation = uploaded(&unit, 1);
  }

  std::string kernel() const override { return "cuda unit"; }
  void multiply(const View& first, const View& second, const View& out) const override {
    accumulate(first, second, out, {});
  }
  void accumulate(const View& first, const View& second, const View& out,
                  const SumCall& call) const override {
    stream.enqueue(unit_launch(circuit, summation, first, second, out, call));
  }
};

struct BlasCircuit final : PreparedCircuit {
  Backend& backend;
  Stream& stream;
  std::optional<Blas>& blas;  // loaded on first use

  BlasCircuit(Backend& owner, Stream& queue, std::optional<Blas>& library)
      : backend(owner), stream(queue), blas(library) {}

  std::string kernel() const override { return "cuBLAS"; }
  void multiply(const View& first, const View& second, const View& out) const override {
    const Tensor result = Tensor::borrow(backend, out);
    if (first.shape[-1] == 0) return result.copy_from(Tensor::filled(backend, out.shape, 0));
    if (!blas) blas.emplace(stream);
    const auto operand = [this](const View& view) {
      const Tensor tensor = Tensor::borrow(backend, view);
      return Blas::accepts(view) ? tensor : tensor.contiguous();
    };
    const Tensor a = operand(first), b = operand(second);
    if (Blas::accepts(out)) return blas->multiply(a.view(), b.view(), out);
    const Tensor gapless(backend, out.shape);
    blas->multiply(a.view(), b.view(), gapless.view());
    result.copy_from(gapless);
  }
};

// The table widened to `bits`, then its transpose. The added operand bits are ignored, and the
// added result bits are zero.
template <class Entry>
void upload_table(Backend& backend, const CircuitView& table, int bits, CudaCircuit& circuit) {
  const int side = 1 << bits, size = side * side, added = bits - table.bits;
  std::vector<Entry> entries(2 * size);
  for (int first = 0; first < side; ++first)
    for (int second = 0; second < side; ++second)
      entries[first * side + second] = entries[size + second * side + first] =
          table.entries[first >> added << table.bits | second >> added] << added;

  const size_t bytes = entries.size() * sizeof(Entry);
  circuit.tables = backend.allocate(bytes);
  backend.upload(circuit.tables.get(), entries.data(), bytes);
  const auto* start = static_cast<const Entry*>(circuit.tables.get());
  circuit.on_device = {table.kind, bits, start, start + size};
}

int multiprocessors_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "asking about the GPU");
  return properties.multiProcessorCount;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int device, CudaTile tile, const std::optional<CudaHost>& host)
      : device_(device),
        allocate_(host ? host->allocate : nullptr),
        tiling_{tile, multiprocessors_of(device)},
        pool_(
            "GPU", [this](size_t bytes) { return take(bytes); },
            [device](void* block) { give_back(device, block); }, [this] { stream_.synchronize(); }),
        stream_(device, host ? std::optional(host->stream) : std::nullopt) {}

  std::string name() const override { return fmt::format("cuda:{}", device_); }

  // A block may be handed out again while kernels that use it wait: its next user queues behind.
  std::shared_ptr<void> allocate(size_t bytes) override {
    if (!allocate_) return pool_.allocate(bytes);
    const auto [first, last] = borrowed_.equal_range(bytes);
    for (auto block = first; block != last; ++block)
      if (block->second.use_count() == 1) return block->second;
    return borrowed_.emplace(bytes, allocate_(bytes))->second;
  }
  bool shares_host_memory() const override { return false; }

  size_t memory_budget() const override {
    size_t free = 0, total = 0;
    const DeviceScope scope(device_);
    check(cudaMemGetInfo(&free, &total), "asking for free memory");
    return free;
  }

  void upload(void* to_device, const void* from_host, size_t bytes) override {
    stream_.upload(to_device, from_host, bytes);
  }
  void download(void* to_host, const void* from_device, size_t bytes) override {
    stream_.download(to_host, from_device, bytes);
  }
  void synchronize() override { stream_.synchronize(); }
  void end_step() override {
    stream_.flush();
    borrowed_.clear();
  }

  std::shared_ptr<const PreparedCircuit> prepare(const CircuitView& view) override {
    if (view.summation != nullptr) return std::make_shared<UnitOnDevice>(*this, stream_, view);
    if (view.kind == CircuitKind::exact)
      return std::make_shared<BlasCircuit>(*this, stream_, blas_);
    if (view.netlist != nullptr || view.wide_table != nullptr)
      return prepare_wide(view, *this, stream_, tiling_.multiprocessors);
    auto circuit = std::make_shared<CudaCircuit>(stream_, tiling_, view);
    if (view.kind == CircuitKind::integer_table)
      upload_table<int32_t>(*this, view, view.bits, *circuit);
    else if (view.kind == CircuitKind::mantissa_table && view.bits <= kByteTableBits)
      upload_table<uint8_t>(*this, view, kByteTableBits, *circuit);
    else if (view.kind == CircuitKind::mantissa_table)
      upload_table<uint16_t>(*this, view, view.bits, *circuit);
    if (view.kind != CircuitKind::integer_table) return circuit;
    return with_factors(view, circuit, *this, stream_, blas_, tiling_.tile);
  }

  void run(const Primitive& primitive) override {
    if (const auto launch = primitive_launch(primitive)) stream_.enqueue(*launch);
  }

 private:
  void* take(size_t bytes) {
    void* block = nullptr;
    const DeviceScope scope(device_);
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) return nullptr;
    check(status, "allocating memory");
    return block;
  }

  // Static, as a block may outlive the back end.
  static void give_back(int device, void* block) {
    const DeviceScope scope(device, std::nothrow);
    check_release(cudaFree(block));
  }

  int device_;
  decltype(CudaHost::allocate) allocate_;
  // The host's blocks, by size. It may hand them to others only once our kernels are on the stream.
  std::multimap<size_t, std::shared_ptr<void>> borrowed_;
  Tiling tiling_;
  MemoryPool pool_;
  Stream stream_;  // after the pool, so that its work is over before the pool frees anything
  std::optional<Blas> blas_;
};

CudaDevice describe_device(int device) {
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, device);
      status != cudaSuccess)
    return {"", describe(status)};
  const int architecture = 10 * properties.major + properties.minor;
  CudaDevice found{fmt::format("{} (sm_{})", properties.name, architecture), ""};
  if (architecture < APPROXNN_CUDA_OLDEST)
    found.problem = fmt::format("{} is older than sm_{}, the oldest in -Dgpu_architectures",
                                found.model, APPROXNN_CUDA_OLDEST);
  return found;
}

// Listing a GPU doesn't show whether its driver can load our kernels, or whether it is in use in
// exclusive mode. Asking takes a context on it.
std::string problem_with_kernels(int device) try {
  const DeviceScope scope(device);
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, primitive_kernel()), "loading the kernels");
  return "";
} catch (const Error& error) {
  return error.what();
}

std::vector<CudaDevice> describe_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  // The runtime has one status for both.
  if (status == cudaErrorInsufficientDriver)
    return {
        {"", fmt::format("no NVIDIA driver, or one too old for CUDA {}", CUDART_VERSION / 1000)}};
  if (status != cudaSuccess || count == 0)
    return {{"", describe(status != cudaSuccess ? status : cudaErrorNoDevice)}};
  std::vector<CudaDevice> devices(count);
  for (int device = 0; device < count; ++device) devices[device] = describe_device(device);
  return devices;
}

}  // namespace
}  // namespace gpu

std::vector<CudaDevice> list_cuda_devices() {
  std::vector<CudaDevice> devices = gpu::describe_devices();
  for (int index = 0; index < std::ssize(devices); ++index)
    if (devices[index].problem.empty()) devices[index].problem = gpu::problem_with_kernels(index);
  return devices;
}

std::unique_ptr<Backend> make_cuda_backend(int index, CudaTile tile,
                                           const std::optional<CudaHost>& host) {
  std::vector<CudaDevice> devices = gpu::describe_devices();
  const bool is_listed = index >= 0 && index < std::ssize(devices);
  if (is_listed && devices[index].problem.empty())
    devices[index].problem = gpu::problem_with_kernels(index);
  if (const std::string& problem = devices[is_listed ? index : 0].problem; !problem.empty())
    reject("cuda:{} is not available: {}", index, problem);
  if (!is_listed) reject("there is no cuda:{}; the last GPU is cuda:{}", index, devices.size() - 1);
  return std::make_unique<gpu::CudaBackend>(index, tile, host);
}

}  // namespace approxnn
