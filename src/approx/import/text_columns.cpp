#include "approx/import/text_columns.hpp"

#include <bit>

#include "approx/import/names.hpp"
#include "approx/import/tools.hpp"

namespace approxnn {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kWordsForApproximate = "approx approximate appr apx dut";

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
    if (bits > kMaxTabulatedBits)
      reject("{}:{}: the operand {} is wider than any table's; is this line part of the table?",
             where, words[i].line, in_quotes(words[i].text));
    column.bits = std::max(column.bits, bits);
  }
  return column;
}

// $monitor prints a line before the testbench has set anything.
Cells without_unset_rows(const Cells& cells) {
  Cells kept{.columns = cells.columns, .left_out = cells.left_out};
  const auto is_unknown = [](const Word& word) { return has_unknown_bits(word.text); };
  for (auto row = cells.words.begin(); row != cells.words.end(); row += cells.columns)
    if (std::none_of(row, row + 2, is_unknown) &&
        std::count_if(row, row + cells.columns, is_unknown) < cells.columns - 1)
      kept.words.insert(kept.words.end(), row, row + cells.columns);
  return kept;
}

// The two columns that hold the most pairs, if those are nearly all the pairs of their widths.
std::optional<std::pair<int, int>> find_operands(const Cells& cells) {
  std::map<int, OperandColumn> columns;
  for (int i = 0; i < cells.columns; ++i) try {
      columns[i] = read_operands("", cells.column(i));
    } catch (const InputError&) {
      continue;  // products, times and fractions are no operands
    }
  std::optional<std::pair<int, int>> best;
  int64_t most = 8;  // so few pairs can turn up in a matrix
  for (const auto& [i, a] : columns)
    for (const auto& [j, b] : columns) {
      const TableFormat layout{TableKind::unsigned_integer, {a.bits, b.bits}};
      if (j <= i || layout.size() > 2 * cells.rows()) continue;
      std::vector<bool> seen(layout.size());
      for (int64_t row = 0; row < cells.rows(); ++row)
        seen[layout.index_of(a.values[row], b.values[row])] = true;
      const int64_t count = std::count(seen.begin(), seen.end(), true);
      if (count <= most || 10 * count < 9 * int64_t{layout.size()}) continue;
      most = count;
      best = {i, j};
    }
  return best;
}

// The fields of a header. They may have spaces in them if something else parts them.
Names fields_of(std::string_view line) {
  const char* separators = line.find_first_of(",;|\t") != line.npos ? ",;|\t" : " ";
  Names fields;
  for (size_t start = 0, end = 0; start < line.size(); start = end + 1) {
    end = std::min(line.find_first_of(separators, start), line.size());
    std::string_view field = line.substr(start, end - start);
    field.remove_prefix(std::min(field.find_first_not_of(" \"'#/%"), field.size()));
    // The word is only the first half of a name such as `Operand A`.
    if (!field.empty() && (*separators != ' ' || lower_case(field) != "operand"))
      fields.emplace_back(field.substr(0, field.find_last_not_of(" \"'") + 1));
  }
  return fields;
}

// In a CSV with empty cells or a verdict, the header's fields that stand above numbers; or none.
Names fields_above_numbers(std::string_view header, const Cells& cells, std::string_view text) {
  const size_t mark = header.find_first_of(",;");
  if (mark == header.npos) return {};
  text.remove_prefix(text.find_last_of("\r\n", cells.words[0].text.data() - text.data()) + 1);
  const std::string_view row = take_line(text);
  const auto marks_in = [&](std::string_view part) {
    return std::ranges::count(part, header[mark]);
  };
  const Names all = fields_of(header);
  if (std::ssize(all) != marks_in(row) + 1 || marks_in(header) != marks_in(row)) return {};
  Names fields(cells.columns);
  for (int i = 0; i < cells.columns; ++i)
    fields[i] = all[marks_in({row.data(), cells.words[i].text.data()})];
  return fields;
}

// The a of `a=3` or `a : 3`, or nothing.
std::string_view name_before(const Word& word, std::string_view text) {
  text = text.substr(0, word.text.data() - text.data());
  const size_t sign = text.find_last_not_of(" \t\"");
  if (sign == text.npos || sign == 0 || (text[sign] != '=' && text[sign] != ':')) return {};
  text = text.substr(0, text.find_last_not_of(" \t\"", sign - 1) + 1);
  text.remove_prefix(text.find_last_of(" \t\r\n,;\"#|({") + 1);
  return !text.empty() && std::isalpha(text[0] & 0xFF) ? text : "";
}

// From the lines themselves, or else from a header. A column without a name has its number, and
// one that only names the next, as in `b 3 a 4`, has an empty name.
Names column_names(const Cells& cells, std::string_view text, int first, int second,
                   const ImportRequest& request) {
  Names names(cells.columns);
  bool is_settled = false;
  for (const std::string_view line : lines_above(cells, text)) {
    Names fields = fields_of(line);
    if (std::ssize(fields) > cells.columns)
      if (Names kept = fields_above_numbers(line, cells, text); !kept.empty()) {
        for (const std::string& name : fields)
          if (request.result.empty() && has_any_word(name, kWordsForApproximate) &&
              std::ranges::count(kept, name) == 0)
            reject("{}: its column {} holds no numbers; --result chooses another", request.files[0],
                   in_quotes(name));
        fields = std::move(kept);
      }
    // pandas and R leave the column of row numbers without a name.
    if (std::ssize(fields) == cells.columns - 1 && first > 0) fields.emplace(fields.begin());
    if (std::ssize(fields) < cells.columns) continue;
    const bool fits = std::ssize(fields) == cells.columns;
    // Names that are left over belong to an empty column, or have spaces in them.
    fields[cells.columns - 1] = join({fields.begin() + cells.columns - 1, fields.end()}, " ");
    fields.resize(cells.columns);
    const std::string &one = fields[first], &other = fields[second];
    const bool names_operands = are_reversed(one, other) || are_reversed(other, one);
    if (fits ? names_operands || (!is_settled && one != other)
             : names_operands && words_of(one).size() + words_of(other).size() <= 4 && !is_settled)
      names = fields;
    is_settled |= fits && names_operands;
  }
  for (int i = 0; i < cells.columns; ++i) {
    const Word& top = cells.words[i];
    if (const std::string_view name = name_before(top, text); !name.empty()) names[i] = name;
    if (names[i].empty()) names[i] = fmt::format("column{}", i + 1);
    if (i + 1 < cells.columns && std::isalpha(top.text[0] & 0xFF) &&
        std::ranges::count(cells.column(i), top.text, &Word::text) == cells.rows()) {
      names[i].clear();
      names[++i] = top.text;
    }
  }
  return names;
}

// In any radix, and whether the operands are signed or not.
bool holds_exact_products(const std::vector<Word>& words, const OperandColumn& a,
                          const OperandColumn& b) try {
  for (const auto& [radix, values] : values_by_radix("", words, {}))
    for (const TableKind kind : {TableKind::unsigned_integer, TableKind::signed_integer,
                                 TableKind::unsigned_signed, TableKind::signed_unsigned}) {
      const TableFormat format{kind, {a.bits, b.bits}};
      bool is_exact = true;
      for (size_t row = 0; is_exact && row < values.size(); ++row) {
        const int at = format.index_of(a.values[row], b.values[row]);
        const uint64_t product = int64_t{format.first_at(at)} * format.second_at(at);
        is_exact = (values[row] - product) % format.size() == 0;
      }
      if (is_exact) return true;
    }
  return false;
} catch (const InputError&) {
  return false;
}

// `names` is empty at the operands.
int find_result(const Cells& cells, const Names& names, int first, int second,
                const std::string& where, const ImportRequest& request) {
  Names others = names;
  std::erase(others, "");
  const auto position_of = [&](const std::string& name) {
    return static_cast<int>(std::ranges::find(names, name) - names.begin());
  };
  const auto is_named_exact = [](const std::string& name) {
    return has_any_word(name, kWordsForExact);
  };
  Names fitting = others;
  std::erase_if(fitting, [&](const std::string& name) {
    if (!request.result.empty()) return name != request.result;
    if (has_any_word(name, "err error diff difference")) return true;
    const bool is_named_approximate = has_any_word(name, kWordsForApproximate);
    if (others.size() == 1) return is_named_exact(name) && is_named_approximate;
    if (is_named_exact(name)) return true;
    if (is_named_approximate) return false;
    if (!has_any_word(name, "p o y z prod product res result out output got")) return true;
    // A plain name such as `product` is as often the reference's as the circuit's.
    return std::ranges::none_of(others, is_named_exact) &&
           holds_exact_products(cells.column(position_of(name)),
                                read_operands(where, cells.column(first)),
                                read_operands(where, cells.column(second)));
  });
  if (fitting.size() != 1)
    reject("{}: say with --result which column holds the circuit's product; {}", where,
           suggest(request.result, others));
  if (others.size() > 1 && request.result.empty())
    request.inform(fmt::format("{}: read as --result {}", where, fitting[0]));
  return position_of(fitting[0]);
}

void read_products(const Cells& all, int first, int second, int result, const Reading& flags,
                   Dump& dump) {
  const OperandColumn a = read_operands(dump.where, all.column(first));
  const OperandColumn b = read_operands(dump.where, all.column(second));
  const std::vector<Word> products = all.column(result);
  for (size_t i = 0; i < products.size(); ++i)
    if (has_unknown_bits(products[i].text))
      reject("{}:{}: f({}, {}) is {}, with x or z bits; did the testbench wait for the output?",
             dump.where, products[i].line, a.values[i], b.values[i], in_quotes(products[i].text));
  const bool has_negatives = a.has_negatives || b.has_negatives;
  const TableFormat layout{TableKind::unsigned_integer, {a.bits, b.bits}};

  auto by_radix = values_by_radix(dump.where, products, flags.radix);
  const std::vector<int64_t>& any = by_radix.begin()->second;
  std::vector<int> source(layout.size(), -1);
  for (int i = 0; i < std::ssize(products); ++i) {
    int& earlier = source[layout.index_of(a.values[i], b.values[i])];
    if (earlier >= 0 && any[earlier] != any[i])
      reject(
          "{}:{}: f({}, {}) is {} here, but {} on line {}. If the file holds several tables, keep "
          "only the products",
          dump.where, products[i].line, a.values[i], b.values[i], products[i].text,
          products[earlier].text, products[earlier].line);
    earlier = i;
  }
  const TableFormat shown{integer_kind(a.has_negatives, b.has_negatives), layout.bits};
  for (int i = 0; i < shown.size(); ++i)
    if (source[layout.index_of(shown.first_at(i), shown.second_at(i))] < 0)
      reject("{}: no line gives f({}, {}); {} of the {} pairs of {}-bit operands are missing.{}",
             dump.where, shown.first_at(i), shown.second_at(i),
             with_commas(std::ranges::count(source, -1)), with_commas(shown.size()),
             to_string(shown.bits), all.blame());

  for (const auto& [radix, values] : by_radix)
    for (const int i : source) dump.values_by_radix[radix].push_back(values[i]);
  dump.shape = layout.bits;
  dump.order = has_negatives ? Order::twos : flags.order.value_or(Order::twos);
  if (has_negatives) dump.declared.kind = shown.kind;
  if (is_plain_binary(products, source.size())) dump.declared.radix = 2;
}

}  // namespace

bool is_plain_binary(const std::vector<Word>& words, size_t entries) {
  const size_t width = words[0].text.size(), index_bits = std::countr_zero(entries);
  return (width == index_bits || width == index_bits / 2 + 1) &&
         std::ranges::all_of(words, [&](const Word& word) {
           return word.text.size() == width && word.text.find_first_not_of("01") == word.text.npos;
         });
}

std::vector<std::string_view> lines_above(const Cells& cells, std::string_view text) {
  std::vector<std::string_view> lines;
  while (std::ssize(lines) + 1 < cells.words[0].line) lines.push_back(take_line(text));
  return lines;
}

bool is_listed_in_reverse(const std::string& where, const std::string& one,
                          const std::string& other, const ImportRequest& request) {
  if (!request.first.empty()) return second_comes_first(request, where, one, other);
  // --swap turns the file's own order round, so together the two would undo each other.
  if (request.swap || !are_reversed(one, other)) return false;
  request.inform(fmt::format("{}: read as --first {}", where, other));
  return true;
}

bool read_columns(const Cells& cells, std::string_view text, const ImportRequest& request,
                  Dump& dump) {
  constexpr int kMostColumns = 16;
  if (cells.columns < 3 || cells.columns > kMostColumns) return false;
  const Cells set = without_unset_rows(cells);
  auto operands = set.rows() > 0 ? find_operands(set) : std::nullopt;
  if (!operands && cells.columns > 3) return false;
  if (set.rows() == 0) reject("{}: every operand has x or z bits", dump.where);
  auto [first, second] = operands.value_or(std::pair(0, 1));
  Names names = column_names(set, text, first, second, request);
  for (const Word& word : set.column(first))
    if (names[first] != names[second] && name_before(word, text) == names[second])
      reject("{}:{}: has {} where the lines above have {}; give the operands in one order",
             dump.where, word.line, in_quotes(names[second]), in_quotes(names[first]));
  if (is_listed_in_reverse(dump.where, names[first], names[second], request))
    std::swap(first, second);
  names[first] = names[second] = "";
  const int result = find_result(set, names, first, second, dump.where, request);
  read_products(set, first, second, result, request.reading, dump);
  return true;
}

}  // namespace approxnn
