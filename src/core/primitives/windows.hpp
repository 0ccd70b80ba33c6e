// The primitives of convolution and pooling. A *plane* is one channel of one image. A window takes
// each of its *positions* on a plane in turn, and covers a pixel at each of its *offsets*. All
// three are numbered row by row.
#pragma once

#include "core/primitives/grid.hpp"
#include "core/rules/philox.hpp"
#include "core/rules/product.hpp"

namespace approxnn::primitive {

// How a window moves along one axis.
struct WindowAxis {
  int extent, kernel, stride, padding, positions, dilation = 1;

  // -1 in the padding.
  APPROXNN_RULE int pixel_at(int position, int offset) const {
    const int pixel = position * stride + offset * dilation - padding;
    return pixel >= 0 && pixel < extent ? pixel : -1;
  }
  // -1 if no position has `pixel` at `offset`.
  APPROXNN_RULE int position_of(int pixel, int offset) const {
    const int moved = pixel + padding - offset * dilation;
    return moved >= 0 && moved % stride == 0 && moved / stride < positions ? moved / stride : -1;
  }
};

struct WindowGeometry {
  WindowAxis down, across;

  APPROXNN_RULE int pixels() const { return down.extent * across.extent; }
  APPROXNN_RULE int offsets() const { return down.kernel * across.kernel; }
  APPROXNN_RULE int positions() const { return down.positions * across.positions; }
};

// A matrix of patches is [channel, offset][image, position]. Where a plane's offset starts in it:
struct Patches {
  int channels, images;
  APPROXNN_RULE int64_t start(const WindowGeometry& geometry, int plane, int offset) const {
    const int64_t row = int64_t{plane % channels} * geometry.offsets() + offset;
    return (row * images + plane / channels) * geometry.positions();
  }
};

// Images to patches. A row is a plane; a column, an offset and a position.
struct Unfold {
  Grid grid;
  WindowGeometry geometry;
  Patches patches;
  const float* in;
  float* out;
  const float* padding = nullptr;  // one value, or null for 0
  APPROXNN_RULE float outside() const { return padding != nullptr ? *padding : 0; }
  APPROXNN_RULE void operator()(int64_t plane, int64_t column) const {
    const auto [down, across] = geometry;
    const int offset = int(column) / geometry.positions(), at = int(column) % geometry.positions();
    const int y = down.pixel_at(at / across.positions, offset / across.kernel);
    const int x = across.pixel_at(at % across.positions, offset % across.kernel);
    out[patches.start(geometry, int(plane), offset) + at] =
        y < 0 || x < 0 ? outside() : in[plane * geometry.pixels() + y * across.extent + x];
  }
};

// A pixel sums what each window that covers it sends back, in rising order of the offset. A row is
// a plane, and a column a pixel. `source.from(geometry, plane, offset)` maps positions to values.
template <class Source>
struct Fold {
  Grid grid;
  WindowGeometry geometry;
  Source source;
  float* out;
  APPROXNN_RULE void operator()(int64_t plane, int64_t pixel) const {
    const auto [down, across] = geometry;
    float sum = 0;
    for (int i = 0; i < down.kernel; ++i) {
      const int y = down.position_of(int(pixel) / across.extent, i);
      for (int j = 0; j < across.kernel && y >= 0; ++j)
        if (const int x = across.position_of(int(pixel) % across.extent, j); x >= 0)
          sum = rules::add_product(sum, source.from(geometry, int(plane), i * across.kernel + j)(
                                            y * across.positions + x));
    }
    out[plane * grid.columns + pixel] = sum;
  }
};

struct FromPatches {
  Patches patches;
  const float* values;
  APPROXNN_RULE FromPatches from(const WindowGeometry& geometry, int plane, int offset) const {
    return {patches, values + patches.start(geometry, plane, offset)};
  }
  APPROXNN_RULE float operator()(int position) const { return values[position]; }
};

struct FromMaxima {
  const float* dy;
  const int32_t* winners;
  int offset;
  APPROXNN_RULE FromMaxima from(const WindowGeometry& geometry, int plane, int at_offset) const {
    const int64_t start = int64_t{plane} * geometry.positions();
    return {dy + start, winners + start, at_offset};
  }
  APPROXNN_RULE float operator()(int position) const {
    const float gradient = dy[position];
    return winners[position] == offset ? gradient : 0;
  }
};

struct FromMeans {
  const float* dy;
  float count;
  APPROXNN_RULE FromMeans from(const WindowGeometry& geometry, int plane, int) const {
    return {dy + int64_t{plane} * geometry.positions(), static_cast<float>(geometry.offsets())};
  }
  APPROXNN_RULE float operator()(int position) const { return dy[position] / count; }
};

// As in PyTorch, the first of equal values wins, and so does a NaN.
APPROXNN_RULE bool beats(float value, float best) { return (value > best) | (value != value); }

// The largest value under each window and its offset, or without `winners` the mean. Windows have
// no padding or dilation. A row is a plane, and a column a position.
struct Pool {
  Grid grid;
  WindowGeometry geometry;
  const float* in;
  float* out;
  int32_t* winners;
  APPROXNN_RULE void operator()(int64_t plane, int64_t at) const {
    const auto [down, across] = geometry;
    const float* corner = in + plane * geometry.pixels() +
                          int(at) / across.positions * down.stride * across.extent +
                          int(at) % across.positions * across.stride;
    float sum = 0, best = *corner;
    int winner = 0;
    for (int i = 0; i < down.kernel; ++i)
      for (int j = 0; j < across.kernel; ++j) {
        const float value = corner[i * across.extent + j];
        sum += value;
        if (beats(value, best)) best = value, winner = i * across.kernel + j;
      }
    out[plane * grid.columns + at] = winners != nullptr ? best : sum / float(geometry.offsets());
    if (winners != nullptr) winners[plane * grid.columns + at] = winner;
  }
};

// Augmentation: moves each image by up to `padding` pixels each way, with zeros where it leaves a
// gap, and with `flips` mirrors half of them. Image i draws from `random.block(first + i)`. A row
// is a row of pixels.
struct CropAndFlip {
  Grid grid;
  int channels, height, padding;
  bool flips;
  rules::RandomStream random;
  int64_t first;
  const float* in;
  float* out;
  APPROXNN_RULE void operator()(int64_t row, int64_t column) const {
    const rules::PhiloxBlock draw = random.block(first + row / height / channels);
    const auto shift = [&](uint32_t word) {
      return static_cast<int64_t>(uint64_t{word} * (2 * padding + 1) >> 32) - padding;
    };
    const int64_t down = shift(draw.w0), y = row % height + down;
    const int64_t x =
        (flips && draw.w2 % 2 == 1 ? grid.columns - 1 - column : column) + shift(draw.w1);
    const bool is_inside = y >= 0 && y < height && x >= 0 && x < grid.columns;
    out[row * grid.columns + column] = is_inside ? in[(row + down) * grid.columns + x] : 0;
  }
};

}  // namespace approxnn::primitive
