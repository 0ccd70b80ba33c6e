// A circuit written out for every pair of operands, or as its gates where those are too many.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "approx/number_format.hpp"
#include "core/circuit.hpp"

namespace approxnn {

// Of an integer operand: in the tables that the fastest kernels take, in any table, in a netlist.
constexpr int kMaxIntegerBits = 8, kMaxTabulatedBits = 12, kMaxNetlistBits = 16;

enum class TableKind : uint8_t {
  mantissa,
  unsigned_integer,
  signed_integer,
  unsigned_signed,  // the first operand is unsigned, and the second signed
  signed_unsigned,
  word,  // a whole multiplier, from the codes of two numbers to the code of their product
  adder  // two unsigned operands of K bits, and their sum in K + 1
};

TableKind integer_kind(bool first_is_signed, bool second_is_signed);

// "mantissa", "unsigned", "signed", "unsigned_signed" and so on, and back. `where` starts the
// message for any other word.
std::string to_string(TableKind kind);
TableKind parse_kind(const std::string& word, const std::string& where);

enum class Operand : uint8_t { first, second };

struct Widths {
  int first = 0, second = 0;
  int of(Operand side) const { return side == Operand::first ? first : second; }
  bool operator==(const Widths&) const = default;
};

// "8x4", and back; "8" stands for "8x8".
std::string to_string(Widths bits);
std::optional<Widths> try_widths(std::string_view text);
Widths parse_widths(const std::string& text, const std::string& where);

struct WordFormats {
  NumberFormat first, second, result;
  bool operator==(const WordFormats&) const = default;
};

// What a table's operands and entries mean. Entries lie row by row from the lowest operand. A
// mantissa table's operands are fractions, and its entries are `carry << bits | fraction`.
struct TableFormat {
  TableKind kind = TableKind::mantissa;
  Widths bits;
  WordFormats words;  // of a word table only
  bool operator==(const TableFormat&) const = default;

  bool is_mantissa() const { return kind == TableKind::mantissa; }
  // True for a multiplier of whole numbers, whatever their signs.
  bool is_integer() const {
    return !is_mantissa() && kind != TableKind::word && kind != TableKind::adder;
  }
  bool is_signed(Operand side) const {
    return kind == TableKind::signed_integer ||
           kind ==
               (side == Operand::first ? TableKind::signed_unsigned : TableKind::unsigned_signed);
  }
  // True if either operand is signed, and so the entries are.
  bool is_signed() const { return is_signed(Operand::first) || is_signed(Operand::second); }
  // True if a table can hold its entries.
  bool is_supported() const;
  // True if it may be a netlist: integers past 8x8 up to 16x16, or fractions of 12 to 23 bits.
  bool is_wide() const;

  int lowest(Operand side) const { return is_signed(side) ? -(1 << (bits.of(side) - 1)) : 0; }
  int rows() const { return 1 << bits.first; }
  int columns() const { return 1 << bits.second; }
  // These four are for supported formats only.
  int size() const { return rows() * columns(); }
  int first_at(int index) const { return (index >> bits.second) + lowest(Operand::first); }
  int second_at(int index) const { return (index & (columns() - 1)) + lowest(Operand::second); }
  // Takes an operand's value or its two's-complement bits alike.
  int index_of(int first, int second) const;
  // The row or column that an encoded operand falls in, or -1 if its product needs no entry.
  int position_of(float code, Operand side) const;

  int entry_bits() const;
  int64_t lowest_entry() const { return is_signed() ? -(int64_t{1} << (entry_bits() - 1)) : 0; }
  int64_t highest_entry() const { return lowest_entry() + (int64_t{1} << entry_bits()) - 1; }
};

inline TableFormat word_format(const WordFormats& words) {
  return {TableKind::word, {words.first.bits, words.second.bits}, words};
}

// "7-bit mantissa", "signed 8x4", "e4m3 x e5m2 -> fp16 word", "4-bit adder"
std::string to_string(const TableFormat& format);
void require_supported(const TableFormat& format, const std::string& where);

struct Costs {
  std::optional<double> power_mw, area_um2, delay_ns;
};
// As files name them.
constexpr std::pair<const char*, std::optional<double> Costs::*> kCostKeys[] = {
    {"power_mw", &Costs::power_mw}, {"area_um2", &Costs::area_um2}, {"delay_ns", &Costs::delay_ns}};

// What synthesising the circuit gave. Figures compare only where `source` is the same.
struct Synthesis {
  double area = 0, depth = 0, power = 0;
  std::optional<double> delay_ns;  // with a library that has timing tables
  std::string area_unit, power_unit, source;
};

struct Table {
  TableFormat format;
  std::vector<int32_t> entries;  // a word table's are the bits of its codes
  std::string name, origin;
  Costs costs;
  std::optional<Synthesis> synthesis;
  // In place of the entries, for a wide format only. It has entry_bits() outputs.
  std::shared_ptr<const Netlist> netlist;
  // The gates that the entries came from, for synthesis. No file keeps them.
  std::shared_ptr<const Netlist> logic;

  int64_t entry(int index) const {
    return format.is_signed() ? entries[index] : int64_t{static_cast<uint32_t>(entries[index])};
  }
  int64_t at(int first, int second) const;
  // The same for many pairs, which a netlist takes 64 at a time.
  std::vector<int64_t> at(std::span<const int> firsts, std::span<const int> seconds) const;
};

template <class Function>
Table tabulate(const TableFormat& format, const Function& entry_of) {
  Table table{format, std::vector<int32_t>(format.size())};
  for (int i = 0; i < format.size(); ++i)
    table.entries[i] = static_cast<int32_t>(entry_of(format.first_at(i), format.second_at(i)));
  return table;
}

// A circuit of gates: as a netlist if the format is wide, and else as its entries. A result that
// is narrower than the format's is extended, as the format's sign says.
Table table_of(const TableFormat& format, Netlist netlist, const std::string& where);

// The same circuit with its entries written out. Refuses one that has too many.
Table tabulated(const Table& table);

// With the operands exchanged, and no name, origin or costs.
Table transposed(const Table& table);

// Kernels index and pack entries unchecked, so every table passes through here first.
void require_valid(const Table& table, const std::string& where);

// What identifies a table: its format and entries, never its name, origin or costs. Only a netlist
// that no table could hold is identified by its gates.
std::string canonical_sha256(const Table& table);

}  // namespace approxnn
