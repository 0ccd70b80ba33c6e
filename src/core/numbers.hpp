#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace approxnn {

// Empty unless all of `text` is one number that fits in T. An integer may be given its base.
template <class T, class... Base>
std::optional<T> parse_number(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace approxnn
