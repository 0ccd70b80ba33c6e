#include "study/circuit_files.hpp"

#include <map>

#include "approx/import/folder.hpp"
#include "approx/import/formats.hpp"
#include "approx/import/tools.hpp"
#include "approx/synthesis/synthesizer.hpp"
#include "core/message.hpp"
#include "study/candidates.hpp"
#include "study/workers.hpp"

namespace approxnn {
namespace {

Multiplier with_logic_of(const Multiplier& source, const Multiplier& stored) {
  if (source.sha256() != stored.sha256())
    reject("its products are not those of the table beside it");
  Table table = stored.require_table();
  table.logic = source.require_table().logic;
  return Multiplier(std::move(table));
}

// One circuit, from the first of its files that can be read.
struct CircuitReading {
  std::vector<Path> files;
  const ModuleLibrary* library = nullptr;
  std::optional<Multiplier> circuit;
  std::vector<std::string> warnings, notes;

  void read(const Path& file, bool for_synthesis) {
    if (!circuit)
      circuit = load(file);
    else if (const Multiplier known = *circuit;
             for_synthesis && is_hardware(file) && !has_logic(known))
      circuit = with_logic_of(load(file), known);
  }

  Multiplier load(const Path& file) {
    const Warn warn = [&](const std::string& warning) { warnings.push_back(warning); };
    if (!needs_import(file)) return Multiplier::load(file, {}, warn);
    Table table = library->import(file, {.warn = warn, .inform = ignore_warning});
    if (extension_of(file) != ".npy")
      notes.push_back(fmt::format("{}: {}", table.origin, to_string(table.format)));
    return Multiplier(std::move(table));
  }
};

}  // namespace

std::vector<Multiplier> read_circuits(const Setting& item, bool for_synthesis, const Warn& warn,
                                      const Warn& say) {
  const bool is_folder = names_folder(item.text, item.base);
  std::vector<CircuitReading> readings;
  if (is_folder)
    for (const std::vector<Path>& namesakes : circuit_files_in(item.base / item.text, false))
      readings.push_back({namesakes});
  else
    for (const std::string& name : expanded(item)) readings.push_back({{item.base / name}});
  if (readings.size() > kMaxCandidates)
    reject("brings the list past the limit of {}", with_commas(kMaxCandidates));
  std::map<Path, ModuleLibrary> libraries;
  for (CircuitReading& reading : readings)
    if (const Path folder = reading.files[0].parent_path() / ".";
        needs_import(reading.files.back()))
      reading.library = &libraries.try_emplace(folder, folder).first->second;

  run_program_tasks(readings.size(), [&](size_t i) {
    for (const Path& file : readings[i].files) try {
        readings[i].read(file, for_synthesis);
      } catch (const InputError& error) {
        if (!is_folder) throw;  // a folder may hold cells and testbenches too
        readings[i].warnings.push_back(file.filename().string() +
                                       " is left out: " + first_lines(error.what(), 3));
      }
  });
  std::vector<Multiplier> circuits;
  std::vector<std::string> warnings;
  for (const CircuitReading& reading : readings) {
    std::ranges::for_each(reading.notes, say);
    warnings.insert(warnings.end(), reading.warnings.begin(), reading.warnings.end());
    if (reading.circuit) circuits.push_back(*reading.circuit);
  }
  if (circuits.empty())
    reject("the folder {} holds no circuit as Verilog, VHDL, BLIF, C, .npy, .lut or .bin\n{}",
           (item.base / item.text).string(), join(warnings, "\n"));
  std::ranges::for_each(warnings, warn);
  return circuits;
}

}  // namespace approxnn
