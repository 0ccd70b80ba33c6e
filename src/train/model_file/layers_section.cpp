// Every type of layer that a model file can name, and its keys.
#include <algorithm>
#include <locale>

#include "core/message.hpp"
#include "layers/basic_layers.hpp"
#include "layers/image_layers.hpp"
#include "ops/elementwise.hpp"
#include "train/model_file/sections.hpp"

namespace approxnn {
namespace {

constexpr int64_t kMaxUnits = 1 << 24;

using Make = decltype(LayerPlan::make);

WeightSettings read_weight_keys(Section& layer) {
  return {layer.choice<Initializer>("initializer",
                                    {"glorot_uniform", "glorot_normal", "he_uniform", "he_normal"},
                                    Initializer::glorot_uniform),
          layer.flag("bias", true)};
}

Make read_dense(Section& layer) {
  const int64_t units = layer.integer("units", {}, 1, kMaxUnits);
  const WeightSettings weights = read_weight_keys(layer);
  return [=](const LayerSite& site) { return make_dense(site, units, weights); };
}

// One number for both axes, or [down, across].
Window::Pair read_pair(Section& layer, const std::string& key, std::optional<Window::Pair> fallback,
                       int64_t least) {
  const Setting* given = layer.find(key);
  if (given == nullptr && fallback && (*fallback)[0] != (*fallback)[1]) return *fallback;
  if (given == nullptr || given->kind != Setting::Kind::list) {
    const int64_t both = layer.integer(key, fallback ? std::optional((*fallback)[0]) : std::nullopt,
                                       least, kMaxWindow);
    return {both, both};
  }
  const std::vector<int64_t> numbers = layer.integers(key, least, kMaxWindow);
  if (numbers.size() != 2)
    reject("{}: found a list of {}; give one number, or [height, width]", layer.where(key),
           numbers.size());
  return {numbers[0], numbers[1]};
}

Make read_conv2d(Section& layer) {
  const int64_t filters = layer.integer("filters", {}, 1, kMaxUnits);
  const Window window{read_pair(layer, "kernel", {}, 1), read_pair(layer, "stride", {{1, 1}}, 1),
                      read_pair(layer, "padding", {{0, 0}}, 0),
                      read_pair(layer, "dilation", {{1, 1}}, 1)};
  const int64_t groups = layer.integer("groups", 1, 1, kMaxUnits);
  const WeightSettings weights = read_weight_keys(layer);
  return [=](const LayerSite& site) { return make_conv2d(site, filters, groups, window, weights); };
}

template <PoolOp Pool>
Make read_pool(Section& layer) {
  const Window::Pair kernel = read_pair(layer, "kernel", {{2, 2}}, 1);
  const Window window{kernel, read_pair(layer, "stride", kernel, 1),
                      read_pair(layer, "padding", {{0, 0}}, 0)};
  return [=](const LayerSite& site) { return make_pool(site, Pool, window); };
}

template <std::unique_ptr<Layer> (*Maker)(const LayerSite&)>
Make without_keys(Section& /*layer*/) {
  return Maker;
}

Make read_shortcut(Section& layer) {
  const Window::Pair stride = read_pair(layer, "stride", {{1, 1}}, 1);
  std::optional<int64_t> channels;
  if (layer.find("channels") != nullptr) channels = layer.integer("channels", {}, 1, kMaxUnits);
  return [=](const LayerSite& site) { return make_shortcut(site, stride, channels); };
}

Make read_batch_norm(Section& layer) {
  const double momentum = layer.number("momentum", 0.1, kUpToOne);
  const auto epsilon = static_cast<float>(layer.number("epsilon", 1e-5, kPositive));
  return [=](const LayerSite& site) { return make_batch_norm(site, momentum, epsilon); };
}

Make elementwise(const std::function<Variable(const Variable&)>& function) {
  return [=](const LayerSite& site) { return make_unary(site.inputs[0], function); };
}

Make read_relu(Section& /*layer*/) { return elementwise(relu); }

Make read_relu6(Section& /*layer*/) { return elementwise(relu6); }

Make read_tanh(Section& layer) {
  const bool is_reproducible = layer.flag("reproducible", false);
  return elementwise([=](const Variable& x) { return tanh(x, is_reproducible); });
}

Make read_elu(Section& layer) {
  const auto alpha = static_cast<float>(layer.number("alpha", 1, kNotNegative));
  return elementwise([=](const Variable& x) { return elu(x, alpha); });
}

Make read_dropout(Section& layer) {
  const auto rate = static_cast<float>(layer.number("rate", 0.5, kBelowOne));
  return [=](const LayerSite& site) { return make_dropout(site, rate); };
}

struct LayerType {
  const char* name;  // those that start with approx_ take a multiplier
  Make (*read)(Section&);
  bool has_weights = false;
};

constexpr LayerType kLayerTypes[] = {
    {"dense", read_dense, true},
    {"approx_dense", read_dense, true},
    {"relu", read_relu},
    {"relu6", read_relu6},
    {"elu", read_elu},
    {"tanh", read_tanh},
    {"dropout", read_dropout},
    {"conv2d", read_conv2d, true},
    {"approx_conv2d", read_conv2d, true},
    {"max_pool2d", read_pool<max_pool2d>},
    {"avg_pool2d", read_pool<avg_pool2d>},
    {"global_avg_pool2d", without_keys<make_global_avg_pool>},
    {"flatten", without_keys<make_flatten>},
    {"batch_norm", read_batch_norm, true},
    {"shortcut", read_shortcut},
    {"add", without_keys<make_add>},
    {"concat", without_keys<make_concat>},
};

constexpr std::string_view kFirstLayerTypes[] = {
    "dense",  "approx_dense",  "relu",       "elu",        "tanh",   "dropout",
    "conv2d", "approx_conv2d", "max_pool2d", "avg_pool2d", "flatten"};

std::string read_name(Section& layer, const std::vector<LayerPlan>& earlier) {
  std::string name = layer.find("name") ? layer.text("name") : std::to_string(earlier.size());
  // Names become parts of tensors' and files' names.
  const auto is_allowed = [](char c) {
    return std::isalnum(c, std::locale::classic()) || c == '_' || c == '.';
  };
  if (name.empty() || name.size() > 100 || name[0] == '.' || !std::ranges::all_of(name, is_allowed))
    reject("{}: found {}; give up to 100 letters, digits, underscores and dots, with no dot first",
           layer.where("name"), in_quotes(name));
  if (lower_case(name) == kNetworkInput || is_reserved_name(name))
    reject("{}: {} is reserved; choose another name", layer.where("name"), in_quotes(name));
  for (const LayerPlan& other : earlier)
    if (lower_case(other.name) == lower_case(name))
      reject("{}: {} is also the name of {}", layer.where("name"), in_quotes(name), other.where);
  return name;
}

std::vector<size_t> read_inputs(Section& layer, bool has_several,
                                const std::vector<LayerPlan>& earlier) {
  const std::string key = has_several ? "inputs" : "input";
  if (!has_several && layer.find(key) == nullptr) return {earlier.size()};
  std::vector<std::string> names = {kNetworkInput};
  for (const LayerPlan& plan : earlier) names.push_back(plan.name);
  std::vector<size_t> inputs;
  for (const std::string& name : has_several ? layer.texts(key) : std::vector{layer.text(key)}) {
    inputs.push_back(
        std::ranges::find(names, lower_case(name), [](auto& one) { return lower_case(one); }) -
        names.begin());
    if (inputs.back() == names.size())
      reject("{}: no earlier layer is named {}; {}", layer.where(key), in_quotes(name),
             suggest(name, names));
  }
  if (has_several && inputs.size() < 2)
    reject("{}: give two or more names, as in [a, b]", layer.where(key));
  return inputs;
}

}  // namespace

bool is_reserved_name(const std::string& name) {
  const std::string first = name.substr(0, name.find('.'));
  return first == "buffer" || first == "data" || first == "optimizer" || first == "shadow";
}

void require_all_used(const std::vector<LayerPlan>& plans) {
  std::vector<bool> is_read(plans.size());
  for (const LayerPlan& plan : plans)
    for (const size_t input : plan.inputs) is_read[input] = true;
  for (size_t index = 0; index + 1 < plans.size(); ++index)
    if (!is_read[index + 1])
      reject("{}: no later layer takes the output of layer {}; name it as an input, or remove it",
             plans[index].where, in_quotes(plans[index].name));
}

LayerPlan read_layer(Section& layer, const std::vector<LayerPlan>& earlier, const OwnLayers& own) {
  std::vector<std::string> names;
  // A program's own type hides ours of the same name, which may have come later than the program.
  for (const auto& [name, make] : own) {
    if (name != lower_case(name) || std::ranges::count(kFirstLayerTypes, name) > 0)
      reject("layer type {} is built in, or not in lower case; choose another name",
             in_quotes(name));
    names.push_back(name);
  }
  for (const LayerType& type : kLayerTypes) names.emplace_back(type.name);
  const size_t chosen = layer.choice("type", names);
  const bool is_own = chosen < own.size();
  return {
      read_name(layer, earlier),
      names[chosen],
      layer.where(),
      read_inputs(layer, !is_own && (names[chosen] == "add" || names[chosen] == "concat"), earlier),
      is_own || kLayerTypes[chosen - own.size()].has_weights,
      is_own ? own.at(names[chosen]) : kLayerTypes[chosen - own.size()].read(layer)};
}

}  // namespace approxnn
