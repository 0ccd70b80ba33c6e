// `matmul` on arrays in host memory.
#pragma once

#include "api/engine.hpp"
#include "io/array.hpp"

namespace approxnn::api {

// `name` starts messages.
struct Matrix {
  std::string name;
  Array array;
};

struct MatrixProduct {
  Array array;
  std::string kernel;
};

struct SumOptions {
  std::optional<Matrix> start;  // what the sums start from
  uint64_t seed = 1;            // for stochastic rounding
};

// Float32 operands give float32. Integers give the int32 sums of an integer table's products, or of
// exact ones; an operand outside the table, or a sum outside int32, is an InputError. A long
// product calls `pause` now and then, which may stop it by throwing.
MatrixProduct multiply(
    Engine& engine, const Matrix& a, const Matrix& b, const Multiplier& multiplier,
    const SumOptions& options = {}, const std::function<void()>& pause = [] {});

}  // namespace approxnn::api
