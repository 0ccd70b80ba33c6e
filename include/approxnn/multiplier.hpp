#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "approxnn/error.hpp"

namespace approxnn::v1 {

// Receives what the command would print as a warning. An empty one drops it.
using OnWarning = std::function<void(const std::string& message)>;

// As `approxnn lut info` reports them.
struct Metrics {
  double mae, wce, mse, ep_percent, mre_percent, wcre_percent, bias_percent;
  bool symmetric;
};

// Exact, a formula, a table or a whole multiply-accumulate unit. It never changes, and copies share
// it.
class APPROXNN_API Multiplier {
 public:
  enum class Kind : uint8_t {
    mantissa,
    unsigned_integer,
    signed_integer,
    unsigned_signed,
    signed_unsigned
  };

  // "exact", a built-in such as "mbm:7" or "h100:e4m3", the path of a table file or of a unit's
  // .yaml file, or a unit's keys, as in "{operands: e4m3, multiplier: lmul:3}".
  Multiplier(const std::string& name, const OnWarning& on_warning = {});
  Multiplier(const char* name = "exact") : Multiplier(std::string(name)) {}
  // Calls `product` once for each pair of operands. Integer operands are values. Those of a
  // mantissa table are fractions of M bits, and their product is `carry << M | fraction`.
  Multiplier(const std::string& name, Kind kind, int first_bits, int second_bits,
             const std::function<int64_t(int first, int second)>& product);
  Multiplier(const Multiplier&) = default;  // there is no move, so no handle is ever empty
  Multiplier& operator=(const Multiplier&) = default;

  // Of the content; empty for exact.
  std::string sha256() const;
  Metrics metrics() const;
  // In the format that the extension names, as `approxnn lut export` does.
  void save(const std::filesystem::path& path) const;

 private:
  friend struct Access;
  struct State;
  std::shared_ptr<const State> state_;
};

// One multiplier for each pass of a product.
struct APPROXNN_API Multipliers {
  // It serves all three, except an integer table, which serves the forward pass alone.
  Multipliers(const Multiplier& single = {});
  Multipliers(const Multiplier& forward_pass, const Multiplier& weight_gradient_pass,
              const Multiplier& input_gradient_pass)
      : forward(forward_pass),
        weight_gradient(weight_gradient_pass),
        input_gradient(input_gradient_pass) {}

  Multiplier forward, weight_gradient, input_gradient;
};

}  // namespace approxnn::v1
