// The scripts that call a user's function. They are fixed text: what comes from the user reaches
// them as arguments, or as numbers in a file.
//
// Their last arguments are the function's: NAME for an operand, or NAME=VALUE. Both read two
// doubles for each call, and write one. A slow model is not a stuck one, so they stop between calls
// when their seconds are up, and are started again for the rest.
#pragma once

namespace approxnn {

// Of the file's statements it runs only those that can affect the function, since the rest of a
// script commonly asks for input, plots, or writes files. A name with a dot takes a float.
constexpr const char* kPythonDriver = R"(
import array, ast, os, sys, time, traceback, types
_, source, name, calls, results, seconds, which, *parameters = sys.argv
sys.argv, sys.path[0] = [source], os.path.dirname(os.path.abspath(source))
statements = ast.parse(open(source, "rb").read(), source).body
functions = {one.name: one for one in statements if isinstance(one, ast.FunctionDef)}
imported = {(one.asname or one.name).split(".")[0] for statement in statements
            for one in ast.walk(statement) if isinstance(one, ast.alias)}

# A call into a module beside the script may set what its other functions do.
local = {}
for one in ast.walk(ast.Module(statements, [])):
    for alias in one.names if isinstance(one, (ast.Import, ast.ImportFrom)) else ():
        module = (getattr(one, "module", None) or alias.name).split(".")[0]
        if any(os.path.exists(os.path.join(sys.path[0], module + end)) for end in ("", ".py")):
            local[(alias.asname or alias.name).split(".")[0]] = module
def compiled(body):
    return compile(ast.Module(body, []), source, "exec")

def reads(code):
    return set(code.co_names).union(*(reads(c) for c in code.co_consts if hasattr(c, "co_names")))

def base(node):
    return getattr(node, "id", None) or (base(node.value) if hasattr(node, "value") else None)

def writes(node, seen, is_global=True):
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and is_global:
        return {node.name}
    found = set().union(*(writes(child, seen, is_global) for child in ast.iter_child_nodes(node)))
    if isinstance(node, ast.alias):
        found.add((node.asname or node.name).split(".")[0])
    elif isinstance(node, ast.Global):
        found.update(node.names)
    elif isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
        found.add(base(node) if is_global or not isinstance(node, ast.Name) else None)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        if base(node.value.func) != "print":
            found |= {base(one) for one in [node.value.func, *node.value.args]} - imported - set(functions)
        found |= {one for one in local if local[one] == local.get(base(node.value.func))}
        found.add("*" if base(node.value.func) == "sys" and "path" in ast.dump(node) else None)
    if isinstance(node, ast.Name) and node.id in functions and node.id not in seen:
        seen.add(node.id)
        found |= writes(functions[node.id], seen, False)
    return found

needed, kept, count = {name, "*"}, [], -1
while len(kept) > count:
    count, kept = len(kept), [one for one in statements if writes(one, {name}) & needed
                              or getattr(one, "module", None) == "__future__"]
    needed |= reads(compiled(kept))
model = sys.modules["model"] = types.ModuleType("model")
model.__file__ = source
exec(compiled(kept), vars(model))

function, numbers = getattr(model, name), array.array("d", open(calls, "rb").read())
def value_of(text):
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text
ties = {key: value_of(text) for key, _, text in (one.partition("=") for one in parameters) if text}
operands = [one for one in parameters if "=" not in one]
columns = [map(float if one.endswith(".") else int, numbers[i::2]) for i, one in enumerate(operands)]
names, products = [one.rstrip(".") for one in operands], array.array("d")
def call(row):
    try:
        return function(**dict(zip(names, row)), **ties)
    except (AttributeError, TypeError):  # it may be written for arrays
        if b"numpy" not in open(source, "rb").read():
            raise
        return function(**dict(zip(names, __import__("numpy").array(row)[:, None])), **ties)
end = time.monotonic() + float(seconds)
for row in zip(*columns):
    try:
        product = call(row)
        if which == "0" and isinstance(product, tuple):
            sys.exit("it returns several values; say with --result N which is the product, from 1")
        product = product if which == "0" else product[int(which) - 1]
        products.append(product.item() if hasattr(product, "item") else product)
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
numbers = fread(fopen(words{4}), [2, Inf], "double");
ties = regexprep(words(8:end), "^[^=]*=?", "");
is_number = !isnan(str2double(ties));
is_operand = cellfun(@isempty, ties);
ties(is_number) = num2cell(str2double(ties(is_number)));
calls = repmat(ties(:), 1, columns(numbers));
calls(is_operand, :) = num2cell(numbers);
[seconds, outputs, products] = deal(str2double(words{6}), cell(1, max(1, str2double(words{7}))), []);
products(columns(calls)) = 0;
started = tic();
for i = 1:columns(calls)
  try
    [outputs{:}] = model(calls{:, i});
    if ischar(outputs{end}) || !isscalar(outputs{end}), error("its result is not one number"); end
    products(i) = double(outputs{end});
  catch failure
    fprintf(stderr, "while working out f(%s)\n%s\n", num2str(numbers(:, i)'), failure.message);
    exit(1);
  end
  if toc(started) > seconds, break; end
end
out = fopen(words{5}, "w");
fwrite(out, products(1:i), "double");
fclose(out);
)";

}  // namespace approxnn
