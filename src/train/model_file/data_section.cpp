// The keys under `data`.
#include <cmath>

#include "core/message.hpp"
#include "core/numbers.hpp"
#include "train/model_file/sections.hpp"

namespace approxnn {
namespace {

SampleFiles read_files(Section keys) {
  SampleFiles files;
  files.is_folder = keys.find("folder") != nullptr;
  if (files.is_folder) {
    files.features = keys.path("folder");
  } else if (keys.find("file") != nullptr) {
    files.features = keys.path("file");
    if (std::error_code unreadable; is_directory(files.features, unreadable))
      reject("{}: is a folder; give images as {{folder: NAME}}", keys.where("file"));
    // A run names the target of a link, which may have any ending.
    if (extension_of(files.features) == ".npz" ||
        (keys.find("label") == nullptr && keys.find("features") != nullptr)) {
      if (keys.find("features") == nullptr)
        reject(
            "{}: give an .npz file with its arrays, as {{file: NAME, features: ARRAY, labels: "
            "ARRAY}}",
            keys.where());
      files.feature_array = keys.text("features");
      files.label_array = keys.text("labels");
      // As for a path, the data's hash stands for them.
      for (const char* key : {"features", "labels"}) keys.require(key).identifies_run = false;
    } else {
      files.label_columns = keys.texts("label");
    }
  } else {
    files.features = keys.path("features");
    files.labels = keys.path("labels");
  }
  keys.finish();
  return files;
}

Shape read_shape(Section& data) {
  const std::vector<int64_t> extents = data.integers("shape", 1, kMaxTensorSize);
  if (extents.size() != 1 && extents.size() != 3)
    reject("{}: give [channels, height, width], such as [1, 28, 28]", data.where("shape"));
  const Shape shape =
      extents.size() == 1 ? Shape{extents[0]} : Shape{extents[0], extents[1], extents[2]};
  require_size_within_limit(data.where("shape") + ": a sample", shape);
  return shape;
}

std::vector<float> read_for_each_channel(Section& keys, const std::string& key,
                                         const std::optional<Shape>& shape) {
  std::vector<float> values;
  for (const std::string& text : keys.texts(key)) {
    const float value = parse_number<float>(text).value_or(NAN);
    if (!std::isfinite(value) || (key == "std" && !(value >= kPositive.low)))
      reject("{}: found {}; give {}", keys.where(key), in_quotes(text),
             key == "std" ? kPositive.words : "a number");
    values.push_back(value);
  }
  if (values.size() > 1 && !shape)
    reject("{}: has a value for each channel, so data.shape must give [channels, height, width]",
           keys.where(key));
  if (values.size() > 1 && shape && std::ssize(values) != (*shape)[0])
    reject("{}: has {} values, but data.shape is {}; give one for each channel, or one for all",
           keys.where(key), values.size(), to_string(*shape));
  // One spelling, so that 0.50 resumes a run that had 0.5.
  Setting& list = keys.require(key);
  list.kind = Setting::Kind::list;
  list.text.clear();
  list.children.clear();
  for (const float value : values)
    list.children.push_back({Setting::Kind::value, "", fmt::to_string(value), {}, list.origin});
  return values;
}

Augmentation read_augmentation(Section keys, const std::optional<Shape>& shape) {
  if (!shape || shape->rank() != 3)
    reject("{}: needs images; give data.shape as [channels, height, width]", keys.where());
  const Augmentation augmentation{
      static_cast<int>(keys.integer("crop_padding", 0, 0, std::max((*shape)[1], (*shape)[2]) - 1)),
      keys.flag("flip", false)};
  keys.finish();
  return augmentation;
}

}  // namespace

Normalize read_normalize(Section& data, const std::optional<Shape>& shape) {
  const Setting* given = data.find("normalize");
  if (given == nullptr || given->kind != Setting::Kind::map)
    return {data.choice<Normalize::Kind>(
        "normalize", {kNormalizeNames.begin(), kNormalizeNames.end()}, Normalize::bytes_only)};
  Section keys = data.section("normalize");
  Normalize normalize{Normalize::by_channel, read_for_each_channel(keys, "mean", shape),
                      read_for_each_channel(keys, "std", shape)};
  keys.finish();
  return normalize;
}

DataSettings read_data(Section data) {
  DataSettings settings{.where = data.where()};
  const bool has_name = data.find("name") != nullptr, has_train = data.find("train") != nullptr;
  if (has_name) {
    const std::vector<std::string> names = dataset_names();
    settings.name = names[data.choice("name", names)];
  }
  if (has_train) settings.train = read_files(data.section("train", "file"));
  if (data.find("test") != nullptr) settings.test = read_files(data.section("test", "file"));
  if (data.find("shape") != nullptr) settings.shape = read_shape(data);
  settings.states_normalize = data.find("normalize") != nullptr;
  settings.normalize = read_normalize(data, settings.shape);
  if (data.find("augment") != nullptr)
    settings.augmentation = read_augmentation(data.section("augment"), settings.shape);
  settings.validation = data.number("validation", 0, kBelowOne);
  const bool has_arrays = data.find("arrays") != nullptr && data.flag("arrays", false);
  data.finish();
  if (!has_name && !has_train && !has_arrays && !settings.test)
    reject("{}: give either a name ({}) or your own train files", data.where(),
           join(dataset_names()));
  return settings;
}

}  // namespace approxnn
