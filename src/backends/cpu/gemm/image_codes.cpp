#include "backends/cpu/gemm/image_codes.hpp"

#include <algorithm>
#include <utility>

#include "backends/cpu/octets.hpp"
#include "core/primitives/primitives.hpp"
#include "core/tensor.hpp"

namespace approxnn::cpu {
namespace {

using Words = Octet<uint32_t>;
constexpr int kMargin = 16;  // words before and after a plane, which masked lanes may read

// Calls visit(i) for each i below `count`. Each call moves about `words` words.
template <class Visit>
void share_out(Workspace& workspace, int64_t count, int64_t words, const Visit& visit) {
  constexpr int64_t kWordsPerTask = 1 << 15;
  const int64_t tasks =
      std::min({int64_t{workspace.threads.size()}, count, divide_up(count * words, kWordsPerTask)});
  workspace.threads.run(static_cast<int>(tasks), [&](int task, int /*thread*/) {
    for (int64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i) visit(i);
  });
}

// The codes or the signs of the images, as [quad of channels][image][pixel].
struct WordPlanes {
  primitive::WindowGeometry geometry;
  int images, quads;
  int64_t stride;
  const uint32_t* words;
  uint32_t padding;
};

// Eight lines from `first` on. Those in one row of positions read neighbouring words, and often the
// next row goes on from there, so a *run* of lanes is one load and one blend.
template <int Stride>
APPROXNN_RULE void unfold_octet(const WordPlanes planes, int first, uint8_t* out) {
  const auto [down, across] = planes.geometry;
  const int offsets = planes.geometry.offsets(), last = planes.images * planes.geometry.pixels();
  int image = first / planes.geometry.positions(), x = first % across.positions;
  int y = first % planes.geometry.positions() / across.positions;
  Octet<int> tops{}, lefts{}, run_of{};
  int64_t starts[8];
  int runs = 0;
  for (int lane = 0; lane < 8;) {
    const int top = y * down.stride - down.padding, left = (x - lane) * Stride - across.padding;
    const int64_t start = (int64_t{image} * down.extent + top) * across.extent + left;
    if (runs == 0 || start != starts[runs - 1]) starts[runs++] = start;
    const Octet<int> lanes{0, 1, 2, 3, 4, 5, 6, 7}, is_later = lanes >= lane;
    tops = is_later ? top : tops;
    lefts = is_later ? left + lanes * Stride : lefts;
    run_of = is_later ? (image < planes.images ? runs - 1 : -1) : run_of;
    lane += across.positions - std::exchange(x, 0);
    if (++y == down.positions) y = 0, ++image;
  }
  for (int i = 0; i < down.kernel; ++i)
    for (int j = 0; j < across.kernel; ++j, out += kQuadBytes) {
      const Octet<int> ys = tops + i * down.dilation, xs = lefts + j * across.dilation;
      const Octet<int> inside = (ys >= 0) & (ys < down.extent) & (xs >= 0) & (xs < across.extent);
      const int64_t shift = int64_t{i} * down.dilation * across.extent + j * across.dilation;
      for (int run = 0; run < runs; ++run) {
        const auto mask = reinterpret_cast<Words>(inside & (run_of == run));
        // A start that is further out has no lane inside.
        const uint32_t* from =
            planes.words + std::clamp<int64_t>(starts[run] + shift, -kMargin, last);
        uint8_t* to = out;
        for (int quad = 0; quad < planes.quads; ++quad) {
          Words found, later, before = Words{} + planes.padding;
          memcpy(&found, from, sizeof found);
          if constexpr (Stride == 2) {
            memcpy(&later, from + 8, sizeof later);
            found = __builtin_shufflevector(found, later, 0, 2, 4, 6, 8, 10, 12, 14);
          }
          if (run > 0) memcpy(&before, to, sizeof before);
          found = (found & mask) | (before & ~mask);
          memcpy(to, &found, sizeof found);
          from += planes.stride, to += offsets * kQuadBytes;
        }
      }
    }
}

APPROXNN_RULE void unfold_strip(const WordPlanes& planes, int first, uint8_t* out) {
  for (int half = 0; half < kStrip; half += 8)
    planes.geometry.across.stride == 1 ? unfold_octet<1>(planes, first + half, out + half * kQuad)
                                       : unfold_octet<2>(planes, first + half, out + half * kQuad);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void unfold_strip_avx2(const WordPlanes& planes, int first, uint8_t* out) {
  unfold_strip(planes, first, out);
}
#endif

}  // namespace

// Each is the window's sum of each pixel's sum over the channels.
void write_totals(const ImageProduct& product, Backend& backend) {
  const int64_t pixels = product.geometry.pixels(), offsets = product.geometry.offsets();
  const int64_t positions = product.geometry.positions(), lines = product.images * positions;
  const Tensor sums(backend, {product.images, pixels}), patches(backend, {offsets, lines});
  for (int64_t image = 0; image < product.images; ++image)
    backend.run(primitive::ColumnSums{primitive::flat(pixels), product.channels,
                                      product.planes + image * product.channels * pixels,
                                      sums.data() + image * pixels});
  const float padding = *product.padding * static_cast<float>(product.channels);
  backend.run(primitive::Unfold{{product.images, offsets * positions},
                                product.geometry,
                                {1, static_cast<int>(product.images)},
                                sums.data(),
                                patches.data(),
                                &padding});
  backend.run(primitive::LineTotals{
      primitive::flat(lines), {patches.data(), 0, 1, lines}, offsets, product.totals});
}

bool packs_from_images(const ImageProductShape& shape) {
  constexpr int64_t kMostDepth = 1 << 16;  // so that the totals are exact in float32
  const int offsets = shape.geometry.offsets();
  return shape.groups == 1 && shape.channels % kQuad == 0 && offsets > 1 &&
         shape.geometry.pixels() > 0 && shape.geometry.across.stride <= 2 &&
         shape.channels * offsets <= kMostDepth;
}

PackedCodes codes_of_patches(const ImageProduct& product, int bits, Workspace& workspace) {
  const int64_t pixels = product.geometry.pixels(), quads = product.channels / kQuad;
  const int64_t lines = product.images * product.geometry.positions();
  const int64_t depth = product.channels * product.geometry.offsets();
  const PackedCodes images(transposed(contiguous_view(const_cast<float*>(product.planes),
                                                      {product.images, product.channels, pixels})),
                           bits, workspace);
  const PackedCodes padding({const_cast<float*>(product.padding), DType::float32, {1, kQuad}}, bits,
                            workspace);
  Codes like = images.from(0, 0);
  const Codes outside = padding.from(0, 0);
  like.range = {std::min(like.range.least, outside.range.least),
                std::max(like.range.most, outside.range.most)};
  PackedCodes patches(lines, depth, like, workspace);

  // An odd number of cache lines keeps the planes out of each other's sets.
  const int64_t stride = (divide_up(product.images * pixels + 2 * kMargin, kStrip) | 1) * kStrip;
  const Tensor memory(workspace.backend, {quads, stride}, DType::int32);
  uint32_t* words = memory.data<uint32_t>() + kMargin;
  for (int is_sign = 0; is_sign < (like.to_signs != 0 ? 2 : 1); ++is_sign) {
    share_out(workspace, quads, stride, [&](int64_t quad) {
      for (int64_t image = 0; image < product.images; ++image) {
        const uint8_t* from =
            images.from(image, 0).bytes + is_sign * like.to_signs + quad * kQuadBytes;
        uint32_t* to = words + quad * stride + image * pixels;
        for (int64_t pixel = 0; pixel < pixels; pixel += kStrip, from += like.strip_stride)
          memcpy(to + pixel, from, kQuadBytes);
      }
    });
    WordPlanes planes{product.geometry, static_cast<int>(product.images), static_cast<int>(quads),
                      stride, words};
    memcpy(&planes.padding, outside.bytes + is_sign * outside.to_signs, kQuad);
    share_out(workspace, divide_up(lines, kStrip), depth * kStrip / kQuad, [&](int64_t strip) {
      const auto first = static_cast<int>(strip * kStrip);
      const Codes to = patches.from(0, first);
#ifdef __x86_64__
      if (workspace.instructions.vector_bits >= 256)
        return unfold_strip_avx2(planes, first, to.bytes + is_sign * to.to_signs);
#endif
      unfold_strip(planes, first, to.bytes + is_sign * to.to_signs);
    });
  }
  return patches;
}

PackedCodes codes_of_filters(const View& filters, int offsets, int bits, Workspace& workspace) {
  const int64_t count = filters.shape[0], depth = filters.shape[1];
  const PackedCodes plain(filters, bits, workspace);
  PackedCodes regrouped(count, depth, plain.from(0, 0), workspace);
  share_out(workspace, divide_up(count, kStrip), depth * kStrip, [&](int64_t strip) {
    const Codes in = plain.from(0, strip * kStrip), out = regrouped.from(0, strip * kStrip);
    for (int is_sign = 0; is_sign < (in.to_signs != 0 ? 2 : 1); ++is_sign)
      for (int64_t first = 0; first < depth / kQuad; first += offsets)
        for (int offset = 0; offset < offsets; ++offset) {
          const uint8_t* from = in.bytes + is_sign * in.to_signs + first * kQuadBytes;
          uint8_t* to = out.bytes + is_sign * out.to_signs + (first + offset) * kQuadBytes;
#pragma GCC unroll 4
          for (int part = 0; part < kQuadBytes; part += 16) {
            VectorOf<uint32_t, 4>::Type words{}, found;
#pragma GCC unroll 4
            for (unsigned channel = 0; channel < kQuad; ++channel) {
              const unsigned step = channel * offsets + offset;
              memcpy(&found, from + step / kQuad * kQuadBytes + part, sizeof found);
              words |= (found >> 8 * (step % kQuad) & 255) << 8 * channel;
            }
            memcpy(to + part, &words, sizeof words);
          }
        }
  });
  return regrouped;
}

}  // namespace approxnn::cpu
