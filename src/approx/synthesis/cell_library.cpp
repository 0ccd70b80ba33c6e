#include "approx/synthesis/cell_library.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "approx/synthesis/liberty_syntax.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "io/gzip.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

constexpr int64_t kMaxLibertyBytes = 1 << 30;

// The two points of an axis that interpolate or extrapolate `x`, with their weights.
std::array<std::pair<size_t, double>, 2> neighbours(const std::vector<double>& axis, double x) {
  if (axis.size() == 1) return {{{0, 1}, {0, 0}}};
  const size_t high = std::upper_bound(axis.begin() + 1, axis.end() - 1, x) - axis.begin();
  const double share = (x - axis[high - 1]) / (axis[high] - axis[high - 1]);
  return {{{high - 1, 1 - share}, {high, share}}};
}

void take_loads_from_areas(CellLibrary& library) {
  for (LogicCell& cell : library.cells)
    for (CellInput& input : cell.inputs)
      input = {.load = cell.area / static_cast<double>(cell.inputs.size())};
  library.power_unit = library.area_unit + " switched per product";
  library.energy_per_load = 1;
  library.has_delays = false;
}

bool reads_every_input(const LogicCell& cell) {
  int read = 0;
  const int rows = 1 << cell.inputs.size();
  for (int row = 0; row < rows; ++row)
    for (int input = 1; input < rows; input *= 2)
      if ((cell.truth >> row ^ cell.truth >> (row ^ input)) & 1) read |= input;
  return read == rows - 1;
}

// One `library` group.
class LibraryReader {
 public:
  LibraryReader(const LibertyNode& library, const std::string& where)
      : library_(library),
        where_(where),
        ns_(1e9 * unit("time_unit", "1ns")),
        pf_(1e12 * unit("capacitive_load_unit", "1pf")),
        volt_(unit("voltage_unit", "1V")) {}

  // Zero if the library doesn't say.
  double voltage() const {
    for (const LibertyNode* conditions : library_.all("operating_conditions"))
      if (conditions->value() == library_.text_of("default_operating_conditions"))
        return volt_ * number(*conditions, "voltage", number(library_, "nom_voltage"));
    return volt_ * number(library_, "nom_voltage");
  }

  // Empty for a cell that logic is not mapped to.
  std::optional<LogicCell> cell(const LibertyNode& group) const {
    for (const char* mark : {"dont_use", "pad_cell", "is_level_shifter", "is_isolation_cell"})
      if (lower_case(group.text_of(mark)) == "true") return std::nullopt;
    std::vector<const LibertyNode*> pins, outputs;
    std::vector<std::string_view> names;
    for (const LibertyNode* pin : group.all("pin"))
      for (const std::string_view name : pin->values) {
        const std::string_view direction = pin->text_of("direction");
        if (direction == "output") outputs.push_back(pin);
        if (direction != "input") continue;
        pins.push_back(pin);
        names.push_back(name);
      }
    if (outputs.size() != 1 || outputs[0]->find("three_state") != nullptr) return std::nullopt;
    const auto truth = truth_of(outputs[0]->text_of("function"), names);
    LogicCell made{number(group, "area"), truth.value_or(0)};
    for (size_t i = 0; truth && i < pins.size(); ++i) {
      const auto arcs = groups_for(*outputs[0], "timing", names[i]);
      const double pj = pf_ * volt_ * volt_;
      made.inputs.push_back(
          {pf_ * number(*pins[i], "capacitance", number(library_, "default_input_pin_cap")),
           characteristic(arcs, {"cell_rise", "cell_fall"}, ns_),
           characteristic(arcs, {"rise_transition", "fall_transition"}, ns_),
           characteristic(groups_for(*outputs[0], "internal_power", names[i]), kPowerTables, pj),
           characteristic(pins[i]->all("internal_power"), kPowerTables, pj)});
    }
    if (made.inputs.empty() || made.area <= 0 || !reads_every_input(made)) return std::nullopt;
    return made;
  }

 private:
  inline static const std::vector<std::string_view> kPowerTables = {"rise_power", "fall_power",
                                                                    "power"};

  std::vector<double> numbers(const LibertyNode& node) const {
    std::vector<double> found;
    constexpr std::string_view kGaps = ", \t\r\n\\";
    for (const std::string_view text : node.values)
      for (size_t at = 0; (at = text.find_first_not_of(kGaps, at)) != text.npos;) {
        const std::string_view word = text.substr(at, text.find_first_of(kGaps, at) - at);
        found.push_back(parse_number<double>(word.substr(word[0] == '+' ? 1 : 0)).value_or(NAN));
        if (!std::isfinite(found.back()))
          reject("{}: {} has {}, which is no number", where_, node.name, in_quotes(word));
        at += word.size();
      }
    return found;
  }

  double number(const LibertyNode& group, std::string_view name, double otherwise = 0) const {
    const LibertyNode* node = group.find(name);
    const std::vector<double> found = node != nullptr ? numbers(*node) : std::vector<double>();
    return found.empty() ? otherwise : found[0];
  }

  // In seconds, farads or volts.
  double unit(std::string_view name, const std::string& otherwise) const {
    static const std::map<std::string, double> prefixes = {{"", 1},     {"m", 1e-3},  {"u", 1e-6},
                                                           {"n", 1e-9}, {"p", 1e-12}, {"f", 1e-15}};
    const LibertyNode* node = library_.find(name);
    std::string text = lower_case(
        node != nullptr ? join({node->values.begin(), node->values.end()}, "") : otherwise);
    std::erase(text, ' ');
    const size_t letters = std::min(text.find_first_not_of("0123456789."), text.size());
    const double count = parse_number<double>(text.substr(0, letters)).value_or(0);
    const auto prefix = prefixes.find(text.substr(letters, text.size() - letters - 1));
    if (count <= 0 || letters == text.size() || prefix == prefixes.end())
      reject("{}: {} is {}; give one such as {}", where_, name, in_quotes(text), otherwise);
    return count * prefix->second;
  }

  // Those that name `input` among their related pins, or name none.
  static std::vector<const LibertyNode*> groups_for(const LibertyNode& output,
                                                    std::string_view name, std::string_view input) {
    std::vector<const LibertyNode*> groups = output.all(name);
    std::erase_if(groups, [&](const LibertyNode* group) {
      const std::string_view related = group->text_of("related_pin");
      return !related.empty() &&
             fmt::format(" {} ", related).find(fmt::format(" {} ", input)) == related.npos;
    });
    return groups;
  }

  Characteristic::Grid grid(const LibertyNode& table) const {
    const auto layout = std::ranges::find_if(library_.children, [&](const LibertyNode& node) {
      return node.name.ends_with("_template") && node.value() == table.value() &&
             node.name.starts_with("power") == table.name.ends_with("power");
    });
    Characteristic::Grid made{{0}, {0}};
    bool loads_come_first = false;
    for (int axis = 1; axis <= 2 && layout != library_.children.end(); ++axis) {
      const std::string name = fmt::format("index_{}", axis);
      const LibertyNode* index = (table.find(name) != nullptr ? table : *layout).find(name);
      const std::string_view variable = layout->text_of(fmt::format("variable_{}", axis));
      if (index == nullptr || variable.empty()) continue;
      const bool is_load = variable.ends_with("capacitance");
      loads_come_first |= is_load && axis == 1;
      for (double& point : (is_load ? made.loads : made.slews) = numbers(*index))
        point *= is_load ? pf_ : ns_;
    }
    const LibertyNode* values = table.find("values");
    const std::vector<double> listed = values != nullptr ? numbers(*values) : made.values;
    const size_t slews = made.slews.size(), loads = made.loads.size();
    if (listed.empty() || listed.size() != slews * loads ||
        !std::ranges::is_sorted(made.slews, std::less_equal()) ||
        !std::ranges::is_sorted(made.loads, std::less_equal()))
      reject("{}: a {} table doesn't fit the rising indices of its template {}", where_, table.name,
             in_quotes(table.value()));
    for (size_t i = 0; i < listed.size(); ++i)
      made.values.push_back(listed[loads_come_first ? i % loads * slews + i / loads : i]);
    return made;
  }

  // The mean of the tables. Energies that are drawn from different supply pins add up.
  Characteristic characteristic(const std::vector<const LibertyNode*>& groups,
                                const std::vector<std::string_view>& tables, double unit) const {
    Characteristic made;
    std::set<std::string_view> supplies;
    for (const LibertyNode* group : groups)
      for (const std::string_view name : tables)
        if (const LibertyNode* table = group->find(name)) {
          made.grids.push_back(grid(*table));
          supplies.insert(group->text_of("related_pg_pin"));
          made.weight =
              unit * static_cast<double>(supplies.size()) / static_cast<double>(made.grids.size());
        }
    return made;
  }

  const LibertyNode& library_;
  const std::string& where_;
  double ns_, pf_, volt_;
};

void keep_smallest_of_each_function(std::vector<LogicCell>& cells) {
  const auto function = [](const LogicCell& cell) {
    return std::pair(cell.inputs.size(), cell.truth);
  };
  const auto size = [](const LogicCell& cell) { return std::pair(cell.area, cell.inputs[0].load); };
  std::map<std::pair<size_t, uint64_t>, LogicCell> smallest;  // of equals, the first
  for (const LogicCell& cell : cells)
    if (LogicCell& best = smallest.emplace(function(cell), cell).first->second;
        size(cell) < size(best))
      best = cell;
  cells.clear();
  for (auto& [its_function, cell] : smallest) cells.push_back(std::move(cell));
  constexpr std::pair<size_t, uint64_t> kBuffer = {1, 0b10};
  std::erase_if(cells, [&](const LogicCell& cell) { return function(cell) == kBuffer; });
}

}  // namespace

double Characteristic::at(double slew, double load) const {
  double sum = 0;
  for (const Grid& grid : grids)
    for (const auto& [row, row_share] : neighbours(grid.slews, slew))
      for (const auto& [column, column_share] : neighbours(grid.loads, load))
        sum += row_share * column_share * grid.values[row * grid.loads.size() + column];
  return weight * sum;
}

CellLibrary cmos_gates() {
  // As Yosys's `stat -tech cmos` counts them.
  constexpr std::tuple<const char*, int, int> kFunctionsInputsTransistors[] = {
      {"!a", 1, 2},           {"!(a b)", 2, 4},        {"!(a + b)", 2, 4},
      {"a ^ b", 2, 12},       {"!(a ^ b)", 2, 12},     {"!(a b + c)", 3, 6},
      {"!((a + b) c)", 3, 6}, {"!(a b + c d)", 4, 8},  {"!((a + b) (c + d))", 4, 8},
      {"a !c + b c", 3, 12},  {"!(a !c + b c)", 3, 10}};
  CellLibrary library{.name = "static CMOS gates", .area_unit = "transistors"};
  const std::vector<std::string_view> names = {"a", "b", "c", "d"};
  for (const auto& [function, inputs, transistors] : kFunctionsInputsTransistors)
    library.cells.push_back(
        {static_cast<double>(transistors),
         truth_of(function, {names.begin(), names.begin() + inputs}).value_or(0),
         std::vector<CellInput>(inputs)});
  take_loads_from_areas(library);
  return library;
}

CellLibrary read_liberty(const Path& path) {
  const std::string where = path, text = read_text_file(path, kMaxLibertyBytes);
  const LibertyNode file = parse_liberty(text, where);
  CellLibrary library{.area_unit = "library area units", .power_unit = kMilliwattsAtOneGigahertz};
  for (const LibertyNode* group : file.all("library")) {
    const LibraryReader reader(*group, where);
    for (const LibertyNode* each : group->all("cell"))
      if (auto cell = reader.cell(*each)) library.cells.push_back(std::move(*cell));
    const double energy = reader.voltage() * reader.voltage() / 2;
    if (library.name.empty()) {
      library.name = fmt::format("the library {} ({})", printable(group->value()),
                                 sha256({text}).substr(0, 8));
      library.energy_per_load = energy;
    }
    if (energy != library.energy_per_load)
      reject("{}: its libraries are for different voltages; keep those of one corner", where);
  }
  keep_smallest_of_each_function(library.cells);
  const auto is_universal = [](const LogicCell& cell) {
    return cell.inputs.size() == 2 && std::popcount(cell.truth) % 2 == 1;
  };
  if (std::ranges::none_of(library.cells, is_universal) || library.cells[0].inputs.size() != 1)
    reject(
        "{}: mapping needs an inverter and a two-input NAND, NOR, AND or OR, each with an area and "
        "a function. If the library comes in several files, join them with cat",
        where);
  bool has_loads = library.energy_per_load > 0;
  library.has_delays = true;
  for (const LogicCell& cell : library.cells)
    for (const CellInput& input : cell.inputs) {
      has_loads &= input.load > 0;
      library.has_delays &= !input.delay.grids.empty();
    }
  if (!has_loads) take_loads_from_areas(library);
  return library;
}

bool is_liberty(const Path& path) {
  const std::string extension = extension_of(extension_of(path) == ".gz" ? path.stem() : path);
  return extension == ".lib" || extension == ".liberty";
}

}  // namespace approxnn
