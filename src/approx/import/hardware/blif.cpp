#include "approx/import/hardware/blif.hpp"

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

#include "approx/import/text_numbers.hpp"
#include "approx/import/tokens.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// Without its comment, and joined to the next where it ends in a backslash.
std::string take_statement(std::string_view& text) {
  std::string statement;
  for (bool goes_on = true; goes_on && !text.empty();) {
    std::string_view line = take_line(text);
    line = line.substr(0, line.find('#'));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    goes_on = line.ends_with('\\');
    statement.append(line.substr(0, line.size() - goes_on)).append(goes_on, ' ');
  }
  return statement.erase(0, statement.find_first_not_of(" \t"));
}

}  // namespace

Blif read_blif(const std::string& where, std::string_view text, const std::string& top) {
  Blif blif{.model = top};
  std::vector<std::string> models;
  bool is_open = false;
  std::set<std::string> defined;
  const auto end_model = [&] {
    // With `write_blif -impltf`, Yosys leaves its two constants undefined.
    for (const auto& [name, cover] : {std::pair("$false", ""), {"$true", "1\n"}})
      if (!defined.contains(name)) blif.text += fmt::format(".names {}\n{}", name, cover);
    blif.text += ".end\n";
    defined.clear();
    is_open = false;
  };
  while (!text.empty()) {
    const std::string statement = take_statement(text);
    std::istringstream words(statement);
    std::string keyword;
    words >> keyword;
    if (is_open && (keyword == ".model" || keyword == ".end")) end_model();
    if (keyword == ".end") continue;
    if (keyword == ".model") {
      words >> models.emplace_back();
      if (blif.model.empty()) blif.model = models.back();
      is_open = true;
    }
    if (keyword == ".names") defined.insert(statement.substr(statement.find_last_of(" \t") + 1));
    if ((keyword == ".inputs" || keyword == ".outputs") && is_open && models.back() == blif.model)
      for (std::string port; words >> port;) blif.ports.push_back(port);
    if (!keyword.starts_with(".default_") && !keyword.starts_with(".input_") &&
        !keyword.starts_with(".output_") && !keyword.starts_with(".wire") &&
        keyword.find("delay") == keyword.npos && keyword != ".area")
      blif.text += statement + '\n';
  }
  if (is_open) reject("{}: its last model has no .end; was the file cut short?", where);
  if (blif.model.empty()) reject("{}: found no .model with a name", where);
  if (std::ranges::count(models, blif.model) == 0)
    reject("{}: there is no model {}; {}", where, in_quotes(top), suggest(top, models));
  return blif;
}

std::string genlib_as_verilog(const std::string& where, std::string_view text) {
  std::string plain, verilog;
  while (!text.empty()) plain += take_statement(text) + ' ';
  std::istringstream words(plain);
  std::set<std::string> gates;
  // Such as `GATE nand2 2 O=!(a*b);`
  for (std::string word, name, area, equation; words >> word;) {
    if (word != "GATE" || !(words >> name >> area) || !std::getline(words, equation, ';')) continue;
    const std::vector<std::string_view> tokens = tokenize(equation, Language::verilog);
    if (tokens.size() < 3 || tokens[1] != "=" || equation.find('\'') != equation.npos ||
        !gates.insert(name).second)
      reject("{}: the gate {} is not given once, as OUTPUT=EXPRESSION with !, * and +", where,
             in_quotes(name));
    std::set<std::string> inputs;
    std::string expression;
    for (const std::string_view token : Tokens(tokens).subspan(2)) {
      if (token == "CONST0" || token == "CONST1") {
        expression += fmt::format("1'b{}", token.back());
      } else if (is_name(token)) {
        inputs.insert(fmt::format(", input \\{} ", token));
        expression += fmt::format("\\{} ", token);
      } else {
        expression += token == "*" ? "&" : token == "+" ? "|" : token;
      }
    }
    verilog += fmt::format("module \\{0} (output \\{1} {2}); assign \\{1} = {3}; endmodule\n", name,
                           tokens[0], join({inputs.begin(), inputs.end()}, ""), expression);
  }
  return verilog;
}

}  // namespace approxnn
