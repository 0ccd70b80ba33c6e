#include "approx/import/dump.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "approx/analysis/metrics.hpp"
#include "approx/import/encodings.hpp"
#include "approx/import/word_tables.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

// On the scale of distance_from_product. The coarsest published 8x8 circuits lie near 0.4, and an
// exact table in a wrong reading from about 0.7 up.
constexpr double kClose = 0.5;
// No coarse circuit gets here: a table of zeros lies at 1.4.
constexpr double kUnrelated = 1.5;

struct Candidate {
  TableFormat format;
  Order order;
  int radix;
};

// The mean error, as a share of the mean error of a table that holds one number throughout.
double distance_from_product(const Table& table) {
  const TableFormat& format = table.format;
  if (format.kind == TableKind::word) return distance_in_octaves(table);
  const auto exact = [&](double a, double b) {
    return format.kind == TableKind::adder ? a + b : a * b;
  };
  const auto values_of = [&](int first, int second) {
    return std::pair(operand_value(format, first), operand_value(format, second));
  };
  const auto [low_a, low_b] = values_of(format.first_at(0), format.second_at(0));
  const auto [high_a, high_b] =
      values_of(format.first_at(format.size() - 1), format.second_at(format.size() - 1));
  const double mean = exact((low_a + high_a) / 2, (low_b + high_b) / 2);
  double error = 0, spread = 0;
  for (int i = 0; i < format.size(); ++i) {
    const auto [a, b] = values_of(format.first_at(i), format.second_at(i));
    error += std::abs(entry_value(format, table.entries[i]) - exact(a, b));
    spread += std::abs(mean - exact(a, b));
  }
  return error / spread;
}

// Signed products without a minus sign among them are two's-complement words of this many bits.
int signed_word_bits(const Dump& dump, const std::vector<int64_t>& values, int entry_bits) {
  const auto [least, most] = std::ranges::minmax(values);
  if (least < 0) return 0;
  for (const int bits : {dump.word_bits > 0 ? dump.word_bits : entry_bits, 8, 16, 32})
    if (bits < 63 && most >> bits == 0) return bits;
  return 0;
}

// The result may hold entries that are out of range.
Table arrange(const Dump& dump, const Candidate& candidate) {
  const TableFormat& format = candidate.format;
  const std::vector<int64_t>& values = dump.values_by_radix.at(candidate.radix);
  const int word = format.is_signed() ? signed_word_bits(dump, values, format.entry_bits()) : 0;
  const TableFormat by_bits{TableKind::unsigned_integer, format.bits};
  const TableFormat& layout = candidate.order == Order::twos ? by_bits : format;
  return tabulate(format, [&](int first, int second) {
    int64_t value = values[layout.index_of(first, second)];
    if (word > 0) value -= value >> (word - 1) << word;
    return std::clamp<int64_t>(value, INT32_MIN, format.entry_bits() < 32 ? INT32_MAX : UINT32_MAX);
  });
}

// The rarer kinds are tried only where something names them.
std::vector<Candidate> candidates_for(const Dump& dump, const Reading& known = {}) {
  std::set kinds = {TableKind::mantissa, TableKind::unsigned_integer, TableKind::signed_integer};
  if (known.kind) kinds.insert(*known.kind);
  std::vector<Candidate> all;
  for (const auto& [radix, values] : dump.values_by_radix)
    for (const TableKind kind : kinds)
      for (int first = 1; first <= kMaxTabulatedBits; ++first) {
        const TableFormat format{
            kind,
            {first, std::countr_zero(values.size()) - first},
            kind == TableKind::word ? known.words.value_or(WordFormats{}) : WordFormats{}};
        if (!format.is_supported() || format.size() != std::ssize(values) ||
            dump.shape.value_or(format.is_wide() ? known.bits.value_or(Widths{}) : format.bits) !=
                format.bits)
          continue;
        all.push_back({format, dump.order.value_or(Order::twos), radix});
        if (format.is_signed() && !dump.order) all.push_back({format, Order::offset, radix});
      }
  return all;
}

bool agrees(const Candidate& candidate, const Reading& known) {
  const auto& [format, order, radix] = candidate;
  return known.kind.value_or(format.kind) == format.kind &&
         known.bits.value_or(format.bits) == format.bits && known.radix.value_or(radix) == radix &&
         (!format.is_signed() || known.order.value_or(order) == order);
}

std::string flags_for(const Dump& dump, const Candidate& candidate) {
  std::string flags = "--kind " + to_string(candidate.format.kind);
  if (!dump.shape) flags += " --bits " + to_string(candidate.format.bits);
  if (candidate.format.is_signed() && !dump.order)
    flags += candidate.order == Order::twos ? " --order twos" : " --order offset";
  if (dump.values_by_radix.size() > 1) flags += fmt::format(" --radix {}", candidate.radix);
  return flags;
}

struct Scored {
  Candidate candidate;
  Table table;
  double distance;
};

// The distinct valid tables that the candidates give, closest to multiplication first.
std::vector<Scored> score(const Dump& dump, const std::vector<Candidate>& candidates) {
  std::vector<Scored> scored;
  for (const Candidate& candidate : candidates) {
    Table table = arrange(dump, candidate);
    const auto [least, most] = std::ranges::minmax(table.entries);
    if (table.format.entry_bits() < 32 &&
        (least < table.format.lowest_entry() || most > table.format.highest_entry()))
      continue;
    if (std::ranges::any_of(scored, [&](const Scored& other) {
          return other.table.format == table.format && other.table.entries == table.entries;
        }))
      continue;
    const double distance = distance_from_product(table);
    const auto place = std::ranges::upper_bound(scored, distance, {}, &Scored::distance);
    scored.insert(place, {candidate, std::move(table), distance});
  }
  return scored;
}

std::vector<Candidate> agreeing_with(const Dump& dump, const Reading& known) {
  std::vector<Candidate> agreeing = candidates_for(dump, known);
  std::erase_if(agreeing, [&](const Candidate& candidate) { return !agrees(candidate, known); });
  return agreeing;
}

bool is_close(const std::vector<Scored>& scored, double limit = kClose) {
  return !scored.empty() && scored[0].distance < limit;
}

// True if a half or a quarter of the values, or one of a few columns, is a table by itself.
bool has_table_within(const Dump& dump) {
  const size_t size = dump.values_by_radix.begin()->second.size();
  if (size < 128) return false;  // a few values can be close by chance
  const size_t columns = dump.shape ? size_t{1} << dump.shape->second : 1;
  // A part is the values whose index has certain bits under one of these masks.
  for (const size_t mask : {size / 2, size / 4 * 3, columns / 2, columns <= 8 ? columns - 1 : 0})
    for (size_t chosen = mask; mask > 0; chosen = (chosen - 1) & mask) {
      Dump part;
      for (const auto& [radix, values] : dump.values_by_radix)
        for (size_t i = 0; i < size; ++i)
          if ((i & mask) == chosen) part.values_by_radix[radix].push_back(values[i]);
      if (is_close(score(part, candidates_for(part)), kClose / 2)) return true;
      if (chosen == 0) break;
    }
  return false;
}

// A sentence that names a reading close to multiplication, or nothing.
std::string better_reading(const Dump& dump, const Reading& known) {
  const std::vector<Scored> scored = score(dump, candidates_for(dump));
  if (!is_close(scored)) return "";
  const TableFormat& format = scored[0].table.format;
  const bool as_significand = known.kind == TableKind::mantissa && !format.is_signed() &&
                              !format.is_mantissa() && format.bits.first == format.bits.second;
  return fmt::format(" As {} it is close to multiplication: try {}{}", to_string(format),
                     flags_for(dump, scored[0].candidate),
                     as_significand ? ", and --significand for a mantissa table" : "");
}

[[noreturn]] void refuse_as_unfit(const Dump& dump, const Reading& known,
                                  const std::vector<Candidate>& agreeing) {
  std::string cause =
      fmt::format("{}: {} values{} make no {}{}table", dump.where,
                  with_commas(std::ssize(dump.values_by_radix.begin()->second)),
                  dump.shape ? fmt::format(" for {}-bit operands", to_string(*dump.shape)) : "",
                  known.kind ? to_string(*known.kind) + " " : "",
                  known.bits ? to_string(*known.bits) + " " : "");
  // An integer reading in the lowest radix gives the most telling entry, unless one was declared.
  const auto shown = std::ranges::find_if(agreeing, [&](const Candidate& candidate) {
    return candidate.format.is_signed() ==
               (std::ranges::min(dump.values_by_radix.at(candidate.radix)) < 0) &&
           !candidate.format.is_mantissa();
  });
  try {
    if (!agreeing.empty())
      require_valid(arrange(dump, shown != agreeing.end() ? *shown : agreeing[0]), dump.where);
  } catch (const InputError& error) {
    cause = error.what();
  }
  reject("{}.{}", cause, better_reading(dump, known));
}

[[noreturn]] void ask_for_flags(const Dump& dump, const std::vector<Scored>& open) {
  std::vector<std::string> choices;
  choices.reserve(open.size());
  for (const Scored& one : open) choices.push_back("\n  " + flags_for(dump, one.candidate));
  reject("{}: the values don't show how to read them; add the flags of one of these:{}", dump.where,
         join(choices, ""));
}

Reading known_reading(const Dump& dump, const ImportRequest& request) {
  Reading known = request.reading;
  if (request.significand) known.kind = TableKind::unsigned_integer;
  if (!known.kind) known.kind = dump.declared.kind;
  if (known.order && !request.reading.kind && !request.significand &&
      !TableFormat{known.kind.value_or(TableKind::mantissa)}.is_signed())
    known.kind = TableKind::signed_integer;
  if (!known.bits) known.bits = dump.declared.bits;
  if (!known.order) known.order = dump.declared.order;
  if (!known.radix) known.radix = dump.declared.radix;
  if (!known.words) known.words = dump.declared.words;
  if (known.kind == TableKind::word && !known.words)
    reject("{}: say with --format which numbers its words hold, such as e4m3 or posit8es1",
           dump.where);
  if (dump.order) known.order = dump.order;
  return known;
}

// `nearest` is far from multiplication, which a very coarse circuit is too.
void refuse_if_explained(const Dump& dump, const Scored& nearest, const std::string& better,
                         bool has_kind) {
  const TableFormat& format = nearest.table.format;
  if (dump.word_bits == 0) {
    if (better.empty() && !dump.order && has_table_within(dump))
      reject(
          "{}: only a part of it is close to multiplication; if it holds several tables or further "
          "columns, keep only the products",
          dump.where);
  } else if (dump.word_bits < format.entry_bits() && format.is_integer()) {
    reject(
        "{}: its result has {} bits, where a product has {}, and is far from multiplication. Add "
        "--kind mantissa if it multiplies floats, --format for a whole FP8 or posit multiplier, "
        "or --shift N if it drops N low bits.{}",
        dump.where, dump.word_bits, format.entry_bits(), better);
  } else if (!has_kind && (nearest.distance > kUnrelated || !better.empty())) {
    reject("{}: as {} this is far from multiplication; add --kind {} to take it so anyway.{}",
           dump.where, to_string(format), to_string(format.kind), better);
  }
}

}  // namespace

std::optional<Widths> widths_of_shape(int64_t rows, int64_t columns) {
  if (!std::has_single_bit<uint64_t>(rows) || !std::has_single_bit<uint64_t>(columns))
    return std::nullopt;
  const Widths bits{std::countr_zero<uint64_t>(rows), std::countr_zero<uint64_t>(columns)};
  return TableFormat{TableKind::unsigned_integer, bits}.is_supported() ? std::optional(bits)
                                                                       : std::nullopt;
}

Table table_from_dump(const Dump& dump, const ImportRequest& request) {
  const Reading known = known_reading(dump, request);
  const std::vector<Candidate> agreeing = agreeing_with(dump, known);
  std::vector<Scored> open = score(dump, agreeing);
  if (open.empty()) refuse_as_unfit(dump, known, agreeing);

  const auto is_square = [](const Scored& one) {
    return one.table.format.bits.first == one.table.format.bits.second;
  };
  if (is_close(open))
    std::erase_if(open, [](const Scored& one) { return one.distance >= kClose; });
  else if (std::ranges::any_of(open, is_square))
    std::erase_if(open, std::not_fn(is_square));
  if (open.size() > 1) ask_for_flags(dump, open);

  auto& [candidate, table, distance] = open[0];
  if (agreeing.size() > 1)
    request.inform(fmt::format("{}: read as {}", dump.where, flags_for(dump, candidate)));
  // A mantissa table that multiplies by 1.0 exactly counts along both edges.
  if (dump.edges_like_labels == 1 || (dump.edges_like_labels == 2 && !table.format.is_mantissa()))
    request.warn(
        dump.where +
        ": the first row or column counts up as labels do, but was read as products; if it "
        "is labels, the table lacks a row or a column");
  if (distance >= kClose)
    request.warn(fmt::format("{}: as {} this is far from {}.{}", dump.where,
                             to_string(table.format),
                             table.format.kind == TableKind::adder ? "addition" : "multiplication",
                             better_reading(dump, known)));
  return std::move(table);
}

Table table_from_source(Dump dump, const ImportRequest& request) {
  if (request.sign_magnitude) {
    ImportRequest plain{
        .reading = request.reading, .warn = ignore_warning, .inform = ignore_warning};
    plain.reading.kind = TableKind::unsigned_integer;
    const Table codes = table_from_dump(dump, plain);
    dump = {dump.where, {{10, from_sign_magnitude(codes)}}, codes.format.bits, Order::offset};
    plain = {.reading = {TableKind::signed_integer},
             .shift = request.shift,
             .warn = request.warn,
             .inform = request.inform};
    return table_from_source(std::move(dump), plain);
  }
  const int shift = request.shift.value_or(0);
  for (auto& [radix, values] : dump.values_by_radix)
    for (int64_t& value : values)
      value = static_cast<int64_t>(static_cast<uint64_t>(value) << shift);
  if (dump.word_bits > 0) dump.word_bits += shift;
  // Only our own files declare their widths, and those may hold any table.
  if (dump.declared.bits) return table_from_dump(dump, request);

  const auto readings = [&](const Reading& known) {
    return score(dump, agreeing_with(dump, known));
  };
  const bool has_kind = request.reading.kind || request.significand;
  std::vector<Scored> open = readings(known_reading(dump, request));
  if (!is_close(open) && !has_kind && dump.declared.kind == TableKind::unsigned_integer &&
      is_close(readings({TableKind::signed_integer}))) {
    request.inform(dump.where + ": it multiplies only as a signed circuit, so it is read as one");
    dump.declared.kind = TableKind::signed_integer;
    open = readings(known_reading(dump, request));
  }
  if (!open.empty() && open[0].table.format.kind == TableKind::word)
    refuse_other_format(open[0].table, dump.where, request.warn);
  // Halved products lie at the very edge of being close.
  if (!open.empty() && request.shift != 0 && !is_close(open, 0.8 * kClose)) {
    for (const Scored& one : open) refuse_other_encoding(one.table, shift, dump.where);
    if (!is_close(open))
      refuse_if_explained(dump, open[0], better_reading(dump, known_reading(dump, request)),
                          has_kind);
  }
  return table_from_dump(dump, request);
}

}  // namespace approxnn
