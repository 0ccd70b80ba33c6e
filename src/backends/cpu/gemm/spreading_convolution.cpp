#include "backends/cpu/gemm/spreading_convolution.hpp"

#include <algorithm>
#include <bit>

#include "backends/cpu/gemm/tiling.hpp"
#include "core/rules/integer.hpp"
#include "core/tensor.hpp"

namespace approxnn::cpu {
namespace {

const SpreadingKernel& spreading_kernel_for([[maybe_unused]] int vector_bits) {
#ifdef __x86_64__
  if (vector_bits >= 256) return vector_bits == 512 ? kSpreadingAvx512 : kSpreadingAvx2;
#endif
  return kSpreadingPortable;
}

bool may_spread(const ImageProductShape& shape) {
  constexpr int64_t kMostElements = 1 << 24;  // in an image, which bounds the lists of terms
  const auto fits = [](const primitive::WindowAxis& axis) {
    return axis.kernel == kSpreadSide && axis.stride == 1 && axis.dilation == 1 &&
           axis.padding < kSpreadSide && axis.extent > 0;
  };
  return shape.groups == 1 && fits(shape.geometry.down) && fits(shape.geometry.across) &&
         shape.geometry.pixels() * std::max<int64_t>(shape.channels, 16) <= kMostElements;
}

}  // namespace

// The channels are taken in *groups*, whose rows fit in the L2 cache.
class SpreadingConvolution::Call {
 public:
  Call(const SpreadingConvolution& table, const ImageProduct& product)
      : table_(table),
        product_(product),
        instructions_(table.workspace_.instructions),
        lanes_(table.kernel_.lanes),
        padding_(rules::table_index(*product.padding, table.bits_)),
        pixels_(product.geometry.pixels()),
        cells_(int64_t{product.geometry.down.extent + 2} * (product.geometry.across.extent + 2)) {
    int64_t least = 0, most = 0;
    for (int weight = 0; weight < 1 << table.bits_; ++weight) {
      const int64_t at_padding = table.by_weight_[weight * table.codes_ + padding_];
      least = std::min(least, table.least_[weight] - at_padding);
      most = std::max(most, table.most_[weight] - at_padding);
    }
    is_narrow_ = most - least <= UINT16_MAX;
    least_ = is_narrow_ ? static_cast<uint32_t>(least) : 0;
    row_words_ = vectors_in_row(is_narrow_) * lanes_;
    groups_ = divide_up(product.channels, kMostChannels);
    group_size_ = static_cast<int>(divide_up(product.channels, groups_));
    // An odd number of vectors keeps the codes out of each other's cache sets.
    code_words_ = (group_size_ * row_words_ / lanes_ | 1) * lanes_;

    Backend& backend = table.workspace_.backend;
    terms_ = Tensor(backend, {groups_, product.images, pixels_ * group_size_ + kTermSlack},
                    DType::int32);
    ends_ = Tensor(backend, {groups_, product.images, pixels_}, DType::int32);
    runs_.resize(product.images * product.channels);
  }

  void list_terms(int64_t image, int64_t group, Scratch& scratch) {
    constexpr int kPixels = 128;  // at a time, within the L1 cache
    const Span channels = part_of(product_.channels, 1, groups_, group);
    const size_t room = (kPixels + kTermSlack) * group_size_;
    auto* marked = reinterpret_cast<float*>(scratch.reserve(3 * room * sizeof(float)));
    float *by_pixel = marked + room, *unused_scales = by_pixel + room;
    const int64_t first = image * product_.channels + channels.first;
    int count = 0;
    for (int pixel = 0; pixel < pixels_; pixel += kPixels) {
      const int some = std::min(kPixels, pixels_ - pixel);
      for (uint32_t c = 0; c < static_cast<uint32_t>(channels.count); ++c)
        runs_[first + c] |= table_.kernel_.mark(
            product_.planes + (first + c) * pixels_ + pixel, some,
            {table_.bits_, padding_, 4 * c * row_words_, 4U * code_words_}, marked + c * kPixels);
      instructions_.transpose({marked, kPixels, channels.count, some}, by_pixel, channels.count);
      int* ends = ends_of(image, group) + pixel;
      instructions_.pack_terms({by_pixel, channels.count, some, channels.count}, 23,
                               {unused_scales, terms_of(image, group) + count, ends});
#pragma omp simd
      for (int i = 0; i < some; ++i) ends[i] += count;
      count = ends[some - 1];
    }
  }

  void convolve(const Span& images, const Span& filters, Scratch& scratch) const {
    const int64_t row_room = int64_t{table_.codes_} * code_words_;
    const int64_t sum_room = images.count * cells_ * lanes_, line_room = lanes_ * table_.codes_;
    auto* rows =
        reinterpret_cast<uint32_t*>(scratch.reserve(4 * (row_room + sum_room + line_room)));
    uint32_t *sums = rows + row_room, *lines = sums + sum_room;
    std::fill_n(sums, sum_room + line_room, 0);
    std::vector<uint32_t> of_padding(lanes_);
    for (int64_t group = 0; group < groups_; ++group) {
      const Span channels = part_of(product_.channels, 1, groups_, group);
      for (int c = 0; c < channels.count; ++c) {
        uint32_t runs = 0;
        for (int64_t image = images.first; image < images.first + images.count; ++image)
          runs |= runs_[image * product_.channels + channels.first + c];
        write_rows(filters, channels.first + c, runs, lines, rows + c * row_words_, of_padding);
      }
      for (int i = 0; i < images.count; ++i)
        table_.kernel_.spread({reinterpret_cast<const char*>(rows),
                               terms_of(images.first + i, group), ends_of(images.first + i, group),
                               product_.geometry.down.extent, product_.geometry.across.extent,
                               is_narrow_, least_, sums + i * cells_ * lanes_});
    }
    for (int i = 0; i < images.count; ++i)
      store(sums + i * cells_ * lanes_, of_padding.data(), images.first + i, filters);
  }

  int64_t groups() const { return groups_; }

 private:
  static constexpr int kMostChannels = 16;  // in a group

  uint32_t* terms_of(int64_t image, int64_t group) const {
    return terms_.data<uint32_t>() + (group * product_.images + image) * terms_.shape()[2];
  }
  int* ends_of(int64_t image, int64_t group) const {
    return ends_.data<int>() + (group * product_.images + image) * pixels_;
  }

  // One channel's rows, from `lines` that each have one weight's products, or two's. It also adds
  // up each filter's products with the padding.
  void write_rows(const Span& filters, int64_t channel, uint32_t runs, uint32_t* lines,
                  uint32_t* rows, std::vector<uint32_t>& of_padding) const {
    const int codes = table_.codes_, in_word = is_narrow_ ? 2 : 1;
    const int32_t* const zeros = &table_.by_weight_[codes << table_.bits_];
    for (int offset = 0; offset < kSpreadOffsets; offset += in_word, rows += lanes_) {
      const bool has_high = is_narrow_ && offset + 1 < kSpreadOffsets;
      const auto each_stretch = [&](const auto& visit) {
        for (uint32_t left = runs; left != 0; left &= left + (left & -left)) {
          const int first = std::countr_zero(left);
          visit(first * kCodesInRun, std::countr_one(left >> first) * kCodesInRun);
        }
      };
      for (int f = 0; f < filters.count; ++f) {
        const float* weights = product_.weights + offset +
                               ((filters.first + f) * product_.channels + channel) * kSpreadOffsets;
        const auto products_of = [&](float weight) {
          return &table_.by_weight_[rules::table_index(weight, table_.bits_) * codes];
        };
        const int32_t *low = products_of(weights[0]),
                      *high = has_high ? products_of(weights[1]) : zeros;
        const uint32_t less =
            low[padding_] + least_ + (has_high ? (high[padding_] + least_) << 16 : 0);
        of_padding[f] += low[padding_] + high[padding_];
        each_stretch([&](int first, int count) {
          table_.kernel_.pair(low + first, high + first, less, count, lines + f * codes + first);
        });
      }
      each_stretch([&](int first, int count) {
        instructions_.transpose({reinterpret_cast<float*>(lines + first), codes, lanes_, count},
                                reinterpret_cast<float*>(rows + first * code_words_), code_words_);
      });
    }
  }

  // The positions' sums are first moved together, to the start of the image's cells.
  void store(uint32_t* cells, const uint32_t* of_padding, int64_t image,
             const Span& filters) const {
    const auto [down, across] = product_.geometry;
    const int64_t pitch = across.extent + 2,
                  first = (2 - down.padding) * pitch + 2 - across.padding;
    table_.kernel_.gather(
        {cells + first * lanes_, pitch, down.positions, across.positions, of_padding, cells});
    const View& out = product_.sums;
    const Block block{reinterpret_cast<float*>(cells), lanes_, product_.geometry.positions(),
                      filters.count};
    float* corner = &element(out, image * block.rows, filters.first);
    if (out.strides[1] != 1) return instructions_.transpose(block, corner, out.strides[1]);
    for (int64_t i = 0; i < block.rows; ++i)
      memcpy(corner + i * out.strides[0], cells + i * lanes_, filters.count * sizeof(float));
  }

  const SpreadingConvolution& table_;
  const ImageProduct& product_;
  const InstructionSet& instructions_;
  int lanes_;
  uint32_t padding_, least_;
  int pixels_;
  int64_t cells_, groups_;
  bool is_narrow_;
  int row_words_, group_size_, code_words_;
  Tensor terms_, ends_;         // [group][image][...]
  std::vector<uint32_t> runs_;  // [image][channel]
};

SpreadingConvolution::SpreadingConvolution(const CircuitView& table, Workspace& workspace)
    : workspace_(workspace),
      kernel_(spreading_kernel_for(workspace.instructions.vector_bits)),
      bits_(table.bits),
      codes_(std::max(1 << bits_, kCodesInRun)),
      by_weight_(((1 << bits_) + 1) * codes_) {
  for (int weight = 0; weight < 1 << bits_; ++weight) {
    int32_t* products = &by_weight_[weight * codes_];
    for (int code = 0; code < 1 << bits_; ++code)
      products[code] = table.entries[code << bits_ | weight];
    const auto [least, most] = std::minmax_element(products, products + (1 << bits_));
    least_.push_back(*least), most_.push_back(*most);
  }
  may_be_narrow_ = int64_t{std::ranges::max(most_)} - std::ranges::min(least_) <= UINT16_MAX;
}

int64_t SpreadingConvolution::image_parts(const ImageProductShape& shape) const {
  const int64_t threads = workspace_.threads.size();
  return divide_up(threads, divide_up(shape.filters, kernel_.lanes));
}

int64_t SpreadingConvolution::images_per_call(const ImageProductShape& shape) const {
  constexpr int64_t kPixels = 1 << 14;
  return image_parts(shape) * divide_up(kPixels, shape.geometry.pixels());
}

double SpreadingConvolution::cost(const ImageProductShape& shape) const {
  if (!may_spread(shape)) return INFINITY;
  const int64_t pixels = shape.geometry.pixels();
  // The row's length in cache lines, which come from the L2 cache.
  const double lines = vectors_in_row(may_be_narrow_) * std::max(kernel_.lanes / 16.0, 0.6);
  const double per_channel =
      lines * (0.8 * shape.images * pixels + 5.5 * image_parts(shape) * std::min(codes_, 160));
  constexpr int kChannelsForSums = 6;  // clearing and storing them takes as long
  return divide_up(shape.filters, kernel_.lanes) * (shape.channels + kChannelsForSums) *
         per_channel;
}

void SpreadingConvolution::convolve(const ImageProduct& product) const {
  Call call(*this, product);
  ThreadPool& threads = workspace_.threads;
  const int64_t lists = product.images * call.groups();
  const int64_t listers = std::min<int64_t>(lists, threads.size());
  threads.run(static_cast<int>(listers), [&](int task, int thread) {
    for (int64_t i = lists * task / listers; i < lists * (task + 1) / listers; ++i)
      call.list_terms(i / call.groups(), i % call.groups(), workspace_.scratch[thread]);
  });
  const int64_t parts = std::min(product.images, image_parts(product));
  const int64_t blocks = divide_up(product.filters, kernel_.lanes);
  threads.run(static_cast<int>(parts * blocks), [&](int task, int thread) {
    call.convolve(part_of(product.images, 1, parts, task % parts),
                  part_of(product.filters, kernel_.lanes, blocks, task / parts),
                  workspace_.scratch[thread]);
  });
}

}  // namespace approxnn::cpu
