#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "approx/analysis/export.hpp"
#include "approx/analysis/metrics.hpp"
#include "approx/import/dump.hpp"
#include "approx/unit.hpp"
#include "approx/unit_keys.hpp"
#include "binding.hpp"
#include "core/message.hpp"

namespace approxnn::python {
namespace {

using Word = std::optional<std::string>;

// Read as `lut import` reads a .npy file.
Multiplier from_array(const nb::bytes& name, const HostArray& given, const Word& kind,
                      const Word& bits, const Word& order) {
  const StandardFloatMode float_mode;
  const Array array = lent(given);
  Dump dump{.where = "source"};
  if (array.shape.size() == 2) dump.shape = widths_of_shape(array.shape[0], array.shape[1]);
  if ((!dump.shape && array.shape.size() != 1) || array.size() == 0 ||
      array.size() > 1 << 2 * kMaxTabulatedBits)
    reject("source: the shape is {}; a table's sides are powers of two, such as [256, 256]",
           to_string(array.shape));
  for (int64_t i = 0; i < array.size(); ++i) {
    const double value = array.at(i);
    if (value != std::floor(value) || std::abs(value) > UINT32_MAX)
      reject("source: element {} is {}; a table holds whole numbers of up to 32 bits", i, value);
    dump.values_by_radix[10].push_back(static_cast<int64_t>(value));
  }
  ImportRequest request{.warn = warn, .inform = [](const std::string&) {}};
  if (kind) request.reading.kind = parse_kind(*kind, "kind");
  if (bits) request.reading.bits = parse_widths(*bits, "bits");
  if (order) request.reading.order = parse_order(*order, "order");
  Table table = table_from_dump(dump, request);
  table.name = string_of(name);
  return Multiplier(std::move(table));
}

Multiplier from_function(const nb::bytes& name, const nb::callable& product,
                         const std::string& kind, const std::string& bits,
                         const std::optional<std::array<std::string, 3>>& formats) {
  const auto named = [&](int index) { return NumberFormat::parse((*formats)[index], "formats"); };
  return api::tabulated(
      string_of(name),
      formats ? word_format({named(0), named(1), named(2)})
              : TableFormat{parse_kind(kind, "kind"), parse_widths(bits, "bits")},
      [&](int first, int second) { return nb::cast<int64_t>(product(first, second)); });
}

using CostsByKey = std::map<std::string, double>;

CostsByKey costs_of(const Multiplier& multiplier) {
  CostsByKey costs;
  if (const Table* table = multiplier.table())
    for (const auto& [key, member] : kCostKeys)
      if (const std::optional<double>& cost = table->costs.*member) costs[key] = *cost;
  return costs;
}

// The inverse of taking a multiplier apart, so nothing is guessed or warned of.
Multiplier from_parts(const nb::bytes& name, const std::string& kind, const std::string& bits,
                      const HostArray& entries, const nb::bytes& origin, const CostsByKey& costs) {
  Table table{{parse_kind(kind, "kind"), parse_widths(bits, "bits")}};
  table.name = string_of(name);
  table.origin = string_of(origin);
  const Array array = lent(entries);
  for (int64_t i = 0; i < array.size(); ++i)
    table.entries.push_back(static_cast<int32_t>(array.at(i)));
  for (const auto& [key, member] : kCostKeys)
    if (costs.contains(key)) table.costs.*member = costs.at(key);
  return Multiplier(std::move(table));
}

// `text` is YAML, in which each of `tables` goes by its hash.
Multiplier from_keys(const nb::bytes& text, const std::vector<Multiplier>& tables) {
  OwnMultipliers own;
  for (const Multiplier& table : tables) own[table.sha256()] = table;
  return read_multiplier(parse_yaml_value(string_of(text), "multiplier"), "", own, warn);
}

std::pair<nb::bytes, std::vector<Multiplier>> keys_of(const Multiplier& unit) {
  std::vector<Multiplier> tables;
  const Setting keys = setting_of(
      unit, [&](const Multiplier& table) { return tables.emplace_back(table).sha256(); });
  return {bytes_of(to_yaml(keys)), tables};
}

nb::dict metrics_of(const Multiplier& multiplier) {
  const StandardFloatMode float_mode;
  const Metrics metrics = measure(multiplier);
  nb::dict fields;
  fields["mae"] = metrics.mae;
  fields["wce"] = metrics.wce;
  fields["mse"] = metrics.mse;
  fields["ep_percent"] = metrics.ep_percent;
  fields["mre_percent"] = metrics.mre_percent;
  fields["wcre_percent"] = metrics.wcre_percent;
  fields["bias_percent"] = metrics.bias_percent;
  fields["symmetric"] = metrics.symmetric;
  return fields;
}

}  // namespace

void bind_multipliers(nb::module_& module) {
  using Self = const Multiplier&;
  nb::class_<Multiplier>(module, "Multiplier")
      .def_static("load", [](const Path& name) { return Multiplier::load(name, {}, warn); })
      .def_static("from_array", from_array, nb::arg(), nb::arg(), nb::arg().none(),
                  nb::arg().none(), nb::arg().none())
      .def_static("from_function", from_function, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg().none())
      .def_static("from_parts", from_parts)
      .def_static("from_keys", from_keys)
      .def("keys", keys_of)
      .def_prop_ro("circuit", [](Self self) { return Multiplier(self.circuit()); })
      .def_prop_ro("takes_integers", &Multiplier::takes_integers)
      .def_prop_ro("is_stochastic", [](Self self) { return self.unit().is_stochastic(); })
      .def_prop_ro("scales_blocks", [](Self self) { return self.unit().scaling == Scaling::block; })
      .def_prop_ro("may_need_calibration", &Multiplier::may_need_calibration)
      .def_prop_ro("name", [](Self self) { return bytes_of(self.name()); })
      .def_prop_ro("origin", [](Self self) { return bytes_of(self.require_table().origin); })
      .def_prop_ro("costs", costs_of)
      .def_prop_ro("sha256", &Multiplier::sha256)
      .def_prop_ro("is_builtin", &Multiplier::is_builtin)
      .def_prop_ro("kind",
                   [](Self self) {
                     return self.is_exact()  ? "exact"
                            : self.is_unit() ? "unit"
                                             : to_string(self.format().kind);
                   })
      .def("format_bits",
           [](Self self) {
             return nb::make_tuple(self.format().bits.first, self.format().bits.second);
           })
      .def("errs_at_zero", [](Self self) { return errors_with_zero(self, Operand::first) > 0; })
      .def("metrics", metrics_of)
      .def("table", [](Self self) { return to_numpy(entries_as_array(self.require_table())); })
      .def("save", [](Self self, const Path& path) { export_multiplier(path, self); });
}

}  // namespace approxnn::python
