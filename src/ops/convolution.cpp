#include "ops/convolution.hpp"

#include <algorithm>

#include "core/message.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn {
namespace {

// [a, b, c] seen as [b, a, c].
Tensor with_first_axes_swapped(const Tensor& tensor) {
  View view = tensor.view();
  std::swap(view.shape[0], view.shape[1]);
  std::swap(view.strides[0], view.strides[1]);
  return tensor.viewed_as(view);
}

// A contiguous matrix as a batch of one for each group, if there are several.
Tensor by_group(const Tensor& matrix, int64_t groups) {
  return groups == 1 ? matrix
                     : reshaped(matrix, {groups, matrix.shape()[0] / groups, matrix.shape()[1]});
}

// The three passes as matrix products with patches[depth][image, position]. Positions fill the
// vector lanes however few the filters are. The batch is taken a few images at a time, which bounds
// the scratch memory and changes no bit of a table's result.
class Convolution final : public ProductOp {
 public:
  Convolution(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const primitive::WindowGeometry& geometry, int64_t groups)
      : ProductOp(
            x,
            by_group(reshaped(weight, {weight.shape()[0], weight.shape()[1] * geometry.offsets()}),
                     groups),
            bias),
        backend_(x.backend()),
        geometry_(geometry),
        groups_(groups),
        filters_(weight.shape()[0]),
        depth_(x.shape()[1] * geometry.offsets()),
        positions_(geometry.positions()) {}

 private:
  Tensor output(const ForwardPass& pass) const override {
    Tensor y(backend_,
             {x_.shape()[0], filters_, geometry_.down.positions, geometry_.across.positions});
    in_parts(cut(x_.shape()[0], pass.has_fixed_order()),
             [&](int64_t /*part*/, int64_t first, int64_t images) {
               const Tensor sums(backend_, {filters_, images * positions_});
               pass(lines(sums), lines(patches(first, images)), first * positions_);
               backend_.run(primitive::AddFilterBias{{images * filters_, positions_},
                                                     filters_,
                                                     images,
                                                     sums.data(),
                                                     bias_.data(),
                                                     rows_of(y, first, images).data()});
             });
    return y;
  }

  Tensor weight_gradient(const BackwardPasses& passes, const Tensor& dy) const override {
    Tensor dw = Tensor::filled(backend_, weight_.shape(), 0);
    // An exact product may sum in any order, so it takes all of a part's images in one sum.
    const bool by_image = passes.has_fixed_order(kWeightGradient);
    const int64_t batch = x_.shape()[0], room = backend_.shares_host_memory() ? 1 << 21 : 1 << 24;
    const int64_t most_sums = std::max<int64_t>(1, room / std::max<int64_t>(1, dw.size()));
    // Sums wait in `sums` until they can be added in order, so a long batch takes several rounds.
    const int64_t most_images = by_image ? most_sums : most_sums * images_within(kPartInCache);
    for (int64_t start = 0; start < batch; start += most_images) {
      const Cut round = cut(std::min(most_images, batch - start), false);
      const int64_t all_sums = by_image ? round.images : round.parts;
      const Tensor sums(backend_, {all_sums, filters_, depth_ / groups_});
      in_parts(round, [&](int64_t part, int64_t first, int64_t images) {
        const int64_t count = by_image ? images : 1, terms = images * positions_ / count;
        const Tensor saved =
            transposed(passes.saved(lines(patches(start + first, images)))).contiguous();
        const Tensor inputs = with_first_axes_swapped(reshaped(saved, {depth_, count, terms}));
        const Tensor gradients = reshaped(
            by_image ? rows_of(dy, start + first, images) : by_filter(dy, start + first, images),
            {count, filters_, terms});
        const Tensor out = rows_of(sums, by_image ? first : part, count);
        // A product has one batch axis, for the images or else for the groups.
        if (groups_ == 1)
          return passes.weight_gradient(out, transposed(inputs), transposed(gradients),
                                        (start + first) * positions_);
        for (int64_t i = 0; i < count; ++i)
          passes.weight_gradient(transposed(grouped_at(out, i)), grouped_at(inputs, i),
                                 grouped_at(gradients, i),
                                 (start + first + i) * groups_ * positions_);
      });
      backend_.run(
          primitive::AddRows{primitive::flat(dw.size()), all_sums, sums.data(), dw.data()});
    }
    return reshaped(
        dw, {filters_, x_.shape()[1] / groups_, geometry_.down.kernel, geometry_.across.kernel});
  }

  Tensor input_gradient(const BackwardPasses& passes, const Tensor& dy) const override {
    Tensor dx(backend_, x_.shape());
    in_parts(cut(x_.shape()[0], passes.has_fixed_order(kInputGradient)),
             [&](int64_t /*part*/, int64_t first, int64_t images) {
               const Tensor sums(backend_, {depth_, images * positions_});
               passes.input_gradient(
                   lines(sums), lines(by_filter(dy, first, images)),
                   [&] { return lines(patches(first, images)); }, first * positions_);
               backend_.run(primitive::Fold<primitive::FromPatches>{
                   {images * x_.shape()[1], geometry_.pixels()},
                   geometry_,
                   {layout(images), sums.data()},
                   rows_of(dx, first, images).data()});
             });
    return dx;
  }

  // Each position over the batch, and then the positions.
  Tensor bias_gradient(const Tensor& dy) const override {
    const Tensor by_position(backend_, {filters_, positions_});
    Tensor db(backend_, {filters_});
    backend_.run(primitive::ColumnSums{primitive::flat(by_position.size()), x_.shape()[0],
                                       dy.data(), by_position.data()});
    backend_.run(primitive::ColumnSums{primitive::flat(filters_), positions_,
                                       transposed(by_position).contiguous().data(), db.data()});
    return db;
  }

  // Floats in a part's patches or sums: to stay in a core's L2 cache, in the shared cache, and to
  // keep a GPU's launches few.
  static constexpr int64_t kPartInCache = 1 << 16, kPartInSharedCache = 1 << 19,
                           kPartOnGpu = 1 << 25;

  static constexpr int64_t kPositionsToRepayPacking = 640;

  struct Cut {
    int64_t images, parts;
    bool side_by_side;  // each part on one thread; otherwise all threads on each part in turn
  };

  int64_t floats_per_image() const {
    return std::max({depth_ * positions_, filters_ * positions_, int64_t{1}});
  }
  int64_t images_within(int64_t floats) const {
    return std::max<int64_t>(1, floats / floats_per_image());
  }

  // `packs_weights` is for a table's kernels, which may pack all of the weights for each part.
  Cut cut(int64_t images, bool packs_weights) const {
    if (!backend_.shares_host_memory())
      return {images, divide_up(images, images_within(kPartOnGpu)), false};
    // Each thread then reads all of the weights, so they must fit in its cache.
    const int64_t threads = backend_.threads();
    if (images < threads || weight_.size() > kPartInCache ||
        floats_per_image() > kPartInSharedCache)
      return {images, divide_up(images, images_within(kPartInSharedCache)), false};
    const int64_t repaying = std::min(divide_up(kPositionsToRepayPacking, positions_),
                                      images_within(kPartInSharedCache));
    const int64_t each = divide_up(
        images, threads * std::max(images_within(kPartInCache), packs_weights ? repaying : 1));
    return {images, std::min(images, threads * each), true};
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

  primitive::Patches layout(int64_t images) const { return {int(x_.shape()[1]), int(images)}; }

  Tensor patches(int64_t first, int64_t images) const {
    Tensor matrix(backend_, {depth_, images * positions_});
    backend_.run(primitive::Unfold{{images * x_.shape()[1], geometry_.offsets() * positions_},
                                   geometry_,
                                   layout(images),
                                   rows_of(x_, first, images).data(),
                                   matrix.data()});
    return matrix;
  }

  // A matrix whose columns are positions, as a pass takes it.
  Tensor lines(const Tensor& matrix) const { return transposed(by_group(matrix, groups_)); }

  // Of [count, rows, terms] with any strides: one of the count, as [groups, terms, rows / groups].
  Tensor grouped_at(const Tensor& batch, int64_t index) const {
    const View matrix = matrix_at(batch.view(), index);
    const int64_t rows = matrix.shape[0] / groups_;
    return batch.viewed_as({matrix.data,
                            matrix.type,
                            {groups_, matrix.shape[1], rows},
                            {rows * matrix.strides[0], matrix.strides[1], matrix.strides[0]}});
  }

  // [filter][image, position]
  Tensor by_filter(const Tensor& dy, int64_t first, int64_t images) const {
    const Tensor planes = reshaped(rows_of(dy, first, images), {images, filters_, positions_});
    return reshaped(with_first_axes_swapped(planes).contiguous(), {filters_, images * positions_});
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
  if (x.shape().rank() != 4 || w.rank() != 4 || x.shape()[1] != w[1] * settings.groups ||
      w[0] % settings.groups != 0 || bias.shape() != Shape{w[0]})
    reject(
        "{}: needs input [batch, channels, height, width], weight [filters, channels, height, "
        "width] and bias [filters], not {}, {} and {}",
        kName, to_string(x.shape()), to_string(w), to_string(bias.shape()));
  for (const Tensor* other : {&weight, &bias}) require_same_device(kName, x, *other);
  const primitive::WindowGeometry geometry = geometry_of(
      kName, {{w[2], w[3]}, settings.stride, settings.padding, settings.dilation}, x.shape());
  const int down = geometry.down.positions, across = geometry.across.positions;
  require_size_within_limit("conv2d: the output", {x.shape()[0], w[0], down, across});
  require_size_within_limit("conv2d: one image's patches",
                            {x.shape()[1], w[2] * w[3], down, across});
  return std::make_shared<Convolution>(packed_floats(kName, x), packed_floats(kName, weight),
                                       packed_floats(kName, bias), geometry, settings.groups);
}

}  // namespace approxnn
