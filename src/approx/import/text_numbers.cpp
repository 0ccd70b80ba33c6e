#include "approx/import/text_numbers.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

using std::string_view;
constexpr size_t npos = string_view::npos;

string_view without_sign(string_view word) {
  return word.substr(word.starts_with('-') || word.starts_with('+') ? 1 : 0);
}

bool is_real(string_view word) {
  return word.find_first_of(".+-", 1) != npos && parse_number<double>(word);
}

bool looks_like_number(string_view word) {
  word = without_sign(word);
  if (const size_t tick = word.find('\''); tick != npos && tick + 2 < word.size())
    word.remove_prefix(tick + 2);
  return !word.empty() &&
         (word.find_first_not_of("0123456789abcdefABCDEFxXzZ") == npos || is_real(word));
}

// What a testbench says of a pair at the end of its line.
bool is_verdict(string_view word) {
  const std::string verdicts =
      " ok pass passed fail failed match mismatch correct incorrect wrong error true false yes no ";
  return verdicts.find(' ' + lower_case(word) + ' ') != npos;
}

// False if the line holds anything but numbers, their names and the signs between them.
bool split_numbers(string_view line, int number, std::vector<Word>& words) {
  // Beside semicolons, a comma is a decimal comma, and no separator.
  const bool has_semicolons = line.find(';') < line.find_last_of("0123456789");
  const string_view separators = has_semicolons ? " \t;\"{}[]()|*" : " \t,;\"{}[]()|*";
  const bool is_equation = line.find('*') != npos;
  const size_t first_word = words.size();
  for (size_t start = line.find_first_not_of(separators); start != npos;) {
    const size_t end = std::min(line.find_first_of(separators, start), line.size());
    string_view word = line.substr(start, end - start);
    start = line.find_first_not_of(separators, end);
    const size_t sign = word.find_last_of("=:>");
    const bool is_name = start != npos && line[start] == '=' && !isdigit(word[0] & 0xFF) &&
                         word[0] != '-' && !is_equation;
    if (sign != npos) word.remove_prefix(sign + 1);
    if (word.empty() || is_name) continue;
    if (start == npos && words.size() >= first_word + 3 && is_verdict(word)) break;
    if (!looks_like_number(word)) return false;
    words.push_back({word, number});
  }
  if (words.size() == first_word + 4 && words[first_word + 1].text == "x")
    words.erase(words.end() - 3);
  return true;
}

// How many numbers a line seems to hold, if it is more like data than like a title or a log line.
uint32_t damaged_numbers(string_view line) {
  uint32_t runs = 0, digits = 0, letters = 0;
  bool after_digit = false;
  for (const unsigned char letter : line) {
    const bool is_digit = std::isdigit(letter) != 0;
    runs += is_digit && !after_digit;
    digits += is_digit;
    letters += std::isalpha(letter) != 0;
    after_digit = is_digit;
  }
  return digits > letters || (runs > 0 && std::isdigit(line[0] & 0xFF)) ? runs : 0;
}

void add_line(NumberLines& found, string_view line, int number) {
  const size_t start = found.words.size();
  // A header such as "a b c" would pass for hexadecimal.
  const bool all_numbers = split_numbers(line, number, found.words);
  const size_t count = found.words.size() - start;
  const bool is_header =
      start == 0 && count >= 3 && count < 8 && line.find_first_of("0123456789") == npos;
  if (all_numbers && !is_header) {
    if (count > 0)
      found.lines.push_back({number, static_cast<uint32_t>(start), static_cast<uint32_t>(count)});
    return;
  }
  found.words.resize(start);
  if (const uint32_t damaged = damaged_numbers(line); start > 0 || damaged > 0)
    found.other_lines.push_back({number, 0, damaged});
}

// 0x or 0b counts only if every number but zero has it: "0b12" is plain hexadecimal too, and a
// simulator prints "0x12" where four bits are unknown.
int radix_of_prefix(const std::vector<Word>& words) {
  for (const auto& [letters, radix] : {std::pair("xX", 16), std::pair("bB", 2)}) {
    size_t zeros = 0, marked = 0;
    for (const Word& word : words) {
      const string_view digits = without_sign(word.text);
      zeros += digits.find_first_not_of('0') == npos;
      marked += digits.size() > 2 && digits[0] == '0' && digits.find_first_of(letters) == 1;
    }
    if (marked > 0 && zeros + marked == words.size()) return radix;
  }
  return 0;
}

std::optional<int64_t> value_of(string_view word, int radix, bool has_prefix) {
  string_view digits = without_sign(word);
  if (const size_t tick = digits.find('\''); tick != npos) {
    const char letter = digits[tick + 1] | 0x20;
    if (letter != (radix == 16 ? 'h' : radix == 10 ? 'd' : 'b')) return std::nullopt;
    digits.remove_prefix(tick + 2);
  } else if (has_prefix && digits.size() > 2) {
    digits.remove_prefix(2);
  }
  std::optional<uint64_t> size = parse_number<uint64_t>(digits, radix);
  if (!size && radix == 10 && is_real(digits)) {
    // NumPy and MATLAB write whole numbers as 1.2e+01.
    const double real = parse_number<double>(digits).value_or(0.5);
    if (real >= 0 && real < 0x1p63 && real == std::floor(real)) size = static_cast<uint64_t>(real);
  }
  if (!size) return std::nullopt;
  return static_cast<int64_t>(word.starts_with('-') ? -*size : *size);
}

}  // namespace

bool has_unknown_bits(string_view word) {
  const bool has_prefix = word.size() > 2 && without_sign(word)[0] == '0';
  return word.find_first_of("zZ") != npos ||
         word.find_first_of("xX", has_prefix ? word.find('0') + 2 : 0) != npos;
}

string_view take_line(string_view& text) {
  const size_t end = std::min(text.find_first_of("\r\n"), text.size());
  const string_view line = text.substr(0, end);
  text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  return line;
}

NumberLines find_number_lines(const std::string& where, string_view text) {
  NumberLines plain, commented;
  for (int number = 1; !text.empty(); ++number) {
    string_view line = take_line(text);
    line = line.substr(0, line.find("//"));
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (line.starts_with('@')) {
      const size_t length = std::min(line.find_first_of(" \t"), line.size());
      if (parse_number<size_t>(line.substr(1, length - 1), 16) != plain.words.size())
        reject("{}:{}: the address {} skips or repeats entries; the next one is @{:x}", where,
               number, in_quotes(line.substr(0, length)), plain.words.size());
      line.remove_prefix(length);
    }
    if (line.starts_with('#'))
      add_line(commented, line.substr(1), number);
    else
      add_line(plain, line.substr(0, line.find('#')), number);
  }
  return commented.words.size() > plain.words.size() ? std::move(commented) : std::move(plain);
}

std::map<int, std::vector<int64_t>> values_by_radix(const std::string& where,
                                                    const std::vector<Word>& words,
                                                    std::optional<int> wanted) {
  int marked = radix_of_prefix(words);
  if (marked == 2 && wanted == 16) marked = 0;  // then the b of 0b1 is a digit
  std::map<int, std::vector<int64_t>> found;
  size_t furthest = 0;  // the word at fault is the one that stops the likeliest radix
  for (const int radix : {2, 10, 16}) {
    if (marked != 0 && radix != marked) continue;
    std::vector<int64_t> values;
    for (const Word& word : words) {
      const auto value = value_of(word.text, radix, marked != 0);
      if (!value) break;
      values.push_back(*value);
    }
    if (values.size() == words.size())
      found[radix] = std::move(values);
    else if (wanted.value_or(radix) == radix)
      furthest = std::max(furthest, values.size());
  }
  if (wanted ? found.contains(*wanted) : !found.empty()) return found;
  const Word& word = words[furthest];
  if (marked == 0 ? word.text.find_first_of("xXzZ") != npos : has_unknown_bits(word.text))
    reject("{}:{}: value {} is {}, with x or z bits; did the testbench wait for the output?", where,
           word.line, with_commas(static_cast<int64_t>(furthest) + 1), in_quotes(word.text));
  reject("{}:{}: {} is not a whole number{}", where, word.line, in_quotes(word.text),
         wanted ? fmt::format(" in radix {}", *wanted) : "");
}

}  // namespace approxnn
