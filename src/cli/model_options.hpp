#pragma once

#include "cli/compute_options.hpp"
#include "train/model_file/model.hpp"

namespace approxnn::cli {

constexpr const char* kRunHelp = "A run's folder, or a model file with --init";

// The flags of every command that reads a model.
struct ModelOptions : ComputeOptions {
  ModelChanges changes;
  std::optional<std::string> init;

  void declare(const Command& command) {
    command.option(
        "--multiplier", changes.multiplier,
        "Replaces every approx_ layer's: exact, a built-in such as mbm:7, a table file, or a unit");
    command.option("--set", changes.assignments,
                   "Changes a key of the model, as in training.epochs=3; repeatable");
    command.option("--init", init, "Weights, as a safetensors file");
    declare_compute_flags(command);
  }
};

}  // namespace approxnn::cli
