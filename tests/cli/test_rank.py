"""The rank that `lut info` reports: the int8 GEMMs that a product through a table takes."""

import os
from pathlib import Path

import numpy as np
import pytest

SHARED = os.environ.get("APPROXNN_SHARED_DATA")


@pytest.mark.parametrize(
    ("multiplier", "rank"),
    [
        ("exact:s8", 1),
        ("exact:u8x4", 1),
        ("drum:u8:4", 1),
        ("truncpp:u8:4", 5),
        ("mitchell:u8", None),
        ("mbm:7", None),
        ("mitchell:23", None),
    ],
)
def test_the_rank_of_a_built_in_multiplier(approxnn, multiplier, rank):
    assert approxnn.json("lut", "info", multiplier)["rank"] == rank


def test_people_are_told_the_rank(approxnn):
    assert "5: a product through it" in approxnn("lut", "info", "truncpp:u8:4").stdout
    assert "none found up to 32" in approxnn("lut", "info", "mitchell:u8").stdout


@pytest.mark.skipif(not SHARED, reason="needs $APPROXNN_SHARED_DATA")
def test_published_signed_circuits_take_no_more_terms_than_linear_algebra_needs(approxnn):
    paths = sorted(Path(SHARED).resolve().glob("signed_circuits/*.npy"))
    assert paths
    for path in paths:
        lut = f"{path.stem}.lut"
        approxnn("lut", "import", path, "--kind", "signed", "--order", "offset", "--out", lut)
        table = np.load(path).astype(float)
        least = np.linalg.matrix_rank(table - table[:1] - table[:, :1] + table[0, 0])
        assert approxnn.json("lut", "info", lut)["rank"] == least <= 5, path.stem
