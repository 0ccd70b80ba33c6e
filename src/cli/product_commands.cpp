#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <chrono>

#include "api/matrices.hpp"
#include "approx/multiplier.hpp"
#include "backends/cpu/exact/library.hpp"
#include "cli/commands.hpp"
#include "cli/compute_options.hpp"
#include "cli/output.hpp"
#include "cli/output_file.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/random.hpp"
#include "io/npy.hpp"

namespace approxnn::cli {
namespace {

struct ProductOptions : ComputeOptions {
  std::string multiplier, first, second, out, shape;
  std::optional<std::string> start;
  double zeros = 0;
  int seed = 1;
};

api::Matrix read_matrix(const std::string& path, const Multiplier& multiplier) {
  Array array = read_npy(path);
  const bool is_float = is_floating(array.type);
  if (is_float && multiplier.takes_integers())
    reject("{}: holds {}, but {} is an integer table; save whole numbers with .astype('int32')",
           path, to_string(array.type), multiplier.name());
  if (!is_float && !multiplier.takes_integers() && !multiplier.is_exact())
    reject("{}: holds {}, but {} multiplies floats; save it with .astype('float32')", path,
           to_string(array.type), multiplier.name());
  return {path, is_float ? to_float32(std::move(array)) : std::move(array)};
}

int matmul(const ProductOptions& options) {
  // A name without an ending may be a stream, such as /dev/stdout.
  if (const std::string extension = extension_of(options.out);
      !extension.empty() && extension != ".npy")
    reject("--out: found {}; give a name that ends in .npy", in_quotes(options.out));
  require_out_is_none_of(
      options.out, {options.first, options.second, options.multiplier, options.start.value_or("")},
      "an input");
  const Multiplier multiplier = Multiplier::load(options.multiplier, {}, log_warning);
  const api::Matrix first = read_matrix(options.first, multiplier);
  const api::Matrix second = read_matrix(options.second, multiplier);
  const Array &a = first.array, &b = second.array;
  if (is_floating(a.type) != is_floating(b.type))
    reject("{} holds {} and {} holds {}; save both as floats or both as integers", first.name,
           is_floating(a.type) ? "floats" : "integers", second.name,
           is_floating(b.type) ? "floats" : "integers");
  api::SumOptions sums{.seed = static_cast<uint64_t>(options.seed)};
  if (options.start) sums.start = read_matrix(*options.start, multiplier);
  require_writable(options.out);

  api::Engine engine(options.open());
  const auto [result, kernel] = api::multiply(engine, first, second, multiplier, sums);
  write_npy(options.out, result);
  print_result(options.json,
               {{"out", options.out},
                {"shape", result.shape},
                {"device", engine.backend().name()},
                {"kernel", kernel},
                {"multiplier", multiplier.name()}},
               fmt::format("wrote {}: {} through {} on {}", options.out, to_string(result.shape),
                           multiplier.name(), engine.backend().name()));
  return kDone;
}

std::array<int64_t, 3> parse_shape(const std::string& text) {
  std::array<int64_t, 3> extents{};
  const std::string terminated = lower_case(text) + "x";
  const char *next = terminated.data(), *end = next + terminated.size();
  bool is_valid = true;
  for (int64_t& extent : extents) {
    next = std::from_chars(next, end, extent).ptr;
    is_valid = is_valid && extent > 0 && next != end && *next == 'x';
    if (is_valid) ++next;
  }
  if (!is_valid || next != end)
    reject("--shape: found {}; give three positive sizes as MxNxK, such as 128x300x784",
           in_quotes(text));
  return extents;
}

// Normal numbers, or for an integer table any of its operands.
Tensor random_matrix(Backend& backend, const Shape& shape, const Multiplier& multiplier,
                     Operand side, double zeros) {
  require_size_within_limit("--shape: an operand", shape);
  Tensor matrix(backend, shape);
  const primitive::Grid cells = primitive::flat(matrix.size());
  const auto stream = static_cast<uint64_t>(side);
  if (multiplier.takes_integers()) {
    const TableFormat format = multiplier.format();
    const int lowest = side == Operand::first ? format.first_at(0) : format.second_at(0);
    const int count = side == Operand::first ? format.rows() : format.columns();
    const rules::RandomStream random{1, stream};
    std::vector<float> operands(matrix.size());
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = static_cast<float>(lowest + static_cast<int>(random.below(i, count)));
    backend.upload(matrix.data(), operands.data(), matrix.bytes());
  } else {
    backend.run(primitive::NormalFill{cells, {1, stream}, false, 0, 1, matrix.data()});
  }
  backend.run(primitive::Dropout{
      cells, {2, stream}, 0, static_cast<float>(zeros), 1, matrix.data(), matrix.data()});
  return matrix;
}

int bench(const ProductOptions& options) {
  const auto [m, n, k] = parse_shape(options.shape);
  if (!(options.zeros >= 0 && options.zeros <= 1))
    reject("--zeros: found {}; give a share from 0 to 1", options.zeros);
  require_size_within_limit("--shape: the product", {m, n});
  const Multiplier multiplier = Multiplier::load(options.multiplier, {}, log_warning);
  const std::unique_ptr<Backend> backend = options.open();
  if (backend->name() == "cpu:avx2") cpu::hold_exact_library_to_avx2();

  const Tensor a = random_matrix(*backend, {m, k}, multiplier, Operand::first, options.zeros);
  const Tensor b = random_matrix(*backend, {k, n}, multiplier, Operand::second, 0);
  const std::array<Product, 2> products = {multiplier.on(*backend), Product(*backend)};
  const std::array<Tensor, 2> outs = {Tensor(*backend, {m, n}, products[0].sum_type()),
                                      Tensor(*backend, {m, n})};
  // A unit of floats is timed with the rounding of its operands.
  std::optional<Arithmetic> unit;
  if (multiplier.is_float_unit()) unit = arithmetic_of(*backend, multiplier);
  const auto multiply = [&](size_t i) {
    if (i > 0 || !unit) return products[i].into(outs[i], a, b);
    const auto [first, second] =
        encode_pair(*unit, a, transposed(b), random_stream(1, Purpose::rounding));
    unit->multiply(outs[0], first, second);
  };
  multiply(0), multiply(1);
  using Clock = std::chrono::steady_clock;
  std::array<double, 2> best = {INFINITY, INFINITY};
  // Alternating, so that whatever else the machine does falls on both alike.
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  for (int round = 0; round < 3 || Clock::now() < deadline; ++round)
    for (size_t i = 0; i < products.size(); ++i) {
      backend->synchronize();
      const auto start = Clock::now();
      multiply(i);
      backend->synchronize();
      best[i] = std::min(best[i], std::chrono::duration<double>(Clock::now() - start).count());
    }

  const double giga_products = 1e-9 * m * n * k;
  const auto row = [&](const std::string& name, size_t i) -> std::vector<std::string> {
    return {name, products[i].kernel(), fmt::format("{:.3f} ms", 1e3 * best[i]),
            fmt::format("{:.1f} G products/s", giga_products / best[i])};
  };
  print_result(
      options.json,
      {{"seconds", best[0]},
       {"exact_seconds", best[1]},
       {"device", backend->name()},
       {"kernel", products[0].kernel()},
       {"exact_kernel", products[1].kernel()}},
      fmt::format("{}\ntime ratio {:.2f}", aligned({row(multiplier.name(), 0), row("exact", 1)}),
                  best[0] / best[1]));
  return kDone;
}

}  // namespace

void add_product_commands(const Command& approxnn) {
  constexpr const char* kMultiplierHelp =
      "exact, a built-in such as mbm:7, a table file, or a unit";
  const auto options = std::make_shared<ProductOptions>();
  const Command product =
      approxnn.subcommand("matmul", "Multiply two matrices through a multiplier",
                          "approxnn matmul a.npy b.npy --multiplier mbm:7 --out c.npy");
  product.required("A", options->first, "The first operands: an [m, k] .npy file");
  product.required("B", options->second, "The second operands: a [k, n] .npy file");
  product.required("--multiplier", options->multiplier, kMultiplierHelp);
  product.required("--out", options->out, "The .npy file to write");
  product.option("--start", options->start, "What the sums start from: an [m, n] .npy file");
  product.option("--seed", options->seed, "For stochastic rounding (default 1)");
  options->declare_compute_flags(product);
  product.action([options] { return matmul(*options); });

  const Command timing =
      approxnn.subcommand("bench", "Time a table product beside the exact one",
                          "approxnn bench --shape 128x300x784 --zeros 0.5 --multiplier mbm:7");
  timing.required("--shape", options->shape, "MxNxK, for [M, K] x [K, N]");
  timing.option("--zeros", options->zeros, "The share of zeros in the first matrix (default 0)");
  timing.required("--multiplier", options->multiplier, kMultiplierHelp);
  options->declare_compute_flags(timing);
  timing.action([options] { return bench(*options); });
}

}  // namespace approxnn::cli
