#include "study/costs.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/message.hpp"
#include "io/csv_layout.hpp"
#include "io/csv_numbers.hpp"
#include "io/gzip.hpp"

namespace approxnn {
namespace {

constexpr int64_t kMaxCostsBytes = 64 << 20;

// A row may name a table by its file.
std::string row_key(const std::string& name) {
  const std::string key = csv_name_key(name);
  return key.ends_with(".bin") || key.ends_with(".lut") ? key.substr(0, key.size() - 4) : key;
}

class CostsReader {
 public:
  CostsReader(std::string file_name, const CsvRow& header)
      : file_name_(std::move(file_name)), header_line_(header.line) {
    for (const CsvCell& cell : header.cells) names_.push_back(csv_name_key(cell.text()));
    for (const char* needed : {"name", "power_mw"})
      if (column_of(needed) == names_.size())
        reject(
            "{}:{}: there is no column '{}'; the header needs name and power_mw, and may have "
            "delay_ns and area_um2",
            file_name_, header_line_, needed);
  }

  void add(const CsvRow& row, std::map<std::string, Costs>& rows) {
    if (row.fault != nullptr) reject("{}:{}: {}", file_name_, row.line, row.fault);
    if (row.cells.size() > names_.size())
      reject("{}:{}: has {} cells, but the header has {}; does a number hold a comma?", file_name_,
             row.line, row.cells.size(), names_.size());
    const size_t name_column = column_of("name");
    const std::string name = name_column < row.cells.size() ? row.cells[name_column].text() : "";
    if (name.empty()) reject("{}:{}: the name is empty; fill it in", file_name_, row.line);
    const auto [entry, is_new] = rows.try_emplace(row_key(name));
    if (!is_new)
      reject("{}:{}: {} has a row already; keep one", file_name_, row.line, in_quotes(name));
    for (const auto& [key, cost] : kCostKeys) entry->second.*cost = number(row, key);
  }

  void finish(char separator) const { marks_.require_certain(file_name_, separator); }

 private:
  size_t column_of(const std::string& name) const {
    if (std::ranges::count(names_, name) > 1)
      reject("{}:{}: two columns are named '{}'; keep one", file_name_, header_line_, name);
    return std::ranges::find(names_, name) - names_.begin();
  }

  std::optional<double> number(const CsvRow& row, const std::string& name) {
    static const std::set<std::string> kGaps = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null"};
    const size_t column = column_of(name);
    const std::string_view cell = column < row.cells.size() ? row.cells[column].raw : "";
    if (kGaps.contains(lower_case(cell))) return std::nullopt;
    const double value = parse_csv_number(cell).value_or(NAN);
    if (!std::isfinite(value) || value < 0)
      reject("{}:{}: {} is {}; give a plain number, 0 or more, or leave the cell empty", file_name_,
             row.line, name, in_quotes(cell));
    marks_.note(cell, row.line, column);
    return value;
  }

  std::string file_name_;
  int64_t header_line_;
  std::vector<std::string> names_;
  DecimalMarks marks_;
};

}  // namespace

CostsFile::CostsFile(const Path& path) {
  const std::string text = read_text_file(path, kMaxCostsBytes);
  CsvLayout layout =
      find_csv_layout(path.string(), text, {.labels = {"name"}, .features = {"power_mw"}});
  CostsReader reader(path.string(), layout.header.value_or(CsvRow()));
  while (const std::optional<CsvRow> row = layout.samples.next()) reader.add(*row, rows_);
  reader.finish(layout.samples.separator());
}

std::optional<Costs> CostsFile::of(const std::string& name) const {
  const auto row = rows_.find(row_key(name));
  return row != rows_.end() && row->second.power_mw ? std::optional(row->second) : std::nullopt;
}

}  // namespace approxnn
