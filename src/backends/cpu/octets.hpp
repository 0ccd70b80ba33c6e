// Vectors of eight lanes, which the compiler maps onto whatever the instruction set has.
#pragma once

#include "core/rules/number.hpp"

namespace approxnn::cpu {
namespace {

template <class Lane, int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(Lanes * sizeof(Lane))]] = Lane;
};
template <class Lane>
using Octet = typename VectorOf<Lane, 8>::Type;

// Reads four lanes from each of source(0) to source(7), and calls take(k, lane k of all eight).
template <class Lane, class Source, class Take>
APPROXNN_RULE void transpose_quads(const Source& source, const Take& take) {
  Octet<Lane> a[4], b[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    typename VectorOf<Lane, 4>::Type low, high;
    memcpy(&low, source(i), sizeof low);
    memcpy(&high, source(i + 4), sizeof high);
    a[i] = __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
  }
#pragma GCC unroll 2
  for (int round = 0; round < 2; ++round) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
      b[2 * i] = __builtin_shufflevector(a[i], a[i + 2], 0, 8, 1, 9, 4, 12, 5, 13);
      b[2 * i + 1] = __builtin_shufflevector(a[i], a[i + 2], 2, 10, 3, 11, 6, 14, 7, 15);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) a[i] = b[i];
  }
#pragma GCC unroll 4
  for (int k = 0; k < 4; ++k) take(k, a[k]);
}

}  // namespace
}  // namespace approxnn::cpu
