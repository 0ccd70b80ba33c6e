// Runs a module in a testbench that Icarus Verilog and Verilator both take.
#pragma once

#include <map>

#include "approx/import/hardware/verilog_source.hpp"
#include "approx/import/model.hpp"

namespace approxnn {

struct Connections {
  std::string top;
  VerilogPort first, second, result;
  std::map<std::string, int64_t> ties;
};

class Simulator {
 public:
  // Chooses the simulator and preprocesses the request's files. Both arguments must outlive it.
  Simulator(const ImportRequest& request, const ScratchFolder& scratch);

  const std::string& source() const { return source_; }
  void check_syntax() const;
  void build(const Connections& ports) const;

  // The widths of the three ports in decimal, then a hexadecimal word for each pair.
  std::vector<std::string> simulate(const std::string& where,
                                    const std::vector<Operands>& pairs) const;

 private:
  bool is_icarus() const { return name_ == "iverilog"; }
  std::vector<std::string> command(const std::vector<std::string>& arguments,
                                   const std::vector<std::string>& files) const;
  ProgramResult compile(const std::vector<std::string>& arguments,
                        const std::vector<std::string>& files) const;
  void check(const ProgramResult& result) const;

  const ImportRequest* request_;
  const ScratchFolder* scratch_;
  std::vector<std::string> files_;  // the request's, without any that would be read twice
  std::string name_, source_;
};

}  // namespace approxnn
