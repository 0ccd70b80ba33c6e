#include "approx/synthesis/estimate.hpp"

#include <algorithm>
#include <bit>

namespace approxnn {
namespace {

// A signal's value for each pair. Each of a word's 64 bits is a sequence of products of its own,
// which goes on in the next word.
using Waveform = std::vector<uint64_t>;

void add_operand(std::vector<Waveform>& waves, const std::vector<int>& values, int bits) {
  for (int bit = 0; bit < bits; ++bit) {
    Waveform& wave = waves.emplace_back(values.size() / 64);
    for (size_t i = 0; i < values.size(); ++i)
      wave[i / 64] |= static_cast<uint64_t>(values[i] >> bit & 1) << i % 64;
  }
}

Waveform output_of(const MappedCircuit::Instance& instance, const std::vector<Waveform>& waves) {
  Waveform output(waves[0].size());
  for (int row = 0; row < 1 << instance.inputs.size(); ++row) {
    if ((instance.cell->truth >> row & 1) == 0) continue;
    Waveform minterm = waves[1];
    for (size_t i = 0; i < instance.inputs.size(); ++i) {
      const Waveform& input = waves[instance.inputs[i]];
      const uint64_t inversion = (row >> i & 1) != 0 ? 0 : ~uint64_t{0};
      for (size_t t = 0; t < output.size(); ++t) minterm[t] &= input[t] ^ inversion;
    }
    for (size_t t = 0; t < output.size(); ++t) output[t] |= minterm[t];
  }
  return output;
}

// The share of products at which both signals change.
double toggle_rate(const Waveform& one, const Waveform& other) {
  int64_t toggles = 0;
  for (size_t t = 1; t < one.size(); ++t)
    toggles += std::popcount((one[t] ^ one[t - 1]) & (other[t] ^ other[t - 1]));
  return static_cast<double>(toggles) / static_cast<double>(64 * (one.size() - 1));
}

struct Net {
  double load = 0, toggles = 0, slew = 0, arrival = 0;
  int depth = 0;
};

// Each output drives one inverter. Wires have no capacitance.
std::vector<Net> loaded_nets(const MappedCircuit& circuit, const CellLibrary& library,
                             const std::vector<Waveform>& waves) {
  std::vector<Net> nets;
  nets.reserve(waves.size());
  for (const Waveform& wave : waves) nets.push_back({.toggles = toggle_rate(wave, wave)});
  for (Signal input = 0; input < circuit.first_cell; ++input)
    nets[input].slew = library.usual_slew();
  for (const Signal output : circuit.outputs) nets[output].load += library.inverter_load();
  for (const auto& [cell, inputs] : circuit.instances)
    for (size_t i = 0; i < inputs.size(); ++i) nets[inputs[i]].load += cell->inputs[i].load;
  return nets;
}

}  // namespace

CostEstimate estimate_cost(const MappedCircuit& circuit, const CellLibrary& library, Widths bits,
                           const OperandStream& operands) {
  const size_t pairs = operands.firsts.size();
  std::vector<Waveform> waves = {Waveform(pairs / 64), Waveform(pairs / 64, ~uint64_t{0})};
  add_operand(waves, operands.firsts, bits.first);
  add_operand(waves, operands.seconds, bits.second);
  for (const auto& instance : circuit.instances) waves.push_back(output_of(instance, waves));

  std::vector<Net> nets = loaded_nets(circuit, library, waves);
  CostEstimate estimate{{.area_unit = library.area_unit, .power_unit = library.power_unit},
                        std::vector<uint64_t>(pairs)};
  Synthesis& figures = estimate.figures;
  Signal signal = circuit.first_cell;
  for (const auto& [cell, inputs] : circuit.instances) {
    Net& output = nets[signal];
    // Inputs that change together share the energy of the output's one toggle.
    double causes = 0, energy = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const CellInput& pin = cell->inputs[i];
      const Net& input = nets[inputs[i]];
      const double together = toggle_rate(waves[inputs[i]], waves[signal]);
      causes += together;
      energy += together * pin.energy.at(input.slew, output.load);
      figures.power += (input.toggles - together) * pin.idle_energy.at(input.slew, output.load);
      output.depth = std::max(output.depth, input.depth + 1);
      output.slew = std::max(output.slew, pin.slew.at(input.slew, output.load));
      output.arrival =
          std::max(output.arrival, input.arrival + pin.delay.at(input.slew, output.load));
    }
    if (causes > 0) figures.power += output.toggles * energy / causes;
    figures.area += cell->area;
    ++signal;
  }
  for (const Net& net : nets) figures.power += net.toggles * net.load * library.energy_per_load;

  for (size_t bit = 0; bit < circuit.outputs.size(); ++bit) {
    const Signal output = circuit.outputs[bit];
    figures.depth = std::max<double>(figures.depth, nets[output].depth);
    if (library.has_delays)
      figures.delay_ns = std::max(figures.delay_ns.value_or(0), nets[output].arrival);
    for (size_t i = 0; i < pairs; ++i)
      estimate.results[i] |= (waves[output][i / 64] >> i % 64 & 1) << bit;
  }
  return estimate;
}

}  // namespace approxnn
