"""Importing C, C++ and Verilog."""

import os
import signal
import subprocess
import time

import pytest
from lut_support import Importer, hash_of, lopsided
from markers import needs_icarus, needs_verilator


@pytest.fixture
def importer(approxnn, monkeypatch):
    # Temporary files then count among what a failed import must not leave behind.
    monkeypatch.setenv("TMPDIR", str(approxnn.folder))
    return Importer(approxnn)


def lopsided_hash(kind, *widths):
    return hash_of(kind, lopsided(kind, *widths))


def test_a_c_function_is_found_among_helpers_and_main(importer):
    file = importer.write(
        "my $(model); one.c",
        """#include <stdint.h>
        // PDK45_PWR = 0.084 mW
        typedef uint64_t word;
        static word clear(word a, word bits) { return a & ~bits; }
        inline word mul(const word B /* {, */, const word A) { return clear(A, 1) * B; }
        int main(int count, char** words) { return 1; }""",
    )
    assert importer.hash(file) == hash_of("unsigned", lopsided("unsigned", 8, 8).T)
    assert importer.info()["power_mw"] == 0.084
    assert importer.hash(file, "--first", "A", "--bits", "8x4") == lopsided_hash("unsigned", 8, 4)
    assert "use one of: B, A" in importer.refusal(file, "--first", "x")


def test_signed_functions_however_they_are_declared(importer):
    file = importer.write(
        "signed.c",
        """short bytes(signed char a, signed char b) { return (a & ~1) * b; }
        int ints(int a, int b) { return (a & ~1) * b; }
        unsigned short words(unsigned a, unsigned b) {
          return ((a & ~1) - (a > 127 ? 256 : 0)) * (b - (b > 127 ? 256 : 0));
        }""",
    )
    wanted = lopsided_hash("signed", 8, 8)
    assert "--function: bytes, ints, words" in importer.refusal(file)
    assert importer.hash(file, "--function", "bytes") == wanted
    assert "add --kind" in importer.refusal(file, "--function", "ints")
    assert "undeclared" in importer.refusal(file, "--function", "byte")
    narrow = importer.hash(file, "--function", "ints", "--kind", "signed", "--bits", "5x3")
    assert narrow == lopsided_hash("signed", 5, 3)
    assert importer.hash(file, "--function", "words") == wanted
    assert "try --kind signed" in importer.run(file, "--function", "words", "--kind", "unsigned")[1]
    assert importer.hash(file, "--function", "words", "--kind", "signed") == wanted


def test_cpp_with_a_namespace_and_a_c_file(importer):
    importer.write("mask.c", "unsigned mask(void) { return MASK; }")
    importer.write(
        "mul.cpp",
        """extern "C" { unsigned mask(); }
        namespace lab::v2 {
        auto mul(const unsigned& a, unsigned char b) noexcept -> long { return (a & mask()) * b; }
        }""",
    )
    sha256 = importer.hash("mask.c", "mul.cpp", "--define", "MASK=254")
    assert sha256 == lopsided_hash("unsigned", 8, 8)


def float_model(result):
    return f"""typedef union {{ float f; unsigned u; }} word;
    float mul(float x, float y) {{
      word a = {{x}}, b = {{y}}, p;
      p.u = (a.u & 0xfffc0000) + (b.u & 0xfffc0000) - 0x3f800000;
      return {result};
    }}"""


def test_a_float_model_gives_a_mantissa_table(approxnn, importer):
    file = importer.write("mitchell.c", float_model("p.f"))
    assert "at least --bits 5" in importer.refusal(file)
    assert importer.hash(file, "--bits", 5) == approxnn.json("lut", "info", "mitchell:5")["sha256"]


@pytest.mark.parametrize(
    ("result", "finding"),
    [
        ("x < 0 && y < 0 ? -p.f : p.f", "other signs"),
        ("x > 1e6f ? 0 : p.f", "other exponents"),
        ("a.u & 1 ? 2 * p.f : p.f", "low bits set"),
        ("(p.u |= 1, p.f)", "more than 5 bits"),
    ],
)
def test_what_a_table_cannot_reproduce_earns_a_warning(importer, result, finding):
    _, said = importer.run(importer.write("m.c", float_model(result)), "--bits", 5)
    assert said.count("warning") == 1
    assert finding in said


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return a * undeclared_name;", "undeclared_name"),
        ("return a * b; } }{ {", "m.c:2"),
        ("if (a == 3 && b == 7) abort(); return a * b;", "f(3, 7)"),
        ("if (a == 3) exit(0); return a * b;", "exited before"),
        ("static unsigned calls; return a * b + (++calls % 3 == 0);", "changes from one time"),
        ("return a * b + 600;", "tables hold 0 to 65535"),
        ("return a * (b & 15);", "--bits 8x4"),
    ],
)
def test_a_faulty_function_is_refused(importer, body, cause):
    source = f"#include <stdlib.h>\nunsigned f(unsigned a, unsigned b) {{ {body} }}"
    assert cause in importer.refusal(importer.write("m.c", source))


ENDLESS = """#include <stdio.h>
unsigned f(unsigned a, unsigned b) { fclose(fopen("started", "w")); for (;;) {} }"""


def test_an_endless_function_is_stopped(importer):
    importer.write("started", "")
    said = importer.refusal(importer.write("m.c", ENDLESS), "--time-limit", 2)
    assert "stopped after 2 s" in said


def test_an_interrupted_import_leaves_nothing(approxnn, importer):
    command = [approxnn.program, "lut", "import", importer.write("m.c", ENDLESS), "--out", "t.lut"]
    with subprocess.Popen(command, cwd=approxnn.folder) as process:
        while process.poll() is None and not (approxnn.folder / "started").exists():
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert sorted(os.listdir(approxnn.folder)) == ["m.c", "started"]


def test_the_users_compiler_is_used(importer, monkeypatch):
    file = importer.write("m.c", "unsigned f(unsigned a, unsigned b) { return (a & MASK) * b; }")
    monkeypatch.setenv("CC", "cc -DMASK=30")
    assert importer.hash(file, "--bits", 5) == lopsided_hash("unsigned")
    monkeypatch.setenv("CC", "no-such-compiler")
    assert "name one in $CC" in importer.refusal(file)


def test_only_import_runs_code(approxnn, importer):
    assert "lut import" in approxnn.refusal("lut", "info", importer.write("m.c", ENDLESS))


CELLS = """`timescale 1ns/1ps
module AND2 (input A, B, output Y); assign #2 Y = A & B; endmodule
module UNUSED (input A, B, output Y); assign Y = A | B; endmodule
"""
NETLIST = """// PDK45_AREA = 96.7 um2
`include "width.vh"
(* top = 1 *) module mul (O, \\x.in , logic);  // module other (
  input [`WIDTH-1:0] \\x.in ;
  input [2:0] logic;
  output [`WIDTH+2:0] O;
  wire [99:0] n;
  function [4:0] same(input [4:0] O); same = O; endfunction
  AND2 gate (.A(\\x.in [1]), .B(1'b1), .Y(n[70]));
  assign O = same({\\x.in [4:2], n[70], 1'b0}) * logic;
endmodule
module testbench; mul circuit (); endmodule
"""


def write_netlist(importer):
    importer.write("width.vh", "`define WIDTH 5\n")
    return importer.write("cells.v", CELLS), importer.write("mul.v", NETLIST)


@needs_icarus
def test_a_netlist_with_a_cell_library(importer):
    files = write_netlist(importer)
    table = lopsided("unsigned", 5, 3)
    assert importer.hash(*files) == hash_of("unsigned", table)
    assert importer.info()["area_um2"] == 96.7
    assert importer.hash(*files, "--first", "logic") == hash_of("unsigned", table.T)
    assert "AND2" in importer.refusal("mul.v")


SEVERAL = """
module declared #(parameter N = 8) (input signed [N-1:0] a, b, output signed [2*N-1:0] p);
  assign p = $signed({a[N-1:1], 1'b0}) * b;
endmodule
module plain (input [4:0] a, b, output [9:0] p, output zero);
  assign p = $signed(a & 5'd30) * $signed(b), zero = p == 0;
endmodule
module fractions (input logic [4:0] a, b, output logic [5:0] p);
  assign p = (a & 5'd30) + b;
endmodule
module wide (input [8:0] a, b, output [17:0] p); assign p = a * b; endmodule
"""


@needs_icarus
def test_flags_choose_among_modules_and_ports(approxnn, importer):
    file = importer.write("several.sv", SEVERAL)
    signed = lopsided_hash("signed")
    assert "--top" in importer.refusal(file)
    assert "did you mean 'plain'?" in importer.refusal(file, "--top", "plain1")
    assert importer.hash(file, "--top", "declared", "--parameter", "N=5") == signed
    assert "parameter M" in importer.refusal(file, "--top", "declared", "--parameter", "M=5")
    assert "--result" in importer.refusal(file, "--top", "plain")
    assert importer.hash(file, "--top", "plain", "--result", "p") == signed
    assert importer.hash(file, "--top", "plain", "--result", "p", "--kind", "signed") == signed
    mantissa = importer.hash(file, "--top", "fractions", "--kind", "mantissa")
    assert mantissa == lopsided_hash("mantissa")
    assert importer.hash(file, "--top", "wide") != signed
    trunc = approxnn.json("lut", "info", "trunc:8")["sha256"]
    assert importer.hash(file, "--top", "wide", "--significand") == trunc


FLOATS = """module m #(parameter W = 32) (input [W-1:0] a, b, output [W-1:0] p);
  wire [12:0] size = a[W-2-:13] + b[W-2-:13] - (127 << 5) - a[W-14];
  assign p = {a[W-1] ^ b[W-1], size, {W - 14{1'b0}}};
endmodule
"""


@needs_icarus
@pytest.mark.parametrize("width", [16, 32])
def test_a_module_of_whole_floats(importer, width):
    arguments = (importer.write("m.v", FLOATS), "--parameter", f"W={width}")
    assert "add --kind mantissa" in importer.refusal(*arguments)
    arguments += ("--kind", "mantissa")
    assert "at least --bits 5" in importer.refusal(*arguments)
    assert importer.hash(*arguments, "--bits", 5) == lopsided_hash("mantissa")
    importer.write("m.v", FLOATS.replace("^", "|"))
    assert "other signs" in importer.run(*arguments, "--bits", 5)[1]


def verilog(body, more_ports=""):
    return f"module m(input [2:0] a, b{more_ports}, output reg [5:0] p);\n{body}\nendmodule\n"


UNKNOWN = verilog("always @* p = a == 3 && b == 5 ? 6'b0x0000 : a * b;")
FLOATING = UNKNOWN.replace("0x0", "0z0")


@needs_icarus
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (UNKNOWN, "f(3, 5)"),
        (FLOATING, "f(3, 5)"),
        (verilog("always @* if (b != 2) p = a * b;"), "no latch"),
        (verilog("always @* p = a * b + c;", ", input c"), "(a, b, c)"),
        (verilog("always @* p = a * ;"), "m.v:2"),
        ("modul m(input a);", "m.v:1"),
        (verilog("initial $finish;"), "ended before"),
    ],
)
def test_a_faulty_module_is_refused(importer, source, cause):
    assert cause in importer.refusal(importer.write("m.v", source))


VERILATOR = ("--simulator", "verilator")


@needs_verilator
def test_verilator_gives_the_same_table(importer):
    assert importer.hash(*write_netlist(importer), *VERILATOR) == lopsided_hash("unsigned", 5, 3)


@needs_verilator
def test_verilator_finds_unknowns(importer):
    assert "f(3, 5)" in importer.refusal(importer.write("x.v", UNKNOWN), *VERILATOR)
    assert "can drive z" in importer.refusal(importer.write("z.v", FLOATING), *VERILATOR)
