#include "api/matrices.hpp"

#include <algorithm>

#include "approx/unit.hpp"
#include "core/message.hpp"
#include "core/random.hpp"

namespace approxnn::api {
namespace {

using Pause = std::function<void()>;

// A few rows at a time, which changes no bit of a table's result.
void multiply_in_slices(const Product& product, const Tensor& out, const Tensor& first,
                        const Tensor& second, const Pause& pause, SumCall call = {}) {
  // Each slice packs `second` again, so the fast kernels get many rows.
  const int64_t rows = first.shape()[0], per_row = std::max<int64_t>(1, second.size());
  const int64_t slice = out.backend().name() == "reference"
                            ? 1 + (1 << 24) / per_row
                            : std::max<int64_t>(128, (int64_t{1} << 32) / per_row);
  for (int64_t row = 0; row < rows; row += slice) {
    const int64_t count = std::min(slice, rows - row);
    if (row > 0) out.backend().synchronize(), pause();
    call.rows.first_line = row;
    product.into(rows_of(out, row, count), rows_of(first, row, count), second, &call);
  }
}

void multiply_into(Array& out, const Product& product, const Tensor& first, const Tensor& second,
                   const Pause& pause) {
  Backend& backend = first.backend();
  const Shape shape = {out.shape[0], out.shape[1]};
  const DType type = product.sum_type();
  const bool in_place = backend.shares_host_memory();
  const Tensor result =
      in_place ? Tensor::borrow(backend, contiguous_view(out.bytes.data(), shape, type))
               : Tensor(backend, shape, type);
  multiply_in_slices(product, result, first, second, pause);
  if (!in_place) result.download(out.bytes.data());
}

template <class T>
std::vector<T> operands_of(const Matrix& matrix, int64_t lowest, int64_t highest,
                           const std::string& whose) {
  const int64_t columns = matrix.array.shape[1];
  std::vector<T> operands(matrix.array.size());
  for (int64_t i = 0; i < std::ssize(operands); ++i) {
    const double value = matrix.array.at(i);
    if (value < static_cast<double>(lowest) || value > static_cast<double>(highest))
      reject("{}: element [{}, {}] is {}, but {} are {} to {}", matrix.name, i / columns,
             i % columns, value, whose, lowest, highest);
    operands[i] = static_cast<T>(value);
  }
  return operands;
}

template <class Sum>
void store(const std::vector<Sum>& sums, int64_t first, Array& out) {
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    if (sums[i] < INT32_MIN || sums[i] > INT32_MAX)
      reject(
          "element [{}, {}] of the product is {}, which overflows int32; multiply fewer "
          "columns at a time and add the parts in int64",
          (first + i) / out.shape[1], (first + i) % out.shape[1], sums[i]);
    out.values<int32_t>()[first + i] = static_cast<int32_t>(sums[i]);
  }
}

// On the host. No sum of int32 products can overflow 128 bits.
void multiply_exactly(const Matrix& a, const Matrix& b, Array& out, const Pause& pause) {
  const auto first = operands_of<int32_t>(a, INT32_MIN, INT32_MAX, "exact operands");
  const auto second = operands_of<int32_t>(b, INT32_MIN, INT32_MAX, "exact operands");
  const int64_t depth = a.array.shape[1], columns = out.shape[1];
  for (int64_t row = 0; row < out.shape[0] && columns > 0; ++row) {
    pause();
    std::vector<__int128_t> sums(columns);
    for (int64_t k = 0; k < depth; ++k)
      for (int64_t j = 0; j < columns; ++j)
        sums[j] += int64_t{first[row * depth + k]} * second[k * columns + j];
    store(sums, row * columns, out);
  }
}

// A sum too long for the device's 32 bits is taken in parts, which the host adds in 64.
void multiply_in_parts(const Product& product, const Tensor& first, const Tensor& second,
                       Array& out, const Pause& pause) {
  const int64_t depth = first.shape()[1];
  if (depth <= product.longest_sum()) return multiply_into(out, product, first, second, pause);
  std::vector<int64_t> sums(out.size());
  for (int64_t k = 0; k < depth; k += product.longest_sum()) {
    const int64_t count = std::min(product.longest_sum(), depth - k);
    multiply_into(out, product, transposed(rows_of(transposed(first), k, count)),
                  rows_of(second, k, count), pause);
    const auto part = out.values<int32_t>();
    std::transform(sums.begin(), sums.end(), part.begin(), sums.begin(), std::plus<>());
  }
  store(sums, 0, out);
}

// `out` is int32 or int64.
void store_totals(const std::vector<int64_t>& totals, Array& out) {
  if (out.type == Scalar::int32) return store(totals, 0, out);
  std::ranges::copy(totals, out.values<int64_t>().begin());
}

std::vector<int64_t> starts_within(const Matrix& start, int64_t least, int64_t most) {
  constexpr int64_t kExact = int64_t{1} << 53;  // an element is read as a double
  return operands_of<int64_t>(start, std::max(least, 1 - kExact), std::min(most, kExact - 1),
                              "the totals that can be given");
}

// Exact sums may take their start last.
void add_start(const Matrix& start, Array& out) {
  std::vector<int64_t> totals = starts_within(start, INT64_MIN, INT64_MAX);
  for (int64_t i = 0; i < out.size(); ++i)
    totals[i] += out.type == Scalar::int32 ? out.values<int32_t>()[i] : out.values<int64_t>()[i];
  store_totals(totals, out);
}

// Through an accumulator that saturates, wraps or has an approximate adder.
Array accumulated(const Product& product, const Multiplier& multiplier, const Tensor& first,
                  const Tensor& second, const std::optional<Matrix>& start, const Pause& pause) {
  const Shape shape = product_shape(first.shape(), second.shape());
  const Summation range = multiplier.unit().summation(multiplier.has_negative_products());
  std::vector<int64_t> totals =
      start ? starts_within(*start, range.least, range.most) : std::vector<int64_t>(shape.size());
  const auto add_up = [&]<class Sum>(const std::vector<Sum>& from) {
    const Tensor sums = Tensor::from_host(first.backend(), from.data(), shape, product.sum_type());
    multiply_in_slices(product, sums, first, second, pause, {start.has_value()});
    std::ranges::copy(sums.to_host<Sum>(), totals.begin());
  };
  range.needs_int64() ? add_up(totals) : add_up(std::vector<int32_t>(totals.begin(), totals.end()));
  const bool is_wide = multiplier.unit().accumulator.bits > 32 || multiplier.format().is_wide();
  Array out = Array::zeros(is_wide ? Scalar::int64 : Scalar::int32, {shape[0], shape[1]});
  store_totals(totals, out);
  return out;
}

MatrixProduct multiply_in_unit(Engine& engine, const Tensor& a, const Tensor& b,
                               const Multiplier& unit, const SumOptions& options,
                               const Pause& pause) {
  Backend& backend = engine.backend();
  const Arithmetic arithmetic = engine.arithmetic(unit);
  const Product product = options.start ? unit.on(backend, true) : arithmetic.product;
  const auto [first, second] =
      encode_pair(arithmetic, a, transposed(b), random_stream(options.seed, Purpose::rounding));
  const Shape shape = product_shape(a.shape(), b.shape());
  const Tensor sums = options.start
                          ? Tensor::from_host(backend, options.start->array.memory().data(), shape)
                          : Tensor(backend, shape);
  multiply_in_slices(product, sums, first.codes, transposed(second.codes), pause,
                     {options.start.has_value(), first.draws, second.draws});
  if (arithmetic.decode != nullptr) arithmetic.decode(sums, sums, first, second, {});
  Array out = Array::zeros(Scalar::float32, {shape[0], shape[1]});
  sums.download(out.bytes.data());
  return {std::move(out), product.kernel()};
}

MatrixProduct multiply_integers(Engine& engine, const Matrix& a, const Matrix& b,
                                const Multiplier& multiplier, const std::optional<Matrix>& start,
                                const Pause& pause) {
  Backend& backend = engine.backend();
  const bool is_wide = !multiplier.is_exact() && multiplier.format().is_wide();
  Array out =
      Array::zeros(is_wide ? Scalar::int64 : Scalar::int32, {a.array.shape[0], b.array.shape[1]});
  if (multiplier.is_exact()) {
    multiply_exactly(a, b, out, pause);
    if (start) add_start(*start, out);
    return {std::move(out), "host integer"};
  }
  const TableFormat format = multiplier.format();
  const auto on_device = [&](const Matrix& matrix, const char* which, Operand side) {
    const int lowest = format.lowest(side), highest = lowest + (1 << format.bits.of(side)) - 1;
    const auto operands = operands_of<float>(
        matrix, lowest, highest,
        fmt::format("the {} operands of {} ({})", which, multiplier.name(), to_string(format)));
    return Tensor::from_host(backend, operands.data(),
                             {matrix.array.shape[0], matrix.array.shape[1]});
  };
  const Tensor first = on_device(a, "first", Operand::first);
  const Tensor second = on_device(b, "second", Operand::second);
  const Product product = engine.product(multiplier);
  if (multiplier.is_unit())
    return {accumulated(product, multiplier, first, second, start, pause), product.kernel()};
  multiply_in_parts(product, first, second, out, pause);
  if (start) add_start(*start, out);
  return {std::move(out), product.kernel()};
}

}  // namespace

MatrixProduct multiply(Engine& engine, const Matrix& a, const Matrix& b,
                       const Multiplier& multiplier, const SumOptions& options,
                       const Pause& pause) {
  for (const Matrix* matrix : {&a, &b})
    if (matrix->array.shape.size() != 2)
      reject("{}: the shape is {}; matmul takes matrices, with two dimensions", matrix->name,
             to_string(matrix->array.shape));
  const std::vector<int64_t>&left = a.array.shape, &right = b.array.shape;
  if (left[1] != right[0])
    reject("{} is {} and {} is {}; the first's columns must be as many as the second's rows",
           a.name, to_string(left), b.name, to_string(right));
  require_size_within_limit("the product", {left[0], right[1]});
  if (const auto& start = options.start) {
    if (const std::vector shape = {left[0], right[1]}; start->array.shape != shape)
      reject("{}: the shape is {}, but the product's is {}", start->name,
             to_string(start->array.shape), to_string(shape));
    if (is_floating(start->array.type) != is_floating(a.array.type))
      reject("{}: holds {}, but the sums are {}", start->name, to_string(start->array.type),
             is_floating(a.array.type) ? "floats" : "integers");
  }
  if (!is_floating(a.array.type))
    return multiply_integers(engine, a, b, multiplier, options.start, pause);

  if (multiplier.takes_integers())
    reject(
        "{}: holds floats, but {} is an integer table; give whole numbers, as from "
        ".astype('int32')",
        a.name, multiplier.name());
  const auto on_device = [&](const Array& matrix) {
    return Tensor::sharing_host(engine.backend(), matrix.memory().data(), shape_of(matrix.shape));
  };
  if (multiplier.is_float_unit() || options.start)
    return multiply_in_unit(engine, on_device(a.array), on_device(b.array),
                            {multiplier.unit(), multiplier.circuit()}, options, pause);
  const Product product = engine.product(multiplier);
  Array out = Array::zeros(Scalar::float32, {left[0], right[1]});
  multiply_into(out, product, on_device(a.array), on_device(b.array), pause);
  return {std::move(out), product.kernel()};
}

}  // namespace approxnn::api
