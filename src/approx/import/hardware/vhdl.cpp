#include "approx/import/hardware/vhdl.hpp"

#include <algorithm>
#include <map>

#include "approx/import/hardware/ghdl_repairs.hpp"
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
  declare("MUXCY", "", "CI, DI, S", output);
  declare("XORCY", "", "CI, LI", output);
  for (const char* name : {"MUXF7", "MUXF8"}) declare(name, "", "I0, I1, S", output);
  declare("FDRE", "INIT : bit := '0'", "C, CE, D, R", "Q : out std_ulogic");
  declare("FDCE", "INIT : bit := '0'", "C, CE, CLR, D", "Q : out std_ulogic");
  return text + "end package;\n";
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

SynthesisedVhdl synthesise_vhdl(const std::vector<std::string>& files, const ImportRequest& request,
                                const ScratchFolder& scratch) {
  require_tool("ghdl", "ghdl", files[0]);
  std::vector<std::string> arguments = {"-fsynopsys",    "-fexplicit",  "-frelaxed",
                                        "--mb-comments", "--no-formal", "--warn-no-binding"};
  for (const std::string& setting : request.parameters) arguments.push_back("-g" + setting);
  append(arguments,
         {"--work=unisim", scratch.write("unisim.vhd", unisim_package()), "--work=work"});
  std::string all;
  std::vector<Path> copies;
  for (const std::string& file : files) {
    const std::string text = without_verilog_keywords(read_source(file));
    copies.push_back(scratch.write(fmt::format("source{}.vhd", copies.size()), text));
    arguments.push_back(copies.back());
    all += text + '\n';
  }
  ImportRequest in_lower_case = request;
  in_lower_case.top = lower_case(request.top);
  const std::string top = choose_top(find_vhdl_units(all), in_lower_case).name;
  append(arguments, {"-e", top});

  const auto run = [&](const char* standard, const char* language) {
    std::vector<std::string> command = {"ghdl", "--synth", standard, language};
    append(command, arguments);
    ProgramResult result = run_program(command, time_limit(request), scratch / "synthesised");
    for (size_t i = 0; i < files.size(); ++i)
      replace_all(result.output, copies[i].string(), files[i]);
    replace_all(result.output, kKeywordSuffix, "");
    return result;
  };
  // Older files use VHDL-2008's keywords as names.
  const char* standard = "--std=08";
  const ProgramResult modern = run(standard, "--out=vhdl");
  if (!modern.failure.empty() &&
      (modern.timed_out || !run(standard = "--std=93c", "--out=vhdl").failure.empty()))
    require_success(listed(files) + ": ghdl", modern);
  const std::string as_vhdl = read_source(scratch / "synthesised");
  require_success(listed(files) + ": ghdl", run(standard, "--out=verilog"));

  SynthesisedVhdl made{top, files[0], repaired(read_source(scratch / "synthesised"), as_vhdl)};
  for (const VerilogModule& unit : find_verilog_modules(made.verilog))
    if (lower_case(unit.name) == top) made.top = unit.name;
  for (const std::string& file : files)
    if (std::ranges::count(find_vhdl_units(read_source(file)), top, &VerilogModule::name) > 0)
      made.file = file;
  return made;
}

}  // namespace approxnn
