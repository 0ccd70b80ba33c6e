#include "approx/synthesis/mapping.hpp"

#include <nlohmann/json.hpp>

#include <map>

#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// In SIS's format, which ABC reads. Cells go by their numbers, so no name from a file reaches
// Yosys, and figures are relative to the inverter's, so that ABC's fixed point holds them.
std::string as_genlib(const CellLibrary& library) {
  const auto delay = [&](const CellInput& input) {
    return library.has_delays ? input.delay.at(library.usual_slew(), 2 * library.inverter_load())
                              : 1;
  };
  const LogicCell& inverter = library.cells[0];
  std::string text =
      "GATE zero 0 y=CONST0;\nGATE one 0 y=CONST1;\n"
      "GATE buffer 1 y=i0; PIN * NONINV 1 999 1 0 1 0\n";
  for (size_t number = 0; number < library.cells.size(); ++number) {
    const LogicCell& cell = library.cells[number];
    std::vector<std::string> minterms;
    for (int row = 0; row < 1 << cell.inputs.size(); ++row) {
      if ((cell.truth >> row & 1) == 0) continue;
      std::vector<std::string> literals(cell.inputs.size());
      for (size_t i = 0; i < literals.size(); ++i)
        literals[i] = fmt::format("{}i{}", (row >> i & 1) != 0 ? "" : "!", i);
      minterms.push_back(join(literals, "*"));
    }
    text += fmt::format("GATE c{} {:.3f} y={};\n", number, 2 * cell.area / inverter.area,
                        join(minterms, "+"));
    for (size_t i = 0; i < cell.inputs.size(); ++i)
      text += fmt::format("  PIN i{0} UNKNOWN 1 999 {1:.3f} 0 {1:.3f} 0\n", i,
                          delay(cell.inputs[i]) / delay(inverter.inputs[0]));
  }
  return text;
}

class MappedReader {
 public:
  MappedReader(const nlohmann::json& unit, const CellLibrary& library) : library_(library) {
    signals_ = {{"0", 0}, {"1", 1}};
    for (const char* port : {"a", "b"})
      for (const auto& net : unit.at("ports").at(port).at("bits"))
        signals_.emplace(net, static_cast<Signal>(signals_.size()));
    circuit.first_cell = static_cast<Signal>(signals_.size());
    for (const auto& cell : unit.at("cells"))
      drivers_[cell.at("connections").at("y").at(0)] = &cell;
    for (const auto& net : unit.at("ports").at("p").at("bits"))
      circuit.outputs.push_back(signal_of(net));
  }

  MappedCircuit circuit;

 private:
  Signal signal_of(const nlohmann::json& net) {
    if (const auto known = signals_.find(net); known != signals_.end()) return known->second;
    const std::string type = drivers_.at(net)->at("type");
    const auto input = [&](size_t i) {
      return signal_of(drivers_.at(net)->at("connections").at(fmt::format("i{}", i)).at(0));
    };
    if (type == "zero" || type == "one") return type == "one" ? 1 : 0;
    if (type == "buffer") return input(0);  // ABC's way to give a net a second name
    MappedCircuit::Instance instance{&library_.cells.at(std::stoul(type.substr(1)))};
    for (size_t i = 0; i < instance.cell->inputs.size(); ++i) instance.inputs.push_back(input(i));
    circuit.instances.push_back(std::move(instance));
    return signals_[net] = circuit.first_cell + static_cast<Signal>(circuit.instances.size()) - 1;
  }

  const CellLibrary& library_;
  std::map<nlohmann::json, Signal> signals_;
  std::map<nlohmann::json, const nlohmann::json*> drivers_;
};

}  // namespace

std::string yosys_version() {
  if (!is_installed("yosys"))
    reject("synthesis needs the program yosys; install the package yosys");
  const ProgramResult result = run_program({"yosys", "-V"}, 30);
  require_success("yosys", result);
  return result.output.substr(0, result.output.find_first_of(" \n", sizeof "Yosys"));
}

MappedCircuit map_to_cells(const std::string& verilog, const CellLibrary& library,
                           const std::string& where, double seconds) {
  const ScratchFolder scratch;
  const std::string script = fmt::format(
      "hierarchy -auto-top; simplemap; opt_expr; opt_clean -purge; abc -genlib \"{}\"; opt_clean "
      "-purge",
      scratch.write("cells.genlib", as_genlib(library)).string());
  require_success(where + ": yosys",
                  run_program({"yosys", "-q", "-p", script, "-o", scratch / "mapped.json",
                               scratch.write("circuit.v", verilog)},
                              seconds));
  const auto mapped = nlohmann::json::parse(read_file(scratch / "mapped.json", kMaxDataBytes));
  return MappedReader(mapped.at("modules").front(), library).circuit;
}

}  // namespace approxnn
