// A convolution's exact gradients from the images themselves. With few filters, the matrix
// products with patches are too thin for a GEMM to be quick.
#include <map>
#include <mutex>

#include "approxnn/error.hpp"
#include "backends/cpu/exact/library.hpp"
#include "backends/cpu/exact/one_thread.hpp"

namespace approxnn::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Dims = dnnl::memory::dims;

Layout layout_of(const View& view) {
  Dims dims, strides;
  for (int axis = 0; axis < view.shape.rank(); ++axis)
    dims.push_back(view.shape[axis]), strides.push_back(view.strides[axis]);
  return {dims, dnnl::memory::data_type::f32, strides};
}

// The primitive, with a reorder between each tensor's own layout and the one that it wants.
class GradientPlan {
 public:
  explicit GradientPlan(const ImageGradient& job) : written_(job.by_weights ? kWeights : kImages) {
    const auto [down, across] = job.geometry;
    const int64_t filters = job.filters / job.groups, channels = job.channels / job.groups;
    Dims dims[] = {{job.images, job.channels, down.extent, across.extent},
                   {filters, channels, down.kernel, across.kernel},
                   {job.images, job.filters, down.positions, across.positions}};
    using Order = dnnl::memory::format_tag;
    if (job.groups > 1) dims[kWeights].insert(dims[kWeights].begin(), job.groups);
    const auto floats = [&](int tensor, Order order) {
      return Layout(dims[tensor], dnnl::memory::data_type::f32, order);
    };
    given_ = {layout_of(job.x), floats(kWeights, job.groups > 1 ? Order::goihw : Order::oihw),
              layout_of(job.dy)};

    const Layout x = floats(kImages, Order::any), w = floats(kWeights, Order::any),
                 dy = floats(kSlopes, Order::any);
    const Dims stride{down.stride, across.stride}, gaps{down.dilation - 1, across.dilation - 1};
    const Dims padding{down.padding, across.padding};
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    constexpr auto kTraining = dnnl::prop_kind::forward_training;
    dnnl::primitive_attr options;  // with its own scratch memory, threads could not share it
    options.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::convolution_forward::primitive_desc forward(engine_, kTraining, kDirect, x, w, dy,
                                                            stride, gaps, padding, padding);
    const auto describe = [&]<class Description>() {
      return Description(engine_, kDirect, x, w, dy, stride, gaps, padding, padding, forward,
                         options);
    };
#else
    const dnnl::convolution_forward::primitive_desc forward(
        {kTraining, kDirect, x, w, dy, stride, gaps, padding, padding}, engine_);
    const auto describe = [&]<class Description>() {
      return Description({kDirect, x, w, dy, stride, gaps, padding, padding}, options, engine_,
                         forward);
    };
#endif
    if (job.by_weights) {
      const auto chosen = describe.operator()<dnnl::convolution_backward_weights::primitive_desc>();
      take(chosen, {chosen.src_desc(), chosen.diff_weights_desc(), chosen.diff_dst_desc()},
           options);
    } else {
      const auto chosen = describe.operator()<dnnl::convolution_backward_data::primitive_desc>();
      take(chosen, {chosen.diff_src_desc(), chosen.weights_desc(), chosen.diff_dst_desc()},
           options);
    }
  }

  // False if the library has only its plain loops for this shape.
  bool is_quick() const { return static_cast<bool>(convolution_); }

  void run(const ImageGradient& job, Backend& backend) const {
    std::vector<std::shared_ptr<void>> blocks;
    const auto room_for = [&](const Layout& layout) {
      return dnnl::memory(layout, engine_,
                          blocks.emplace_back(backend.allocate(layout.get_size())).get());
    };
    void* const data[] = {job.x.data, job.weights, job.dy.data};
    std::array<dnnl::memory, 3> own, used;
    for (int i = 0; i < 3; ++i) {
      own[i] = dnnl::memory(given_[i], engine_, data[i]);
      used[i] = reorders_[i] ? room_for(wanted_[i]) : own[i];
    }
    dnnl::stream stream(engine_);
    const auto reorder = [&](int i, const dnnl::memory& from, const dnnl::memory& to) {
      if (reorders_[i])
        reorders_[i].execute(stream, {{DNNL_ARG_FROM, from},
                                      {DNNL_ARG_TO, to},
                                      {DNNL_ARG_SCRATCHPAD, room_for(scratch_[i])}});
    };
    for (int i = 0; i < 3; ++i)
      if (i != written_) reorder(i, own[i], used[i]);
    convolution_.execute(
        stream, {{job.by_weights ? DNNL_ARG_SRC : DNNL_ARG_DIFF_SRC, used[kImages]},
                 {job.by_weights ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, used[kWeights]},
                 {DNNL_ARG_DIFF_DST, used[kSlopes]},
                 {DNNL_ARG_SCRATCHPAD, room_for(scratch_.back())}});
    reorder(written_, used[written_], own[written_]);
    stream.wait();
  }

 private:
  static constexpr int kImages = 0, kWeights = 1, kSlopes = 2;

  void take(const dnnl::primitive_desc& chosen, const std::array<Layout, 3>& wanted,
            const dnnl::primitive_attr& options) {
    if (std::string_view(chosen.impl_info_str()).starts_with("ref")) return;
    convolution_ = dnnl::primitive(chosen);
    wanted_ = wanted;
    scratch_.back() = chosen.scratchpad_desc();
    for (int i = 0; i < 3; ++i) {
      if (wanted[i] == given_[i]) continue;
      const dnnl::reorder::primitive_desc reorder(engine_, i == written_ ? wanted[i] : given_[i],
                                                  engine_, i == written_ ? given_[i] : wanted[i],
                                                  options);
      reorders_[i] = dnnl::reorder(reorder);
      scratch_[i] = reorder.scratchpad_desc();
    }
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  int written_;
  std::array<Layout, 3> given_, wanted_;
  std::array<Layout, 4> scratch_;  // of the reorders, and then of the convolution
  std::array<dnnl::primitive, 3> reorders_;
  dnnl::primitive convolution_;
};

class OneDnnGradients final : public ExactGradients {
 public:
  bool run(const ImageGradient& job, Backend& backend) override try {
    [[maybe_unused]] const OneThread one_thread;
    const std::shared_ptr<const GradientPlan> plan = plan_for(job);
    if (plan->is_quick()) plan->run(job, backend);
    return plan->is_quick();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    if (error.status == dnnl_unimplemented) return false;
    throw Error(std::string("oneDNN: ") + error.what());
  }

 private:
  std::shared_ptr<const GradientPlan> plan_for(const ImageGradient& job) {
    constexpr size_t kMostPlans = 1024;  // images of ever new sizes must not fill the memory
    std::vector<int64_t> key{job.by_weights, job.images, job.channels, job.filters, job.groups};
    for (const auto& axis : {job.geometry.down, job.geometry.across})
      key.insert(key.end(), {axis.extent, axis.kernel, axis.stride, axis.padding, axis.dilation});
    for (const View& view : {job.x, job.dy})
      key.insert(key.end(), view.strides.begin(), view.strides.end());
    const std::lock_guard lock(mutex_);
    if (plans_.size() > kMostPlans) plans_.clear();
    auto& plan = plans_[key];
    if (!plan) plan = std::make_shared<GradientPlan>(job);
    return plan;
  }

  std::mutex mutex_;
  std::map<std::vector<int64_t>, std::shared_ptr<const GradientPlan>> plans_;
};

}  // namespace

std::unique_ptr<ExactGradients> library_gradients() { return std::make_unique<OneDnnGradients>(); }

}  // namespace approxnn::cpu
