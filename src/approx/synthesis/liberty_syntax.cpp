#include "approx/synthesis/liberty_syntax.hpp"

#include <algorithm>

#include "core/message.hpp"

namespace approxnn {
namespace {

constexpr int kDeepestNesting = 64;

class LibertyParser {
 public:
  LibertyParser(std::string_view text, const std::string& where) : text_(text), where_(where) {}

  std::vector<LibertyNode> statements(int depth) {
    if (depth > kDeepestNesting) fail("groups are nested too deeply");
    std::vector<LibertyNode> nodes;
    while (depth > 0 ? !take('}') : next() != '\0') {
      if (take(';')) continue;
      LibertyNode& node = nodes.emplace_back(LibertyNode{word()});
      if (take(':')) {
        node.values = {word()};
        // The rest of an expression such as 0.3 * VDD.
        while (std::string_view("+-*/").find(next()) != text_.npos)
          at_ = std::min(text_.find_first_of(";\n}", at_), text_.size());
        continue;
      }
      if (!take('(')) fail(in_quotes(node.name) + " is followed by neither ':' nor '('");
      while (!take(')'))
        if (!take(',') && !take(':')) node.values.push_back(word());
      if (take('{')) node.children = statements(depth + 1);
    }
    return nodes;
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    reject("{}:{}: {}; is it a whole Liberty file, as text?", where_,
           1 + std::ranges::count(text_.substr(0, at_), '\n'), fault);
  }

  // The first character after blanks and comments; zero at the end.
  char next() {
    while (true) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n\f\\", at_), text_.size());
      const std::string_view mark = text_.substr(at_, 2);
      if (mark != "/*" && mark != "//") return mark.empty() ? '\0' : mark[0];
      const std::string_view end = mark == "/*" ? "*/" : "\n";
      at_ = std::min(text_.find(end, at_ + 2), text_.size()) + end.size();
    }
  }

  bool take(char mark) {
    if (next() != mark) return false;
    ++at_;
    return true;
  }

  std::string_view word() {
    const bool is_quoted = take('"');
    const size_t start = at_, end = text_.find_first_of(is_quoted ? "\"" : " \t\r\n(){}:;,\"", at_);
    if (end == text_.npos) fail("the file ends too soon");
    if (end == start && !is_quoted) fail("found " + in_quotes(text_.substr(at_, 1)));
    at_ = end + (is_quoted ? 1 : 0);
    return text_.substr(start, end - start);
  }

  std::string_view text_;
  const std::string& where_;
  size_t at_ = 0;
};

// From the loosest operator to the tightest: or, and (which a blank also means), xor, not.
struct FunctionParser {
  std::string_view text;
  const std::vector<std::string_view>& inputs;
  bool has_failed = false;

  bool sees(std::string_view marks) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\\"), text.size()));
    return !text.empty() && marks.find(text[0]) != marks.npos;
  }

  bool take(std::string_view marks) {
    if (!sees(marks)) return false;
    text.remove_prefix(1);
    return true;
  }

  uint64_t sum() {
    uint64_t value = product();
    while (take("|+")) value |= product();
    return value;
  }

  uint64_t product() {
    uint64_t value = parity();
    while (!has_failed && (take("&*") || (!sees("|+)") && !text.empty()))) value &= parity();
    return value;
  }

  uint64_t parity() {
    uint64_t value = factor();
    while (take("^")) value ^= factor();
    return value;
  }

  uint64_t factor() {
    if (take("!")) return ~factor();
    const bool is_bracketed = take("(");
    uint64_t value = is_bracketed ? sum() : named();
    if (is_bracketed && !take(")")) has_failed = true;
    while (take("'")) value = ~value;
    return value;
  }

  uint64_t named() {
    const std::string_view name = text.substr(0, text.find_first_of(" \t\r\n\\()!'^&*|+"));
    text.remove_prefix(name.size());
    if (name == "0" || name == "1") return name == "1" ? ~uint64_t{0} : 0;
    const size_t input = std::ranges::find(inputs, name) - inputs.begin();
    has_failed |= input == inputs.size();
    uint64_t value = 0;
    for (uint64_t row = 0; row < 64; ++row) value |= (row >> input & 1) << row;
    return value;
  }
};

}  // namespace

const LibertyNode* LibertyNode::find(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &LibertyNode::name);
  return found == children.end() ? nullptr : &*found;
}

std::vector<const LibertyNode*> LibertyNode::all(std::string_view child) const {
  std::vector<const LibertyNode*> found;
  for (const LibertyNode& node : children)
    if (node.name == child) found.push_back(&node);
  return found;
}

std::string_view LibertyNode::text_of(std::string_view child) const {
  const LibertyNode* node = find(child);
  return node != nullptr ? node->value() : "";
}

LibertyNode parse_liberty(std::string_view text, const std::string& where) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return {.children = LibertyParser(text, where).statements(0)};
}

std::optional<uint64_t> truth_of(std::string_view function,
                                 const std::vector<std::string_view>& inputs) {
  constexpr size_t kLongestFunction = 4000;  // bounds the recursion
  if (function.size() > kLongestFunction || inputs.size() > kMostCellInputs) return std::nullopt;
  FunctionParser parser{function, inputs};
  const uint64_t truth = parser.sum();
  if (parser.has_failed || !parser.text.empty()) return std::nullopt;
  return truth & ~uint64_t{0} >> (64 - (1 << inputs.size()));
}

}  // namespace approxnn
