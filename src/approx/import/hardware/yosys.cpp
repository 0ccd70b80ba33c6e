#include "approx/import/hardware/yosys.hpp"

#include <algorithm>

#include "approx/import/formats.hpp"
#include "approx/import/hardware/blif.hpp"
#include "approx/import/hardware/verilog_repairs.hpp"
#include "approx/import/hardware/verilog_source.hpp"
#include "approx/import/hardware/vhdl.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// Nothing is optimised: that would take x for any value, and merge two drivers of one net.
// Only sums of many terms become carry-save trees, as in any synthesis, for the sake of their cost.
// Only a module with a memory is tidied, since its content must be plain constants.
// Dividers are renamed, so that techmap leaves them to us.
constexpr const char* kToGates = R"(read_verilog -defer -nooverwrite +/xilinx/cells_sim.v
read_verilog -sv -nopp {}
hierarchy -check -top approxnn_holder
delete approxnn_holder
hierarchy -auto-top
proc -noopt
opt_clean m:* %m
flatten -wb
hierarchy -auto-top -purge_lib
memory_collect
memory_map
opt_expr t:$pow
alumacc
clk2fflogic
chtype -map $div approxnn_div
chtype -map $mod approxnn_mod
techmap -map {}
techmap
write_rtlil {}
)";

// A bit that is selected from outside its vector is x. Yosys's own rule would wrap the index round.
constexpr const char* kSelections = R"(module \$shiftx (A, B, Y);
  parameter A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  input [A_WIDTH-1:0] A;
  input [B_WIDTH-1:0] B;
  output [Y_WIDTH-1:0] Y;
  wire [Y_WIDTH-1:0] value, in_range;
  \$shift #(.A_SIGNED(0), .B_SIGNED(B_SIGNED), .A_WIDTH(A_WIDTH), .B_WIDTH(B_WIDTH),
            .Y_WIDTH(Y_WIDTH))
      bits (.A(A), .B(B), .Y(value)), ones (.A({A_WIDTH{1'b1}}), .B(B), .Y(in_range));
  assign Y = value | ~in_range & {Y_WIDTH{1'bx}};
endmodule
)";

class YosysReader {
 public:
  YosysReader(const ImportRequest& request, const ScratchFolder& scratch)
      : request_(request), scratch_(scratch) {}

  YosysDesign read(bool only_ports) && {
    std::vector<std::string> verilog;
    bool has_vhdl = false;
    for (const std::string& file : request_.files) {
      const std::string text = read_source(file);
      const FileFormat format = format_of(file);
      if (format == FileFormat::vhdl)
        has_vhdl = true;
      else if (format == FileFormat::blif)
        add_blif(file, text);
      else if (format == FileFormat::liberty)
        script_ += fmt::format("read_liberty -ignore_miss_func {}\n", copy(file, text));
      else
        verilog.push_back(
            copy(file, format == FileFormat::genlib ? genlib_as_verilog(file, text) : text));
    }
    if (has_vhdl) {
      VhdlSources sources(request_, scratch_);
      const SynthesisedVhdl made = synthesise_vhdl(sources, only_ports);
      found_ = {made.top, sources.file};
      if (!made.has_unbound_components) found_.vhdl = std::move(sources);
      script_ +=
          fmt::format("read_verilog -nopp -defer {}\n", copy("GHDL's netlist", made.verilog));
    }
    if (!verilog.empty() || found_.top.empty()) add_verilog(preprocessed(verilog));

    const Path holder = scratch_.write(
        "holder.v", fmt::format("module approxnn_holder; {} {} circuit(); endmodule\n",
                                escaped(found_.top), has_vhdl ? "" : parameter_list(request_)));
    const Path gates = scratch_ / "gates.il";
    const Path selections = scratch_.write("selections.v", kSelections);
    check(
        run(script_ + fmt::format(kToGates, holder.string(), selections.string(), gates.string())));
    found_.design = read_rtlil(found_.file, read_file(gates, kMaxDataBytes));
    if (!port_order_.empty())
      std::ranges::sort(found_.design.ports, {}, [&](const Port& port) {
        return std::ranges::find(port_order_, port.name) - port_order_.begin();
      });
    for (Port& port : found_.design.ports) replace_all(port.name, kKeywordSuffix, "");
    return std::move(found_);
  }

 private:
  std::string copy(const std::string& file, const std::string& text) {
    copies_.emplace_back(fmt::format("approxnn_source{}.txt", copies_.size()), file);
    return scratch_.write(copies_.back().first, text);
  }

  void add_blif(const std::string& file, const std::string& text) {
    const Blif blif = read_blif(file, text, found_.top.empty() ? request_.top : "");
    script_ += fmt::format("read_blif -sop {}\n", copy(file, blif.text));
    if (!found_.top.empty()) return;
    found_ = {blif.model, file};
    port_order_ = blif.ports;  // Yosys sorts them by name
  }

  std::string preprocessed(const std::vector<std::string>& files) const {
    std::string all = "? \n";  // a syntax error, which ends the run once the text is in the log
    for (std::string definition : request_.defines) {
      const size_t sign = definition.find('=');
      if (definition.empty()) reject("--define: give NAME or NAME=VALUE");
      all += "`define " + (sign == all.npos ? definition + " 1" : definition.replace(sign, 1, " "));
      all += '\n';
    }
    for (const std::string& file : files) all += fmt::format("`include \"{}\"\n", file);
    std::string flags;
    for (const Path& folder : include_folders(request_)) {
      const Path link = scratch_ / fmt::format("include{}", flags.size());
      std::filesystem::create_directory_symlink(std::filesystem::absolute(folder), link);
      flags += " -I" + link.string();
    }
    const ProgramResult result =
        run(fmt::format("read_verilog -ppdump{} {}", flags, scratch_.write("all.v", all).string()));
    const std::string log = read_source(scratch_ / "yosys.log");
    const size_t start = log.find("\n? "), end = log.rfind("-- END OF DUMP --");
    if (start == log.npos || end == log.npos) check(result);
    std::string text = "`file_push \"all.v\"\n" + log.substr(start + 3, end - start - 3);
    replace_all(text, (scratch_ / "approxnn_source").string(), "approxnn_source");
    return text;
  }

  // Yosys stops at any module that it can't parse, such as a testbench, so it gets only those that
  // the top one needs.
  void add_verilog(const std::string& text) {
    const bool holds_top = found_.top.empty();
    if (holds_top) {
      const std::vector<VerilogModule> units = find_verilog_modules(text);
      if (units.empty()) throw NotSynthesisable(listed(request_.files) + ": found no module");
      found_.top = choose_top(units, request_).name;
      found_.file = file_defining(found_.top, request_);
    }
    const Path file =
        scratch_.write("design.v", verilog_for_yosys(text, holds_top ? found_.top : ""));
    // A .v file may use SystemVerilog, or may use its keywords as names.
    const std::string modern = fmt::format("read_verilog -sv -nopp -defer {}\n", file.string());
    const std::string classic = fmt::format("read_verilog -nopp -defer {}\n", file.string());
    script_ += !run(modern).failure.empty() && run(classic).failure.empty() ? classic : modern;
  }

  ProgramResult run(const std::string& script) const {
    return run_program({"yosys", "-q", "-q", "-l", scratch_ / "yosys.log", "-s",
                        scratch_.write("read.ys", script)},
                       time_limit(request_));
  }

  void check(ProgramResult result) const {
    replace_all(result.output, (scratch_ / "").string(), "");
    for (const auto& [ours, theirs] : copies_) replace_all(result.output, ours, theirs);
    if (!result.failure.empty()) check_files(result.output);
    require_synthesis(listed(request_.files) + ": yosys", result);
  }

  void check_files(const std::string& output) const {
    // Yosys quotes a name as `\name', and may put a word of its own before the backslash.
    const auto name_after = [&](const char* words) {
      const size_t start = output.find('\\', output.find(words));
      if (start == output.npos) return std::string();
      return output.substr(start + 1, output.find('\'', start) - start - 1);
    };
    if (output.find("is not part of the design") != output.npos)
      throw WrongFiles(fmt::format(
          "{}: no file defines the module {}; add its file, or the cell library as Verilog, "
          "Liberty or genlib",
          listed(request_.files), in_quotes(name_after("ERROR: Module `"))));
    const std::string name = name_after("Re-definition of module `");
    if (name.empty()) return;
    std::vector<std::string> files = request_.files;
    std::erase_if(files, [&](const std::string& file) { return !defines(file, name); });
    throw WrongFiles(fmt::format("{}: the module {} is defined twice, in different ways; keep one",
                                 listed(files.empty() ? request_.files : files), in_quotes(name)));
  }

  const ImportRequest& request_;
  const ScratchFolder& scratch_;
  YosysDesign found_;
  std::string script_;
  std::vector<std::string> port_order_;
  std::vector<std::pair<std::string, std::string>> copies_;  // our name and the user's
};

}  // namespace

YosysDesign read_with_yosys(const ImportRequest& request, const ScratchFolder& scratch,
                            bool only_ports) {
  require_tool("yosys", "yosys", request.files[0]);
  if ((scratch / "").string().find_first_of(" \t\r\n\"#;*?[\\") != std::string::npos)
    throw NotSynthesisable("Yosys can't work in $TMPDIR, whose name has a space or a mark in it");
  return YosysReader(request, scratch).read(only_ports);
}

}  // namespace approxnn
