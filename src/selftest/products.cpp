#include <algorithm>
#include <array>

#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/product.hpp"
#include "core/rules/product.hpp"
#include "selftest/integer_tables.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

// Biased exponents for each operand. Together they reach every branch of a kernel's guard.
struct Values {
  const char* name;
  std::array<int, 2> first, second;
  bool with_specials = false;
};

constexpr Values kOrdinary{"ordinary", {120, 130}, {120, 130}};
constexpr Values kAwkward[] = {
    {"sums near underflow", {64, 65}, {64, 65}},
    {"products just underflowing", {63, 65}, {64, 65}},
    {"products underflowing", {1, 30}, {90, 130}},
    {"products just overflowing", {189, 190}, {190, 191}},
    {"sums near overflow", {188, 190}, {188, 190}},
    {"huge first", {250, 254}, {0, 8}},
    {"huge second", {0, 8}, {250, 254}},
    {"any exponent", {0, 254}, {0, 254}},
    {"infinities and NaNs", {120, 130}, {120, 130}, true},
};

enum class Layout : uint8_t { rows, columns, gaps };

// Integer operands are `count` numbers from `lowest` on, with `common` in the place of zeros.
struct Operands {
  int lowest = -256, count = 512, common = 0;
};

struct Case {
  int64_t m, n, k;
  Values values = kOrdinary;
  std::array<Layout, 3> layouts{};  // first, second, out
  int64_t batch = 0;                // 0 for plain matrices; `second` is always shared
  // Which operand is mostly zeros. Kernels skip one operand's zeros, so this steers their roles.
  bool sparse_second = false;
  bool constant_second = false;
  bool is_dense = false;  // neither operand is mostly zeros
  Operands operands{};
};

// A matrix within a larger buffer, whose other elements show any stray read or write.
struct Matrix {
  static constexpr int64_t kMargin = 19;
  std::vector<float> buffer;
  View view;

  Matrix(const Shape& shape, Layout layout, float filler) : view{nullptr, DType::float32, shape} {
    const int rank = shape.rank();
    const int64_t rows = shape[-2], columns = shape[-1];
    view.strides[rank - 1] = layout == Layout::rows ? 1 : layout == Layout::gaps ? 2 : rows + 1;
    view.strides[rank - 2] = layout == Layout::columns ? 1 : (columns + 1) * view.stride(-1);
    const int64_t matrix_size = 2 * (rows + 1) * (columns + 1);
    if (rank == 3) view.strides[0] = matrix_size;
    buffer.assign(matrix_count(view) * matrix_size + 2 * kMargin, filler);
  }

  void randomize(uint64_t seed, std::array<int, 2> exponents, int zeros_in_32, bool with_specials) {
    constexpr uint32_t kSpecials[] = {0x7F800000, 0xFF800000, 0x7FC00000, 0x7F800001, 0x7F7FFFFF};
    View here = view;
    here.data = buffer.data() + kMargin;
    const int64_t rows = view.shape[-2], columns = view.shape[-1];
    for (int64_t i = 0; i < view.shape.size(); ++i) {
      const rules::PhiloxBlock draw = rules::RandomStream{seed, 0}.block(i);
      const uint32_t exponent = exponents[0] + draw.w1 % (exponents[1] - exponents[0] + 1);
      uint32_t bits = draw.w0 & ~rules::kExponentBits;  // a subnormal, which counts as zero
      if (static_cast<int>(draw.w2 % 32) >= zeros_in_32)
        bits |= exponent << 23;
      else if (draw.w3 % 2 == 0)
        bits &= rules::kSignBit;
      if (with_specials && draw.w3 % 199 == 0) bits = kSpecials[draw.w1 % std::size(kSpecials)];
      element(matrix_at(here, i / (rows * columns)), i / columns % rows, i % columns) =
          rules::float_of(bits);
    }
  }

  // The whole buffer on the device, and the matrix within it.
  std::array<Tensor, 2> on(Backend& backend) const {
    const Tensor whole =
        Tensor::from_host(backend, buffer.data(), {static_cast<int64_t>(buffer.size())});
    View there = view;
    there.data = whole.data() + kMargin;
    return {whole, whole.viewed_as(there)};
  }
};

// A float holds half of an int32 exactly.
std::vector<float> in_halves(const std::vector<uint16_t>& halves) {
  return {halves.begin(), halves.end()};
}

class ProductCheck {
 public:
  ProductCheck(Backend& backend, std::vector<CaseResult>& results)
      : backend_(backend), results_(results) {}

  // The built-in tables are symmetric, so only a random one exposes swapped operands.
  void use(CircuitKind kind, int bits) {
    std::vector<int32_t> entries(kind == CircuitKind::mantissa_table ? 1 << 2 * bits : 0);
    for (size_t i = 0; i < entries.size(); ++i)
      entries[i] = static_cast<int32_t>((i + 1) * (i + 3) * 0x9E3779B97F4A7C15 >> (63 - bits));
    const char* formula = kind == CircuitKind::trunc_formula ? "trunc" : "mitchell";
    prepare({kind, bits, entries.data()},
            fmt::format("{}-bit {}", bits, entries.empty() ? formula : "table"));
  }

  // A device may recognise a formula's table, and must notice even one entry that differs.
  template <class Formula>
  void use_table_of(const char* name, int bits, bool altered) {
    std::vector<int32_t> entries(1 << 2 * bits);
    for (size_t i = 0; i < entries.size(); ++i)
      entries[i] = static_cast<int32_t>(Formula{bits}(i >> bits, i % (1 << bits)));
    entries.back() ^= altered ? 1 : 0;
    prepare({CircuitKind::mantissa_table, bits, entries.data()},
            fmt::format("{}-bit {}table of {}", bits, altered ? "altered " : "", name));
  }

  void use(const IntegerTestTable& table) {
    prepare({CircuitKind::integer_table, table.bits, table.entries.data()}, table.name);
  }

  void check(const Case& c) {
    const auto shape = [&](int64_t rows, int64_t columns) {
      return c.batch > 0 ? Shape{c.batch, rows, columns} : Shape{rows, columns};
    };
    Matrix a(shape(c.m, c.k), c.layouts[0], NAN), b({c.k, c.n}, c.layouts[1], NAN);
    Matrix out(shape(c.m, c.n), c.layouts[2], -7.25F);
    out.view.type = product_.sum_type();
    const bool is_integer = out.view.type == DType::int32;
    const int first_zeros = c.is_dense ? 1 : c.sparse_second ? 4 : 20;
    const int second_zeros = c.is_dense ? 1 : 24 - first_zeros;
    a.randomize(2 * results_.size(), c.values.first, first_zeros, c.values.with_specials);
    b.randomize(2 * results_.size() + 1, c.values.second, second_zeros, c.values.with_specials);
    Matrix spare = a;
    if (c.constant_second) spare.randomize(~results_.size(), kOrdinary.first, first_zeros, false);
    if (is_integer)
      for (Matrix* operand : {&a, &b, &spare})
        for (float& value : operand->buffer) {
          const auto [lowest, count, common] = c.operands;
          const int whole = lowest + static_cast<int>(rules::bits_of(value) % count);
          value = static_cast<float>(std::abs(value) < 0x1p-126F ? common : whole);
        }
    const auto result_on = [&](Backend& device, const Product& product) {
      const auto [whole, matrix] = out.on(device);
      const Tensor second = b.on(device)[1];
      const Product used = c.constant_second ? product.with_constant_second() : product;
      // What a device keeps from these two calls must serve the last, with another first operand.
      for (int call = 0; c.constant_second && &device == &backend_ && call < 2; ++call)
        used.into(matrix, spare.on(device)[1], second);
      used.into(matrix, a.on(device)[1], second);
      return is_integer ? in_halves(whole.to_host<uint16_t>()) : whole.to_host();
    };
    const std::vector<float> found = result_on(backend_, product_);
    const std::vector<float> expected = result_on(*reference_, expected_product_);

    // In any order, a float sum of k products is within k * 2^-24 of the sum of their magnitudes.
    std::vector<float> tolerances;
    if (!product_.has_fixed_order()) {
      for (Matrix* operand : {&a, &b})
        for (float& value : operand->buffer) value = std::abs(value);
      tolerances = result_on(*reference_, expected_product_);
      for (float& bound : tolerances) bound = bound * 0x1p-23F * (c.k + 1) + 0x1p-126F;
    }
    results_.push_back({fmt::format("{}, {}x{}x{}, {}", name_, c.m, c.n, c.k, c.values.name),
                        first_difference(found, expected, tolerances)});
  }

  void check_shapes() {
    for (const auto [m, n, k] : {std::array{1, 1, 1},
                                 {0, 3, 2},
                                 {3, 2, 0},
                                 {1, 321, 5},
                                 {130, 10, 17},
                                 {7, 64, 32},
                                 {33, 129, 131},
                                 {16, 200, 16},
                                 {70, 255, 3},
                                 {1030, 17, 2},
                                 {2, 1300, 9}})
      for (const bool sparse_second : {false, true})
        check({.m = m, .n = n, .k = k, .sparse_second = sparse_second});
    using enum Layout;
    for (const Layout first : {rows, columns, gaps})
      for (const Layout second : {rows, columns, gaps})
        for (const Layout out : {rows, columns, gaps})
          check({.m = 21,
                 .n = 43,
                 .k = 35,
                 .layouts = {first, second, out},
                 .sparse_second = first == second});
    check({.m = 9, .n = 20, .k = 13, .batch = 3});
    // A device may keep the second operand packed, in either role.
    check({.m = 3, .n = 630, .k = 95, .constant_second = true});
    check({.m = 330, .n = 21, .k = 95, .sparse_second = true, .constant_second = true});
  }

  void check_values() {
    for (const bool sparse_second : {false, true}) {
      const int64_t m = sparse_second ? 70 : 19, n = sparse_second ? 19 : 70;
      check({.m = m, .n = n, .k = 70, .sparse_second = sparse_second});
      // Long sums cross blocks; short ones keep a wrong product from drowning in an infinity.
      for (const Values& values : kAwkward)
        check({.m = m,
               .n = n,
               .k = values.with_specials || sparse_second ? 37 : 3,
               .values = values,
               .sparse_second = sparse_second});
    }
  }

  // Large enough for every kernel to repay its packing, with either operand as the terms. A kernel
  // may skip the commonest operand, and may leave out what the operands' range never needs.
  void check_integers() {
    using enum Layout;
    check({.m = 300, .n = 29, .k = 19, .batch = 2});
    check({.m = 13, .n = 310, .k = 67, .sparse_second = true, .operands = {-127, 255}});
    check({.m = 150, .n = 50, .k = 22, .layouts = {columns}, .operands = {-9, 30, 3}});
    check({.m = 1, .n = 40, .k = 530, .constant_second = true, .operands = {-127, 255, 5}});
  }

  // Sums that are as large as the table allows, over more than one block of depth.
  void check_extremes() {
    for (const int common : {127, -128})
      check({.m = 5, .n = 17, .k = 590, .operands = {127, 2, common}});
  }

  // Combinations that the lists above leave out. Every choice follows from the seed.
  void check_at_random(uint64_t seed) {
    auto pick = [random = rules::RandomStream{seed, 1}, i = 0](int count) mutable {
      return static_cast<int>(random.below(i++, count));
    };
    if (const int kind = pick(8); kind < 5)
      use(CircuitKind::mantissa_table, 1 + pick(9));
    else if (kind < 7)
      use(kind == 5 ? CircuitKind::trunc_formula : CircuitKind::mitchell_formula, 12 + pick(12));
    else
      use(scattered_table(1 + pick(8), -128, 9, seed % 2 == 0));
    const auto extent = [&] { return 1 + pick(2 << pick(8)); };
    const auto layout = [&] { return static_cast<Layout>(pick(3)); };
    check({extent(),
           extent(),
           extent(),
           pick(2) == 0 ? kOrdinary : kAwkward[pick(std::size(kAwkward))],
           {layout(), layout(), layout()},
           pick(3),
           pick(2) == 0});
  }

 private:
  void prepare(const CircuitView& circuit, std::string name) {
    product_ = Product(backend_, circuit);
    expected_product_ = Product(*reference_, circuit);
    name_ = std::move(name);
  }

  Backend& backend_;
  std::vector<CaseResult>& results_;
  std::unique_ptr<Backend> reference_ = make_reference_backend();
  Product product_{backend_}, expected_product_{*reference_};
  std::string name_ = "exact";
};

void check_integer_tables(ProductCheck& check) {
  const std::vector<IntegerTestTable> looked_up = tables_to_look_up(),
                                      factored = tables_to_factor();
  for (const IntegerTestTable& table : looked_up) check.use(table), check.check_integers();
  for (const IntegerTestTable& table : factored)
    check.use(table), check.check_integers(), check.check_extremes();
  for (const IntegerTestTable& table : {looked_up[0], factored[1]})
    check.use(table), check.check_shapes();
}

}  // namespace

std::vector<CaseResult> compare_integer_products_with_reference(Backend& backend) {
  std::vector<CaseResult> results;
  ProductCheck check(backend, results);
  check_integer_tables(check);
  return results;
}

std::vector<CaseResult> compare_products_with_reference(Backend& backend) {
  std::vector<CaseResult> results;
  ProductCheck check(backend, results);
  check.check_shapes();
  for (int bits = 1; bits <= kMaxTableBits; ++bits) {
    check.use(CircuitKind::mantissa_table, bits);
    check.check_values();
    if (bits == 5 || bits == 7 || bits == 9) check.check_shapes();
    if (bits > 7) continue;
    // Large enough to repay a kernel that looks up while packing.
    check.check({.m = 400, .n = 125, .k = 3});
    check.check({.m = 125, .n = 400, .k = 3, .values = kAwkward[1], .sparse_second = true});
    // Few filters, a single sample, many rows and dense operands each have a kernel.
    for (const Values& values : {kOrdinary, kAwkward[1], kAwkward[3]}) {
      check.check({.m = 405, .n = 13, .k = 23, .values = values, .layouts = {Layout::columns}});
      check.check({.m = 1, .n = 90, .k = 70, .values = values});
      if (bits < 7) continue;
      check.check({.m = 600, .n = 61, .k = 17, .values = values, .batch = 3});
      check.check({.m = 130, .n = 250, .k = 27, .values = values, .is_dense = true});
    }
  }
  for (const int bits : {2, 7, kMaxTableBits}) {
    check.use_table_of<rules::TruncCircuit>("trunc", bits, false);
    check.check_values();
    check.use_table_of<rules::MitchellCircuit>("mitchell", bits, false);
    check.check_values();
  }
  check.use_table_of<rules::TruncCircuit>("trunc", 2, true);
  check.check({.m = 9, .n = 20, .k = 13});
  check.use_table_of<rules::MitchellCircuit>("mitchell", 2, true);
  check.check({.m = 9, .n = 20, .k = 13});
  for (const CircuitKind kind : {CircuitKind::trunc_formula, CircuitKind::mitchell_formula})
    for (const int bits : {12, kMaxFormulaBits}) {
      check.use(kind, bits);
      check.check_values();
      if (bits == kMaxFormulaBits) check.check_shapes();
    }
  check_integer_tables(check);
  for (uint64_t seed = 0; seed < 100; ++seed) check.check_at_random(seed);
  return results;
}

}  // namespace approxnn
