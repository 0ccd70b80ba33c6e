#include "approx/import/hardware/verilog_repairs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "approx/import/hardware/verilog_arrays.hpp"
#include "approx/import/hardware/verilog_rewriter.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// In `(input wire a, wire b)`, b is an input too.
std::string with_every_direction(std::string_view text) {
  Rewriter source(text);
  const Tokens tokens = source.tokens;
  std::string_view direction;
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (is_any_of(tokens[at], {"input", "output", "inout"})) direction = tokens[at];
    if (tokens[at] == ";") direction = {};
    if (tokens[at - 1] == "," && !direction.empty() &&
        is_any_of(tokens[at], {"wire", "reg", "logic"}))
      source.replace(tokens.subspan(at, 1), fmt::format("{} {}", direction, tokens[at]));
  }
  return source.result();
}

// `and row[7:0] (y, a, b);` becomes an array of modules that hold one gate each.
std::string without_arrays_of_gates(std::string_view text) {
  Rewriter source(text);
  const Tokens tokens = source.tokens;
  std::set<std::string> modules;
  for (size_t at = 0; at + 2 < tokens.size(); ++at) {
    if (tokens[at + 2] != "[" ||
        !is_any_of(tokens[at], {"and", "nand", "or", "nor", "xor", "xnor", "not", "buf"}))
      continue;
    const size_t open = at + 4 + inside(tokens, at + 2).size();
    if (open >= tokens.size() || tokens[open] != "(") continue;
    std::vector<std::string> pins(split_at_commas(inside(tokens, open)).size());
    if (pins.size() < 2 || (pins.size() > 2 && is_any_of(tokens[at], {"not", "buf"}))) continue;
    for (size_t pin = 0; pin < pins.size(); ++pin) pins[pin] = fmt::format("p{}", pin);
    const std::string name = fmt::format("approxnn_{}{}", tokens[at], pins.size());
    modules.insert(fmt::format("module {} (output p0, input {}); {} ({}); endmodule\n", name,
                               join({pins.begin() + 1, pins.end()}), tokens[at], join(pins)));
    source.replace(tokens.subspan(at, 1), name);
  }
  return source.result() + '\n' + join({modules.begin(), modules.end()}, "");
}

// The rows that give 1, as a sum of products. `ports` starts with the output.
std::string assignment_for(Tokens table, const std::vector<Tokens>& ports) {
  std::string sum = "1'b0", row;
  for (const std::string_view token : table) {
    row += token;
    if (token != ";") continue;
    if (row.ends_with(":1;") && row.size() == ports.size() + 2 &&
        row.find_first_of("xX") == row.npos) {
      sum += " | 1'b1";
      for (size_t i = 1; i < ports.size(); ++i)
        if (const char level = row[i - 1]; level == '0' || level == '1')
          sum += fmt::format(" & {}{} ", level == '0' ? "~" : "", declared_name(ports[i]));
    }
    row.clear();
  }
  return fmt::format("assign {} = {};", declared_name(ports[0]), sum);
}

// Cell libraries give multiplexers and carries as truth tables. Those with a state are left.
std::string with_primitives_as_modules(std::string_view text) {
  Rewriter source(text);
  const Tokens tokens = source.tokens;
  std::set<std::string_view> names;
  for (size_t at = 0; at + 3 < tokens.size(); ++at)
    if (tokens[at] == "primitive" && !contains(up_to(tokens.subspan(at), "endprimitive"), "reg"))
      names.insert(tokens[at + 1]);

  for (size_t at = 0; at + 3 < tokens.size(); ++at) {
    const Tokens next = tokens.subspan(at);
    if (next[0] == "primitive" && names.contains(next[1])) {
      const Tokens head = up_to(next, "table"), rest = next.subspan(head.size());
      const Tokens table = up_to(rest, "endprimitive");
      const std::vector<Tokens> ports = split_at_commas(inside(next, 2));
      if (table.size() == rest.size() || table.empty() || ports.empty()) continue;
      source.replace(next.first(1), "module");
      source.replace(rest.first(table.size() + 1),
                     assignment_for(table.subspan(1), ports) + " endmodule");
      at += head.size() + table.size();
    } else if (names.contains(next[0]) && (next[1] == "(" || next[1] == "#")) {
      // Unlike a module's instance, it may have a delay and no name.
      size_t end = 1;
      if (next[1] == "#")
        end = next[2] == "(" ? 4 + inside(next, 2).size() : next[3] == "." ? 5 : 3;
      if (end >= next.size()) continue;
      source.replace(next.first(end),
                     fmt::format("{} {}", next[0],
                                 next[end] == "(" ? fmt::format("approxnn_cell{} ", at) : ""));
      at += end - 1;
    }
  }
  return source.result();
}

// Blanks out primitives, specify blocks and unused modules.
std::string synthesisable_part(std::string_view text, const std::string& top) {
  const std::vector<std::string_view> tokens = tokenize(text, Language::verilog);
  std::string kept(text);
  // The directives that count the lines of included files stay.
  const auto blank = [&](Tokens part) {
    bool in_directive = false;
    for (const char* at = part[0].data(); at < part.back().data() + part.back().size(); ++at) {
      const std::string_view rest(at, text.data() + text.size());
      in_directive = rest.starts_with("`file_p") || (in_directive && *at != '\n');
      if (!in_directive && *at != '\n') kept[at - text.data()] = ' ';
    }
  };
  std::multimap<std::string_view, Tokens> unused;
  for (auto at = tokens.begin(); at != tokens.end(); ++at) {
    if (*at != "module" && *at != "primitive" && *at != "specify") continue;
    auto end = std::find(at, tokens.end(), "end" + std::string(*at));
    if (end == tokens.end()) continue;
    if (tokens.end() - end > 2 && end[1] == ":") end += 2;  // its name once more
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

}  // namespace

std::string verilog_for_yosys(std::string_view text, const std::string& top) {
  return without_arrays_of_gates(with_arrays_passed_as_vectors(
      with_every_direction(synthesisable_part(with_primitives_as_modules(text), top))));
}

}  // namespace approxnn
