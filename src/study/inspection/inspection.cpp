#include "study/inspection/inspection.hpp"

#include <algorithm>
#include <numeric>

#include "core/float_mode.hpp"
#include "core/random.hpp"
#include "io/npy.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

// The trained model on `backend`, with exact products in the layers that `keeps` turns down.
Predictor copy_of(Backend& backend, const TrainedModel& trained, int64_t training_samples,
                  const std::function<bool(size_t layer)>& keeps) {
  Model model = trained.model;
  for (size_t layer = 0; layer < model.layers.size(); ++layer)
    if (!keeps(layer)) model.layers[layer].multipliers = {};
  Predictor copy(backend, model, trained.predictor.preprocessing(), training_samples);
  TensorFile tensors;
  store(trained.predictor.network().named_weights(), tensors);
  store(trained.predictor.network().named_buffers(), tensors);
  restore(copy.network().named_weights(), tensors, model.name);
  restore(copy.network().named_buffers(), tensors, model.name);
  return copy;
}

// What each layer is given in one step.
struct Operands {
  std::vector<Tensor> activations;  // all of them
  std::vector<Tensor> output_gradients;
  std::vector<Tensor> weight_gradients;  // undefined for a layer without products

  Operands(Predictor& predictor, const Batch& batch) : activations{batch.features} {
    Network& network = predictor.network();
    const size_t count = network.plans().size();
    output_gradients.resize(count);
    weight_gradients.resize(count);
    const auto tap = [&](size_t layer, Activations& alive) {
      const Variable y = alive.back();
      activations.push_back(y.value());
      alive.back() = Variable::record(y.value(), {y}, [this, y, layer](const Tensor& dy) {
        output_gradients[layer] = dy;
        y.add_gradient(dy);
      });
    };
    predictor
        .loss(network.run({Variable(batch.features)}, {.records_gradients = true}, tap),
              batch.labels)
        .backward();
    for (size_t layer = 0; layer < count; ++layer)
      if (network.runs(layer, kWeightGradient))
        weight_gradients[layer] = network.layer(layer).parameters[0].value.take_gradient();
    network.compute_with(network.weights());
  }
};

// The result of one pass of one layer, and of no other pass, whose products go to `counts`.
Tensor run_pass(Network& network, PassFindings& findings, const Operands& operands,
                OperandTap& tap) {
  Layer& layer = network.layer(findings.layer);
  OperandCounts* counts = findings.operands ? &*findings.operands : nullptr;
  const Variable x(operands.activations[network.plans()[findings.layer].inputs[0]],
                   findings.pass == kInputGradient);
  Variable& weight = layer.parameters[0].value;
  weight = Variable(weight.value(), findings.pass == kWeightGradient);

  tap.counts = findings.pass == kForward ? counts : nullptr;
  const Variable y = layer.forward({x}, {.records_gradients = true});
  Tensor result = y.value();
  if (findings.pass != kForward) {
    tap.counts = counts;
    y.backward(operands.output_gradients[findings.layer]);
    result = (findings.pass == kInputGradient ? x : weight).take_gradient();
  }
  tap.counts = nullptr;
  network.compute_with(network.weights());
  return result;
}

double skipped_percent(const PassFindings& findings) {
  if (!findings.operands) return NAN;
  const std::vector<int64_t>& pairs = findings.operands->pairs();
  return 100 * (1 - std::accumulate(pairs.begin(), pairs.end(), 0.0) /
                        static_cast<double>(findings.operands->products()));
}

void add_histogram_rows(const PassFindings& findings, const OperandCounts& counts,
                        Records& records) {
  const TableFormat& format = counts.format();
  std::map<int, int64_t> totals[2];
  for (int i = 0; i < format.size(); ++i) {
    totals[0][counts.widened(format.first_at(i), Operand::first)] += counts.pairs()[i];
    totals[1][counts.widened(format.second_at(i), Operand::second)] += counts.pairs()[i];
  }
  for (const int side : {0, 1})
    for (const auto& [value, products] : totals[side])
      records.push_back({{"layer", findings.name_cell},
                         {"pass", kPassNames[findings.pass]},
                         {"operand", side == 0 ? "first" : "second"},
                         {"value", int64_t{value}},
                         {"products", products}});
}

// "fc:0" becomes "fc.0". Other signs are written as in a URL.
std::string in_file_name(const std::string& layer) {
  std::string name;
  for (size_t i = 0; i < layer.size(); ++i) {
    const unsigned char letter = i == layer.rfind(':') ? '.' : layer[i];
    name += letter < 128 && (std::isalnum(letter) != 0 || letter == '_' || letter == '.')
                ? std::string(1, static_cast<char>(letter))
                : fmt::format("%{:02X}", letter);
  }
  return name;
}

}  // namespace

void Agreement::add(const Tensor& approximate, const Tensor& exact) {
  const std::vector<float> ours = approximate.to_host(), right = exact.to_host();
  for (size_t i = 0; i < ours.size(); ++i) {
    const double a = ours[i], e = right[i];
    dot_ += a * e;
    exact_squares_ += e * e;
    approximate_squares_ += a * a;
    error_squares_ += (a - e) * (a - e);
  }
}

Inspection::Inspection(Backend& device, TrainedModel& trained, int64_t most_samples,
                       const Warn& warn) {
  const StandardFloatMode float_mode;
  const Model& model = trained.model;
  const Dataset data = trained.reread_data(warn);
  Split split = split_samples(model, data.train.count());
  shuffle(split.train, random_stream(model.training.seed, Purpose::shuffle));
  samples = std::min(most_samples, std::ssize(split.train));

  OperandTap tap(device);
  Predictor approximate = copy_of(tap, trained, samples, [](size_t) { return true; });
  Predictor exact = copy_of(tap, trained, samples, [](size_t) { return false; });
  for (const PassProducts& products : count_products(approximate.network())) {
    const LayerPlan& plan = model.layers[products.layer];
    PassFindings& findings =
        passes.emplace_back(PassFindings{products, plan.multipliers[products.pass]});
    if (!products.is_exact) findings.operands.emplace(findings.multiplier.format());
    if (products.pass == kForward) layers.push_back({products, plan.type});
  }
  if (std::ranges::all_of(passes, &Multiplier::is_exact, &PassFindings::multiplier))
    reject("{}: every product is exact, so there is no error to inspect; try one with --multiplier",
           model.name);

  Batches batches = approximate.batches(data.train, warn);
  batches.set_order(std::move(split.train));
  for (int64_t first = 0; first < samples; first += model.training.batch_size) {
    const Batch batch = batches.at(first, std::min(model.training.batch_size, samples - first));
    const Operands met(approximate, batch), ideal(exact, batch);
    for (PassFindings& findings : passes)
      findings.results.add(run_pass(approximate.network(), findings, met, tap),
                           run_pass(exact.network(), findings, met, tap));
    for (LayerFindings& findings : layers)
      for (Agreement* total : {&findings.gradient, &gradient})
        total->add(met.weight_gradients[findings.layer], ideal.weight_gradients[findings.layer]);
  }

  metric = {model.loss != Loss::mse, data.test || split.validation.empty()};
  if (!data.test && split.validation.empty()) return;
  Batches scored = approximate.batches(data.test ? *data.test : data.train, warn);
  if (!data.test) scored.set_order(std::move(split.validation));
  score = metric.of(approximate.score(scored));
  exact_score = metric.of(exact.score(scored));
  for (LayerFindings& findings : layers)
    findings.alone = metric.of(copy_of(tap, trained, 0, [&](size_t layer) {
                                 return layer == findings.layer;
                               }).score(scored));
}

Records Inspection::pass_records() const {
  Records records;
  for (const PassFindings& findings : passes)
    records.push_back({{"layer", findings.name_cell},
                       {"pass", kPassNames[findings.pass]},
                       {"multiplier", printable(findings.multiplier.name())},
                       {"sha256", findings.multiplier.sha256()},
                       {"error_percent", findings.results.error_percent()},
                       {"bias_percent", findings.results.bias_percent()},
                       {"cosine", findings.results.cosine()},
                       {"skipped_percent", skipped_percent(findings)}});
  return records;
}

Records Inspection::layer_records() const {
  Records records;
  for (const LayerFindings& findings : layers)
    records.push_back({{"layer", findings.name_cell},
                       {"type", findings.type},
                       {"gradient_cosine", findings.gradient.cosine()},
                       {metric.name() + "_alone", findings.alone}});
  return records;
}

TextTable Inspection::pass_table() const {
  TextTable table = {
      {"layer", "pass", "multiplier", "error (%)", "bias (%)", "cosine", "skipped (%)"}};
  for (const PassFindings& findings : passes)
    table.push_back(
        {findings.name, kPassNames[findings.pass], printable(findings.multiplier.name()),
         with_decimals(findings.results.error_percent(), 3),
         with_decimals(findings.results.bias_percent(), 3),
         with_decimals(findings.results.cosine(), 6), with_decimals(skipped_percent(findings), 1)});
  return table;
}

TextTable Inspection::layer_table() const {
  TextTable table = {{"layer", "gradient cosine", metric.heading() + ", others exact"}};
  for (const LayerFindings& findings : layers)
    table.push_back({fmt::format("{} {}", findings.name, findings.type),
                     with_decimals(findings.gradient.cosine(), 6), metric.shown(findings.alone)});
  table.push_back({"all", with_decimals(gradient.cosine(), 6), metric.shown(score)});
  if (!std::isnan(exact_score)) table.push_back({"none", "", metric.shown(exact_score)});
  return without_empty_columns(std::move(table));
}

void Inspection::write(const OutputFolder& folder) const {
  folder.remove_matching("pairs", R"(layer[\w.%]+-(forward|weight_gradient|input_gradient)\.npy)");
  Records histograms;
  for (const PassFindings& findings : passes) {
    if (!findings.operands) continue;
    const OperandCounts& counts = *findings.operands;
    add_histogram_rows(findings, counts, histograms);
    write_npy(folder.place(fmt::format("pairs/layer{}-{}.npy", in_file_name(findings.name),
                                       kPassNames[findings.pass])),
              Array::copy_of(counts.pairs().data(), Scalar::int64,
                             {counts.format().rows(), counts.format().columns()}));
  }
  folder.write("operands.csv", to_csv(histograms));
  folder.write("passes.csv", to_csv(pass_records()));
  folder.write("layers.csv", to_csv(layer_records()));
  folder.commit();
}

}  // namespace approxnn
