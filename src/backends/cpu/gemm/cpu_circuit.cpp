#include "backends/cpu/gemm/cpu_circuit.hpp"

#include <algorithm>

namespace approxnn::cpu {
namespace {

// Goes by the entries, so a table from a file counts as much as a built-in one.
template <class Formula>
bool tabulates(const CircuitView& view) {
  if (view.kind != CircuitKind::mantissa_table) return false;
  const Formula formula{view.bits};
  for (uint32_t i = 0; i < 1U << 2 * view.bits; ++i)
    if (static_cast<uint32_t>(view.entries[i]) != formula(i >> view.bits, i % (1U << view.bits)))
      return false;
  return true;
}

bool can_run(const Kernel& kernel, const CircuitView& view) {
  if (view.bits > kernel.most_bits) return false;
  if (kernel.reads == Reads::mitchell)
    return view.kind == CircuitKind::mitchell_formula || tabulates<rules::MitchellCircuit>(view);
  if (kernel.reads == Reads::trunc)
    return view.kind == CircuitKind::trunc_formula || tabulates<rules::TruncCircuit>(view);
  return view.kind == CircuitKind::mantissa_table;
}

// `next` has dearer products, so it must skip more zeros or pack much more cheaply.
bool is_worth_adding(const Route& next, const Route& last) {
  return last.kernel->pack_pairs != nullptr || last.kernel->pack_all != nullptr ||
         2 * next.panel_cost < last.panel_cost;
}

bool have_one_layout(const Route& a, const Route& b) {
  return a.kernel->reads == b.kernel->reads && a.bits == b.bits;
}

template <class Entry, class Encode>
void lay_out(const CircuitView& view, Route& route, Backend& memory, const Encode& encode) {
  const int bits = route.bits, repeated = bits - view.bits;
  for (auto& table : route.tables) table = memory.allocate(sizeof(Entry) << 2 * bits);
  for (int first = 0; first < 1 << bits; ++first)
    for (int second = 0; second < 1 << bits; ++second) {
      const auto entry = static_cast<Entry>(
          encode(view.entries[(first >> repeated) << view.bits | second >> repeated]));
      static_cast<Entry*>(route.tables[0].get())[first << bits | second] = entry;
      static_cast<Entry*>(route.tables[1].get())[second << bits | first] = entry;
    }
}

void lay_out(const CircuitView& view, Route& route, Backend& memory) {
  const Reads reads = route.kernel->reads;
  if (reads == Reads::bytes)
    lay_out<uint8_t>(view, route, memory,
                     [&](int32_t entry) { return 255 - (entry << (7 - view.bits)); });
  else if (reads == Reads::words)
    lay_out<uint16_t>(view, route, memory, [](int32_t entry) { return entry; });
  else if (reads == Reads::floats)
    lay_out<float>(view, route, memory, [&](int32_t entry) {
      return rules::float_of((entry << (23 - view.bits)) + (127 << 23));
    });
}

}  // namespace

CpuCircuit::CpuCircuit(const CircuitView& view, const InstructionSet& instructions, Backend& memory)
    : OwnedCircuit(view) {
  std::vector<const Kernel*> able;
  for (const Kernel& kernel : instructions.kernels)
    if (can_run(kernel, view)) able.push_back(&kernel);
  std::ranges::sort(able, {}, &Kernel::product_cost);
  for (const Kernel* kernel : able) {
    const int bits = std::max(view.bits, kernel->least_bits);
    const float panel_cost =
        kernel->panel_cost / (kernel->reads == Reads::bytes ? 1 << (7 - bits) : 1);
    const float product_cost = kernel->product_cost * (bits <= 6 ? kernel->narrow_discount : 1);
    Route route{kernel, bits, panel_cost, product_cost};
    if (!routes_.empty() && !is_worth_adding(route, routes_.back())) continue;
    if (!routes_.empty() && have_one_layout(route, routes_.back()))
      route.tables = routes_.back().tables;
    else
      lay_out(view, route, memory);
    routes_.push_back(route);
  }
}

}  // namespace approxnn::cpu
