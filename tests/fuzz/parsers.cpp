// libFuzzer's way into every parser; $APPROXNN_PARSER names the group. An input may be read or be
// refused with an InputError. Any other end is a fault, and so is a round trip that changes it.
#include <cstdlib>
#include <fstream>
#include <map>

#include "approx/import/c_source.hpp"
#include "approx/import/cost_comments.hpp"
#include "approx/import/verilog_source.hpp"
#include "core/message.hpp"
#include "io/cifar.hpp"
#include "io/csv.hpp"
#include "io/idx.hpp"
#include "io/npy.hpp"
#include "study/costs.hpp"
#include "study/study_file.hpp"
#include "train/model.hpp"
#include "train/stored_tensors.hpp"

namespace approxnn {
namespace {

void ignore(const std::string& /*warning*/) {}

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
  attempt([&] { read_cifar10({path}); });
  attempt([&] { read_table(path, ignore); });
}

void safetensors(const std::string& bytes) {
  const Path path = saved_as("input.lut", bytes);
  attempt([&] { read_weights(path); });
  import_file(path);
}

void csv(const std::string& text) {
  const Path path = saved_as("input.csv", text);
  attempt([&] { read_csv(path, {.labels = {"label"}}); });
  attempt([&] { read_csv(path, {}); });
  attempt([&] { read_csv(path, {.labels = {"label"}, .skip_labels = true, .features = {"x"}}); });
  attempt([&] { return CostsFile(path); });
}

void yaml(const std::string& text) {
  if (text.find_first_of("/\\") != text.npos) return;  // keeps its paths in the working folder
  attempt([&] { read_study(parse_yaml(text, "study.yaml", "."), ignore); });
  std::optional<Model> model;
  attempt([&] { model = read_model(parse_yaml(text, "model.yaml", "."), {}, ignore); });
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
