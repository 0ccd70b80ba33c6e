// The grammar of Liberty files, whatever their attributes mean.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace approxnn {

// `name : value;`, `name (values);` or `name (values) { children }`. Its text is the file's.
struct LibertyNode {
  std::string_view name;
  std::vector<std::string_view> values;  // without their quotes
  std::vector<LibertyNode> children;

  std::string_view value() const { return values.empty() ? "" : values[0]; }
  const LibertyNode* find(std::string_view child) const;
  std::vector<const LibertyNode*> all(std::string_view child) const;
  // Empty if there is no such child.
  std::string_view text_of(std::string_view child) const;
};

// A node whose children are the file's libraries.
LibertyNode parse_liberty(std::string_view text, const std::string& where);

constexpr int kMostCellInputs = 6;

// Bit i is the value of a pin's `function` when the inputs are the bits of i. Empty if it reads
// anything but `inputs`, as a flip-flop's does.
std::optional<uint64_t> truth_of(std::string_view function,
                                 const std::vector<std::string_view>& inputs);

}  // namespace approxnn
