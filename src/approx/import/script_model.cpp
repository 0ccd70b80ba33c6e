// Runs a Python or MATLAB function.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "approx/import/formats.hpp"
#include "approx/import/model.hpp"
#include "approx/import/script_drivers.hpp"
#include "approx/import/script_source.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "core/numbers.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

struct Argument {
  std::string name;
  int operand = -1;  // 0 or 1; any other argument is tied
  std::string value;
};

std::vector<Argument> arguments_of(const ScriptFunction& function, const ImportRequest& request) {
  const auto ties = tied_texts(request, request.files[0], function.parameters);
  std::vector<Argument> arguments;
  int operands = 0;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const std::string& name = function.parameters[i];
    if (const auto tie = ties.find(name); tie != ties.end()) {
      const std::optional<int64_t> whole = whole_number(tie->second);
      arguments.push_back({name, -1, whole ? std::to_string(*whole) : tie->second});
    } else if (operands < 2 || i < function.required) {
      arguments.push_back({name, operands++});
    }
  }
  if (operands != 2)
    reject(
        "{}: {} takes ({}); a multiplier takes two numbers. Hold a further argument with --tie "
        "NAME=VALUE, or choose another function with --function",
        request.files[0], function.name, join(function.parameters));
  return arguments;
}

// Counted from 1, or 0 if the function has only one.
std::string result_position(const ScriptFunction& function, const ImportRequest& request) {
  const std::vector<std::string>& outputs = function.outputs;
  if (request.result.empty() && outputs.size() <= 1) return "0";
  if (outputs.empty() && parse_number<int>(request.result) > 0) return request.result;
  const auto found = std::ranges::find(outputs, request.result);
  if (found == outputs.end())
    reject("{}: say with --result which output of {} is the product; {}", request.files[0],
           function.name, outputs.empty() ? "count from 1" : suggest(request.result, outputs));
  return std::to_string(found - outputs.begin() + 1);
}

// Up to the driver's argument that names the function.
std::vector<std::string> octave_command(const std::string& file, const std::string& text,
                                        const ScriptFunction& function,
                                        const ScratchFolder& scratch) {
  require_tool("octave-cli", "octave", file);
  // Only a file's first function can be called from outside it, and a script's only after it has
  // run. Any other is defined by a script that holds nothing else.
  const size_t first = find_script_functions(text, false).at(0).start;
  if (function.start == first)
    scratch.write("approxnn_model.m", text.substr(first));
  else
    scratch.write("approxnn_functions.m", "1;\n" + text.substr(first));
  return {"octave-cli",
          "--norc",
          "--no-history",
          "--quiet",
          scratch.write("approxnn_driver.m", kOctaveDriver),
          std::filesystem::absolute(file).parent_path(),
          scratch / "",
          function.start == first ? "approxnn_model" : function.name};
}

std::vector<std::string> python_command(const std::string& file, const ScriptFunction& function,
                                        const ScratchFolder& scratch) {
  const char* chosen = std::getenv("PYTHON");
  const std::string python = chosen != nullptr && *chosen != '\0' ? chosen : "python3";
  require_tool(python, "python3", file);
  return {python, "-B", scratch.write("driver.py", kPythonDriver), file, function.name};
}

}  // namespace

CircuitModel script_model(const ImportRequest& request, const ScratchFolder& scratch) {
  const std::string &file = request.files[0], text = read_source(file);
  const bool is_python = format_of(file) == FileFormat::python;
  const ScriptFunction function =
      choose_script_function(find_script_functions(text, is_python), request);
  std::vector<Argument> arguments = arguments_of(function, request);
  Argument *first = &*std::ranges::find(arguments, 0, &Argument::operand),
           *second = &*std::ranges::find(arguments, 1, &Argument::operand);
  if (second_comes_first(request, file, first->name, second->name)) {
    std::swap(first->operand, second->operand);
    std::swap(first, second);
  }
  CircuitModel model{.where = fmt::format("{}: {} (first {}, second {})", file, function.name,
                                          first->name, second->name),
                     .file = file,
                     .is_float = request.reading.kind == TableKind::mantissa,
                     .kind = request.reading.kind.value_or(TableKind::unsigned_integer),
                     .bits = request.reading.bits};
  if (!model.bits && !model.is_float)
    reject("{}: say with --bits how wide its operands are, and with --kind if they are signed",
           model.where);
  const TableFormat format{model.kind, model.bits.value_or(Widths{})};
  model.result_bits = model.is_float ? 0 : format.bits.first + format.bits.second;

  std::vector<std::string> command = is_python ? python_command(file, function, scratch)
                                               : octave_command(file, text, function, scratch);
  append(command, {scratch / "calls", scratch / "results", std::to_string(time_limit(request) / 3),
                   result_position(function, request)});
  for (const Argument& one : arguments)
    command.push_back(one.name + (one.operand < 0 ? "=" + one.value : model.is_float ? "." : ""));

  model.run = [=, &request, &scratch, where = model.where](const std::vector<Operands>& pairs) {
    std::vector<double> calls;
    for (const Operands pair : pairs)
      for (const Argument& one : arguments) {
        if (one.operand < 0) continue;
        const Operand side = one.operand == 0 ? Operand::first : Operand::second;
        const uint32_t word = one.operand == 0 ? pair.first : pair.second;
        const int64_t whole = format.is_signed(side) && !request.sign_magnitude
                                  ? sign_extended(word, format.bits.of(side))
                                  : word;
        calls.push_back(format.is_mantissa() ? std::bit_cast<float>(word)
                                             : static_cast<double>(whole));
      }
    std::vector<int64_t> results;
    while (results.size() < pairs.size()) {
      if (!results.empty())
        request.inform(fmt::format("{}: {} of {} products so far", where,
                                   with_commas(std::ssize(results)),
                                   with_commas(std::ssize(pairs))));
      scratch.write("calls", bytes_of(calls).substr(results.size() * 2 * sizeof(double)));
      const Path out = scratch.write("results", "");
      ProgramResult result = run_program(command, time_limit(request), "/dev/null");
      const std::string bytes = read_file(out, kMaxDataBytes);
      if (result.failure.empty() && bytes.empty())
        result.failure = "exited before it had given every product";
      if (result.output.find("ModuleNotFoundError") != bytes.npos)
        result.failure += "; $PYTHON can name another Python";
      require_success(where, result);
      for (size_t at = 0; at + 8 <= bytes.size(); at += 8) {
        double value = 0;
        std::memcpy(&value, bytes.data() + at, sizeof value);
        if (!format.is_mantissa() && (value != std::floor(value) || std::abs(value) > 0x1p53))
          reject("{}: f({}, {}) is {}, and a table holds whole numbers", where,
                 pairs[results.size()].first, pairs[results.size()].second, value);
        results.push_back(format.is_mantissa() ? std::bit_cast<int64_t>(value)
                                               : static_cast<int64_t>(value));
      }
    }
    return results;
  };
  return model;
}

}  // namespace approxnn
