// What a file's name says of its format.
#pragma once

#include <cstdint>
#include <string>

namespace approxnn {

// Those up to `genlib` describe hardware; `liberty` and `genlib` only the cells of a netlist.
enum class FileFormat : uint8_t { verilog, vhdl, blif, liberty, genlib, c, python, matlab, other };

FileFormat format_of(const std::string& file);

inline bool is_hardware(const std::string& file) { return format_of(file) <= FileFormat::genlib; }

// Throws for a format that is known and not read, and names it.
void refuse_unread_format(const std::string& file, const std::string& text);

}  // namespace approxnn
