#include "approx/import/import.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "approx/families.hpp"
#include "approx/import/c_source.hpp"
#include "approx/import/cost_comments.hpp"
#include "approx/import/folder.hpp"
#include "approx/import/formats.hpp"
#include "approx/import/hardware/models.hpp"
#include "approx/import/script_source.hpp"
#include "approx/import/text_tables.hpp"
#include "approx/import/tools.hpp"
#include "approx/multiplier.hpp"
#include "approx/synthesis/verilog.hpp"
#include "approx/unit.hpp"
#include "core/message.hpp"
#include "io/input_file.hpp"
#include "io/npy.hpp"

namespace approxnn {
namespace {

// `table` is what a model file could name too: a built-in, a .lut or a raw file.
enum class Source : uint8_t { table, npy, text, c_array, c_function, script, hardware };

bool is_c_or_cpp(const std::string& file) { return format_of(file) == FileFormat::c; }

Source source_of(const ImportRequest& request) {
  const std::string &file = request.files.at(0), extension = extension_of(file);
  if (extension == ".yaml" || extension == ".yml" || find_builtin_unit(file))
    reject("{}: is a whole unit, and not a circuit; import the multiplier within it", file);
  if (request.files.size() == 1 && (extension == ".lut" || parse_builtin(file)))
    return Source::table;
  if (request.files.size() == 1 && extension == ".npy") return Source::npy;
  std::string text;
  for (const std::string& each : request.files) {
    if (std::error_code ignored; std::filesystem::is_other(each, ignored))
      reject("{}: is a pipe or a device; save its content in a file first", each);
    text = read_source(each);
    refuse_unread_format(each, text);
    if (needs_import(each) && text.find('\0') != text.npos)
      reject("{}: not plain text; if it is UTF-16, save it as UTF-8", each);
  }
  if (std::ranges::all_of(request.files, is_hardware)) return Source::hardware;
  if (std::ranges::all_of(request.files, is_c_or_cpp)) {
    const bool is_array =
        request.files.size() == 1 &&
        (!request.function.empty() ||
         std::ranges::none_of(find_c_functions(text), &CFunction::may_multiply)) &&
        read_c_array(file, text, request.function);
    return is_array ? Source::c_array : Source::c_function;
  }
  if (request.files.size() > 1)
    reject(
        "{}: several files make one table only if they are all hardware or all C and C++; "
        "--out-dir imports each by itself",
        listed(request.files));
  // A script that only lists numbers is a text dump like any other.
  if (const FileFormat format = format_of(file);
      (format == FileFormat::python || format == FileFormat::matlab) &&
      (!find_script_functions(text, format == FileFormat::python).empty() ||
       std::ranges::count_if(text, [](unsigned char byte) { return std::isdigit(byte); }) <=
           std::ranges::count_if(text, [](unsigned char byte) { return std::isalpha(byte); })))
    return Source::script;
  // Testbenches dump text under any name, .bin included.
  const bool is_ascii = std::ranges::all_of(
      text, [](unsigned char byte) { return std::isprint(byte) || std::isspace(byte); });
  return needs_import(file) || (is_ascii && !text.empty()) ? Source::text : Source::table;
}

// A flag that would do nothing is refused, so that nobody believes it did something.
void check_flags(const ImportRequest& request, Source source) {
  const bool hardware = source == Source::hardware, script = source == Source::script;
  const bool compiled = hardware || source == Source::c_function, code = compiled || script;
  const Reading& reading = request.reading;
  const auto only = [&](const char* flag, bool is_given, bool applies, const char* inputs) {
    if (is_given && !applies) reject("{}: {} is only for {}", request.files[0], flag, inputs);
  };
  only("--function", !request.function.empty(),
       source == Source::c_array || source == Source::c_function || script,
       "C, C++, Python and MATLAB");
  for (const auto& [flag, value] : {std::pair("--top", &request.top),
                                    {"--second", &request.second},
                                    {"--clock", &request.clock},
                                    {"--reset", &request.reset},
                                    {"--simulator", &request.simulator}})
    only(flag, !value->empty(), hardware, "Verilog, VHDL and BLIF");
  only("--parameter", !request.parameters.empty(), hardware, "Verilog and VHDL");
  only("--result", !request.result.empty(), hardware || script || source == Source::text,
       "modules, scripts and text");
  only("--first", !request.first.empty(), code || source == Source::text,
       "functions, modules and text; try --swap");
  only("--tie", !request.ties.empty(), code, "functions and modules");
  only("--shift", request.shift.has_value(),
       TableFormat{reading.kind.value_or(TableKind::unsigned_integer)}.is_integer(),
       "integer results");
  only("--include", !request.includes.empty(), compiled, "C, C++ and Verilog");
  only("--define", !request.defines.empty(), compiled, "C, C++ and Verilog");
  only("--radix", reading.radix.value_or(10) != 10, source == Source::text, "numbers in text");
  only("--order offset", reading.order == Order::offset,
       !code && TableFormat{reading.kind.value_or(TableKind::signed_integer)}.is_signed(),
       "the rows and columns of a signed table");
  only("--significand", request.significand,
       reading.kind.value_or(TableKind::unsigned_integer) == TableKind::unsigned_integer,
       "unsigned circuits; leave out --kind");
  only("--format", reading.words.has_value(), reading.kind == TableKind::word, "--kind word");
  only("--sign-magnitude", request.sign_magnitude,
       !request.significand &&
           reading.kind.value_or(TableKind::signed_integer) == TableKind::signed_integer,
       "signed circuits");
  only("--clamp", request.clamp, request.significand || code,
       "--significand and circuits that multiply floats");
}

Dump read_npy_dump(const std::string& file) {
  InputFile(file).require_at_most(kMaxTableFileBytes);
  Array array = read_npy(file);
  if (array.type == Scalar::uint64) array.type = Scalar::int64;  // keeps a wrapped sign
  Dump dump{.where = file};
  if (array.shape.size() == 2) dump.shape = widths_of_shape(array.shape[0], array.shape[1]);
  const bool is_flat = std::ranges::count(array.shape, array.size()) > 0;
  if ((!dump.shape && !is_flat) || array.size() > 1 << 2 * kMaxTabulatedBits)
    reject("{}: the shape is {}; a table's sides are powers of two, such as [256, 256] or [65536]",
           file, to_string(array.shape));
  std::vector<int64_t>& values = dump.values_by_radix[10];
  for (int64_t i = 0; i < array.size(); ++i) {
    const double value = array.at(i);
    if (value != std::floor(value))
      reject("{}: element {} is {}, and a table holds whole numbers", file, i, value);
    values.push_back(static_cast<int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
  }
  return dump;
}

// A raw integer file is taken for unsigned, but may hold a signed circuit's words.
Table reread(const Table& table, const ImportRequest& request) {
  const TableFormat& format = table.format;
  const std::string& file = request.files[0];
  const bool is_raw = extension_of(file) != ".lut" && !parse_builtin(file) && !format.is_mantissa();
  const auto& [kind, bits, order, radix, words] = request.reading;
  if (!is_raw && !request.shift && !request.sign_magnitude && !order && !words &&
      kind.value_or(format.kind) == format.kind && bits.value_or(format.bits) == format.bits)
    return table;
  Dump dump{.where = file,
            .shape = format.bits,
            .declared = {.kind = format.kind, .words = format.words}};
  if (!is_raw) dump.declared.bits = format.bits;
  if (format.is_signed()) dump.order = Order::offset;
  const Table entries = tabulated(table);
  for (int i = 0; i < format.size(); ++i) dump.values_by_radix[10].push_back(entries.entry(i));
  return table_from_source(dump, request);
}

// The table as its source has it, with the source's own costs.
Table read(const ImportRequest& request, Source source) {
  std::string file = request.files[0], origin = Path(file).filename();
  Table table;
  if (source == Source::table) {
    const auto builtin = parse_builtin(file);  // a formula is stored as its gates
    const Multiplier stored =
        builtin ? Multiplier(builtin->table()) : Multiplier::load(file, {}, request.warn);
    table = reread(stored.require_table(), request);
    table.costs = stored.table()->costs;
    if (extension_of(file) == ".lut") origin = stored.table()->origin;
  } else if (source == Source::npy) {
    table = table_from_source(read_npy_dump(file), request);
  } else if (source == Source::text) {
    table = table_from_text(file, read_source(file), request);
  } else if (source == Source::c_array) {
    if (const auto dump = read_c_array(file, read_source(file), request.function))
      table = table_from_source(*dump, request);
  } else {
    const auto from_model = [&](const CircuitModel& model) {
      file = model.file;
      origin = Path(file).filename().string() + model.where.substr(file.size());
      return table_from_model(model, request);
    };
    const ScratchFolder scratch;
    table = source == Source::hardware ? with_hardware_model(request, from_model)
            : source == Source::script ? from_model(script_model(request, scratch))
                                       : from_model(compile_c_model(request, scratch));
  }
  if (source != Source::table && source != Source::npy)
    table.costs = costs_in_comments(file, read_source(file), request.warn);
  table.origin = origin;
  return table;
}

}  // namespace

Order parse_order(const std::string& word, const std::string& where) {
  if (lower_case(word) == "twos") return Order::twos;
  if (lower_case(word) == "offset") return Order::offset;
  reject("{}: unknown order {}; use twos (0, 1, ..., -1) or offset (-128, ..., 127)", where,
         in_quotes(word));
}

Table import_table(ImportRequest request) {
  if (std::error_code ignored; request.files.size() == 1 && !parse_builtin(request.files[0]) &&
                               std::filesystem::is_directory(request.files[0], ignored))
    request.files = hardware_files_in(request.files[0]);
  if (const auto& words = request.reading.words) {
    request.reading.kind = request.reading.kind.value_or(TableKind::word);
    request.reading.bits = request.reading.bits.value_or(word_format(*words).bits);
  }
  const Source source = source_of(request);
  if (source == Source::hardware && !request.reading.kind) {
    // What 'lut export' wrote says its kind and lacks no bits, however coarse it is.
    const auto kind = reading_in_note(request.files[0], read_source(request.files[0])).kind;
    if (kind && TableFormat{*kind}.is_integer() && !request.shift) request.shift = 0;
    request.reading.kind = kind;
  }
  check_flags(request, source);
  Table original = read(request, source);
  // A netlist past 12x12 is known by its gates, so an exported built-in takes its own again.
  if (source == Source::hardware && original.netlist && request.first.empty() &&
      request.shift.value_or(0) == 0)
    if (const auto builtin = builtin_written_as(read_source(request.files[0]));
        builtin && builtin->format == original.format)
      original.logic = std::exchange(original.netlist, builtin->table().netlist);
  // A model that serves for significands is run on them alone, so its table is ready.
  Table table = request.significand && !original.format.is_mantissa()
                    ? significand_table(original, request)
                    : original;
  if (request.swap) {
    const std::shared_ptr<const Netlist> logic = table.logic;
    table = transposed(table);
    if (logic) {
      Netlist swapped{logic->second_bits, logic->first_bits, logic->is_signed};
      swapped.outputs = swapped.add(*logic, swapped.second(), swapped.first());
      table.logic = std::make_shared<Netlist>(std::move(swapped));
    }
  }
  table.origin = original.origin + (request.significand ? ", on significands" : "") +
                 (request.swap ? ", operands swapped" : "");
  for (const auto& [key, cost] : kCostKeys)
    table.costs.*cost = request.costs.*cost ? request.costs.*cost : original.costs.*cost;
  return table;
}

}  // namespace approxnn
