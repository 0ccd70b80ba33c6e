#include "study/workers.hpp"

#include <algorithm>
#include <future>
#include <vector>

#include "core/float_mode.hpp"
#include "core/usable_cores.hpp"
#include "io/process.hpp"

namespace approxnn {

void run_tasks(size_t count, int threads, const Task& task, const std::function<void()>& watch) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> stopping = false;
  const auto work = [&] {
    const StandardFloatMode float_mode;
    try {
      for (size_t index = next++; index < count && !stopping; index = next++) task(index, stopping);
    } catch (...) {
      stopping = true;
      throw;
    }
  };
  // Each waits for its thread when it is destroyed.
  std::vector<std::future<void>> workers(std::min<size_t>(threads, count));
  try {
    for (auto& worker : workers) worker = std::async(std::launch::async, work);
    for (auto& worker : workers) {
      while (worker.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) watch();
      worker.get();
    }
    watch();
  } catch (...) {
    stopping = true;
    throw;
  }
}

void run_program_tasks(size_t count, const std::function<void(size_t index)>& task) {
  const ScratchFolder holds_signals;
  run_tasks(
      count, usable_cores(), [&](size_t index, const auto& /*stopping*/) { task(index); }, [] {});
}

}  // namespace approxnn
