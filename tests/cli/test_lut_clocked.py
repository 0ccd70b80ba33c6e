"""Importing clocked designs: pipelines, and circuits that take several cycles over a product."""

import pytest
from lut_support import hash_of, lopsided
from markers import needs_ghdl, needs_yosys

pytestmark = needs_yosys
U4 = hash_of("unsigned", lopsided("unsigned", 4, 4))


def design(importer, controls, body, outputs=""):
    ports = f"input {controls}, input [3:0] a, b, output reg [7:0] p{outputs}"
    return importer.write(
        "m.v", f"module m({ports});\nwire [7:0] q = (a & 14) * b;\n{body}\nendmodule"
    )


def stages(event, reset, enable="1"):
    return f"""reg [7:0] one, two;
    always @({event}) if ({reset}) {{p, two, one}} <= 0;
                      else if ({enable}) {{p, two, one}} <= {{two, one, q}};"""


def shift_and_add(start, finish):
    return f"""reg [7:0] sum, row; reg [3:0] left; reg [2:0] count; reg is_busy;
    always @(posedge clk)
      if (rst) {{is_busy, done, p}} <= 0;
      else if (!is_busy) begin
        done <= 0; sum <= 0; row <= b; left <= a & 14; count <= 0; is_busy <= {start};
        {finish}
      end else if (count == 4 || left == 0) {{p, done, is_busy}} <= {{sum, 2'b10}};
      else begin
        if (left[0]) sum <= sum + row;
        row <= row << 1; left <= left >> 1; count <= count + 1;
      end"""


PIPELINES = [
    ("clk, rst, en", stages("posedge clk", "rst", "en"), "reset rst, enable en; latency 3"),
    (
        "CLK, RST_N",
        stages("negedge CLK or negedge RST_N", "!RST_N"),
        "RST_N (active low); latency 3",
    ),
    ("i_clk, reset, ce", stages("posedge i_clk", "!reset", "ce"), "reset (active low)"),
    ("clock", "always @(posedge clock) p <= q;", "clock clock; latency 1 cycle"),
    (
        "clk, en",
        "reg on; always @* if (!clk) on = en; always @(posedge clk & on) p <= q;",
        "enable en",
    ),
]


@pytest.mark.parametrize(("controls", "body", "finding"), PIPELINES)
def test_controls_and_latency_are_found(importer, controls, body, finding):
    sha256, said = importer.run(design(importer, controls, body))
    assert sha256 == U4
    assert finding in said


def test_flags_name_the_controls_and_hold_a_mode(importer):
    body = stages("posedge phi", "wipe").replace("one, q}", "one, approx_en ? q : a * 8'd1 * b}")
    file = design(importer, "phi, wipe, approx_en", body)
    assert "(phi, wipe, a, b)" in importer.refusal(file)
    flags = ("--clock", "phi", "--reset", "wipe")
    assert "'approx_en' changes the result" in importer.refusal(file, *flags)
    assert importer.hash(file, *flags, "--tie", "approx_en=1'b1") == U4


@pytest.mark.parametrize(
    ("start", "finish"),
    [("start", ""), ("start", "p <= 0;"), ("start", "p <= p >> 1;"), ("1", "p <= 0;")],
    ids=["held", "cleared", "drifting", "free-running"],
)
def test_a_result_is_taken_when_the_design_says_that_it_is_done(importer, start, finish):
    file = design(importer, "clk, rst, start", shift_and_add(start, finish), ", output reg done")
    sha256, said = importer.run(file)
    assert sha256 == U4
    assert "latency 6 cycles" in said or start == "1"  # then the last product may be under way


@pytest.mark.parametrize(
    ("controls", "body", "cause"),
    [
        ("clk, rst", "always @(posedge clk) p <= rst ? 0 : p + q;", "never settles"),
        ("clk, rst", "always @(posedge clk) p <= rst ? 0 : p > q ? p : q;", "earlier operands"),
        ("clk", "always @(posedge clk) p <= p;", "stays unknown"),
    ],
)
def test_a_design_that_no_table_stands_for_is_refused(importer, controls, body, cause):
    assert cause in importer.refusal(design(importer, controls, body))


@needs_ghdl
def test_a_pipeline_in_vhdl(importer):
    source = """library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;
    entity Piped is generic (N : natural := 8);
      port (Clk, nRst : in std_logic; A, B : in signed(N - 1 downto 0);
            P : out signed(2 * N - 1 downto 0));
    end;
    architecture rtl of Piped is signal x, y : signed(A'range); begin
      process (Clk, nRst) begin
        if nRst = '0' then P <= (others => '0');
        elsif rising_edge(Clk) then x <= A(N - 1 downto 1) & '0'; y <= B; P <= x * y; end if;
      end process;
    end;"""
    sha256, said = importer.run(importer.write("m.vhd", source), "--parameter", "N=4")
    assert sha256 == hash_of("signed", lopsided("signed", 4, 4))
    assert "latency 2 cycles" in said and "warning" not in said
