#include "approx/table_file.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/message.hpp"
#include "core/netlist.hpp"
#include "core/numbers.hpp"
#include "io/input_file.hpp"
#include "io/safetensors.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

constexpr int kMaxRawBits = 7;  // the carry is bit 7 of a byte at every width
constexpr TableFormat kRawInteger = {TableKind::unsigned_integer, {8, 8}};
constexpr std::pair<const char*, NumberFormat WordFormats::*> kWordKeys[] = {
    {"first_format", &WordFormats::first},
    {"second_format", &WordFormats::second},
    {"result_format", &WordFormats::result}};
constexpr std::pair<const char*, double Synthesis::*> kSynthesisKeys[] = {
    {"synthesis_area", &Synthesis::area},
    {"synthesis_depth", &Synthesis::depth},
    {"synthesis_power", &Synthesis::power}};

// The oldest version that holds the table, so that older programs read all that they can.
const char* lut_version(const TableFormat& format) {
  return format.kind <= TableKind::signed_integer && !format.is_wide() ? "1" : "2";
}

int64_t raw_bytes(const TableFormat& format) {
  return int64_t{format.size()} * (format.is_mantissa() ? 1 : 2);
}

TableFormat raw_format(const std::string& file, int64_t bytes) {
  if (bytes == 0)
    reject("{}: the file is empty; a raw table has 4^M bytes (M = 1..7) or 131,072", file);
  const auto distance = [&](const TableFormat& format) {
    return std::abs(std::log(static_cast<double>(bytes) / raw_bytes(format)));
  };
  TableFormat nearest = kRawInteger;
  for (int bits = 1; bits <= kMaxRawBits; ++bits)
    if (const TableFormat format{TableKind::mantissa, {bits, bits}};
        distance(format) < distance(nearest))
      nearest = format;
  if (bytes != raw_bytes(nearest))
    reject("{}: {} bytes is no table size; a raw {} table has {}. {}", file, with_commas(bytes),
           to_string(nearest), with_commas(raw_bytes(nearest)),
           bytes < raw_bytes(nearest) ? "Was the file cut short?"
                                      : "Was something added, or is it text for 'lut import'?");
  return nearest;
}

void warn_of_width_in_name(const Path& path, int bits, const Warn& warn) {
  const std::string stem = path.stem();
  const size_t mark = stem.rfind('_');
  if (mark == stem.npos || extension_of(path) != ".bin") return;
  if (const auto named = parse_number<int>(stem.substr(mark + 1)); named && *named != bits)
    warn(fmt::format("{}: the name says {} bits, but the size says {}; reading it as {} bits",
                     path.string(), *named, bits, bits));
}

Table read_raw(const Path& path, const Warn& warn) {
  const std::string file = path, bytes = read_file(path, kMaxTableFileBytes);
  const TableFormat format = raw_format(file, std::ssize(bytes));
  const int bits = format.bits.first;
  Table table = tabulate(format, [&](int first, int second) {
    const int index = format.index_of(first, second);
    const auto byte = [&](int at) -> int { return static_cast<uint8_t>(bytes[at]); };
    if (!format.is_mantissa()) return byte(2 * index) | byte(2 * index + 1) << 8;
    const int carry = byte(index) >> kMaxRawBits, fraction = byte(index) & 0x7F;
    if (fraction >> bits != 0)
      reject(
          "{}: byte {} is {:#04x}, which has stray bits; a {} table uses only bit 7 (the carry) "
          "and the low {}. Is it a wider table that was cut short?",
          file, index, byte(index), to_string(format), bits);
    return carry << bits | fraction;
  });
  if (format.is_mantissa()) warn_of_width_in_name(path, bits, warn);
  table.name = path.stem();
  table.origin = path.filename();
  return table;
}

std::vector<int32_t> stored_entries(const TensorFile& content, const TableFormat& format,
                                    const std::string& file) {
  require_supported(format, file);
  const std::vector<int64_t> shape = {format.rows(), format.columns()};
  const auto found = content.tensors.find("table");
  if (found == content.tensors.end() || found->second.shape != shape ||
      is_floating(found->second.type))
    reject("{}: {} tables need an integer tensor 'table' of shape {}", file, to_string(format),
           to_string(shape));
  std::vector<int32_t> entries(format.size());
  const auto lowest = static_cast<double>(format.lowest_entry()),
             highest = static_cast<double>(format.highest_entry());
  for (int i = 0; i < format.size(); ++i) {
    const double entry = found->second.at(i);
    if (entry < lowest || entry > highest)
      reject("{}: f({}, {}) = {:.0f}, but {} tables hold {:.0f} to {:.0f}", file,
             format.first_at(i), format.second_at(i), entry, to_string(format), lowest, highest);
    entries[i] = static_cast<int32_t>(static_cast<int64_t>(entry));
  }
  return entries;
}

std::shared_ptr<const Netlist> stored_netlist(const TensorFile& content, const TableFormat& format,
                                              const std::string& file) {
  const Array& gates = content.tensors.at("gates");
  const auto outputs = content.tensors.find("outputs");
  if (gates.type != Scalar::int32 || gates.shape.size() != 2 || gates.shape[1] != 4 ||
      outputs == content.tensors.end() || outputs->second.type != Scalar::int32)
    reject("{}: a netlist needs the int32 tensors 'gates', of shape [gates, 4], and 'outputs'",
           file);
  Netlist netlist{format.bits.first, format.bits.second, format.is_signed()};
  std::ranges::copy(gates.values<Gate>(), std::back_inserter(netlist.gates));
  std::ranges::copy(outputs->second.values<Signal>(), std::back_inserter(netlist.outputs));
  return std::make_shared<Netlist>(std::move(netlist));
}

Table read_lut(const Path& path) {
  const std::string file = path;
  InputFile(path).require_at_most(kMaxTableFileBytes);
  const TensorFile content = read_safetensors(path);
  const auto field = [&](const std::string& key) {
    if (!content.metadata.contains(key))
      reject("{}: its metadata has no '{}'; 'approxnn lut import' makes .lut files", file, key);
    return content.metadata.at(key);
  };
  if (field("lut_version") != "1" && field("lut_version") != "2")
    reject("{}: the format's version is {}, and this approxnn reads versions 1 and 2", file,
           in_quotes(field("lut_version")));

  TableFormat format{parse_kind(field("kind"), file), parse_widths(field("bits"), file)};
  if (format.kind == TableKind::word)
    for (const auto& [key, word] : kWordKeys)
      format.words.*word = NumberFormat::parse(field(key), file);
  Table table{format, {}, field("name"), field("origin")};
  if (content.tensors.contains("gates"))
    table.netlist = stored_netlist(content, format, file);
  else
    table.entries = stored_entries(content, format, file);
  require_valid(table, file);
  if (content.metadata.contains("sha256") && field("sha256") != canonical_sha256(table))
    reject("{}: the entries don't have the hash that was saved with them; import the table again",
           file);
  const auto figure = [&](const std::string& key) {
    const double value = parse_number<double>(field(key)).value_or(-1);
    if (!std::isfinite(value) || value < 0)
      reject("{}: {} is {}, and must be a number from 0 up", file, key, in_quotes(field(key)));
    return value;
  };
  for (const auto& [key, cost] : kCostKeys)
    if (content.metadata.contains(key)) table.costs.*cost = figure(key);
  if (content.metadata.contains("synthesis_area")) {
    table.synthesis = {.area_unit = field("synthesis_area_unit"),
                       .power_unit = field("synthesis_power_unit"),
                       .source = field("synthesis_source")};
    if (content.metadata.contains("synthesis_delay_ns"))
      table.synthesis->delay_ns = figure("synthesis_delay_ns");
    for (const auto& [key, member] : kSynthesisKeys) (*table.synthesis).*member = figure(key);
  }
  return table;
}

}  // namespace

bool needs_import(const Path& path) {
  static const std::set<std::string> extensions = {
      ".blif", ".c",   ".cc",  ".cpp", ".csv", ".cxx", ".h",   ".hex", ".hpp", ".inl", ".log",
      ".m",    ".mem", ".npy", ".py",  ".sv",  ".tsv", ".txt", ".v",   ".vhd", ".vhdl"};
  return extensions.contains(extension_of(path));
}

Table read_table(const Path& path, const Warn& warn) {
  if (needs_import(path))
    reject("{0}: not a .lut or raw table; make one with 'approxnn lut import {0} --out {1}.lut'",
           path.string(), path.stem().string());
  return extension_of(path) == ".lut" ? read_lut(path) : read_raw(path, warn);
}

void write_lut(const Path& path, const Table& table) {
  const TableFormat& format = table.format;
  TensorFile content;
  const std::vector<int64_t> shape = {format.rows(), format.columns()};
  if (const Netlist* netlist = table.netlist.get()) {
    content.tensors["gates"] =
        Array::copy_of(netlist->gates.data(), Scalar::int32, {std::ssize(netlist->gates), 4});
    content.tensors["outputs"] =
        Array::copy_of(netlist->outputs.data(), Scalar::int32, {std::ssize(netlist->outputs)});
  } else if (format.entry_bits() > 16) {
    content.tensors["table"] = Array::copy_of(
        table.entries.data(), format.is_signed() ? Scalar::int32 : Scalar::uint32, shape);
  } else {
    const std::vector<uint16_t> narrow(table.entries.begin(), table.entries.end());
    content.tensors["table"] =
        Array::copy_of(narrow.data(), format.is_signed() ? Scalar::int16 : Scalar::uint16, shape);
  }
  content.metadata = {{"lut_version", lut_version(format)},
                      {"kind", to_string(format.kind)},
                      {"bits", to_string(format.bits)},
                      {"name", table.name},
                      {"origin", table.origin},
                      {"sha256", canonical_sha256(table)}};
  for (const auto& [key, cost] : kCostKeys)
    if (const auto& value = table.costs.*cost) content.metadata[key] = fmt::format("{}", *value);
  if (format.kind == TableKind::word)
    for (const auto& [key, word] : kWordKeys) content.metadata[key] = (format.words.*word).name();
  if (const auto& synthesis = table.synthesis) {
    for (const auto& [key, member] : kSynthesisKeys)
      content.metadata[key] = fmt::format("{}", (*synthesis).*member);
    if (synthesis->delay_ns)
      content.metadata["synthesis_delay_ns"] = fmt::format("{}", *synthesis->delay_ns);
    content.metadata["synthesis_area_unit"] = synthesis->area_unit;
    content.metadata["synthesis_power_unit"] = synthesis->power_unit;
    content.metadata["synthesis_source"] = synthesis->source;
  }
  write_safetensors(path, content);
}

void write_raw(const Path& path, const Table& table) {
  const int bits = table.format.bits.first;
  if (table.format == kRawInteger) {
    const std::vector<uint16_t> narrow(table.entries.begin(), table.entries.end());
    return write_atomically(path, {bytes_of(narrow)});
  }
  if (!table.format.is_mantissa() || bits > kMaxRawBits)
    reject("{}: raw files hold mantissa tables of up to {} bits or unsigned 8x8, not {}; use .lut",
           path.string(), kMaxRawBits, to_string(table.format));
  std::string bytes;
  for (const int32_t entry : table.entries)
    bytes += static_cast<char>(entry >> bits << kMaxRawBits | (entry & ((1 << bits) - 1)));
  write_atomically(path, {bytes});
}

}  // namespace approxnn
