#pragma once

#include "core/message.hpp"
#include "train/predictor.hpp"

namespace approxnn {

// What is compared: accuracy, or else the loss, on the test data, or else the validation data.
struct Metric {
  bool is_accuracy = true, is_test = true;
  bool operator==(const Metric&) const = default;

  double of(const Score& score) const { return is_accuracy ? score.accuracy : score.loss; }
  // Of an epoch or a run, which has a score for each part of the data.
  template <class Scores>
  double among(const Scores& scores) const {
    return of(is_test ? scores.test : scores.validation);
  }
  // Higher is better.
  double merit(double value) const { return is_accuracy ? value : -value; }

  // "test_accuracy", "test accuracy" and "test accuracy (%)"
  std::string name(char space = '_') const {
    return fmt::format("{}{}{}", is_test ? "test" : "validation", space,
                       is_accuracy ? "accuracy" : "loss");
  }
  std::string words() const { return name(' '); }
  std::string heading() const { return words() + (is_accuracy ? " (%)" : ""); }

  // People read accuracy in percent.
  double scaled(double value) const { return is_accuracy ? 100 * value : value; }
  std::string shown(double value) const {
    if (std::isnan(value)) return "";
    return is_accuracy ? fmt::format("{:.2f}", scaled(value)) : fmt::format("{:.4g}", value);
  }
};

}  // namespace approxnn
