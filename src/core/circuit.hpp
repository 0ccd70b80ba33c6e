// A multiplier as a back end sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace approxnn {

struct View;
struct ImageGradient;
struct ImageProduct;
struct ImageProductShape;
struct Netlist;
struct WideTable;
struct Summation;
struct SumCall;

constexpr int kMaxTableBits = 11;
constexpr int kMaxFormulaBits = 23;
constexpr int kMaxOperandBits = 9;  // of an integer table: 8 bits of magnitude, and a sign

// `exact` is the hardware's own product, summed in any order. The next three turn two fractions of
// `bits` bits into `carry << bits | fraction`, and sum in float32. An integer table maps the lowest
// `bits` bits of two whole numbers to their whole product, and sums in int32. A netlist does
// the same with gates, for wider operands, and sums in int64. A word table maps two codes to the
// bits of a float32 product.
enum class CircuitKind : uint8_t {
  exact,
  mantissa_table,
  trunc_formula,
  mitchell_formula,
  integer_table,
  netlist,
  mantissa_netlist,  // gates in place of a mantissa table
  wide_table,        // an integer table past 8x8, which sums in int64
  word_table
};

struct CircuitView {
  CircuitKind kind = CircuitKind::exact;
  int bits = 0;
  const int32_t* entries = nullptr;  // in host memory, [first << bits | second]; tables only
  const Netlist* netlist = nullptr;
  // How the products are added, or null for the plain sum of each kind. With one, `exact` is the
  // float32 product in rising order. A word table always has one, and a netlist never.
  const Summation* summation = nullptr;
  const WideTable* wide_table = nullptr;
};

// A circuit and its accumulator, ready to run on the back end that prepared it.
class PreparedCircuit {
 public:
  virtual ~PreparedCircuit() = default;
  // The kernel that will run it, for the table of layers.
  virtual std::string kernel() const = 0;

  // out[m, n] = sum over k of product(first[m, k], second[k, n]). Operands are float32, `out` has
  // the accumulator's type and is not empty, and all may have any strides. `out` may have a leading
  // batch axis, which an operand of rank 2 is shared across. The caller checks the shapes.
  virtual void multiply(const View& first, const View& second, const View& out) const = 0;

  // The same for a circuit with a `summation`; any other has no use for `call`.
  virtual void accumulate(const View& first, const View& second, const View& out,
                          const SumCall& /*call*/) const {
    multiply(first, second, out);
  }

  // A convolution without patches, and with the bits that their matrix product would give.
  virtual bool takes_images(const ImageProductShape& /*shape*/) const { return false; }
  // How many of the images one call should have, or 0 if as few as stay in a core's cache will do.
  virtual int64_t images_per_call(const ImageProductShape& /*shape*/) const { return 0; }
  virtual void convolve(const ImageProduct& /*product*/) const {}
  // On the calling thread, and only for sums in any order. False if it is left to the patches.
  virtual bool differentiate(const ImageGradient& /*gradient*/) const { return false; }

  // The same circuit for a caller whose second operand never changes or moves, so that what is
  // packed of it can be kept. Null if the kernels gain nothing from that.
  virtual std::shared_ptr<const PreparedCircuit> with_constant_second() const { return nullptr; }
};

}  // namespace approxnn
