#include "train/model_file/quantization_section.hpp"

#include "core/message.hpp"
#include "io/npy.hpp"
#include "train/model_file/sections.hpp"

namespace approxnn {
namespace {

constexpr Range kPercentile{50, 100, "a number from 50 to 100"};

// As a multiplier's table is, they are copied into the run under a name that tells their content.
std::shared_ptr<const GradientTables> read_gradient_tables(Section& keys) {
  constexpr const char* kKey = "gradient_tables";
  if (keys.texts(kKey).size() != 2)
    reject("{}: give two .npy files, with the slopes by the input and by the weight",
           keys.where(kKey));
  std::list<Setting>& files = keys.require(kKey).children;
  const auto read = [](const Setting& file) { return read_npy(file.base / file.text); };
  auto tables =
      std::make_shared<GradientTables>(read(files.front()), read(files.back()), keys.where(kKey));
  files.front().text = tables->path_in_run(0);
  files.back().text = tables->path_in_run(1);
  return tables;
}

}  // namespace

Quantization read_quantization_keys(Section keys, const Warn& warn) {
  Quantization read;
  const auto given = [&](const char* key, bool applies, const char* needs) {
    if (keys.find(key) != nullptr && !applies)
      warn(fmt::format("{}: has no effect without {}", keys.where(key), needs));
    return keys.find(key) != nullptr;
  };
  read.sign_magnitude = keys.choice<bool>("unsigned", {"zero_point", "sign_magnitude"}, false);
  read.per_channel = keys.choice<bool>("weights", {"per_tensor", "per_channel"}, false);
  read.per_token = keys.choice<bool>("inputs", {"per_tensor", "per_token"}, false);
  for (const auto& [key, bits] :
       {std::pair("input_bits", &read.input_bits), {"weight_bits", &read.weight_bits}})
    if (keys.find(key) != nullptr)
      *bits = static_cast<int>(keys.integer(key, {}, 1, kMaxNetlistBits));

  read.calibration = keys.choice<Calibration>(
      "calibration", {kCalibrationNames.begin(), kCalibrationNames.end()}, read.calibration);
  if (given("percentile", read.calibration == Calibration::percentile, "calibration: percentile"))
    read.percentile = keys.number("percentile", read.percentile, kPercentile);

  if (keys.find("gradient_tables") != nullptr) {
    read.gradient_tables = read_gradient_tables(keys);
    read.estimator = Estimator::lut2d;
  }
  read.estimator = keys.choice<Estimator>(
      "gradient", {kEstimatorNames.begin(), kEstimatorNames.end()}, read.estimator);
  const bool is_2d = read.estimator == Estimator::lut2d;
  if (read.gradient_tables && !is_2d)
    reject("{}: takes the place of the slopes of lut2d; remove the key 'gradient'",
           keys.where("gradient_tables"));
  if (given("half_window", is_2d && !read.gradient_tables,
            "gradient: lut2d, on the circuit's own table"))
    read.half_window = static_cast<int>(keys.integer("half_window", read.half_window, 0, 127));
  keys.finish();
  return read;
}

void read_quantization(const Section& keys, Model& model, const Warn& warn) {
  const Quantization quantization = read_quantization_keys(keys, warn);
  for (LayerPlan& plan : model.layers) plan.quantization = quantization;
  if (quantization != Quantization() && !uses_integers(model))
    warn(keys.where() + ": has no effect, since no layer has an integer table");
  else if (quantization.per_token && quantization.calibration != Calibration::max)
    warn(keys.where("calibration") + ": has no effect, since per_token inputs need no calibration");
}

}  // namespace approxnn
