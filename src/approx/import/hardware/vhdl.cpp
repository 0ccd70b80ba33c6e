#include "approx/import/hardware/vhdl.hpp"

#include <algorithm>
#include <map>

#include "approx/import/formats.hpp"
#include "approx/import/hardware/ghdl_repairs.hpp"
#include "approx/import/text_numbers.hpp"
#include "approx/import/tokens.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// Xilinx's package, with the primitives that multipliers are made of. Yosys has their models.
std::string unisim_package() {
  std::string text = "library ieee; use ieee.std_logic_1164.all;\npackage vcomponents is\n";
  const auto declare = [&](const std::string& name, const std::string& generic,
                           const std::string& inputs, const std::string& outputs) {
    text += fmt::format("component {} {} port ({} : in std_ulogic := '0'; {}); end component;\n",
                        name, generic.empty() ? "" : "generic (" + generic + ");", inputs, outputs);
  };
  const std::string table = "INIT : bit_vector := X\"0\"", output = "O : out std_ulogic";
  std::vector<std::string> pins;
  for (int count = 1; count <= 6; ++count) {
    pins.push_back(fmt::format("I{}", count - 1));
    declare(fmt::format("LUT{}", count), table, join(pins), output);
  }
  declare("LUT6_2", table, join(pins), "O5, O6 : out std_ulogic");
  declare("CARRY4", "", "CI, CYINIT",
          "DI, S : in std_logic_vector(3 downto 0); CO, O : out std_logic_vector(3 downto 0)");
  declare("CARRY8", "CARRY_TYPE : string := \"SINGLE_CY8\"", "CI, CI_TOP",
          "DI, S : in std_logic_vector(7 downto 0); CO, O : out std_logic_vector(7 downto 0)");
  declare("MULT_AND", "", "I0, I1", "LO : out std_ulogic");
  declare("MUXCY", "", "CI, DI, S", output);
  declare("XORCY", "", "CI, LI", output);
  for (const char* name : {"MUXF7", "MUXF8"}) declare(name, "", "I0, I1, S", output);
  for (const char* name : {"IBUF", "OBUF", "BUFG", "INV"}) declare(name, "", "I", output);
  text +=
      "component GND port (G : out std_ulogic); end component;\n"
      "component VCC port (P : out std_ulogic); end component;\n";
  declare("FDRE", "INIT : bit := '0'", "C, CE, D, R", "Q : out std_ulogic");
  declare("FDCE", "INIT : bit := '0'", "C, CE, CLR, D", "Q : out std_ulogic");
  return text + "end package;\n";
}

// They can run to pages before the error. Each is followed by its source line.
std::string without_warnings(std::string_view output) {
  std::string kept;
  for (bool is_warning = false; !output.empty();) {
    const std::string_view line = take_line(output);
    if (line.find(".vhd:") != line.npos || line.find("ghdl") != line.npos)
      is_warning = line.find(":warning:") != line.npos;
    if (!is_warning) kept.append(line) += '\n';
  }
  return kept;
}

// Also, Vivado's name for the working library becomes the standard's.
std::string without_verilog_keywords(std::string_view text) {
  const std::string keywords =
      " always assign automatic buf casex casez defparam genvar initial input localparam module "
      "negedge output posedge reg repeat specify supply0 supply1 task tri wand wire wor ";
  std::string changed;
  size_t copied = 0;
  for (const std::string_view token : tokenize(text, Language::vhdl)) {
    const bool is_library = lower_case(token) == "xil_defaultlib";
    if (!is_library && keywords.find(' ' + lower_case(token) + ' ') == keywords.npos) continue;
    const size_t start = token.data() - text.data();
    changed.append(text.substr(copied, start - copied));
    changed += is_library ? "work" : std::string(token).append(kKeywordSuffix);
    copied = start + token.size();
  }
  return changed.append(text.substr(copied));
}

}  // namespace

std::vector<VerilogModule> find_vhdl_units(std::string_view text) {
  const std::string lower = lower_case(text);
  const std::vector<std::string_view> tokens = tokenize(lower, Language::vhdl);
  std::vector<VerilogModule> units;
  std::multimap<std::string_view, std::string_view> instances;  // by the entity that holds them
  std::string_view holder;
  for (size_t at = 0; at + 3 < tokens.size(); ++at) {
    const Tokens next = Tokens(tokens).subspan(at);
    if (next[0] == "architecture" && next[2] == "of") holder = next[3];
    if (next[0] == ":" || next[0] == ".")
      instances.emplace(holder, next[1] == "component" ? next[2] : next[1]);
    if ((next[0] != "entity" && next[0] != "package") || next[2] != "is") continue;
    units.push_back({std::string(next[1])});
    const Tokens head = next.first(std::ranges::find(next, "end") - next.begin());
    const size_t port = std::ranges::find(head, "port") - head.begin();
    if (next[0] == "package" || port + 1 >= head.size()) continue;
    const Tokens ports = inside(head, port + 1);
    units.back().ports.push_back({.is_vector = contains(ports, "(") || contains(ports, "range")});
  }
  for (const VerilogModule& unit : units)
    for (auto [each, end] = instances.equal_range(unit.name); each != end; ++each)
      if (const auto used = std::ranges::find(units, each->second, &VerilogModule::name);
          used != units.end() && !unit.ports.empty() && used->name != unit.name)
        used->is_used = true;
  return units;
}

VhdlSources::VhdlSources(const ImportRequest& import, const ScratchFolder& folder)
    : request(&import), scratch(&folder) {
  require_tool("ghdl", "ghdl", import.files[0]);
  std::vector<std::string> files = import.files;
  std::erase_if(files, [](const std::string& one) { return format_of(one) != FileFormat::vhdl; });
  for (const std::string& one : files) {
    const std::string copy = without_verilog_keywords(read_source(one));
    copies[folder.write(fmt::format("source{:04}.vhd", copies.size()), copy)] = one;
    text += copy + '\n';
  }
  ImportRequest in_lower_case = import;
  in_lower_case.top = lower_case(import.top);
  top = choose_top(find_vhdl_units(text), in_lower_case).name;
  file = files[0];
  for (const std::string& one : files)
    if (std::ranges::count(find_vhdl_units(read_source(one)), top, &VerilogModule::name) > 0)
      file = one;
  for (const std::string& setting : import.parameters) generics.push_back("-g" + setting);
  if (lower_case(text).find("unisim") != text.npos)
    for (const char* each : {"--std=08", "--std=93c"})
      require_success("ghdl", run_program({"ghdl", "-i", each, "--work=unisim",
                                           "--workdir=" + (folder / "").string(),
                                           folder.write("unisim.vhd", unisim_package())},
                                          time_limit(import)));
}

ProgramResult VhdlSources::run_ghdl(const char* action, const std::vector<std::string>& options,
                                    const std::vector<std::string>& rest) const {
  const std::string folder = *scratch / "";
  std::vector<std::string> command = {"ghdl",           action,
                                      standard,         "-fsynopsys",
                                      "-fexplicit",     "-frelaxed",
                                      "--mb-comments",  "--warn-no-binding",
                                      "--warn-no-hide", "--workdir=" + folder,
                                      "-P" + folder};
  append(command, options);
  for (const auto& [copy, name] : copies) command.push_back(copy);
  append(command, rest);
  ProgramResult result = run_program(command, time_limit(*request), *scratch / "ghdl.out");
  result.output = without_warnings(result.output);
  // A simulation reports its errors on standard output.
  if (!result.failure.empty() && result.output.empty())
    result.output = read_source(folder + "ghdl.out");
  for (const auto& [copy, name] : copies) replace_all(result.output, copy.string(), name);
  replace_all(result.output, kKeywordSuffix, "");
  return result;
}

SynthesisedVhdl synthesise_vhdl(VhdlSources& sources, bool only_ports) {
  std::vector<std::string> unit = {"-e", sources.top};
  if (only_ports)
    unit = {sources.scratch->write(
                "empty.vhd",
                fmt::format("architecture approxnn_empty of {} is begin end;", sources.top)),
            "-e", sources.top, "approxnn_empty"};
  const auto run = [&](const char* language) {
    std::vector<std::string> options = sources.generics;
    append(options, {"--no-formal", "--latches", language});
    return sources.run_ghdl("--synth", options, unit);
  };
  const auto output = [&] { return read_source(*sources.scratch / "ghdl.out"); };
  const std::string what = listed(sources.request->files) + ": ghdl";
  // Older files use VHDL-2008's keywords as names.
  sources.standard = "--std=08";
  if (const ProgramResult modern = run("--out=vhdl"); !modern.failure.empty()) {
    sources.standard = "--std=93c";
    if (modern.timed_out || !run("--out=vhdl").failure.empty()) require_synthesis(what, modern);
  }
  const std::string as_vhdl = output();
  require_synthesis(what, run("--out=verilog"));
  const std::string verilog = output();
  SynthesisedVhdl made{sources.top, repaired(verilog, as_vhdl), false};
  const std::vector<VerilogModule> modules = find_verilog_modules(made.verilog);
  made.has_unbound_components = modules.size() < find_verilog_modules(verilog).size();
  for (const VerilogModule& one : modules)
    if (lower_case(one.name) == sources.top) made.top = one.name;
  return made;
}

}  // namespace approxnn
