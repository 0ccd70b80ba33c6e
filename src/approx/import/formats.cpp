#include "approx/import/formats.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "io/file.hpp"

namespace approxnn {
namespace {

bool has_extension(const std::string& file, std::string_view extensions) {
  const std::string extension = extension_of(file);
  return extension.size() > 1 &&
         fmt::format(" {} ", extensions).find(' ' + extension.substr(1) + ' ') != extension.npos;
}

}  // namespace

FileFormat format_of(const std::string& file) {
  constexpr std::pair<const char*, FileFormat> kFormats[] = {
      {"v sv vh svh vg vlib", FileFormat::verilog},
      {"vhd vhdl", FileFormat::vhdl},
      {"blif eblif", FileFormat::blif},
      {"lib liberty", FileFormat::liberty},
      {"genlib", FileFormat::genlib},
      {"c cc cpp cxx h hh hpp inc inl", FileFormat::c},
      {"py", FileFormat::python},
      {"m", FileFormat::matlab}};
  for (const auto& [extensions, format] : kFormats)
    if (has_extension(file, extensions)) return format;
  return FileFormat::other;
}

void refuse_unread_format(const std::string& file, const std::string& text) {
  constexpr std::pair<const char*, const char*> kFormats[] = {
      {"edf edif edn", "EDIF"},
      {"aig aag", "AIGER"},
      {"mat mlx slx", "this MATLAB format"},
      {"ipynb", "a notebook"},
      {"pkl", "a pickle"},
      {"pt pth", "PyTorch"},
      {"npz", "NumPy's .npz"},
      {"scala", "Chisel"},
      {"cu cuh", "CUDA"},
      {"java", "Java"},
      {"jl", "Julia"},
      {"json", "JSON"},
      {"vcd fst", "a waveform"},
      {"mif", "MIF"},
      {"parquet", "Parquet"},
      {"pla", "PLA"},
      {"xls xlsx ods", "a workbook"},
      {"gz zip xz tar", "an archive"},
      {"rs", "Rust"},
  };
  const auto count = [&](int (*is)(int)) {
    return std::ranges::count_if(text, [&](unsigned char letter) { return is(letter) != 0; });
  };
  // One that only lists numbers is a text dump like any other.
  if (has_extension(file, "mat json mif") && count(isdigit) > count(isalpha) &&
      text.find('\0') == text.npos)
    return;
  for (const auto& [extensions, format] : kFormats)
    if (has_extension(file, extensions))
      reject(
          "{}: {} is not read. 'lut import' reads Verilog, VHDL, BLIF, C, C++, Python, MATLAB "
          "functions, .npy, raw tables and plain text; convert it to one of these, such as a line "
          "'first second product' for each pair",
          file, format);
}

}  // namespace approxnn
