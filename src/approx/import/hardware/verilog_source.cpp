#include "approx/import/hardware/verilog_source.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "approx/import/tokens.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

using Ports = std::map<std::string_view, VerilogPort>;

bool has_any(Tokens tokens, std::initializer_list<std::string_view> words) {
  return std::ranges::find_first_of(tokens, words) != tokens.end();
}

// Reads `input signed [7:0] a, b, output p`. Further names share the type before them.
void declare(Tokens list, Ports& ports) {
  VerilogPort type;
  for (Tokens part : split_at_commas(list)) {
    part = part.first(std::ranges::find(part, "=") - part.begin());
    if (has_any(part, {"input", "output", "inout"})) type = {.is_input = contains(part, "input")};
    if (part.size() > 1) {
      const bool is_integer = has_any(part, {"byte", "shortint", "int", "integer"});
      type.is_signed = contains(part, "signed") || (is_integer && !contains(part, "unsigned"));
      type.is_vector = is_integer || contains(part, "[");
    }
    // A port may be declared twice, as `input [7:0] a; wire signed [7:0] a;`.
    if (const auto port = ports.find(declared_name(part)); port != ports.end()) {
      port->second.is_input |= type.is_input;
      port->second.is_signed |= type.is_signed;
      port->second.is_vector |= type.is_vector;
    }
  }
}

// `tokens` runs from the module's name up to its `endmodule`.
VerilogModule read_module(Tokens tokens) {
  const auto find = [&](size_t from, std::string_view token) -> size_t {
    return std::find(tokens.begin() + std::min(from, tokens.size()), tokens.end(), token) -
           tokens.begin();
  };
  VerilogModule unit{std::string(tokens[0])};
  size_t at = 1;
  while (at < tokens.size() && tokens[at] == "import") at = find(at, ";") + 1;
  if (at + 1 < tokens.size() && tokens[at] == "#") at += inside(tokens, at + 1).size() + 3;
  if (at >= tokens.size() || tokens[at] != "(") return unit;

  const Tokens list = inside(tokens, at);
  Ports ports;
  for (const Tokens part : split_at_commas(list)) ports[declared_name(part)] = {};
  declare(list, ports);
  for (at += list.size() + 2; at < tokens.size(); ++at) {
    const Tokens word = tokens.subspan(at, 1);
    if (has_any(word, {"function", "task"})) {
      at = find(at, "end" + std::string(word[0]));
    } else if (has_any(word, {"input", "output", "inout", "wire", "reg", "logic"})) {
      const size_t end = find(at, ";");
      declare(tokens.subspan(at, end - at), ports);
      at = end;
    }
  }
  for (const Tokens part : split_at_commas(list)) {
    unit.ports.push_back(ports[declared_name(part)]);
    unit.ports.back().name = declared_name(part);
  }
  return unit;
}

bool is_digits(std::string_view token) {
  return token.find_first_not_of("0123456789") == token.npos;
}

// `tokens` is one module. Gives the seven tokens `wire [ 2031 : 0 ] n` of each such declaration.
std::vector<Tokens> buses_used_bit_by_bit(Tokens tokens) {
  std::map<std::string_view, int> whole_uses;
  std::vector<Tokens> buses;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Tokens next = tokens.subspan(at);
    if (next.size() < 4 || next[1] != "[" || !is_digits(next[2]) || next[3] != "]")
      ++whole_uses[next[0]];
    if (next.size() > 7 && next[0] == "wire" && next[1] == "[" && next[3] == ":" &&
        next[5] == "]" && next[7] == ";")
      buses.push_back(next.first(7));
  }
  std::erase_if(buses, [&](Tokens bus) { return whole_uses[bus.back()] > 1; });
  return buses;
}

}  // namespace

bool VerilogModule::has_only_bits() const {
  return std::ranges::none_of(ports, &VerilogPort::is_vector);
}

std::vector<VerilogPort> VerilogModule::ports_with(bool is_input) const {
  std::vector<VerilogPort> chosen = ports;
  std::erase_if(chosen, [&](const VerilogPort& port) { return port.is_input != is_input; });
  return chosen;
}

std::vector<VerilogModule> find_verilog_modules(std::string_view text) {
  const std::vector<std::string_view> tokens = tokenize(text, Language::verilog);
  std::vector<VerilogModule> units;
  std::set<std::string_view> used;
  for (auto at = tokens.begin(); (at = std::find(at, tokens.end(), "module")) != tokens.end();) {
    const auto end = std::find(++at, tokens.end(), "endmodule");
    if (at == end) continue;
    units.push_back(read_module({at, end}));
    // An instance is a module's name followed by parameters or by a name of its own.
    for (auto token = at + 1; !units.back().ports.empty() && end - token > 1; ++token)
      if (*token != *at && (token[1] == "#" || is_name(token[1]))) used.insert(*token);
    at = end;
  }
  for (VerilogModule& unit : units) unit.is_used = used.contains(unit.name);
  return units;
}

VerilogModule choose_top(std::vector<VerilogModule> units, const ImportRequest& request) {
  const std::string files = listed(request.files);
  if (units.empty()) reject("{}: found no module", files);
  if (!request.top.empty()) {
    const auto named = std::ranges::find(units, request.top, &VerilogModule::name);
    if (named != units.end()) return *named;
    reject("{}: there is no module {}; {}", files, in_quotes(request.top),
           suggest(request.top, names_of(units)));
  }
  std::erase_if(units,
                [](const VerilogModule& unit) { return unit.is_used || unit.ports.empty(); });
  // A library's unused cells have ports of one bit, and fewer outputs than a netlist with such
  // ports.
  const auto has_few_bits = [](const VerilogModule& unit) {
    return unit.has_only_bits() && unit.ports_with(false).size() < 4;
  };
  if (!std::ranges::all_of(units, &VerilogModule::has_only_bits))
    std::erase_if(units, std::mem_fn(&VerilogModule::has_only_bits));
  if (!std::ranges::all_of(units, has_few_bits)) std::erase_if(units, has_few_bits);
  if (units.empty()) reject("{}: found no top module with ports; name one with --top", files);
  // A testbench commonly includes the file that is listed beside it.
  if (std::ranges::count(units, units[0].name, &VerilogModule::name) < std::ssize(units))
    reject("{}: several modules could be the multiplier; choose with --top, and {}", files,
           suggest("", names_of(units)));
  return units[0];
}

bool defines(const std::string& file, const std::string& name) {
  return std::ranges::count(find_verilog_modules(read_source(file)), name, &VerilogModule::name) >
         0;
}

std::string file_defining(const std::string& top, const ImportRequest& request) {
  for (const std::string& file : request.files)
    if (defines(file, top)) return file;
  return request.files[0];
}

std::string escaped(const std::string& name) { return name.starts_with('\\') ? name : '\\' + name; }

std::string parameter_list(const ImportRequest& request) {
  std::vector<std::string> settings;
  for (const std::string& setting : request.parameters) {
    const size_t sign = setting.find('=');
    if (sign == setting.npos || sign == 0 || sign + 1 == setting.size())
      reject("--parameter: found {}; write NAME=VALUE", in_quotes(setting));
    settings.push_back(fmt::format(".{}({})", setting.substr(0, sign), setting.substr(sign + 1)));
  }
  return settings.empty() ? "" : "#(" + join(settings) + ")";
}

bool may_drive_z(std::string_view text) {
  const std::vector<std::string_view> tokens = tokenize(text, Language::verilog);
  bool in_casez = false;
  for (size_t at = 1; at < tokens.size(); ++at) {
    const std::string_view token = tokens[at];
    in_casez = token == "casez" || token == "casex" || (in_casez && token != "endcase");
    if (token.starts_with("bufif") || token.starts_with("notif")) return true;
    const bool is_pattern = in_casez && at + 1 < tokens.size() && tokens[at + 1] != ";";
    if (tokens[at - 1] == "'" && token.find_first_of("zZ") != token.npos && !is_pattern)
      return true;
  }
  return false;
}

std::string with_buses_as_arrays(std::string_view text) {
  const std::vector<std::string_view> tokens = tokenize(text, Language::verilog);
  std::string changed;
  size_t copied = 0;
  for (auto at = tokens.begin(); at != tokens.end();) {
    const auto end = std::find(at + 1, tokens.end(), "endmodule");
    for (const Tokens bus : buses_used_bit_by_bit({at, end})) {
      changed += text.substr(copied, bus[1].data() - text.data() - copied);
      changed += fmt::format(" {} [{}:{}]", bus[6], bus[2], bus[4]);
      copied = bus[6].data() - text.data() + bus[6].size();
    }
    at = end;
  }
  return changed.append(text.substr(copied));
}

}  // namespace approxnn
