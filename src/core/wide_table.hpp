#pragma once

#include <memory>

#include "core/rules/wide.hpp"

namespace approxnn {

// An integer table past 8x8. It has up to 64 MB, so a back end on the host shares it.
struct WideTable {
  rules::WideLookup lookup;
  std::shared_ptr<const void> owner;  // of the entries
};

}  // namespace approxnn
