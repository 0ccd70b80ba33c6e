"""Importing Python and MATLAB functions."""

import sys

import pytest
from lut_support import hash_of, lopsided
from markers import needs_octave

U4 = hash_of("unsigned", lopsided("unsigned", 4, 4))


SCRIPT = '''"""def other(a, b): is only text."""
import no_such_plotting_package as plt
from helper import even

def multiply(x: int, w: int, dropped=1):
    return even(x, dropped) * w

def mean_error(bits, samples):
    return multiply(bits, samples)

plt.plot(multiply(int(input()), 3))
open("results.txt", "w")
'''


def test_only_what_a_python_function_needs_is_run(approxnn, importer):
    importer.write("helper.py", "def even(x, k): return x >> k << k")
    file = importer.write("my $(model).py", SCRIPT)
    assert "--bits" in importer.refusal(file)
    signed = importer.hash(file, "--bits", "5x3", "--kind", "signed")
    assert signed == hash_of("signed", lopsided("signed", 5, 3))
    assert importer.hash(file, "--bits", 4, "--tie", "dropped=0") != U4
    assert not (approxnn.folder / "results.txt").exists()


PYTHON = {
    "results": ("def f(a, b): return a * b, (a & ~1) * b", ("--result", 2)),
    "setting": ("def f(rough, a, b): return (a & ~1 if rough else a) * b", ("--tie", "rough=True")),
    "word": ("def f(a, b, way): return (a & ~1) * b * (way == 'cut')", ("--tie", "way=cut")),
    "real": ("def f(a, b, share): return (a & ~1) * b * share * 4", ("--tie", "share=0.25")),
    "module": ("import helper\nhelper.drop(1)\ndef f(a, b): return helper.cut(a) * b", ()),
    "arrays": (
        "import numpy\ndef f(a, b):\n  a = a.copy(); a[a % 2 == 1] -= 1\n  return a * b",
        (),
    ),
}


@pytest.mark.parametrize("name", PYTHON)
def test_python_functions_as_people_write_them(importer, monkeypatch, name):
    monkeypatch.setenv("PYTHON", sys.executable)
    source, flags = PYTHON[name]
    importer.write("helper.py", "K = [0]\ndrop = K.append\ndef cut(x): return x >> K[-1] << K[-1]")
    assert importer.hash(importer.write("m.py", source), "--bits", 4, *flags) == U4


def test_a_python_function_of_floats(approxnn, importer):
    file = importer.write("m.py", "def f(a, b): return a * b")
    sha256, _ = importer.run(file, "--kind", "mantissa", "--bits", 3)
    assert sha256 == approxnn.json("lut", "info", "trunc:3")["sha256"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return a * b // (a - 3)", "f(3, 0)"),
        ("return a * b / 3", "whole numbers"),
        ("return a * b, 0", "--result"),
        ("return a * b +", "SyntaxError"),
        ("import random; return a * b + random.randrange(2)", "changes from one time"),
        ("while True: pass", "stopped after 1 s"),
    ],
)
def test_a_faulty_python_function_is_refused(importer, body, cause):
    file = importer.write("m.py", f"def f(a, b):\n  {body}\n")
    limit = 1 if "while" in body else 30
    assert cause in importer.refusal(file, "--bits", 3, "--time-limit", limit)


MATLAB = """% function p = other(a, b)
clear all; plot(input('A? '));
function y = even(x, k)
  bits = de2bi(x, 4); bits(1:k) = 0; y = bi2de(bits);
end
function [err, p] = rough_mult(a, b, k)
  p = even(a, k) * b
  err = a * b - p;
end
"""


@needs_octave
def test_a_matlab_function_in_a_script(importer):
    file = importer.write("it's mine.m", MATLAB)
    assert "--tie" in importer.refusal(file, "--bits", 4)
    assert "err, p" in importer.refusal(file, "--bits", 4, "--tie", "k=1")
    assert importer.hash(file, "--bits", 4, "--tie", "k=1", "--result", "p") == U4


@needs_octave
def test_a_matlab_function_that_uses_the_files_beside_it(importer):
    importer.write("even.m", "function y = even(x)\ny = x - mod(x, 2);\n")
    file = importer.write("mul.m", "function p = mul(a, b)\np = even(a) * b;\nassert(a < 16);\n")
    assert importer.hash(file, "--bits", 4, "--kind", "signed") == hash_of(
        "signed", lopsided("signed", 4, 4)
    )
    assert "f(16" in importer.refusal(file, "--bits", 5)


def test_a_function_of_one_number_with_options_is_no_rival(importer):
    source = "def model(a, b): return (a & ~1) * b\ndef show(x, width=8): return bin(x)\n"
    assert importer.hash(importer.write("m.py", source), "--bits", 4) == U4
