// libFuzzer's way into every parser; $APPROXNN_PARSER names the group. An input may be read or be
// refused with an InputError. Any other end is a fault, and so is a round trip that changes it.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>

#include "approx/import/c_source.hpp"
#include "approx/import/cost_comments.hpp"
#include "approx/import/hardware/verilog_source.hpp"
#include "backends/reference/reference_backend.hpp"
#include "core/message.hpp"
#include "io/cifar.hpp"
#include "io/csv.hpp"
#include "io/idx.hpp"
#include "io/npy.hpp"
#include "study/costs.hpp"
#include "study/report/sections.hpp"
#include "study/sweep/outcome.hpp"
#include "study/sweep/study_file.hpp"
#include "train/run/run_folder.hpp"
#include "train/run/stored_tensors.hpp"

namespace approxnn {
namespace {

const Warn ignore = ignore_warning;

template <class Read>
void attempt(const Read& read) {
  try {
    read();
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
}

Path saved_as(const char* name, const std::string& bytes) {
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

void import_file(const Path& path, const Reading& flags = {}) {
  attempt([&] {
    const Table table =
        import_table({.files = {path}, .reading = flags, .warn = ignore, .inform = ignore});
    require_valid(table, path);
    write_lut("copy.lut", table);
    if (read_table("copy.lut", ignore).entries != table.entries) std::abort();
  });
}

void npy(const std::string& bytes) {
  const Path path = saved_as("input.npy", bytes);
  attempt([&] { to_float32(read_npy(path)); });
  import_file(path);
}

void binary(const std::string& bytes) {
  const Path path = saved_as("input.bin", bytes);
  attempt([&] { to_float32(read_idx(path)); });
  attempt([&] { read_cifar(10, {path}); });
  attempt([&] { read_table(path, ignore); });
}

// Goes around the file's hash, which no changed input would get past.
void as_checkpoint(TensorFile file) {
  static const auto backend = make_reference_backend();
  static const Model model = read_model(read_yaml(std::getenv("APPROXNN_MODEL")), {}, ignore);
  static const Dataset data = load_dataset(model.data, model.loss);
  if (file.metadata.contains("model")) {
    Trainer trainer(*backend, model, data, ignore);
    attempt([&] { load_weights(trainer.predictor().network(), file, "weights"); });
    attempt([&] { trainer.replay(file, "checkpoint"); });
    attempt([&] { trainer.resume(file, "checkpoint"); });
  }
  if (file.tensors.contains("arrivals"))
    attempt([&] { to_csv(arrivals_from(file.tensors["arrivals"], 3, "checkpoint"), 3); });
  Preprocessing::take_from(file, "buffers");
}

void safetensors(const std::string& bytes) {
  const Path path = saved_as("input.lut", bytes);
  attempt([&] { read_weights(path); });
  attempt([&] { as_checkpoint(read_safetensors(path)); });
  import_file(path);
  saved_as(kOutcomeFile, bytes);
  attempt([&] { load_outcome(".", "key"); });
}

void csv(const std::string& text) {
  const Path path = saved_as(kMetricsFile, text);
  const DataSettings data{.train = {{path, {}, {"label"}}}};
  attempt([&] { load_dataset(data, text.size() % 2 == 0 ? Loss::mse : Loss{}); });
  attempt([&] { read_csv(path, {}); });
  attempt([&] { read_csv(path, {.labels = {"label"}, .skip_labels = true, .features = {"x"}}); });
  attempt([&] { return CostsFile(path); });
  attempt([&] { read_history("."); });
}

bool leaves_the_folder(const Setting& setting) {
  return setting.text.find('/') != std::string::npos ||
         std::ranges::any_of(setting.children, leaves_the_folder);
}

// What follows the first "--set " is that flag's argument.
void yaml(const std::string& text) {
  std::optional<Model> model;
  attempt([&] {
    const size_t flag = text.find("--set ");
    Setting file = parse_yaml(text.substr(0, flag), "input.yaml", ".");
    if (flag != text.npos) assign(file, text.substr(flag + 6));
    if (leaves_the_folder(file)) return;
    attempt([&] { read_study(file, ignore); });
    model = read_model(file, {}, ignore);
  });
  if (!model) return;
  // A run's folder must open as the model that it was trained from.
  const Setting stored = parse_yaml(to_yaml(model->resolved), "stored.yaml", ".");
  const Model again = read_model(stored, {.own_multipliers = model->tables}, ignore);
  if (again.identity() != model->identity()) std::abort();
}

void dump(const std::string& text) {
  const Path path = saved_as("input.txt", text);
  import_file(path);
  import_file(path, {.kind = TableKind::signed_integer, .order = Order::offset, .radix = 16});
}

// These two only read the source; nothing is compiled or run.
void c(const std::string& text) {
  attempt([&] { find_c_functions(text); });
  attempt([&] { costs_in_comments("input.c", text, ignore); });
  attempt([&] {
    if (const auto array = read_c_array("input.c", text, ""))
      table_from_dump(*array, {.files = {"input.c"}, .warn = ignore, .inform = ignore});
  });
}

void verilog(const std::string& text) {
  attempt([&] { find_verilog_modules(text); });
  attempt([&] { may_drive_z(text); });
  attempt([&] { with_buses_as_arrays(text); });
}

}  // namespace
}  // namespace approxnn

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace approxnn;
  static const auto parse =
      std::map<std::string, void (*)(const std::string&)>{
          {"npy", npy}, {"binary", binary},  {"safetensors", safetensors},
          {"csv", csv}, {"yaml", yaml},      {"dump", dump},
          {"c", c},     {"verilog", verilog}}
          .at(std::getenv("APPROXNN_PARSER"));
  parse({data, size});
  return 0;
}
