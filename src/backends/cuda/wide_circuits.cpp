#include "backends/cuda/wide_circuits.hpp"

#include <algorithm>
#include <span>

#include "backends/cuda/kernels.hpp"
#include "core/netlist.hpp"
#include "core/wide_table.hpp"

namespace approxnn::gpu {
namespace {

constexpr int64_t kMostSlotWords = 64 << 20;

class WideCircuit final : public PreparedCircuit {
 public:
  WideCircuit(const CircuitView& view, Backend& backend, Stream& stream, int multiprocessors)
      : backend_(backend), stream_(stream) {
    if (view.kind == CircuitKind::wide_table) {
      lookup_ = view.wide_table->lookup;
      lookup_.entries = uploaded<int32_t>(
          {lookup_.entries, size_t{1} << (lookup_.first.bits + lookup_.second.bits)});
      return;
    }
    const GateProgram program = program_of(*view.netlist);
    program_ = {uploaded<GateInstruction>(program.instructions),
                uploaded<GateRun>(program.runs),
                uploaded<uint16_t>(program.outputs),
                static_cast<int>(program.runs.size()),
                view.netlist->first_bits,
                view.netlist->second_bits,
                static_cast<int>(program.outputs.size()),
                view.netlist->is_signed};
    slots_ = program.slots;
    // More threads would push each other's slots out of the caches.
    most_threads_ =
        std::min<int64_t>(int64_t{multiprocessors} * kBlockThreads, kMostSlotWords / slots_);
  }

  std::string kernel() const override { return slots_ > 0 ? "cuda netlist" : "cuda wide integer"; }

  void multiply(const View& first, const View& second, const View& out) const override {
    if (slots_ == 0) return stream_.enqueue(wide_table_launch(lookup_, first, second, out));
    const int64_t threads = std::min(most_threads_, out.shape.size());
    const std::shared_ptr<void> slots = backend_.allocate(sizeof(uint32_t) * threads * slots_);
    stream_.enqueue(
        netlist_launch(program_, threads, static_cast<uint32_t*>(slots.get()), first, second, out));
  }

 private:
  template <class T>
  const T* uploaded(std::span<const T> values) {
    if (values.empty()) return nullptr;
    void* block = blocks_.emplace_back(backend_.allocate(values.size_bytes())).get();
    backend_.upload(block, values.data(), values.size_bytes());
    return static_cast<const T*>(block);
  }

  Backend& backend_;
  Stream& stream_;
  std::vector<std::shared_ptr<void>> blocks_;
  rules::WideLookup lookup_{};
  DeviceProgram program_{};
  int64_t slots_ = 0, most_threads_ = 0;
};

}  // namespace

std::shared_ptr<const PreparedCircuit> prepare_wide(const CircuitView& view, Backend& backend,
                                                    Stream& stream, int multiprocessors) {
  return std::make_shared<WideCircuit>(view, backend, stream, multiprocessors);
}

}  // namespace approxnn::gpu
