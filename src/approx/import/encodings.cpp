#include "approx/import/encodings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/message.hpp"

namespace approxnn {

void refuse_other_encoding(const Table& table, int shifted, const std::string& where) {
  const auto [first_bits, second_bits] = table.format.bits;
  const int bits = first_bits + second_bits;
  // The value of the low `width` bits.
  const auto value = [](int64_t word, int width, bool is_signed) {
    word &= (1 << width) - 1;
    return static_cast<double>(is_signed ? word - (word >> (width - 1) << width) : word);
  };
  double least = 0.15;  // the mean error over the mean size of a product
  std::string finding;
  const auto consider = [&](const std::string& what, Widths kept, bool first_signed,
                            bool second_signed, int result_bits, int shift) {
    double error = 0, size = 0;
    for (int i = 0; i < table.format.size(); ++i) {
      const double product = value(table.format.first_at(i), kept.first, first_signed) *
                             value(table.format.second_at(i), kept.second, second_signed);
      const double result = value(table.entries[i], result_bits, first_signed || second_signed);
      error += std::abs(std::ldexp(result, shift) - product);
      size += std::abs(product);
    }
    if (error >= least * size) return;
    least = error / size;
    finding = what;
  };
  if (!table.format.is_integer() || bits < 4) return;
  for (int shift = 0; shift < bits - 1; ++shift)
    for (const bool first : {false, true})
      for (const bool second : {false, true})
        if (const std::string lacking = fmt::format(
                "its result lacks the product's {0} lowest bits; add --shift {0}", shifted + shift);
            first != second && integer_kind(first, second) != table.format.kind)
          consider(fmt::format("one operand is signed and the other is not; add --kind {}{}",
                               to_string(integer_kind(first, second)),
                               shift > 0 ? ". Also " + lacking : ""),
                   table.format.bits, first, second, bits - shift, shift);
        else if (shift > 0)
          consider(lacking, table.format.bits, first, second, bits - shift, shift);
  for (int shift = 0; shift < bits - 2; ++shift)
    consider("its numbers are in sign-magnitude form; add --sign-magnitude" +
                 (shift > 0 ? fmt::format(" and --shift {}", shifted + shift) : ""),
             {first_bits - 1, second_bits - 1}, false, false, bits - 2 - shift, shift);
  int64_t error = 0, size = 0;
  for (int i = 0; i < table.format.size(); ++i) {
    const int sum = table.format.first_at(i) + table.format.second_at(i);
    error += std::abs(table.entries[i] - sum);
    size += std::abs(sum);
  }
  if (finding.empty() && 10 * error < size)
    finding = "it adds its operands; add --kind adder, or --kind mantissa if they are fractions";
  if (!finding.empty()) reject("{}: {}", where, finding);
}

std::vector<int64_t> from_sign_magnitude(const Table& codes) {
  const TableFormat format{TableKind::signed_integer, codes.format.bits};
  const int sign = static_cast<int>(std::bit_floor<uint32_t>(std::ranges::max(codes.entries)));
  const auto code_of = [](int value, int count) {
    return value < 0 ? count / 2 | std::min(-value, count / 2 - 1) : value;
  };
  // The result's sign is its highest bit in use. The rest may be a magnitude or a complement.
  std::vector<int64_t> magnitudes, complements;
  int64_t lead = 0;  // of the complements' error over the magnitudes'
  for (int i = 0; i < format.size(); ++i) {
    const int a = format.first_at(i), b = format.second_at(i);
    const int64_t word = codes.at(code_of(a, format.rows()), code_of(b, format.columns()));
    magnitudes.push_back(word < sign ? word : sign - word);
    complements.push_back(word < sign ? word : word - 2 * int64_t{sign});
    // The circuit's own product of the magnitudes is the measure, since it may lack low bits.
    const int64_t size = codes.at(std::min(std::abs(a), format.rows() / 2 - 1),
                                  std::min(std::abs(b), format.columns() / 2 - 1));
    lead += std::abs(complements.back() + size) - std::abs(magnitudes.back() + size);
  }
  return lead >= 0 ? magnitudes : complements;
}

}  // namespace approxnn
