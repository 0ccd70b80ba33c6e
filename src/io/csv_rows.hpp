// CSV's syntax: text in, rows of cells out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace approxnn {

// Without the white space around it, no-break spaces included.
std::string_view trimmed(std::string_view text);

struct CsvCell {
  std::string_view raw;  // trimmed, without the quotes around it
  bool quoted = false;

  // With doubled quotes undone, and every line break as \n.
  std::string text() const;
};

struct CsvRow {
  int64_t line = 0;            // where the row starts
  std::vector<CsvCell> cells;  // up to the last that is not empty
  // What is wrong with the syntax. Not thrown, because a title or a wrong separator may cause it.
  const char* fault = nullptr;
};

// A cheap cursor over text that the caller keeps alive; copy it to look ahead.
class CsvRows {
 public:
  CsvRows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  // The next row that is not empty.
  std::optional<CsvRow> next();

  char separator() const { return separator_; }
  size_t bytes_left() const { return rest_.size(); }

 private:
  CsvRow read_row();
  std::string_view take_unquoted();
  CsvCell take_cell(CsvRow& row);

  std::string_view rest_;
  char separator_;
  int64_t line_ = 1;
};

}  // namespace approxnn
