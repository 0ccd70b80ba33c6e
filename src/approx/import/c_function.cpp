#include "approx/import/c_function.hpp"

#include <algorithm>

#include "approx/import/c_source.hpp"
#include "approx/import/names.hpp"
#include "approx/import/tools.hpp"
#include "core/message.hpp"

namespace approxnn {
namespace {

using Functions = std::vector<CFunction>;

std::string own_name(const CFunction& function) {
  return function.name.substr(function.name.rfind(':') + 1);
}

// Adds what `caller` calls, directly or through others.
void add_callees(const CFunction& caller, const Functions& all, std::set<const CFunction*>& found) {
  for (const CFunction& other : all)
    if (own_name(other) != own_name(caller) && caller.mentions.contains(own_name(other)) &&
        found.insert(&other).second)
      add_callees(other, all, found);
}

// The functions that could be the multiplier and are no helper of another that could.
Functions outermost(const Functions& all) {
  const bool has_own_plain = std::ranges::any_of(all, [](const CFunction& one) {
    return one.is_plain() && !has_any_word(one.name, "exact accurate ref reference golden");
  });
  Functions found;
  std::set<const CFunction*> helpers;
  std::vector<const CFunction*> candidates;
  for (const CFunction& function : all) {
    if (!function.may_multiply()) continue;
    std::set<const CFunction*> callees;
    add_callees(function, all, callees);
    // Beside a plain function, an unused full adder or clamp is no rival.
    const bool is_named = is_named_as_multiplier(function.name);
    if (has_own_plain && !function.is_plain() && !is_named &&
        std::ranges::none_of(callees, &CFunction::is_plain))
      continue;
    candidates.push_back(&function);
    if (is_named || !has_any_word(function.name, "error err diff check test compare"))
      helpers.merge(callees);
  }
  // Of overloads, and of definitions under #if and #else, the first plain one stands for all.
  std::ranges::sort(candidates, {}, [](auto* one) { return std::pair(!one->is_plain(), one); });
  for (const CFunction* one : candidates)
    if (!helpers.contains(one) && std::ranges::count(found, one->name, &CFunction::name) == 0)
      found.push_back(*one);
  // A float model is commonly built around an integer one.
  const auto takes_floats = [](const CFunction& one) {
    return std::ranges::any_of(one.parameters, [&](const CParameter& parameter) {
      return one.is_plain() && has_any_word(parameter.type, "float double");
    });
  };
  if (std::ranges::any_of(found, takes_floats))
    std::erase_if(found,
                  [&](const CFunction& one) { return one.is_plain() && !takes_floats(one); });
  return found;
}

// Wraps a function that has tied arguments, or that gives its product through a pointer.
CCall wrapped(const CFunction& function, const ImportRequest& request) {
  const std::vector<std::string> names = names_of(function.parameters);
  const auto ties = tied_values(request, function.file, names);
  std::vector<CParameter> operands, outputs;
  std::vector<std::string> arguments;
  for (const CParameter& parameter : function.parameters) {
    const auto tie = ties.find(parameter.name);
    if (tie != ties.end()) {
      arguments.push_back(std::to_string(tie->second));
    } else if (parameter.indirection == '\0') {
      arguments.push_back(fmt::format("axn_{}", operands.size()));
      operands.push_back(parameter);
    } else {
      arguments.emplace_back(parameter.indirection == '&' ? "axn_out" : "&axn_out");
      outputs.push_back(parameter);
    }
  }
  // With both a result and a pointer, either could be the product.
  if (operands.size() != 2 || outputs.size() + function.returns_value != 1 ||
      std::ranges::count(outputs, '[', &CParameter::indirection) > 0)
    reject(
        "{}: {} takes ({}); a multiplier takes two numbers, and either returns its product or "
        "writes it through one pointer. Hold a further argument with --tie NAME=VALUE, or choose "
        "another function with --function",
        function.file, function.name, join(names));
  const std::string call = fmt::format("{}({})", function.name, join(arguments));
  const std::string head =
      fmt::format("axn_wrapper({} axn_0, {} axn_1)", operands[0].type, operands[1].type);
  const std::string definition =
      function.returns_value
          ? fmt::format(
                "extern {0} axn_0; extern {1} axn_1;\n__typeof__({2}) {3} {{ return {2}; }}",
                operands[0].type, operands[1].type, call, head)
          : fmt::format("{0} {1} {{ {0} axn_out = 0; {2}; return axn_out; }}", outputs[0].type,
                        head, call);
  return {function.name, function.file, operands[0].name, operands[1].name,
          definition + "\n#define AXN_FUNCTION axn_wrapper\n"};
}

}  // namespace

CCall choose_c_function(const ImportRequest& request) {
  Functions found;
  for (const std::string& file : request.files)
    for (CFunction& function : find_c_functions(read_source(file))) {
      function.file = file;
      if (request.function.empty() || function.name == request.function)
        found.push_back(std::move(function));
    }
  const bool has_several =
      std::ranges::count_if(found, [](auto& one) { return one.name != "main"; }) > 1;
  if (request.function.empty()) found = outermost(found);
  if (request.function.empty() && found.size() > 1)
    reject("{}: several functions could be the multiplier; choose with --function: {}",
           listed(request.files), join(names_of(found)));
  // A macro or an included file may define it, which only the compiler can tell.
  if (found.empty()) {
    if (!request.ties.empty()) reject("{}: found no function for --tie", listed(request.files));
    return {request.function, request.files[0], "", "", "#define AXN_FUNCTION " + request.function};
  }
  const auto plain = std::ranges::find_if(found, &CFunction::is_plain);
  if (plain == found.end() || !request.ties.empty())
    return wrapped(std::ranges::max(found, {}, [](auto& one) { return one.parameters.size(); }),
                   request);
  const std::string text = read_source(plain->file), call = own_name(*plain) + "(";
  const bool is_called = text.find(call) != text.rfind(call);
  return {plain->name,
          plain->file,
          plain->parameters[0].name,
          plain->parameters[1].name,
          "#define AXN_FUNCTION " + plain->name,
          request.function.empty() && (has_several || is_called)};
}

}  // namespace approxnn
