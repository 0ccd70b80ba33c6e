#include "backends/devices.hpp"

#include <charconv>
#include <optional>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/cuda/cuda_backend.hpp"
#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

const cpu::InstructionSet* instruction_set_named(const std::string& name) {
  for (const cpu::InstructionSet* set : cpu::usable_instruction_sets())
    if (name == set->device || name == "cpu" || name == "auto") return set;
  return nullptr;
}

Device cpu_device(const std::string& name, const char* needs) {
  const cpu::InstructionSet* set = instruction_set_named(name);
  if (set == nullptr) return {name, false, fmt::format("this processor lacks {}", needs)};
  const bool lacks_vbmi =
      set->vector_bits == 512 && set->integers->look_up->form != cpu::TableForm::byte_planes;
  return {name, true,
          fmt::format("the {} kernel{}", set->kernels[0].name,
                      lacks_vbmi ? "; the faster ones need VBMI, which this processor lacks" : "")};
}

// N of "cuda:N", and 0 for "cuda".
std::optional<int> cuda_index(const std::string& name) {
  if (name == "cuda") return 0;
  if (!name.starts_with("cuda:")) return std::nullopt;
  int index = 0;
  const char* end = name.data() + name.size();
  const auto [stop, error] = std::from_chars(name.data() + name.find(':') + 1, end, index);
  return error == std::errc() && stop == end ? std::optional(index) : std::nullopt;
}

}  // namespace

std::vector<Device> list_devices() {
  std::vector<Device> devices = {cpu_device("cpu:avx512", "AVX-512"),
                                 cpu_device("cpu:avx2", "AVX2 with FMA"),
                                 cpu_device("cpu:neon", "Arm's NEON"),
                                 cpu_device("cpu:portable", ""),
                                 {"reference", true, "the rules in plain loops, on one thread"}};
  int index = 0;
  for (const CudaDevice& gpu : list_cuda_devices()) {
    const bool available = gpu.problem.empty();
    devices.push_back({gpu.model.empty() ? "cuda" : fmt::format("cuda:{}", index), available,
                       available ? gpu.model : gpu.problem});
    ++index;
  }
  return devices;
}

std::unique_ptr<Backend> open_device(const std::string& name, int threads) {
  if (threads < 0 || threads > kMaxThreads)
    reject("{} threads were asked for; use 1 to {}, or 0 for one a core", threads, kMaxThreads);
  const std::string wanted = lower_case(name);
  if (wanted == "reference") return make_reference_backend();
  if (const cpu::InstructionSet* set = instruction_set_named(wanted))
    return cpu::make_cpu_backend(*set, threads);
  if (const std::optional<int> index = cuda_index(wanted)) return make_cuda_backend(*index);

  std::vector<std::string> available = {"auto", "cpu"};
  const std::vector<Device> devices = list_devices();
  for (const Device& device : devices)
    if (device.available) available.push_back(device.name);
  for (const Device& device : devices)
    if (device.name == wanted)
      reject("device {} is not available: {}; use one of: {}", wanted, device.detail,
             join(available));
  reject("unknown device {}; {}", in_quotes(name), suggest(name, available));
}

std::vector<std::unique_ptr<Backend>> open_variants(const std::string& name, int threads) {
  std::vector<std::unique_ptr<Backend>> variants;
  variants.push_back(open_device(name, threads));
  if (const std::optional<int> index = cuda_index(lower_case(name)))
    variants.push_back(make_cuda_backend(*index, CudaTile::large));
  return variants;
}

}  // namespace approxnn
