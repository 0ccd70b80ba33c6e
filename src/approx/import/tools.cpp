#include "approx/import/tools.hpp"

#include <sstream>

#include "approx/import/names.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {

std::string read_source(const std::string& file) {
  constexpr int64_t kMaxSourceBytes = 256 << 20;
  std::string text = read_file(file, kMaxSourceBytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string listed(std::vector<std::string> files) {
  constexpr size_t kMostShown = 3;
  if (files.size() <= kMostShown + 1) return join(files);
  const size_t more = files.size() - kMostShown;
  files.resize(kMostShown);
  return fmt::format("{} and {} more", join(files), more);
}

std::string first_lines(const std::string& text, int count) {
  size_t end = 0;
  for (int line = 0; line < count && end != text.npos; ++line) end = text.find('\n', end + 1);
  return text.substr(0, end);
}

std::string as_argument(const std::string& file) {
  return file.find_first_of("-+@") == 0 ? "./" + file : file;
}

std::vector<Path> include_folders(const ImportRequest& request) {
  std::vector<Path> folders;
  folders.reserve(request.includes.size() + request.files.size());
  for (const std::string& folder : request.includes) folders.push_back(Path(".") / folder);
  for (const std::string& file : request.files) folders.push_back((Path(".") / file).parent_path());
  return folders;
}

std::vector<std::string> preprocessor_flags(const ImportRequest& request) {
  std::vector<std::string> flags;
  for (const Path& folder : include_folders(request)) flags.push_back("-I" + folder.string());
  for (const std::string& definition : request.defines) {
    if (definition.empty()) reject("--define: give NAME or NAME=VALUE");
    flags.push_back("-D" + definition);
  }
  return flags;
}

void replace_all(std::string& text, std::string_view old, std::string_view with) {
  for (size_t at = 0; (at = text.find(old, at)) != text.npos; at += with.size())
    text.replace(at, old.size(), with);
}

std::optional<int64_t> whole_number(const std::string& text) {
  std::string digits = lower_case(text);
  if (digits == "true" || digits == "false") return digits == "true";
  if (const size_t tick = digits.find('\''); tick != digits.npos) digits.replace(0, tick + 1, "0");
  for (const auto& [prefix, radix] : {std::pair("0x", 16), {"0h", 16}, {"0d", 10}, {"0b", 2}})
    if (digits.starts_with(prefix)) return parse_number<int64_t>(digits.substr(2), radix);
  return parse_number<int64_t>(digits);
}

std::map<std::string, std::string> tied_texts(const ImportRequest& request,
                                              const std::string& where,
                                              const std::vector<std::string>& inputs) {
  std::map<std::string, std::string> texts;
  for (const std::string& tie : request.ties) {
    const std::string name = tie.substr(0, tie.find('='));
    if (name.size() + 1 >= tie.size() || !texts.emplace(name, tie.substr(name.size() + 1)).second)
      reject("--tie: found {}; write NAME=VALUE once for each input", in_quotes(tie));
    if (std::ranges::count(inputs, name) == 0)
      reject("{}: --tie names {}, which is no input; {}", where, in_quotes(name),
             suggest(name, inputs));
  }
  return texts;
}

std::map<std::string, int64_t> tied_values(const ImportRequest& request, const std::string& where,
                                           const std::vector<std::string>& inputs) {
  std::map<std::string, int64_t> values;
  for (const auto& [name, text] : tied_texts(request, where, inputs)) {
    const std::optional<int64_t> value = whole_number(text);
    if (!value)
      reject("--tie: found {}; write NAME=VALUE with a whole number, as in 5, 0x5 or 3'b101",
             in_quotes(text));
    values[name] = *value;
  }
  return values;
}

bool second_comes_first(const ImportRequest& request, const std::string& where,
                        const std::string& first, const std::string& second) {
  if (!request.first.empty() && request.first != first && request.first != second)
    reject("{}: --first names {}, which is not an operand; {}", where, in_quotes(request.first),
           suggest(request.first, {first, second}));
  if (request.first.empty() && !request.swap && are_reversed(first, second))
    request.inform(
        fmt::format("{0}: {1} is declared first, so it is the first operand; --first {2} "
                    "chooses the other",
                    where, first, second));
  return !request.first.empty() && request.first == second;
}

void require_tool(const std::string& program, const std::string& package, const std::string& file) {
  if (!is_installed(program))
    reject("{}: reading it needs the program {}; install the package {}", file, program, package);
}

double time_limit(const ImportRequest& request) { return request.time_limit.value_or(30); }

void require_success(const std::string& what, const ProgramResult& result) {
  constexpr size_t kMostLines = 40, kLongestLine = 240;
  if (result.failure.empty()) return;
  std::string message = what + " " + result.failure;
  if (result.timed_out) message += "; if it is slow rather than stuck, raise --time-limit";
  std::istringstream output(result.output);
  size_t shown = 0;
  for (std::string line; shown++ < kMostLines && std::getline(output, line);)
    message += "\n  " + line.substr(0, kLongestLine);
  throw ProgramFailure(message);
}

void require_synthesis(const std::string& what, const ProgramResult& result) try {
  require_success(what, result);
} catch (const ProgramFailure& failure) {
  if (result.timed_out) throw;
  throw NotSynthesisable(failure.what());
}

}  // namespace approxnn
