#include "approx/import/batch.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "approx/import/folder.hpp"
#include "approx/import/formats.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "core/usable_cores.hpp"
#include "io/process.hpp"

namespace approxnn {
namespace {

class Batch {
 public:
  explicit Batch(const ImportRequest& request) : request_(request) {
    request_.files.clear();
    for (const std::string& item : request.files)
      if (std::error_code unreadable; std::filesystem::is_directory(item, unreadable))
        add_folder(item);
      else
        add_file(item);
    if (circuits.empty()) reject("{}: found no circuit", listed(request.files));
  }

  // The first of the files that imports.
  BatchResult run(const std::vector<Path>& namesakes,
                  const std::function<void(BatchResult&)>& take) const {
    std::optional<BatchResult> first_failure;
    for (const Path& file : namesakes) {
      BatchResult result{file};
      ImportRequest request = request_;
      request.inform = [&](const std::string& note) { result.notes.push_back(note); };
      request.warn = [&](const std::string& warning) { result.warnings.push_back(warning); };
      const ModuleLibrary& library = libraries_.at(file.parent_path());
      try {
        if (first_failure)
          request.warn(fmt::format("{} is taken in place of {}", file.string(),
                                   first_lines(first_failure->failure, 2)));
        result.table = library.import(file, request);
        take(result);
        return result;
      } catch (const InputError& error) {
        if (!first_failure)
          first_failure = {file, {}, error.what(), library.holds_only_parts(file)};
      }
    }
    return first_failure.value_or(BatchResult{});
  }

  std::vector<std::vector<Path>> circuits;

 private:
  const ModuleLibrary& library_beside(const Path& file) {
    return libraries_.try_emplace(file.parent_path(), file.parent_path() / ".").first->second;
  }

  void add_file(const Path& file) {
    const FileFormat format = format_of(file);
    if (format == FileFormat::liberty || format == FileFormat::genlib ||
        library_beside(file).holds_only_cells(file))
      request_.files.push_back(file);
    else
      add({file});
  }

  void add(const std::vector<Path>& namesakes) {
    const Path& file = namesakes[0];
    library_beside(file);
    const auto [earlier, is_new] = by_stem_.emplace(file.stem(), circuits.size());
    if (is_new)
      circuits.push_back(namesakes);
    else if (const Path& other = circuits[earlier->second][0]; other != file)
      reject("{} and {} would both be written as {}.lut; import them apart", other.string(),
             file.string(), file.stem().string());
  }

  void add_folder(const Path& folder) {
    auto files = circuit_files_in(folder, request_.reading.bits.has_value());
    if (files.empty()) files = circuit_files_in(folder, true);
    for (const std::vector<Path>& namesakes : files) add(namesakes);
  }

  ImportRequest request_;  // its files are the cell libraries
  std::map<Path, ModuleLibrary> libraries_;
  std::map<Path, size_t> by_stem_;
};

}  // namespace

void import_each(const ImportRequest& request, const std::function<void(BatchResult&)>& take,
                 const std::function<void(const BatchResult&)>& report) {
  const Batch batch(request);
  const size_t count = batch.circuits.size();
  const ScratchFolder holds_signals;  // for the threads too, until they have all cleaned up
  std::vector<std::promise<BatchResult>> results(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = 0; (i = next++) < count;) try {
        results[i].set_value(batch.run(batch.circuits[i], take));
      } catch (...) {
        next = count;
        results[i].set_exception(std::current_exception());
      }
  };
  std::vector<std::future<BatchResult>> futures(count);
  std::ranges::transform(results, futures.begin(), &std::promise<BatchResult>::get_future);
  std::vector<std::jthread> threads(std::min<size_t>(usable_cores(), count));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  for (std::future<BatchResult>& future : futures) report(future.get());
}

}  // namespace approxnn
