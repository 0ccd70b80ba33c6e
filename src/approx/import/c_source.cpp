#include "approx/import/c_source.hpp"

#include <algorithm>
#include <bit>

#include "approx/import/names.hpp"
#include "approx/import/text_dump.hpp"
#include "approx/import/tokens.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

CParameter read_parameter(Tokens tokens) {
  CParameter parameter{std::string(declared_name(tokens))};
  for (const std::string_view token : tokens) {
    if (token == "=") break;
    if (token == "*" || token == "[" || (token == "&" && !contains(tokens, "const")))
      parameter.indirection = token[0];
    if (token == "&" || token == parameter.name || parameter.indirection != '\0') continue;
    parameter.type += fmt::format("{}{}", token, token == ":" ? "" : " ");
  }
  return parameter;
}

// `head` is what stands between the last declaration and the braces around `body`.
void add_function(Tokens head, Tokens body, CFunction function, std::vector<CFunction>& found) {
  for (size_t at = 1; at + 1 < head.size(); ++at) {
    if (head[at + 1] != "(" || !is_name(head[at]) || head[at].starts_with("__")) continue;
    if (head[at - 1] == ":" && at > 2) function.name += fmt::format("{}::", head[at - 3]);
    function.name += head[at];
    function.is_member |= head[at - 1] == ":";
    function.returns_value = head[at - 1] != "void";
    for (const Tokens parameter : split_at_commas(inside(head, at + 1)))
      function.parameters.push_back(read_parameter(parameter));
    for (const std::string_view token : body)
      if (is_name(token)) function.mentions.emplace(token);
    found.push_back(std::move(function));
    return;
  }
}

// `scope` holds what the functions in it share: the start of their names, and being members.
void find_definitions(Tokens tokens, const CFunction& scope, std::vector<CFunction>& found) {
  constexpr size_t kLongestScope = 1000;  // which also bounds the recursion
  constexpr std::string_view kScopes[] = {"namespace", "struct", "class"};
  size_t start = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == ";" || tokens[at] == "}") start = at + 1;
    if (tokens[at] != "{") continue;
    const Tokens head = tokens.subspan(start, at - start), body = inside(tokens, at);
    const auto keyword = std::ranges::find_first_of(head, kScopes);
    if (!head.empty() && (head.back() == "extern" || head.back() == "namespace")) {
      start = at + 1;  // its content belongs to this scope
      continue;
    }
    if (keyword != head.end() && (*keyword == "namespace" || !contains(head, "(")) &&
        scope.name.size() < kLongestScope)
      find_definitions(body,
                       {.name = scope.name + join({keyword + 1, head.end()}, "") + "::",
                        .is_member = *keyword != "namespace"},
                       found);
    else
      add_function(head, body, scope, found);
    at += body.size() + 1;
    start = at + 1;
  }
}

std::optional<int64_t> literal_value(Tokens element) {
  const bool has_sign = element.size() == 2 && (element[0] == "-" || element[0] == "+");
  if (element.size() != 1 && !has_sign) return std::nullopt;
  const std::string digits =
      lower_case(element.back().substr(0, element.back().find_first_of("uUlL")));
  const int base = digits.starts_with("0x")   ? 16
                   : digits.starts_with("0b") ? 2
                   : digits.starts_with('0')  ? 8
                                              : 10;
  const auto size = parse_number<int64_t>(digits.substr(base == 16 || base == 2 ? 2 : 0), base);
  if (!size) return std::nullopt;
  return element[0] == "-" ? -*size : *size;
}

Dump read_initialiser(const std::string& where, std::string_view text, Tokens initialiser) {
  const auto line_of = [&](std::string_view token) {
    return 1 + std::ranges::count(text.substr(0, token.data() - text.data()), '\n');
  };
  Dump dump{.where = where, .declared = reading_in_note(where, text)};
  std::vector<int64_t>& values = dump.values_by_radix[10];
  const bool is_nested = initialiser[0] == "{";
  const std::vector<Tokens> rows =
      is_nested ? split_at_commas(initialiser) : std::vector{initialiser};
  size_t columns = 0;
  for (const Tokens row : rows) {
    if (row.empty()) reject("{}: the array has two commas with no row between them", where);
    const std::vector<Tokens> elements = split_at_commas(is_nested ? inside(row, 0) : row);
    if (values.empty()) columns = elements.size();
    if (elements.size() != columns)
      reject("{}:{}: this row has {} values, and the first has {}", where, line_of(row[0]),
             elements.size(), columns);
    for (const Tokens element : elements) {
      const auto value = literal_value(element);
      if (!value)
        reject("{}:{}: {} is not a plain whole number", where, line_of(*element.data()),
               in_quotes(join({element.begin(), element.end()}, "")));
      values.push_back(*value);
    }
  }
  dump.shape = widths_of_shape(std::ssize(rows), static_cast<int64_t>(columns));
  if (is_nested ? !dump.shape : !std::has_single_bit(columns))
    reject("{}: the array has {} values{}; a table's sides are powers of two, such as 256 by 256",
           where, with_commas(std::ssize(values)),
           is_nested ? fmt::format(" in {} rows", rows.size()) : "");
  return dump;
}

}  // namespace

bool CFunction::is_plain() const {
  return returns_value && !is_member && parameters.size() == 2 &&
         std::ranges::all_of(parameters, [](const CParameter& one) {
           return one.indirection == '\0' || one.indirection == '&';
         });
}

bool CFunction::may_multiply() const {
  const auto values = std::ranges::count(parameters, '\0', &CParameter::indirection);
  const auto pointers = std::ssize(parameters) - values;
  if (is_plain()) return true;
  if (is_named_as_user(name) || (!returns_value && pointers == 0)) return false;
  if (is_named_as_multiplier(name)) return parameters.size() >= (returns_value ? 1 : 3);
  // With several pointers at the front, it works through arrays.
  return values >= 2 && (pointers <= 1 || parameters[0].indirection == '\0') &&
         !has_any_word(name, "error errors");
}

std::vector<CFunction> find_c_functions(std::string_view text) {
  std::vector<CFunction> found;
  find_definitions(tokenize(text, Language::c), {}, found);
  return found;
}

std::optional<Dump> read_c_array(const std::string& where, std::string_view text,
                                 const std::string& name) {
  const std::vector<std::string_view> all = tokenize(text, Language::c);
  const Tokens tokens = all;
  std::vector<std::pair<std::string, Tokens>> arrays;
  size_t start = 0, longest = 0;
  for (size_t at = 1; at < tokens.size(); ++at) {
    if (tokens[at] == ";") start = at + 1;
    if (tokens[at] != "{" || (tokens[at - 1] != "=" && tokens[at - 1] != "]")) continue;
    const std::string found(declared_name(tokens.subspan(start, at - start)));
    const Tokens initialiser = inside(tokens, at);
    if (!initialiser.empty() && (name.empty() || name == found)) {
      arrays.emplace_back(found, initialiser);
      longest = std::max(longest, initialiser.size());
    }
    at += initialiser.size() + 1;
    start = at + 1;
  }
  std::erase_if(arrays, [&](const auto& array) { return array.second.size() < longest / 8; });
  if (arrays.empty()) return std::nullopt;
  if (arrays.size() > 1)
    reject("{}: both {} and {} could be the table; choose with --function NAME", where,
           in_quotes(arrays[0].first), in_quotes(arrays[1].first));
  return read_initialiser(where, text, arrays[0].second);
}

}  // namespace approxnn
