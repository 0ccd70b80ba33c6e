"""Importing VHDL, BLIF, netlists with their cells, and Xilinx's primitives."""

import os
import shutil

import numpy as np
import pytest
from lut_support import hash_of, lopsided, operand_grid
from markers import needs_ghdl, needs_icarus, needs_yosys

pytestmark = needs_yosys
U2 = hash_of("unsigned", lopsided("unsigned", 2, 2))
U4 = hash_of("unsigned", lopsided("unsigned", 4, 4))


# Every netlist here is (a & 2) * b: p0 = p3 = 0, p1 = a1 b0 and p2 = a1 b1.
BLIF = """# two bits by two
.model m
.inputs {0} {1} \\
  {2} {3}
.outputs p0 p1 p2 p3
.default_input_arrival 0 0
.names p0
.names p3
{4}
.end
"""
COVERS = ".names {1} {2} p1\n11 1\n.names {1} {3} p2\n0- 0\n-0 0"
GATES = ".gate and2 A={1} B={2} Y=p1\n.gate and2 A={1} B={3} Y=p2"
BITS = ("a[0]", "a[1]", "b[0]", "b[1]")
GENLIB = "GATE zero 0 Y=CONST0;\nGATE and2 3 Y=!(!A+!B);\n  PIN * NONINV 1 999 1 0 1 0\n"
LIBERTY = """library (tiny) {
  cell (and2) { area : 3; pin (A) { direction : input; } pin (B) { direction : input; }
    pin (Y) { direction : output; function : "(A B)"; } }
  cell (dff) { area : 9; ff (IQ, IQN) { clocked_on : "CK"; next_state : "D"; }
    pin (CK) { direction : input; } pin (D) { direction : input; }
    pin (Q) { direction : output; function : "IQ"; } }
}"""


def blif(names=BITS, logic=COVERS):
    return BLIF.format(*names, logic.format(*names))


@pytest.mark.parametrize(
    "names", [BITS, ("x_0_", "x_1_", "y_0_", "y_1_"), ("pi0", "pi1", "pi2", "pi3")]
)
def test_blif_with_a_port_for_each_bit(importer, names):
    assert importer.hash(importer.write("m.blif", blif(names).replace("\n", "\r\n"))) == U2


def test_bits_whose_names_say_nothing_are_listed(importer):
    file = importer.write("m.blif", blif(("N1", "N18", "N35", "N52")))
    assert "--first and --second" in importer.refusal(file)
    assert importer.hash(file, "--first", "N18,N1", "--second", "N52,N35") == U2


@pytest.mark.parametrize(("name", "cells"), [("cells.genlib", GENLIB), ("cells.lib", LIBERTY)])
def test_mapped_blif_with_its_library(importer, name, cells):
    file = importer.write("m.blif", blif(logic=GATES))
    assert importer.hash(file, importer.write(name, cells)) == U2


def test_a_cut_blif_and_a_missing_library_are_refused(importer):
    assert "cut short" in importer.refusal(importer.write("m.blif", blif()[:-20]))
    assert "and2" in importer.refusal(importer.write("m.blif", blif(logic=GATES)))


REGISTERED = """module m (clk, \\a[0] , \\a[1] , \\b[0] , \\b[1] , p);
  input clk, \\a[0] , \\a[1] , \\b[0] , \\b[1] ; output [3:0] p; wire n1, n2;
  and2 g1 (.A(\\a[1] ), .B(\\b[0] ), .Y(n1)), g2 (.A(\\a[1] ), .B(\\b[1] ), .Y(n2));
  dff r1 (.CK(clk), .D(n1), .Q(p[1])), r2 (.CK(clk), .D(n2), .Q(p[2]));
  assign p[0] = 1'b0, p[3] = 1'b0;
endmodule
"""


def test_a_registered_netlist_with_a_liberty_file(importer):
    assert importer.hash(importer.write("m.v", REGISTERED), importer.write("c.lib", LIBERTY)) == U2


TRUTH_TABLES = """module m (input [1:0] a, b, output [3:0] p);
  wire [1:0] row;
  and gates [1:0] (row, b, a[1]);
  MX2 low (p[1], 1'b0, row[0], 1'b1), high (p[2], row[1], 1'b1, 1'b0);
  assign p[0] = 0, p[3] = 0;
endmodule : m
primitive choice (y, a, b, s);
  output y; input a, b, s;
  table
    0 ? 0 : 0;  1 ? 0 : 1;
    ? 0 1 : 0;  ?11:1;
    1 1 x : 1;  0 0 x : 0;
  endtable
endprimitive
module MX2 (output Y, input A, B, S);
  choice #0.1 (Y, A, B, S);
  specify (A => Y) = (0.1, 0.1); endspecify
endmodule
module unused (input a, output y); assign y = a; endmodule : unused
"""


def test_truth_tables_and_arrays_of_gates_need_no_simulator(importer):
    assert importer.hash(importer.write("m.v", TRUTH_TABLES), "--simulator", "yosys") == U2


XILINX = """module m (input [1:0] a, b, output [3:0] p);
  wire low, high, zero;
  GND ground (.G(zero));
  LUT6_2 #(.INIT(64'hA0A0A0A0_88888888)) both (
    .I0(a[1]), .I1(b[0]), .I2(b[1]), .I3(zero), .I4(zero), .I5(1'b1), .O5(low), .O6(high));
  CARRY4 sum (.CI(zero), .CYINIT(zero), .DI({2'b0, high, low}), .S(4'b0), .O(p), .CO());
endmodule
"""
UNISIM = """library ieee, unisim; use ieee.std_logic_1164.all; use unisim.vcomponents.all;
entity m is port (a, b : in std_logic_vector(1 downto 0);
  p : out std_logic_vector(3 downto 0)); end;
architecture cells of m is signal low, high : std_logic; begin
  one : LUT2 generic map (INIT => X"8") port map (I0 => a(1), I1 => b(0), O => low);
  two : MULT_AND port map (I0 => a(1), I1 => b(1), LO => high);
  sum : CARRY4 port map (CI => '0', CYINIT => '0', DI(3 downto 2) => "00", DI(1) => high,
                         DI(0) => low, S => "0000", O => p, CO => open);
end;
"""


def test_xilinx_primitives(importer):
    assert importer.hash(importer.write("m.v", XILINX)) == U2


@needs_ghdl
def test_xilinx_primitives_in_vhdl(importer):
    assert importer.hash(importer.write("m.vhd", UNISIM)) == U2


def test_a_structural_array_of_wires(importer):
    source = """module add (input a, b, c, output s, o); assign {o, s} = a + b + c; endmodule
    module m (input [7:0] a, b, output [15:0] p);
      wire [15:0] sum [0:7]; wire [16:0] carry [1:7];
      assign sum[0] = 0, p = sum[7];
      for (genvar i = 1; i < 8; i = i + 1) begin : rows
        wire [15:0] row = {16{a[i]}} & b << i;
        assign carry[i][0] = 0;
        for (genvar j = 0; j < 16; j = j + 1)
          add one (sum[i-1][j], row[j], carry[i][j], sum[i][j], carry[i][j+1]);
      end
    endmodule"""
    sha256 = importer.hash(importer.write("m.v", source), "--simulator", "yosys")
    assert sha256 == hash_of("unsigned", lopsided("unsigned", 8, 8))


def test_division_follows_the_language(importer):
    source = """module m (input signed [4:0] a, b, output signed [9:0] p);
      wire [4:0] x = a, y = b;
      assign p = a * b + (b ? a / b + a % b : 0) + $signed({1'b0, x / (y | 5'd8) + x % 5'd3});
    endmodule"""
    a, b = operand_grid("signed", 5, 5)
    quotient = np.fix(a / np.where(b, b, 1))
    table = a * b + (b != 0) * (quotient + a - quotient * b) + a % 32 // (b % 32 | 8) + a % 32 % 3
    flags = ("--simulator", "yosys")
    assert importer.hash(importer.write("m.v", source), *flags) == hash_of("signed", table)
    assert "x or z" in importer.refusal(importer.write("m.v", source.replace("b ?", "1 ?")), *flags)


def entity(body, operand="unsigned(3 downto 0)", result="unsigned(7 downto 0)"):
    return f"""library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;
    entity m is port (a, b : in {operand}; output : out {result}); end;
    architecture rtl of m is begin {body} end;"""


@needs_ghdl
def test_vhdl_files_come_in_any_order(importer):
    top = entity("output <= work.parts.even(a) * b;")
    parts = """library ieee; use ieee.numeric_std.all;
    package parts is function even(x : unsigned) return unsigned; end;
    package body parts is
      function even(x : unsigned) return unsigned is begin return x / 2 sll 1; end;
    end;"""
    assert importer.hash(importer.write("a.vhd", top), importer.write("b.vhd", parts)) == U4


@needs_ghdl
def test_vhdl_operators_keep_their_meaning(importer):
    body = "output <= shift_right(a * b, 1) + (a * b) / 2 + resize(a mod 3, 8) - abs(b) / 4;"
    file = importer.write("m.vhd", entity(body, "signed(3 downto 0)", "signed(7 downto 0)"))
    a, b = operand_grid("signed", 4, 4)
    size = np.where(b == -8, b, abs(b))
    table = (a * b >> 1) + np.fix(a * b / 2) + a % 3 - np.fix(size / 4)
    assert importer.hash(file) == hash_of("signed", table)


@needs_ghdl
def test_a_latch_in_vhdl(importer):
    source = entity("""process (clk, a) begin if clk = '0' then held <= a; end if;
      held(0) <= '0'; end process;
      process (clk) begin if rising_edge(clk) then output <= held * b; end if; end process;""")
    source = source.replace("port (", "port (clk : in std_logic; ")
    source = source.replace("is begin", "is signal held : unsigned(3 downto 0); begin")
    sha256, said = importer.run(importer.write("m.vhd", source))
    assert sha256 == U4
    assert "simulat" not in said


@needs_ghdl
def test_vhdl_that_only_a_simulator_takes(importer):
    body = """process (a, b) variable sum : natural; begin
      sum := 0;
      while sum < to_integer(a) / 2 * 2 * to_integer(b) loop sum := sum + 1; end loop;
      output <= to_unsigned(sum, 8) after 2 ns;
    end process;"""
    assert importer.hash(importer.write("m.vhd", entity(body))) == U4
    assert "m.vhd:3" in importer.refusal(importer.write("m.vhd", entity("output <= c;")))


def test_an_endless_design_meets_the_time_limit(importer):
    source = """module m (input [3:0] a, b, output reg [7:0] p);
      integer i; always @* for (i = 0; i < 4; i = i * 2) p = a * b;
    endmodule"""
    assert "stopped after 1 s" in importer.refusal(importer.write("m.v", source), "--time-limit", 1)


@pytest.mark.parametrize(
    ("name", "source", "package"),
    [
        ("m.v", XILINX, "yosys"),
        ("m.blif", blif(), "yosys"),
        ("m.vhd", UNISIM, "ghdl"),
        ("m.py", "def f(a, b): return a * b", "python3"),
        ("m.m", "function p = m(a, b)\np = a * b;", "octave"),
    ],
    ids=["verilog", "blif", "vhdl", "python", "matlab"],
)
def test_a_missing_tool_is_named_with_its_package(approxnn, importer, name, source, package):
    if package != "yosys":
        (approxnn.folder / "yosys").symlink_to(shutil.which("yosys"))
    bare = os.environ | {"PATH": str(approxnn.folder), "PYTHON": ""}
    said = importer.refusal(importer.write(name, source), "--bits", 2, env=bare)
    assert f"install the package {package}" in said


def test_blif_that_leaves_its_constants_undefined(importer):
    text = blif().replace(".names p0\n.names p3", ".names $false p0\n1 1\n.names $true p3\n0 1")
    assert importer.hash(importer.write("m.blif", text)) == U2


TOP = "module mul (input [3:0] a, b, output [7:0] p); times unit (a, b, p); endmodule\n"
TIMES = "module times (input [3:0] a, b, output [7:0] p); assign p = {} * b; endmodule\n"


@pytest.mark.parametrize(
    ("name", "text", "module"), [("m.v", TOP, "times"), ("m.blif", blif(logic=GATES), "and2")]
)
def test_a_missing_module_is_named_in_one_line(importer, name, text, module):
    said = importer.refusal(importer.write(name, text))
    assert f"no file defines the module '{module}'" in said
    assert said.strip().count("\n") == 0


def test_two_versions_of_a_module_are_named_with_their_files(importer):
    files = {"mul.v": TOP, "old.v": TIMES.format("a"), "new.v": TIMES.format("(a & 14)")}
    said = importer.refusal(*(importer.write(*file) for file in files.items()))
    assert said.startswith("error: old.v, new.v: the module 'times' is defined twice")


def test_a_directive_in_a_testbenchs_comment_is_ignored(importer):
    source = TOP + TIMES.format("(a & 14)") + "module bench;\n// `undefined\nendmodule\n"
    assert importer.hash(importer.write("m.v", source), "--simulator", "yosys") == U4


@needs_icarus
def test_a_simulator_reads_a_listed_and_included_file_once(importer):
    top = importer.write("mul.v", '`include "times.v"\n' + TOP)
    part = importer.write("times.v", TIMES.format("(a & 14)"))
    assert importer.hash(top, part, "--simulator", "iverilog") == U4


def test_a_bit_from_outside_its_vector_is_unknown(importer):
    source = TIMES.format("(b[a[2:0]] ? a & 14 : a)")
    said = importer.refusal(importer.write("m.v", source), "--simulator", "yosys")
    assert "f(5, 1) has x or z bits" in said
