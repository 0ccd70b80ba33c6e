// The gates that a circuit is mapped to: plain static CMOS, or those of a Liberty file.
#pragma once

#include <string>
#include <vector>

#include "io/file.hpp"

namespace approxnn {

// A figure that depends on an input's transition time and on the output's load: the weighted sum of
// a library's tables for the rising and falling edges and for the states of the other inputs.
struct Characteristic {
  struct Grid {
    std::vector<double> slews, loads, values;  // values[slew][load]
  };
  std::vector<Grid> grids;
  double weight = 0;

  double at(double slew, double load) const;
};

// A library's figures are in ns, pF and pJ.
struct CellInput {
  double load = 0;
  Characteristic delay, slew;  // of the output, after this input changes
  // Spent inside the cell when this input changes, and the output does or does not.
  Characteristic energy, idle_energy;
};

// It has one output and no state.
struct LogicCell {
  double area = 0;
  uint64_t truth = 0;  // bit i is the output when the inputs are the bits of i
  std::vector<CellInput> inputs;
};

// At one product a nanosecond, so also the pJ of one product.
constexpr const char* kMilliwattsAtOneGigahertz = "mW at 1 GHz";

struct CellLibrary {
  std::string name;              // tells it from any other
  std::vector<LogicCell> cells;  // the smallest for each function; the inverter is the first
  std::string area_unit, power_unit;
  double energy_per_load = 1;  // of one toggle
  bool has_delays = false;

  double inverter_load() const { return cells[0].inputs[0].load; }
  // The transition time of an inverter that drives four others, as the circuit's inputs are given.
  double usual_slew() const { return cells[0].inputs[0].slew.at(0, 4 * inverter_load()); }
};

// Area is the number of transistors, and a wire's load the number that it switches.
CellLibrary cmos_gates();

// The file may be gzipped, and may hold several libraries one after another.
CellLibrary read_liberty(const Path& path);

// True for .lib and .liberty, with or without .gz.
bool is_liberty(const Path& path);

}  // namespace approxnn
