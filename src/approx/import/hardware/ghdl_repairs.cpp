#include "approx/import/hardware/ghdl_repairs.hpp"

#include <map>
#include <sstream>
#include <vector>

#include "approx/import/text_numbers.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

std::vector<std::string> words_before_semicolon(std::string_view line) {
  std::istringstream stream{std::string(line.substr(0, line.find(';')))};
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

// A constant of more than 32 bits is written as a string, which Verilog reads as its letters.
std::string with_bit_strings_as_numbers(std::string line) {
  for (size_t open = 0; (open = line.find('"', open)) != line.npos; ++open) {
    const size_t close = line.find_first_not_of("01XZ", open + 1), count = close - open - 1;
    if (close != line.npos && line[close] == '"' && count > 0)
      line.replace(open, count + 2, fmt::format("{}'b{}", count, line.substr(open + 1, count)));
  }
  return line;
}

// What each `with ... select` gives `when others`, by the name of its result.
std::map<std::string, std::string> other_choices(std::string_view vhdl) {
  std::map<std::string, std::string> choices;
  std::string result;
  while (!vhdl.empty()) {
    const std::vector<std::string> words = words_before_semicolon(take_line(vhdl));
    if (words.size() > 3 && words[0] == "with") result = words[3];
    if (words.size() < 3 || words.back() != "others") continue;
    std::string value = words[0];
    if (value[0] == '(')  // as in (7 downto 0 => 'X')
      value = fmt::format("{{{} + 1{{1'b{}}}}}", value.substr(1), words.at(4).at(1));
    else if (value[0] == '\'')
      value = fmt::format("1'b{}", value.at(1));
    else if (value.starts_with("wrap_"))  // a port of the top entity
      value.erase(0, value.find('_') + 1);
    choices[result] = with_bit_strings_as_numbers(value);
  }
  return choices;
}

std::string with_right_operator(std::string line) {
  const std::vector<std::string> words = words_before_semicolon(line);
  if (words.size() == 6 && words[0] == "assign") {
    const std::string &y = words[1], &a = words[3], &b = words[5];
    if (a.starts_with("$signed(") && words[4] == ">>")
      return fmt::format("assign {} = {} >>> {};", y, a, b);
    if (line.ends_with("// sdiv") || line.ends_with("// srem"))
      return fmt::format("assign {} = $signed({}) {} $signed({});", y, a, words[4], b);
    if (line.ends_with("// smod"))  // its result has the divisor's sign
      return fmt::format(
          "assign {0} = {1} + ({1} != 0 && ({1} < 0) != ($signed({2}) < 0) ? $signed({2}) : 0);", y,
          fmt::format("($signed({}) % $signed({}))", a, b), b);
  }
  // These two are left in VHDL.
  if (words.size() == 4 && words[2] == "std_logic_vector(abs")
    return fmt::format("assign {0} = ({1} < 0 ? -({1} : ({1};", words[0], words[3]);
  if (words.size() == 9 && words[1] == "<=" && words[3] == "when")
    return fmt::format("assign {} = {} {} {} ? {} : {};", words[0], words[4], words[5], words[6],
                       words[2], words[8]);
  return line;
}

}  // namespace

std::string repaired(std::string_view verilog, std::string_view as_vhdl) {
  const std::map<std::string, std::string> others = other_choices(as_vhdl);
  std::string text, chosen;
  size_t module_start = 0;
  int statements = 0;
  while (!verilog.empty()) {
    const std::string line =
        with_right_operator(with_bit_strings_as_numbers(std::string(take_line(verilog))));
    const std::vector<std::string> words = words_before_semicolon(line);
    if (words.empty()) continue;
    if (words[0] == "module") module_start = text.size(), statements = 0;
    statements += line.find(';') != line.npos;
    if (words.size() > 2 && words[0].ends_with(':'))
      chosen = words[0] == "default:" ? "" : words[1];
    if (words[0] == "endcase" && others.contains(chosen))
      text += fmt::format("default: {} <= {};\n", chosen, others.at(chosen));
    text += line + '\n';
    if (words[0] == "endmodule" && statements == 1) text.resize(module_start);
  }
  return text;
}

}  // namespace approxnn
