// The files that can be named wherever a multiplier is: .lut, and the two raw layouts.
#pragma once

#include <functional>
#include <string>

#include "approx/table.hpp"
#include "io/file.hpp"

namespace approxnn {

using Warn = std::function<void(const std::string&)>;
inline void ignore_warning(const std::string& /*warning*/) {}

// Of a .lut, raw or .npy file: twice the widest table with 8 bytes to an entry.
constexpr int64_t kMaxTableFileBytes = 256 << 20;

// A .lut file by its extension; otherwise a raw one, whose size gives its layout.
Table read_table(const Path& path, const Warn& warn);

// True for the extensions of text, source and NumPy files, which are never taken for raw bytes.
bool needs_import(const Path& path);

void write_lut(const Path& path, const Table& table);

// Refuses a table that has no raw layout.
void write_raw(const Path& path, const Table& table);

}  // namespace approxnn
