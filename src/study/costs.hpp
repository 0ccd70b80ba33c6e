#pragma once

#include <map>

#include "approx/multiplier.hpp"

namespace approxnn {

// A CSV file with the columns name and power_mw, and perhaps delay_ns and area_um2.
class CostsFile {
 public:
  CostsFile() = default;  // with no rows
  explicit CostsFile(const Path& path);

  // The row called `name`, in any letter case, if it gives a power.
  std::optional<Costs> of(const std::string& name) const;

 private:
  std::map<std::string, Costs> rows_;
};

}  // namespace approxnn
