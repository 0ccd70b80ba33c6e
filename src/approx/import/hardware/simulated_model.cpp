// A combinational module with a port for each operand, run by a simulator.
#include <algorithm>

#include "approx/import/hardware/models.hpp"
#include "approx/import/hardware/simulator.hpp"
#include "approx/import/hardware/verilog_source.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

Connections connect(const VerilogModule& top, const ImportRequest& request) {
  const std::string where = fmt::format("{}: module {}", listed(request.files), top.name);
  std::vector<VerilogPort> inputs = top.ports_with(true), outputs = top.ports_with(false);
  const auto ties = tied_values(request, where, names_of(inputs));
  std::erase_if(inputs, [&](const VerilogPort& port) { return ties.contains(port.name); });
  if (inputs.size() != 2 || outputs.empty())
    reject(
        "{} has the inputs ({}) and the outputs ({}); a simulator needs one input for each whole "
        "operand, an output and no clock. Hold a mode input with --tie PORT=VALUE, choose another "
        "module with --top, or wrap this one in a module that has such ports",
        where, join(names_of(inputs)), join(names_of(outputs)));
  if (second_comes_first(request, where, inputs[0].name, inputs[1].name))
    std::swap(inputs[0], inputs[1]);
  auto result = std::ranges::find(outputs, request.result, &VerilogPort::name);
  if (request.result.empty() && outputs.size() == 1) result = outputs.begin();
  if (result == outputs.end())
    reject("{}: say with --result which output is the product; {}", where,
           suggest(request.result, names_of(outputs)));
  return {top.name, inputs[0], inputs[1], *result, ties};
}

}  // namespace

CircuitModel simulated_model(const ImportRequest& request, const ScratchFolder& scratch) {
  Simulator simulator(request, scratch);
  const std::vector<VerilogModule> units = find_verilog_modules(simulator.source());
  Connections ports;
  try {
    ports = connect(choose_top(units, request), request);
  } catch (const InputError&) {
    simulator.check_syntax();  // a slip of syntax can hide a module or a port
    throw;
  }
  const auto& [top, first, second, result, ties] = ports;
  simulator.build(ports);

  CircuitModel model{.file = file_defining(top, request)};
  model.where =
      fmt::format("{}: {} (first {}, second {})", model.file, top, first.name, second.name);
  const std::vector<std::string> widths = simulator.simulate(model.where, {});
  const PortTypes types{parse_widths(widths[0] + "x" + widths[1], model.where),
                        parse_number<int>(widths[2]).value_or(0), first.is_signed,
                        second.is_signed};
  if (std::max(types.bits.first, types.bits.second) > 32 || types.result_bits > 64)
    reject("{}: its operands have more than 32 bits, or its output more than 64", model.where);
  const auto run = [simulator = std::move(simulator), types,
                    where = model.where](const std::vector<Operands>& pairs) {
    const std::vector<std::string> words = simulator.simulate(where, pairs);
    std::vector<int64_t> results;
    for (const Operands pair : pairs) {
      const std::string& word = words[3 + results.size()];
      const auto value = parse_number<uint64_t>(word, 16);
      if (!value)
        reject("{} is 'h{}, with x or z bits; is a wire undriven, or a case missing?",
               call_with(where, pair, types), word);
      results.push_back(static_cast<int64_t>(*value));
    }
    return results;
  };
  model.run = [run](const std::vector<Operands>& pairs) {
    // An x commonly shows in the first rows, and all of them can take half a minute.
    constexpr std::ptrdiff_t kFirstRows = 1024;
    if (std::ssize(pairs) > 16 * kFirstRows) run({pairs.begin(), pairs.begin() + kFirstRows});
    return run(pairs);
  };
  read_port_types(model, types, request);
  return model;
}

}  // namespace approxnn
