// The kernel of netlist_kernel.hpp. It is compiled once for each width of vector.
#include <utility>

#include "backends/cpu/kernels/lanes.hpp"
#include "backends/cpu/kernels/netlist_kernel.hpp"
#include "core/rules/wide.hpp"

#if APPROXNN_LANES == 16
#include <immintrin.h>
#endif

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument
#define APPROXNN_EACH_VECTOR(v) APPROXNN_UNROLL for (int v = 0; (v) < kSlotVectors; ++(v))

namespace approxnn::cpu {
namespace {

using Bits = uint32_t __attribute__((vector_size(4 * kVectorLanes), may_alias));
using Integers = int32_t __attribute__((vector_size(4 * kVectorLanes)));
using Reals = float __attribute__((vector_size(4 * kVectorLanes), may_alias));

struct Slot {
  Bits vectors[kSlotVectors];
};

template <int Truth>
[[gnu::always_inline]] inline Bits of_two(Bits a, Bits b) {
  if constexpr (Truth % 2 == 1) return ~of_two<Truth ^ 15>(a, b);
  const Bits even[] = {Bits{}, a & ~b, ~a & b, a ^ b, a & b, a, b, a | b};
  return even[Truth / 2];
}

template <int Truth>
[[gnu::always_inline]] inline Bits of_three(Bits a, Bits b, Bits c) {
#if APPROXNN_LANES == 16
  if constexpr (Truth >> 4 != Truth % 16)
    return Bits(_mm512_ternarylogic_epi32(__m512i(c), __m512i(b), __m512i(a), Truth));
#endif
  // The value without c, and where c changes it: at most four operations.
  return of_two<Truth % 16>(a, b) ^ (c & of_two<(Truth ^ Truth >> 4) % 16>(a, b));
}

template <int Operation, int Products>
const GateInstruction* run_alike(const GateInstruction* next, int count, Slot* slots) {
  constexpr int kTruth = Operation & ~kWithParity;
  constexpr int kParity = kTruth >> 4 == kTruth % 16 ? 0x66 : 0x96;  // of two inputs, or three
  for (const GateInstruction* end = next + count; next != end; ++next) {
    const GateInstruction gate = *next;
    Slot &result = slots[gate.result], &parity = slots[gate.parity];
    APPROXNN_EACH_VECTOR(v) {
      const auto input = [&](int i) {
        const Bits wire = slots[gate.inputs[i]].vectors[v];
        return i < Products ? wire & slots[gate.factors[i]].vectors[v] : wire;
      };
      const Bits x = input(0), y = input(1), z = input(2);
      result.vectors[v] = of_three<kTruth>(x, y, z);
      if constexpr (Operation != kTruth) parity.vectors[v] = of_three<kParity>(x, y, z);
    }
  }
  return next;
}

template <int... Operations>
void run_gates(const NetlistTile& tile, std::integer_sequence<int, Operations...> /*all*/) {
  static constexpr decltype(&run_alike<0, 0>) kLoops[] = {
      run_alike<Operations, 0>..., run_alike<kFullAdder, 1>, run_alike<kFullAdder, 2>,
      run_alike<kFullAdder, 3>};
  const GateInstruction* next = tile.instructions;
  for (const GateRun* run = tile.runs; run != tile.runs_end; ++run)
    next = kLoops[run->products == 0 ? run->operation : 255 + run->products](
        next, run->count, static_cast<Slot*>(tile.slots));
}

// Leaves the products of one step in the outputs' slots.
const Slot* multiply_step(const NetlistTile& tile, int step) {
  auto* slots = static_cast<Slot*>(tile.slots);
  const NetlistTile::Side sliced = tile.sliced, spread = tile.spread;
  APPROXNN_EACH_VECTOR(v) slots[0].vectors[v] = Bits{}, slots[1].vectors[v] = ~Bits{};
  for (int bit = 0; bit < sliced.bits; ++bit) {
    const uint32_t* plane = tile.planes->words[sliced.lowest_bit + bit][step];
    APPROXNN_EACH_VECTOR(v) slots[sliced.slot + bit].vectors[v] = Bits{} + plane[v];
  }
  const Bits words = reinterpret_cast<const Bits*>(tile.spread_words)[step];
  for (int bit = 0; bit < spread.bits; ++bit) {
    const auto filled = Bits(Integers(words << (31 - spread.lowest_bit - bit)) >> 31);
    APPROXNN_EACH_VECTOR(v) slots[spread.slot + bit].vectors[v] = filled;
  }
  run_gates(tile, std::make_integer_sequence<int, 256>());
  return slots;
}

[[gnu::noinline]] void transpose_lanes(Bits* words) { rules::transpose_bits<uint32_t>(words); }

void slice_words(const SlicedWords& words, int steps, SlicedWords& planes) {
  for (int at = 0; at * kVectorLanes < steps * kSlotVectors; ++at) {
    Bits block[32];
    for (int i = 0; i < 32; ++i) block[i] = reinterpret_cast<const Bits*>(words.words[i])[at];
    transpose_lanes(block);
    for (int i = 0; i < 32; ++i) reinterpret_cast<Bits*>(planes.words[i])[at] = block[i];
  }
}

[[gnu::always_inline]] inline void add_plane(Slot& total, Slot& carry, const Slot& plane,
                                             Bits flipped) {
  APPROXNN_EACH_VECTOR(v) {
    const Bits a = plane.vectors[v] ^ flipped, b = total.vectors[v];
    total.vectors[v] = of_three<0x96>(a, b, carry.vectors[v]);
    carry.vectors[v] = of_three<0xE8>(a, b, carry.vectors[v]);
  }
}

// The totals are planes too, so a product is added by a row of full adders and never transposed.
void sum_sliced_integers(const NetlistTile& tile, bool is_signed, int64_t* sums) {
  const int bits = tile.output_bits;
  Slot totals[64] = {};
  for (int step = 0; step < tile.steps; ++step) {
    const Slot* slots = multiply_step(tile, step);
    Slot carry{};
    for (int bit = 0; bit < bits - 1; ++bit)
      add_plane(totals[bit], carry, slots[tile.outputs[bit]], Bits{});
    add_plane(totals[bits - 1], carry, slots[tile.outputs[bits - 1]], is_signed ? ~Bits{} : Bits{});
    for (int bit = bits; bit < bits + kStepBits; ++bit)
      add_plane(totals[bit], carry, Slot{}, Bits{});
  }
  for (int v = 0; v < kSlotVectors; ++v) {
    Bits halves[64];
    for (int bit = 0; bit < 64; ++bit) halves[bit] = totals[bit].vectors[v];
    transpose_lanes(halves);
    transpose_lanes(halves + 32);
    for (int line = 0; line < 32; ++line)
      for (int lane = 0; lane < kVectorLanes; ++lane)
        *sums++ = int64_t{halves[32 + line][lane]} << 32 | halves[line][lane];
  }
}

[[gnu::always_inline]] inline Reals without_subnormals(Bits words) {
  return Reals((words & rules::kExponentBits) == 0 ? Bits{} : words);
}

// rules::approximate_product for each lane. `raised` is the entry, with its carry at bit 23.
[[gnu::always_inline]] inline Reals products_of(Bits a, Bits b, Bits raised) {
  using namespace rules;
  const Bits exponent_a = a & kExponentBits, exponent_b = b & kExponentBits;
  // One exponent field too high, so that it cannot be negative.
  const Bits sum = exponent_a + exponent_b + raised;
  const Integers exponent = Integers(sum >> 23) - 127;
  const Bits size = exponent >= 255 ? Bits{} + kExponentBits : sum - (127 << 23);
  const auto product =
      Reals((exponent <= 0) | (exponent_a == 0) | (exponent_b == 0) ? Bits{}
                                                                    : size | ((a ^ b) & kSignBit));
  return (exponent_a == kExponentBits) | (exponent_b == kExponentBits)
             ? without_subnormals(a) * without_subnormals(b)
             : product;
}

void add_sliced_floats(const NetlistTile& tile, const SlicedWords& floats, float* sums) {
  const int lowest_bit = tile.sliced.lowest_bit, bits = tile.output_bits;
  for (int step = 0; step < tile.steps; ++step) {
    const Slot* slots = multiply_step(tile, step);
    const Bits spread = reinterpret_cast<const Bits*>(tile.spread_words)[step];
    auto* sum = reinterpret_cast<Reals*>(sums);
    for (int v = 0; v < kSlotVectors; ++v) {
      Bits raised[32] = {};
      for (int bit = 0; bit < bits; ++bit)
        raised[lowest_bit + bit] = slots[tile.outputs[bit]].vectors[v];
      transpose_lanes(raised);
      for (int line = 0; line < 32; ++line, ++sum)
        *sum = without_subnormals(
            Bits(*sum + products_of(Bits{} + floats.words[line][step][v], spread, raised[line])));
    }
  }
}

constexpr NetlistKernel netlist_kernel(const char* name) {
  return {name, kVectorLanes, slice_words, sum_sliced_integers, add_sliced_floats};
}

}  // namespace

#if APPROXNN_LANES == 16
constinit const NetlistKernel kNetlistAvx512 = netlist_kernel("avx512 netlist");
#elif APPROXNN_LANES == 8
constinit const NetlistKernel kNetlistAvx2 = netlist_kernel("avx2 netlist");
#else
constinit const NetlistKernel kNetlistPortable = netlist_kernel("portable netlist");
#endif

}  // namespace approxnn::cpu

#undef APPROXNN_EACH_VECTOR
