// Text that may hold further tables beside the products, such as exact ones or slopes.
#pragma once

#include "approx/import/import.hpp"

namespace approxnn {

// The whole text as one table, or failing that the one of its tables which is the circuit's.
Table table_from_text(const std::string& where, const std::string& text,
                      const ImportRequest& request);

}  // namespace approxnn
