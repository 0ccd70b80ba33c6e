#pragma once

#include "approx/synthesis/synthesizer.hpp"
#include "cli/command.hpp"

namespace approxnn::cli {

struct SynthesisOptions {
  bool synthesize = false;
  std::optional<std::string> liberty, operands;

  void add_to(const Command& command) {
    command.flag("--synthesize", synthesize, "Estimate the area, depth and power with Yosys");
    command.option("--liberty", liberty, "Synthesise to this cell library, not to plain gates");
    command.option("--operands", operands,
                   "Estimate the power for the operands in this folder of 'inspect'");
  }

  std::optional<Synthesizer> open() const {
    if (!synthesize && !liberty && !operands) return std::nullopt;
    return Synthesizer(liberty, operands);
  }
};

}  // namespace approxnn::cli
