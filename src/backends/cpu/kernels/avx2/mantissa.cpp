// The approximate product for AVX2 with FMA.
#include "backends/cpu/kernels/avx2/expanding.hpp"
#include "backends/cpu/kernels/avx2/shuffling.hpp"

namespace approxnn::cpu {
namespace {

template <class Step>
constexpr Kernel describe(int least_bits, size_t unit_bytes, float panel_cost, float product_cost) {
  return {"avx2",
          Reads::bytes,
          least_bits,
          7,
          Step::kDepth,
          Step::kUnit,
          Step::kUnits,
          128,
          unit_bytes * Step::kUnits * Step::kDepth,
          panel_cost,
          product_cost,
          Step::pack_panel,
          accumulate_terms<Step>};
}

constexpr Kernel expanding_kernel() {
  Kernel expanding = describe<Expanding>(4, 128 * sizeof(__m256i), 16.0F, 0.11F);
  expanding.narrow_discount = 0.55F;
  return expanding;
}

}  // namespace

void transpose_avx2(const Block& block, float* to, int64_t to_stride) {
  const int rows = block.rows / 8 * 8, columns = block.columns / 4 * 4;
  const int64_t stride = block.stride;
  for (int row = 0; row < rows; row += 8)
    for (int column = 0; column < columns; column += 4) {
      const float* from = block.data + row * stride + column;
      __m256 a[4], b[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i)
        a[i] = _mm256_loadu2_m128(from + (i + 4) * stride, from + i * stride);
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        b[2 * i] = _mm256_unpacklo_ps(a[i], a[i + 2]);
        b[2 * i + 1] = _mm256_unpackhi_ps(a[i], a[i + 2]);
      }
#pragma GCC unroll 2
      for (int i = 0; i < 2; ++i) {
        float* pair = to + (column + 2 * i) * to_stride + row;
        _mm256_storeu_ps(pair, _mm256_unpacklo_ps(b[i], b[i + 2]));
        _mm256_storeu_ps(pair + to_stride, _mm256_unpackhi_ps(b[i], b[i + 2]));
      }
    }
  transpose_portable({block.data + columns, stride, rows, block.columns - columns},
                     to + columns * to_stride, to_stride);
  transpose_portable({block.data + rows * stride, stride, block.rows - rows, block.columns},
                     to + rows, to_stride);
}

constinit const InstructionSet kAvx2{
    "cpu:avx2",
    256,
    pack_terms,
    transpose_avx2,
    finish_sums,
    {Unskipping::describe(), expanding_kernel(),
     describe<Shuffling>(7, sizeof(Shuffling::Unit), 0.6F, 0.3F),
     describe<Blending>(7, sizeof(Blending::Unit), 0.25F, 0.35F),
     TableKernel<Avx2>::describe("avx2 wide"), WideTruncKernel<Avx2>::describe("avx2 wide formula"),
     TruncKernel<Avx2>::describe("avx2 formula", 0.15F),
     MitchellKernel<Avx2>::describe("avx2 formula", 0.1F)},
    &kIntegersAvx2};

}  // namespace approxnn::cpu
