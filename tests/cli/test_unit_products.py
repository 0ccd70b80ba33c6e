"""`matmul` through multiply-accumulate units, against the contract and against real GPUs."""

import numpy as np
import pytest
from lut_support import operand_grid, save_lut
from markers import SHARED_DATA, needs_shared_data
from numpy_model import F, random_table, same_bits, save_raw
from unit_support import E2M1, awkward, mac_oracle, multiply, same_values

GPUS = {
    "v100": ["fp16"],
    "a100": ["fp16", "bf16", "tf32"],
    "ada": ["fp16", "bf16", "tf32", "e4m3", "e5m2"],
    "h100": ["fp16", "bf16", "tf32", "e4m3", "e5m2"],
}
TENSOR_CORES = [f"{gpu}:{name}" for gpu, names in GPUS.items() for name in names]
TABLE = random_table(5, seed=1)
CORE = {"block": 5, "kept_bits": 9, "result_bits": 7}
UNITS = [
    {"operands": "fp32"},
    {"operands": "bf16"},
    {"operands": "e8m15", "rounding": "toward_zero"},
    {"operands": ["fp16", "e3m0"]},
    {"operands": ["e4m3", "e5m2"], "scaling": "tensor"},
    {"operands": "e5m10", "scaling": "tensor", "rounding": "toward_zero"},
    {"operands": ["e2m1", "e3m2"], "scaling": "block"},
    {"operands": "e5m2", "scaling": "block", "rounding": "toward_zero", "product": "bf16"},
    {"operands": "e2m3", "multiplier": "table.bin"},
    {"operands": "e4m3", "scaling": "block", "multiplier": "table.bin", "accumulator": CORE},
    {"multiplier": "table.bin", "product": "e4m3", "accumulator": {"format": "e6m9"}},
    {"accumulator": {"format": "fp16"}},
    {"accumulator": {"format": "e8m22"}},
    {"accumulator": {"rounding": "toward_zero"}},
    {"operands": "bf16", "accumulator": {"format": "bf16", "chunk": 8}},
    {"operands": "fp16", "accumulator": {"format": "e4m3", "chunk": 7, "total": "fp16"}},
    {"operands": "e4m3", "scaling": "tensor", "accumulator": {"format": "fp16", "chunk": 64}},
    {"product": "e5m4", "accumulator": {"format": "e5m7", "rounding": "toward_zero"}},
    {"operands": "e5m2", "accumulator": {**CORE, "chunk": 12, "total": "bf16"}},
]


def expected_of(unit, a, b, start=None):
    keys = dict(unit)
    names = keys.pop("operands", "fp32")
    table = TABLE.astype(np.uint16) if keys.pop("multiplier", None) else None
    operands = (names, names) if isinstance(names, str) else names
    return mac_oracle.matmul(a, b, operands=operands, table=table, start=start, **keys)


@needs_shared_data
@pytest.mark.parametrize("name", TENSOR_CORES)
def test_tensor_cores_give_what_real_gpus_gave(approxnn, name):
    captured = np.load(SHARED_DATA / "tensor_cores/captured.npz")
    a, b, c, d = (captured[f"{name.replace(':', '_')}_{part}"] for part in "abcd")
    assert same_bits(np.diag(multiply(approxnn, name, a, b.T, start=np.diag(c))).copy(), d)


@needs_shared_data
@pytest.mark.parametrize("unit", UNITS, ids=str)
def test_units_follow_the_contract_on_awkward_values(approxnn, unit):
    save_raw(approxnn.folder / "table.bin", TABLE)
    for device, (m, k, n) in {"reference": (19, 70, 5), "cpu": (23, 131, 67)}.items():
        a, b = awkward(1, (m, k)), awkward(2, (n, k)).T
        if "scaling" in unit:  # or these would leave nothing of the rest
            a[np.isfinite(a) & (np.abs(a) > 1e3)] = b[np.isfinite(b) & (np.abs(b) > 1e3)] = 9
        for start in (None, awkward(3, (m, n))):
            expected = expected_of(unit, a, b, start)
            assert np.count_nonzero(np.isfinite(expected) & (expected != 0)) > m * n / 5
            found = multiply(approxnn, unit, a, b, "--device", device, start=start)
            assert same_values(found, expected), device


@needs_shared_data
@pytest.mark.parametrize("size", [1e-36, 1e-19, 1e18, 1e36])
def test_scales_reach_the_ends_of_float32(approxnn, size):
    random = np.random.default_rng(1)
    a = (random.normal(size=(3, 40)) * size).astype(F)
    for b in (random.normal(size=(40, 5)).astype(F), a.T):
        for scaling in ("tensor", "block"):
            unit = {"operands": ["e5m2", "e2m1"], "scaling": scaling}
            assert same_values(multiply(approxnn, unit, a, b), expected_of(unit, a, b))


@needs_shared_data
def test_built_in_units_are_their_keys(approxnn):
    builtins = {f"exact:{name}": {"operands": name} for name in ("fp32", "tf32", "bf16", "fp16")}
    for name in ("e4m3", "e5m2", "e3m2", "e2m3", "e2m1"):
        builtins[f"exact:{name}"] = {"operands": name, "scaling": "tensor"}
    for bits, name in {8: "e4m3", 6: "e2m3", 4: "e2m1"}.items():
        builtins[f"exact:mxfp{bits}"] = {"operands": name, "scaling": "block"}
    for name in TENSOR_CORES:
        gpu, operands = name.split(":")
        builtins[name] = {
            "operands": operands,
            "accumulator": mac_oracle.tensor_core(gpu, operands),
        }
    a, b = awkward(1, (7, 75)), awkward(2, (5, 75)).T
    for name, unit in builtins.items():
        assert same_values(multiply(approxnn, name, a, b), expected_of(unit, a, b)), name


@needs_shared_data
@pytest.mark.parametrize("kind", ["unsigned", "signed"])
@pytest.mark.parametrize(
    "keys",
    [
        {"bits": 12},
        {"bits": 13, "overflow": "wrap"},
        {"bits": 32, "adder": "loa:5"},
        {"bits": 48, "adder": "loa:11"},
        {"bits": 12, "overflow": "wrap", "adder": "adder.lut"},
        {"bits": 15, "adder": "adder.lut"},
    ],
    ids=str,
)
def test_integer_accumulators_follow_the_contract(approxnn, kind, keys):
    random = np.random.default_rng(1)
    first, second = operand_grid(kind, 6, 6)
    table = (first & ~1) * second + 1  # so that no zero can be skipped
    save_lut(approxnn.folder / "t.lut", {"table": table}, kind=kind, bits="6x6")
    adder = random.integers(0, 16, (8, 8))
    save_lut(approxnn.folder / "adder.lut", {"table": adder}, kind="adder", bits="3x3")
    a, b = random.choice(first.ravel(), (9, 77)), random.choice(second.ravel(), (77, 35))
    a[:, ::3] = 0
    oracle = {"bits": keys["bits"], "signed": kind == "signed"}
    oracle["overflow"] = keys.get("overflow", "saturate")
    if keys.get("adder") == "adder.lut":
        oracle |= {"low_bits": 3, "low_adder": lambda x, y: adder[x, y]}
    elif "adder" in keys:
        low = int(keys["adder"][4:])
        oracle |= {"low_bits": low, "low_adder": mac_oracle.lower_part_or(low)}
    terms = table[a.T[:, :, None] - first.min(), b[:, None] - first.min()]
    expected = mac_oracle.integer_sums(terms, **oracle)
    assert not np.array_equal(expected, terms.sum(0))
    for device in ("reference", "cpu"):
        unit = {"multiplier": "t.lut", "accumulator": keys}
        assert np.array_equal(multiply(approxnn, unit, a, b, "--device", device), expected)


def test_integer_sums_start_from_given_totals(approxnn):
    a, b, start = np.full((1, 4), 100), np.full((4, 2), 100), np.array([[-30000, 5]])
    narrow = {"multiplier": "exact:s8", "accumulator": {"bits": 16}}
    assert multiply(approxnn, narrow, a, b, start=start).tolist() == [[10000, 32767]]
    assert multiply(approxnn, "exact:s8", a, b, start=start).tolist() == [[10000, 40005]]


def test_a_word_table_decides_every_case(approxnn):
    random = np.random.default_rng(1)
    products = random.integers(-50, 50, (16, 16)).astype(np.float16)
    formats = {"first_format": "e2m1", "second_format": "e2m1", "result_format": "fp16"}
    codes = {"table": products.view(np.uint16).astype(np.int32)}
    save_lut(approxnn.folder / "w.lut", codes, kind="word", bits="4x4", **formats)
    usable = np.delete(np.arange(16), 8)  # an operand of -0 has the code of +0
    a, b = random.choice(usable, (5, 33)), random.choice(usable, (33, 21))
    expected = products[a[:, :, None], b[None]].sum(1, dtype=F)
    assert same_values(multiply(approxnn, "w.lut", E2M1[a] * F(1.05), E2M1[b]), expected)
    scaled = {"multiplier": "w.lut", "scaling": "tensor"}
    assert same_values(multiply(approxnn, scaled, E2M1[a] * 8, E2M1[b] / 2), expected * 4)


def test_stochastic_rounding_is_unbiased_and_repeats(approxnn):
    unit = {"operands": ["e4m3", "fp32"], "rounding": "stochastic"}
    a, one = np.full((4000, 1), -1.03125, F), np.ones((1, 1), F)  # a quarter of the way to -1.125
    found = multiply(approxnn, unit, a, one)
    assert set(found.ravel()) == {-1, -1.125}
    assert np.mean(found == -1.125) == pytest.approx(0.25, abs=0.025)
    assert same_bits(multiply(approxnn, unit, a, one, "--device", "reference"), found)
    assert not same_bits(multiply(approxnn, unit, a, one, "--seed", 2), found)


def test_a_narrow_sum_stalls_unless_it_is_chunked_or_rounded_stochastically(approxnn):
    a, b = np.ones((64, 8192), F), np.ones((8192, 1), F)

    def total(**keys):
        return multiply(approxnn, {"accumulator": {"format": "e6m9", **keys}}, a, b).mean()

    assert total() == 1024
    assert total(chunk=64, total="e6m9") == 8192
    assert total(rounding="stochastic") == pytest.approx(8192, rel=0.01)
