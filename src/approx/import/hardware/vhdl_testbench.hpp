// Runs VHDL in GHDL's simulator, which takes more of the language than its synthesis does, and
// gets some of it right that the synthesis gets wrong.
#pragma once

#include "approx/import/hardware/vhdl.hpp"
#include "approx/import/hardware/wiring.hpp"

namespace approxnn {

// The result for each pair, after a reset and `cycles` clock cycles. The sources' folder must
// still exist.
std::vector<int64_t> simulate_vhdl(const VhdlSources& sources, const Design& design,
                                   const Wiring& wiring, int cycles,
                                   const std::vector<Operands>& pairs, const std::string& where);

}  // namespace approxnn
