// What running compilers, simulators and interpreters has in common.
#pragma once

#include <algorithm>
#include <map>

#include "approx/import/import.hpp"
#include "approxnn/error.hpp"
#include "io/process.hpp"

namespace approxnn {

// The file's content, less any byte-order mark.
std::string read_source(const std::string& file);

// For a message: "a.v, b.v, c.v and 4 more".
std::string listed(std::vector<std::string> files);

// A simulator's complaints can run to hundreds.
std::string first_lines(const std::string& text, int count);

// A file's name as an argument that no tool takes for a flag.
std::string as_argument(const std::string& file);

// Those of --include, and then the sources' own.
std::vector<Path> include_folders(const ImportRequest& request);

// -I for those, and -D for --define.
std::vector<std::string> preprocessor_flags(const ImportRequest& request);

inline void append(std::vector<std::string>& command, const std::vector<std::string>& more) {
  command.insert(command.end(), more.begin(), more.end());
}

void replace_all(std::string& text, std::string_view old, std::string_view with);

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& things) {
  std::vector<std::string> names(things.size());
  std::ranges::transform(things, names.begin(), &Named::name);
  return names;
}

// Such as 5, -5, 0x5, 0b101, 3'b101 or true.
std::optional<int64_t> whole_number(const std::string& text);
// What --tie gives, by the name of the input. Throws if it names none of `inputs`.
std::map<std::string, std::string> tied_texts(const ImportRequest& request,
                                              const std::string& where,
                                              const std::vector<std::string>& inputs);
std::map<std::string, int64_t> tied_values(const ImportRequest& request, const std::string& where,
                                           const std::vector<std::string>& inputs);

// True if --first names `second`. Throws if it names neither.
bool second_comes_first(const ImportRequest& request, const std::string& where,
                        const std::string& first, const std::string& second);

// Throws if `program`, which `file` needs, is not installed, and names its package.
void require_tool(const std::string& program, const std::string& package, const std::string& file);

// The seconds that each step may take.
double time_limit(const ImportRequest& request);

struct ProgramFailure : InputError {
  using InputError::InputError;
};

// Throws a ProgramFailure that shows the program's own words, if it failed.
void require_success(const std::string& what, const ProgramResult& result);

// A design that can't be made into gates, or whose gates leave its result unknown. A simulator may
// still run it.
struct NotSynthesisable : InputError {
  using InputError::InputError;
};

// A module that no file defines, or that two do. A simulator that fails too has nothing to add.
struct WrongFiles : NotSynthesisable {
  using NotSynthesisable::NotSynthesisable;
};

// The same with a NotSynthesisable, unless the program met the time limit, as a simulator would
// too.
void require_synthesis(const std::string& what, const ProgramResult& result);

}  // namespace approxnn
