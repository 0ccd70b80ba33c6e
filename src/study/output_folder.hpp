#pragma once

#include "io/file.hpp"

namespace approxnn {

// Where one kind of command, such as "study", leaves its files. It may replace what it wrote there
// before, but nothing that was there first. No other command can write there while this lives.
class OutputFolder {
 public:
  // Creates the folder. `names` are the files and folders that will be written in it.
  OutputFolder(Path path, const std::string& kind, const std::vector<std::string>& names);

  const Path& path() const { return path_; }
  // `name` may start with a folder, which is made if need be.
  Path place(const Path& name) const;
  void write(const Path& name, std::string_view content) const {
    write_atomically(place(name), {content});
  }
  // Clears what an earlier command left in `subfolder`: the files whose names match `pattern`.
  void remove_matching(const Path& subfolder, const char* pattern) const;

 private:
  Path path_;
  std::string mark_;
  FolderLock from_other_kinds_, from_other_hosts_;
};

}  // namespace approxnn
