#include "backends/gates/gate_program.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "backends/gates/mapping.hpp"

namespace approxnn {
namespace {

static_assert(kMaxGates + 256 <= UINT16_MAX, "a slot's number has 16 bits");

// How far ahead a run looks for more of its kind. Further gives longer runs, and more live slots.
constexpr size_t kLookAhead = 48;

// A gate, and perhaps the parity of the same inputs.
struct GateStep {
  Gate gate;
  Signal result = 0, parity = 0;
  int operation() const { return gate.truth | (parity != 0 ? kWithParity : 0); }
};

// By signal. Both results of an adder have the same step.
std::vector<GateStep> steps_of(const Netlist& netlist) {
  std::vector<GateStep> steps(netlist.first_gate());
  std::map<std::array<Signal, 3>, Signal> parities;
  const auto sorted = [](std::array<Signal, 3> inputs) {
    std::ranges::sort(inputs);
    return inputs;
  };
  const auto is_parity = [](const Gate& gate) {
    return gate.truth == truth::kSum || gate.truth == truth::kXor;
  };
  for (const Gate& gate : netlist.gates) {
    steps.push_back({gate, static_cast<Signal>(steps.size())});
    if (is_parity(gate)) parities[sorted(gate.inputs)] = steps.back().result;
  }
  for (GateStep& step : steps)
    if (step.result != 0 && !is_parity(step.gate))
      if (const auto twin = parities.extract(sorted(step.gate.inputs))) {
        step.parity = twin.mapped();
        steps[step.parity] = step;
      }
  return steps;
}

// Each output in turn, with what it needs just before it, so that few wires are alive at once.
std::deque<GateStep> depth_first(const Netlist& netlist) {
  const std::vector<GateStep> steps = steps_of(netlist);
  std::vector<bool> done(steps.size());
  std::fill_n(done.begin(), netlist.first_gate(), true);
  std::deque<GateStep> order;
  for (Bus open(netlist.outputs.rbegin(), netlist.outputs.rend()); !open.empty();) {
    const GateStep& step = steps[open.back()];
    const auto* missing =
        std::ranges::find_if(step.gate.inputs, [&](Signal input) { return !done[input]; });
    if (missing != step.gate.inputs.end()) {
      open.push_back(*missing);
      continue;
    }
    if (!done[step.result]) order.push_back(step);
    done[step.result] = done[step.parity] = true;
    open.pop_back();
  }
  return order;
}

// Gives each wire a slot from when it is made until its last reader has run.
class SlotAllocator {
 public:
  SlotAllocator(const Netlist& netlist, const std::deque<GateStep>& steps)
      : slots_(netlist.first_gate() + netlist.gates.size(), -1),
        readers_(slots_.size()),
        count_(netlist.first_gate()) {
    for (int signal = 0; signal < count_; ++signal) slots_[signal] = signal;
    readers_[0] = readers_[1] = 1;
    for (const Signal output : netlist.outputs) ++readers_[output];
    for (const GateStep& step : steps)
      for (const Signal input : step.gate.inputs) ++readers_[input];
  }

  int count() const { return count_; }
  bool is_made(Signal signal) const { return slots_[signal] >= 0; }

  uint16_t read(Signal signal) {
    if (--readers_[signal] == 0) free_.push_back(slots_[signal]);
    return slots_[signal];
  }

  uint16_t make(Signal signal) {
    if (free_.empty()) free_.push_back(count_++);
    slots_[signal] = free_.back();
    free_.pop_back();
    return slots_[signal];
  }

 private:
  std::vector<int> slots_, readers_, free_;
  int count_;
};

}  // namespace

GateProgram program_of(const Netlist& netlist) {
  const Netlist mapped = simplified(netlist);
  std::deque<GateStep> waiting = depth_first(mapped);
  SlotAllocator slots(mapped, waiting);
  GateProgram program;
  while (!waiting.empty()) {
    GateRun& run = program.runs.emplace_back(GateRun{waiting.front().operation(), 0});
    for (size_t i = 0; i < std::min(kLookAhead, waiting.size());) {
      const auto [gate, result, parity] = waiting[i];
      if (waiting[i].operation() != run.operation ||
          !std::ranges::all_of(gate.inputs, [&](Signal input) { return slots.is_made(input); })) {
        ++i;
        continue;
      }
      program.instructions.push_back({slots.read(gate.inputs[0]), slots.read(gate.inputs[1]),
                                      slots.read(gate.inputs[2]), slots.make(result),
                                      parity != 0 ? slots.make(parity) : uint16_t{0}});
      ++run.count;
      waiting.erase(waiting.begin() + static_cast<int>(i));
    }
  }
  for (const Signal output : mapped.outputs) program.outputs.push_back(slots.read(output));
  program.slots = slots.count();
  return program;
}

}  // namespace approxnn
