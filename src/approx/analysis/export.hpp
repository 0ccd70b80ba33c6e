#pragma once

#include "approx/multiplier.hpp"
#include "io/array.hpp"
#include "io/file.hpp"

namespace approxnn {

// [first, second], each from its lowest operand up: int32, or uint32 for codes of 32 bits.
Array entries_as_array(const Table& table);

// In the format that the extension names: .bin, .lut, .npy, .csv, .h or .mem.
void export_table(const Path& path, const Table& table);
// The same, but a unit goes in a .yaml file alone, so that nothing of it is dropped.
void export_multiplier(const Path& path, const Multiplier& multiplier);

}  // namespace approxnn
