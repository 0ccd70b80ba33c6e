#include "approx/import/tokens.hpp"

#include <algorithm>
#include <cctype>

namespace approxnn {
namespace {

bool is_word_letter(unsigned char letter) {
  return std::isalnum(letter) || letter == '_' || letter == '$';
}

bool opens(std::string_view token) { return token == "(" || token == "[" || token == "{"; }
bool closes(std::string_view token) { return token == ")" || token == "]" || token == "}"; }

// Past `mark` or the line's end, whichever comes first without a backslash before it.
size_t length_up_to(std::string_view text, char mark) {
  size_t at = 1;
  while (at < text.size() && text[at] != mark && text[at] != '\n' && text[at] != '\r')
    at += text.substr(at).starts_with("\\\r\n") ? 3 : text[at] == '\\' ? 2 : 1;
  return at + 1;
}

// The length of the space, comment, string or directive that `text` starts with; 0 if none.
size_t length_to_skip(std::string_view text, Language language) {
  const bool is_c = language == Language::c;
  const auto past = [&](const char* end) { return std::min(text.find(end, 2), text.size()) + 2; };
  if (std::isspace(static_cast<unsigned char>(text[0]))) return 1;
  if (language == Language::python || language == Language::matlab) {
    if (text.starts_with("%{") && language == Language::matlab) return past("%}");
    for (const char* quotes : {"\"\"\"", "'''"})
      if (text.starts_with(quotes) && language == Language::python) return past(quotes) + 1;
    if (text[0] == '#' ||
        (language == Language::matlab && (text[0] == '%' || text.starts_with("..."))))
      return std::min(text.find_first_of("\r\n"), text.size());
    // MATLAB's ' may transpose, which then hides only the rest of its line.
    return text[0] == '"' || text[0] == '\'' ? length_up_to(text, text[0]) : 0;
  }
  if (language == Language::vhdl && text.starts_with("--"))
    return std::min(text.find_first_of("\r\n"), text.size());
  if (text.starts_with("/*")) return past("*/");
  if (text.starts_with("//") || text[0] == (is_c ? '#' : '`')) return length_up_to(text, '\n');
  if (text[0] == '"' || (is_c && text[0] == '\'')) return length_up_to(text, text[0]);
  // An attribute, but not the @(*) of an always block.
  if (!is_c && text.starts_with("(*") && text.find_first_not_of(" \t", 2) != text.find(')'))
    return past("*)");
  return 0;
}

}  // namespace

std::vector<std::string_view> tokenize(std::string_view text, Language language) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    size_t length = length_to_skip(text, language);
    if (length == 0) {
      const bool is_escaped_name = language == Language::verilog && text[0] == '\\';
      length = is_escaped_name ? text.find_first_of(" \t\r\n")
                               : std::ranges::find_if_not(text, is_word_letter) - text.begin();
      length = std::max<size_t>(length, 1);
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length, text.size()));
  }
  return tokens;
}

bool is_name(std::string_view token) {
  return std::isalpha(static_cast<unsigned char>(token[0])) || token[0] == '_' || token[0] == '\\';
}

bool contains(Tokens tokens, std::string_view token) {
  return std::ranges::find(tokens, token) != tokens.end();
}

Tokens inside(Tokens tokens, size_t open) {
  size_t end = open + 1;
  for (int depth = 1; end < tokens.size(); ++end) {
    depth += opens(tokens[end]) - closes(tokens[end]);
    if (depth == 0) break;
  }
  return tokens.subspan(open + 1, end - open - 1);
}

std::vector<Tokens> split_at_commas(Tokens tokens) {
  std::vector<Tokens> parts;
  size_t start = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (opens(tokens[at])) {
      at += inside(tokens, at).size() + 1;
    } else if (tokens[at] == ",") {
      parts.push_back(tokens.subspan(start, at - start));
      start = at + 1;
    }
  }
  if (start < tokens.size()) parts.push_back(tokens.subspan(start));
  return parts;
}

std::string_view declared_name(Tokens declaration) {
  std::string_view name;
  for (size_t at = 0; at < declaration.size() && declaration[at] != "="; ++at) {
    if (opens(declaration[at]))
      at += inside(declaration, at).size() + 1;
    else if (is_name(declaration[at]))
      name = declaration[at];
  }
  return name;
}

}  // namespace approxnn
