// What the C++ and Python interfaces compute on.
#pragma once

#include <map>
#include <mutex>

#include "approx/arithmetic/passes.hpp"
#include "core/float_mode.hpp"
#include "core/random.hpp"

namespace approxnn::api {

// A back end for callers that name a multiplier at every call, and may come from any thread.
class Engine {
 public:
  explicit Engine(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

  // Held for the length of a call: one caller at a time, in the standard floating-point mode.
  class Lock {
   public:
    explicit Lock(Engine& engine) : lock_(engine.mutex_) {}

   private:
    std::lock_guard<std::recursive_mutex> lock_;
    StandardFloatMode mode_;
  };

  Backend& backend() const { return *backend_; }
  // Both prepare a multiplier the first time only.
  Arithmetic arithmetic(const Multiplier& multiplier, const Quantization& quantization = {});
  LayerArithmetic arithmetic(const Multipliers& multipliers, const Quantization& quantization = {});
  // For the circuit's own operands.
  Product product(const Multiplier& multiplier);
  // For stochastic rounding where the caller has no seed or step: each call has the next stream.
  rules::RandomStream next_stream() { return random_stream(1, Purpose::rounding, 0, streams_++); }

 private:
  std::recursive_mutex mutex_;  // callbacks may call back in
  std::unique_ptr<Backend> backend_;
  uint64_t streams_ = 0;
  std::map<std::string, Product> products_;
  std::map<std::pair<std::string, Quantization>, Arithmetic> arithmetics_;
};

// Throws an InputError for more than kMaxRank sizes.
Shape shape_of(const std::vector<int64_t>& sizes);

// `product` for each pair of operands, checked.
Multiplier tabulated(const std::string& name, const TableFormat& format,
                     const std::function<int64_t(int, int)>& product);

}  // namespace approxnn::api
