// The functions that a Python or MATLAB file defines, and which of them is the multiplier.
#pragma once

#include <set>

#include "approx/import/import.hpp"

namespace approxnn {

struct ScriptFunction {
  std::string name;
  std::vector<std::string> parameters;
  size_t required = 0;               // how many of the parameters have no default
  std::vector<std::string> outputs;  // MATLAB's only
  std::set<std::string> mentions;    // every word in its body
  size_t start = 0;                  // in the file
};

std::vector<ScriptFunction> find_script_functions(std::string_view text, bool is_python);

ScriptFunction choose_script_function(std::vector<ScriptFunction> all,
                                      const ImportRequest& request);

}  // namespace approxnn
