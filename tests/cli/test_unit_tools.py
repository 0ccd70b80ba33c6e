"""The `lut` commands on multiply-accumulate units."""

import re

import numpy as np
import pytest
from lut_support import save_lut
from numpy_model import F, random_table, same_bits, save_raw
from unit_support import E2M1, multiply, text_of


def vectors(approxnn, unit, length, *flags):
    flags += ("--length", length, "--count", 20, "--out", "v.hex")
    approxnn("lut", "vectors", text_of(unit), *flags)
    _, *lines = (approxnn.folder / "v.hex").read_text().splitlines()
    return np.array([[int(word, 16) for word in line.split()] for line in lines], np.uint32)


def test_info_gives_a_units_keys_and_its_multiplier(approxnn):
    info = approxnn.json("lut", "info", "{operands: [E4M3, e5m10], multiplier: lmul:3}")
    assert info["keys"] == {"operands": "e4m3,fp16", "multiplier": "lmul:3"}
    assert info["multiplier"] == approxnn.json("lut", "info", "lmul:3")
    assert re.search(r"kept_bits +13\n", approxnn("lut", "info", "h100:e4m3").stdout)
    assert "h100:e4m3" in approxnn.json("lut", "list")["units"]


def test_the_hash_covers_every_key_and_no_spelling(approxnn):
    def sha256(unit):
        return approxnn.json("lut", "info", unit)["sha256"]

    core = "accumulator: {block: 4, kept_bits: 9"
    units = ["operands: fp32", "operands: e4m3", "operands: [e4m3, fp32]", "operands: [fp32, e4m3]"]
    units += ["rounding: toward_zero", "scaling: tensor", "product: fp32", "accumulator: fp16"]
    units += ["accumulator: {rounding: toward_zero}", "accumulator: {chunk: 4}"]
    units += ["accumulator: {chunk: 4, total: bf16}", core + "}", core + ", result_bits: 9}"]
    units += [
        f"multiplier: exact:s8, accumulator: {{{keys}}}"
        for keys in ("bits: 32", "bits: 20", "overflow: wrap", "adder: loa:2", "adder: loa:3")
    ]
    assert len({sha256(f"{{{unit}}}") for unit in units}) == len(units)
    assert sha256("{Operands: E5M10, accumulator: {format: e8m23}}") == sha256("exact:fp16")
    assert sha256("{multiplier: mbm:7, operands: fp32}") == sha256("mbm:7")


def test_a_unit_is_exported_whole_or_not_at_all(approxnn):
    save_raw(approxnn.folder / "table.bin", random_table(3, seed=1))
    unit = "{operands: e4m3, multiplier: table.bin, accumulator: fp16}"
    for name in ("u.lut", "u.npy", "u.v"):
        assert "only a .yaml file" in approxnn.refusal("lut", "export", unit, "--out", name)
    (approxnn.folder / "out").mkdir()
    written = approxnn.json("lut", "export", unit, "--out", "out/u.yaml")
    assert "whole unit" in approxnn.refusal("lut", "diff", unit, "table.bin")
    (approxnn.folder / "table.bin").unlink()
    assert approxnn.json("lut", "info", "out/u.yaml")["sha256"] == written["sha256"]


@pytest.mark.parametrize(
    "unit",
    [
        "h100:e4m3",
        "exact:mxfp6",
        {"operands": ["posit8", "bf16"], "multiplier": "mitchell:7", "accumulator": "e6m5"},
    ],
    ids=str,
)
def test_vectors_hold_what_matmul_gives(approxnn, unit):
    words = vectors(approxnn, unit, 70).view(F)
    a, b, sums = words[:, :-1:2], words[:, 1::2], words[:, -1].copy()
    assert len(set(sums)) > 10 and np.isfinite(sums).all()
    assert same_bits(np.diag(multiply(approxnn, unit, a, b.T)).copy(), sums)


def test_vectors_give_codes_after_their_blocks_scales(approxnn):
    floats = vectors(approxnn, "exact:mxfp4", 64).view(F)
    blocks = vectors(approxnn, "exact:mxfp4", 64, "--codes")[:, :-1].reshape(20, 2, 33, 2)
    values = E2M1[blocks[:, :, 1:]] * 2.0 ** (blocks[:, :, :1].astype(int) - 127)
    assert np.array_equal(values.reshape(20, -1), floats[:, :-1])
    assert len(np.unique(blocks[:, :, 0])) > 1


def test_vectors_of_a_word_table_and_of_an_integer_accumulator(approxnn):
    products = np.random.default_rng(1).integers(-9, 9, (16, 16)).astype(F)
    formats = {"first_format": "e2m1", "second_format": "e2m1", "result_format": "fp32"}
    table = {"table": products.view(np.uint32)}
    save_lut(approxnn.folder / "w.lut", table, kind="word", bits="4x4", **formats)
    words = vectors(approxnn, "w.lut", 9)
    assert np.array_equal(products[words[:, :-1:2], words[:, 1::2]].sum(1), words[:, -1].view(F))

    unit = {"multiplier": "exact:s8", "accumulator": {"bits": 12, "overflow": "wrap"}}
    words = vectors(approxnn, unit, 9)
    operands = words[:, :-1].astype(np.int8).astype(int)
    assert np.array_equal((operands[:, ::2] * operands[:, 1::2]).sum(1) % 4096, words[:, -1])
    stochastic = "{accumulator: {format: fp16, rounding: stochastic}}"
    assert "stochastic" in approxnn.refusal("lut", "vectors", stochastic, "--out", "v.hex")
