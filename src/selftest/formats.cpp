// The primitives for narrow floats, on values of every size, on ties, and on each format's edges.
#include <functional>

#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "core/primitives/primitives.hpp"
#include "core/tensor.hpp"
#include "selftest/selftest.hpp"

namespace approxnn {
namespace {

// Every exponent, the format's own most often. A fraction is cut short at a random place and may
// then move by one, which gives exact values, ties and their neighbours.
std::vector<float> values_around(const rules::FloatFormat& format, int64_t count) {
  const int least = std::max(format.least_exponent - format.fraction_bits + 125, 0);
  const int most = std::ilogb(format.largest) + 128;
  std::vector<float> values;
  for (int64_t i = 0; i < count; ++i) {
    const auto [sign_and_fraction, exponent, cut, kind] = rules::RandomStream{7, 3}.block(i);
    const uint32_t field = kind % 16 == 0   ? exponent % 256
                           : kind % 16 == 1 ? exponent % 3 * 127 + exponent / 3 % 2
                                            : least + exponent % (most - least + 1);
    const uint32_t bits = (sign_and_fraction & ~rules::kExponentBits & ~0U << cut % 24) | field
                                                                                              << 23;
    values.push_back(rules::float_of(bits + kind / 16 % 3 - 1));
  }
  return values;
}

class FormatCases {
 public:
  explicit FormatCases(Backend& backend) : backend_(backend) {}

  void add(const char* name, const rules::FloatFormat& format) {
    // Two matrices with a short last block, and then lines that each count as a matrix.
    for (const primitive::Grid grid : {primitive::Grid{2 * kDepth, 37}, {23 * kDepth, 1}}) {
      grid_ = grid, values_ = values_around(format, grid.rows * grid.columns);
      for (const int rounding : {0, 1, 2}) {
        name_ = fmt::format("{}, rounding {}", name, rounding);
        add_roundings(format, static_cast<rules::Rounding>(rounding));
      }
    }
    name_ = name;
    add_scales(format);
  }

  std::vector<CaseResult> results;

 private:
  static constexpr int64_t kDepth = 75, kBlocks = 3;
  using Work = std::function<void(Backend&, const float* in, const float* scale, float* out)>;

  void check(const std::string& what, float scale, const Work& work) {
    const auto result_on = [&](Backend& device) {
      const Tensor in = Tensor::from_host(device, values_.data(), {std::ssize(values_)});
      const Tensor out = Tensor::filled(device, {in.size() + 16}, 1);
      work(device, in.data(), Tensor::filled(device, {1}, scale).data(), out.data());
      return out.to_host();
    };
    results.push_back({fmt::format("{}, {}, {}x{}", name_, what, grid_.rows, grid_.columns),
                       first_difference(result_on(backend_), result_on(*reference_))});
  }

  void add_roundings(const rules::FloatFormat& format, rules::Rounding rounding) {
    const rules::Draws draws{0x123456789, 5, 9};
    const auto round = [&](Backend& device, const float* in, const float* scale, float* out,
                           const int32_t* exponents) {
      using primitive::RoundToFormat;
      if (rounding == rules::Rounding::stochastic)
        return device.run(RoundToFormat<true>{grid_, format, rounding, draws, scale, kDepth,
                                              kBlocks, exponents, in, out});
      device.run(RoundToFormat<false>{grid_, format, rounding, draws, scale, kDepth, kBlocks,
                                      exponents, in, out});
    };
    for (const float scale : {1.0F, 0.5F, 0x1p126F, 0x1p-126F, NAN})
      check(fmt::format("scale {}", scale), scale,
            [&](Backend& device, const float* in, const float* factor, float* out) {
              round(device, in, factor, out, nullptr);
            });
    if (!format.saturates) return;
    // Once more with values so small that the blocks' scales reach their limit.
    const std::vector<float> ordinary = values_;
    for (const float size : {1.0F, 0x1p-126F}) {
      for (float& value : values_) value = size < 1 && value * value > 1e4F ? 0 : value * size;
      check(fmt::format("blocks near {}", size), 1,
            [&](Backend& device, const float* in, const float* one, float* out) {
              const primitive::Grid blocks{grid_.rows / kDepth * kBlocks, grid_.columns};
              const Tensor exponents(device, {blocks.rows, blocks.columns}, DType::int32);
              device.run(primitive::ChooseBlockScales{blocks, kDepth, kBlocks,
                                                      std::ilogb(format.largest), in,
                                                      exponents.data<int32_t>()});
              round(device, in, one, out, exponents.data<int32_t>());
            });
    }
    values_ = ordinary;
    check("a list of values", 2,
          [&](Backend& device, const float* in, const float* scale, float* out) {
            constexpr float kList[] = {0, 0.5F, 1, 2, 6, /* edges */ 0, 0.75F, 1.5F, 4};
            const Tensor list = Tensor::from_host(device, kList, {std::ssize(kList)});
            device.run(primitive::RoundToList{grid_, 5, list.data(), list.data() + 5, in, rounding,
                                              draws, scale, in, out});
          });
  }

  void add_scales(const rules::FloatFormat& format) {
    const int64_t size = std::ssize(values_), cells = divide_up(size, primitive::Extremes::kFanIn);
    check("tensor scale", 0, [&](Backend& device, const float* in, const float*, float* out) {
      device.run(primitive::Extremes{primitive::flat(cells), size, in, in, out, true});
      device.run(primitive::ChooseTensorScale{primitive::flat(1), format.largest, out + cells - 1,
                                              out + 2 * cells});
    });
    for (const float scale : {8.0F, 0x1p100F, 0x1p-100F})
      check(fmt::format("unscale {}", scale), scale,
            [&](Backend& device, const float* in, const float* factor, float* out) {
              device.run(primitive::Unscale{primitive::flat(size), factor, factor, in, out});
            });
  }

  Backend& backend_;
  std::unique_ptr<Backend> reference_ = make_reference_backend();
  std::string name_;
  primitive::Grid grid_{};
  std::vector<float> values_;
};

}  // namespace

std::vector<CaseResult> compare_formats_with_reference(Backend& backend) {
  FormatCases cases(backend);
  cases.add("fp32", {});
  cases.add("bf16", {7, -126, 0x1.FEp127F});
  cases.add("fp16", {10, -14, 65504});
  cases.add("e5m23", {23, -14, 0x1.FFFFFEp15F});
  cases.add("e4m3", {3, -6, 448, true});
  cases.add("e2m1", {1, 0, 6, true});
  cases.add("e7m0", {0, -62, 0x1p63F, true});
  return std::move(cases.results);
}

}  // namespace approxnn
