#pragma once

#include "approx/multiplier.hpp"
#include "io/setting.hpp"

namespace approxnn {

// What a name, a range, a pattern, a file or a folder stands for. Sources are imported on all
// cores, which runs their code. A folder gives one circuit for each stem among its files.
// `for_synthesis`, a table there takes the gates of the design beside it, if that has the same
// products. Both functions are called on the caller's thread.
std::vector<Multiplier> read_circuits(const Setting& item, bool for_synthesis, const Warn& warn,
                                      const Warn& say);

}  // namespace approxnn
