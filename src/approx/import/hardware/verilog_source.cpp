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
  if (units.size() > 1)
    reject("{}: several modules could be the multiplier; choose with --top, and {}", files,
           suggest("", names_of(units)));
  return units[0];
}

std::string file_defining(const std::string& top, const ImportRequest& request) {
  for (const std::string& file : request.files)
    if (std::ranges::count(find_verilog_modules(read_source(file)), top, &VerilogModule::name) > 0)
      return file;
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

std::string synthesisable_part(std::string_view text, const std::string& top) {
  const std::vector<std::string_view> tokens = tokenize(text, Language::verilog);
  std::string kept(text);
  // Directives stay, since they count the lines of included files.
  const auto blank = [&](Tokens part) {
    bool in_directive = false;
    for (const char* at = part[0].data(); at < part.back().data() + part.back().size(); ++at) {
      in_directive = *at == '`' || (in_directive && *at != '\n');
      if (!in_directive && *at != '\n') kept[at - text.data()] = ' ';
    }
  };
  std::multimap<std::string_view, Tokens> unused;
  for (auto at = tokens.begin(); at != tokens.end(); ++at) {
    if (*at != "module" && *at != "primitive" && *at != "specify") continue;
    const auto end = std::find(at, tokens.end(), "end" + std::string(*at));
    if (end == tokens.end()) continue;
    if (*at == "module")
      unused.emplace(at[1], Tokens(at, end + 1));
    else
      blank({at, end + 1});
  }
  if (top.empty()) return kept;
  for (std::vector<std::string_view> wanted = {top}; !wanted.empty();) {
    const auto [first, end] = unused.equal_range(wanted.back());
    wanted.pop_back();
    for (auto each = first; each != end; ++each)
      if (each != first && std::ranges::equal(each->second, first->second))
        blank(each->second);  // a file that is both listed and included
      else
        wanted.insert(wanted.end(), each->second.begin(), each->second.end());
    unused.erase(first, end);
  }
  for (const auto& [name, part] : unused) blank(part);
  return kept;
}

std::string with_every_direction(std::string_view text) {
  const std::vector<std::string_view> tokens = tokenize(text, Language::verilog);
  std::string changed;
  std::string_view direction;
  size_t copied = 0;
  for (size_t at = 1; at < tokens.size(); ++at) {
    const Tokens word = Tokens(tokens).subspan(at, 1);
    if (has_any(word, {"input", "output", "inout"})) direction = word[0];
    if (word[0] == ";") direction = {};
    if (tokens[at - 1] != "," || direction.empty() || !has_any(word, {"wire", "reg", "logic"}))
      continue;
    const size_t start = word[0].data() - text.data();
    changed.append(text.substr(copied, start - copied)).append(direction) += ' ';
    copied = start;
  }
  return changed.append(text.substr(copied));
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
