// Both of oneDNN's interfaces: 2.x and 3.x.
#include "approxnn/error.hpp"
#include "backends/cpu/exact/library.hpp"
#include "backends/cpu/exact/one_thread.hpp"
#include "core/primitives/primitives.hpp"

namespace approxnn::cpu {
namespace {

// oneDNN caches the primitives that this makes.
class Tanh {
 public:
  Tanh(int64_t first, int64_t count)
      : first_(first),
        layout_({count}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::a) {}

  void forward(const float* x, float* y) {
    execute(dnnl::eltwise_forward(describe_forward()),
            {{DNNL_ARG_SRC, wrap(x)}, {DNNL_ARG_DST, wrap(y)}});
  }

  void backward(const float* y, const float* dy, float* dx) {
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::eltwise_backward::primitive_desc description(engine_, kKind, layout_, layout_,
                                                             layout_, 0.0F, describe_forward());
#else
    const dnnl::eltwise_backward::primitive_desc description({kKind, layout_, layout_, 0.0F},
                                                             engine_, describe_forward());
#endif
    execute(
        dnnl::eltwise_backward(description),
        {{DNNL_ARG_DST, wrap(y)}, {DNNL_ARG_DIFF_DST, wrap(dy)}, {DNNL_ARG_DIFF_SRC, wrap(dx)}});
  }

 private:
  static constexpr auto kKind = dnnl::algorithm::eltwise_tanh_use_dst_for_bwd;

  dnnl::eltwise_forward::primitive_desc describe_forward() const {
#if DNNL_VERSION_MAJOR >= 3
    return {engine_, dnnl::prop_kind::forward_training, kKind, layout_, layout_, 0.0F};
#else
    return {{dnnl::prop_kind::forward_training, kKind, layout_, 0.0F}, engine_};
#endif
  }

  dnnl::memory wrap(const float* values) const {
    return {layout_, engine_, const_cast<float*>(values) + first_};
  }

  void execute(const dnnl::primitive& primitive,
               const std::unordered_map<int, dnnl::memory>& arguments) {
    dnnl::stream stream(engine_);
    primitive.execute(stream, arguments);
    stream.wait();
  }

  [[maybe_unused]] OneThread one_thread_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  int64_t first_;
  dnnl::memory::desc layout_;
};

}  // namespace

const char* exact_library_name() { return "oneDNN"; }

void exact_gemm(int64_t m, int64_t n, int64_t k, const BlasMatrix& a, const BlasMatrix& b,
                float* out, int64_t out_stride) {
  [[maybe_unused]] const OneThread one_thread;
  const dnnl_status_t status =
      dnnl_sgemm(a.transposed ? 'T' : 'N', b.transposed ? 'T' : 'N', m, n, k, 1, a.data, a.leading,
                 b.data, b.leading, 0, out, out_stride);
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success)
    throw Error("oneDNN's matrix product failed with status " + std::to_string(status));
}

// Only tanh. oneDNN's ReLU and ELU gradient lose NaNs, and it takes ELU as exp(x) - 1, which gives
// 0 for -1e-8 and three good digits for -1e-4.
bool run_in_library(const Primitive& operation, int64_t first, int64_t count) try {
  using primitive::Activation;
  if (const auto* tanh = std::get_if<primitive::Activate<Activation::tanh>>(&operation);
      tanh != nullptr && tanh->may_use_library)
    Tanh(first, count).forward(tanh->x, tanh->y);
  else if (const auto* slope =
               std::get_if<primitive::ActivationGradient<Activation::tanh>>(&operation);
           slope != nullptr && slope->may_use_library)
    Tanh(first, count).backward(slope->y, slope->dy, slope->dx);
  else
    return false;
  return true;
} catch (const dnnl::error& error) {
  if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
  throw Error(std::string("oneDNN: ") + error.what());
}

void hold_exact_library_to_avx2() {
  if (dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2) != dnnl_success)
    throw Error("oneDNN could not be held to AVX2");
}

}  // namespace approxnn::cpu
