// Builds the user's function into a program of its own, so that a crash or a loop can't reach us.
#include <algorithm>
#include <cstring>
#include <sstream>

#include "approx/import/c_function.hpp"
#include "approx/import/probes.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"
#include "io/sha256.hpp"

namespace approxnn {
namespace {

// Valid as C and as C++, and compiled after the user's file, so every name has a prefix. It reads
// pairs of 32-bit words, and writes the three types and then a 64-bit word for each pair.
constexpr const char* kDriver = R"(
#undef main
#include <signal.h>
#include <stdio.h>
#define AXN_FLOATS(T) ((T)0.5 != (T)0)
#define AXN_TYPE(T) AXN_FLOATS(T), (T)-1 < (T)0, (int)sizeof(T)
#define AXN_OPERAND(T, i) (AXN_FLOATS(T) ? (T)axn_pair[i].axn_real : (T)axn_pair[i].axn_whole)
static union { int axn_whole; float axn_real; } axn_pair[2];
static void axn_crashed(int axn_signal) {
  fprintf(stderr, "while working out f(%.9g, %.9g)\n", (double)AXN_OPERAND(axn_first, 0),
          (double)AXN_OPERAND(axn_second, 1));
  raise(axn_signal);
}
int main(int axn_count, char** axn_words) {
  const long long axn_types[] = {AXN_TYPE(axn_first), AXN_TYPE(axn_second), AXN_TYPE(axn_result)};
  FILE *axn_in = fopen(axn_words[1], "rb"), *axn_out = fopen(axn_words[2], "wb");
  static struct sigaction axn_action;
  axn_action.sa_handler = axn_crashed;
  axn_action.sa_flags = SA_RESETHAND;
  sigaction(SIGSEGV, &axn_action, 0), sigaction(SIGFPE, &axn_action, 0);
  sigaction(SIGABRT, &axn_action, 0), sigaction(SIGILL, &axn_action, 0);
  fwrite(axn_types, sizeof axn_types, 1, axn_out);
  while (fread(axn_pair, sizeof axn_pair, 1, axn_in) == 1) {
    union { long long axn_whole; double axn_real; } axn_word;
    axn_result axn_value = AXN_FUNCTION(AXN_OPERAND(axn_first, 0), AXN_OPERAND(axn_second, 1));
    if (AXN_FLOATS(axn_result)) axn_word.axn_real = (double)axn_value;
    else axn_word.axn_whole = (long long)axn_value;
    fwrite(&axn_word, sizeof axn_word, 1, axn_out);
  }
  return fclose(axn_out) != 0;
}
)";

constexpr const char* kCppTypes = R"(
#include <type_traits>
template <class R, class A, class B> typename std::decay<A>::type axn_first_of(R (*)(A, B));
template <class R, class A, class B> typename std::decay<B>::type axn_second_of(R (*)(A, B));
typedef decltype(axn_first_of(AXN_FUNCTION)) axn_first;
typedef decltype(axn_second_of(AXN_FUNCTION)) axn_second;
typedef decltype(AXN_FUNCTION(axn_first(), axn_second())) axn_result;
)";

// C can't take a function's type apart, but it can match it against every pair of number types.
std::string c_types() {
  std::vector<std::string> types = {"char", "float", "double"};
  for (const std::string size : {"char", "short", "int", "long", "long long"})
    append(types, {"signed " + size, "unsigned " + size});
  // Unlike a call, taking the address makes a mistyped name an error.
  std::string text = "typedef __typeof__((&AXN_FUNCTION)(0, 0)) axn_result;\n";
  for (const bool is_first : {true, false}) {
    text += "typedef __typeof__(_Generic(&AXN_FUNCTION";
    for (const std::string& a : types)
      for (const std::string& b : types)
        text += fmt::format(",\naxn_result (*)({}, {}): ({})0", a, b, is_first ? a : b);
    text += is_first ? ")) axn_first;\n" : ")) axn_second;\n";
  }
  return text;
}

// As the driver writes it.
struct NumberType {
  int64_t is_float, is_signed, bytes;
};
struct Signature {
  NumberType first, second, result;
};

bool is_c(const std::string& file) { return extension_of(file) == ".c"; }
bool is_fragment(const std::string& file) { return !extension_of(file).starts_with(".c"); }

std::vector<std::string> compiler_for(bool c) {
  const char* chosen = std::getenv(c ? "CC" : "CXX");
  std::istringstream words(chosen != nullptr ? chosen : "");
  std::vector<std::string> command;
  for (std::string word; words >> word;) command.push_back(word);
  if (command.empty()) command = {c ? "cc" : "c++"};
  if (!is_installed(command[0]))
    reject("there is no compiler {}; install the package {}, or name one in ${}",
           in_quotes(command[0]), c ? "gcc" : "g++", c ? "CC" : "CXX");
  return command;
}

Path build(const CCall& function, const ImportRequest& request, const ScratchFolder& scratch) {
  const std::string& file = function.file;
  const auto compile = [&](const std::string& source, const std::vector<std::string>& arguments) {
    std::vector<std::string> command = compiler_for(is_c(source));
    // Models pun types and overflow freely, and mean what the hardware would do.
    append(command, {"-O1", "-w", "-Wfatal-errors", "-fwrapv", "-fno-strict-aliasing",
                     "-ffp-contract=off", "-D_DEFAULT_SOURCE", "-Dmain=axn_users_main"});
    if (is_c(source)) command.emplace_back("-fgnu89-inline");
    // A fragment counts on its includer for these.
    if (is_fragment(source))
      append(command, {"-include", "stdint.h", "-include", "math.h", "-include", "string.h"});
    append(command, preprocessor_flags(request));
    append(command, arguments);
    require_success(fmt::format("{}: {}", source, command[0]),
                    run_program(command, time_limit(request)));
  };
  if (function.name.empty()) {
    // The usual cause is a slip of syntax, which the compiler describes best.
    compile(file, {"-fsyntax-only", "-x", is_c(file) ? "c" : "c++", as_argument(file)});
    reject("{}: found no array, and no function of two numbers; name one with --function", file);
  }
  const Path driver = scratch.write(
      is_c(file) ? "driver.c" : "driver.cpp",
      fmt::format("{}\n{}{}", function.definition, is_c(file) ? c_types() : kCppTypes, kDriver));
  std::vector<std::string> link = compiler_for(std::ranges::all_of(request.files, is_c));
  for (const std::string& source : request.files) {
    if (source != file && is_fragment(source)) continue;
    link.push_back(scratch / fmt::format("{}.o", link.size()));
    if (source == file)
      compile(source, {"-include", as_argument(source), "-c", driver, "-o", link.back()});
    else
      compile(source, {"-c", as_argument(source), "-o", link.back()});
  }
  append(link, {"-lm", "-o", scratch / "model"});
  require_success(fmt::format("{}: {}", file, link[0]), run_program(link, time_limit(request)));
  return scratch / "model";
}

TableKind declared_kind(const CircuitModel& model, const Signature& types,
                        const ImportRequest& request) {
  if (model.is_float) return TableKind::mantissa;
  if (request.significand || request.sign_magnitude ||
      (!types.first.is_signed && !types.second.is_signed))
    return TableKind::unsigned_integer;
  // An int is what people write for any operand, so only a signed byte is taken at its word.
  const auto is_certain = [](const NumberType& type) { return !type.is_signed || type.bytes == 1; };
  if (is_certain(types.first) && is_certain(types.second))
    return integer_kind(types.first.is_signed != 0, types.second.is_signed != 0);
  reject(
      "{}: its types don't show whether the operands are signed; add --kind signed or --kind "
      "unsigned",
      model.where);
}

}  // namespace

CircuitModel compile_c_model(const ImportRequest& request, const ScratchFolder& scratch) {
  CCall function = choose_c_function(request);
  const std::string& file = function.file;
  const Path program = build(function, request, scratch);
  if (function.first.empty() && !request.first.empty())
    reject("{}: the arguments' names can't be seen; use --swap for --first", file);
  const bool swapped = second_comes_first(request, file, function.first, function.second);
  if (swapped) std::swap(function.first, function.second);
  CircuitModel model{.where = fmt::format("{}: {}", file, function.name), .file = file};
  if (!function.first.empty())
    model.where += fmt::format(" (first {}, second {})", function.first, function.second);

  const auto run = [&, program, where = model.where](const std::vector<Operands>& pairs) {
    const Path in = scratch.write("operands", bytes_of(pairs)), out = scratch.write("results", "");
    ProgramResult result = run_program({program, in, out}, time_limit(request));
    std::string bytes = read_file(out, kMaxDataBytes);
    if (result.failure.empty() &&
        bytes.size() != sizeof(Signature) + pairs.size() * sizeof(int64_t))
      result.failure = "exited before it had given every product";
    require_success(where, result);
    return bytes;
  };
  Signature types{};
  std::memcpy(&types, run({}).data(), sizeof types);
  if (swapped) std::swap(types.first, types.second);
  model.is_float = types.result.is_float != 0;
  if (types.first.is_float != types.result.is_float ||
      types.second.is_float != types.result.is_float)
    reject("{}: its arguments and result must be all floats or all integers", model.where);
  model.kind = request.reading.kind ? *request.reading.kind : declared_kind(model, types, request);
  model.bits = request.reading.bits;

  const auto bits_of = [](const NumberType& type) { return static_cast<int>(8 * type.bytes); };
  const Widths bits = model.bits.value_or(Widths{kMaxIntegerBits, kMaxIntegerBits});
  const Widths arguments{bits_of(types.first), bits_of(types.second)};
  if (!model.is_float && (bits.first > arguments.first || bits.second > arguments.second))
    reject("{}: its arguments have {} bits, fewer than --bits {}", model.where,
           to_string(arguments), to_string(bits));
  const auto run_bits = [=](std::vector<Operands> pairs) {
    if (swapped)
      for (auto& [first, second] : pairs) std::swap(first, second);
    std::vector<int64_t> results(pairs.size());
    std::memcpy(results.data(), run(pairs).data() + sizeof types, results.size() * sizeof(int64_t));
    return results;
  };
  model.run = run_bits;
  if (model.is_float) return model;
  model.result_bits = std::min(bits_of(types.result), bits.first + bits.second);
  if (model.kind == TableKind::mantissa) {
    // Integers may hold whole floats. A function of fractions need not survive being given those.
    for (const int width : {32, 16, 8}) try {
        if (width <= std::min(arguments.first, arguments.second) &&
            read_as_floats(model, width, request))
          return model;
      } catch (const ProgramFailure&) {
        break;
      }
    if (!model.bits) reject("{}: say with --bits how many bits its fractions have", model.where);
    return model;
  }
  // A signed argument gets the operand's value, and an unsigned one its bits, as a port would.
  const TableFormat format{request.sign_magnitude ? TableKind::unsigned_integer : model.kind};
  const IntegerTypes integers{arguments, bits_of(types.result),
                              format.is_signed(Operand::first) && types.first.is_signed != 0,
                              format.is_signed(Operand::second) && types.second.is_signed != 0};
  // The widths of words are their formats', and an adder may be cut to its lowest bits.
  const Widths used = format.is_integer() ? probe_widths(model, function, integers, request) : bits;
  model.bits = used;
  model.result_bits = std::min(bits_of(types.result), used.first + used.second);
  model.run = [=](std::vector<Operands> pairs) {
    for (auto& [first, second] : pairs) {
      if (integers.is_first_signed) first = sign_extended(first, used.first);
      if (integers.is_second_signed) second = sign_extended(second, used.second);
    }
    return run_bits(pairs);
  };
  return model;
}

}  // namespace approxnn
