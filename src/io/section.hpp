#pragma once

#include <optional>
#include <vector>

#include "io/setting.hpp"

namespace approxnn {

struct Range {
  double low, high;
  const char* words;
};
// Numbers end as float32, so the positive ones must be normal there.
constexpr Range kPositive{1.2e-38, 3.4e38, "a number above 0"};
constexpr Range kNotNegative{0, 3.4e38, "a number, 0 or more"};
constexpr Range kBelowOne{0, 1 - 0x1p-24, "a number from 0 to below 1"};
constexpr Range kUpToOne{0, 1, "a number from 0 to 1"};

// Reads the keys of one map with their types and ranges. It writes defaults and standard spellings
// back into the tree, which so becomes the resolved file. A key with no fallback is required.
class Section {
 public:
  // `name` is such as "layers[1]". With `short_key`, a plain value stands for {short_key: value}.
  Section(Setting& setting, std::string name, const char* short_key = nullptr);

  // "mlp.yaml:14: layers[1]", with the key and its own line if one is given.
  std::string where(const std::string& key = "") const;

  // Null if the key is absent or empty. Like every reader here, it makes the key a known one.
  Setting* find(const std::string& key);
  Setting& require(const std::string& key);
  // An absent one is empty.
  Section section(const std::string& key, const char* short_key = nullptr);

  double number(const std::string& key, std::optional<double> fallback, const Range& range);
  int64_t integer(const std::string& key, std::optional<int64_t> fallback, int64_t low,
                  int64_t high);
  // A list of whole numbers, or one alone.
  std::vector<int64_t> integers(const std::string& key, int64_t low, int64_t high);
  bool flag(const std::string& key, bool fallback);
  std::string text(const std::string& key);
  // A list of texts, or one alone.
  std::vector<std::string> texts(const std::string& key);
  // The resolved file gets the absolute path.
  Path path(const std::string& key);
  // The position of the word in `words`, in any letter case.
  template <class Enum = size_t>
  Enum choice(const std::string& key, const std::vector<std::string>& words,
              std::optional<Enum> fallback = {}) {
    return static_cast<Enum>(position_in(key, words, fallback ? words[size_t(*fallback)] : ""));
  }

  // Reads the key `version`, and refuses a format that is newer than this program's.
  void require_version_up_to(int latest);

  // Refuses any key that nothing asked for.
  void finish() const;

 private:
  // The key's node, which must be a plain value; `fallback` is put there if the key is absent.
  Setting& value(const std::string& key, const std::string& fallback = "");
  std::vector<Setting*> values(const std::string& key);
  int64_t whole_number(const std::string& key, Setting& item, int64_t low, int64_t high) const;
  size_t position_in(const std::string& key, const std::vector<std::string>& words,
                     const std::string& fallback);
  std::string name_of(const std::string& key) const;
  bool is_known(const std::string& key) const;
  [[noreturn]] void reject_as_unknown(const Setting& child, const std::string& advice) const;

  Setting* setting_;
  std::string name_;
  std::vector<std::string> known_;
};

}  // namespace approxnn
