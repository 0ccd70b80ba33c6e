#include "approx/import/hardware/vhdl_testbench.hpp"

#include <algorithm>
#include <sstream>

#include "approx/import/names.hpp"
#include "approx/import/tokens.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// It repeats the entity's own context, generics and types, so it needs to understand none of them.
// Each line that it reads has the bits of all inputs; it then writes those of all outputs.
constexpr const char* kVhdlTestbench = R"({0}
entity approxnn_testbench is {1} end;
architecture plain of approxnn_testbench is
{2}
begin
  approxnn_circuit : entity work.{3} {4} port map ({5});
  process
    file axn_in : std.textio.text open read_mode is "{6}";
    file axn_out : std.textio.text open write_mode is "{7}";
    variable axn_read, axn_written : std.textio.line;
    variable axn_bit : character;
    variable axn_sum : integer;
  begin
    while not std.textio.endfile(axn_in) loop
      std.textio.readline(axn_in, axn_read);
{8}
      wait for 1 ms;
{9}
      std.textio.writeline(axn_out, axn_written);
    end loop;
    wait;
  end process;
end;
)";

struct EntityText {
  std::string context, generics;
  std::vector<std::string> generic_names;
  std::map<std::string, std::string> port_types;
};

std::string text_of(Tokens tokens) {
  return tokens.empty() ? "" : std::string(tokens[0].data(), tokens.back().end());
}

// Calls `declare` for each name in a list such as
// `a, b : in bit := '0'; p : out bit`, with its type.
template <class Declare>
void for_each_declared(Tokens list, const Declare& declare) {
  while (!list.empty()) {
    const Tokens one = list.first(std::ranges::find(list, ";") - list.begin());
    list = list.subspan(std::min(one.size() + 1, list.size()));
    const auto colon = std::ranges::find(one, ":");
    if (one.end() - colon < 2) continue;
    const auto type =
        colon + 1 +
        has_any_word(colon[1], "in out inout buffer") * (words_of(colon[1]).size() == 1);
    for (const Tokens name : split_at_commas({one.begin(), colon}))
      declare(lower_case(name.back()), text_of({type, std::find(type, one.end(), ":")}));
  }
}

EntityText entity_text(const VhdlSources& sources) {
  const std::vector<std::string_view> tokens = tokenize(sources.text, Language::vhdl);
  const auto is = [&](size_t at, std::string_view word) {
    return at < tokens.size() && lower_case(tokens[at]) == word;
  };
  EntityText entity;
  size_t at = 0;
  for (; at < tokens.size() && !(is(at, "entity") && is(at + 1, sources.top) && is(at + 2, "is"));
       ++at)
    if (is(at, "end"))
      entity.context.clear();
    else if (is(at, "library") || is(at, "use"))
      entity.context +=
          text_of({tokens.begin() + at, std::find(tokens.begin() + at, tokens.end(), ";")}) + ";\n";
  for (; at < tokens.size() && !is(at, "end"); ++at)
    if (is(at, "generic")) {
      const Tokens list = inside(tokens, at + 1);
      entity.generics = "generic " + text_of(Tokens(tokens).subspan(at + 1, list.size() + 2)) + ";";
      for_each_declared(list, [&](const std::string& name, const std::string&) {
        entity.generic_names.push_back(fmt::format("{0} => {0}", name));
      });
    } else if (is(at, "port")) {
      for_each_declared(inside(tokens, at + 1), [&](const std::string& name, std::string type) {
        entity.port_types[name] = std::move(type);
      });
    }
  return entity;
}

// The statements that set an input from the line, or add an output to it, from the highest bit.
std::string transfer(const Port& port, const std::string& name, const std::string& type) {
  const size_t width = port.nets.size();
  if (has_any_word(type.substr(0, type.find_first_of(" (")), "integer natural positive")) {
    // GHDL gives a sign bit to a range that has negative numbers.
    const std::string is_signed = name + "_type'low < 0";
    if (port.is_input)
      return fmt::format(
          "for i in 1 to {1} loop std.textio.read(axn_read, axn_bit); if i = 1 then axn_sum := 0; "
          "if {2} and axn_bit = '1' then axn_sum := -1; end if; end if; axn_sum := 2 * axn_sum + "
          "boolean'pos(axn_bit = '1'); end loop; {0} <= axn_sum;\n",
          name, width, is_signed);
    return fmt::format(
        "for i in {1} - 1 downto 0 loop axn_sum := {0}; for j in 1 to i loop axn_sum := (axn_sum - "
        "axn_sum mod 2) / 2; end loop; std.textio.write(axn_written, axn_sum mod 2); end loop;\n",
        name, width);
  }
  const bool is_array = width > 1 || type.find('(') != type.npos;
  const std::string bit = is_array ? name + "(i)" : name;
  const std::string statement =
      port.is_input ? fmt::format(
                          "std.textio.read(axn_read, axn_bit); if axn_bit = '1' then {0} <= '1'; "
                          "else {0} <= '0'; end if;",
                          bit)
                    : fmt::format(
                          "axn_bit := 'x'; if {0} = '1' then axn_bit := '1'; elsif {0} = '0' then "
                          "axn_bit := '0'; end if; std.textio.write(axn_written, axn_bit);",
                          bit);
  return is_array ? fmt::format("for i in {}'range loop {} end loop;\n", name, statement)
                  : statement + '\n';
}

std::string testbench_for(const VhdlSources& sources, const Design& design, const Path& stimuli,
                          const Path& responses) {
  EntityText entity = entity_text(sources);
  std::string signals, inputs, outputs;
  std::vector<std::string> connections;
  for (const Port& port : design.ports) {
    std::string own = lower_case(port.name);
    if (!entity.port_types.contains(own)) own += kKeywordSuffix;
    const std::string name = fmt::format("axn_port{}", connections.size());
    signals += fmt::format("subtype {0}_type is {1}; signal {0} : {0}_type;\n", name,
                           entity.port_types[own]);
    connections.push_back(fmt::format("{} => {}", own, name));
    (port.is_input ? inputs : outputs) += transfer(port, name, entity.port_types[own]);
  }
  return fmt::format(
      kVhdlTestbench, entity.context, entity.generics, signals, sources.top,
      entity.generics.empty() ? "" : "generic map (" + join(entity.generic_names) + ")",
      join(connections), stimuli.string(), responses.string(), inputs, outputs);
}

}  // namespace

std::vector<int64_t> simulate_vhdl(const VhdlSources& sources, const Design& design,
                                   const Wiring& wiring, int cycles,
                                   const std::vector<Operands>& pairs, const std::string& where) {
  using Role = Control::Role;
  // Each step has the role that is active, and the clock's level.
  std::vector<std::pair<Role, bool>> steps;
  const int resets = wiring.has(Role::reset) && wiring.has(Role::clock) ? kResetCycles : 0;
  for (int cycle = -resets; cycle < cycles; ++cycle)
    for (const bool clock : {false, true, false})
      steps.emplace_back(cycle < 0 ? Role::reset : cycle == 0 ? Role::start : Role::enable, clock);
  if (cycles == 0) steps.emplace_back(Role::start, false);

  std::string stimuli;
  const std::vector<Net> first = wiring.first.nets(), second = wiring.second.nets();
  std::map<Net, bool> levels = wiring.tied;
  for (const Operands pair : pairs)
    for (const auto& [active, clock] : steps) {
      for (size_t bit = 0; bit < first.size(); ++bit) levels[first[bit]] = pair.first >> bit & 1;
      for (size_t bit = 0; bit < second.size(); ++bit) levels[second[bit]] = pair.second >> bit & 1;
      for (const Control& control : wiring.controls)
        levels[control.port.nets[0]] = control.level(active, clock);
      for (const Port& port : design.ports)
        for (auto net = port.nets.rbegin(); port.is_input && net != port.nets.rend(); ++net)
          stimuli += levels[*net] ? '1' : '0';
      stimuli += '\n';
    }
  const ScratchFolder& scratch = *sources.scratch;
  const Path responses = scratch.write("responses", "");
  const Path testbench =
      scratch.write("testbench.vhd",
                    testbench_for(sources, design, scratch.write("stimuli", stimuli), responses));
  std::vector<std::string> run = {testbench, "-r", "approxnn_testbench", "--ieee-asserts=disable"};
  append(run, sources.generics);
  require_success(where + ": the simulation", sources.run_ghdl("-c", {}, run));

  std::map<Net, size_t> columns;
  size_t column = 0;
  for (const Port& port : design.ports)
    for (auto net = port.nets.rbegin(); !port.is_input && net != port.nets.rend(); ++net)
      columns[*net] = column++;
  std::istringstream lines(read_file(responses, kMaxDataBytes));
  const std::vector<Net> product = wiring.result.nets();
  std::vector<int64_t> results;
  for (const auto& [a, b] : pairs) {
    std::string line(column, 'x'), next;
    bool was_done = true;
    for (size_t step = 0; step < steps.size(); ++step) {
      if (!(lines >> next))
        reject("{}: the simulation ended before it had given every product", where);
      const bool is_done = wiring.done && next.at(columns[wiring.done->nets[0]]) == '1';
      if (!wiring.done || cycles == 0 || (is_done && !was_done && steps[step].first != Role::reset))
        line = next;
      was_done = is_done;
    }
    uint64_t result = 0;
    for (size_t bit = 0; bit < product.size(); ++bit) {
      const char level = line.at(columns[product[bit]]);
      if (level == 'x')
        reject("{}: f({}, {}) has bits that are neither 0 nor 1; is a signal undriven?", where, a,
               b);
      result |= uint64_t{level == '1'} << bit;
    }
    results.push_back(static_cast<int64_t>(result));
  }
  return results;
}

}  // namespace approxnn
