#include "backends/gates/gate_program.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "backends/gates/mapping.hpp"

namespace approxnn {
namespace {

static_assert(kMaxGates + 256 <= UINT16_MAX, "a slot's number has 16 bits");

// How far ahead a run looks for more of its kind. Further gives longer runs, and more live slots.
constexpr size_t kLookAhead = 32;

// A gate, and perhaps the parity of the same inputs.
struct GateStep {
  Gate gate;
  Signal result = 0, parity = 0;
  int products = 0;  // as in GateRun
  std::array<Signal, 3> factors{};

  int operation() const { return gate.truth | (parity != 0 ? kWithParity : 0); }
  std::array<Signal, 6> reads() const {
    return {gate.inputs[0], gate.inputs[1], gate.inputs[2], factors[0], factors[1], factors[2]};
  }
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

// A full adder takes over the AND gates that only its sum and its carry read.
void absorb_products(const Netlist& netlist, std::vector<GateStep>& steps) {
  std::vector<int> readers(steps.size());
  for (const Gate& gate : netlist.gates)
    for (const Signal input : gate.inputs) ++readers[input];
  for (const Signal output : netlist.outputs) ++readers[output];
  for (GateStep& step : steps) {
    if (step.operation() != kFullAdder) continue;
    for (Signal& input : step.gate.inputs)
      if (steps[input].operation() == truth::kAnd && readers[input] == 2) {
        const Gate product = steps[input].gate;
        input = step.gate.inputs[step.products];
        step.gate.inputs[step.products] = product.inputs[0];
        step.factors[step.products++] = product.inputs[1];
      }
  }
}

// Each output in turn, with what it needs just before it, so that few wires are alive at once.
std::deque<GateStep> depth_first(const Netlist& netlist) {
  std::vector<GateStep> steps = steps_of(netlist);
  absorb_products(netlist, steps);
  std::vector<bool> done(steps.size());
  std::fill_n(done.begin(), netlist.first_gate(), true);
  std::deque<GateStep> order;
  for (Bus open(netlist.outputs.rbegin(), netlist.outputs.rend()); !open.empty();) {
    const GateStep& step = steps[open.back()];
    const auto reads = step.reads();
    const auto* missing = std::ranges::find_if(reads, [&](Signal input) { return !done[input]; });
    if (missing != reads.end()) {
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
      for (const Signal input : step.reads()) ++readers_[input];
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
    GateRun& run =
        program.runs.emplace_back(GateRun{waiting[0].operation(), 0, waiting[0].products});
    for (size_t i = 0; i < std::min(kLookAhead, waiting.size());) {
      const GateStep& step = waiting[i];
      if (step.operation() != run.operation || step.products != run.products ||
          !std::ranges::all_of(step.reads(), [&](Signal input) { return slots.is_made(input); })) {
        ++i;
        continue;
      }
      GateInstruction& made = program.instructions.emplace_back();
      for (int at = 0; at < 3; ++at) {
        made.inputs[at] = slots.read(step.gate.inputs[at]);
        made.factors[at] = slots.read(step.factors[at]);
      }
      made.result = slots.make(step.result);
      if (step.parity != 0) made.parity = slots.make(step.parity);
      ++run.count;
      waiting.erase(waiting.begin() + static_cast<int>(i));
    }
  }
  for (const Signal output : mapped.outputs) program.outputs.push_back(slots.read(output));
  program.slots = slots.count();
  return program;
}

}  // namespace approxnn
