"""Importing SystemVerilog whose modules pass arrays to each other."""

import pytest
from lut_support import hash_of, lopsided
from markers import needs_yosys

pytestmark = needs_yosys
U4 = hash_of("unsigned", lopsided("unsigned", 4, 4))

# The rows are numbered downwards in one module and upwards in the other, so the leftmost element
# is row 3 in both.
DESIGN = """
module rows #(parameter N = 1) (input [N-1:0] x, y, {gives});
  {fill}
endmodule
module total (output [7:0] sum, {takes});
  assign sum = 8 * {row1} + 4 * {row2} + 2 * {row3} + {row4};
endmodule
module mul (input [3:0] a, b, output [7:0] p);
  {between}
  rows #(.N(4)) make ({connections});
  total add (p, r);
endmodule
"""
ROWS = "for (genvar i = 0; i < N; i++) assign r[i] = y[i] ? x & ~1 : 0;"
USUAL = {
    "gives": "output [N-1:0] r [N-1:0]",
    "fill": ROWS,
    "takes": "input [3:0] t [1:4]",
    "row": "t[{}]",
    "between": "wire [3:0] r [4], unused;",
    "connections": ".x(a), .y(b), .r(r)",
}


def design(**changes):
    parts = USUAL | changes
    return DESIGN.format(**parts, **{f"row{i}": parts["row"].format(i) for i in range(1, 5)})


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"connections": ".x(a), .y(b), .*"},
        {
            "gives": "output logic [N-1:0] r [N-1:0]",
            "fill": "always_comb for (int i = 0; i < N; i++) r[i] = y[i] ? x & ~1 : 0;",
        },
        {
            "gives": "output [N-1:0][N-1:0] r",
            "takes": "input [1:4][3:0] t",
            "between": "logic [3:0][3:0] r;",
        },
        {
            "gives": "output r [N-1:0][N-1:0]",
            "fill": "for (genvar i = 0; i < 16; i++) assign r[i/4][i%4] = y[i/4] & x[i%4] & i%4>0;",
            "takes": "input t [1:4][2:5]",
            "row": "{{t[{0}][2], t[{0}][3], t[{0}][4], t[{0}][5]}}",
            "between": "wire r [4][4];",
        },
    ],
    ids=["unpacked", "wildcard", "procedural", "packed", "bits"],
)
def test_arrays_in_ports_become_gates(importer, changes):
    assert importer.hash(importer.write("m.sv", design(**changes)), "--simulator", "yosys") == U4


def test_signed_elements_keep_their_sign(importer):
    source = """
    module times (both, p);
      input signed [3:0] both [2];
      output [7:0] p;
      assign p = (both[0] & -2) * both[1];
    endmodule
    module mul (input [3:0] a, b, output [7:0] p);
      wire signed [3:0] both [2];
      assign both[0] = a, both[1] = b;
      times unit (both, p);
    endmodule"""
    made = importer.hash(importer.write("m.sv", source), "--simulator", "yosys")
    assert made == hash_of("signed", lopsided("signed", 4, 4))


def test_an_array_that_is_overwritten_whole_is_not_misread(importer):
    fill = "always_comb begin for (int i = 0; i < N; i++) r[i] = y[i] ? x : 0; r = '0; end"
    source = design(gives="output logic [N-1:0][N-1:0] r", fill=fill)
    assert "yosys ended" in importer.refusal(importer.write("m.sv", source), "--simulator", "yosys")


def test_a_memory_that_is_filled_from_a_file_stays_a_memory(approxnn, importer):
    rom = importer.write("rom.hex", "".join(f"{a & 14:x}\n" for a in range(16)))
    source = f"""module mul (input [3:0] a, b, output [7:0] p);
      reg [3:0] even [0:15];
      initial $readmemh("{approxnn.folder / rom}", even);
      assign p = even[a] * b;
    endmodule"""
    assert importer.hash(importer.write("m.v", source), "--simulator", "yosys") == U4
