// A YAML file as a tree whose nodes remember where they came from.
#pragma once

#include <list>
#include <string>

#include "io/file.hpp"

namespace approxnn {

constexpr int64_t kMaxYamlBytes = 1 << 20;
constexpr int kMaxYamlDepth = 32;
constexpr int kMaxYamlNodes = 100'000;  // with aliases expanded

struct Setting {
  enum class Kind : uint8_t { empty, value, list, map };

  Kind kind = Kind::empty;
  std::string key;  // in lower case; empty in a list
  // A map has text too where --set reached into a short form, such as `optimizer: sgd`.
  std::string text;
  std::list<Setting> children;
  std::string origin;  // "mlp.yaml:14", or "--set"
  Path base;           // what a path here is relative to
  // False for defaults, and for what a hash of content stands for.
  bool identifies_run = true;
  bool is_changed = false;  // a Change gave it, or a part of it
  bool is_given = false;    // a Change gave all of it

  Setting* find(const std::string& child_key);
  void erase(const std::string& child_key);
  // This node and all below it. Long text counts as several, so that the count bounds the memory.
  size_t count_values() const;
};

// Repeated keys are refused. `name` starts messages, and `base` is what paths are relative to.
Setting parse_yaml(const std::string& text, const std::string& name, const Path& base);
Setting read_yaml(const Path& path);
// Any value, such as a flag's, which has no lines to point to.
Setting parse_yaml_value(const std::string& text, const std::string& name);
// Printable: "100", "[1, 28, 28]", "{type: sgd, momentum: 0.9}".
std::string one_line(const Setting& setting);
std::string to_yaml(const Setting& root);

}  // namespace approxnn
