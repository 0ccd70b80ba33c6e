#include "approx/analysis/export.hpp"

#include <spdlog/fmt/ranges.h>

#include <cctype>

#include "approx/table_file.hpp"
#include "core/message.hpp"
#include "io/npy.hpp"

namespace approxnn {
namespace {

// The first line of a text file, which tells people and `lut import` how to read the rest.
std::string reading_note(const TableFormat& format, const char* order, int radix) {
  return fmt::format("approxnn table: --kind {} --bits {}{} --radix {}\n", to_string(format.kind),
                     to_string(format.bits),
                     format.is_signed() ? fmt::format(" --order {}", order) : "", radix);
}

std::string rows_between(const Table& table, const char* opening, const char* closing) {
  std::vector<int64_t> row(table.format.columns());
  std::string text;
  for (int index = 0; index < table.format.size();) {
    for (int64_t& entry : row) entry = table.entry(index++);
    text += fmt::format("{}{}{}\n", opening, fmt::join(row, ","), closing);
  }
  return text;
}

std::string as_csv(const Table& table) {
  return "# " + reading_note(table.format, "offset", 10) + rows_between(table, "", "");
}

std::string as_c_array(const Table& table) {
  const TableFormat& format = table.format;
  // The user's name reaches the file only as letters, digits and underscores.
  std::string identifier = "lut_";
  for (const unsigned char letter : table.name) identifier += std::isalnum(letter) ? letter : '_';
  return fmt::format("// {}#include <stdint.h>\n\nstatic const {}int{}_t {}[{}][{}] = {{\n{}}};\n",
                     reading_note(format, "offset", 10), format.is_signed() ? "" : "u",
                     format.entry_bits() > 16 ? 32 : 16, identifier, format.rows(),
                     format.columns(), rows_between(table, "{", "},"));
}

// For $readmemh: the address is {first, second}, so signed operands come in two's-complement order.
std::string as_memory(const Table& table) {
  const TableFormat& format = table.format;
  const int bits = format.entry_bits();
  std::string text = "// " + reading_note(format, "twos", 16);
  for (int first = 0; first < format.rows(); ++first)
    for (int second = 0; second < format.columns(); ++second)
      text += fmt::format("{:0{}x}\n", table.at(first, second) & ((int64_t{1} << bits) - 1),
                          (bits + 3) / 4);
  return text;
}

}  // namespace

Array entries_as_array(const Table& table) {
  const TableFormat& format = table.format;
  return Array::copy_of(tabulated(table).entries.data(),
                        format.highest_entry() > INT32_MAX ? Scalar::uint32 : Scalar::int32,
                        {format.rows(), format.columns()});
}

void export_multiplier(const Path& path, const Multiplier& multiplier) {
  multiplier.is_unit() ? multiplier.save(path) : export_table(path, multiplier.require_table());
}

void export_table(const Path& path, const Table& table) {
  const std::string extension = extension_of(path);
  if (extension == ".bin") return write_raw(path, table);
  if (extension == ".lut") return write_lut(path, table);
  if (extension == ".csv") return write_atomically(path, {as_csv(tabulated(table))});
  if (extension == ".h") return write_atomically(path, {as_c_array(tabulated(table))});
  if (extension == ".mem") return write_atomically(path, {as_memory(tabulated(table))});
  if (extension == ".npy") return write_npy(path, entries_as_array(table));
  reject("{}: the extension chooses the format; use .bin, .lut, .npy, .csv, .h, .mem or .v",
         path.string());
}

}  // namespace approxnn
