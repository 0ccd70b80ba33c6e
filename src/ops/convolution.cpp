#include "ops/convolution.hpp"

#include <algorithm>

#include "core/image_product.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// [a, b, ...] seen as [b, a, ...].
Tensor with_first_axes_swapped(const Tensor& tensor) {
  View view = tensor.view();
  std::swap(view.shape[0], view.shape[1]);
  std::swap(view.strides[0], view.strides[1]);
  return tensor.viewed_as(view);
}

// Images as the matrix [channel][image, pixel]. That is a view of one image, or of channels-last
// ones.
Tensor by_channel(const Tensor& images) {
  const Shape& shape = images.shape();
  const int64_t pixels = shape[0] * shape[2] * shape[3];
  if (is_channels_last(images)) return transposed(reshaped(images, {pixels, shape[1]}));
  return reshaped(with_first_axes_swapped(images).contiguous(), {shape[1], pixels});
}

// The reverse, as a view of a contiguous matrix.
Tensor as_images(const Tensor& matrix, const Shape& shape) {
  return with_first_axes_swapped(reshaped(matrix, {shape[1], shape[0], shape[2], shape[3]}));
}

// A matrix as a batch of one for each group, if there are several.
Tensor by_group(const Tensor& matrix, int64_t groups) {
  if (groups == 1) return matrix;
  const auto [data, type, shape, strides] = matrix.view();
  const int64_t rows = shape[0] / groups;
  return matrix.viewed_as(
      {data, type, {groups, rows, shape[1]}, {rows * strides[0], strides[0], strides[1]}});
}

// The three passes as matrix products with patches[depth][image, position]. Positions fill the
// vector lanes however few the filters are. The batch is taken a few images at a time, which bounds
// the scratch memory and changes no bit of a table's result. Channels-last images are
// turned into planes a part at a time too, unless they are their own patches.
class Convolution final : public ProductOp {
 public:
  Convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const primitive::WindowGeometry& geometry, int64_t groups)
      : ProductOp(
            x,
            by_group(reshaped(weight, {weight.shape()[0], weight.shape()[1] * geometry.offsets()}),
                     groups),
            bias,
            {x.shape()[0], weight.shape()[0], geometry.down.positions, geometry.across.positions}),
        backend_(x.backend()),
        geometry_(geometry),
        groups_(groups),
        filters_(weight.shape()[0]),
        depth_(x.shape()[1] * geometry.offsets()),
        positions_(geometry.positions()) {}

 private:
  void output(const ForwardPass& pass, const Tensor& y) const override {
    const ImageProductShape shape = shape_of(x_.shape()[0]);
    const bool takes_images = pass.takes_images(shape);
    const bool encodes_images = takes_images || (pass.is_elementwise() && repeats_pixels());
    const Tensor padding = encodes_images ? pass.encode(zero()).codes : Tensor();
    const int64_t per_call = takes_images ? pass.images_per_call(shape) : 0;
    in_parts(
        per_call > 0
            ? Cut{shape.images, divide_up(shape.images, per_call), false}
            : cut(shape.images, pass.has_fixed_order(), !(takes_images && shape.is_depthwise())),
        [&](int64_t /*part*/, int64_t first, int64_t count) {
          const Tensor images = rows_of(x_, first, count), out = rows_of(y, first, count);
          const bool is_direct = is_channels_last(out) ? groups_ == 1 : count == 1;
          const Tensor sums =
              is_direct ? by_channel(out) : Tensor(backend_, {filters_, count * positions_});
          Encoded input = pass.encode(encodes_images ? images.contiguous() : lines(patches(images)),
                                      first * positions_);
          if (takes_images) {
            pass.convolve(lines(sums), input, padding, shape_of(count), bias_);
          } else {
            if (encodes_images) input.codes = lines(patches(input.codes, padding));
            pass.multiply(lines(sums), input, bias_);
          }
          if (!is_direct) out.copy_from(as_images(sums, out.shape()));
        });
  }

  Tensor weight_gradient(const BackwardPasses& passes, const Tensor& dy) const override {
    Tensor dw = Tensor::filled(backend_, weight_.shape(), 0);
    // An exact product may sum in any order, so it takes all of a part's images in one sum.
    const bool by_image = passes.has_fixed_order(kWeightGradient);
    const bool saves_images = passes.saves_elementwise() && repeats_pixels();
    const Tensor padding = saves_images ? passes.saved(zero()) : Tensor();
    const int64_t batch = x_.shape()[0], room = backend_.shares_host_memory() ? 1 << 21 : 1 << 24;
    const int64_t most_sums = std::max<int64_t>(1, room / std::max<int64_t>(1, dw.size()));
    // Sums wait in `sums` until they can be added in order, so a long batch takes several rounds.
    const int64_t most_images =
        by_image ? most_sums : most_sums * images_within(kPartInCache, true);
    for (int64_t start = 0; start < batch; start += most_images) {
      const Cut round = cut_gradient(std::min(most_images, batch - start), false, by_image);
      const int64_t all_sums = by_image ? round.images : round.parts;
      const Tensor sums(backend_, {all_sums, filters_, depth_ / groups_});
      in_parts(round, [&](int64_t part, int64_t first, int64_t images) {
        const int64_t count = by_image ? images : 1, terms = images * positions_ / count;
        const Tensor x = rows_of(x_, start + first, images);
        const Tensor saved_images = saves_images ? passes.saved(x) : Tensor();
        const Tensor slope = rows_of(dy, start + first, images);
        const Tensor out = rows_of(sums, by_image ? first : part, count);
        if (saves_images && round.offers_images &&
            passes.weight_gradient(shape_of(images), out, saved_images, padding, slope))
          return;
        const Tensor saved = (saves_images ? patches(saved_images, padding)
                                           : transposed(passes.saved(lines(patches(x)))))
                                 .contiguous();
        const Tensor inputs = with_first_axes_swapped(reshaped(saved, {depth_, count, terms}));
        const Tensor gradients =
            reshaped((by_image ? slope : with_first_axes_swapped(slope)).contiguous(),
                     {count, filters_, terms});
        // A product has one batch axis, for the images or else for the groups.
        if (groups_ == 1)
          return passes.weight_gradient(out, transposed(inputs), transposed(gradients),
                                        (start + first) * positions_);
        for (int64_t i = 0; i < count; ++i)
          passes.weight_gradient(transposed(grouped_at(out, i)), grouped_at(inputs, i),
                                 grouped_at(gradients, i), (start + first + i) * positions_,
                                 groups_);
      });
      backend_.run(primitive::ColumnSums{primitive::flat(dw.size()), all_sums, sums.data(),
                                         dw.data(), /*extends_products=*/true});
    }
    return reshaped(
        dw, {filters_, x_.shape()[1] / groups_, geometry_.down.kernel, geometry_.across.kernel});
  }

  void input_gradient(const BackwardPasses& passes, const Tensor& dy,
                      const Tensor& dx) const override {
    const bool in_order = passes.has_fixed_order(kInputGradient);
    const Cut parts = cut_gradient(x_.shape()[0], in_order, in_order);
    in_parts(parts, [&](int64_t /*part*/, int64_t first, int64_t count) {
      const Tensor out = rows_of(dx, first, count), slope = rows_of(dy, first, count);
      if (parts.offers_images && passes.input_gradient(shape_of(count), out, slope)) return;
      const Tensor sums(backend_, {depth_, count * positions_});
      passes.input_gradient(
          lines(sums), lines(by_channel(slope)),
          [&] { return lines(patches(rows_of(x_, first, count))); }, first * positions_);
      const Tensor planes = is_channels_last(out) ? Tensor(backend_, out.shape()) : out;
      backend_.run(
          primitive::Fold<primitive::FromPatches>{{count * x_.shape()[1], geometry_.pixels()},
                                                  geometry_,
                                                  {layout(count), sums.data()},
                                                  planes.data()});
      if (planes.data() != out.data()) out.copy_from(planes);
    });
  }

  // Each position over the batch, and then the positions.
  Tensor bias_gradient(const Tensor& dy) const override {
    const bool is_last = is_channels_last(dy);
    const Tensor sums(backend_,
                      is_last ? Shape{positions_, filters_} : Shape{filters_, positions_});
    Tensor db(backend_, {filters_});
    backend_.run(
        primitive::ColumnSums{primitive::flat(sums.size()), x_.shape()[0], dy.data(), sums.data()});
    const Tensor by_position = is_last ? sums : transposed(sums).contiguous();
    backend_.run(primitive::ColumnSums{primitive::flat(filters_), positions_, by_position.data(),
                                       db.data()});
    return db;
  }

  // Floats in a part's patches or sums: to stay in a core's L2 cache, in the shared cache, at most
  // to repay packing, and to keep a GPU's launches few.
  static constexpr int64_t kPartInCache = 1 << 16, kPartInSharedCache = 1 << 19,
                           kLargestPart = 1 << 22, kPartOnGpu = 1 << 25;

  static constexpr int64_t kPositionsToRepayPacking = 640;

  struct Cut {
    int64_t images, parts;
    bool side_by_side;  // each part on one thread; otherwise all threads on each part in turn
    bool offers_images = false;  // to an exact product, before their patches are made
  };

  int64_t floats_per_image(bool unfolds) const {
    return std::max({unfolds ? depth_ * positions_ : x_.shape()[1] * geometry_.pixels(),
                     filters_ * positions_, int64_t{1}});
  }
  int64_t images_within(int64_t floats, bool unfolds) const {
    return std::max<int64_t>(1, floats / floats_per_image(unfolds));
  }

  // `packs_weights` is for a table's kernels, which may pack all of the weights for each part.
  Cut cut(int64_t images, bool packs_weights, bool unfolds = true) const {
    const auto within = [&](int64_t floats) { return images_within(floats, unfolds); };
    if (!backend_.shares_host_memory())
      return {images, divide_up(images, within(kPartOnGpu)), false};
    const int64_t repaying = packs_weights ? divide_up(kPositionsToRepayPacking, positions_) : 1;
    // Each thread then reads all of the weights, so they must fit in its cache.
    const int64_t threads = backend_.threads();
    if (images < threads || weight_.size() > kPartInCache ||
        floats_per_image(unfolds) > kPartInSharedCache) {
      const int64_t each =
          std::max(within(kPartInSharedCache), std::min(repaying, within(kLargestPart)));
      return {images, divide_up(images, each), false};
    }
    const int64_t each = divide_up(
        images,
        threads * std::max(within(kPartInCache), std::min(repaying, within(kPartInSharedCache))));
    return {images, std::min(images, threads * each), true};
  }

  // A library's kernels for images waste their lanes on one or two channels.
  Cut cut_gradient(int64_t images, bool packs_weights, bool has_fixed_order) const {
    Cut whole = cut(images, packs_weights, false);
    whole.offers_images =
        whole.side_by_side && !has_fixed_order && repeats_pixels() && x_.shape()[1] > 2;
    return whole.offers_images ? whole : cut(images, packs_weights);
  }

  template <class Visit>
  void in_parts(const Cut& cut, const Visit& visit) const {
    const auto visit_part = [&](int64_t part) {
      const int64_t first = cut.images * part / cut.parts;
      visit(part, first, cut.images * (part + 1) / cut.parts - first);
    };
    if (cut.side_by_side) return backend_.side_by_side(static_cast<int>(cut.parts), visit_part);
    for (int64_t part = 0; part < cut.parts; ++part) visit_part(part);
  }

  ImageProductShape shape_of(int64_t images) const {
    return {geometry_, images, x_.shape()[1], filters_, groups_};
  }
  primitive::Patches layout(int64_t images) const { return {int(x_.shape()[1]), int(images)}; }

  // If so, the images are less to encode than their patches.
  bool repeats_pixels() const { return geometry_.offsets() * positions_ > geometry_.pixels(); }
  Tensor zero() const { return Tensor::filled(backend_, {1, 1}, 0); }

  // Without a `padding`, zeros surround the images.
  Tensor patches(const Tensor& images, const Tensor& padding = {}) const {
    const auto stays = [](const primitive::WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0;
    };
    if (stays(geometry_.down) && stays(geometry_.across)) return by_channel(images);
    const int64_t count = images.shape()[0];
    Tensor matrix(backend_, {depth_, count * positions_});
    backend_.run(primitive::Unfold{{count * x_.shape()[1], geometry_.offsets() * positions_},
                                   geometry_,
                                   layout(count),
                                   images.contiguous().data(),
                                   matrix.data(),
                                   padding.data()});
    return matrix;
  }

  // A matrix whose columns are positions, as a pass takes it.
  Tensor lines(const Tensor& matrix) const { return transposed(by_group(matrix, groups_)); }

  // Of [count, rows, terms] with any strides: one of the count, as [groups, terms, rows / groups].
  Tensor grouped_at(const Tensor& batch, int64_t index) const {
    return lines(batch.viewed_as(matrix_at(batch.view(), index)));
  }

  Backend& backend_;
  primitive::WindowGeometry geometry_;
  int64_t groups_, filters_, depth_, positions_;
};

}  // namespace

std::shared_ptr<const ProductOp> conv2d_op(const Tensor& x, const Tensor& weight,
                                           const Tensor& bias,
                                           const ConvolutionSettings& settings) {
  constexpr const char* kName = "conv2d";
  const Shape& w = weight.shape();
  if (settings.groups < 1) reject("{}: needs 1 or more groups, not {}", kName, settings.groups);
  if (x.shape().rank() != 4 || w.rank() != 4 || x.shape()[1] % settings.groups != 0 ||
      x.shape()[1] / settings.groups != w[1] || w[0] % settings.groups != 0 ||
      (bias.defined() && bias.shape() != Shape{w[0]}))
    reject(
        "{}: needs input [batch, channels, height, width], weight [filters, channels, height, "
        "width] and bias [filters], not {}, {} and {}",
        kName, to_string(x.shape()), to_string(w), to_string(bias.shape()));
  require_same_device(kName, x, weight);
  if (bias.defined()) require_same_device(kName, x, bias);
  const primitive::WindowGeometry geometry = geometry_of(
      kName, {{w[2], w[3]}, settings.stride, settings.padding, settings.dilation}, x.shape());
  const int down = geometry.down.positions, across = geometry.across.positions;
  require_size_within_limit("conv2d: the output", {x.shape()[0], w[0], down, across});
  require_size_within_limit("conv2d: one image's patches",
                            {x.shape()[1], w[2] * w[3], down, across});
  const bool is_taken = x.type() == DType::float32 && is_channels_last(x);
  return std::make_shared<Convolution>(
      is_taken ? x : packed_floats(kName, x), packed_floats(kName, weight),
      bias.defined() ? packed_floats(kName, bias) : bias, geometry, settings.groups);
}

}  // namespace approxnn
