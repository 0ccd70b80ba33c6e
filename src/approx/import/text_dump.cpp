#include "approx/import/text_dump.hpp"

#include <algorithm>
#include <bit>
#include <sstream>

#include "approx/import/names.hpp"
#include "approx/import/text_columns.hpp"
#include "approx/import/word_tables.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

constexpr const char* kForms =
    "a table in text is a matrix, 'first second value' lines, or one value a line";

// In place, as the words of a large dump take several times its size.
Cells commonest_lines(NumberLines found) {
  std::map<uint32_t, size_t> words_by_count;
  for (const auto& line : found.lines) words_by_count[line.count] += line.count;
  Cells cells{.words = std::move(found.words), .left_out = std::move(found.other_lines)};
  cells.columns =
      std::ranges::max_element(words_by_count, {}, [](auto& pair) { return pair.second; })->first;
  size_t kept = 0;
  for (const NumberLines::Line& line : found.lines)
    if (line.count == cells.columns)
      for (uint32_t i = 0; i < line.count; ++i) cells.words[kept++] = cells.words[line.start + i];
    else
      cells.left_out.push_back(line);
  cells.words.resize(kept);
  return cells;
}

// True for what spreadsheets put along a matrix: 0, 1, 2, ..., or signed operands in either order.
bool are_labels(const std::vector<Word>& words) {
  const auto count = std::ssize(words);
  const auto label = [&](int64_t i) { return parse_number<int64_t>(words[i].text); };
  const int64_t start = label(0).value_or(1);
  for (int64_t i = 0; i < count; ++i)
    if (label(i) != start + i && label(i) != start + i - count) return false;
  return start == 0 || start == -count / 2;
}

void drop_labels(Cells& cells) {
  const auto has_one_more = [](uint64_t count) {
    return count > 2 && std::has_single_bit(count - 1);
  };
  const bool has_side = has_one_more(cells.columns);
  if (const auto top = cells.words.begin(); cells.columns > 1 && has_one_more(cells.rows()) &&
                                            are_labels({top + has_side, top + cells.columns}))
    cells.words.erase(top, top + cells.columns);
  if (!has_side || !are_labels(cells.column(0))) return;
  std::vector<Word> kept;
  for (int64_t i = 0; i < std::ssize(cells.words); ++i)
    if (i % cells.columns != 0) kept.push_back(cells.words[i]);
  cells.words = std::move(kept);
  --cells.columns;
}

// With one row lost, a row of labels would make up the number and move every row above that one.
void check_for_labels_in_place_of_data(const Cells& cells, Dump& dump) {
  if (!dump.shape || std::min(cells.rows(), cells.columns) < 4) return;
  const bool top = are_labels({cells.words.begin(), cells.words.begin() + cells.columns});
  dump.edges_like_labels = int{top} + int{are_labels(cells.column(0))};
  for (const NumberLines::Line& line : cells.left_out)
    if (top && line.count > 0 && line.number > cells.words[0].line)
      reject(
          "{}:{}: is not {} plain numbers like the rest, and line {} may be labels; mend or remove "
          "it",
          dump.where, line.number, cells.columns, cells.words[0].line);
}

// The corner of a labelled matrix may name its rows and columns, as in b\a.
void turn_by_corner(Cells& cells, std::string_view line, const ImportRequest& request,
                    const std::string& where) {
  const std::string_view corner = line.substr(0, line.find_first_of(",;\t-0"));
  const std::vector<std::string> names = words_of(corner);
  if (cells.columns == 1 || names.size() != 2 || corner.find_first_of("\\/") == corner.npos ||
      corner[0] == '/') {
    if (!request.first.empty())
      reject("{}: its operands have no names; use --swap for --first", where);
  } else if (is_listed_in_reverse(where, names[0], names[1], request)) {
    Cells turned{.columns = cells.rows()};
    for (int64_t i = 0; i < cells.columns; ++i)
      std::ranges::copy(cells.column(i), std::back_inserter(turned.words));
    cells = std::move(turned);
  }
}

void read_in_order(Cells& cells, const Reading& flags, Dump& dump) {
  const size_t count = cells.words.size();
  dump.shape = widths_of_shape(cells.rows(), cells.columns);
  if (!dump.shape && cells.columns > 1 && cells.columns < 8 && cells.rows() > 1)
    reject("{}:{}: lines of {} numbers; {}", dump.where, cells.words[0].line, cells.columns,
           kForms);
  if (count < 4 || !std::has_single_bit(count))
    reject("{}: {} values{}, where a table has a power of two, such as {}.{}", dump.where,
           with_commas(std::ssize(cells.words)),
           cells.columns > 1 ? fmt::format(" in {} rows of {}", cells.rows(), cells.columns) : "",
           with_commas(std::max<int64_t>(4, std::bit_floor(count + count / 2))),
           cells.left_out.empty() ? " Was the file cut short, or something added?" : cells.blame());
  check_for_labels_in_place_of_data(cells, dump);
  dump.values_by_radix = values_by_radix(dump.where, cells.words, flags.radix);
  if (is_plain_binary(cells.words, count)) dump.declared.radix = 2;
}

}  // namespace

Reading reading_in_note(const std::string& where, std::string_view text) {
  Reading reading;
  const size_t start = text.substr(0, 1000).find("approxnn table:");
  if (start == text.npos) return reading;
  // A spreadsheet pads the line with commas.
  std::istringstream note(
      std::string(text.substr(start, text.find_first_of("\r\n,;\"", start) - start)));
  for (std::string flag, value; note >> flag >> value;) {
    if (flag == "--kind") reading.kind = parse_kind(value, where);
    if (flag == "--bits") reading.bits = parse_widths(value, where);
    if (flag == "--order") reading.order = parse_order(value, where);
    if (flag == "--format") {
      std::ranges::replace(value, '/', ',');
      reading.words = parse_word_formats(value, where);
    }
    if (flag == "--radix") reading.radix = parse_number<int>(value);
  }
  return reading;
}

Dump read_text_dump(const std::string& where, std::string text, ImportRequest request) {
  // The minus sign of typesetters and Nordic spreadsheets. Padding it moves no other text.
  for (size_t at = 0; (at = text.find("\u2212", at)) != text.npos;) text.replace(at, 3, "  -");
  NumberLines found = find_number_lines(where, text);
  if (found.lines.empty())
    reject("{}: {}; {}", where,
           text.empty() ? "the file is empty"
                        : "no line holds only numbers, and a column of words is not read",
           kForms);
  Cells cells = commonest_lines(std::move(found));
  // Half of a table's rows would pass for a narrower table.
  size_t lost = 0;
  for (const NumberLines::Line& line : cells.left_out) lost += line.count;
  if (2 * lost > cells.words.size())
    reject("{}: much of the file can't be read; do its numbers have thousands separators?{}", where,
           cells.blame());
  Dump dump{.where = where, .declared = reading_in_note(where, text)};
  if (!request.reading.radix) request.reading.radix = dump.declared.radix;
  // A file that declares its widths is a matrix, unless it has three columns.
  if ((cells.columns == 3 || !dump.declared.bits) && read_columns(cells, text, request, dump))
    return dump;
  if (!request.result.empty())
    reject("{}: --result is for lines that hold two operands, and no two columns give every pair",
           where);
  const std::vector<std::string_view> above = lines_above(cells, text);
  drop_labels(cells);
  turn_by_corner(cells, above.empty() ? "" : above.back(), request, where);
  read_in_order(cells, request.reading, dump);
  return dump;
}

}  // namespace approxnn
