// Multiplies through an integer table by looking up each product.
#include <algorithm>
#include <mutex>

#include "backends/cpu/gemm/integer_method.hpp"

namespace approxnn::cpu {
namespace {

// A table by codes, with one of the operands as the terms.
struct CodeTable {
  std::shared_ptr<const std::vector<int32_t>> entries;
  int bits;
  bool swapped;

  int side() const { return bits > 8 ? 512 : 256; }
  int32_t at(int term, int other) const {
    const int a = index_of_code(term, bits), b = index_of_code(other, bits);
    return (*entries)[swapped ? b << bits | a : a << bits | b];
  }
  bool row_is_zero(int term) const {
    for (int other = 0; other < side(); ++other)
      if (at(term, other) != 0) return false;
    return true;
  }
};

bool has_16_bits(TableForm form) {
  return form == TableForm::words_by_panel || form == TableForm::byte_planes;
}

class LookUp final : public IntegerMethod {
 public:
  LookUp(const LookUpKernel& kernel, CodeTable table)
      : IntegerMethod(kernel.name,
                      {kernel.most_columns > 2 * kStrip ? 512 : 2048, kernel.most_columns,
                       kernel.most_quads, 1, kernel.unit, kernel.scratch_bytes}),
        kernel_(kernel),
        table_(std::move(table)),
        inverts_(table_.bits > 8 && has_16_bits(kernel.form)) {
    for (int term = 0; term < 256; ++term) row_is_zero_[term] = table_.row_is_zero(term);
  }

  // What the kernel adds for two codes when it inverts entries for their signs.
  int32_t inverted_entry(int term, int other) const {
    if (kernel_.skips && row_is_zero_[0] && term % 256 == 0) return 0;
    return table_.at(term % 256, other % 256) ^ ((term < 256) == (other < 256) ? 0 : 0xFFFF);
  }

  TileCosts costs(const Codes& terms, const Codes& panel, int64_t rows) const override {
    const int skipped = code_to_skip(terms, rows);
    const double share = skipped == kSkipsNone ? 1 : 1 - terms.commonest_share;
    const bool subtracts = skipped != kSkipsNone && !row_is_zero_[skipped];
    const int codes = (terms.range.most - terms.range.least + 8) * side() / 256;
    const bool reads_half = kernel_.form == TableForm::byte_planes && panel.range.least >= 0;
    return {.per_row = kernel_.term_cost * share,
            .per_column = kernel_.panel_cost + kernel_.code_cost * codes + (subtracts ? 1 : 0),
            .per_product =
                kernel_.product_cost * share * (table_.bits > 8 ? 1.3 : 1) * (reads_half ? 0.7 : 1),
            .per_call = 50};
  }

  void accumulate(const IntegerProduct& product) const override {
    const int skipped = code_to_skip(product.terms, product.rows);
    if (skipped == kSkipsNone || row_is_zero_[skipped])
      return kernel_.accumulate(product, layout_less(kSkipsNone).skipping(skipped));
    const Layout& differences = layout_less(skipped);
    if (differences.entries == nullptr)
      return kernel_.accumulate(product, layout_less(kSkipsNone).skipping(kSkipsNone));
    kernel_.accumulate(product, differences.skipping(skipped));
    add_row(differences.subtracted, product);
  }

 private:
  struct Layout {
    std::once_flag is_made;
    Scratch memory;
    const std::byte* entries = nullptr;  // null if they don't fit the kernel's form
    uint32_t least = 0;
    std::vector<uint32_t> subtracted;

    IntegerTable skipping(int code) const { return {entries, least, code}; }
  };

  int side() const { return inverts_ ? 256 : table_.side(); }

  // Any code can be skipped once its row is subtracted from the table. That row's sums are then
  // added back, which takes about a cycle for each element of the panel.
  int code_to_skip(const Codes& terms, int64_t rows) const {
    if (!kernel_.skips) return kSkipsNone;
    if (inverts_) return row_is_zero_[0] ? 0 : kSkipsNone;
    const float saving = terms.commonest_share * rows * kernel_.product_cost;
    const bool repays = terms.commonest_share > 0.2F && saving > 1.5F;
    return row_is_zero_[terms.commonest] || repays ? terms.commonest : kSkipsNone;
  }

  static void add_row(const std::vector<uint32_t>& row, const IntegerProduct& product) {
    const Codes& panel = product.panel;
    const int ninth_bit = panel.to_signs != 0 ? 256 : 0;
    for (int j = 0; j < product.columns; ++j) {
      const uint8_t* codes = panel.bytes + j / kStrip * panel.strip_stride + j % kStrip * kQuad;
      uint32_t sum = 0;
      for (int quad = 0; quad < product.quads; ++quad, codes += kQuadBytes)
#pragma GCC unroll 4
        for (int k = 0; k < kQuad; ++k)
          sum += row[codes[k] | (ninth_bit != 0 ? codes[k + panel.to_signs] << 1 & 256 : 0)];
      product.column_sums[j] += sum;
    }
  }

  // The table less the row of one code, or of none. Most layouts are never needed.
  const Layout& layout_less(int code) const {
    Layout& layout = layouts_[code];
    std::call_once(layout.is_made, [&] { lay_out(code, layout); });
    return layout;
  }

  void lay_out(int code, Layout& layout) const {
    const int count = side();
    for (int other = 0; other < count; ++other)
      layout.subtracted.push_back(code == kSkipsNone ? 0 : table_.at(code, other));
    std::vector<int32_t> entries(count * count);
    for (int term = 0; term < count; ++term)
      for (int other = 0; other < count; ++other)
        entries[term * count + other] =
            static_cast<int32_t>(table_.at(term, other) - layout.subtracted[other]);
    const auto [least, most] = std::ranges::minmax(entries);
    const int entry_bytes = has_16_bits(kernel_.form) ? 2 : 4;
    if (entry_bytes == 2 && int64_t{most} - least > UINT16_MAX) return;
    layout.least = inverts_ ? 0 : least;
    std::byte* bytes = layout.memory.reserve(entries.size() * entry_bytes);
    for (int term = 0; term < count; ++term)
      for (int other = 0; other < count; ++other) {
        const uint32_t entry = entries[term * count + other] - layout.least;
        const int place =
            kernel_.form == TableForm::by_term ? term * count + other : other * count + term;
        for (int byte = 0; byte < entry_bytes; ++byte)
          bytes[kernel_.form == TableForm::byte_planes ? (2 * term + byte) * count + other
                                                       : place * entry_bytes + byte] =
              static_cast<std::byte>(entry >> 8 * byte);
      }
    layout.entries = bytes;
  }

  const LookUpKernel& kernel_;
  CodeTable table_;
  bool inverts_;
  std::array<bool, 256> row_is_zero_{};
  mutable std::array<Layout, kSkipsNone + 1> layouts_;
};

// An unsigned circuit with the signs multiplied beside it has entries of 17 bits. A kernel of 16
// looks up the magnitude and inverts it where it should negate it. What that leaves is 65535 for
// each negative product, which is a table of rank 1.
class SignedLookUp final : public IntegerMethod {
 public:
  SignedLookUp(std::shared_ptr<const IntegerMethod> look_up,
               std::shared_ptr<const IntegerMethod> rest)
      : IntegerMethod(look_up->name, limits_of(look_up->limits, rest->limits)),
        look_up_(std::move(look_up)),
        rest_(std::move(rest)) {}

  TileCosts costs(const Codes& terms, const Codes& panel, int64_t rows) const override {
    const TileCosts a = look_up_->costs(terms, panel, rows), b = rest_->costs(terms, panel, rows);
    return {a.per_row + b.per_row, a.per_column + b.per_column, a.per_product + b.per_product,
            b.per_output, a.per_call + b.per_call};
  }

  void accumulate(const IntegerProduct& product) const override {
    accumulate_in_steps(*look_up_, product);
    for (int row = 0; row < product.rows; row += rest_->limits.most_rows) {
      IntegerProduct part = product;
      part.terms.bytes += row / kStrip * product.terms.strip_stride;
      part.rows = std::min(rest_->limits.most_rows, product.rows - row);
      part.sums += row * kStrip, part.row_sums += row;
      // Every part adds the same to the columns.
      if (row > 0) part.column_sums = reinterpret_cast<uint32_t*>(product.scratch + unread_at());
      rest_->accumulate(part);
    }
  }

 private:
  static TileLimits limits_of(TileLimits look_up, const TileLimits& rest) {
    look_up.most_quads = rest.most_quads;
    look_up.scratch_bytes =
        std::max(look_up.scratch_bytes, rest.scratch_bytes + 4 * look_up.most_columns);
    return look_up;
  }
  size_t unread_at() const { return rest_->limits.scratch_bytes; }

  std::shared_ptr<const IntegerMethod> look_up_, rest_;
};

bool is_sign_magnitude(const CodeTable& table) {
  if (table.bits <= 8) return false;
  for (int term = 0; term < 512; ++term)
    for (int other = 0; other < 512; ++other) {
      const int32_t magnitude = table.at(term % 256, other % 256);
      if (magnitude < 0 || magnitude > UINT16_MAX ||
          table.at(term, other) != ((term < 256) == (other < 256) ? magnitude : -magnitude))
        return false;
    }
  return true;
}

std::shared_ptr<const IntegerMethod> signed_look_up(const LookUpKernel& kernel,
                                                    const CodeTable& table,
                                                    const InstructionSet& instructions) {
  const auto look_up = std::make_shared<LookUp>(kernel, table);
  std::vector<int32_t> rest(512 * 512);
  for (int term = 0; term < 512; ++term)
    for (int other = 0; other < 512; ++other)
      rest[index_of_code(term, 9) * 512 + index_of_code(other, 9)] =
          table.at(term, other) - look_up->inverted_entry(term, other);
  IntegerMethods for_rest;
  add_factored({CircuitKind::integer_table, 9, rest.data()}, instructions, for_rest);
  return std::make_shared<SignedLookUp>(look_up, for_rest[0].at(0));
}

}  // namespace

void add_look_ups(const CircuitView& view, const InstructionSet& instructions,
                  IntegerMethods& methods) {
  const auto entries = std::make_shared<const std::vector<int32_t>>(
      view.entries, view.entries + (1 << 2 * view.bits));
  for (const bool swapped : {false, true})
    methods[swapped ? 1 : 0].push_back(
        std::make_shared<LookUp>(kIntegerPortable, CodeTable{entries, view.bits, swapped}));
  if (instructions.integers == nullptr) return;
  const auto [least, most] = std::ranges::minmax(*entries);
  const bool is_narrow = view.bits <= 8 && int64_t{most} - least <= UINT16_MAX;
  const bool has_signs = is_sign_magnitude({entries, view.bits, false});
  const LookUpKernel &narrow = *instructions.integers->look_up,
                     &wide = *instructions.integers->wide_look_up;
  for (const bool swapped : {false, true}) {
    const CodeTable table{entries, view.bits, swapped};
    methods[swapped ? 1 : 0].push_back(
        has_signs ? signed_look_up(narrow, table, instructions)
                  : std::make_shared<LookUp>(is_narrow ? narrow : wide, table));
  }
}

}  // namespace approxnn::cpu
