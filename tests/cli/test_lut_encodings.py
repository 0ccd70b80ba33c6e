"""Ports that hold something other than two plain integers and their whole product."""

import numpy as np
import pytest
from lut_support import hash_of, lopsided, operand_grid
from markers import needs_yosys

pytestmark = needs_yosys


def module(importer, ports, body):
    return importer.write("m.v", f"module m({ports});\n  {body}\nendmodule\n")


def entries(approxnn):
    approxnn("lut", "export", "out.lut", "--out", "out.npy")
    return np.load(approxnn.folder / "out.npy")


@pytest.mark.parametrize("kind", ["unsigned_signed", "signed_unsigned"])
def test_declared_mixed_signs_through_a_pipeline_that_drops_columns(importer, kind):
    first, second = kind.replace("unsigned", "").split("_")
    file = module(
        importer,
        f"input clk, input {first} [4:0] a, input {second} [3:0] b, output reg [6:0] p",
        "wire signed [8:0] x = a, y = b; always @(posedge clk) p <= (x & ~1) * y >> 2;",
    )
    assert "--shift 2" in importer.refusal(file)
    assert importer.hash(file, "--shift", 2) == hash_of(kind, lopsided(kind, 5, 4) & ~3)


def test_operands_and_a_result_in_several_parts(importer):
    file = module(
        importer,
        "input [1:0] al, ah, input [3:0] b, output [3:0] lo, hi",
        "assign {hi, lo} = {ah, al[1], 1'b0} * b;",
    )
    flags = ("--first", "ah,al", "--second", "b")
    assert "--result" in importer.refusal(file, *flags)
    sha256 = importer.hash(file, *flags, "--result", "hi,lo")
    assert sha256 == hash_of("unsigned", lopsided("unsigned", 4, 4))


@pytest.mark.parametrize("bits", [5, 10])
def test_sign_magnitude_ports_whole_and_split(approxnn, importer, bits):
    top = bits - 2
    a, b = (np.maximum(side, 1 - 2 ** (bits - 1)) for side in operand_grid("signed", bits, bits))
    wanted = np.sign(a * b) * (abs(a) & ~1) * abs(b)
    file = module(
        importer,
        f"input sa, sb, input [{top}:0] ma, mb, output sp, output [{2 * top + 1}:0] mp",
        "assign sp = sa ^ sb, mp = (ma & ~1) * mb;",
    )
    importer.hash(file)
    assert (entries(approxnn) == wanted).all()
    file = module(
        importer,
        f"input [{top + 1}:0] a, b, output [{2 * bits - 1}:0] p",
        f"assign p = (a ^ b) >> {bits - 1} << {2 * bits - 1} | (a[{top}:0] & ~1) * b[{top}:0];",
    )
    assert "add --sign-magnitude" in importer.refusal(file)
    importer.hash(file, "--sign-magnitude")
    assert (entries(approxnn) == wanted).all()


@pytest.mark.parametrize("result", ["{sign, size}", "sign ? -size : size"])
def test_a_sign_magnitude_circuit_that_keeps_the_upper_half(approxnn, importer, result):
    a, b = (np.maximum(side, -127) for side in operand_grid("signed", 8, 8))
    file = module(
        importer,
        "input [7:0] a, b, output [7:0] p",
        "wire [13:0] whole = a[6:0] * b[6:0]; wire [6:0] size = whole[13:7];"
        f"wire sign = a[7] ^ b[7]; assign p = {result};",
    )
    if result.startswith("{"):
        assert "add --sign-magnitude and --shift 7" in importer.refusal(file)
    importer.hash(file, "--sign-magnitude", "--shift", 7)
    assert (entries(approxnn) == np.sign(a * b) * (abs(a * b) & ~127)).all()


FIELDS = """input a_sign, b_sign, input [{0}:0] a_exp, b_exp, input [{1}:0] a_frac, b_frac,
  output sign, overflow, output [{0}:0] exp, output [{1}:0] frac"""
ADDING = """assign sign = a_sign ^ b_sign, overflow = 0;
  assign {{exp, frac}} = {{a_exp, a_frac & ~{1}'d1}} + {{b_exp, b_frac}} - ({0} << {1});"""


@pytest.mark.parametrize(("exponent", "fraction"), [(5, 6), (4, 3)])
def test_floats_that_are_split_into_fields(importer, exponent, fraction):
    body = ADDING.format(2 ** (exponent - 1) - 1, fraction)
    file = module(importer, FIELDS.format(exponent - 1, fraction - 1), body)
    assert importer.hash(file) == hash_of("mantissa", lopsided("mantissa", fraction, fraction))


def test_a_whole_fp8_multiplier_is_a_word_table(approxnn, importer):
    file = module(importer, FIELDS.format(3, 2), ADDING.format(7, 3))
    assert "is --format e4m3 meant" in importer.refusal(file, "--format", "e5m2")
    importer.hash(file, "--format", "e4m3")
    a, b = operand_grid("unsigned", 8, 8)
    assert (entries(approxnn) == (a ^ b) & 128 | ((a & 126) + (b & 127) - 56) & 127).all()
    assert importer.info()["kind"] == "word"


def posit(code):
    """Of five bits, with no exponent."""
    if code >= 16:
        return -posit(32 - code) if code > 16 else np.nan
    bits = f"{code:04b}"
    fraction = bits.lstrip(bits[0])[1:]
    run = 4 - len(bits.lstrip(bits[0]))
    scale = run - 1 if bits[0] == "1" else -run
    return bool(code) * 2.0**scale * (1 + int("0" + fraction, 2) / 2 ** len(fraction))


def test_a_dump_of_posit_codes_is_a_word_table(approxnn, importer):
    values = np.array([posit(code) for code in range(32)])
    misses = abs(np.outer(values, values)[..., None] - values)
    codes = np.where(np.isnan(misses).all(-1), 16, np.nan_to_num(misses, nan=np.inf).argmin(-1))
    lines = "".join(f"{a:05b} {b:05b} {p:05b}\n" for (a, b), p in np.ndenumerate(codes))
    importer.hash(importer.write("t.txt", lines), "--format", "posit5es0")
    assert (entries(approxnn) == codes).all()


def test_an_adder_with_its_carries(importer):
    file = module(
        importer,
        "input [3:0] a, b, input cin, output cout, output [3:0] sum",
        "assign sum[0] = a[0] | b[0], {cout, sum[3:1]} = a[3:1] + b[3:1] + cin;",
    )
    a, b = operand_grid("unsigned", 4, 4)
    wanted = hash_of("adder", a + b - (a & b & 1))
    assert importer.hash(file, "--kind", "adder", "--tie", "cin=0") == wanted
    importer.write("m.c", "int add(int a, int b) { return a + b - (a & b & 1); }")
    assert importer.hash("m.c", "--kind", "adder", "--bits", 4) == wanted
    assert "--kind adder" in importer.refusal("m.c", "--kind", "unsigned", "--bits", 4)


def test_a_wide_adder_must_be_exact_above_its_table(importer):
    ports = "input [15:0] a, b, output [15:0] sum"
    a, b = operand_grid("unsigned", 8, 8)
    file = module(importer, ports, "assign sum = a + b - (a & b & 15);")
    assert importer.hash(file, "--kind", "adder") == hash_of("adder", a + b - (a & b & 15))
    file = module(importer, ports, "assign sum = a + b - (a & b & 511);")
    assert "not exact above its lowest 8 bits" in importer.refusal(file, "--kind", "adder")
    file = module(importer, ports.replace("15", "7"), "assign sum = a + b;")
    assert "no carry" in importer.refusal(file, "--kind", "adder")
