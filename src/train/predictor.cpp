#include "train/predictor.hpp"

#include <algorithm>

#include "core/float_mode.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "layers/product_layer.hpp"
#include "ops/losses.hpp"
#include "train/data/channels.hpp"
#include "train/data/image_folder.hpp"

namespace approxnn {
namespace {

constexpr int64_t kMostScoredAtOnce = 1024;
constexpr int64_t kMostCalibratedOn = 8192;

Shape shape_of_sample(const DataSettings& data, const Preprocessing& preprocessing) {
  if (data.normalize == Normalize::standardize && preprocessing.mean.empty())
    reject("{}: normalize is standardize, but the run was trained without it", data.where);
  if (data.shape && data.shape->size() != preprocessing.width)
    reject("{}: shape {} holds {} values, but a sample has {}", data.where, to_string(*data.shape),
           with_commas(data.shape->size()), with_commas(preprocessing.width));
  return data.shape.value_or(Shape{preprocessing.width});
}

}  // namespace

int64_t predicted_class(std::span<const float> outputs) {
  if (std::ranges::any_of(outputs, [](float x) { return std::isnan(x); })) return -1;
  return std::ranges::max_element(outputs) - outputs.begin();
}

void LossTotal::add(const Tensor& mean_loss, int64_t samples) const {
  total_.backend().run(primitive::Tally{primitive::flat(1), static_cast<double>(samples),
                                        mean_loss.data(), total_.data<double>()});
}

Predictor::Predictor(Backend& backend, const Model& model, Preprocessing preprocessing,
                     int64_t training_samples)
    : backend_(&backend),
      loss_(model.loss),
      normalize_(model.data.normalize),
      preprocessing_(std::move(preprocessing)),
      sample_shape_(shape_of_sample(model.data, preprocessing_)),
      batch_size_(std::min(model.training.batch_size, kMostScoredAtOnce)),
      network_(backend, model.layers, sample_shape_,
               std::max(batch_size_, std::min(model.training.batch_size, training_samples)),
               model.training.seed) {
  const std::string& last = model.layers.back().where;
  if (network_.output().rank() != 1)
    reject("{}: the model ends with samples shaped {}; end it with flatten or dense", last,
           to_string(network_.output()));
  if (loss_ == Loss::softmax_cross_entropy && network_.output()[0] < 2)
    reject("{}: the model has one output, but softmax_cross_entropy needs one for each class",
           last);
}

Batches Predictor::batches(const Samples& samples, const Warn& warn) const {
  const int64_t outputs = network_.output()[0];
  if (samples.width() != preprocessing_.width)
    reject("{}: a sample has {} features, but the training samples have {}{}", samples.source,
           with_commas(samples.width()), with_commas(preprocessing_.width),
           samples.features.size() == preprocessing_.width
               ? "; if the file is one sample, save it as x[None]"
               : "");
  preprocessing_.require_same_layout(samples);
  if (has_ambiguous_channels(samples, sample_shape_))
    warn(samples.source + ": its three axes are equally long; the first is taken for the channels");
  if (!samples.unmatched_classes.empty())
    require_folder_for_each_output(samples.source, samples.unmatched_classes, outputs);
  if (samples.labels.size() > 0 && loss_ == Loss::mse && samples.labels.shape[1] != outputs)
    reject(
        "{}: each label has {} values, but the last layer has {} units; with mse they must match",
        samples.labels_where, samples.labels.shape[1], outputs);
  if (samples.largest_label >= outputs) {
    const std::vector<std::string>& names = preprocessing_.names.classes;
    const int32_t label = samples.largest_label;
    // A mistyped label adds a class, and more units would only hide that.
    std::string advice;
    for (const std::string& name : names | std::views::take(20))
      advice += (advice.empty() ? ", or mend a label among " : ", ") + in_quotes(name);
    reject(
        "{}: the label is {}{}, but the last layer has {} units, for labels 0 to {}; give it "
        "{}{}{}",
        samples.labels_where, label,
        label < std::ssize(names) ? " (" + in_quotes(names[label]) + ")" : "", outputs, outputs - 1,
        label + 1, advice, names.size() > 20 ? ", ..." : "");
  }

  if (const std::string note = note_on_scale_of(samples, normalize_); !note.empty()) warn(note);
  if (normalize_ != Normalize::none)
    if (const std::string note = preprocessing_.note_on_type_of(samples); !note.empty()) warn(note);
  return {*backend_, samples, sample_shape_, normalize_, preprocessing_};
}

bool Predictor::needs_calibration() const {
  return std::ranges::any_of(network_.named_buffers(), [](const auto& buffer) {
    return buffer.first.ends_with(kInputRange) && is_empty_range(buffer.second);
  });
}

Batches Predictor::calibration_batches(const Samples& samples,
                                       const std::vector<int32_t>& rows) const {
  const int64_t count = std::min(std::ssize(rows), kMostCalibratedOn);
  std::vector<int32_t> chosen(count);
  for (int64_t i = 0; i < count; ++i) chosen[i] = rows[i * std::ssize(rows) / count];
  Batches spread = batches(samples, ignore_warning);
  spread.set_order(std::move(chosen));
  return spread;
}

void Predictor::calibrate(const Samples& samples, const std::vector<int32_t>& rows) {
  const StandardFloatMode float_mode;
  const Batches spread = calibration_batches(samples, rows);
  const int64_t count = spread.size();
  for (int64_t first = 0; first < count; first += batch_size_)
    network_.run({Variable(spread.at(first, std::min(batch_size_, count - first)).features)},
                 {.calibrating = true});
}

Variable Predictor::loss(const Variable& outputs, const Tensor& labels, int64_t whole) const {
  return loss_ == Loss::mse ? mean_squared_error(outputs, labels, whole)
                            : softmax_cross_entropy(outputs, labels, whole);
}

Score Predictor::score(const Batches& batches) {
  int64_t scored = 0;
  return score(batches, [&](const Batch& batch) {
    const Mode mode{.first_row = std::exchange(scored, scored + batch.features.shape()[0])};
    return network_.run({Variable(batch.features)}, mode).value();
  });
}

Score Predictor::score(const Batches& batches,
                       const std::function<Tensor(const Batch&)>& outputs_of) const {
  const StandardFloatMode float_mode;
  const LossTotal total(*backend_);
  const int64_t width = network_.output()[0];
  int64_t correct = 0;
  for (int64_t first = 0; first < batches.size(); first += batch_size_) {
    on_batch();
    const int64_t count = std::min(batch_size_, batches.size() - first);
    const Batch batch = batches.at(first, count);
    const Variable outputs(outputs_of(batch));
    total.add(loss(outputs, batch.labels).value(), count);
    if (loss_ == Loss::mse) continue;
    const std::vector<float> values = outputs.value().to_host();
    const auto labels = batches.samples().labels.values<int32_t>();
    for (int64_t i = 0; i < count; ++i)
      if (predicted_class(std::span(values).subspan(i * width, width)) ==
          labels[batches.sample_at(first + i)])
        ++correct;
  }
  const auto count = static_cast<double>(batches.size());
  return {total.read() / count, loss_ == Loss::mse ? NAN : static_cast<double>(correct) / count};
}

Array Predictor::predict(const Batches& batches) {
  const StandardFloatMode float_mode;
  const int64_t width = network_.output()[0];
  require_size_within_limit("the predictions", {batches.size(), width});
  Array outputs = Array::zeros(Scalar::float32, {batches.size(), width});
  for (int64_t first = 0; first < batches.size(); first += batch_size_) {
    on_batch();
    const Batch batch = batches.at(first, std::min(batch_size_, batches.size() - first));
    network_.run({Variable(batch.features)}, {.first_row = first})
        .value()
        .download(&outputs.values<float>()[first * width]);
  }
  return outputs;
}

}  // namespace approxnn
