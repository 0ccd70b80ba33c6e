"""Mixed signs, word and adder tables, and circuits past 8x8, against their definitions in NumPy."""

import numpy as np
import pytest
from lut_support import hash_of, save_lut

RANDOM = np.random.default_rng(7)


def lead(x):
    return np.where(x > 0, 1 << np.maximum(np.frexp(x)[1].astype(np.int64) - 1, 0), 0)


def mitchell(a, b, _):
    one, rest = lead(a) * lead(b), (a - lead(a)) * lead(b) + (b - lead(b)) * lead(a)
    return np.where(rest < one, one + rest, 2 * rest)


def drum(a, b, kept):
    def short(x):
        unit = np.maximum(2 * lead(x) >> kept, 1)
        return np.where(unit > 1, (x // unit | 1) * unit, x)

    return short(a) * short(b)


def truncpp(a, b, dropped):
    return sum((a >> row & 1) * (b << row >> dropped << dropped) for row in range(16))


def product_of(name, a, b):
    family, _, *parameter = name.split(":")
    of_sizes = {"exact": truncpp, "truncpp": truncpp, "mitchell": mitchell, "drum": drum}[family]
    return of_sizes(abs(a), abs(b), int(*parameter)) * np.sign(a) * np.sign(b)


def matmul(approxnn, multiplier, a, b):
    np.save(approxnn.folder / "a.npy", a)
    np.save(approxnn.folder / "b.npy", b)
    approxnn("matmul", "a.npy", "b.npy", "--multiplier", multiplier, "--out", "c.npy")
    return np.load(approxnn.folder / "c.npy")


def spread(low, high, shape):
    """Of every length, with both ends of the range."""
    values = RANDOM.integers(low, high + 1, shape) >> RANDOM.integers(0, 12, shape)
    values[0, :2], values[1, :2] = low, high
    return values


U8, S8, U16, S16 = (0, 255), (-128, 127), (0, 65535), (-32768, 32767)


@pytest.mark.parametrize(
    ("name", "firsts", "seconds"),
    [
        ("exact:u8xs8", U8, S8),
        ("mitchell:s8xu8", S8, U8),
        ("truncpp:u8xs4:3", U8, (-8, 7)),
        ("exact:u16", U16, U16),
        ("exact:s16", S16, S16),
        ("exact:u16xs8", U16, S8),
        ("truncpp:s16:17", S16, S16),
        ("mitchell:u16", U16, U16),
        ("mitchell:s16xu16", S16, U16),
        ("mitchell:s8xu13", S8, (0, 8191)),
        ("drum:u16:6", U16, U16),
        ("drum:s16:3", S16, S16),
    ],
)
def test_a_matrix_product_follows_the_family(approxnn, name, firsts, seconds):
    a, b = spread(*firsts, (9, 300)), spread(*seconds, (7, 300)).T
    found = matmul(approxnn, name, a, b)
    assert found.dtype == (np.int64 if "16" in name or "13" in name else np.int32)
    assert np.array_equal(found, product_of(name, a[:, :, None], b[None]).sum(1))


def test_operands_past_their_side_and_families_that_do_not_fit_are_refused(approxnn):
    np.save(approxnn.folder / "a.npy", [[40000]])
    said = approxnn.refusal(
        "matmul", "a.npy", "a.npy", "--multiplier", "exact:u16xs16", "--out", "c.npy"
    )
    assert "second operands" in said
    assert "-32768 to 32767" in said
    for name in ["exact:u17", "drum:u8xs8:4", "exact:u8s8", "exact:u8xs", "drum:u8:9"]:
        assert "write " in approxnn.refusal("lut", "info", name)


@pytest.mark.parametrize(
    ("name", "kind", "firsts", "seconds"),
    [
        ("mitchell:u8xs8", "unsigned_signed", U8, S8),
        ("truncpp:s12xu5:7", "signed_unsigned", (-2048, 2047), (0, 31)),
    ],
)
def test_up_to_12_bits_every_pair_is_measured_and_exported(approxnn, name, kind, firsts, seconds):
    a, b = np.ogrid[firsts[0] : firsts[1] + 1, seconds[0] : seconds[1] + 1]
    table = product_of(name, a, b)
    approxnn("lut", "export", name, "--out", "t.npy")
    assert np.array_equal(np.load(approxnn.folder / "t.npy"), table)
    approxnn("lut", "export", name, "--out", "t.lut")
    info = approxnn.json("lut", "info", "t.lut", "--figure", "t.svg")
    assert (info["kind"], info["sha256"]) == (kind, hash_of(kind, table))
    assert (info["pairs"], info["sampled"], info["symmetric"]) == (table.size, False, False)
    assert (info["wce"], info["mae"]) == (abs(table - a * b).max(), abs(table - a * b).mean())
    for form in ["t.csv", "t.h", "t.mem"]:
        approxnn("lut", "export", name, "--out", form)
        assert approxnn.json("lut", "import", form, "--out", "u.lut")["sha256"] == info["sha256"]


def test_past_12_bits_a_sample_is_measured_and_compared_and_that_is_said(approxnn):
    # Each partial product is 1 in a quarter of the pairs.
    mean = sum((column + 1) << column for column in range(8)) / 4
    info = approxnn.json("lut", "info", "truncpp:u13:8")
    assert (info["sampled"], info["symmetric"]) == (True, True)
    assert info["mae"] == pytest.approx(mean, rel=2e-3)
    said = approxnn("lut", "diff", "exact:u13x2", "truncpp:u13x2:1", status=1).stdout
    assert "of 8,192 sampled entries differ" in said
    assert "in a sample" in approxnn("lut", "diff", "exact:u13x2", "drum:u13x2:13").stdout
    assert "only a .lut" in approxnn.refusal("lut", "export", "exact:u13", "--out", "t.npy")


def test_a_tabulated_wide_circuit_sums_in_64_bits(approxnn):
    table = RANDOM.integers(-(1 << 17), 1 << 17, (4096, 64)) | 0xFFF
    table[0] = -(1 << 17)
    path = save_lut(approxnn.folder / "t.lut", {"table": table}, kind="signed", bits="12x6")
    a, b = spread(-2048, 2047, (3, 20000)), spread(-32, 31, (2, 20000)).T
    a[2] = -2048
    expected = table[a[:, :, None] + 2048, b[None] + 32].sum(1)
    assert expected.min() < -(1 << 31)
    assert np.array_equal(matmul(approxnn, path, a, b), expected)


def test_wide_vectors_have_64_bit_sums(approxnn):
    approxnn("lut", "vectors", "mitchell:s16", "--length", 40, "--count", 30, "--out", "v.hex")
    lines = (approxnn.folder / "v.hex").read_text().splitlines()[1:]
    words = np.array([[int(word, 16) for word in line.split()] for line in lines], np.uint64)
    a, b = (words[:, side:-1:2].astype(np.int16).astype(np.int64) for side in (0, 1))
    assert np.array_equal(words[:, -1].view(np.int64), product_of("mitchell:s16", a, b).sum(1))


@pytest.mark.parametrize(
    ("gates", "outputs", "bits", "cause"),
    [
        ([[8, 2, 12, 0]], [12] * 10, "9x1", "inputs that come before it"),
        ([[8, -1, 3, 0]], [12] * 10, "9x1", "inputs that come before it"),
        ([[256, 2, 3, 0]], [12] * 10, "9x1", "truth table from 0 to 255"),
        ([[8, 2, 3, 0]], [13] * 10, "9x1", "driven by nothing"),
        ([[8, 2, 3, 0]], [12] * 9, "9x1", "have 10 outputs"),
        ([[8, 2, 3]], [12] * 10, "9x1", "[gates, 4]"),
        ([[8, 2, 3, 0]], [2] * 34, "17x17", "no unsigned 17x17 netlist"),
        ([[8, 2, 3, 0]] * 50001, [12] * 10, "9x1", "the limit is 50,000"),
    ],
    ids=range(8),
)
def test_a_broken_netlist_is_refused(approxnn, gates, outputs, bits, cause):
    tensors = {"gates": np.array(gates), "outputs": np.array(outputs)}
    path = save_lut(approxnn.folder / "t.lut", tensors, kind="unsigned", bits=bits)
    assert cause in approxnn.refusal("lut", "info", path)


def test_only_a_file_that_needs_version_2_has_it(approxnn):
    for name, version in {"exact:s8": 1, "mbm:8": 1, "exact:u4xs4": 2, "exact:u9x2": 2}.items():
        approxnn("lut", "export", name, "--out", "t.lut")
        assert f'"lut_version":"{version}"'.encode() in (approxnn.folder / "t.lut").read_bytes()


def test_a_word_table_is_measured_against_the_product_of_its_numbers(approxnn):
    values = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
    values = np.concatenate([values, -values])
    products = np.outer(values, values)
    products[13, 3], products[7, 7] = -4, np.inf  # -3 x 1.5, and 6 x 6
    formats = {"first_format": "e2m1", "second_format": "e2m1", "result_format": "fp32"}
    codes = {"table": products.view(np.uint32)}
    path = save_lut(approxnn.folder / "w.lut", codes, kind="word", bits="4x4", **formats)
    info = approxnn.json("lut", "info", path, "--figure", "w.svg")
    assert (info["pairs"], info["not_finite"], info["mean_error"]) == (255, 1, 0.5 / 255)
    assert info["worst_pair"] == {"first": -3, "second": 1.5, "product": -4, "exact": -4.5}
    assert "nan" not in (approxnn.folder / "w.svg").read_text()
    approxnn("lut", "export", path, "--out", "w.npy")
    assert np.array_equal(np.load(approxnn.folder / "w.npy"), codes["table"])
    approxnn("lut", "vectors", path, "--out", "v.hex")
    assert "d 3 c0800000" in (approxnn.folder / "v.hex").read_text().splitlines()
    formats["second_format"] = "e3m0"
    other = save_lut(approxnn.folder / "o.lut", codes, kind="word", bits="4x4", **formats)
    assert approxnn.json("lut", "info", other)["sha256"] != info["sha256"]


def test_an_adder_is_measured_against_the_sum(approxnn):
    a, b = np.ogrid[:8, :8]
    path = save_lut(approxnn.folder / "or.lut", {"table": a | b}, kind="adder", bits="3x3")
    info = approxnn.json("lut", "info", path)
    assert (info["mean_error"], info["nonzero_with_zero_first"]) == (-(a & b).mean(), 0)
    assert "7 + 7 gives 7, not 14" in approxnn("lut", "info", path).stdout
