#include "approx/import/hardware/design.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "approx/import/hardware/division.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

using Words = std::span<const std::string_view>;
using Nets = std::vector<Net>;

int whole(std::string_view word) { return parse_number<int>(word).value_or(0); }

class RtlilReader {
 public:
  explicit RtlilReader(const std::string& where) : where_(where) {}

  void read(Words words) {
    const std::string_view keyword = words[0];
    if (keyword == "attribute" && words[1] == "\\init") {
      words = words.subspan(2);
      initial_ = take_signal(words);
    } else if (keyword == "wire") {
      read_wire(words);
    } else if (keyword == "cell") {
      cell_type_ = words[1];
    } else if (keyword == "parameter" && words[words.size() - 2] == "\\A_SIGNED") {
      is_cell_signed_ = words.back().ends_with('1');
    } else if (keyword == "connect" && !cell_type_.empty()) {
      Words rest = words.subspan(2);
      pins_[words[1]] = take_signal(rest);
    } else if (keyword == "connect") {
      words = words.subspan(1);
      const Nets targets = take_signal(words), sources = take_signal(words);
      for (size_t i = 0; i < targets.size(); ++i) add({Cell::Type::copy, targets[i], {sources[i]}});
    } else if (keyword == "end" && !cell_type_.empty()) {
      finish_cell();
    }
    if (keyword != "attribute") initial_.clear();
  }

  Design finish() && {
    // A register that is only initialised is a constant.
    for (const auto& [net, value] : initial_values_)
      if (!drivers_.contains(net)) add({Cell::Type::copy, net, {value}});
    std::vector<Visit> visits(design_.net_count);
    Nets wanted;
    for (auto& [position, port] : ports_) {
      if (!port.is_input) wanted.insert(wanted.end(), port.nets.begin(), port.nets.end());
      design_.ports.push_back(std::move(port));
    }
    for (size_t i = 0; i < wanted.size(); ++i) add_in_order(wanted[i], visits, wanted);
    return std::move(design_);
  }

 private:
  enum class Visit : uint8_t { none, begun, ended };

  // Such as `wire width 8 input 1 signed \a`.
  void read_wire(Words words) {
    const auto after = [&](std::string_view option, int otherwise) {
      const auto found = std::ranges::find(words, option);
      return found == words.end() ? otherwise : whole(found[1]);
    };
    Nets& nets = wires_[words.back()];
    for (int bit = after("width", 1); bit > 0; --bit) nets.push_back(design_.net_count++);
    for (size_t bit = 0; bit < std::min(nets.size(), initial_.size()); ++bit)
      if (initial_[bit] < 2) initial_values_[nets[bit]] = initial_[bit];
    const int position = after("input", after("output", after("inout", 0)));
    if (position == 0) return;
    Port& port = ports_[position];
    port = {std::string(words.back().substr(1)), after("input", 0) > 0,
            std::ranges::count(words, "signed") > 0, nets};
    // Through a driver of its own, so that a second one inside the design is noticed.
    if (port.is_input)
      for (Net& net : port.nets) {
        const Net inner = std::exchange(net, design_.net_count++);
        add({Cell::Type::copy, inner, {net}});
      }
  }

  // Such as `\a`, `\a [3:2]`, `4'01x1`, `7` or `{ \a [0] 1'0 }`.
  Nets take_signal(Words& words) {
    const auto take = [&] { return std::exchange(words, words.subspan(1))[0]; };
    const std::string_view word = take();
    Nets nets;
    if (word == "{") {
      while (words[0] != "}") {
        const Nets part = take_signal(words);
        nets.insert(nets.begin(), part.begin(), part.end());
      }
      take();
    } else if (const auto wire = wires_.find(word); wire != wires_.end()) {
      if (words.empty() || words[0][0] != '[') return wire->second;
      std::string_view range = take();
      range = range.substr(1, range.size() - 2);
      const int high = whole(range.substr(0, range.find(':')));
      const int low = whole(range.substr(range.find(':') + 1));
      nets.assign(wire->second.begin() + low, wire->second.begin() + high + 1);
    } else if (const size_t tick = word.find('\''); tick != word.npos) {
      for (size_t bit = 0; std::cmp_less(bit, whole(word.substr(0, tick))); ++bit) {
        const char digit = tick + bit + 1 < word.size() ? word[word.size() - 1 - bit] : 'x';
        nets.push_back(digit == '0' || digit == '1' ? digit - '0' : design_.net_count++);
      }
    } else {
      for (int bit = 0; bit < 32; ++bit) nets.push_back(whole(word) >> bit & 1);
    }
    return nets;
  }

  Net pin(std::string_view name) { return pins_[name].empty() ? 0 : pins_[name][0]; }

  void finish_cell() {
    using enum Cell::Type;
    static const std::map<std::string_view, Cell::Type> gates = {
        {"$_BUF_", copy},   {"$_NOT_", inverse}, {"$_AND_", both},  {"$_OR_", either},
        {"$_XOR_", differ}, {"$_XNOR_", same},   {"$_MUX_", choice}};
    if (const auto gate = gates.find(cell_type_); gate != gates.end()) {
      add({gate->second, pin("\\Y"), {pin("\\A"), pin("\\B"), pin("\\S")}});
    } else if (cell_type_ == "\\approxnn_div" || cell_type_ == "\\approxnn_mod") {
      const Nets& outputs = pins_["\\Y"];
      const Division division =
          divide(pins_["\\A"], pins_["\\B"], outputs.size(), is_cell_signed_, design_.net_count);
      for (const Cell& cell : division.gates) add(cell);
      const Nets& result = cell_type_ == "\\approxnn_div" ? division.quotient : division.remainder;
      for (size_t i = 0; i < outputs.size(); ++i) add({copy, outputs[i], {result[i]}});
    } else if (cell_type_ == "$_FF_") {
      Cell cell{delay, pin("\\Q"), {pin("\\D")}};
      if (initial_values_.contains(cell.output)) cell.initial = initial_values_[cell.output] != 0;
      add(cell);
    } else if (!pins_.empty() && !pins_.contains("\\EN")) {  // assertions and $display have EN
      throw NotSynthesisable(
          fmt::format("{}: Yosys makes no gates of its {}", where_, cell_type_.substr(1)));
    }
    cell_type_ = {};
    pins_.clear();
  }

  void add(Cell cell) {
    if (cell.output < 2) return;
    const auto [place, is_first] = drivers_.emplace(cell.output, cell);
    if (is_first) return;
    Cell earlier = place->second;
    earlier.output = design_.net_count++;
    cell.output = design_.net_count++;
    place->second = {Cell::Type::contest, place->first, {earlier.output, cell.output}};
    add(earlier);
    add(cell);
  }

  // Depth first, but not by recursion: an unrolled loop is a very long chain.
  void add_in_order(Net start, std::vector<Visit>& visits, Nets& wanted) {
    std::vector<std::pair<Net, bool>> stack = {{start, false}};
    while (!stack.empty()) {
      const auto [net, is_ready] = stack.back();
      stack.pop_back();
      const auto driver = drivers_.find(net);
      if (driver == drivers_.end() || (visits[net] != Visit::none && !is_ready)) continue;
      Cell cell = driver->second;
      if (cell.type == Cell::Type::delay) {
        design_.delays.push_back(cell);
        wanted.push_back(cell.inputs[0]);
      } else if (is_ready) {
        // A loop of gates is a latch, as GHDL writes one: it reads its own last value.
        for (Net& input : cell.inputs)
          if (visits[input] == Visit::begun) {
            design_.delays.push_back({Cell::Type::delay, design_.net_count++, {input}});
            input = design_.delays.back().output;
          }
        design_.gates.push_back(cell);
      } else {
        stack.emplace_back(net, true);
        for (const Net input : cell.inputs) stack.emplace_back(input, false);
      }
      visits[net] = is_ready || cell.type == Cell::Type::delay ? Visit::ended : Visit::begun;
    }
  }

  const std::string& where_;
  Design design_;
  std::map<int, Port> ports_;
  std::unordered_map<std::string_view, Nets> wires_;
  std::unordered_map<Net, Cell> drivers_;
  std::map<Net, Net> initial_values_;
  Nets initial_;                // from an attribute, for the next wire
  std::string_view cell_type_;  // empty outside a cell
  std::map<std::string_view, Nets> pins_;
  bool is_cell_signed_ = false;
};

}  // namespace

Design read_rtlil(const std::string& where, std::string_view text) {
  RtlilReader reader(where);
  std::vector<std::string_view> words;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    words.clear();
    for (size_t at = 0; (at = line.find_first_not_of(' ', at)) != line.npos;
         at += words.back().size())
      words.push_back(line.substr(at, line.find(' ', at) - at));
    // techmap leaves its own scripts behind as constants of a thousand bits.
    if (words.size() > 1 && words[1].find("_TECHMAP_DO") != line.npos) continue;
    if (!words.empty()) reader.read(words);
  }
  return std::move(reader).finish();
}

}  // namespace approxnn
