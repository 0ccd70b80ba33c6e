// The readers of a model file's sections.
#pragma once

#include "io/section.hpp"
#include "train/model_file/model.hpp"

namespace approxnn {

constexpr int64_t kMaxEpochs = 1'000'000;

DataSettings read_data(Section data);
Normalize read_normalize(Section& data, const std::optional<Shape>& shape);

// What a layer names to take the input of the network, or of its block.
constexpr const char* kNetworkInput = "input";

// Writes each use of one of the file's `blocks` out as plain layers, and removes the blocks.
void expand_blocks(Setting& file);

// All but the multipliers.
LayerPlan read_layer(Section& layer, const std::vector<LayerPlan>& earlier, const OwnLayers& own);
void require_all_used(const std::vector<LayerPlan>& plans);

// Needs `model.training`.
void read_optimizer(Section optimizer, Model& model);

// `fallback` is the model's `multiplier`, and `own` each layer's; any may be null.
void read_multipliers(Setting* fallback, const std::vector<Setting*>& own,
                      const ModelChanges& changes, Model& model, const Warn& warn);

// Both need the layers' multipliers.
void read_quantization(const Section& keys, Model& model, const Warn& warn);
bool uses_integers(const Model& model);

}  // namespace approxnn
