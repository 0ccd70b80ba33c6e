// Many circuits at once, each from a file of its own and the files beside it that it needs.
#pragma once

#include <map>
#include <set>

#include "approx/import/import.hpp"

namespace approxnn {

// The files that may be circuits, by stem, and those of one stem in the order in which to try them.
// Scripts and dumps could be anything, so they count only `with_text`.
std::vector<std::vector<Path>> circuit_files_in(const Path& folder, bool with_text);

// The Verilog, VHDL, BLIF and cell libraries in a folder, as the sources of one circuit.
std::vector<std::string> hardware_files_in(const Path& folder);

// The Verilog and VHDL files of a folder, by the modules that they define.
class ModuleLibrary {
 public:
  explicit ModuleLibrary(const Path& folder);

  // Imports the circuit of `file`, which lies in the folder, with the other flags of `request`. Any
  // files that `request` has are cell libraries.
  Table import(const Path& file, ImportRequest request) const;

  bool holds_only_cells(const Path& file) const;
  // True if the file defines only what other files use, one-bit cells, or testbenches.
  bool holds_only_parts(const Path& file) const;

 private:
  struct Source {
    std::set<std::string> defined, tops, mentions;
    bool has_ports = false, has_only_cells = true;
  };

  std::vector<std::string> sources_of(const Path& file) const;

  std::map<Path, Source> sources_;  // by file name
  std::map<std::string, std::vector<Path>> homes_;
};

}  // namespace approxnn
