// A channel has few weights, so their rows of the table are laid side by side. One load then gives
// a pixel's products with four of them, and a transposition sorts those into a plane of products
// for each weight. A window's sum adds these planes, each moved by its offset. With VBMI, a
// kernel looks the products up in registers instead.
//
// With a stride, the pixels are first dealt out into *phases*, in each of which a window moves on
// by one. Phases include the padding, and their rows are all `pitch` apart, so that an offset is
// one distance and the loops run over a whole band of rows at once.
#include "backends/cpu/depthwise.hpp"

#include <algorithm>

#include "backends/cpu/gemm/tiling.hpp"
#include "backends/cpu/kernels/windows.hpp"
#include "backends/cpu/octets.hpp"
#include "backends/cpu/window_loops.hpp"
#include "core/image_product.hpp"
#include "core/owned_circuit.hpp"

namespace approxnn::cpu {
namespace {

constexpr int kMostStride = 2, kMostReach = 12, kMostMantissaBits = 8, kQuad = 4;
constexpr int kCellsInBand = 768;  // so that a 3x3 window's products stay in the L1 cache

bool has_vbmi([[maybe_unused]] const Workspace& workspace) {
#ifdef __x86_64__
  return workspace.instructions.vector_bits == 512 && __builtin_cpu_supports("avx512vbmi");
#else
  return false;
#endif
}

// For `rows` weights and `side` pixels. entry(weight, pixel) has `table.entry_bytes` bytes.
template <class Entry>
ByteTable in_bytes(ByteTable table, int rows, int side, const Entry& entry, Scratch& memory) {
  auto* to =
      reinterpret_cast<uint8_t*>(memory.reserve(size_t{1} * rows * side * table.entry_bytes));
  table.bytes = to;
  for (int row = 0; row < rows; ++row)
    for (int part = 0; part < side; part += 128)
      for (int byte = 0; byte < table.entry_bytes; ++byte)
        for (int i = 0; i < 128; ++i) *to++ = entry(row, part + i) >> 8 * byte;
  return table;
}

// The two kinds of circuit. An entry of `table` is at [the weight's index << bits | the pixel's].
struct IntegerProducts {
  using Sum = int32_t;
  int bits;
  std::vector<Sum> table;

  explicit IntegerProducts(const CircuitView& view) : bits(view.bits), table(1 << 2 * bits) {
    for (int i = 0; i < std::ssize(table); ++i)
      table[i] = view.entries[i % (1 << bits) << bits | i >> bits];
  }
  // Without bytes if the entries lie too far apart.
  ByteTable for_vbmi(Scratch& memory) const {
    const auto [least, most] = std::ranges::minmax(table);
    const int64_t spread = int64_t{most} - least;
    if (spread >= 1 << 24) return {};
    const auto entry = [&, lowest = least](int weight, int pixel) {
      return table[weight << bits | pixel % (1 << bits)] - lowest;
    };
    return in_bytes({nullptr, bits, bits > 8 || spread > UINT16_MAX ? 3 : 2, least}, 1 << bits,
                    std::max(1 << bits, 256), entry, memory);
  }
  APPROXNN_RULE uint32_t index_of(float operand) const { return rules::table_index(operand, bits); }
};

// A product is an entry, times both operands' signs and powers of two.
struct MantissaProducts {
  using Sum = float;
  int bits;
  std::vector<Sum> table;
  OwnedCircuit circuit;

  explicit MantissaProducts(const CircuitView& view)
      : bits(view.bits), table(1 << 2 * bits), circuit(view) {
    const auto number = [&](int index) {
      return rules::float_of(127 << 23 | index << (23 - bits));
    };
    for (int i = 0; i < std::ssize(table); ++i)
      table[i] = circuit.multiply(number(i % (1 << bits)), number(i >> bits));
  }
  ByteTable for_vbmi(Scratch& memory) const {
    if (bits > 7) return {};
    const auto entry = [&](int weight, int pixel) {
      return (rules::bits_of(table[weight >> (7 - bits) << bits | pixel >> (7 - bits)]) >> 16) -
             (127 << 7);
    };
    return in_bytes({nullptr, 7, 1, 0}, 128, 128, entry, memory);
  }
  APPROXNN_RULE uint32_t index_of(float operand) const {
    return (rules::bits_of(operand) & rules::kFractionBits) >> (23 - bits);
  }
  APPROXNN_RULE static float scale_of(float operand) {
    return rules::float_of(rules::bits_of(operand) & ~rules::kFractionBits);
  }
  // Whether it is flushed to 0, or lies from 2^-59 to 2^60. Then no product overflows, and all are
  // multiples of 2^-126, so that no sum needs flushing either.
  APPROXNN_RULE static bool is_ordinary(float operand) {
    const uint32_t exponent = rules::bits_of(operand) >> 23 & 255;
    return (exponent == 0) | (exponent - (127 - 59) < 119);
  }
};

template <class Products>
struct Tables : Products {
  Scratch memory;
  ByteTable bytes{};

  Tables(const CircuitView& view, const Workspace& workspace) : Products(view) {
    if (has_vbmi(workspace)) bytes = this->for_vbmi(memory);
  }
};

// Where a window's offsets lie among the phases.
struct Phases {
  struct Quad {
    int phase, count, offsets[kQuad];
  };

  int pitch, extra_rows, band_rows, cells;  // `cells` has room for one phase of a band
  std::vector<Quad> quads;                  // up to four offsets that read one phase
  std::vector<int> in_phases, in_products;  // for each offset, where the first position reads

  explicit Phases(const primitive::WindowGeometry& geometry) {
    const auto [down, across] = geometry;
    pitch = across.positions + (across.kernel - 1) * across.dilation / across.stride;
    extra_rows = (down.kernel - 1) * down.dilation / down.stride;
    const int most_rows = std::max(kCellsInBand / pitch, 4 * extra_rows + 1);
    band_rows = static_cast<int>(divide_up(down.positions, divide_up(down.positions, most_rows)));
    cells = ((band_rows + extra_rows) * pitch + kMostReach) / 16 * 16 + 48;
    for (int offset = 0; offset < geometry.offsets(); ++offset) {
      const int y = offset / across.kernel * down.dilation;
      const int x = offset % across.kernel * across.dilation;
      const int phase = y % down.stride * across.stride + x % across.stride;
      const int distance = y / down.stride * pitch + x / across.stride;
      in_phases.push_back(phase * cells + distance);
      in_products.push_back(offset * cells + distance);
      auto quad = std::ranges::find_if(
          quads, [&](const Quad& each) { return each.phase == phase && each.count < kQuad; });
      if (quad == quads.end()) quad = quads.insert(quad, {phase, 0, {}});
      quad->offsets[quad->count++] = offset;
    }
  }
};

// out[i] = the sum of planes[starts[k] + i] over k, in rising order. It works in whole vectors.
template <class Sum>
APPROXNN_RULE void add_planes(const Sum* planes, const std::vector<int>& starts, int count,
                              Sum* out) {
  constexpr int kVectors = 4;
  for (int i = 0; i < count; i += 8 * kVectors) {
    Octet<Sum> sums[kVectors] = {}, next;
    for (const int start : starts) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        memcpy(&next, planes + start + i + 8 * v, sizeof next), sums[v] += next;
    }
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) memcpy(out + i + 8 * v, &sums[v], sizeof next);
  }
}

// One thread's work, a channel at a time.
template <class Products>
class Channels {
  using Sum = typename Products::Sum;
  static constexpr bool kIsMantissa = std::is_same_v<Sum, float>;

 public:
  Channels(const Tables<Products>& circuit, const ImageProduct& product, const Phases& phases,
           Scratch& scratch)
      : circuit_(circuit), product_(product), phases_(phases) {
    const primitive::WindowGeometry& geometry = product.geometry;
    const int64_t cells = phases.cells, in_phases = geometry.down.stride * geometry.across.stride;
    const int64_t in_quads = std::ssize(phases.quads) * kQuad << std::max(circuit.bits, 3);
    const int64_t words = (2 * in_phases + geometry.offsets() + 1) * cells + in_quads;
    // Vectors read past the cells in use, where a stray subnormal would be slow.
    std::byte* memory = scratch.reserve(words * sizeof(Sum));
    std::fill_n(memory, words * sizeof(Sum), std::byte{});
    pixels_ = reinterpret_cast<float*>(memory);
    indices_ = reinterpret_cast<uint32_t*>(pixels_ + in_phases * cells);
    products_ = reinterpret_cast<Sum*>(indices_ + in_phases * cells);
    sums_ = products_ + geometry.offsets() * cells;
    quads_ = sums_ + cells;
  }

  APPROXNN_RULE void convolve(int64_t channel) {
    const primitive::WindowGeometry& geometry = product_.geometry;
    const int height = geometry.down.positions, width = geometry.across.positions;
    const float* weights = product_.weights + channel * geometry.offsets();
    const bool weights_are_ordinary = are_ordinary(weights, geometry.offsets());
    if (!uses_vbmi()) lay_side_by_side(weights);
    for (int64_t image = 0; image < product_.images; ++image)
      for (int top = 0; top < height; top += phases_.band_rows) {
        const int rows = std::min(phases_.band_rows, height - top), count = rows * phases_.pitch;
        const int64_t first = ((channel * product_.images + image) * height + top) * width;
        const float* plane =
            product_.planes + (image * product_.channels + channel) * geometry.pixels();
        if (!deal_out(plane, top, rows + phases_.extra_rows) || !weights_are_ordinary) {
          add_by_rule(weights, count);
        } else if (uses_vbmi()) {
          add_with_vbmi(weights, count);
        } else {
          look_up((rows + phases_.extra_rows) * phases_.pitch);
          add_planes(products_, phases_.in_products, count, sums_);
        }
        auto* band = reinterpret_cast<float*>(sums_);
        copy_rows<8>(band, phases_.pitch, product_.sums.template as<float>() + first, width, rows,
                     width);
        if (product_.totals == nullptr) continue;
        add_planes(pixels_, phases_.in_phases, count, band);
        for (int y = 0; y < rows; ++y) {
          double* totals = product_.totals + first + y * width;
#pragma omp simd
          for (int x = 0; x < width; ++x) totals[x] = band[y * phases_.pitch + x];
        }
      }
  }

 private:
  bool uses_vbmi() const { return circuit_.bytes.bytes != nullptr; }
  void add_with_vbmi([[maybe_unused]] const float* weights, [[maybe_unused]] int count) {
#ifdef __x86_64__
    (kIsMantissa ? sum_mantissas_vbmi : sum_integers_vbmi)(
        circuit_.bytes,
        {pixels_, weights, phases_.in_phases.data(), product_.geometry.offsets(), count, sums_});
#endif
  }

  APPROXNN_RULE static bool are_ordinary(const float* operands, int count) {
    int others = 0;
    if constexpr (kIsMantissa) {
#pragma omp simd reduction(| : others)
      for (int i = 0; i < count; ++i) others |= Products::is_ordinary(operands[i]) ? 0 : -1;
    }
    return others == 0;
  }

  // quads_[quad][the pixel's index][the quad's offset]
  APPROXNN_RULE void lay_side_by_side(const float* weights) {
    const int bits = circuit_.bits;
    Sum* out = quads_;
    for (const Phases::Quad& quad : phases_.quads) {
      const Sum* rows[kQuad];
      Sum scales[kQuad];
      for (int k = 0; k < kQuad; ++k) {
        const float weight = weights[quad.offsets[k]];
        rows[k] = circuit_.table.data() + (circuit_.index_of(weight) << bits);
        if constexpr (kIsMantissa) scales[k] = Products::scale_of(weight);
      }
#pragma omp simd
      for (int i = 0; i < 1 << bits; ++i) {
#pragma GCC unroll 4
        for (int k = 0; k < kQuad; ++k)
          out[kQuad * i + k] = kIsMantissa ? rows[k][i] * scales[k] : rows[k][i];
      }
      out += kQuad << bits;
    }
  }

  // Fills the phases with `rows` rows from the position `top` on. True if all are ordinary.
  APPROXNN_RULE bool deal_out(const float* plane, int top, int rows) {
    auto [down, across] = product_.geometry;
    down.padding -= top * down.stride;
    down.positions = rows, across.positions = phases_.pitch;
    down.dilation = across.dilation = 1;
    const int count = static_cast<int>(divide_up(rows * phases_.pitch, 8)) * 8;
    bool is_ordinary = true;
    for (int y = 0, start = 0; y < down.stride; ++y)
      for (int x = 0; x < across.stride; ++x, start += phases_.cells) {
        float* pixels = pixels_ + start;
        uint32_t* indices = indices_ + start;
        std::fill_n(pixels + count - 8, 8, 0.0F);
        unfold_offset({down, across}, {down, y}, {across, x}, plane, *product_.padding, pixels);
        is_ordinary &= are_ordinary(pixels, count);
        if (uses_vbmi()) continue;
#pragma omp simd
        for (int i = 0; i < count; ++i) indices[i] = kQuad * circuit_.index_of(pixels[i]);
      }
    return is_ordinary;
  }

  template <int Count>
  APPROXNN_RULE void look_up(const Phases::Quad& quad, const Sum* entries, int cells) {
    if constexpr (Count > 1)
      if (quad.count < Count) return look_up<Count - 1>(quad, entries, cells);
    const uint32_t* indices = indices_ + quad.phase * phases_.cells;
    const float* pixels = pixels_ + quad.phase * phases_.cells;
    Sum* planes[kQuad];
    for (int k = 0; k < kQuad; ++k) planes[k] = products_ + quad.offsets[k] * phases_.cells;
    for (int i = 0; i < cells; i += 8) {
      Octet<uint32_t> scales;
      memcpy(&scales, pixels + i, sizeof scales);
      scales &= ~rules::kFractionBits;
      transpose_quads<Sum>([&](int k) { return entries + indices[i + k]; },
                           [&](int k, const Octet<Sum>& found) {
                             Octet<Sum> products = found;
                             if constexpr (kIsMantissa)
                               products *= reinterpret_cast<Octet<float>>(scales);
                             if (k < Count) memcpy(planes[k] + i, &products, sizeof products);
                           });
    }
  }
  APPROXNN_RULE void look_up(int cells) {
    for (size_t i = 0; i < phases_.quads.size(); ++i)
      look_up<kQuad>(phases_.quads[i], quads_ + (i * kQuad << circuit_.bits), cells);
  }

  void add_by_rule(const float* weights, int count) {
    if constexpr (kIsMantissa)
      for (int i = 0; i < count; ++i) {
        sums_[i] = 0;
        for (size_t k = 0; k < phases_.in_phases.size(); ++k)
          sums_[i] = rules::add_product(
              sums_[i], circuit_.circuit.multiply(pixels_[phases_.in_phases[k] + i], weights[k]));
      }
  }

  const Tables<Products>& circuit_;
  const ImageProduct& product_;
  const Phases& phases_;
  float* pixels_;      // [phase][cell]
  uint32_t* indices_;  // likewise
  Sum* products_;      // [offset][cell]
  Sum *sums_, *quads_;
};

template <class Products>
APPROXNN_RULE void convolve_each(Channels<Products> channels, Span span) {
  for (int64_t i = 0; i < span.count; ++i) channels.convolve(span.first + i);
}

#ifdef __x86_64__
template <class Products>
[[gnu::target("avx2")]] void convolve_each_avx2(const Channels<Products>& channels, Span span) {
  convolve_each(channels, span);
}
#endif

bool suits_depthwise(const ImageProductShape& shape) {
  const auto fits = [](const primitive::WindowAxis& axis) {
    return axis.stride <= kMostStride && (axis.kernel - 1) * axis.dilation <= kMostReach;
  };
  const auto [down, across] = shape.geometry;
  return shape.is_depthwise() && fits(down) && fits(across) && across.positions <= 1 << 16;
}

template <class Products>
class WithDepthwise final : public PreparedCircuit {
 public:
  WithDepthwise(std::shared_ptr<const PreparedCircuit> matrices, const CircuitView& view,
                Workspace& workspace)
      : matrices_(std::move(matrices)),
        circuit_(std::make_shared<Tables<Products>>(view, workspace)),
        workspace_(workspace) {}

  std::string kernel() const override { return matrices_->kernel(); }
  void multiply(const View& first, const View& second, const View& out) const override {
    matrices_->multiply(first, second, out);
  }
  std::shared_ptr<const PreparedCircuit> with_constant_second() const override {
    auto keeping = std::make_shared<WithDepthwise>(*this);
    if (auto matrices = matrices_->with_constant_second()) keeping->matrices_ = std::move(matrices);
    return keeping;
  }

  bool takes_images(const ImageProductShape& shape) const override {
    return suits_depthwise(shape) || matrices_->takes_images(shape);
  }
  int64_t images_per_call(const ImageProductShape& shape) const override {
    return matrices_->images_per_call(shape);
  }

  void convolve(const ImageProduct& product) const override {
    if (!suits_depthwise(product)) return matrices_->convolve(product);
    constexpr int64_t kProductsPerTask = 1 << 15;
    const Phases phases(product.geometry);
    const int64_t products = product.images * product.channels * product.geometry.positions() *
                             product.geometry.offsets();
    const int64_t tasks = std::min({int64_t{workspace_.threads.size()}, product.channels,
                                    divide_up(products, kProductsPerTask)});
    workspace_.threads.run(static_cast<int>(tasks), [&](int task, int thread) {
      const Channels channels(*circuit_, product, phases, workspace_.scratch[thread]);
      const Span span = part_of(product.channels, 1, tasks, task);
#ifdef __x86_64__
      if (workspace_.instructions.vector_bits >= 256) return convolve_each_avx2(channels, span);
#endif
      convolve_each(channels, span);
    });
  }

 private:
  std::shared_ptr<const PreparedCircuit> matrices_;
  std::shared_ptr<const Tables<Products>> circuit_;
  Workspace& workspace_;
};

}  // namespace

std::shared_ptr<const PreparedCircuit> with_depthwise(
    std::shared_ptr<const PreparedCircuit> matrices, const CircuitView& view,
    Workspace& workspace) {
  if (view.kind == CircuitKind::integer_table)
    return std::make_shared<WithDepthwise<IntegerProducts>>(std::move(matrices), view, workspace);
  if (view.bits > kMostMantissaBits) return matrices;
  return std::make_shared<WithDepthwise<MantissaProducts>>(std::move(matrices), view, workspace);
}

}  // namespace approxnn::cpu
