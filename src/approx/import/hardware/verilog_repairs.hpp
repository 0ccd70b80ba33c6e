// Rewrites the Verilog that Yosys refuses, with every line where it was.
#pragma once

#include <string>
#include <string_view>

namespace approxnn {

// `text` is preprocessed. Unless `top` is empty, the modules that it doesn't use are left out.
std::string verilog_for_yosys(std::string_view text, const std::string& top);

}  // namespace approxnn
