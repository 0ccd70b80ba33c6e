// Multiplies through an integer table's factors, with our own GEMM or the library's.
#include "backends/cpu/gemm/integer_method.hpp"

#ifdef __x86_64__
#include <algorithm>

#include "backends/cpu/exact/byte_gemm.hpp"
#include "backends/cpu/kernels/factor_kernel.hpp"
#include "core/factors.hpp"

namespace approxnn::cpu {
namespace {

template <class Value>
ByteMap byte_map_of(const Value& value) {
  ByteMap map{};
  std::vector<std::array<uint8_t, 16>> groups;
  for (int high = 0; high < 16; ++high) {
    for (int code = 16 * high; code < 16 * high + 16; ++code) map.values[code] = value(code);
    map.base[high] = value(16 * high);
    std::array<uint8_t, 16> row{};
    for (int low = 0; low < 16; ++low) row[low] = value(16 * high + low) - map.base[high];
    const auto group = std::ranges::find(groups, row) - groups.begin();
    if (group == std::ssize(groups)) groups.push_back(row);
    map.group[high] = 16 * group;
  }
  map.groups = static_cast<int>(groups.size());
  for (int group = 0; group < map.groups; ++group)
    for (int low = 0; low < 16; ++low)
      map.steps[group][low] = groups[group][low] - (group % 8 == 0 ? 0 : groups[group - 1][low]);
  return map;
}

// Of the factor less `lowered`.
FactorBytes bytes_of(const Factor& factor, int bits, int lowered, bool is_unsigned) {
  FactorBytes result{.count = factor.fits_a_byte() ? 1 : 2};
  for (int i = 0; i < result.count; ++i) {
    FactorByte& byte = result.bytes[i];
    for (int sign = 0; sign < (bits > 8 ? 2 : 1); ++sign)
      byte.maps[sign] = byte_map_of([&](int code) {
        return (factor.values[index_of_code(256 * sign + code, bits)] - lowered) >> 8 * i;
      });
    byte.is_unsigned = is_unsigned || i + 1 < result.count;
    byte.alone = factor.alone << 8 * i;
  }
  return result;
}

// The codes around 0 for which the factor is 0. If 0 is not one, no range lies within these.
CodeRange zeros_of(const Factor& factor, int bits) {
  const auto is_zero = [&](int code) {
    return factor.values[index_of_code(code & 255, bits)] == 0 &&
           (bits <= 8 || factor.values[index_of_code(256 + (code & 255), bits)] == 0);
  };
  CodeRange zeros{1, -1};
  while (zeros.least > -128 && is_zero(zeros.least - 1)) --zeros.least;
  while (zeros.most < 127 && is_zero(zeros.most + 1)) ++zeros.most;
  return zeros;
}

struct PreparedTerm : KernelTerm {
  uint32_t constant = 0;
  // Where either operand stays within its range here, the term adds nothing.
  CodeRange idle_terms{1, -1}, idle_panel{1, -1};

  PreparedTerm(const FactorTerm& term, int bits, bool swapped, bool saturates) : KernelTerm{} {
    const Factor& u = term.factors[swapped ? 1 : 0];
    Factor v = term.factors[swapped ? 0 : 1];
    if (v.alone == 0) idle_terms = zeros_of(u, bits);
    if (u.alone == 0) idle_panel = zeros_of(v, bits);
    const auto [u_least, u_most] = std::ranges::minmax(u.values);
    const auto [v_least, v_most] = std::ranges::minmax(v.values);
    const int lowest = std::min<int>(u_least, 0);
    scale = term.scale;
    if (u.fits_a_byte() && v.fits_a_byte()) {
      const int largest = (u_most - lowest) * std::max<int>(-v_least, v_most);
      run = scale == 0 || !saturates ? kLongestRun : INT16_MAX / std::max(2 * largest, 1);
    }
    const bool is_unsigned = run > 0;
    const int lowered = is_unsigned ? lowest : 0;
    v.alone += scale * lowered;
    constant = u.alone * lowered;
    of_terms = bytes_of(u, bits, lowered, is_unsigned);
    of_panel = bytes_of(v, bits, 0, false);
  }

  // Symmetric quantisation never gives the lowest operand, which may have terms to itself.
  bool is_idle(const Codes& terms, const Codes& panel) const {
    const auto is_within = [](CodeRange range, CodeRange idle) {
      return range.least >= idle.least && range.most <= idle.most;
    };
    return is_within(terms.range, idle_terms) || is_within(panel.range, idle_panel);
  }
};

constexpr ptrdiff_t kLibraryDepth = kMostFactorQuads * kQuad;
static_assert(kLibraryDepth <= ByteGemm::kMostDepth);

// The scratch holds both operands' bytes and their products.
constexpr TileLimits library_tile(int rows, int columns) {
  const size_t bytes = (rows + columns) * kLibraryDepth + sizeof(int32_t) * rows * columns;
  return {rows, columns, kMostFactorQuads, kStrip, kStrip, std::max(bytes, kFactorScratchBytes)};
}

class Factored final : public IntegerMethod {
 public:
  // A `library` needs factors in bytes, and leaves the kernel only the terms of scale 0.
  Factored(const TableFactors& factors, int bits, bool swapped, const FactorKernel& kernel,
           const ByteGemm* library, const TileLimits& tile)
      : IntegerMethod(library != nullptr ? "oneDNN factored integer" : kernel.name, tile),
        kernel_(kernel),
        library_(library),
        constant_(factors.constant) {
    for (const FactorTerm& term : factors.terms)
      terms_.emplace_back(term, bits, swapped,
                          library != nullptr ? library->saturates : kernel.saturates);
  }

  bool has_only_bytes() const {
    return std::ranges::all_of(terms_, [](const PreparedTerm& term) { return term.run > 0; });
  }

  TileCosts costs(const Codes& terms, const Codes& panel, int64_t /*rows*/) const override {
    TileCosts sum;
    for (const PreparedTerm& term : terms_) {
      if (term.is_idle(terms, panel)) continue;
      TileCosts own = kernel_.costs(term);
      if (term.scale == 0)
        own.per_product = own.per_output = 0;
      else if (library_ != nullptr)
        own = {own.per_row + kTransposingCost, own.per_column + kTransposingCost,
               library_->product_cost, 0.4, library_->call_cost};
      sum = {sum.per_row + own.per_row, sum.per_column + own.per_column,
             sum.per_product + own.per_product, sum.per_output + own.per_output,
             sum.per_call + own.per_call};
    }
    return sum;
  }

  void accumulate(const IntegerProduct& product) const override {
    uint32_t constant = constant_;
    for (const PreparedTerm& term : terms_) {
      if (term.is_idle(product.terms, product.panel)) continue;
      constant += term.constant;
      if (library_ != nullptr && term.scale != 0)
        accumulate_by_library(product, term);
      else
        kernel_.accumulate(product, term);
    }
    for (int row = 0; row < product.rows; ++row)
      product.row_sums[row] += constant * product.quads * kQuad;
  }

 private:
  static constexpr double kTransposingCost = 0.15;

  // In whole strips, since the library compiles code for each shape.
  void accumulate_by_library(const IntegerProduct& product, const KernelTerm& term) const {
    auto* terms = reinterpret_cast<uint8_t*>(product.scratch);
    uint8_t* panel = terms + limits.most_rows * kLibraryDepth;
    auto* products = reinterpret_cast<int32_t*>(panel + limits.most_columns * kLibraryDepth);
    map_lines_avx2(product.terms, product.rows, product.quads, term.of_terms.bytes[0], terms,
                   product.row_sums);
    map_lines_avx2(product.panel, product.columns, product.quads, term.of_panel.bytes[0], panel,
                   product.column_sums);
    library_->multiply(divide_up(product.rows, kStrip) * kStrip,
                       divide_up(product.columns, kStrip) * kStrip, product.quads * kQuad, terms,
                       reinterpret_cast<int8_t*>(panel), products);
    add_scaled_avx2(product, term.scale, products);
  }

  const FactorKernel& kernel_;
  const ByteGemm* library_;
  uint32_t constant_;
  std::vector<PreparedTerm> terms_;
};

}  // namespace

void add_factored(const CircuitView& table, const InstructionSet& instructions,
                  IntegerMethods& methods) {
  if (instructions.integers == nullptr) return;
  const std::optional<TableFactors> factors = factor_table(table);
  if (!factors) return;
  const TableFactors bytes = factors->in_bytes();
  const FactorKernel& kernel = *instructions.integers->factors;
  // A kernel that doesn't saturate has VNNI itself, and is then faster than the library's.
  const ByteGemm* library = instructions.byte_gemm != nullptr
                                ? instructions.byte_gemm
                                : exact_byte_gemm(instructions.vector_bits, !kernel.saturates);
  const TileLimits own_tile{kMostFactorRows,    256, kernel.most_quads, 1, kStrip,
                            kFactorScratchBytes};
  for (const bool swapped : {false, true}) {
    auto& list = methods[swapped ? 1 : 0];
    list.push_back(
        std::make_shared<Factored>(*factors, table.bits, swapped, kernel, nullptr, own_tile));
    if (bytes.terms.size() > factors->terms.size())
      list.push_back(
          std::make_shared<Factored>(bytes, table.bits, swapped, kernel, nullptr, own_tile));
    if (library == nullptr) continue;
    // With few rows, such as a convolution's filters, only a wide tile repays a call.
    for (const TileLimits& tile : {library_tile(kMostFactorRows, 256), library_tile(64, 1024)}) {
      auto method =
          std::make_shared<Factored>(bytes, table.bits, swapped, kFactorsAvx2, library, tile);
      if (method->has_only_bytes()) list.push_back(std::move(method));
    }
  }
}

}  // namespace approxnn::cpu
#else
void approxnn::cpu::add_factored(const CircuitView&, const InstructionSet&, IntegerMethods&) {}
#endif
