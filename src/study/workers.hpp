// Independent tasks, side by side.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "core/backend.hpp"

namespace approxnn {

// What a study, a search or a report may compute on.
struct Devices {
  // A back end of its own for each task. Called from several threads.
  std::function<std::unique_ptr<Backend>(int threads)> open;
  int cores = 1;

  // One task for each core, or one in all on a GPU.
  int tasks_at_once() const { return open(1)->shares_host_memory() ? cores : 1; }
};

// A long task looks at `stopping` now and then, and returns early once it is set.
using Task = std::function<void(size_t index, const std::atomic<bool>& stopping)>;

// Starts tasks 0 to count - 1 in order, on up to `threads` threads. Meanwhile the caller's thread
// calls `watch` ten times a second, and once at the end. The first exception from either stops the
// rest and is thrown again here.
void run_tasks(size_t count, int threads, const Task& task, const std::function<void()>& watch);

// The same on all cores, for tasks that run other programs. Ctrl-C stops those before it ends ours.
void run_program_tasks(size_t count, const std::function<void(size_t index)>& task);

}  // namespace approxnn
