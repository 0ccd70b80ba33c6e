"""Sources that could pass for another circuit give the right table or a refusal with the cause."""

import json
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from lut_support import hash_of, lopsided, operand_grid
from markers import needs_icarus, needs_yosys


def c_file(importer, source, name="m.c"):
    return importer.write(name, "#include <assert.h>\n#include <stdint.h>\n" + source)


U8 = hash_of("unsigned", lopsided("unsigned", 8, 8))
WIDE = {
    "types": "uint32_t f(uint16_t a, uint16_t b) { return (uint32_t)(a & ~1) * b; }",
    "signed": "uint32_t f(uint16_t a, uint16_t b) { return (int16_t)(a & ~1) * (int16_t)b; }",
    "masks": "uint64_t f(uint64_t a, uint64_t b) { return (a & 0x1FFE) * (b & 0x1FFF); }",
    "one operand": "unsigned f(unsigned a, unsigned b) { return (a & 0xFE) * (b & 0xFFFF); }",
    "assertion": "unsigned f(unsigned a, unsigned b) { assert(a < 4096); return (a & ~1) * b; }",
    "name": "unsigned mul16(unsigned a, unsigned b) { return (a & ~1) * b; }",
    "setting": "uint32_t drum8(uint16_t a, uint16_t b) { return (uint32_t)(a & ~1) * b; }",
    "late errors": "unsigned f(unsigned a, unsigned b) { return (a >> 10 ? a & ~3 : a) * b; }",
    "coarse": "uint32_t f(uint16_t a, uint16_t b) { return (a >> 15 & b >> 15) << 30; }",
}


@pytest.mark.parametrize("name", WIDE)
def test_a_wide_function_is_not_taken_for_its_corner(importer, name):
    assert "only a corner" in importer.refusal(c_file(importer, WIDE[name]))


@pytest.mark.parametrize(
    "body",
    [
        "assert(a >= -128 && a < 128); return (a & ~1) * b;",
        "a &= ~1; return (a < 0 ? -1 : 1) * ((a < 0 ? -a : a) & 255) * b;",
    ],
)
def test_a_signed_function_is_probed_with_signed_operands(importer, body):
    file = c_file(importer, f"int f(int a, int b) {{ {body} }}")
    assert importer.hash(file, "--kind", "signed") == hash_of("signed", lopsided("signed", 8, 8))


def test_a_corner_that_is_asked_for_comes_with_a_warning(importer):
    sha256, said = importer.run(c_file(importer, WIDE["masks"]), "--bits", 8)
    assert sha256 == U8
    assert "warning" in said and "13x13 bits" in said


BLOCK = "static unsigned block(uint8_t a, uint8_t b) { return a * b; }\n"
MUL = "uint16_t mul(uint8_t a, uint8_t b) { return (a & ~1) * b; }\n"
FUNCTIONS = {
    "unmasked.c": "uint16_t f(uint16_t a, uint16_t b) { return (a & ~1) * b; }",
    "named.c": "uint64_t mul8x8(uint32_t a, uint32_t b) { return (a & ~1) * b; }",
    "version.c": "unsigned mul_v12(unsigned a, unsigned b) { return (a & ~1) * b; }",
    "asserting.c": "unsigned f(unsigned a, unsigned b) { assert(b < 256); return (a & 254) * b; }",
    "pointer.c": BLOCK + "void top(uint8_t a, uint8_t b, uint16_t *p) { *p = block(a & ~1, b); }",
    "first.c": BLOCK + "void top(unsigned *p, uint8_t a, uint8_t b) { *p = block(a & ~1, b); }",
    "reference.cpp": "#include <cstdint>\n"
    + BLOCK
    + "void top(const std::uint8_t& a, uint8_t b, unsigned& p) { p = block(a & ~1, b); }",
    "method.cpp": BLOCK
    + "struct Unit { static int run(uint8_t a, uint8_t b) { return block(a & ~1, b); } };",
    "indirect.c": BLOCK
    + "void stage(int a, int b, int *p) { *p = block(a, b); }\n"
    + "int top(uint8_t a, uint8_t b) { int p; stage(a & ~1, b, &p); return p; }",
    "users.c": MUL
    + "int mac(int a, int b, int sum) { return sum + mul(a, b); }\n"
    + "int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }\n"
    + "void scale(uint8_t *x, uint8_t *y, int n) { while (n--) y[n] = mul(x[n], 3); }",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_outermost_multiplier_is_imported(importer, name):
    assert importer.hash(c_file(importer, FUNCTIONS[name], name)) == U8


@pytest.mark.parametrize(
    "circuit",
    ["#define MUL(a, b) block((a) & ~1, b)", "int drop(int a, int b, int k) { return a >> k; }"],
)
def test_an_exact_function_beside_others_earns_a_warning(importer, circuit):
    file = c_file(importer, BLOCK + circuit + "\n")
    sha256, said = importer.run(file)
    assert "warning" in said and "seems exact" in said
    assert importer.hash(file, "--function", "block") == sha256


def test_a_further_argument_must_be_tied(importer):
    source = BLOCK + "int drop(int k, uint8_t a, uint8_t b) { return block(a >> k << k, b); }"
    file = c_file(importer, source)
    assert "drop takes (k, a, b)" in importer.refusal(file)
    assert importer.hash(file, "--tie", "k=1") == U8
    assert "which is no input" in importer.refusal(file, "--tie", "n=1")
    assert "NAME=VALUE" in importer.refusal(file, "--tie", "k")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (
            MUL.replace("mul", "exact") + "int drum(int a, int b, int k) { return k; }",
            "exact, drum",
        ),
        (MUL + "int error(uint8_t a, uint8_t b) { return a * b - mul(a, b); }", "mul, error"),
        (BLOCK + "void f(int a, int b, int *h, int *l) { *h = *l = block(a, b); }", "one pointer"),
        ("int t[] = {0, 0, 0, 1};\nint f(int a, int b, int k) { return t[k]; }", "--tie"),
        ("uint8_t f(uint8_t a, uint8_t b) { return a * b >> 8; }", "--shift 8"),
        ("int16_t f(int8_t a, int8_t b) { return (a * b + 1) / 2; }", "--shift 1"),
        ("uint8_t f(uint8_t a, uint8_t b) { return a * b; }", "its result has 8 bits"),
        ("uint16_t f(uint8_t a, uint8_t b) { return a * (int8_t)b; }", "one operand is signed"),
        ("uint16_t f(uint8_t a, uint8_t b) { return ~(a * b); }", "to take it so anyway"),
        (
            "int f(uint8_t a, uint8_t b) { return (a ^ b) >> 7 << 15 | (a & 127) * (b & 127); }",
            "sign-magnitude",
        ),
    ],
)
def test_a_function_that_is_something_else_is_refused(importer, source, cause):
    assert cause in importer.refusal(c_file(importer, source))


def test_float16_words_in_c(importer):
    source = """uint16_t f(uint16_t a, uint16_t b) {
      return ((a ^ b) & 0x8000) | ((a & 0x7FC0) + (b & 0x7FE0) - 0x3C00); }"""
    sha256 = importer.hash(c_file(importer, source), "--kind", "mantissa", "--bits", 5)
    assert sha256 == hash_of("mantissa", lopsided("mantissa"))


def module(importer, ports, product):
    return importer.write("m.v", f"module m({ports});\n  assign p = {product};\nendmodule\n")


@needs_icarus
@pytest.mark.parametrize(("width", "fraction"), [(16, 10), (16, 7), (8, 3), (8, 2)])
def test_the_format_of_float_ports_is_probed(importer, width, fraction):
    one, low = (1 << width - 2) - (1 << fraction), fraction - 2
    size = f"(a[{width - 2}:0] >> {low + 1} << {low + 1}) + (b[{width - 2}:0] >> {low} << {low})"
    file = module(
        importer,
        f"input [{width - 1}:0] a, b, output [{width - 1}:0] p",
        f"(a ^ b) & {1 << width - 1} | {size} - {one}",
    )
    sha256 = importer.hash(file, "--kind", "mantissa", "--bits", 2)
    assert sha256 == hash_of("mantissa", lopsided("mantissa", 2, 2))


@needs_icarus
def test_no_clamp_makes_a_table_of_what_is_no_float_multiplier(importer):
    file = module(importer, "input [15:0] a, b, output [15:0] p", "a * b")
    assert "every float format" in importer.refusal(file, "--kind=mantissa", "--bits=5", "--clamp")
    file = module(importer, "input [4:0] a, b, output [9:0] p", "$signed(a) * $signed(b)")
    assert "is it signed" in importer.refusal(file, "--significand", "--clamp")


@needs_icarus
def test_narrow_results_mode_pins_and_mixed_signs(importer):
    whole = "($signed(a & 5'd30) * $signed(b) + 10'sd0)"
    file = module(importer, "input [4:0] a, b, output [6:0] p", whole + " >>> 3")
    assert "add --shift 3" in importer.refusal(file)
    assert importer.hash(file, "--shift", 3) == hash_of("signed", lopsided("signed") & ~7)

    file = module(importer, "input [1:0] k, input [4:0] a, b, output [9:0] p", "(a >> k << k) * b")
    assert "--tie PORT=VALUE" in importer.refusal(file)
    assert importer.hash(file, "--tie", "k=1") == hash_of("unsigned", lopsided("unsigned"))
    assert "doesn't fit" in importer.refusal(file, "--tie", "k=5")

    ports = "input [4:0] a, input signed [4:0] b, output signed [9:0] p"
    file = module(importer, ports, "$signed({1'b0, a}) * b")
    for kind in "signed", "unsigned":
        assert "one operand is signed" in importer.refusal(file, "--kind", kind)


U = lopsided("unsigned", 4, 4)


def lines(line, table=U):
    return "".join(
        line.format(a=a, b=b, p=p, exact=a * b, error=p - a * b, i=16 * a + b) + "\n"
        for (a, b), p in np.ndenumerate(table)
    )


def matrix(table):
    return "".join(",".join(map(str, row)) + "\n" for row in table)


COLUMNS = [
    ("", "b={b} a={a} p={p}"),
    ("", "# B = {b}, A = {a}, P = {p}"),
    ("", "b : {b} a : {a} c : {p}"),
    ("", "p={p} in2={b} in1={a}"),
    ("", "time={i} weight={b} act={a} out={p} expected={exact}"),
    ("", "{p} = {a} * {b}"),
    ("", "f({a}, {b}) = {p}"),
    ("b,a,p\n", "{b},{a},{p}"),
    ("b a c\nx x x\n", "{b:x} {a:x} {p:x}"),
    ("// y x z\nRun of Monday\n", "{b} {a} {p}"),
    ('"Operand B";"Operand A";"Product"\n', "{b};{a};{p}"),
    ("B A Approximate product\n", "{b} {a} {p}"),
    ("p,a,b\n", "{p},{a},{b}"),
    (",b,a,p\n", "{i},{b},{a},{p}"),
    ("a,b,exact,approx\n", "{a},{b},{exact},{p}"),
    ("a,b,p,error\n", "{a},{b},{p},{error}"),
    ("a,b,product,approx\n", "{a},{b},{exact},{p}"),
    ("", "A={a:x} B={b:x} P={exact:x} Y={p:x}"),
    ("weights,inputs,out\n", "{b},{a},{p}"),
    ("yin,xin,pout\n", "{b},{a},{p}"),
    ("Operand B   Operand A   Product\n", "{b} {a} {p}"),
    ("i,a,b,exact,approx,error,rel_error,ok\n", "{i},{a},{b},{exact},{p},{error},0.5,1"),
]


@pytest.mark.parametrize(("header", "line"), COLUMNS)
def test_names_and_values_tell_the_columns_apart(importer, header, line):
    assert importer.hash(importer.write("t.txt", header + lines(line))) == hash_of("unsigned", U)


def test_flags_choose_among_columns(importer):
    wanted = hash_of("unsigned", U)
    file = importer.write("t.txt", lines("{a} {b} {exact} {p}"))
    assert "use one of: column3, column4" in importer.refusal(file)
    assert importer.hash(file, "--result", "column4") == wanted
    file = importer.write("t.txt", "b,a,p\n" + lines("{b},{a},{p}"))
    assert importer.hash(file, "--swap") == wanted
    assert importer.hash(file, "--first", "b") == hash_of("unsigned", U.T)
    labelled = matrix(np.column_stack([range(16), U.T]))
    file = importer.write("t.csv", "b\\a," + matrix([range(16)]) + labelled)
    assert importer.hash(file) == wanted


def test_a_matrix_of_four_columns_is_still_a_table(importer):
    table = lopsided("unsigned", 8, 2)
    assert importer.hash(importer.write("t.csv", matrix(table))) == hash_of("unsigned", table)


EXACT = np.outer(range(16), range(16))
NOT_ONE_TABLE = {
    "stacked": ("Design A\n" + matrix(U) + "Design B\n" + matrix(EXACT), "several tables"),
    "beside": (matrix(np.hstack([U, EXACT])), "several tables"),
    "flat": (lines("{p}") + lines("{exact}"), "several tables"),
    "pairs": (lines("{p} {exact}"), "further columns"),
    "lines": (lines("{a} {b} {p}") + lines("{a} {b} {exact}"), "several tables"),
    "errors": ("a,b,exact,error\n" + lines("{a},{b},{exact},{error}"), "--result"),
    "reference": ("a,b,product,drum\n" + lines("{a},{b},{exact},{p}"), "product, drum"),
    "distance": ("a,b,result,ed\n" + lines("{a},{b},{exact},{error}"), "--result"),
    "empty": ("a,b,exact,approx\n" + lines("{a},{b},{exact},"), "--result"),
    "order": (lines("a={a} b={b} p={p}").replace("a=3 b=3", "b=3 a=3"), "in one order"),
    "narrow": (lines("{a} {b} {p}", U >> 2), "--shift 2"),
}


@pytest.mark.parametrize("name", NOT_ONE_TABLE)
@pytest.mark.parametrize("flags", [(), ("--kind", "unsigned")])
def test_what_is_not_one_table_of_products_is_refused(importer, name, flags):
    text, cause = NOT_ONE_TABLE[name]
    assert cause in importer.refusal(importer.write("t.txt", text), *flags)


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("m.edf", "(edif m)", "EDIF"),
        ("m.mat", b"MATLAB 5.0\0", "this MATLAB format"),
        ("m.xlsx", b"PK\3\4\0\0", "a workbook"),
        ("m.csv.gz", b"\x1f\x8b\0", "an archive"),
    ],
)
def test_an_unread_format_is_named(importer, name, content, format_name):
    said = importer.refusal(importer.write(name, content))
    assert f"{format_name} is not read" in said and "reads Verilog" in said


def test_a_script_that_only_lists_the_products_is_a_dump(importer):
    assert importer.hash(importer.write("t.m", f"T = [\n{matrix(U)}];\n")) == hash_of("unsigned", U)


@pytest.mark.parametrize(
    "command",
    [
        "import exact:u8 --out kept.lut",
        *(f"export exact:u8 --out kept.{end}" for end in ["lut", "bin", "npy", "csv", "h", "mem"]),
        "vectors exact:u8 --out kept.hex",
        "info mitchell:u8 --figure kept.svg",
    ],
)
def test_a_failed_write_leaves_the_old_file_whole(approxnn, command):
    kept = approxnn.folder / command.split()[-1]
    kept.write_text("the old file")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # Python ignores SIGXFSZ; inheriting that turns the limit into a failed write.
    approxnn("lut", *command.split(), status=1, preexec_fn=fill_the_disk, restore_signals=False)
    assert kept.read_text() == "the old file"
    assert os.listdir(approxnn.folder) == [kept.name]


SHARED = os.environ.get("APPROXNN_SHARED_DATA")
CASES = sorted(Path(SHARED).resolve().glob("circuit_cases/*/case.json")) if SHARED else []
NO_CASES = pytest.param(None, marks=pytest.mark.skip(reason="needs $APPROXNN_SHARED_DATA"))
TOOLS = {"vhdl": "ghdl", "matlab_function": "octave-cli"}


@needs_yosys
@pytest.mark.parametrize("path", CASES or [NO_CASES], ids=lambda path: path and path.parent.name)
def test_a_published_form_gives_the_right_table(importer, path):
    case = json.loads(path.read_text())
    arguments = [path.parent / file for file in case["files"]] + case["flags"]
    if not shutil.which(tool := TOOLS.get(path.parent.name, "yosys")):
        pytest.skip(f"needs {tool}")
    a, b = operand_grid(case["kind"], *case["bits"])
    expected = eval(case["expected"], {"a": a, "b": b})
    assert importer.hash(*arguments) == hash_of(case["kind"], expected)
