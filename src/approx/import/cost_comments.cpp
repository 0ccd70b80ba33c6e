#include "approx/import/cost_comments.hpp"

#include <cmath>
#include <map>
#include <sstream>

#include "approx/import/text_numbers.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"

namespace approxnn {
namespace {

struct CostComment {
  std::string_view suffix;
  std::optional<double> Costs::*cost;
  std::map<std::string, int> powers_of_ten;  // by unit, in lower case
};

// `rest` is what follows the equals sign.
std::optional<double> read_cost(const CostComment& comment, std::string_view rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  const size_t length = std::min(rest.find_first_not_of("0123456789.eE+-"), rest.size());
  const double value = parse_number<double>(rest.substr(0, length)).value_or(-1);
  std::string unit;
  std::istringstream(lower_case(rest.substr(length))) >> unit;
  const auto power = comment.powers_of_ten.find(unit);
  if (value < 0 || value > 1e100 || power == comment.powers_of_ten.end()) return std::nullopt;
  // Dividing keeps 84 uW at the double nearest to 0.084.
  const double factor = std::pow(10, std::abs(power->second));
  return power->second < 0 ? value / factor : value * factor;
}

}  // namespace

Costs costs_in_comments(const std::string& where, std::string_view text, const Warn& warn) {
  const CostComment comments[] = {
      {"_PWR", &Costs::power_mw, {{"w", 3}, {"mw", 0}, {"uw", -3}, {"µw", -3}, {"nw", -6}}},
      {"_AREA", &Costs::area_um2, {{"mm2", 6}, {"um2", 0}, {"um^2", 0}, {"µm2", 0}, {"µm²", 0}}},
      {"_DELAY", &Costs::delay_ns, {{"us", 3}, {"µs", 3}, {"ns", 0}, {"ps", -3}}}};
  Costs costs;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    // The comment holds nothing but the figure: its mark, a name, a sign, the value.
    const size_t name = line.find_first_not_of(" \t/*#"), sign = line.find('=');
    if (sign == line.npos || line.find_first_of("/*#") > name) continue;
    const std::string_view key = line.substr(name, line.find_first_of(" \t=", name) - name);
    for (const CostComment& comment : comments) {
      if (!key.ends_with(comment.suffix)) continue;
      const std::optional<double> value = read_cost(comment, line.substr(sign + 1));
      std::optional<double>& cost = costs.*comment.cost;
      if (value && !cost) cost = value;
      if (!value || cost != value)
        warn(fmt::format("{}: ignoring {}, which {}", where, in_quotes(line.substr(name)),
                         value ? "differs from an earlier figure"
                               : "needs a number and a unit such as mW, um2 or ns"));
    }
  }
  return costs;
}

}  // namespace approxnn
