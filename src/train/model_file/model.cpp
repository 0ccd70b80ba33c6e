#include "train/model_file/model.hpp"

#include <limits>

#include "core/float_mode.hpp"
#include "core/message.hpp"
#include "train/arrivals.hpp"
#include "train/model_file/sections.hpp"

namespace approxnn {
namespace {

constexpr int kMaxLayers = 1000;

// A number, or `dynamic` with or without its keys.
LossScaleSettings read_loss_scale(Section& training, Parallel parallel) {
  constexpr Range kScales{kLeastLossScale, kMostLossScale, "a number from 2^-32 to 2^32"};
  const Setting* given = training.find("loss_scale");
  if (given == nullptr) return {};
  if (given->kind != Setting::Kind::map && lower_case(given->text) != "dynamic")
    return {static_cast<float>(training.number(
        "loss_scale", {}, {kScales.low, kScales.high, "dynamic, or a number from 2^-32 to 2^32"}))};
  if (parallel == Parallel::async)
    reject("{}: asynchronous workers can't share a dynamic scale; give a number",
           training.where("loss_scale"));
  Section keys = training.section("loss_scale", "type");
  keys.choice<size_t>("type", {"dynamic"}, 0);
  const LossScaleSettings settings{static_cast<float>(keys.number("initial", 65536, kScales)),
                                   keys.integer("growth_interval", 2000, 1, 1'000'000)};
  keys.finish();
  return settings;
}

TrainingSettings read_training(Section training, const Warn& warn) {
  TrainingSettings settings{
      training.integer("epochs", 10, 1, kMaxEpochs),
      training.integer("batch_size", 128, 1, kMaxTensorSize),
      static_cast<uint64_t>(training.integer("seed", 1, 0, std::numeric_limits<int64_t>::max())),
      training.flag("shuffle", true),
      static_cast<int>(training.integer("workers", 1, 1, kMaxWorkers)),
      training.choice<Parallel>("parallel", {kParallelNames.begin(), kParallelNames.end()},
                                Parallel::none)};
  settings.loss_scale = read_loss_scale(training, settings.parallel);
  // A synchronous run takes a single process's steps, so either may resume the other.
  training.require("parallel").identifies_run = settings.parallel == Parallel::async;
  if (settings.parallel == Parallel::async && std::exchange(settings.workers, 1) > 1)
    warn(training.where("workers") + ": is not used; with async, the ranks are the workers");
  training.require("epochs").identifies_run = false;
  training.finish();
  return settings;
}

// Only a warning, since signals of many channels are shaped [channels, length, 1].
void warn_of_channels_last(const DataSettings& data, const Warn& warn) {
  const Shape shape = data.shape.value_or(Shape{1});
  if (shape.rank() == 3 && shape[0] > 4 && (shape[2] == 1 || shape[2] == 3))
    warn(fmt::format("{}: shape {} means {} channels of {}x{} pixels; the channels come first",
                     data.where, to_string(shape), shape[0], shape[1], shape[2]));
}

// Returns each layer's `multiplier`, or null. Where blocks were written out, positions are no
// longer the file's, so messages give names.
std::vector<Setting*> read_layers(Section& top, bool had_blocks, const OwnLayers& own,
                                  Model& model) {
  Setting& list = top.require("layers");
  if (list.kind != Setting::Kind::list || list.children.empty())
    reject("{}: give a list of layers, each on a line such as '- {{type: dense, units: 10}}'",
           top.where("layers"));
  if (list.children.size() > kMaxLayers)
    reject("{}: has {} layers; the limit is {}", top.where("layers"), list.children.size(),
           kMaxLayers);
  std::vector<Setting*> multipliers;
  for (Setting& item : list.children) {
    const Setting* name = had_blocks ? item.find("name") : nullptr;
    const std::string label = name != nullptr ? name->text : std::to_string(model.layers.size());
    Section layer(item, fmt::format("layers[{}]", label), "type");
    const LayerPlan& plan = model.layers.emplace_back(read_layer(layer, model.layers, own));
    const bool is_approximate = plan.type.starts_with("approx_");
    if (!is_approximate && item.find("multiplier") != nullptr)
      reject("{}: {} takes no multiplier; only approx_ layers, such as approx_dense, do",
             layer.where("multiplier"), plan.type);
    multipliers.push_back(is_approximate ? layer.find("multiplier") : nullptr);
    layer.finish();
  }
  require_all_used(model.layers);
  return multipliers;
}

void flatten(const Setting& setting, const std::string& name, Identity& values) {
  if (!setting.identifies_run) return;
  if (setting.kind == Setting::Kind::value) values[name] = setting.text;
  int index = 0;
  for (const Setting& child : setting.children)
    flatten(child,
            setting.kind == Setting::Kind::list ? fmt::format("{}[{}]", name, index++)
                                                : name + (name.empty() ? "" : ".") + child.key,
            values);
}

}  // namespace

Model read_model(Setting file, const ModelChanges& changes, const Warn& warn) {
  const StandardFloatMode float_mode;
  assign(file, changes.assignments, warn);
  if (changes.multiplier)
    replace_multipliers(
        file,
        {.kind = Setting::Kind::value, .text = *changes.multiplier, .origin = "--multiplier"});
  const bool has_blocks = file.find("blocks") != nullptr;
  expand_blocks(file);
  Model model{.name = file.origin, .optimizer = OptimizerSettings()};
  Section top(file, "");
  top.require_version_up_to(kModelVersion);
  top.require("data");
  model.data = read_data(top.section("data", "name"));
  warn_of_channels_last(model.data, warn);
  model.data.own = changes.own_data;
  const std::vector<Setting*> own_multipliers =
      read_layers(top, has_blocks, changes.own_layers, model);
  model.loss = top.choice<Loss>("loss", {"softmax_cross_entropy", "mse"});
  model.training = read_training(top.section("training"), warn);
  if (model.training.parallel == Parallel::async) top.require("training").erase("workers");
  read_optimizer(top.section("optimizer", "type"), model);
  Setting* multiplier = top.find("multiplier");
  const bool has_quantization = top.find("quantization") != nullptr;
  top.finish();
  read_multipliers(multiplier, own_multipliers, changes, model, warn);
  if (has_quantization || uses_integers(model))
    read_quantization(top.section("quantization"), model, warn);
  model.resolved = std::move(file);
  return model;
}

std::optional<IdentityDifference> first_difference(const Identity& one, const Identity& other) {
  const auto shown = [](const Identity& identity, const std::string& key) -> std::string {
    const auto found = identity.find(key);
    const bool is_multiplier = key.find(".multiplier.") != key.npos;
    if (found == identity.end()) return is_multiplier ? "exact" : "not set";
    return is_multiplier ? "the table " + found->second.substr(0, 12) : found->second;
  };
  for (const Identity* identity : {&one, &other})
    for (const auto& [key, value] : *identity)
      if (shown(one, key) != shown(other, key))
        return IdentityDifference{key, shown(one, key), shown(other, key)};
  return std::nullopt;
}

Identity Model::identity() const {
  Identity values;
  flatten(resolved, "", values);
  for (size_t position = 0; position < layers.size(); ++position)
    for (size_t pass = 0; pass < kPassNames.size(); ++pass)
      if (const Multiplier& multiplier = layers[position].multipliers[pass]; !multiplier.is_exact())
        values[fmt::format("layers[{}].multiplier.{}", position, kPassNames[pass])] =
            multiplier.sha256();
  return values;
}

}  // namespace approxnn
