// Yosys takes no array as a port, and no vector of several dimensions.
#pragma once

#include <string>
#include <string_view>

namespace approxnn {

// Each such array becomes a plain vector, wired to an array of its elements. If one of them is used
// in a way that this can't stand for, the whole text is left as it is.
std::string with_arrays_passed_as_vectors(std::string_view text);

}  // namespace approxnn
