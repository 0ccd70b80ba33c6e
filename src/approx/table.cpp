#include "approx/table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "approx/families.hpp"
#include "core/message.hpp"
#include "core/netlist.hpp"
#include "core/numbers.hpp"
#include "io/sha256.hpp"

namespace approxnn {

namespace {

// In the order of TableKind.
const std::vector<std::string> kKindNames = {
    "mantissa", "unsigned", "signed", "unsigned_signed", "signed_unsigned", "word", "adder"};

void require_valid_gates(const Table& table, const std::string& where) {
  const TableFormat& format = table.format;
  const Netlist& netlist = *table.netlist;
  if (!format.is_wide())
    reject(
        "{}: there is no {} netlist; integer operands have up to {} bits, and mantissa operands "
        "up to {}, and circuits that a fast table holds are stored as one",
        where, to_string(format), kMaxNetlistBits, kMaxFormulaBits);
  require_valid(netlist, where);
  if (Widths{netlist.first_bits, netlist.second_bits} != format.bits ||
      std::ssize(netlist.outputs) != format.entry_bits() ||
      netlist.is_signed != format.is_signed() || !table.entries.empty())
    reject("{}: {} netlists have {} outputs, and no entries", where, to_string(format),
           format.entry_bits());
}

}  // namespace

TableKind integer_kind(bool first_is_signed, bool second_is_signed) {
  if (first_is_signed)
    return second_is_signed ? TableKind::signed_integer : TableKind::signed_unsigned;
  return second_is_signed ? TableKind::unsigned_signed : TableKind::unsigned_integer;
}

std::string to_string(TableKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

TableKind parse_kind(const std::string& word, const std::string& where) {
  const auto found = std::ranges::find(kKindNames, lower_case(word));
  if (found == kKindNames.end())
    reject("{}: unknown kind {}; {}", where, in_quotes(word), suggest(word, kKindNames));
  return static_cast<TableKind>(found - kKindNames.begin());
}

std::string to_string(Widths bits) { return fmt::format("{}x{}", bits.first, bits.second); }

std::optional<Widths> try_widths(std::string_view text) {
  const size_t cross = text.find_first_of("xX");
  const auto first = parse_number<int>(text.substr(0, cross));
  const auto second = cross == text.npos ? first : parse_number<int>(text.substr(cross + 1));
  if (!first || !second || std::min(*first, *second) < 1) return std::nullopt;
  return Widths{*first, *second};
}

Widths parse_widths(const std::string& text, const std::string& where) {
  if (const auto bits = try_widths(text)) return *bits;
  reject("{}: {} is no width; write a number of bits such as 8, or two such as 8x4", where,
         in_quotes(text));
}

bool TableFormat::is_supported() const {
  const auto [narrow, wide] = std::minmax(bits.first, bits.second);
  if (narrow < 1) return false;
  if (is_integer()) return wide <= kMaxTabulatedBits;
  if (kind == TableKind::word) return wide <= kMaxIntegerBits && *this == word_format(words);
  return narrow == wide && wide <= (is_mantissa() ? kMaxTableBits : kMaxIntegerBits);
}

bool TableFormat::is_wide() const {
  const auto [narrow, wide] = std::minmax(bits.first, bits.second);
  if (is_mantissa()) return narrow == wide && wide > kMaxTableBits && wide <= kMaxFormulaBits;
  return is_integer() && narrow >= 1 && wide > kMaxIntegerBits && wide <= kMaxNetlistBits;
}

int TableFormat::entry_bits() const {
  if (kind == TableKind::word) return words.result.bits;
  return bits.first + (is_integer() ? bits.second : 1);
}

int TableFormat::position_of(float code, Operand side) const {
  const int width = bits.of(side);
  if (is_mantissa())
    return std::isnormal(code)
               ? static_cast<int>((std::bit_cast<uint32_t>(code) & 0x7FFFFF) >> (23 - width))
               : -1;
  if (!std::isfinite(code)) return -1;
  // With sign and magnitude, an unsigned operand is given the magnitude.
  const int whole = static_cast<int>(code);
  return is_signed(side) ? whole - lowest(side) : std::abs(whole);
}

int TableFormat::index_of(int first, int second) const {
  return ((first - first_at(0)) & (rows() - 1)) * columns() +
         ((second - second_at(0)) & (columns() - 1));
}

std::string to_string(const TableFormat& format) {
  if (format.kind == TableKind::word && format == word_format(format.words))
    return fmt::format("{} x {} -> {} word", format.words.first.name(), format.words.second.name(),
                       format.words.result.name());
  if (!format.is_integer() && format.kind != TableKind::word &&
      format.bits.first == format.bits.second)
    return fmt::format("{}-bit {}", format.bits.first, to_string(format.kind));
  return to_string(format.kind) + " " + to_string(format.bits);
}

void require_supported(const TableFormat& format, const std::string& where) {
  if (format.is_supported()) return;
  const std::string missing = fmt::format("{}: there is no {} table", where, to_string(format));
  if (format.kind == TableKind::word)
    reject("{}; its operands are as wide as their number formats, and have up to {} bits", missing,
           kMaxIntegerBits);
  if (format.kind == TableKind::adder)
    reject("{}; an adder's operands have the same 1 to {} bits", missing, kMaxIntegerBits);
  reject("{}; integer operands have 1 to {} bits each, and mantissa operands the same 1 to {} bits",
         missing, kMaxTabulatedBits, kMaxTableBits);
}

int64_t Table::at(int first, int second) const {
  return netlist ? at({&first, 1}, {&second, 1})[0] : entry(format.index_of(first, second));
}

std::vector<int64_t> Table::at(std::span<const int> firsts, std::span<const int> seconds) const {
  if (netlist)
    return evaluate(*netlist, std::vector<uint32_t>(firsts.begin(), firsts.end()),
                    std::vector<uint32_t>(seconds.begin(), seconds.end()));
  std::vector<int64_t> results(firsts.size());
  for (size_t i = 0; i < results.size(); ++i)
    results[i] = entry(format.index_of(firsts[i], seconds[i]));
  return results;
}

Table table_of(const TableFormat& format, Netlist netlist, const std::string& where) {
  require_valid(netlist, where);
  if (!format.is_wide() && !format.is_supported())
    reject(
        "{}: there is no {} circuit; integer operands have up to {} bits, fractions up to {}, "
        "and words and adders up to {}",
        where, to_string(format), kMaxNetlistBits, kMaxFormulaBits, kMaxIntegerBits);
  if (Widths{netlist.first_bits, netlist.second_bits} != format.bits ||
      std::ssize(netlist.outputs) > format.entry_bits())
    reject("{}: {}x{} bits in and {} out don't fit {} circuits, whose result has {} bits", where,
           netlist.first_bits, netlist.second_bits, netlist.outputs.size(), to_string(format),
           format.entry_bits());
  netlist.is_signed = format.is_signed();
  netlist.outputs.resize(format.entry_bits(), netlist.is_signed ? netlist.outputs.back() : 0);
  const Table table{.format = format, .netlist = std::make_shared<Netlist>(std::move(netlist))};
  return format.is_wide() ? table : tabulated(table);
}

Table tabulated(const Table& table) {
  if (!table.netlist) return table;
  const TableFormat& format = table.format;
  if (!format.is_supported())
    reject(
        "{}: {} circuits have too many entries to write out, and only a .lut file holds their "
        "gates; tables go up to {}x{} integers and {}-bit mantissas",
        table.name, to_string(format), kMaxTabulatedBits, kMaxTabulatedBits, kMaxTableBits);
  Table made = table;
  made.netlist = nullptr;
  made.entries.reserve(format.size());
  std::vector<int> firsts(std::min(format.size(), 1 << 14)), seconds = firsts;
  for (int index = 0; index < format.size();) {
    for (size_t i = 0; i < firsts.size(); ++i, ++index) {
      firsts[i] = format.first_at(index);
      seconds[i] = format.second_at(index);
    }
    const std::vector<int64_t> results = table.at(firsts, seconds);
    made.entries.insert(made.entries.end(), results.begin(), results.end());
  }
  return made;
}

Table transposed(const Table& table) {
  TableFormat format = table.format;
  std::swap(format.bits.first, format.bits.second);
  std::swap(format.words.first, format.words.second);
  if (format.is_integer())
    format.kind = integer_kind(format.is_signed(Operand::second), format.is_signed(Operand::first));
  if (!table.netlist) return tabulate(format, [&](int a, int b) { return table.at(b, a); });
  Netlist swapped{format.bits.first, format.bits.second};
  swapped.outputs = swapped.add(*table.netlist, swapped.second(), swapped.first());
  return table_of(format, std::move(swapped), table.name);
}

void require_valid(const Table& table, const std::string& where) {
  if (table.netlist) return require_valid_gates(table, where);
  const TableFormat& format = table.format;
  require_supported(format, where);
  if (std::ssize(table.entries) != format.size())
    reject("{}: {} entries, but {} tables have {}", where, with_commas(std::ssize(table.entries)),
           to_string(format), with_commas(format.size()));
  const int64_t lowest = format.lowest_entry(), highest = format.highest_entry();
  for (int i = 0; i < format.size(); ++i)
    if (table.entry(i) < lowest || table.entry(i) > highest)
      reject("{}: f({}, {}) = {}, but {} tables hold {} to {}", where, format.first_at(i),
             format.second_at(i), table.entries[i], to_string(format), lowest, highest);
}

std::string canonical_sha256(const Table& table) {
  static_assert(std::endian::native == std::endian::little);
  const auto& [kind, bits, words] = table.format;
  if (table.netlist && table.format.is_supported()) return canonical_sha256(tabulated(table));
  std::string heading = fmt::format("{} {} {}", to_string(kind), bits.first, bits.second);
  if (kind == TableKind::word)
    heading +=
        fmt::format(" {} {} {}", words.first.name(), words.second.name(), words.result.name());
  if (!table.netlist) return sha256({heading, "\n", bytes_of(table.entries)});
  if (const auto formula = formula_with_gates(table)) return formula->formula_sha256();
  return sha256(
      {heading, " netlist\n", bytes_of(table.netlist->outputs), bytes_of(table.netlist->gates)});
}

}  // namespace approxnn
