#include <nanobind/stl/string.h>
#include <unistd.h>

#include "api/job.hpp"
#include "approxnn/error.hpp"
#include "backends/cpu/cpu_backend.hpp"
#include "backends/cuda/cuda_backend.hpp"
#include "backends/devices.hpp"
#include "binding.hpp"

namespace approxnn::python {
namespace {

// A message may quote a file that is not UTF-8.
nb::object text_of(const std::string& message) {
  return bytes_of(message).attr("decode")("utf-8", "backslashreplace");
}

nb::object from_errors(const char* name) {
  return nb::module_::import_("approxnn._errors").attr(name);
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  const auto raise = [](const char* type, const Error& error) {
    PyErr_SetObject(from_errors(type).ptr(), text_of(error.what()).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const DivergedError& error) {
    raise("DivergedError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

// Never freed: CUDA may be gone at exit, and a forked child has none of its parent's threads.
std::vector<std::unique_ptr<api::Engine>>& idle_engines(const Place& place) {
  static auto& engines =
      *new std::map<std::pair<pid_t, Place>, std::vector<std::unique_ptr<api::Engine>>>;
  return engines[{getpid(), place}];
}

// NOLINTBEGIN(performance-no-int-to-ptr): Python knows addresses as numbers

// From PyTorch's caching allocator. The back end asks, and lets go, without the GIL.
std::shared_ptr<void> borrow_from_torch(size_t bytes, int device, uintptr_t stream) {
  const nb::gil_scoped_acquire gil;
  const nb::object address =
      nb::module_::import_("torch.cuda").attr("caching_allocator_alloc")(bytes, device, stream);
  return {reinterpret_cast<void*>(nb::cast<uintptr_t>(address)), [](void* block) {
            const nb::gil_scoped_acquire held;
            try {
              nb::module_::import_("torch.cuda")
                  .attr("caching_allocator_delete")(reinterpret_cast<uintptr_t>(block));
            } catch (nb::python_error& error) {
              error.discard_as_unraisable("approxnn, returning GPU memory");
            }
          }};
}

std::unique_ptr<Backend> open(const Place& place) {
  if (place.stream) {
    const int device = std::stoi(place.device.substr(place.device.find(':') + 1));
    const auto allocate = [device, stream = *place.stream](size_t bytes) {
      return borrow_from_torch(std::max<size_t>(bytes, 1), device, stream);
    };
    return make_cuda_backend(device, CudaTile::fastest,
                             CudaHost{reinterpret_cast<void*>(*place.stream), allocate});
  }
  if (place.openmp == 0) return open_device(place.device, place.threads);
  return cpu::make_cpu_backend(*cpu::usable_instruction_sets().front(), place.threads,
                               reinterpret_cast<cpu::OpenMpEntry>(place.openmp));
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

Array lent(const HostArray& array) {
  const std::pair<nb::dlpack::dtype, Scalar> types[] = {{nb::dtype<float>(), Scalar::float32},
                                                        {nb::dtype<uint8_t>(), Scalar::uint8},
                                                        {nb::dtype<int32_t>(), Scalar::int32},
                                                        {nb::dtype<int64_t>(), Scalar::int64},
                                                        {nb::dtype<double>(), Scalar::float64}};
  for (const auto& [dtype, scalar] : types)
    if (array.dtype() == dtype)
      return api::lent_array(array.data(), scalar,
                             {array.shape_ptr(), array.shape_ptr() + array.ndim()});
  throw nb::type_error("an array must be float32, float64, uint8, int32 or int64");
}

nb::object to_numpy(Array array) {
  auto* kept = new Array(std::move(array));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Array*>(held); });
  const std::vector<size_t> shape(kept->shape.begin(), kept->shape.end());
  return nb::ndarray<nb::numpy>(kept->bytes.data(), shape.size(), shape.data(), owner, nullptr,
                                kept->type == Scalar::int32    ? nb::dtype<int32_t>()
                                : kept->type == Scalar::uint32 ? nb::dtype<uint32_t>()
                                : kept->type == Scalar::int64  ? nb::dtype<int64_t>()
                                                               : nb::dtype<float>())
      .cast();
}

void warn(const std::string& message) {
  const nb::gil_scoped_acquire gil;
  from_errors("warn")(text_of(message));
}

void Interrupts::operator()() {
  // A busy Python thread hands over the GIL only every 5 ms, so looking must be rare.
  constexpr std::chrono::milliseconds kBetweenLooks{50};
  if (std::chrono::steady_clock::now() - last_look_ < kBetweenLooks) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  last_look_ = std::chrono::steady_clock::now();
}

Lease::Lease(const Place& place) : idle_(idle_engines(place)) {
  if (idle_.empty()) idle_.push_back(std::make_unique<api::Engine>(open(place)));
  engine_ = std::move(idle_.back());
  idle_.pop_back();
}

}  // namespace approxnn::python

NB_MODULE(_native, module) {
  using namespace approxnn::python;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("VERSION") = APPROXNN_VERSION;
  module.def("devices", [] {
    nb::list names;
    for (const approxnn::Device& device : approxnn::list_devices())
      if (device.available) names.append(device.name);
    return names;
  });
  bind_multipliers(module);
  bind_products(module);
  bind_jobs(module);
  bind_external(module);
}
