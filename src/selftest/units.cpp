// Multiply-accumulate units: named ones on every kind of value and shape, then random ones.
#include <array>

#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/rules/accumulators.hpp"
#include "core/tensor.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

using rules::FloatFormat;
using rules::Rounding;

class Picker {
 public:
  explicit Picker(uint64_t seed) : state_(rules::RandomStream{seed, 2}.below(0, ~0ULL)) {}
  uint32_t word() { return (state_ = state_ * 6364136223846793005 + 1) >> 32; }
  int from(int least, int most) {
    return least + static_cast<int>(uint64_t{word()} * (most - least + 1) >> 32);
  }
  bool one_in(int count) { return from(1, count) == 1; }
  template <class T, size_t Count>
  T of(const T (&choices)[Count]) {
    return choices[from(0, Count - 1)];
  }

 private:
  uint64_t state_;
};

FloatFormat format_of(int exponent_bits, int fraction_bits) {
  const int bias = (1 << (exponent_bits - 1)) - 1;
  return {fraction_bits, 1 - bias, std::ldexp(2 - std::ldexp(1.0F, -fraction_bits), bias),
          exponent_bits + fraction_bits < 8};
}

// The operands' exponents. Together they reach both sides of each quick kernel's conditions.
struct Spread {
  const char* name;
  int lowest, highest;
  enum : uint8_t { plain, with_specials, largest_fractions } kind = plain;
};

constexpr Spread kSpreads[] = {{"ordinary", -4, 2},
                               {"one binade", 0, 0},
                               {"small", -14, -6},
                               {"large", 3, 8},
                               {"far apart", -36, 4},
                               {"growing", 1, 1, Spread::largest_fractions},
                               {"last bits near underflow", -54, -46},
                               {"near underflow", -65, -61},
                               {"near 2^100", 42, 50},
                               {"near overflow", 61, 64},
                               {"any exponent", -127, 127},
                               {"infinities and NaNs", -4, 2, Spread::with_specials}};

struct UnitCase {
  std::string name;
  Summation summation;
  CircuitKind kind = CircuitKind::exact;
  int bits = 0;
  bool has_adder_table = false;
  int entry_bits = 16;  // of an integer table
  int64_t m = 14, n = 19, k = 70, batch = 0;
  Spread spread = kSpreads[0];
  bool starts_from_output = false, constant_second = false;
};

float random_float(Picker& pick, const Spread& spread, int fraction_bits) {
  const uint32_t kept = ~0U << (23 - fraction_bits) & rules::kFractionBits;
  const uint32_t exponent = (127U + pick.from(spread.lowest, spread.highest)) << 23;
  if (spread.kind == Spread::largest_fractions) return rules::float_of(exponent | kept);
  if (spread.kind == Spread::with_specials && pick.one_in(150))
    return pick.of({INFINITY, -INFINITY, NAN, rules::float_of(~0U), 0x1.FFFFFEp127F});
  const uint32_t bits = exponent | (pick.word() & (kept | rules::kSignBit));
  return rules::float_of(pick.one_in(4) ? bits & rules::kSignBit : bits);
}

// Matrices in a random layout within a larger buffer, which shows any stray read or write.
struct Strided {
  std::vector<float> buffer;
  View view;

  template <class Make>
  Strided(Picker& pick, int64_t batch, int64_t rows, int64_t columns, DType type, const Make& make)
      : view{nullptr, type, batch > 0 ? Shape{batch, rows, columns} : Shape{rows, columns}} {
    const int64_t gap = pick.one_in(5) ? 2 : 1, size = gap * (rows + 1) * (columns + 1);
    const bool by_rows = pick.one_in(2);
    const int64_t down = gap * (by_rows ? columns + 1 : 1), across = gap * (by_rows ? 1 : rows + 1);
    view.strides = batch > 0 ? std::array<int64_t, kMaxRank>{size, down, across}
                             : std::array<int64_t, kMaxRank>{down, across};
    const size_t words = size_of(type) / sizeof(float);
    buffer.assign(matrix_count(view) * size * words, NAN);
    for (int64_t matrix = 0; matrix < matrix_count(view); ++matrix)
      for (int64_t i = 0; i < rows * columns; ++i) {
        const auto value = make();
        std::memcpy(&buffer[(matrix * size + i / columns * down + i % columns * across) * words],
                    &value, size_of(type));
      }
  }

  // The whole buffer on the device, and the matrices within it.
  std::pair<Tensor, View> on(Backend& backend) const {
    const Tensor whole = Tensor::from_host(backend, buffer.data(), {std::ssize(buffer)});
    View there = view;
    there.data = whole.data();
    return {whole, there};
  }
};

// Random entries are asymmetric, and so expose swapped operands.
std::vector<int32_t> random_table(Picker& pick, const UnitCase& c) {
  using enum CircuitKind;
  const bool has_table =
      c.kind == mantissa_table || c.kind == word_table || c.kind == integer_table;
  std::vector<int32_t> entries(has_table ? 1 << 2 * c.bits : 0);
  const Spread products{"", std::max(2 * c.spread.lowest, -127),
                        std::min(2 * c.spread.highest, 127), c.spread.kind};
  const int offset = c.summation.least < 0 && !pick.one_in(4) ? 1 << (c.entry_bits - 1) : 0;
  for (int32_t& entry : entries)
    entry = c.kind == word_table      ? rules::bits_of(random_float(pick, products, 7))
            : c.kind == integer_table ? pick.from(0, (1 << c.entry_bits) - 1) - offset
                                      : pick.from(0, (2 << c.bits) - 1);
  return entries;
}

CaseResult check_unit(Backend& backend, Backend& reference, const UnitCase& c, uint64_t seed) {
  Picker pick(~seed);
  Summation unit = c.summation;
  const std::vector<int32_t> entries = random_table(pick, c);
  std::vector<int32_t> adder(c.has_adder_table ? 1 << 2 * unit.adder_bits : 0);
  for (int32_t& entry : adder) entry = pick.from(0, (2 << unit.adder_bits) - 1);
  unit.adder = c.has_adder_table ? adder.data() : nullptr;

  const bool is_integer = c.kind == CircuitKind::integer_table;
  const auto operand = [&](int side) {
    if (!is_integer && c.kind != CircuitKind::word_table)
      return random_float(pick, c.spread, unit.operands[side].fraction_bits);
    if (c.spread.kind == Spread::with_specials && !is_integer && pick.one_in(150)) return NAN;
    return static_cast<float>(pick.one_in(4) ? 0 : pick.from(is_integer ? -256 : 0, 255));
  };
  const auto start = [&]() -> int64_t {  // whose lowest bytes are the element
    if (is_integer) return pick.one_in(2) ? unit.most - pick.from(0, 1) : unit.least / 2;
    return rules::bits_of(random_float(pick, c.spread, 23) * random_float(pick, c.spread, 23));
  };
  const DType type = !is_integer          ? DType::float32
                     : unit.needs_int64() ? DType::int64
                                          : DType::int32;
  const Strided a(pick, c.batch, c.m, c.k, DType::float32, [&] { return operand(0); });
  const Strided b(pick, pick.one_in(2) ? c.batch : 0, c.k, c.n, DType::float32,
                  [&] { return operand(1); });
  const Strided out(pick, c.batch, c.m, c.n, type, start);
  const SumCall call{c.starts_from_output,
                     {seed << 31 | 1, pick.word(), pick.word()},
                     {seed, pick.word(), pick.word()}};

  const auto result_on = [&](Backend& device) {
    auto circuit = device.prepare({c.kind, c.bits, entries.data(), nullptr, &unit});
    const auto first = a.on(device), second = b.on(device), sums = out.on(device);
    // What a device keeps from two calls with one row must serve the last.
    if (const auto keeping = c.constant_second ? circuit->with_constant_second() : nullptr) {
      const auto spare = out.on(device);
      const int axis = first.second.shape.rank() - 2;
      circuit = keeping;
      for (int repeat = 0; repeat < 2; ++repeat)
        circuit->multiply(sliced(first.second, axis, c.m - 1, 1), second.second,
                          sliced(spare.second, axis, 0, 1));
    }
    circuit->accumulate(first.second, second.second, sums.second, call);
    if (!is_integer) return sums.first.to_host();
    const std::vector<uint16_t> halves = sums.first.to_host<uint16_t>();
    return std::vector<float>(halves.begin(), halves.end());
  };
  return {fmt::format("unit {}, {}x{}x{}, {}", c.name, c.m, c.n, c.k, c.spread.name),
          first_difference(result_on(backend), result_on(reference))};
}

std::vector<UnitCase> named_units() {
  const FloatFormat fp32, fp16 = format_of(5, 10), bf16 = format_of(8, 7), e4m3 = format_of(4, 3);
  const auto core = [](const FloatFormat& format, int block, int kept, int result) {
    return Summation{
        .operands = {format, format}, .block = block, .kept_bits = kept, .result_bits = result};
  };
  return {
      {"fp32", {}},
      {"bf16", {{bf16, bf16}}},
      {"fp32 into fp16", {.format = fp16}},
      {"fp16 into bf16", {.operands = {fp16, fp16}, .format = bf16}},
      {"chunks", {.operands = {e4m3, e4m3}, .format = format_of(6, 9), .total = fp16, .chunk = 16}},
      {"e4m3 into e5m0", {.operands = {e4m3, e4m3}, .format = format_of(5, 0)}},
      {"e4m3 into e4m3", {.operands = {e4m3, e4m3}, .format = e4m3}},
      {"toward zero",
       {.operands = {bf16, bf16}, .format = fp16, .rounding = Rounding::toward_zero}},
      {"stochastic", {{fp32, bf16}, true, bf16, fp16, fp16, Rounding::stochastic, 24}},
      {"A100 bf16", core(bf16, 8, 24, 23)},
      {"H100 fp16", core(fp16, 16, 25, 23)},
      {"H100 e4m3", core(e4m3, 32, 13, 13)},
      {"of a mantissa table", {.format = fp16}, CircuitKind::mantissa_table, 5},
      {"e4m3 through mitchell:7", {{e4m3, e4m3}}, CircuitKind::mitchell_formula, 7},
      {"H100 e4m3 of a mantissa table", core(e4m3, 32, 13, 13), CircuitKind::mantissa_table, 3},
      {"of a word table", {.format = fp16}, CircuitKind::word_table, 5},
      {"of 18 bits", {.least = -(1 << 17), .most = (1 << 17) - 1}, CircuitKind::integer_table, 6},
      {"with loa:5", {.adder_bits = 5}, CircuitKind::integer_table, 4}};
}

void randomize_floats(Picker& pick, UnitCase& c) {
  using enum CircuitKind;
  Summation& unit = c.summation;
  const auto any_format = [&] {
    return pick.one_in(4) ? FloatFormat{} : format_of(pick.from(2, 8), pick.from(0, 23));
  };
  c.kind = pick.one_in(2) ? exact
                          : pick.of({mantissa_table, trunc_formula, mitchell_formula, word_table});
  c.bits =
      c.kind == trunc_formula || c.kind == mitchell_formula ? pick.from(1, 23) : pick.from(1, 6);
  for (FloatFormat& format : unit.operands)
    format = format_of(pick.from(2, 8), pick.of({0, 1, 3, 7, 10, 11, 12, 23}));
  unit.rounds_product = pick.one_in(6);
  unit.product = any_format(), unit.format = any_format(), unit.total = any_format();
  if (pick.one_in(2)) unit.rounding = pick.of({Rounding::toward_zero, Rounding::stochastic});
  if (pick.one_in(3)) unit.chunk = pick.of({1, 3, 16, 50, 64, 270});
  if (!pick.one_in(4)) return;
  unit.block = pick.of({1, 4, 7, 16, 32, kLongestBlock});
  unit.kept_bits = pick.from(1, pick.one_in(4) ? kMostKeptBits : 29);
  unit.result_bits = pick.from(1, 23);
}

void randomize_integers(Picker& pick, UnitCase& c) {
  Summation& unit = c.summation;
  c.kind = CircuitKind::integer_table;
  c.bits = pick.from(1, pick.one_in(8) ? kMaxOperandBits : 6);
  c.entry_bits = pick.of({4, 16, 18, 26});
  const int bits = pick.one_in(2) ? pick.from(2, 24) : pick.of({30, 31, 32, 33, 48, 62});
  unit.least = pick.one_in(3) ? 0 : -(int64_t{1} << (bits - 1));
  unit.most = unit.least + (int64_t{1} << bits) - 1;
  unit.wraps = pick.one_in(2);
  c.has_adder_table = pick.one_in(3);
  if (c.has_adder_table || pick.one_in(2))
    unit.adder_bits = pick.from(1, std::min(bits, c.has_adder_table ? 6 : 40));
}

UnitCase random_unit(uint64_t seed) {
  Picker pick(seed);
  UnitCase c{fmt::format("from seed {}", seed)};
  pick.one_in(4) ? randomize_integers(pick, c) : randomize_floats(pick, c);
  c.m = pick.from(1, 2 << pick.from(0, 5)), c.n = pick.from(1, 2 << pick.from(0, 5));
  c.k = pick.from(0,
                  pick.one_in(4) ? 8 : static_cast<int>(std::min<int64_t>(600, 16000 / c.m / c.n)));
  c.batch = pick.one_in(4) ? 2 : 0;
  c.spread = pick.one_in(4) ? kSpreads[0] : pick.of(kSpreads);
  c.starts_from_output = pick.one_in(3), c.constant_second = pick.one_in(4);
  return c;
}

}  // namespace

std::vector<CaseResult> compare_units_with_reference(Backend& backend, int random_cases) {
  const std::unique_ptr<Backend> reference = make_reference_backend();
  std::vector<CaseResult> results;
  const auto check = [&](const UnitCase& c) {
    results.push_back(check_unit(backend, *reference, c, results.size()));
  };
  for (const UnitCase& named : named_units()) {
    UnitCase c = named;
    for (const Spread& spread : kSpreads) {
      // A short sum keeps a wrong product from drowning in an infinity.
      c.spread = spread, c.k = spread.highest > 60 ? 3 : 37;
      c.starts_from_output = !c.starts_from_output;
      check(c);
    }
    // Past the edges of tiles and of packed steps, and enough for several threads.
    c = named;
    for (const auto [m, n, k] : {std::array{1, 530, 9}, {290, 33, 2}, {3, 15, 300}, {40, 40, 40}}) {
      c.m = m, c.n = n, c.k = k, c.constant_second = m < 4;
      check(c);
    }
  }
  for (int seed = 0; seed < random_cases; ++seed) check(random_unit(seed));
  return results;
}

}  // namespace approxnn
