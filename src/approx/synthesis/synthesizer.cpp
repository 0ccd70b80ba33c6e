#include "approx/synthesis/synthesizer.hpp"

#include "approx/import/formats.hpp"
#include "approx/import/hardware/models.hpp"
#include "approx/import/tools.hpp"
#include "approx/synthesis/estimate.hpp"
#include "approx/synthesis/verilog.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

constexpr int kSimulatedProducts = 1 << 16;

// The gates that were costed must be the circuit that is scored.
void require_same_products(const Multiplier& multiplier, const OperandStream& operands,
                           const std::vector<uint64_t>& results) {
  const auto& [firsts, seconds] = operands;
  const Table* table = multiplier.table();
  const auto entries = table != nullptr ? table->at(firsts, seconds) : std::vector<int64_t>();
  const uint64_t mask = (uint64_t{1} << multiplier.format().entry_bits()) - 1;
  for (size_t i = 0; i < results.size(); ++i)
    if (const int64_t entry =
            table != nullptr ? entries[i] : multiplier.entry(firsts[i], seconds[i]);
        (entry & mask) != results[i])
      reject("{}: f({}, {}) is {}, but its synthesised gates give the bits {:#x}",
             in_quotes(multiplier.name()), firsts[i], seconds[i], entry, results[i]);
}

// By the way that a user's Verilog takes, so that an exported built-in costs the same.
std::string builtin_as_gates(const Multiplier& builtin, double seconds) {
  const ScratchFolder scratch;
  const ImportRequest request{.files = {scratch.write("builtin.v", verilog_of(builtin))},
                              .reading = {.kind = builtin.format().kind},
                              .simulator = "yosys",
                              .time_limit = seconds,
                              .warn = ignore_warning,
                              .inform = ignore_warning};
  return verilog_of(with_hardware_model(request, [&](const CircuitModel& model) {
    return Table{.format = builtin.format(), .logic = model.gates};
  }));
}

// So that no digit is printed that only the order of a sum decides.
double rounded(double figure) { return std::stod(fmt::format("{:.7g}", figure)); }

}  // namespace

bool has_logic(const Multiplier& multiplier) {
  const Table* table = multiplier.table();
  return (table != nullptr && (table->netlist || table->logic)) ||
         (multiplier.is_builtin() && parse_builtin(multiplier.name()));
}

Synthesizer::Synthesizer(const std::optional<Path>& liberty, const std::optional<Path>& operands)
    : library_(liberty ? read_liberty(*liberty) : cmos_gates()),
      operands_(operands ? OperandDistribution(*operands) : OperandDistribution()),
      source_(join({yosys_version(), library_.name, operands_.name()})) {}

Synthesis Synthesizer::run(const Multiplier& multiplier, double seconds) const {
  const TableFormat format = multiplier.format();
  const OperandStream operands = operands_.draw(format, kSimulatedProducts);
  const MappedCircuit circuit = map_to_cells(
      multiplier.is_builtin() ? builtin_as_gates(multiplier, seconds) : verilog_of(multiplier),
      library_, in_quotes(multiplier.name()), seconds);
  CostEstimate estimate = estimate_cost(circuit, library_, format.bits, operands);
  require_same_products(multiplier, operands, estimate.results);
  Synthesis& figures = estimate.figures;
  figures.source = source_;
  figures.area = rounded(figures.area);
  figures.power = rounded(figures.power);
  if (figures.delay_ns) figures.delay_ns = rounded(*figures.delay_ns);
  return figures;
}

void Synthesizer::record(Table& table, const std::string& file, const ImportRequest& flags) const {
  Table gates = table;
  if (const auto builtin = parse_builtin(file)) {
    const ScratchFolder scratch;
    gates = import_table({.files = {scratch.write("builtin.v", verilog_of(*builtin))},
                          .reading = flags.reading,
                          .shift = flags.shift,
                          .time_limit = flags.time_limit,
                          .swap = flags.swap,
                          .significand = flags.significand,
                          .clamp = flags.clamp,
                          .warn = ignore_warning,
                          .inform = ignore_warning});
  }
  gates.name = file;
  const Multiplier multiplier(std::move(gates));
  if (!has_logic(multiplier))
    reject(
        "{}: there are no gates to synthesise in a table, in a program, or in a design that only a "
        "simulator runs; give Verilog, VHDL or BLIF that Yosys reads{}",
        file, is_hardware(file) ? ". --simulator yosys says what stops it" : "");
  table.synthesis = run(multiplier, time_limit(flags));
}

std::string to_string(const Synthesis& synthesis) {
  return fmt::format("area {:.6g} {}, depth {} gates{}, power {:.5g} {}", synthesis.area,
                     synthesis.area_unit, synthesis.depth,
                     synthesis.delay_ns ? fmt::format(" ({:.3g} ns)", *synthesis.delay_ns) : "",
                     synthesis.power, synthesis.power_unit);
}

}  // namespace approxnn
