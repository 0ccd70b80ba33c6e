// study, search and inspect on a model that Python holds and scores.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "backends/devices.hpp"
#include "binding.hpp"
#include "core/usable_cores.hpp"
#include "ops/convolution.hpp"
#include "ops/linear.hpp"
#include "study/circuit_files.hpp"
#include "study/external/external_inspection.hpp"
#include "study/external/external_search.hpp"
#include "study/external/external_study.hpp"

namespace approxnn::python {
namespace {

template <class Value>
Value field(const nb::handle& object, const char* name) {
  return nb::cast<Value>(object.attr(name));
}

Warn speaker(const nb::object& say) {
  return [say](const std::string& line) { say(printable(line)); };
}

// From approxnn.torch._study_subject.Subject.
ExternalModel model_of(const nb::handle& subject, const std::string& function) {
  const auto metric = field<std::string>(subject, "metric");
  ExternalModel model{
      .name = field<std::string>(subject, "name"),
      .metric = {metric == "accuracy", true, metric, !field<bool>(subject, "lower_is_better")},
      .inputs = field<TextTable>(subject, "inputs"),
      .notes = field<std::string>(subject, "notes"),
      .device = field<std::string>(subject, "device"),
      .provenance = {"approxnn " APPROXNN_VERSION, "approxnn.torch." + function + "() in Python"},
      .cores = usable_cores(),
      .warn = warn,
      .say = speaker(subject.attr("say"))};
  using Row = std::tuple<std::string, std::string, int64_t, std::optional<Multiplier>>;
  for (const Row& row : field<std::vector<Row>>(subject, "products"))
    model.products.push_back(std::make_from_tuple<ExternalProduct>(row));
  return model;
}

// From approxnn.torch._study_circuits.Circuits.
ExternalCircuits circuits_of(const nb::handle& circuits) {
  const std::vector<std::string>& names = energy_measure_names();
  const auto energy = field<std::string>(circuits, "energy");
  const auto measure = std::ranges::find(names, energy);
  if (measure == names.end())
    reject("energy: found {}; {}", in_quotes(energy), suggest(energy, names));
  return {field<std::vector<Multiplier>>(circuits, "natives"), field<bool>(circuits, "both_orders"),
          field<std::optional<Path>>(circuits, "costs"),
          static_cast<EnergyMeasure>(measure - names.begin())};
}

std::function<void(const Candidate&)> checker(const nb::callable& check) {
  return [&check](const Candidate& candidate) {
    check(candidate.name, Multiplier(candidate.multiplier));
  };
}

nb::tuple study_external(const nb::handle& subject, const nb::handle& circuits, const Path& out,
                         const std::vector<int64_t>& seeds, const std::string& finetune_sha256,
                         bool scores_before, const nb::callable& check, const nb::callable& run) {
  const auto run_one = [&](const Multiplier& multiplier, bool finetunes, int64_t seed,
                           const Path& folder) {
    return nb::cast<std::vector<double>>(run(Multiplier(multiplier), finetunes, seed, folder));
  };
  const StudyResult result = run_study(
      model_of(subject, "study"),
      {circuits_of(circuits), out, seeds, finetune_sha256, scores_before, checker(check), run_one});
  return nb::make_tuple(rows_of(result.results), rows_of(result.summary), result.table,
                        result.notes);
}

nb::tuple search_external(const nb::handle& subject, const nb::handle& circuits, const Path& out,
                          int64_t budget, int64_t seed, const std::string& test_sha256,
                          const nb::callable& check, const nb::callable& score) {
  const auto score_one = [&](const ExternalSearch::Choice& choice, bool is_test) {
    return nb::cast<double>(score(ExternalSearch::Choice(choice), is_test));
  };
  auto [result, choices] = run_search(
      model_of(subject, "search"), {circuits_of(circuits), out, budget, seed, checker(check),
                                    field<double>(subject, "exact_score"), test_sha256, score_one});
  return nb::make_tuple(rows_of(result.front), std::move(choices), result.table, result.notes);
}

using OptionalArray = std::optional<HostArray>;

// `operands` are float32: x, the weight, the bias, and the ranges of the first two.
void add_call(ExternalInspection& inspection, size_t product, const std::string& kind,
              const Quantization& quantization, const std::array<OptionalArray, 5>& operands,
              const ConvolutionSettings& settings) {
  const auto tensor = [&](size_t i) {
    const OptionalArray& array = operands.at(i);
    return array ? Tensor::sharing_host(inspection.backend(), array->data(),
                                        api::shape_of(lent(*array).shape))
                 : Tensor();
  };
  const auto range = [&](size_t i) { return operands.at(i) ? range_of(tensor(i)) : Tensor(); };
  const Tensor x = tensor(0), weight = tensor(1);
  const Tensor bias =
      operands[2] ? tensor(2) : Tensor::filled(inspection.backend(), {weight.shape()[0]}, 0);
  const auto op = kind == "matmul"   ? matmul_op(x, weight)
                  : kind == "linear" ? linear_op(x, weight, bias)
                                     : conv2d_op(x, weight, bias, settings);
  inspection.add(product, *op, quantization, range(3), range(4));
}

// `observe` scores the model, and passes each call of a product to the function that it is given.
nb::tuple inspect_external(const nb::handle& subject, const std::optional<Path>& out, int threads,
                           const nb::callable& observe, const nb::callable& score_alone) {
  // Python may keep the function, as in a traceback, but not the folder's lock with it.
  const auto found = std::make_shared<ExternalInspection>(model_of(subject, "inspect"),
                                                          open_device("cpu", threads), out);
  const auto add = [weak = std::weak_ptr(found)](
                       size_t product, const std::string& kind, const Quantization& quantization,
                       const std::array<OptionalArray, 5>& operands,
                       const std::array<Window::Pair, 3>& window, int64_t groups) {
    add_call(*std::shared_ptr(weak), product, kind, quantization, operands,
             {window[0], window[1], window[2], groups});
  };
  found->exact_score = field<double>(subject, "exact_score");
  found->score = nb::cast<double>(observe(nb::cpp_function(add)));
  found->finish([&](size_t product) { return nb::cast<double>(score_alone(product)); });
  return nb::make_tuple(rows_of(found->pass_records()), rows_of(found->layer_records()),
                        found->score, found->tables());
}

}  // namespace

void bind_external(nb::module_& module) {
  const auto read = [](const Path& item, const std::optional<Path>& costs, const nb::object& say) {
    return read_circuits({.kind = Setting::Kind::value, .text = item},
                         costs && asks_for_synthesis(*costs), warn, speaker(say));
  };
  module.def("read_circuits", read, nb::arg(), nb::arg().none(), nb::arg());
  module.def("study_external", study_external);
  module.def("search_external", search_external);
  module.def("inspect_external", inspect_external, nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg());
}

}  // namespace approxnn::python
