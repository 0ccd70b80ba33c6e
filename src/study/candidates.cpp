#include "study/candidates.hpp"

#include <glob.h>

#include <algorithm>
#include <map>
#include <set>

#include "approx/families.hpp"
#include "approx/unit.hpp"
#include "approx/unit_keys.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "study/circuit_files.hpp"
#include "study/records.hpp"

namespace approxnn {
namespace {

// "mitchell:1..3" and "drum:u8:3..6"; empty for anything else.
std::vector<std::string> names_in_range(const std::string& text) {
  const size_t colon = text.rfind(':'), dots = text.rfind("..");
  if (colon == text.npos || dots == text.npos || dots < colon) return {};
  const auto first = parse_number<int>(text.substr(colon + 1, dots - colon - 1));
  const auto last = parse_number<int>(text.substr(dots + 2));
  if (!first || !last) return {};
  if (*first < 0 || *last < *first || *last > kMaxFormulaBits)
    reject("found {}; give a rising range, such as mitchell:1..7", in_quotes(text));
  std::vector<std::string> names;
  for (int number = *first; number <= *last; ++number)
    names.push_back(text.substr(0, colon + 1) + std::to_string(number));
  return names;
}

std::vector<std::string> files_matching(const Path& base, const std::string& pattern) {
  std::string folder;
  for (const char letter : absolute(base / ".").parent_path().string())
    folder += std::string_view("*?[\\").find(letter) == folder.npos ? std::string{letter}
                                                                    : std::string{'\\', letter};
  glob_t found{};
  glob((Path(folder) / pattern).c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

bool is_table_file(const std::string& file) {
  return extension_of(file) == ".bin" || extension_of(file) == ".lut";
}

// The names and files that an item stands for. Sources are left together, as they were named.
std::vector<std::string> entries_of(const Setting& item, bool for_synthesis) {
  if (item.kind == Setting::Kind::value && needs_import(item.text)) return {item.text};
  std::vector<std::string> entries;
  for (const std::string& text : expanded(item)) {
    std::vector<std::string> tables;
    if (!for_synthesis && names_folder(text, item.base))
      tables = files_matching(item.base / text, "*");
    std::erase_if(tables, std::not_fn(is_table_file));
    if (tables.empty()) entries.push_back(text);
    entries.insert(entries.end(), tables.begin(), tables.end());
  }
  return entries;
}

}  // namespace

bool names_folder(const std::string& text, const Path& base) {
  std::error_code unreadable;
  return is_directory(base / text, unreadable) && lower_case(text) != "exact";
}

std::vector<std::string> expanded(const Setting& item) {
  if (item.kind != Setting::Kind::value || item.text.empty())
    reject("give a list of names, as in [mbm:7, circuits/*.bin], with no space after a colon");
  if (auto names = names_in_range(item.text); !names.empty()) return names;
  const Path path = item.base / item.text;
  std::error_code unreadable;
  if (item.text.find_first_of("*?[") == item.text.npos || item.text.starts_with('{') ||
      exists(path, unreadable))
    return {item.text};
  std::vector<std::string> paths = files_matching(item.base, item.text);
  if (paths.empty()) reject("no file matches {}", path.string());
  return paths;
}

Candidate candidate_in_memory(const Multiplier& multiplier, const std::string& origin) {
  if (multiplier.is_builtin())
    return {"", multiplier, {Setting::Kind::value, "", multiplier.name(), {}, origin}};
  return {.multiplier = multiplier,
          .source =
              {Setting::Kind::value, "", multiplier.name() + " " + multiplier.sha256(), {}, origin},
          .is_in_memory = true};
}

void keep_distinct(std::vector<Candidate>& candidates) {
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return !seen.emplace(candidate.multiplier.name(), candidate.multiplier.sha256()).second;
  });
  std::map<std::string, int> uses;
  for (Candidate& candidate : candidates)
    ++uses[candidate.name = printable(candidate.multiplier.name())];
  // Two tables may have one name. Built-ins keep theirs.
  for (Candidate& candidate : candidates)
    if (!candidate.multiplier.is_builtin() && (uses[candidate.name] > 1 || candidate.name.empty()))
      candidate.name += fmt::format(" ({})", candidate.multiplier.sha256().substr(0, 8));
}

std::vector<Candidate> list_candidates(const std::list<Setting>& items, const Warn& warn,
                                       bool for_synthesis) {
  std::vector<Candidate> candidates;
  std::set<std::pair<std::string, std::string>> seen, listed;
  for (const Setting& item : items) try {
      if (item.kind == Setting::Kind::map && !item.children.empty() &&
          is_unit_key(item.children.front().key)) {
        candidates.push_back(candidate_in_memory(read_multiplier(item, "", {}, warn), item.origin));
        continue;
      }
      for (const std::string& text : entries_of(item, for_synthesis)) {
        if (!listed.emplace(item.base.string(), text).second) continue;  // loading is slow
        Setting source{Setting::Kind::value, "", text, {}, item.origin, item.base};
        const bool is_source = needs_import(text) || names_folder(text, item.base);
        for (const Multiplier& multiplier :
             is_source ? read_circuits(source, for_synthesis, warn, ignore_warning)
                       : std::vector{Multiplier::load(text, item.base, warn)}) {
          if (!seen.emplace(multiplier.name(), multiplier.sha256()).second) continue;
          if (candidates.size() == kMaxCandidates)
            reject("brings the list past the limit of {}", with_commas(kMaxCandidates));
          candidates.push_back(is_source ? candidate_in_memory(multiplier, item.origin)
                                         : Candidate{"", multiplier, source});
        }
      }
    } catch (const InputError& error) {
      if (std::string_view(error.what()).starts_with(item.origin)) throw;
      reject("{}: {}", item.origin, error.what());
    }
  keep_distinct(candidates);
  return candidates;
}

Multiplier exact_circuit_of(const Multiplier& multiplier) {
  if (multiplier.is_exact()) return {};
  // A table that meets float32 operands cuts them to its own format, with or without an
  // accumulator.
  const Unit operands = multiplier.unit().operands_alone();
  if (multiplier.is_float_unit() && (multiplier.circuit().is_exact() || operands != Unit()))
    return {operands, {}};
  const TableFormat format = multiplier.format();
  const auto family =
      std::ranges::find(families(), format.is_mantissa() ? "trunc" : "exact", &Family::name);
  return Multiplier::named(Builtin{&*family, format}.name(), {}, ignore_warning);
}

}  // namespace approxnn
