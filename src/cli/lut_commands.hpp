#pragma once

#include "approx/table.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace approxnn::cli {

void add_lut_import(const Command& lut);
void add_lut_inspection(const Command& lut);  // info, diff, list

// Null if there is none.
Json json_of(const std::optional<Synthesis>& synthesis);

}  // namespace approxnn::cli
