// The loop of every kernel for tables of up to 7 bits. A row's sums stay in registers while its
// terms go by. Each instruction set's file builds its own copy, hence the internal linkage.
//
// `Step` derives from a Machine (see direct_kernels.hpp), and gives kUnit and kUnits. It is made
// from a PanelProduct, and its add<Units, Fused>(sums, place, scale) adds one term's products.
#pragma once

#include "backends/cpu/kernel.hpp"

namespace approxnn::cpu {
namespace {

template <class Step, int Units, bool Fused>
void accumulate_rows(const PanelProduct& product) {
  using Floats = typename Step::Floats;
  constexpr int kVectors = Units * Step::kUnit / Step::kLanes;
  const Terms terms = product.terms;
  const Step step(product);
  auto* stored = reinterpret_cast<Floats*>(product.sums);
  int64_t term = 0;
  for (int row = 0, rows = product.rows; row < rows; ++row, stored += kVectors) {
    const int end = terms.ends[row];
    if (term == end) continue;
    Floats sums[kVectors];
#pragma GCC unroll 20
    for (int v = 0; v < kVectors; ++v) sums[v] = stored[v];
    for (; term < end; ++term)
      step.template add<Units, Fused>(sums, terms.places[term], terms.scales[term]);
#pragma GCC unroll 20
    for (int v = 0; v < kVectors; ++v) stored[v] = sums[v];
  }
}

template <class Step, int Units = Step::kUnits>
void accumulate_terms(const PanelProduct& product) {
  if constexpr (Units > 1)
    if (product.columns <= (Units - 1) * Step::kUnit)
      return accumulate_terms<Step, Units - 1>(product);
  const typename Step::FlushToZero flush;
  (product.may_fuse ? accumulate_rows<Step, Units, true>
                    : accumulate_rows<Step, Units, false>)(product);
}

}  // namespace
}  // namespace approxnn::cpu
