#include "approx/import/hardware/verilog_arrays.hpp"

#include <map>
#include <set>

#include "approx/import/hardware/verilog_rewriter.hpp"
#include "approx/import/hardware/verilog_source.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

using Names = std::set<std::string_view>;

// On one line, and without comments.
std::string spelt(Tokens tokens) {
  std::string text;
  for (size_t at = 0; at < tokens.size(); ++at)
    text.append(at > 0 && tokens[at - 1].end() != tokens[at].begin(), ' ').append(tokens[at]);
  return text + ' ';
}

// What lies in each of the square brackets from `at` on, which is moved past them.
std::vector<Tokens> take_brackets(Tokens tokens, size_t& at) {
  std::vector<Tokens> all;
  while (at < tokens.size() && tokens[at] == "[") {
    all.push_back(inside(tokens, at));
    at = std::min(at + all.back().size() + 2, tokens.size());
  }
  return all;
}

// Its bounds may hold parameters, so the arithmetic is left to Yosys.
struct Dimension {
  explicit Dimension(Tokens range) {
    const size_t colon = up_to(range, ":").size();
    const bool is_count = colon == range.size();
    left = is_count ? "0" : "(" + spelt(range.first(colon)) + ")";
    right = is_count ? "((" + spelt(range) + ")-1)" : "(" + spelt(range.subspan(colon + 1)) + ")";
  }

  std::string range() const { return fmt::format("[{}:{}]", left, right); }
  std::string size() const { return fmt::format("({0}<{1}?{1}-{0}+1:{0}-{1}+1)", left, right); }
  std::string from_right(const std::string& steps) const {
    return fmt::format("[{0}<{1}?{1}-{2}:{1}+{2}]", left, right, steps);
  }

  std::string left, right;
};

struct Signal {
  Tokens own;                     // from its name to the next comma
  std::vector<Dimension> shape;   // empty for a plain vector
  std::vector<Dimension> vector;  // an element's bits, if it has several
};

// Such as `output logic [7:0] rows [4], sum`.
struct Declaration {
  Tokens whole, type, keywords;
  bool is_packed = false;  // in several dimensions
  std::vector<Signal> signals;

  bool is_port() const { return is_any_of(keywords[0], {"input", "output", "inout"}); }
};

bool starts_declaration(std::string_view token) {
  return is_any_of(token, {"input", "output", "inout", "wire", "reg", "logic"});
}

Declaration read_declaration(Tokens tokens) {
  size_t at = 1;
  while (at < tokens.size() && is_any_of(tokens[at], {"wire", "reg", "logic", "signed"})) ++at;
  Declaration found{.keywords = tokens.first(at)};
  const std::vector<Tokens> packed = take_brackets(tokens, at);
  found.whole = found.type = tokens.first(at);
  found.is_packed = packed.size() > 1;
  while (at < tokens.size() && is_name(tokens[at]) && !starts_declaration(tokens[at])) {
    const size_t start = at++;
    Signal& signal = found.signals.emplace_back();
    for (const Tokens range : take_brackets(tokens, at)) signal.shape.emplace_back(range);
    for (const Tokens& range : packed)
      (&range == &packed.back() ? signal.vector : signal.shape).emplace_back(range);
    while (at < tokens.size() && !is_any_of(tokens[at], {",", ";", ")"}))
      at += is_any_of(tokens[at], {"(", "[", "{"}) ? inside(tokens, at).size() + 2 : 1;
    at = std::min(at, tokens.size());
    signal.own = tokens.subspan(start, at - start);
    found.whole = tokens.first(at);
    if (at == tokens.size() || tokens[at++] != ",") break;
  }
  return found;
}

std::string elements_of(std::string_view name) { return fmt::format("{}__elements ", name); }

class ArraysOfModule {
 public:
  ArraysOfModule(Tokens tokens, const std::vector<VerilogModule>& units)
      : tokens_(tokens), header_(up_to(tokens, ";").size()) {
    for (size_t at = 0; at + 1 < tokens.size(); ++at)
      if (tokens[at] == "typedef" || tokens[at] == "struct") {
        const Tokens head = up_to(tokens.subspan(at), ";");
        const size_t open = at + up_to(head, "{").size();
        at = open + (tokens.size() > open && tokens[open] == "{" ? inside(tokens, open).size() : 0);
      } else if (starts_declaration(tokens[at])) {
        declarations_.push_back(read_declaration(tokens.subspan(at)));
        at += declarations_.back().whole.size() - 1;
      }
    for (const Declaration& declaration : declarations_)
      for (const Signal& signal : declaration.signals) {
        names_.emplace(signal.own[0], &signal);
        if (signal.shape.empty()) continue;
        if (declaration.is_port() || declaration.is_packed) vectors_.insert(signal.own[0]);
        if (declaration.keywords[0] == "input") driven_whole_.insert(signal.own[0]);
        // The elements of a signed vector are unsigned.
        if (declaration.keywords[0] == "inout" || contains(declaration.whole, "=") ||
            (declaration.is_packed && contains(declaration.keywords, "signed")))
          misused_.insert(signal.own[0]);
      }
    if (std::ranges::all_of(names_, [](auto& one) { return one.second->shape.empty(); })) return;
    for (size_t at = 2; at + 2 < tokens.size(); ++at) {
      if (const auto unit = std::ranges::find(units, tokens[at], &VerilogModule::name);
          unit != units.end())
        read_instance(*unit, at + 1);
      read_use(at);
    }
  }

  bool can_be_rewritten() const {
    return std::ranges::none_of(vectors_, [&](std::string_view name) {
      return misused_.contains(name) || names_.count(name) > 1;
    });
  }

  void rewrite(Rewriter& source) const {
    auto next = declarations_.begin();
    std::string after_statement;
    for (size_t at = 1; at + 1 < tokens_.size() && !vectors_.empty(); ++at) {
      while (next != declarations_.end() && next->whole.data() < &tokens_[at]) ++next;
      if (next != declarations_.end() && next->whole.data() == &tokens_[at] && has_vector(*next)) {
        source.replace(next->whole, redeclared(*next, at < header_ ? ", " : "; ", after_statement));
        at += next->whole.size() - 1;
      } else if (tokens_[at] == ";" && !after_statement.empty()) {
        source.replace(tokens_.subspan(at, 1), "; " + after_statement);
        after_statement.clear();
      } else if (is_element(at)) {
        source.replace(tokens_.subspan(at, 1), elements_of(tokens_[at]));
      }
    }
  }

 private:
  bool is_element(size_t at) const {
    return vectors_.contains(tokens_[at]) && tokens_[at - 1] != "." && tokens_[at + 1] == "[";
  }

  bool has_vector(const Declaration& declaration) const {
    return std::ranges::any_of(declaration.signals,
                               [&](const Signal& one) { return vectors_.contains(one.own[0]); });
  }

  const Signal* array_named(std::string_view name) const {
    for (auto [each, end] = names_.equal_range(name); each != end; ++each)
      if (!each->second->shape.empty()) return each->second;
    return nullptr;
  }

  // `at` follows the module's name.
  void read_instance(const VerilogModule& unit, size_t at) {
    if (tokens_[at] == "#") at += inside(tokens_, at + 1).size() + 3;
    if (at + 2 >= tokens_.size() || tokens_[at + 1] != "(") return;
    const auto connect = [&](std::string_view name, const VerilogPort& port) {
      if (array_named(name) == nullptr) return;
      connections_.insert(name.data());
      vectors_.insert(name);
      if (!port.is_input) driven_whole_.insert(name);
    };
    const Tokens list = inside(tokens_, at + 1);
    const std::vector<Tokens> parts = split_at_commas(list);
    for (size_t i = 0; i < parts.size(); ++i) {
      const Tokens part = parts[i];
      if (part.size() == 1 && i < unit.ports.size()) connect(part[0], unit.ports[i]);
      if ((part.size() != 2 && part.size() != 5) || part[0] != ".") continue;
      for (const VerilogPort& port : unit.ports)
        if (part[1] == port.name)
          connect(part[part.size() == 2 ? 1 : 3], port);
        else if (part[1] == "*" && !contains(list, port.name))
          connect(port.name, port);
    }
  }

  void read_use(size_t at) {
    const std::string_view name = tokens_[at], before = tokens_[at - 1], after = tokens_[at + 1];
    const Signal* array = array_named(name);
    if (array == nullptr || before == "." || array->own.data() == &tokens_[at]) return;
    const std::vector<Tokens> indices = take_brackets(tokens_, ++at);
    const auto is_range = [](Tokens index) {
      return contains(index, ":") && !contains(index, "?");
    };
    if (indices.size() >= array->shape.size() &&
        std::ranges::none_of(std::span(indices).first(array->shape.size()), is_range))
      return;
    vectors_.insert(name);
    const bool is_passed = connections_.contains(name.data()) || at <= header_;
    if (before == "assign" && after == "=")
      driven_whole_.insert(name);
    else if (!is_passed && (before != "=" || after != ";"))
      misused_.insert(name);
  }

  // Each signal gets a declaration of its own, and the arrays' wiring is added to `wiring`.
  std::string redeclared(const Declaration& declaration, const char* separator,
                         std::string& wiring) const {
    std::vector<std::string> parts;
    for (const Signal& signal : declaration.signals) {
      const std::string name = spelt(signal.own.first(1));
      if (!vectors_.contains(signal.own[0])) {
        parts.push_back(spelt(declaration.type) + spelt(signal.own));
        continue;
      }
      const std::string step = elements_of(fmt::format("{}__index", signal.own[0]));
      const std::string width = signal.vector.empty() ? "1" : signal.vector[0].size();
      std::string count = "1", ranges, indices;
      for (auto each = signal.shape.rbegin(); each != signal.shape.rend(); ++each) {
        ranges.insert(0, each->range());
        indices.insert(0, each->from_right(fmt::format("{}/({})%{}", step, count, each->size())));
        count += "*" + each->size();
      }
      parts.push_back(fmt::format("{} wire [{}*{}-1:0] {}",
                                  declaration.is_port() ? declaration.keywords[0] : "", count,
                                  width, name));
      const bool is_whole = driven_whole_.contains(signal.own[0]);
      const bool is_variable = !is_whole && (contains(declaration.keywords, "reg") ||
                                             contains(declaration.keywords, "logic"));
      const std::string elements = elements_of(signal.own[0]);
      const std::string slice = fmt::format("{0}[{1}*{2} +: {2}]", name, step, width);
      wiring += fmt::format(
          "{0} {1} {2} {3}{4}; genvar {5}; for ({5} = 0; {5} < {6}; {5} = {5} + 1) "
          "begin assign {7} = {8}; end ",
          is_variable ? "reg" : "wire", contains(declaration.keywords, "signed") ? "signed" : "",
          signal.vector.empty() ? "" : signal.vector[0].range(), elements, ranges, step, count,
          is_whole ? elements + indices : slice, is_whole ? slice : elements + indices);
    }
    return join(parts, separator);
  }

  Tokens tokens_;
  size_t header_;  // the tokens up to the end of the port list
  std::vector<Declaration> declarations_;
  std::multimap<std::string_view, const Signal*> names_;
  std::set<const char*> connections_;  // where in the text an array is given to an instance
  Names vectors_, driven_whole_, misused_;
};

}  // namespace

std::string with_arrays_passed_as_vectors(std::string_view text) {
  const std::vector<VerilogModule> units = find_verilog_modules(text);
  Rewriter source(text);
  for (Tokens rest = source.tokens; !rest.empty();) {
    rest = rest.subspan(up_to(rest, "module").size());
    const Tokens unit = up_to(rest, "endmodule");
    // With its last word, so that every token inside has one after it.
    const ArraysOfModule arrays(rest.first(std::min(unit.size() + 1, rest.size())), units);
    if (!arrays.can_be_rewritten()) return std::string(text);
    arrays.rewrite(source);
    rest = rest.subspan(unit.size());
  }
  return source.result();
}

}  // namespace approxnn
