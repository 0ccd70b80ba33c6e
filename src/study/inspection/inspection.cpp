#include "study/inspection/inspection.hpp"

#include <algorithm>
#include <numeric>

#include "approx/unit.hpp"
#include "core/float_mode.hpp"
#include "core/numbers.hpp"
#include "core/random.hpp"
#include "io/npy.hpp"
#include "study/candidates.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

constexpr size_t kWhole = std::tuple_size_v<Stages> - 1;

// The trained model on `backend`, with each layer's multipliers at the stage that is given for it.
Predictor copy_of(Backend& backend, const TrainedModel& trained, int64_t training_samples,
                  const std::function<size_t(size_t layer)>& stage_of) {
  Model model = trained.model;
  for (size_t layer = 0; layer < model.layers.size(); ++layer)
    for (Multiplier& multiplier : model.layers[layer].multipliers)
      if (const size_t stage = stage_of(layer); stage < kWhole)
        multiplier = stage == 0 ? Multiplier() : stages_of(multiplier)[stage];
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

  Operands(Predictor& predictor, const Batch& batch, float loss_scale)
      : activations{batch.features} {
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
    const Variable loss = predictor.loss(
        network.run({Variable(batch.features)}, {.records_gradients = true}, tap), batch.labels);
    loss.backward(Tensor::filled(loss.value().backend(), loss.shape(), loss_scale));
    for (size_t layer = 0; layer < count; ++layer)
      if (network.runs(layer, kWeightGradient))
        weight_gradients[layer] = network.layer(layer).parameters[0].value.take_gradient();
    network.compute_with(network.weights());
  }
};

// The result of one pass of one layer, and of no other pass, whose products go to `counts`.
Tensor run_pass(Network& network, const PassProducts& findings, const Operands& operands,
                OperandTap& tap, PassCounts* counts) {
  Layer& layer = network.layer(findings.layer);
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

constexpr std::pair<const char*, int64_t UnitCounts::*> kUnitCountKeys[] = {
    {"operands", &UnitCounts::operands},
    {"operand_overflows", &UnitCounts::operand_overflows},
    {"operand_underflows", &UnitCounts::operand_underflows},
    {"products", &UnitCounts::products},
    {"overflows", &UnitCounts::overflows},
    {"underflows", &UnitCounts::underflows},
    {"lost_products", &UnitCounts::lost}};

bool has_unit(const std::vector<PassFindings>& passes) {
  return std::ranges::any_of(passes,
                             [](const PassFindings& each) { return each.unit.has_value(); });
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

Stages stages_of(const Multiplier& multiplier) {
  Unit summed_plainly = multiplier.unit();
  summed_plainly.accumulator = {};
  return {Multiplier(), exact_circuit_of(multiplier),
          multiplier.is_unit() ? Multiplier(summed_plainly, multiplier.circuit()) : multiplier,
          multiplier};
}

PassFindings::PassFindings(const PassProducts& counted, const Multiplier& its, double share)
    : PassProducts(counted), multiplier(its) {
  if (!its.circuit().is_exact()) operands.emplace(its.format());
  if (its.is_unit() || its.takes_words()) unit.emplace(its, share);
}

void PassFindings::add(const std::array<Tensor, 4>& by_stage) {
  results.add(by_stage[kWhole], by_stage[0]);
  for (size_t i = 0; i < steps.size(); ++i) steps[i].add(by_stage[i + 1], by_stage[i]);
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
  std::vector<Predictor> stages;
  for (size_t stage = 0; stage <= kWhole; ++stage)
    stages.push_back(copy_of(tap, trained, samples, [&](size_t) { return stage; }));
  Predictor &exact = stages[0], &approximate = stages[kWhole];
  const std::vector<PassProducts> counted = count_products(approximate.network());
  double all_products = 0;
  for (const PassProducts& products : counted)
    all_products += static_cast<double>(products.per_sample * samples);
  for (const PassProducts& products : counted) {
    const LayerPlan& plan = model.layers[products.layer];
    passes.emplace_back(products, plan.multipliers[products.pass],
                        UnitCounts::share_for(all_products));
    if (products.pass == kForward) layers.push_back({products, plan.type});
  }
  if (std::ranges::all_of(passes, &Multiplier::is_exact, &PassFindings::multiplier))
    reject("{}: every product is exact, so there is no error to inspect; try one with --multiplier",
           model.name);

  // Gradients are as large as training last had them.
  const LossScaleSettings& scaling = model.training.loss_scale;
  const float loss_scale =
      scaling.is_dynamic() ? parse_number<float>(trained.record.loss_scale).value_or(scaling.scale)
                           : scaling.scale;
  Batches batches = approximate.batches(data.train, warn);
  batches.set_order(std::move(split.train));
  for (int64_t first = 0; first < samples; first += model.training.batch_size) {
    const Batch batch = batches.at(first, std::min(model.training.batch_size, samples - first));
    const Operands met(approximate, batch, loss_scale), ideal(exact, batch, loss_scale);
    for (PassFindings& findings : passes) {
      std::array<Tensor, 4> results;
      for (size_t stage = 0; stage <= kWhole; ++stage)
        results[stage] = run_pass(stages[stage].network(), findings, met, tap,
                                  stage == kWhole ? &findings : nullptr);
      findings.add(results);
    }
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
                                 return layer == findings.layer ? kWhole : 0;
                               }).score(scored));
}

Records Inspection::pass_records() const {
  Records records;
  for (const PassFindings& findings : passes)
    records.push_back(
        {{"layer", findings.name_cell},
         {"pass", kPassNames[findings.pass]},
         {"multiplier", printable(findings.multiplier.name())},
         {"sha256", findings.multiplier.sha256()},
         {"error_percent", findings.results.error_percent()},
         {"bias_percent", findings.results.bias_percent()},
         {"cosine", findings.results.cosine()},
         {"skipped_percent", skipped_percent(findings)},
         {"format_error_percent", findings.steps[0].error_percent_of(findings.results)},
         {"multiplier_error_percent", findings.steps[1].error_percent_of(findings.results)},
         {"accumulator_error_percent", findings.steps[2].error_percent_of(findings.results)}});
  for (size_t i = 0; i < passes.size() && has_unit(passes); ++i)
    for (const auto& [key, count] : kUnitCountKeys) {
      const std::optional<UnitCounts>& unit = passes[i].unit;
      records[i].emplace_back(key, unit ? Cell(*unit.*count) : Cell(NAN));
    }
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

std::vector<TextTable> Inspection::tables() const {
  if (has_unit(passes)) return {pass_table(), unit_table(), layer_table()};
  return {pass_table(), layer_table()};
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

TextTable Inspection::unit_table() const {
  TextTable table = {{"layer", "pass", "format (%)", "multiplier (%)", "accumulator (%)",
                      "operands over/under (%)", "sums over/under (%)", "lost (%)"}};
  const auto percent = [](int64_t count, int64_t total) {
    return fmt::format("{:.3g}", 100 * static_cast<double>(count) / static_cast<double>(total));
  };
  for (const PassFindings& findings : passes) {
    if (!findings.unit) continue;
    auto& row =
        table.emplace_back(std::vector<std::string>{findings.name, kPassNames[findings.pass]});
    for (const Agreement& step : findings.steps)
      row.push_back(with_decimals(step.error_percent_of(findings.results), 3));
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): tested above
    const UnitCounts& counts = *findings.unit;
    const auto pair = [&](int64_t over, int64_t under, int64_t total) {
      return total > 0 ? percent(over, total) + " / " + percent(under, total) : "";
    };
    row.insert(row.end(),
               {pair(counts.operand_overflows, counts.operand_underflows, counts.operands),
                pair(counts.overflows, counts.underflows, counts.products),
                counts.products > 0 ? percent(counts.lost, counts.products) : ""});
  }
  return without_empty_columns(std::move(table));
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
