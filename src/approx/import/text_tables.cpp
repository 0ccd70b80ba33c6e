#include "approx/import/text_tables.hpp"

#include <algorithm>

#include "approx/import/names.hpp"
#include "approx/import/text_dump.hpp"
#include "approx/import/text_numbers.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

struct Section {
  std::string heading;  // the last line with words above it
  std::string text;     // with the lines above it left empty, so that they keep their numbers
};

// The longest runs of lines of numbers. A run also ends where its first pair comes round again.
std::vector<Section> sections_of(const std::string& where, std::string_view text) {
  const NumberLines found = find_number_lines(where, text);
  std::vector<std::pair<int, int>> runs;  // their first and last lines
  const Word* top = nullptr;
  for (const NumberLines::Line& line : found.lines) {
    const Word* words = &found.words[line.start];
    if (runs.empty() || line.number != runs.back().second + 1 ||
        (line.count == 3 && top + 1 < words && words[0].text == top[0].text &&
         words[1].text == top[1].text)) {
      runs.emplace_back(line.number, 0);
      top = words;
    }
    runs.back().second = line.number;
  }
  int longest = 0;
  for (const auto& [first, last] : runs) longest = std::max(longest, last - first);
  std::erase_if(runs, [&](const auto& run) { return run.second - run.first < longest; });
  constexpr size_t kMostTables = 16;
  if (runs.size() < 2 || runs.size() > kMostTables) return {};
  std::vector<Section> sections;
  int number = 0;
  for (const auto& [first, last] : runs) {
    Section& section = sections.emplace_back(Section{"", std::string(number, '\n')});
    for (; number < last; ++number) {
      const std::string_view line = take_line(text);
      section.text.append(line) += '\n';
      if (number + 1 < first && !words_of(line).empty()) section.heading = line;
    }
  }
  return sections;
}

// Nothing if the section is no table, or is far from multiplication.
std::optional<Table> products_in(const std::string& where, const Section& section,
                                 ImportRequest request) try {
  bool is_doubtful = false;
  request.warn = [&](const std::string&) { is_doubtful = true; };
  request.inform = ignore_warning;
  Table table = table_from_source(read_text_dump(where, section.text, request), request);
  // The first rows of one table would pass for a narrower one.
  const Widths bits = table.format.bits;
  if (is_doubtful || (bits.first != bits.second && !request.reading.bits)) return std::nullopt;
  return table;
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace

Table table_from_text(const std::string& where, const std::string& text,
                      const ImportRequest& request) try {
  return table_from_source(read_text_dump(where, text, request), request);
} catch (const InputError&) {
  const std::vector<Section> sections = sections_of(where, text);
  const bool names_table = request.result.starts_with("table");
  ImportRequest of_section = request;
  if (names_table) of_section.result.clear();
  std::vector<std::string> choices;
  std::vector<std::pair<size_t, Table>> fitting;
  for (size_t i = 0; i < sections.size(); ++i) {
    std::optional<Table> table = products_in(where, sections[i], of_section);
    if (!table) continue;
    const std::string name = fmt::format("table{}", i + 1), &heading = sections[i].heading;
    choices.push_back(fmt::format("\n  --result {} {}", name, printable(heading)));
    if (names_table ? name == request.result
                    : !has_any_word(heading, kWordsForExact) &&
                          !has_any_word(heading, "error errors slope slopes gradient grad"))
      fitting.emplace_back(i, std::move(*table));
  }
  if (choices.empty()) throw;
  if (fitting.size() != 1)
    reject("{}: it holds several tables; choose the circuit's with one of these:{}", where,
           join(choices, ""));
  if (!names_table)
    request.inform(fmt::format("{}: of its {} tables, read as --result table{}", where,
                               sections.size(), fitting[0].first + 1));
  return std::move(fitting[0].second);
}

}  // namespace approxnn
