#include "approx/import/hardware/wiring.hpp"

#include <algorithm>
#include <sstream>

#include "approx/import/names.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

using Groups = std::vector<PortGroup>;
using Role = Control::Role;

constexpr const char* kLowLevel = "n l ni bar neg low";
// The second may also say that the design can take operands.
constexpr const char* kDoneWords[] = {"done finish finished valid vld tvalid stb", "ready rdy"};

// Every word must fit, since `clear_low_bits` is a mode and no reset.
bool is_named(const std::string& name, const std::string& meaning) {
  const std::string fitting = fmt::format(
      "{} {} a b i o in out input output io sys ap s m data op async sync", meaning, kLowLevel);
  return has_any_word(name, meaning) &&
         std::ranges::all_of(words_of(name), [&](const std::string& word) {
           return has_any_word(word, fitting) || parse_number<int>(word);
         });
}

// An enable that is really a mode, such as `approx_en`, shows when its levels are tried.
std::optional<Control> as_control(const Port& port, const ImportRequest& request) {
  const std::string& name = port.name;
  const std::string low_resets = "rstn resetn nrst nreset rstb resetb arstn aresetn clrn nclr";
  const bool level = !has_any_word(name, fmt::format("{} {} enn cen", kLowLevel, low_resets));
  if (port.nets.size() != 1) return std::nullopt;
  if (name == request.clock) return Control{port, Role::clock, true};
  if (name == request.reset || has_any_word(name, "rst reset arst areset srst " + low_resets) ||
      is_named(name, "clr clear aclr sclr"))
    return Control{port, Role::reset, level && !has_any_word(name, "b")};
  if (has_any_word(name, "start") || is_named(name, "load ld go begin"))
    return Control{port, Role::start, level};
  if (has_any_word(name,
                   "en ena enable enb enn ce cen clken valid vld tvalid ready rdy tready stb "
                   "strobe req ack"))
    return Control{port, Role::enable, level};
  if (request.clock.empty() && has_any_word(name, "clk clock ck aclk clkin mclk pclk"))
    return Control{port, Role::clock, true};
  return std::nullopt;
}

// x[3], x_3, x3 and x_3_ are all bit 3 of x.
std::pair<std::string, std::optional<int>> stem_and_index(const std::string& name) {
  const size_t end = name.find_last_not_of("])>_") + 1;
  const size_t start = name.substr(0, end).find_last_not_of("0123456789") + 1;
  const std::string stem = name.substr(0, start);
  return {stem.substr(0, stem.find_last_not_of("[(<_") + 1),
          parse_number<int>(name.substr(start, end - start))};
}

// Where every port has one bit, those that are numbered alike and without gaps make one group,
// unless the flags list them one by one.
Groups grouped(const std::vector<Port>& ports, const ImportRequest& request) {
  const std::string listed =
      fmt::format(",{},{},{},", request.first, request.second, request.result);
  const bool has_only_bits =
      std::ranges::all_of(ports, [](const Port& port) { return port.nets.size() == 1; });
  std::map<std::string, std::multimap<int, Port>> numbered;
  for (const Port& port : ports)
    if (const auto [stem, index] = stem_and_index(port.name); has_only_bits && index)
      numbered[stem].emplace(*index, port);
  std::erase_if(numbered, [&](const auto& stem) {
    int64_t next = stem.second.begin()->first;
    return std::ranges::any_of(stem.second, [&](const auto& bit) {
      return bit.first != next++ || listed.find(',' + bit.second.name + ',') != listed.npos;
    });
  });
  Groups groups;
  for (const Port& port : ports) {
    const auto [stem, index] = stem_and_index(port.name);
    if (!index || !numbered.contains(stem)) {
      groups.push_back({port.name, {port}});
    } else if (std::ranges::count(groups, stem, &PortGroup::name) == 0) {
      groups.push_back({stem});
      for (const auto& [position, bit] : numbered[stem]) groups.back().ports.push_back(bit);
    }
  }
  return groups;
}

PortGroup joined(const Groups& from_the_lowest) {
  PortGroup all{from_the_lowest[0].name};
  for (const PortGroup& part : from_the_lowest)
    all.ports.insert(all.ports.end(), part.ports.begin(), part.ports.end());
  return all;
}

// Removes the groups that a flag lists, highest bits first, and gives them as one.
PortGroup take_listed(Groups& groups, const char* flag, const std::string& list,
                      const std::string& where) {
  const bool is_one_name = std::ranges::count(groups, list, &PortGroup::name) > 0;
  Groups parts;
  std::istringstream names(list);
  for (std::string name; std::getline(names, name, is_one_name ? '\n' : ',');) {
    const auto found = std::ranges::find(groups, name, &PortGroup::name);
    if (found == groups.end())
      reject("{}: {} names {}, which is no such port; {}", where, flag, in_quotes(name),
             suggest(name, names_of(groups)));
    parts.insert(parts.begin(), *found);
    groups.erase(found);
  }
  return joined(parts);
}

// As in a_sign, signA, s_a, sa or as.
bool is_field(const PortGroup& group, const char* spelt_out, char initial) {
  return lower_case(group.name).find(spelt_out) != std::string::npos ||
         std::ranges::any_of(words_of(group.name), [&](const std::string& word) {
           return word.size() <= 2 && word.find(initial) != word.npos;
         });
}

// `count` numbers that are each split into a sign, perhaps an exponent, and the rest; or none.
Groups from_fields(const Groups& groups, size_t count) {
  Groups signs, exponents, others;
  for (const PortGroup& group : groups)
    if (group.width() > 1)
      (is_field(group, "exp", 'e') ? exponents : others).push_back(group);
    else if (is_field(group, "sign", 's') || is_field(group, "sgn", 's'))
      signs.push_back(group);
    else if (group.ports[0].is_input)
      return {};
  if (signs.size() != count || others.size() != count || exponents.size() % count != 0 ||
      exponents.size() > count)
    return {};
  Groups numbers;
  for (size_t i = 0; i < count; ++i) {
    numbers.push_back(exponents.empty() ? joined({others[i], signs[i]})
                                        : joined({others[i], exponents[i], signs[i]}));
    numbers[i].has_sign_port = true;
    if (!exponents.empty()) numbers[i].format = {numbers[i].width(), exponents[i].width()};
  }
  return numbers;
}

// ABC's unnamed ports are pi00, pi01 and so on, for both operands.
Groups halves_of(const PortGroup& all, const std::string& where, const ImportRequest& request) {
  const int width = all.width();
  const Widths bits = request.reading.bits.value_or(Widths{width / 2, width / 2});
  if (std::ssize(all.ports) != width || bits.first + bits.second != width) return {all};
  const auto middle = all.ports.begin() + bits.first;
  request.inform(fmt::format("{}: {} and {} are read as the lowest bits of the operands", where,
                             all.ports[0].name, middle->name));
  return {{all.ports[0].name, {all.ports.begin(), middle}},
          {middle->name, {middle, all.ports.end()}}};
}

// Removes the tied inputs and the controls from the ports, and gives the rest.
Groups free_inputs(std::vector<Port> ports, Wiring& wiring, const std::string& where,
                   const ImportRequest& request) {
  std::vector<std::string> names = names_of(ports);
  for (const std::string& name : {request.clock, request.reset})
    if (const auto port = std::ranges::find(ports, name, &Port::name);
        !name.empty() && (port == ports.end() || port->nets.size() != 1))
      reject("{}: {} is no input of one bit; {}", where, in_quotes(name), suggest(name, names));
  for (const Port& port : ports)
    if (const auto [stem, index] = stem_and_index(port.name);
        index && port.nets.size() == 1 && std::ranges::count(names, stem) == 0)
      names.push_back(stem);
  auto ties = tied_values(request, where, names);
  const auto hold = [&](const std::string& name, const std::vector<Net>& nets) {
    const auto tie = ties.extract(name);
    if (!tie) return false;
    const int64_t value = tie.mapped(), width = std::ssize(nets);
    if (width < 63 && value >> width != 0 && value >> (width - 1) != -1)
      reject("{}: --tie {}={} doesn't fit its port of {} bits", where, name, value, width);
    for (int bit = 0; bit < width; ++bit)
      wiring.tied[nets[bit]] = (value >> std::min(bit, 63) & 1) != 0;
    return true;
  };
  std::erase_if(ports, [&](const Port& port) {
    if (hold(port.name, port.nets)) return true;
    const std::optional<Control> control = as_control(port, request);
    if (control) wiring.controls.push_back(*control);
    return control.has_value();
  });
  Groups groups = grouped(ports, request);
  std::erase_if(groups, [&](const PortGroup& group) { return hold(group.name, group.nets()); });
  if (!ties.empty())
    reject("{}: --tie names {}, which is no input", where, in_quotes(ties.begin()->first));
  return groups;
}

void choose_operands(Groups inputs, Wiring& wiring, const std::string& where,
                     const ImportRequest& request) {
  const std::string all = join(names_of(inputs));
  const bool is_listed = !request.second.empty();
  if (is_listed) {
    if (request.first.empty()) reject("{}: --second needs --first", where);
    const PortGroup first = take_listed(inputs, "--first", request.first, where);
    const PortGroup second = take_listed(inputs, "--second", request.second, where);
    inputs.insert(inputs.begin(), {first, second});
  } else if (const Groups numbers = from_fields(inputs, 2); !numbers.empty()) {
    inputs = numbers;
  } else if (inputs.size() == 1) {
    inputs = halves_of(inputs[0], where, request);
  }
  if (inputs.size() != 2)
    reject(
        "{} has the inputs ({}), and a multiplier has two operands. Hold a further input with "
        "--tie PORT=VALUE, name a clock or a reset with --clock or --reset, list the ports of "
        "split operands with --first and --second, or choose another module with --top",
        where, all);
  if (!is_listed && second_comes_first(request, where, inputs[0].name, inputs[1].name))
    std::swap(inputs[0], inputs[1]);
  wiring.first = inputs[0];
  wiring.second = inputs[1];
}

PortGroup choose_result(std::vector<Port> ports, const std::string& where,
                        const ImportRequest& request) {
  if (ports.empty()) reject("{} has no output", where);
  std::erase_if(ports, [&](const Port& port) {
    return port.nets.size() == 1 && port.name != request.result &&
           has_any_word(port.name,
                        fmt::format("{} tready busy idle ack",
                                    join({std::begin(kDoneWords), std::end(kDoneWords)}, " ")));
  });
  Groups outputs = grouped(ports, request);
  if (!request.result.empty()) return take_listed(outputs, "--result", request.result, where);
  if (const Groups number = from_fields(outputs, 1); !number.empty()) return number[0];
  // The widest come first, and the rest keep their order.
  for (auto next = outputs.begin(); next != outputs.end(); ++next) {
    const auto widest = std::ranges::max_element(next, outputs.end(), {}, &PortGroup::width);
    std::rotate(next, widest, widest + 1);
  }
  const TableKind kind = request.reading.kind.value_or(TableKind::unsigned_integer);
  const bool has_one_number = outputs.size() == 1 || (!outputs.empty() && outputs[1].width() == 1);
  if (has_one_number && kind == TableKind::adder && outputs.size() == 2) return joined(outputs);
  // Beside a float or a posit, single bits are flags such as overflow.
  const bool has_flags =
      has_one_number &&
      (kind == TableKind::word || (kind == TableKind::mantissa && outputs[0].width() % 8 == 0));
  if (outputs.size() != 1 && !has_flags)
    reject("{}: say with --result which output is the product; {}", where,
           suggest("", names_of(outputs)));
  return outputs[0];
}

}  // namespace

std::vector<Net> PortGroup::nets() const {
  std::vector<Net> all;
  for (const Port& port : ports) all.insert(all.end(), port.nets.begin(), port.nets.end());
  return all;
}

bool Wiring::has(Role role) const { return std::ranges::count(controls, role, &Control::role) > 0; }

bool Wiring::is_plain() const {
  return controls.empty() && first.ports.size() + second.ports.size() + result.ports.size() == 3;
}

Wiring choose_wiring(const Design& design, const std::string& where, const ImportRequest& request) {
  std::vector<Port> inputs, outputs;
  for (const Port& port : design.ports) (port.is_input ? inputs : outputs).push_back(port);
  Wiring wiring;
  choose_operands(free_inputs(inputs, wiring, where, request), wiring, where, request);
  wiring.result = choose_result(outputs, where, request);
  for (const char* words : kDoneWords)
    for (const Port& port : outputs)
      if (!wiring.done && port.nets.size() == 1 && has_any_word(port.name, words))
        wiring.done = port;
  if (std::max(wiring.first.width(), wiring.second.width()) > 32 || wiring.result.width() > 64)
    reject("{}: its operands have more than 32 bits, or its output more than 64", where);
  return wiring;
}

}  // namespace approxnn
