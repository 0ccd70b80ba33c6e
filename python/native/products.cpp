// Products of NumPy's arrays, and the layers' ops on PyTorch's memory.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/kept_weight.hpp"
#include "api/matrices.hpp"
#include "approx/arithmetic/calibration.hpp"
#include "binding.hpp"
#include "core/message.hpp"
#include "ops/convolution.hpp"
#include "ops/linear.hpp"
#include "train/model_file/quantization_section.hpp"

namespace approxnn::python {
namespace {

nb::object matmul(const HostArray& first, const HostArray& second, const Multiplier& multiplier,
                  const std::optional<HostArray>& start, uint64_t seed, const std::string& device,
                  int threads) {
  const api::Matrix a{"a", lent(first)}, b{"b", lent(second)};
  api::SumOptions options{.seed = seed};
  if (start) options.start = {"start", lent(*start)};
  const Lease lease({device, threads});
  Array out;
  {
    const nb::gil_scoped_release no_gil;
    const api::Engine::Lock lock(lease.engine());
    out = api::multiply(lease.engine(), a, b, multiplier, options, Interrupts()).array;
  }
  return to_numpy(std::move(out));
}

// A float32 tensor's address, shape and strides.
using Memory = std::tuple<uintptr_t, std::vector<int64_t>, std::vector<int64_t>>;
using Optional = std::optional<Memory>;
using Where = std::tuple<std::string, int, uintptr_t, std::optional<uintptr_t>>;

Tensor borrowed(Backend& backend, const Memory& memory) {
  const auto& [address, shape, strides] = memory;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Python knows addresses as numbers
  View view{reinterpret_cast<void*>(address), DType::float32, api::shape_of(shape)};
  std::ranges::copy(strides, view.strides.begin());
  require_size_within_limit("a tensor", view.shape);
  if (address == 0 && view.shape.size() > 0) reject("a tensor has no memory of its own");
  return Tensor::borrow(backend, view);
}

template <class Work>
void compute(const Where& where, const Work& work) {
  const Lease lease(std::make_from_tuple<Place>(where));
  const nb::gil_scoped_release no_gil;
  const api::Engine::Lock lock(lease.engine());
  work(lease.engine());
  lease.backend().end_step();  // what the caller queues next must come after this
}

using Words = std::map<std::string, std::string>;

// Reads `words` as a model file's keys, and gives them their standard spellings and defaults.
Quantization read_words(Words& words, const Warn& on_warning) {
  Setting map{.kind = Setting::Kind::map, .origin = "quantization"};
  for (const auto& [key, text] : words)
    map.children.push_back(
        {.kind = Setting::Kind::value, .key = key, .text = text, .origin = map.origin});
  Quantization quantization = read_quantization_keys(Section(map, ""), on_warning);
  for (const Setting& child : map.children) words[child.key] = child.text;
  return quantization;
}

struct SharedKeptWeight {
  std::mutex mutex;  // a thread that finds it taken does without
  api::KeptWeight weight;
};

// One of the layers' ops, with its multipliers. It keeps nothing between its two passes, since
// PyTorch decides what is kept, where, and for how long.
struct Op {
  enum class Kind : uint8_t { linear, matmul, conv2d };

  Kind kind;
  Multipliers multipliers;
  Quantization quantization;
  ConvolutionSettings settings;

  // x, the weight, the bias, the ranges to scale the first two to, and stochastic rounding's seed.
  using Inputs = std::tuple<Memory, Memory, Optional, Optional, Optional, uint64_t>;
  using Gradients = std::array<Optional, 3>;

  void forward(const Where& where, const Inputs& inputs, const Memory& y,
               SharedKeptWeight* kept) const {
    compute(where, [&](api::Engine& engine) {
      Backend& backend = engine.backend();
      LayerCall call = call_on(engine, inputs);
      std::unique_lock<std::mutex> lock;
      if (kept != nullptr && !call.weight_range.defined()) lock = {kept->mutex, std::try_to_lock};
      if (lock)
        call.kept_weight = kept->weight.checked(borrowed(backend, std::get<1>(inputs)), call);
      op_on(backend, inputs)->forward(call, borrowed(backend, y));
    });
  }

  void backward(const Where& where, const Inputs& inputs, const Memory& dy,
                const Gradients& gradients) const {
    compute(where, [&](api::Engine& engine) {
      Backend& backend = engine.backend();
      const auto& [dx, dw, db] = gradients;
      const std::array<Tensor, 3> results =
          op_on(backend, inputs)
              ->backward(call_on(engine, inputs), borrowed(backend, dy),
                         {dx.has_value(), dw.has_value(), db.has_value()},
                         dx ? borrowed(backend, *dx) : Tensor());
      if (dw) borrowed(backend, *dw).copy_from(results[1]);
      if (db) borrowed(backend, *db).copy_from(results[2]);
    });
  }

  // Refuses settings that the multipliers can't take.
  bool input_needs_range(const Where& where) const {
    bool needs = false;
    compute(where, [&](api::Engine& engine) {
      needs = engine.arithmetic(multipliers, quantization)[kForward].first->needs_range();
    });
    return needs;
  }

  std::shared_ptr<const ProductOp> op_on(Backend& backend, const Inputs& inputs) const {
    const Tensor x = borrowed(backend, std::get<0>(inputs)),
                 weight = borrowed(backend, std::get<1>(inputs));
    if (kind == Kind::matmul) return matmul_op(x, weight);
    const Optional& given = std::get<2>(inputs);
    const Tensor bias = given ? borrowed(backend, *given) : Tensor();
    if (kind == Kind::conv2d) return conv2d_op(x, weight, bias, settings);
    return linear_op(x, weight, given ? bias : Tensor::filled(backend, {weight.shape()[0]}, 0));
  }

  LayerCall call_on(api::Engine& engine, const Inputs& inputs) const {
    const auto range = [&](const Optional& values) {
      return values ? range_of(borrowed(engine.backend(), *values)) : Tensor();
    };
    return {.arithmetic = engine.arithmetic(multipliers, quantization),
            .input_range = range(std::get<3>(inputs)),
            .weight_range = range(std::get<4>(inputs)),
            .random = random_stream(std::get<5>(inputs), Purpose::rounding)};
  }
};

}  // namespace

void bind_products(nb::module_& module) {
  module.def("matmul", matmul, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg());
  module.def("track_range",
             [](const Where& where, const Memory& range, const Memory& x, bool widens) {
               compute(where, [&](const api::Engine& engine) {
                 (widens ? widen_range : follow_range)(borrowed(engine.backend(), range),
                                                       borrowed(engine.backend(), x));
               });
             });
  module.def("resolve_quantization", [](Words words) {
    read_words(words, warn);
    return words;
  });
  nb::class_<Quantization>(module, "Quantization")
      .def("__init__", [](Quantization* self, Words words, const std::vector<HostArray>& slopes) {
        Quantization read = read_words(words, [](const std::string&) {});
        const auto copy = [](const HostArray& array) {
          return Array::copy_of(array.data(), Scalar::float32, lent(array).shape);
        };
        if (!slopes.empty())
          read.gradient_tables = std::make_shared<GradientTables>(
              copy(slopes.at(0)), copy(slopes.at(1)), "quantization: gradient_tables");
        new (self) Quantization(std::move(read));
      });
  nb::class_<Calibrator>(module, "Calibrator")
      .def(nb::init<const Quantization&>())
      .def("update", [](Calibrator& self, const Where& where, const Memory& range, const Memory& x,
                        const Op& op, bool is_second) {
        compute(where, [&](api::Engine& engine) {
          const Arithmetic forward = engine.arithmetic(op.multipliers, op.quantization)[kForward];
          self.update(borrowed(engine.backend(), range), borrowed(engine.backend(), x),
                      *(is_second ? forward.second : forward.first));
        });
      });
  nb::class_<SharedKeptWeight>(module, "KeptWeight", nb::is_weak_referenceable()).def(nb::init<>());
  nb::class_<Op>(module, "Op")
      .def("__init__",
           [](Op* self, const std::string& kind, const Multipliers& multipliers,
              const Quantization& quantization, Window::Pair stride, Window::Pair padding,
              Window::Pair dilation, int64_t groups) {
             new (self) Op{kind == "linear"   ? Op::Kind::linear
                           : kind == "matmul" ? Op::Kind::matmul
                                              : Op::Kind::conv2d,
                           multipliers,
                           quantization,
                           {stride, padding, dilation, groups}};
           })
      .def("input_needs_range", &Op::input_needs_range)
      .def("forward", &Op::forward, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("backward", &Op::backward);
}

}  // namespace approxnn::python
