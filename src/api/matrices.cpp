#include "api/matrices.hpp"

#include <algorithm>

#include "core/message.hpp"

namespace approxnn::api {
namespace {

using Pause = std::function<void()>;

// A few rows at a time, which changes no bit of a table's result.
void multiply_in_slices(const Product& product, const Tensor& out, const Tensor& first,
                        const Tensor& second, const Pause& pause) {
  // Each slice packs `second` again, so the fast kernels get many rows.
  const int64_t rows = first.shape()[0], per_row = std::max<int64_t>(1, second.size());
  const int64_t slice = out.backend().name() == "reference"
                            ? 1 + (1 << 24) / per_row
                            : std::max<int64_t>(128, (int64_t{1} << 32) / per_row);
  for (int64_t row = 0; row < rows; row += slice) {
    const int64_t count = std::min(slice, rows - row);
    if (row > 0) out.backend().synchronize(), pause();
    product.into(rows_of(out, row, count), rows_of(first, row, count), second);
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

MatrixProduct multiply_integers(Engine& engine, const Matrix& a, const Matrix& b,
                                const Multiplier& multiplier, const Pause& pause) {
  Backend& backend = engine.backend();
  const bool is_wide = !multiplier.is_exact() && multiplier.format().is_wide();
  Array out =
      Array::zeros(is_wide ? Scalar::int64 : Scalar::int32, {a.array.shape[0], b.array.shape[1]});
  if (multiplier.is_exact()) {
    multiply_exactly(a, b, out, pause);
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
  multiply_in_parts(product, first, second, out, pause);
  return {std::move(out), product.kernel()};
}

}  // namespace

MatrixProduct multiply(Engine& engine, const Matrix& a, const Matrix& b,
                       const Multiplier& multiplier, const Pause& pause) {
  for (const Matrix* matrix : {&a, &b})
    if (matrix->array.shape.size() != 2)
      reject("{}: the shape is {}; matmul takes matrices, with two dimensions", matrix->name,
             to_string(matrix->array.shape));
  const std::vector<int64_t>&left = a.array.shape, &right = b.array.shape;
  if (left[1] != right[0])
    reject("{} is {} and {} is {}; the first's columns must be as many as the second's rows",
           a.name, to_string(left), b.name, to_string(right));
  require_size_within_limit("the product", {left[0], right[1]});
  if (!is_floating(a.array.type)) return multiply_integers(engine, a, b, multiplier, pause);

  if (multiplier.takes_integers())
    reject(
        "{}: holds floats, but {} is an integer table; give whole numbers, as from "
        ".astype('int32')",
        a.name, multiplier.name());
  const auto on_device = [&](const Array& matrix) {
    return Tensor::sharing_host(engine.backend(), matrix.memory().data(), shape_of(matrix.shape));
  };
  const Product product = engine.product(multiplier);
  Array out = Array::zeros(Scalar::float32, {left[0], right[1]});
  multiply_into(out, product, on_device(a.array), on_device(b.array), pause);
  return {std::move(out), product.kernel()};
}

}  // namespace approxnn::api
