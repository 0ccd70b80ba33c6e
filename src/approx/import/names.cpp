#include "approx/import/names.hpp"

#include <algorithm>
#include <cctype>

#include "core/message.hpp"

namespace approxnn {

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  unsigned char last = ' ';
  for (const unsigned char letter : name) {
    if (std::isalnum(letter)) {
      if (!std::isalnum(last) || !std::isdigit(last) != !std::isdigit(letter) ||
          (std::islower(last) && std::isupper(letter)))
        words.emplace_back();
      words.back() += static_cast<char>(std::tolower(letter));
    }
    last = letter;
  }
  return words;
}

bool has_any_word(std::string_view name, std::string_view words) {
  return std::ranges::any_of(words_of(name), [&](const std::string& word) {
    return fmt::format(" {} ", words).find(' ' + word + ' ') != std::string::npos;
  });
}

bool is_named_as_multiplier(std::string_view function) {
  const std::string name = lower_case(function);
  return name.find("mul") != name.npos || name.find("appr") != name.npos;
}

bool is_named_as_user(std::string_view function) {
  return has_any_word(function,
                      "main mac fma dot gemm matmul matrix vec vector conv test check verify print "
                      "dump write bench fill init generate");
}

bool are_reversed(std::string_view one, std::string_view other) {
  // In a layer, the input is the first operand and the weight the second.
  constexpr std::pair<const char*, const char*> kFirstAndSecond[] = {
      {"a opa ina ain", "b opb inb bin"},
      {"x inx xin", "y iny yin"},
      {"i", "j"},
      {"0", "1"},
      {"1", "2"},
      {"first lhs left row multiplicand", "second rhs right col column multiplier"},
      {"a x in input inputs act activation activations", "w weight weights"}};
  for (const auto& [first, second] : kFirstAndSecond) {
    if (has_any_word(one, first) && has_any_word(other, second)) return false;
    if (has_any_word(one, second) && has_any_word(other, first)) return true;
  }
  return false;
}

}  // namespace approxnn
