// The loop of every kernel for tables of up to 7 bits. A row's sums stay in registers while its
// terms go by. Each instruction set's file builds its own copy, hence the internal linkage.
//
// `Step` derives from a Machine (see direct_kernels.hpp), and gives kUnit and kUnits. Its
// add<Units, Fused>(sums, term) adds one term's products.
#pragma once

#include "backends/cpu/kernel.hpp"

namespace approxnn::cpu {
namespace {

struct Term {
  size_t place;
  float scale;
  const void *table, *panel;

  // These two are for places of 7 bits.
  template <class Entries>
  const Entries* table_row() const {
    return static_cast<const Entries*>(table) + place % 128 * (128 / sizeof(Entries));
  }
  template <class Unit>
  const Unit* panel_row(int units) const {
    return static_cast<const Unit*>(panel) + place / 128 * units;
  }
};

template <class Step, int Units, bool Fused>
void accumulate_rows(const PanelProduct& product) {
  using Floats = typename Step::Floats;
  constexpr int kVectors = Units * Step::kUnit / Step::kLanes;
  const Terms terms = product.terms;
  const void *const table = product.circuit.by_term, *const panel = product.panel;
  auto* stored = reinterpret_cast<Floats*>(product.sums);
  int64_t term = 0;
  for (int row = 0, rows = product.rows; row < rows; ++row, stored += kVectors) {
    const int end = terms.ends[row];
    if (term == end) continue;
    Floats sums[kVectors];
#pragma GCC unroll 20
    for (int v = 0; v < kVectors; ++v) sums[v] = stored[v];
    for (; term < end; ++term)
      Step::template add<Units, Fused>(sums,
                                       {terms.places[term], terms.scales[term], table, panel});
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
