#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace approxnn::cli {

// The total for work that reports the share of it that is done.
constexpr int64_t kTicks = 1'000'000;

// A bar with the time left, redrawn in place on standard error if that is a terminal.
class ProgressBar {
 public:
  // `done` of `total` units were done before now, and don't count toward the speed.
  ProgressBar(int64_t done, int64_t total);
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const std::string& label, int64_t done);
  // "0:01:20", at the speed so far.
  std::string time_left(int64_t done) const;
  // Call before printing anything else.
  void clear();

 private:
  using Clock = std::chrono::steady_clock;
  bool is_terminal_, is_drawn_ = false;
  int64_t done_before_, total_;
  Clock::time_point start_ = Clock::now(), last_drawn_ = start_;
};

}  // namespace approxnn::cli
