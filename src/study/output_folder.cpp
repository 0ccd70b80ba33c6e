#include "study/output_folder.hpp"

#include <regex>

#include "core/message.hpp"

namespace approxnn {
namespace {

// The name of the file that marks the folder as `kind`'s, if it may become so.
std::string mark_for(const Path& path, const std::string& kind,
                     const std::vector<std::string>& names) {
  if (path.empty()) reject("--out: is empty; name a folder");
  std::string mark = ".approxnn-" + kind;
  if (std::error_code unreadable; !exists(path / mark, unreadable))
    for (const std::string& name : names)
      if (exists(path / name, unreadable))
        reject("{}: holds {}, which '{}' did not write and would replace; choose another --out",
               path.string(), name, kind);
  return mark;
}

}  // namespace

OutputFolder::OutputFolder(Path path, const std::string& kind,
                           const std::vector<std::string>& names)
    : path_(std::move(path)),
      mark_(mark_for(path_, kind, names)),
      from_other_kinds_(path_),
      from_other_hosts_(path_, mark_) {
  remove_unfinished_writes(path_);
  for (const std::string& name : names) remove_unfinished_writes(path_ / name);
}

Path OutputFolder::place(const Path& name) const {
  Path file = path_ / name;
  create_folder(file.parent_path());
  return file;
}

void OutputFolder::remove_matching(const Path& subfolder, const char* pattern) const {
  const std::regex names(pattern);
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(path_ / subfolder, missing))
    if (std::regex_match(entry.path().filename().string(), names)) remove(entry.path());
}

}  // namespace approxnn
