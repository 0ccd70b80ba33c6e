// What a C or C++ file defines: functions and arrays.
#pragma once

#include <set>

#include "approx/import/dump.hpp"

namespace approxnn {

struct CParameter {
  std::string name;
  std::string type;         // of a pointer or a reference, the type that it refers to
  char indirection = '\0';  // '*', '[', or '&' for a reference that is not const
};

struct CFunction {
  std::string name;  // with its namespaces
  std::vector<CParameter> parameters;
  bool returns_value = true, is_member = false;
  std::set<std::string> mentions;  // every name in its body
  std::string file;

  // It takes two values and returns one.
  bool is_plain() const;
  // It is plain, or has the arguments or the name of a multiplier with settings or a result
  // pointer.
  bool may_multiply() const;
};

std::vector<CFunction> find_c_functions(std::string_view text);

// The initialiser of the array called `name`, or if that is empty of the one large array. Empty if
// the file has no such array.
std::optional<Dump> read_c_array(const std::string& where, std::string_view text,
                                 const std::string& name);

}  // namespace approxnn
