#include "approx/import/folder.hpp"

#include <algorithm>
#include <utility>

#include "approx/import/formats.hpp"
#include "approx/import/hardware/vhdl.hpp"
#include "approx/import/tokens.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// A circuit's C model may have its operands in another order than its Verilog, which is the circuit
// itself. Those from .py on count only with text.
constexpr std::string_view kExtensions[] = {
    ".lut", ".bin", ".v",  ".sv", ".vhd", ".vhdl", ".blif", ".c",   ".cc", ".cpp",
    ".cxx", ".npy", ".py", ".m",  ".csv", ".tsv",  ".txt",  ".hex", ".mem"};

size_t rank_of(std::string_view extension) {
  return std::ranges::find(kExtensions, extension) - std::begin(kExtensions);
}

std::vector<Path> files_in(const Path& folder) {
  std::vector<Path> files;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable))
    if (!entry.is_directory(unreadable) && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  std::ranges::sort(files, {}, [](const Path& file) {
    return std::tuple(file.stem(), rank_of(extension_of(file)), file);
  });
  return files;
}

}  // namespace

std::vector<std::vector<Path>> circuit_files_in(const Path& folder, bool with_text) {
  std::vector<std::vector<Path>> by_stem;
  for (const Path& file : files_in(folder)) {
    if (rank_of(extension_of(file)) >= (with_text ? std::size(kExtensions) : rank_of(".py")))
      continue;
    if (by_stem.empty() || by_stem.back()[0].stem() != file.stem()) by_stem.emplace_back();
    by_stem.back().push_back(file);
  }
  return by_stem;
}

std::vector<std::string> hardware_files_in(const Path& folder) {
  std::vector<std::string> files;
  for (const Path& file : files_in(folder))
    if (is_hardware(file) && !extension_of(file).ends_with('h')) files.push_back(file);
  if (files.empty()) reject("{}: holds no Verilog, VHDL or BLIF", folder.string());
  return files;
}

ModuleLibrary::ModuleLibrary(const Path& folder) {
  for (const Path& file : files_in(folder)) try {
      const bool is_vhdl = format_of(file) == FileFormat::vhdl;
      if ((!is_vhdl && format_of(file) != FileFormat::verilog) || !is_regular_file(file) ||
          extension_of(file).ends_with('h'))
        continue;
      const std::string text = is_vhdl ? lower_case(read_source(file)) : read_source(file);
      Source& source = sources_[file.filename()];
      for (const std::string_view token :
           tokenize(text, is_vhdl ? Language::vhdl : Language::verilog))
        if (is_name(token)) source.mentions.emplace(token);
      // A file that `include names is read with this one already.
      for (size_t at = 0; (at = text.find("`include", at)) != text.npos; ++at) {
        const size_t name = text.find('"', at) + 1;
        source.mentions.insert('"' + text.substr(name, text.find('"', name) - name));
      }
      for (const VerilogModule& unit :
           is_vhdl ? find_vhdl_units(text) : find_verilog_modules(text)) {
        if (source.defined.insert(unit.name).second) homes_[unit.name].push_back(file.filename());
        const bool is_cell = unit.has_only_bits() && unit.ports_with(false).size() < 4;
        if (!unit.is_used && !is_cell) source.tops.insert(unit.name);
        source.has_only_cells &= is_cell;
        source.has_ports |= !unit.ports.empty();
      }
    } catch (const InputError&) {
      continue;  // its own import says what is wrong with it
    }
}

// Where several files define a module, none is taken, and the import says that it is missing.
std::vector<std::string> ModuleLibrary::sources_of(const Path& file) const {
  std::vector<Path> names = {file.filename()};
  for (size_t i = 0; i < names.size() && sources_.contains(names[i]); ++i) {
    const Source& source = sources_.at(names[i]);
    for (const std::string& word : source.mentions)
      if (const auto homes = homes_.find(word);
          homes != homes_.end() && homes->second.size() == 1 &&
          std::ranges::count(names, homes->second[0]) == 0 &&
          !source.mentions.contains('"' + homes->second[0].string()))
        names.push_back(homes->second[0]);
  }
  std::vector<std::string> files;
  files.reserve(names.size());
  for (const Path& name : names) files.push_back(file.parent_path() / name);
  return files;
}

bool ModuleLibrary::holds_only_cells(const Path& file) const {
  const auto own = sources_.find(file.filename());
  return own != sources_.end() && own->second.has_ports && own->second.has_only_cells;
}

bool ModuleLibrary::holds_only_parts(const Path& file) const {
  const auto own = sources_.find(file.filename());
  if (own == sources_.end() || own->second.defined.empty()) return false;
  return std::ranges::all_of(own->second.tops, [&](const std::string& name) {
    return std::ranges::any_of(sources_, [&](const auto& other) {
      const Source& user = other.second;
      return user.has_ports && user.mentions.contains(name) && !user.defined.contains(name);
    });
  });
}

Table ModuleLibrary::import(const Path& file, ImportRequest request) const {
  const std::vector<std::string> libraries = std::exchange(request.files, sources_of(file));
  if (const auto own = sources_.find(file.filename());
      own != sources_.end() && !own->second.defined.empty() && !own->second.has_ports)
    reject("{}: holds no circuit of its own", file.string());
  // The other files may hold circuits of their own beside the modules that this one needs.
  if (request.files.size() > 1 && request.top.empty()) {
    const Source& source = sources_.at(file.filename());
    if (source.tops.size() == 1) request.top = *source.tops.begin();
    if (source.defined.contains(file.stem()) && source.has_ports) request.top = file.stem();
  }
  for (const std::string& library : libraries)
    if (is_hardware(file) && std::ranges::count(request.files, library) == 0)
      request.files.push_back(library);
  Table table = import_table(request);
  if (is_hardware(file) && !table.origin.starts_with(file.filename().string()))
    reject("{}: holds no circuit of its own", file.string());
  if (is_hardware(file) && table.format.bits == Widths{1, 1})
    reject("{}: holds only cells of one bit", file.string());
  table.name = file.stem();
  return table;
}

}  // namespace approxnn
