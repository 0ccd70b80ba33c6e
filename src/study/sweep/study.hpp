// The whole job: from a study file to its tables and its report.
#pragma once

#include "approx/table_file.hpp"
#include "io/setting.hpp"
#include "study/provenance.hpp"
#include "study/records.hpp"
#include "study/workers.hpp"

namespace approxnn {

// The processes that share a study's runs. They must all see its folder.
struct Peers {
  int rank = 0, size = 1;
  std::function<void()> barrier = [] {};
  // Runs `work`, and throws on every rank if it threw on any.
  std::function<void(const std::function<void()>& work)> all_or_none = [](const auto& work) {
    work();
  };
};

struct StudyOptions {
  Path out;
  Devices devices;
  Provenance provenance;
  Peers peers;
};

// All are called on the caller's thread. An exception from one stops the runs at their next step
// and leaves run_study(); the same call later goes on from there.
struct StudyObserver {
  Warn warn = ignore_warning;
  // Once every input is checked. `finished` of the runs were found in the folder.
  std::function<void(size_t runs, size_t finished)> on_start = [](size_t, size_t) {};
  // Ten times a second, with the share of this process's work that is done.
  std::function<void(double share)> on_progress = [](double) {};
  // After each run, with a line such as "mbm:7, seed 1: test accuracy 87.10% (4.2 s)".
  std::function<void(const std::string& line)> on_run = [](const std::string&) {};
};

// Empty on every rank but the first.
struct StudyResult {
  Records results, summary;  // the rows of results.csv and summary.csv
  TextTable table;           // the summary, for people
  std::string notes;         // how to read it
  size_t runs = 0, reused = 0;
  double run_seconds = 0;  // the sum over the runs that were not reused
};

// `file` is a study file's tree. Its `model` is a path, or the model itself.
StudyResult run_study(Setting file, const StudyOptions& options, const StudyObserver& observer);

}  // namespace approxnn
