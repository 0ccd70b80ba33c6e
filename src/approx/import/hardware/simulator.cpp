#include "approx/import/hardware/simulator.hpp"

#include <set>
#include <sstream>

#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// It writes the three widths, and then one word for each pair that it reads. The wait is long
// enough for any cell library's delays, and costs nothing. A space ends an escaped name.
constexpr const char* kTestbench = R"(`timescale 1ns/1ps
module approxnn_testbench;
  reg [31:0] first, second, next_first, next_second;
  reg [8*1000-1:0] path;
  integer operands, results;
  {0} {1} circuit(.{2} (first), .{3} (second), .{4} (){5});
  initial begin
    if ($value$plusargs("operands=%s", path)) operands = $fopen(path, "r");
    if ($value$plusargs("results=%s", path)) results = $fopen(path, "w");
    $fdisplay(results, "%0d %0d %0d", $bits(circuit.{2} ), $bits(circuit.{3} ), $bits(circuit.{4} ));
    while ($fscanf(operands, "%h %h", next_first, next_second) == 2) begin
      #1 first = next_first;
      second = next_second;
      #100000 $fdisplay(results, "%h", circuit.{4} );
    end
    #1 {6}$fclose(results);
    $finish;
  end
endmodule
)";

// Verilator would step through the whole wait, one gate's delay at a time.
constexpr const char* kWithoutDelays = R"(`verilator_config
timing_off -file "*"
timing_on -file "*approxnn_testbench.sv"
)";

// Verilator builds its whole run-time library first.
constexpr double kVerilatorBuildSeconds = 300;

// Icarus remarks on the testbench's operands being wider than the ports, which is as intended.
std::string without_width_remarks(const std::string& output) {
  std::istringstream lines(output);
  std::string kept;
  for (std::string line; std::getline(lines, line);)
    if (!line.ends_with("got 32.") && !line.ends_with("high bits of the expression."))
      kept += line + '\n';
  return kept;
}

bool parsed(const ProgramResult& result) {
  return result.output.find("syntax error") == std::string::npos;
}

bool repeats_a_module(const std::string& source) {
  const std::vector<std::string> names = names_of(find_verilog_modules(source));
  return std::set(names.begin(), names.end()).size() < names.size();
}

// A folder commonly holds both a design and the files that it includes.
bool drop_included(std::vector<std::string>& files) {
  std::string all;
  for (const std::string& file : files) all += '\n' + read_source(file);
  std::vector<std::string> kept = files;
  std::erase_if(kept, [&](const std::string& file) {
    return all.find(fmt::format("\n`include \"{}\"", Path(file).filename().string())) != all.npos;
  });
  if (kept.empty() || kept == files) return false;
  files = kept;
  return true;
}

}  // namespace

Simulator::Simulator(const ImportRequest& request, const ScratchFolder& scratch)
    : request_(&request),
      scratch_(&scratch),
      files_(request.files),
      name_(lower_case(request.simulator)) {
  if (name_ == "icarus") name_ = "iverilog";
  if (name_.empty())
    name_ = !is_installed("iverilog") && is_installed("verilator") ? "verilator" : "iverilog";
  if (name_ != "iverilog" && name_ != "verilator")
    reject("--simulator: unknown simulator {}; {}", in_quotes(name_),
           suggest(name_, {"yosys", "iverilog", "verilator"}));
  require_tool(name_, name_, request.files[0]);
  const Path text = scratch / "preprocessed.v";
  const auto preprocess = [&] {
    check(is_icarus() ? compile({"-E", "-o", text}, files_)
                      : run_program(command({"-E", "-P"}, files_), time_limit(request), text));
    source_ = read_source(text);
  };
  preprocess();
  if (repeats_a_module(source_) && drop_included(files_)) preprocess();
}

void Simulator::check_syntax() const {
  check(is_icarus() ? compile({"-t", "null"}, files_)
                    : compile({"--lint-only", "--timing"}, files_));
}

void Simulator::build(const Connections& ports) const {
  std::string ties, checks;
  for (const auto& [name, value] : ports.ties) {
    ties += fmt::format(", .{} ({})", escaped(name), value);
    checks += fmt::format("if (circuit.{} != {}) $fatal(1, \"a --tie doesn't fit its port\");\n",
                          escaped(name), value);
  }
  const Path testbench =
      scratch_->write("approxnn_testbench.sv",
                      fmt::format(kTestbench, escaped(ports.top), parameter_list(*request_),
                                  escaped(ports.first.name), escaped(ports.second.name),
                                  escaped(ports.result.name), ties, checks));
  if (!is_icarus()) {
    if (may_drive_z(source_))
      reject("{}: it can drive z, which Verilator would take for 0; use --simulator iverilog",
             listed(request_->files));
    check(compile({"--binary", "-j", "0", "--x-assign", "unique", "--x-initial", "unique", "--Mdir",
                   *scratch_ / "verilated", "-o", "model", "--top-module", "approxnn_testbench",
                   scratch_->write("delays.vlt", kWithoutDelays), testbench},
                  files_));
    return;
  }
  const auto build_from = [&](const std::vector<std::string>& files, const Path& program) {
    return compile({"-s", "approxnn_testbench", "-o", program, testbench}, files);
  };
  ProgramResult result = build_from(files_, *scratch_ / "model");
  result.output = without_width_remarks(result.output);
  // Icarus only warns of a parameter that the module doesn't have.
  if (result.failure.empty() &&
      result.output.find("not found in approxnn_testbench") != std::string::npos)
    result.failure = "found no such --parameter";
  check(result);
  // The user's own files come first, so that any message names them.
  if (const std::string faster = with_buses_as_arrays(source_); faster != source_)
    if (build_from({scratch_->write("faster.v", faster)}, *scratch_ / "faster").failure.empty())
      std::filesystem::rename(*scratch_ / "faster", *scratch_ / "model");
}

std::vector<std::string> Simulator::simulate(const std::string& where,
                                             const std::vector<Operands>& pairs) const {
  std::string text;
  for (const auto& [first, second] : pairs) text += fmt::format("{:x} {:x}\n", first, second);
  const Path in = scratch_->write("operands", text);
  const auto run = [&](std::vector<std::string> program) {
    const Path out = scratch_->write("results", "");
    append(program, {"+operands=" + in.string(), "+results=" + out.string()});
    ProgramResult result = run_program(program, time_limit(*request_));
    std::istringstream written(read_file(out, kMaxDataBytes));
    std::vector<std::string> words;
    for (std::string word; written >> word;) words.push_back(word);
    if (result.failure.empty() && words.size() != 3 + pairs.size())
      result.failure = "ended before it had given every product";
    require_success(where + ": the simulation", result);
    return words;
  };
  if (is_icarus()) return run({"vvp", "-n", *scratch_ / "model"});
  // Verilator has no x, but can put all zeros or all ones in its place.
  const Path program = *scratch_ / "verilated/model";
  std::vector<std::string> words = run({program, "+verilator+rand+reset+0"});
  const std::vector<std::string> with_ones = run({program, "+verilator+rand+reset+1"});
  for (size_t i = 0; i < words.size(); ++i)
    if (words[i] != with_ones[i]) words[i] = "x";
  return words;
}

std::vector<std::string> Simulator::command(const std::vector<std::string>& arguments,
                                            const std::vector<std::string>& files) const {
  std::vector<std::string> words = {name_};
  append(words, preprocessor_flags(*request_));
  if (!is_icarus()) append(words, {"-Wno-fatal", "-Wno-lint", "-Wno-style"});
  append(words, arguments);
  for (const std::string& file : files) words.push_back(as_argument(file));
  return words;
}

// A .v file may use SystemVerilog, or may use its keywords as names.
ProgramResult Simulator::compile(const std::vector<std::string>& arguments,
                                 const std::vector<std::string>& files) const {
  const double seconds =
      is_icarus() ? time_limit(*request_) : request_->time_limit.value_or(kVerilatorBuildSeconds);
  const auto with = [&](std::vector<std::string> language) {
    append(language, arguments);
    return run_program(command(language, files), seconds);
  };
  ProgramResult modern = is_icarus() ? with({"-g2012"}) : with({});
  if (modern.failure.empty() || modern.timed_out) return modern;
  ProgramResult classic = is_icarus() ? with({"-g2005", "-gno-xtypes"}) : with({"+1364-2005ext+v"});
  // If both fail, the language that could at least parse the files names the real fault.
  const bool is_classic = classic.failure.empty() || (!parsed(modern) && parsed(classic));
  return is_classic ? std::move(classic) : std::move(modern);
}

void Simulator::check(const ProgramResult& result) const {
  require_success(fmt::format("{}: {}", listed(request_->files), name_), result);
}

}  // namespace approxnn
