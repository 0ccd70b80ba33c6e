#include "approx/import/text_dump.hpp"

#include <algorithm>
#include <bit>
#include <sstream>

#include "approx/import/text_numbers.hpp"
#include "approx/numbers.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

constexpr const char* kForms =
    "a table in text is a matrix, 'first second value' lines, or one value a line";

// The lines that have the commonest count of numbers.
struct Cells {
  std::vector<Word> words;
  int64_t columns = 0;
  std::vector<NumberLines::Line> left_out;

  int64_t rows() const { return std::ssize(words) / columns; }
  std::vector<Word> column(int64_t index) const {
    std::vector<Word> picked;
    picked.reserve(rows());
    for (int64_t i = index; i < std::ssize(words); i += columns) picked.push_back(words[i]);
    return picked;
  }

  // A sentence on the line that most likely holds what is missing, or nothing.
  std::string blame() const {
    if (left_out.empty()) return "";
    const auto line = std::ranges::min(left_out, {}, [&](const NumberLines::Line& one) {
      return std::pair(2 * int64_t{one.count} < columns, one.number);
    });
    return fmt::format(
        " Line {} was left out, as it is not {} like the rest", line.number,
        columns == 1 ? "one plain number" : fmt::format("{} plain numbers", columns));
  }
};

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

// Only 0s and 1s, at the width of an integer or mantissa table's entries.
bool is_plain_binary(const std::vector<Word>& words, size_t entries) {
  const size_t width = words[0].text.size(), index_bits = std::countr_zero(entries);
  return (width == index_bits || width == index_bits / 2 + 1) &&
         std::ranges::all_of(words, [&](const Word& word) {
           return word.text.size() == width && word.text.find_first_not_of("01") == word.text.npos;
         });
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

void read_in_order(Cells& cells, const Reading& flags, Dump& dump) {
  drop_labels(cells);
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

// One column of `first second value` lines.
struct OperandColumn {
  std::vector<int64_t> values;
  int bits;
  bool has_negatives;
};

OperandColumn read_operands(const std::string& where, const std::vector<Word>& words) {
  // A full range of operands uses every digit of its radix, so the lowest that fits is the one.
  OperandColumn column{std::move(values_by_radix(where, words, {}).begin()->second), 1, false};
  column.has_negatives = std::ranges::min(column.values) < 0;
  for (size_t i = 0; i < words.size(); ++i) {
    const int64_t value = column.values[i];
    const int bits = std::bit_width<uint64_t>(value < 0 ? ~value : value) + column.has_negatives;
    if (bits > kMaxTableBits)
      reject("{}:{}: the operand {} is wider than any table's; is this line part of the table?",
             where, words[i].line, in_quotes(words[i].text));
    column.bits = std::max(column.bits, bits);
  }
  return column;
}

void read_triples(Cells& all, const Reading& flags, Dump& dump) {
  size_t kept = 0;
  for (size_t i = 0; i < all.words.size(); i += 3) {
    const Word &first = all.words[i], &second = all.words[i + 1], &product = all.words[i + 2];
    // $monitor prints a line before the testbench has set anything.
    if (has_unknown_bits(first.text) || has_unknown_bits(second.text)) continue;
    if (has_unknown_bits(product.text))
      reject("{}:{}: f({}, {}) is {}, with x or z bits; did the testbench wait for the output?",
             dump.where, product.line, first.text, second.text, in_quotes(product.text));
    for (size_t column = 0; column < 3; ++column) all.words[kept++] = all.words[i + column];
  }
  if (kept == 0) reject("{}: every operand has x or z bits", dump.where);
  all.words.resize(kept);
  const OperandColumn a = read_operands(dump.where, all.column(0));
  const OperandColumn b = read_operands(dump.where, all.column(1));
  const std::vector<Word> products = all.column(2);
  const bool has_negatives = a.has_negatives || b.has_negatives;
  if (a.has_negatives != b.has_negatives)
    reject("{}: only one of the operands is ever negative; a table is signed in both or neither",
           dump.where);
  const TableFormat layout{TableKind::unsigned_integer, {a.bits, b.bits}};

  auto listed = values_by_radix(dump.where, products, flags.radix);
  const std::vector<int64_t>& any = listed.begin()->second;
  std::vector<int> source(layout.size(), -1);
  for (int i = 0; i < std::ssize(products); ++i) {
    int& earlier = source[layout.index_of(a.values[i], b.values[i])];
    if (earlier >= 0 && any[earlier] != any[i])
      reject("{}:{}: f({}, {}) is {} here, but {} on line {}", dump.where, products[i].line,
             a.values[i], b.values[i], products[i].text, products[earlier].text,
             products[earlier].line);
    earlier = i;
  }
  const TableFormat shown{has_negatives ? TableKind::signed_integer : layout.kind, layout.bits};
  for (int i = 0; i < shown.size(); ++i)
    if (source[layout.index_of(shown.first_at(i), shown.second_at(i))] < 0)
      reject("{}: no line gives f({}, {}); {} of the {} pairs of {}-bit operands are missing.{}",
             dump.where, shown.first_at(i), shown.second_at(i),
             with_commas(std::ranges::count(source, -1)), with_commas(shown.size()),
             to_string(shown.bits), all.blame());

  for (const auto& [radix, values] : listed)
    for (const int i : source) dump.values_by_radix[radix].push_back(values[i]);
  dump.shape = layout.bits;
  dump.order = has_negatives ? Order::twos : flags.order.value_or(Order::twos);
  if (has_negatives) dump.declared.kind = TableKind::signed_integer;
  if (is_plain_binary(products, source.size())) dump.declared.radix = 2;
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
    if (flag == "--radix") reading.radix = parse_number<int>(value);
  }
  return reading;
}

Dump read_text_dump(const std::string& where, std::string text, Reading flags) {
  // The minus sign of typesetters and Nordic spreadsheets. Padding it moves no other text.
  for (size_t at = 0; (at = text.find("\u2212", at)) != text.npos;) text.replace(at, 3, "  -");
  NumberLines found = find_number_lines(where, text);
  if (found.lines.empty())
    reject("{}: {}; {}", where, text.empty() ? "the file is empty" : "no line holds only numbers",
           kForms);
  Cells cells = commonest_lines(std::move(found));
  // Half of a table's rows would pass for a narrower table.
  size_t lost = 0;
  for (const NumberLines::Line& line : cells.left_out) lost += line.count;
  if (2 * lost > cells.words.size())
    reject("{}: much of the file can't be read; do its numbers have thousands separators?{}", where,
           cells.blame());
  Dump dump{.where = where, .declared = reading_in_note(where, text)};
  if (!flags.radix) flags.radix = dump.declared.radix;
  if (cells.columns == 3)
    read_triples(cells, flags, dump);
  else
    read_in_order(cells, flags, dump);
  return dump;
}

}  // namespace approxnn
