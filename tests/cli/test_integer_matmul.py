import numpy as np
import pytest
from markers import CIRCUITS, needs_circuits


def multiply(approxnn, a, b, multiplier, *flags):
    np.save(approxnn.folder / "a.npy", a)
    np.save(approxnn.folder / "b.npy", b)
    approxnn("matmul", "a.npy", "b.npy", "--multiplier", multiplier, "--out", "c.npy", *flags)
    product = np.load(approxnn.folder / "c.npy")
    assert product.dtype == np.int32
    return product


def refusal(approxnn, a, b, multiplier):
    np.save(approxnn.folder / "a.npy", a)
    np.save(approxnn.folder / "b.npy", b)
    said = approxnn.refusal(
        "matmul", "a.npy", "b.npy", "--multiplier", multiplier, "--out", "c.npy"
    )
    assert not (approxnn.folder / "c.npy").exists()
    return said


def test_every_device_gives_the_raw_sums_of_a_table(approxnn):
    random = np.random.default_rng(1)
    table = random.integers(0, 65536, (256, 256), dtype="<u2")
    table.tofile(approxnn.folder / "random.bin")
    a = random.integers(0, 256, (150, 70), dtype=np.uint8) * (random.random((150, 70)) < 0.5)
    b = random.integers(0, 256, (70, 131))
    expected = table[a[:, :, None], b[None]].sum(axis=1, dtype=np.int64)
    for device in approxnn.json("devices")["available"]:
        assert (multiply(approxnn, a, b, "random.bin", "--device", device) == expected).all()


@needs_circuits
def test_published_circuits_show_operand_order_and_zeros(approxnn):
    pairs = multiply(approxnn, [[3], [200]], [[200, 3]], CIRCUITS / "mul8u_FTA.bin")
    assert (pairs[0, 0], pairs[1, 1]) == (192, 0)
    zeros = np.zeros((70, 70), np.uint8)
    assert (multiply(approxnn, zeros, zeros, CIRCUITS / "mul8u_2AC.bin") == 70 * 32).all()


@pytest.mark.parametrize(
    ("multiplier", "low", "high"),
    [("exact:s8", -128, 128), ("exact:u4", 0, 16), ("exact", -9000, 9000)],
)
def test_exact_circuits_give_the_exact_product(approxnn, multiplier, low, high):
    a, b = np.random.default_rng(2).integers(low, high, (2, 17, 17), dtype=np.int16)
    assert (multiply(approxnn, a, b, multiplier) == a.astype(np.int64) @ b).all()
    assert (multiply(approxnn, a[:, :0], b[:0], multiplier) == np.zeros((17, 17))).all()


@pytest.mark.parametrize("multiplier", ["exact:u8", "exact"])
def test_a_long_sum_is_right_or_refused(approxnn, multiplier):
    a = np.full((1, 40000), 255, np.uint8)
    assert "2601000000, which overflows int32" in refusal(approxnn, a, a.T, multiplier)
    assert multiply(approxnn, a, a.T // 2, multiplier) == 40000 * 255 * 127


@pytest.mark.parametrize(
    ("a", "b", "multiplier", "said"),
    [
        ([[1, 256]], [[1], [1]], "exact:u8", "a.npy: element [0, 1] is 256"),
        ([[1]], [[-1]], "exact:u8", "second operands of exact:u8 (unsigned 8x8) are 0 to 255"),
        ([[128]], [[1]], "exact:s8", "are -128 to 127"),
        ([[2**31]], [[0]], "exact", "is 2147483648"),
        ([[1.0]], [[1.0]], "exact:u8", "is an integer table"),
        ([[1]], [[1]], "mbm:7", "multiplies floats"),
        ([[1]], [[1.0]], "exact", "both as floats or both as integers"),
    ],
)
def test_wrong_operands_are_refused(approxnn, a, b, multiplier, said):
    assert said in refusal(approxnn, a, b, multiplier)


def test_bench_times_an_integer_table(approxnn):
    result = approxnn.json("bench", "--shape", "8x8x8", "--multiplier", "exact:s8")
    assert result["kernel"].endswith("integer")
    assert result["seconds"] > 0
