// The number formats that have names: floats of any size, OCP's small floats, and posits.
#pragma once

#include <cstdint>
#include <string>

namespace approxnn {

namespace rules {
struct FloatFormat;
}

struct NumberFormat {
  // "e5m10" or "fp16", "e4m3", "posit8es1" or "posit8", in any letter case. `where` starts the
  // message for anything else.
  static NumberFormat parse(const std::string& text, const std::string& where);

  int bits = 32, exponent_bits = 8;  // for a posit, the most that its exponent takes
  bool is_posit = false;
  bool operator==(const NumberFormat&) const = default;

  // One spelling for each format, which parse() reads: "fp16" for "e5m10".
  std::string name() const;
  // Of floats only.
  int fraction_bits() const { return bits - 1 - exponent_bits; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  // False for OCP's e4m3, e3m2, e2m3 and e2m1, which use the top exponent for numbers.
  bool has_infinity() const;

  float largest() const;
  // How to round to it. For a posit, a float format that holds all of its values.
  rules::FloatFormat rule() const;
  // The number that a word of `bits` bits stands for. A posit's NaR is NaN.
  float value_of(uint32_t code) const;
  // The word for a finite number, rounded toward zero.
  uint32_t code_of(float value) const;
};

}  // namespace approxnn
