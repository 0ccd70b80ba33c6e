// Runs a Python or MATLAB function. The drivers are fixed text: what comes from the user reaches
// them as arguments or as numbers in a file.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "approx/import/formats.hpp"
#include "approx/import/model.hpp"
#include "approx/import/script_source.hpp"
#include "approx/import/tools.hpp"
#include "approx/numbers.hpp"
#include "core/message.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

// Both drivers read rows of doubles, one for each call, and write a double for each. A slow model
// is not a stuck one, so they stop between calls when their seconds are up, and are started again.
constexpr const char* kPythonDriver = R"(
import array, os, sys, time, traceback, types
_, source, name, calls, results, seconds, which, *parameters = sys.argv
sys.argv, sys.path[0] = [source], os.path.dirname(os.path.abspath(source))
sys.stdout = open(os.devnull, "w")
model = sys.modules["model"] = types.ModuleType("model")
model.__file__ = source
exec(compile(open(source, "rb").read(), source, "exec"), vars(model))
function, numbers = getattr(model, name), array.array("d", open(calls, "rb").read())
columns = [map(float if p.endswith(".") else int, numbers[i::len(parameters)])
           for i, p in enumerate(parameters)]
names, products = [p.rstrip(".") for p in parameters], array.array("d")
end = time.monotonic() + float(seconds)
for row in zip(*columns):
    try:
        product = function(**dict(zip(names, row)))
        products.append(product[int(which) - 1] if which != "0" else product)
    except Exception:
        sys.exit(f"while working out f{row}\n{traceback.format_exc(limit=-2)}")
    if time.monotonic() > end:
        break
open(results, "wb").write(products)
)";

// Octave lacks the three functions at the top, which models of circuits often use.
constexpr const char* kOctaveDriver = R"(
crash_dumps_octave_core(false);
warning("off", "all");
words = argv();
addpath(words{1}, words{2});
if !exist("de2bi")
  function bits = de2bi(number, varargin)
    count = [varargin(cellfun(@isnumeric, varargin)), {[], []}];
    if any(count{2} != 2), error("de2bi: only base 2 is read"); end
    needed = floor(log2(max([double(number(:)); 1]))) + 1;
    if any(number(:) < 0) || any(count{1} < needed), error("de2bi: the number doesn't fit"); end
    bits = mod(floor(double(number(:)) ./ 2 .^ (0:max([count{1}, needed]) - 1)), 2);
    if any(strcmp(varargin, "left-msb")), bits = fliplr(bits); end
  end
  function number = bi2de(bits, varargin)
    if any([varargin{cellfun(@isnumeric, varargin)}] != 2), error("bi2de: only base 2 is read"); end
    if any(strcmp(varargin, "left-msb")), bits = fliplr(bits); end
    number = double(bits) * 2 .^ (0:columns(bits) - 1)';
  end
end
if !exist("reverse")
  function text = reverse(text), text = fliplr(text); end
end
if exist(fullfile(words{2}, "approxnn_functions.m"), "file"), approxnn_functions; end
model = str2func(words{3});
calls = num2cell(fread(fopen(words{4}), [numel(words) - 7, Inf], "double"));
[seconds, outputs, products] = deal(str2double(words{6}), cell(1, max(1, str2double(words{7}))), []);
products(columns(calls)) = 0;
started = tic();
for i = 1:columns(calls)
  try
    [outputs{:}] = model(calls{:, i});
    if ischar(outputs{end}) || !isscalar(outputs{end}), error("its result is not one number"); end
    products(i) = double(outputs{end});
  catch failure
    fprintf(stderr, "while working out f(%s)\n%s\n", num2str([calls{:, i}]), failure.message);
    exit(1);
  end
  if toc(started) > seconds, break; end
end
out = fopen(words{5}, "w");
fwrite(out, products(1:i), "double");
fclose(out);
)";

struct Argument {
  std::string name;
  int operand = -1;  // 0 or 1; any other argument is tied
  int64_t value = 0;
};

std::vector<Argument> arguments_of(const ScriptFunction& function, const ImportRequest& request) {
  const auto ties = tied_values(request, request.files[0], function.parameters);
  std::vector<Argument> arguments;
  int operands = 0;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const std::string& name = function.parameters[i];
    if (ties.contains(name))
      arguments.push_back({name, -1, ties.at(name)});
    else if (operands < 2 || i < function.required)
      arguments.push_back({name, operands++});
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
    command.push_back(one.name + (model.is_float && one.operand >= 0 ? "." : ""));

  model.run = [=, &request, &scratch, where = model.where](const std::vector<Operands>& pairs) {
    std::vector<double> calls;
    for (const Operands pair : pairs)
      for (const Argument& one : arguments) {
        const Operand side = one.operand == 0 ? Operand::first : Operand::second;
        const uint32_t word = one.operand == 0 ? pair.first : pair.second;
        const int64_t whole = format.is_signed(side) && !request.sign_magnitude
                                  ? sign_extended(word, format.bits.of(side))
                                  : word;
        calls.push_back(one.operand >= 0 && format.is_mantissa()
                            ? std::bit_cast<float>(word)
                            : static_cast<double>(one.operand < 0 ? one.value : whole));
      }
    std::vector<int64_t> results;
    while (results.size() < pairs.size()) {
      if (!results.empty())
        request.inform(fmt::format("{}: {} of {} products so far", where,
                                   with_commas(std::ssize(results)),
                                   with_commas(std::ssize(pairs))));
      scratch.write("calls", bytes_of(calls).substr(results.size() * arguments.size() * 8));
      const Path out = scratch.write("results", "");
      ProgramResult result = run_program(command, time_limit(request), "/dev/null");
      const std::string bytes = read_file(out, kMaxDataBytes);
      if (result.failure.empty() && bytes.empty())
        result.failure = "exited before it had given every product";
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
