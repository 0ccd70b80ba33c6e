// The library's product of bytes, which runs on VNNI and AMX. It runs on the calling thread alone,
// and several threads may call it at once.
#pragma once

#include <cstdint>
#include <memory>

namespace approxnn::cpu {

class ByteGemm {
 public:
  // Sums stay below 2^24, so they are exact even if the library passes them through float32.
  static constexpr int kMostDepth = 512;

  virtual ~ByteGemm() = default;
  // out[m, n] = a[m, k] x b[n, k] transposed, all without gaps.
  virtual void multiply(int64_t m, int64_t n, int64_t k, const uint8_t* a, const int8_t* b,
                        int32_t* out) const = 0;

  // Without VNNI, the sum of two neighbouring products must fit in 16 bits.
  bool saturates = true;
  double product_cost = 0, call_cost = 0;  // rough cycles
};

// oneDNN's on any processor, with `saturates` found by trial. Null without oneDNN, or if even small
// operands give wrong sums.
std::unique_ptr<ByteGemm> library_byte_gemm();

// The same, only where it has VNNI for vectors of that width, or AMX if that is needed, and has
// passed the trial.
const ByteGemm* exact_byte_gemm(int vector_bits, bool needs_amx);

}  // namespace approxnn::cpu
