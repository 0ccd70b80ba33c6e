// A model file, read and checked.
#pragma once

#include <map>

#include "layers/layer.hpp"
#include "optim/optimizer.hpp"
#include "optim/schedule.hpp"
#include "train/data/dataset.hpp"
#include "train/model_file/changes.hpp"

namespace approxnn {

constexpr int kModelVersion = 1;

enum class Parallel : uint8_t { none, sync, async };
constexpr std::array<const char*, 3> kParallelNames = {"none", "sync", "async"};

constexpr float kLeastLossScale = 0x1p-32F, kMostLossScale = 0x1p32F;

struct LossScaleSettings {
  float scale = 1;              // at first, if it is dynamic
  int64_t growth_interval = 0;  // in steps
  bool is_dynamic() const { return growth_interval > 0; }
};

struct TrainingSettings {
  int64_t epochs, batch_size;
  uint64_t seed;
  bool shuffle;
  int workers;
  Parallel parallel;
  LossScaleSettings loss_scale;
};

using Identity = std::map<std::string, std::string>;

struct Model {
  std::string name;  // for messages
  DataSettings data;
  std::vector<LayerPlan> layers;
  Loss loss;
  OptimizerSettings optimizer;
  Schedule schedule;
  TrainingSettings training;

  // The file with every default written out. It names table files by the keys of `tables`.
  Setting resolved;
  std::map<std::string, Multiplier> tables;

  // Every setting that decides the weights and is not at its default, by key, with multipliers as
  // hashes. Leaving defaults out lets a later version add keys and still resume this one's runs.
  Identity identity() const;
};

// A key, and its two values as a message would show them.
struct IdentityDifference {
  std::string key, one, other;
};
std::optional<IdentityDifference> first_difference(const Identity& one, const Identity& other);

// True if `name` starts as the names of a checkpoint's other tensors do, and so no layer's may.
bool is_reserved_name(const std::string& name);

using OwnLayers = std::map<std::string, decltype(LayerPlan::make)>;  // by type

// What --set and --multiplier ask for, and what an embedding program adds to the names in a file.
struct ModelChanges {
  std::vector<std::string> assignments;
  std::optional<std::string> multiplier;
  std::map<std::string, Multiplier> own_multipliers;
  OwnLayers own_layers;
  OwnData own_data;
};

Model read_model(Setting file, const ModelChanges& changes, const Warn& warn);

}  // namespace approxnn
