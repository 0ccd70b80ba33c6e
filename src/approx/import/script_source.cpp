#include "approx/import/script_source.hpp"

#include <algorithm>

#include "approx/import/names.hpp"
#include "approx/import/tokens.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// `tokens` follow `def` or `function`: `f(a, b: int, k=3)` or `[p, q] = f(a, b)`.
ScriptFunction read_head(Tokens tokens) {
  ScriptFunction function;
  const size_t open = std::ranges::find(tokens, "(") - tokens.begin();
  for (const std::string_view token : tokens.first(open))
    if (is_name(token)) function.outputs.emplace_back(token);
  if (function.outputs.empty() || open == tokens.size()) return {};
  function.name = function.outputs.back();
  function.outputs.pop_back();
  for (const Tokens parameter : split_at_commas(inside(tokens, open))) {
    if (parameter.empty() || !is_name(parameter[0]) || parameter[0] == "varargin") continue;
    function.parameters.emplace_back(parameter[0]);
    function.required += !contains(parameter, "=");
  }
  return function;
}

}  // namespace

std::vector<ScriptFunction> find_script_functions(std::string_view text, bool is_python) {
  const Language language = is_python ? Language::python : Language::matlab;
  const std::vector<std::string_view> tokens = tokenize(text, language);
  std::vector<ScriptFunction> found;
  bool is_inside = false;
  for (size_t at = 0; at < tokens.size(); ++at) {
    const size_t start = tokens[at].data() - text.data();
    // In Python, a function ends at the next word in the first column.
    const bool is_outermost = start == 0 || text[start - 1] == '\n' || text[start - 1] == '\r';
    if (is_python && is_outermost && is_name(tokens[at])) is_inside = false;
    if (is_python ? is_outermost && tokens[at] == "def" : tokens[at] == "function") {
      found.push_back(read_head(Tokens(tokens).subspan(at + 1)));
      found.back().start = start;
      is_inside = true;
    }
    if (is_inside) found.back().mentions.emplace(tokens[at]);
  }
  return found;
}

ScriptFunction choose_script_function(std::vector<ScriptFunction> all,
                                      const ImportRequest& request) {
  const std::string& file = request.files[0];
  if (!request.function.empty()) {
    // Of two definitions, the later one holds.
    const auto named = std::find_if(all.rbegin(), all.rend(),
                                    [&](const auto& one) { return one.name == request.function; });
    if (named != all.rend()) return *named;
    reject("{}: defines no function {}; {}", file, in_quotes(request.function),
           suggest(request.function, names_of(all)));
  }
  std::erase_if(all, [](const ScriptFunction& one) {
    return one.parameters.size() < 2 || (one.required == 1 && !is_named_as_multiplier(one.name)) ||
           (!is_named_as_multiplier(one.name) &&
            has_any_word(one.name, "error errors err metrics evaluate compare plot")) ||
           is_named_as_user(one.name);
  });
  std::vector<ScriptFunction> outermost;
  for (const ScriptFunction& one : all)
    if (std::ranges::none_of(all, [&](const ScriptFunction& other) {
          return other.name != one.name && other.mentions.contains(one.name);
        }))
      outermost.push_back(one);
  if (all.empty())
    reject(
        "{}: found no function of two numbers; name one with --function, or define one at the top "
        "level that calls the model",
        file);
  if (outermost.size() != 1)
    reject("{}: several functions could be the multiplier; choose with --function: {}", file,
           join(names_of(outermost.empty() ? all : outermost)));
  return outermost[0];
}

}  // namespace approxnn
