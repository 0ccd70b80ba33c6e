// Imports many circuits on all cores. One that fails doesn't stop the rest.
#pragma once

#include "approx/import/import.hpp"

namespace approxnn {

struct BatchResult {
  Path file;
  std::optional<Table> table;  // named after the file
  std::string failure;
  bool is_part = false;  // it failed, but holds only cells, parts of other circuits or a testbench
  std::vector<std::string> notes, warnings;
};

// Each of the request's files is a circuit, a cell library for all of them, or a folder of such
// files. `take` gets the results on the importing threads, and an InputError from it is that
// circuit's failure. `report` then gets them one at a time, in the files' order.
void import_each(const ImportRequest& request, const std::function<void(BatchResult&)>& take,
                 const std::function<void(const BatchResult&)>& report);

}  // namespace approxnn
