#include "io/setting.hpp"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "core/message.hpp"

namespace approxnn {
namespace {

using Kind = Setting::Kind;

size_t depth_below(const Setting& setting) {
  size_t depth = 0;
  for (const Setting& child : setting.children) depth = std::max(depth, 1 + depth_below(child));
  return depth;
}

// Built from the parser's events, because yaml-cpp's own tree accepts repeated keys and cycles.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string name, Path base, bool has_lines)
      : name_(std::move(name)), base_(std::move(base)), has_lines_(has_lines) {}

  Setting root;

  std::string origin(const YAML::Mark& mark) const {
    return has_lines_ ? fmt::format("{}:{}", name_, mark.line + 1) : name_;
  }

  // At a comma that it can't place, yaml-cpp starts empty documents for ever.
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      reject("{}: is not valid YAML: a stray character, such as a comma", origin(mark));
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(node(Kind::empty, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Setting scalar = node(Kind::value, mark);
    scalar.text = value;
    finish(std::move(scalar), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) reject("{}: an alias can't be part of itself", origin(mark));
    count(found->second, origin(mark));
    finish(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({node(Kind::list, mark), anchor});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({node(Kind::map, mark), anchor});
  }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    Open closed = std::move(open_.back());
    open_.pop_back();
    finish(std::move(closed.node), closed.anchor);
  }

 private:
  struct Open {
    Setting node;
    YAML::anchor_t anchor;
    std::optional<Setting> key;                    // waiting for its value
    std::map<std::string, std::string> keys_seen;  // and where
  };

  void count(const Setting& added, const std::string& where) {
    if (open_.size() + depth_below(added) > kMaxYamlDepth)
      reject("{}: is nested deeper than {} levels", where, kMaxYamlDepth);
    nodes_ += added.count_values();
    if (nodes_ > kMaxYamlNodes)
      reject("{}: holds more than {} values, aliases included", where, with_commas(kMaxYamlNodes));
  }

  Setting node(Kind kind, const YAML::Mark& mark) {
    Setting made{.kind = kind, .origin = origin(mark), .base = base_};
    count(made, made.origin);
    return made;
  }

  void finish(Setting done, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count(done, done.origin);  // anchors within anchors copy the same values many times
      anchors_[anchor] = done;
    }
    if (open_.empty()) {
      if (done.kind == Kind::empty) return;
      if (root.kind != Kind::empty)
        reject("{}: a second document starts here; check the indentation, and remove any '---'",
               done.origin);
      root = std::move(done);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.kind == Kind::map) {
      if (!parent.key) {
        if (done.kind != Kind::value) reject("{}: a key must be a plain word", done.origin);
        parent.key = std::move(done);
        return;
      }
      // To YAML, {units:64} is one key without a value.
      if (done.kind == Kind::empty && parent.key->text.find(':') != std::string::npos)
        reject("{}: found {}; put a plain space after the key's colon", parent.key->origin,
               in_quotes(parent.key->text));
      done.key = lower_case(parent.key->text);
      done.origin = parent.key->origin;
      parent.key.reset();
      if (const auto [first, is_new] = parent.keys_seen.emplace(done.key, done.origin); !is_new)
        reject("{}: the key {} is repeated, after {}; keep one", done.origin, in_quotes(done.key),
               first->second);
    }
    parent.node.children.push_back(std::move(done));
  }

  std::string name_;
  Path base_;
  bool has_lines_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  size_t nodes_ = 0;
  int document_start_ = -1;
};

const char* advice_for_syntax(const std::string& text) {
  if (text.find("```") != text.npos) return "; remove the ``` lines, which are Markdown's";
  if (text.find("\u00A0") != text.npos) return "; make its no-break spaces plain ones";
  return text.find("\n\t") != text.npos ? "; indent with spaces, not tabs" : "";
}

Setting parse(std::string text, TreeBuilder builder) {
  // In YAML a lone CR ends a line, but yaml-cpp would let a comment run on and hide the next key.
  // UTF-16, which has zero bytes, can't be mended a byte at a time.
  if (text.find('\0') == text.npos)
    for (size_t at = 0; at < text.size(); ++at)
      if (text[at] == '\r' && text[at + 1] != '\n') text[at] = '\n';
  std::istringstream stream(text);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    reject("{}: is not valid YAML: {}{}", builder.origin(error.mark), error.msg,
           advice_for_syntax(text));
  }
  return std::move(builder.root);
}

void emit(YAML::Emitter& out, const Setting& setting, bool on_one_line) {
  if (setting.kind == Kind::empty) out << YAML::Null;
  if (setting.kind == Kind::value) out << setting.text;
  if (setting.kind != Kind::list && setting.kind != Kind::map) return;
  const bool is_list = setting.kind == Kind::list;
  const auto is_plain = [](const Setting& child) { return child.kind == Kind::value; };
  if (on_one_line || (is_list && std::ranges::all_of(setting.children, is_plain)))
    out << YAML::Flow;
  out << (is_list ? YAML::BeginSeq : YAML::BeginMap);
  for (const Setting& child : setting.children) {
    if (!is_list) out << YAML::Key << child.key << YAML::Value;
    emit(out, child, is_list);
  }
  out << (is_list ? YAML::EndSeq : YAML::EndMap);
}

}  // namespace

Setting* Setting::find(const std::string& child_key) {
  const auto found = std::ranges::find(children, child_key, &Setting::key);
  return found == children.end() ? nullptr : &*found;
}

void Setting::erase(const std::string& child_key) {
  children.remove_if([&](const Setting& child) { return child.key == child_key; });
}

size_t Setting::count_values() const {
  size_t count = 1 + (key.size() + text.size()) / 256;
  for (const Setting& child : children) count += child.count_values();
  return count;
}

Setting parse_yaml(const std::string& text, const std::string& name, const Path& base) {
  Setting root = parse(text, {name, base, /*has_lines=*/true});
  if (root.kind == Kind::empty) reject("{}: is empty", name);
  if (root.kind != Kind::map) reject("{}: must be YAML with lines such as 'key: value'", name);
  root.origin = name;
  return root;
}

Setting parse_yaml_value(const std::string& text, const std::string& name) {
  Setting value = parse(text, {name, {}, /*has_lines=*/false});
  value.origin = name;
  return value;
}

Setting read_yaml(const Path& path) {
  return parse_yaml(read_file(path, kMaxYamlBytes), path.string(), path.parent_path());
}

std::string one_line(const Setting& setting) {
  if (setting.kind == Kind::empty) return "null";
  if (setting.kind == Kind::value) return printable(setting.text);
  std::vector<std::string> parts;
  for (const Setting& child : setting.children)
    parts.push_back((setting.kind == Kind::map ? printable(child.key) + ": " : "") +
                    one_line(child));
  return setting.kind == Kind::map ? "{" + join(parts) + "}" : "[" + join(parts) + "]";
}

std::string to_yaml(const Setting& root) {
  YAML::Emitter out;
  emit(out, root, false);
  return std::string(out.c_str()) + "\n";
}

}  // namespace approxnn
