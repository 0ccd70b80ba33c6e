#include "train/encoding.hpp"

#include <nlohmann/json.hpp>

#include <cmath>

#include "core/message.hpp"

namespace approxnn {
namespace {

// Two passes in double, in rising order of the rows.
template <class Stored>
void measure(const Stored* features, float divisor, std::span<const int32_t> rows,
             Encoding& encoding) {
  const auto average = [&](const auto& term) {
    std::vector<double> totals(encoding.width);
    for (const int32_t row : rows)
      for (int64_t i = 0; i < encoding.width; ++i)
        totals[i] += term(static_cast<float>(features[row * encoding.width + i]) / divisor, i);
    for (double& total : totals) total /= static_cast<double>(rows.size());
    return totals;
  };
  for (const double mean : average([](double x, int64_t) { return x; }))
    encoding.mean.push_back(static_cast<float>(mean));
  for (const double variance : average(
           [&](double x, int64_t i) { return (x - encoding.mean[i]) * (x - encoding.mean[i]); })) {
    const auto deviation = static_cast<float>(std::sqrt(variance));
    encoding.deviation.push_back(std::isnormal(deviation) ? deviation : 1);  // a constant feature
  }
}

}  // namespace

Encoding Encoding::of(const Dataset& data, std::span<const int32_t> rows, Normalize normalize) {
  const Array& features = data.train.features;
  Encoding encoding{data.train.width(), features.type == Scalar::uint8, data.names};
  if (normalize != Normalize::standardize) return encoding;
  const float divisor = divisor_of(data.train, normalize);
  if (encoding.was_uint8)
    measure(features.values<uint8_t>().data(), divisor, rows, encoding);
  else
    measure(features.values<float>().data(), divisor, rows, encoding);
  return encoding;
}

void Encoding::save(TensorFile& file) const {
  file.metadata["data"] = nlohmann::json{
      {"width", width},
      {"was_uint8", was_uint8},
      {"features", names.features},
      {"classes",
       names.classes}}.dump();
  if (mean.empty()) return;
  file.tensors["data.mean"] = Array::copy_of(mean.data(), Scalar::float32, {width});
  file.tensors["data.deviation"] = Array::copy_of(deviation.data(), Scalar::float32, {width});
}

Encoding Encoding::take_from(TensorFile& file, const std::string& where) {
  Encoding encoding;
  try {
    const auto fields = nlohmann::json::parse(file.metadata["data"]);
    const auto& width = fields.at("width");
    encoding = {width.is_number_integer() ? width.get<int64_t>() : 0,
                fields.at("was_uint8"),
                {fields.at("features"), fields.at("classes")}};
  } catch (const nlohmann::json::exception&) {
    reject("{}: is damaged: it doesn't describe the training data", where);
  }
  const auto take = [&](const char* name) -> std::vector<float> {
    const auto node = file.tensors.extract(name);
    if (!node) return {};
    const Array array = to_float32(node.mapped());
    const auto values = array.values<float>();
    return {values.begin(), values.end()};
  };
  encoding.mean = take("data.mean");
  encoding.deviation = take("data.deviation");
  if (encoding.width < 1 || encoding.width > kMaxTensorSize ||
      encoding.mean.size() != encoding.deviation.size() ||
      (!encoding.mean.empty() && std::ssize(encoding.mean) != encoding.width))
    reject("{}: is damaged: its statistics don't fit its features", where);
  return encoding;
}

}  // namespace approxnn
