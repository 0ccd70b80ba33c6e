// oneDNN's matmul primitive on bytes, in both of its interfaces: 2.x and 3.x.
#include <array>
#include <map>
#include <mutex>
#include <vector>

#include "approxnn/error.hpp"
#include "backends/cpu/exact/byte_gemm.hpp"
#include "backends/cpu/exact/one_thread.hpp"

namespace approxnn::cpu {
namespace {

class OneDnnByteGemm final : public ByteGemm {
 public:
  void multiply(int64_t m, int64_t n, int64_t k, const uint8_t* a, const int8_t* b,
                int32_t* out) const override try {
    [[maybe_unused]] const OneThread one_thread;
    const std::shared_ptr<const Compiled> shape = compiled(m, n, k);
    const auto wrap = [&](const dnnl::memory::desc& layout, const void* data) {
      return dnnl::memory(layout, engine_, const_cast<void*>(data));
    };
    // With a scratchpad of its own, each thread can run the same primitive.
    thread_local std::vector<std::byte> scratchpad;
    scratchpad.resize(std::max(scratchpad.size(), shape->scratchpad.get_size()));
    dnnl::stream stream(engine_);
    shape->matmul.execute(stream,
                          {{DNNL_ARG_SRC, wrap(shape->a, a)},
                           {DNNL_ARG_WEIGHTS, wrap(shape->b, b)},
                           {DNNL_ARG_DST, wrap(shape->out, out)},
                           {DNNL_ARG_SCRATCHPAD, wrap(shape->scratchpad, scratchpad.data())}});
    stream.wait();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    throw Error(std::string("oneDNN: ") + error.what());
  }

 private:
  struct Compiled {
    dnnl::memory::desc a, b, out, scratchpad;
    dnnl::matmul matmul;
  };

  std::shared_ptr<const Compiled> compiled(int64_t m, int64_t n, int64_t k) const {
    constexpr size_t kMostShapes = 512;
    using Type = dnnl::memory::data_type;
    using Tag = dnnl::memory::format_tag;
    const std::lock_guard lock(mutex_);
    if (const auto found = shapes_.find({m, n, k}); found != shapes_.end()) return found->second;
    if (shapes_.size() == kMostShapes) shapes_.clear();
    const dnnl::memory::desc a({m, k}, Type::u8, Tag::ab), b({k, n}, Type::s8, Tag::ba);
    const dnnl::memory::desc out({m, n}, Type::s32, Tag::ab);
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::matmul::primitive_desc description(engine_, a, b, out, attributes);
#else
    const dnnl::matmul::primitive_desc description({a, b, out}, attributes, engine_);
#endif
    return shapes_[{m, n, k}] = std::make_shared<Compiled>(
               Compiled{a, b, out, description.scratchpad_desc(), dnnl::matmul(description)});
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  mutable std::mutex mutex_;
  mutable std::map<std::array<int64_t, 3>, std::shared_ptr<const Compiled>> shapes_;
};

// With `a` up to `most`. Some lines hold only extremes, and others are scattered.
bool sums_exactly(const ByteGemm& gemm, int most) {
  for (const auto [m, n, k] : {std::array{16, 16, 12}, {48, 80, ByteGemm::kMostDepth}}) {
    std::vector<uint8_t> a(m * k);
    std::vector<int8_t> b(n * k);
    const auto scattered = [](int i) { return static_cast<int>(i * 0x9E3779B9U >> 24); };
    for (int i = 0; i < m * k; ++i) a[i] = i / k % 2 == 0 ? most : scattered(i) % (most + 1);
    for (int i = 0; i < n * k; ++i)
      b[i] = static_cast<int8_t>(i / k % 3 == 0 ? -128 : i / k % 3 == 1 ? 127 : scattered(i));
    std::vector<int32_t> sums(m * n);
    gemm.multiply(m, n, k, a.data(), b.data(), sums.data());
    for (int i = 0; i < m * n; ++i) {
      for (int step = 0; step < k; ++step) sums[i] -= a[i / n * k + step] * b[i % n * k + step];
      if (sums[i] != 0) return false;
    }
  }
  return true;
}

bool library_uses(dnnl::cpu_isa wanted) {
  const auto bits = static_cast<unsigned>(wanted);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & bits) == bits;
}

}  // namespace

std::unique_ptr<ByteGemm> library_byte_gemm() {
  auto gemm = std::make_unique<OneDnnByteGemm>();
  gemm->saturates = !sums_exactly(*gemm, 255);
  if (gemm->saturates && !sums_exactly(*gemm, 127)) return nullptr;
  // Four fifths of the peak, and the time to enter the library.
  gemm->product_cost = library_uses(dnnl::cpu_isa::avx512_core_amx) ? 0.004 : 0.016;
  gemm->call_cost = 9000;
  return gemm;
}

const ByteGemm* exact_byte_gemm(int vector_bits, bool needs_amx) {
  if (needs_amx && !library_uses(dnnl::cpu_isa::avx512_core_amx)) return nullptr;
  const bool has_wide_vnni = library_uses(dnnl::cpu_isa::avx512_core_vnni);
  if (has_wide_vnni ? vector_bits < 512 : !library_uses(dnnl::cpu_isa::avx2_vnni)) return nullptr;
  // Never destroyed, since the library may be gone by then.
  static const ByteGemm* const tried = library_byte_gemm().release();
  return tried != nullptr && !tried->saturates ? tried : nullptr;
}

}  // namespace approxnn::cpu
