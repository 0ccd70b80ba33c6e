// Replaces runs of tokens in Verilog, and keeps every line where it was.
#pragma once

#include <algorithm>
#include <string>

#include "approx/import/tokens.hpp"

namespace approxnn {

class Rewriter {
 public:
  explicit Rewriter(std::string_view text)
      : tokens(tokenize(text, Language::verilog)), text_(text) {}

  // In the order of the text.
  void replace(Tokens old, std::string_view with) {
    const size_t start = old[0].data() - text_.data(), end = old.back().end() - text_.begin();
    changed_.append(text_.substr(copied_, start - copied_)).append(with);
    changed_.append(std::ranges::count(text_.substr(start, end - start), '\n'), '\n');
    copied_ = end;
  }
  std::string result() const { return changed_ + std::string(text_.substr(copied_)); }

  const std::vector<std::string_view> tokens;

 private:
  std::string_view text_;
  std::string changed_;
  size_t copied_ = 0;
};

inline bool is_any_of(std::string_view token, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, token) != words.end();
}

inline Tokens up_to(Tokens tokens, std::string_view end) {
  return tokens.first(std::ranges::find(tokens, end) - tokens.begin());
}

}  // namespace approxnn
