"""Circuits past 8x8 from their sources to layers and studies, against their definition in NumPy."""

import numpy as np
import pytest
from markers import needs_program
from numpy_model import F, load_tensors, save_tensors
from study_files import rows, study

pytestmark = needs_program("yosys")

MODEL = """\
data: {train: {features: x.npy, labels: y.npy}, test: {features: x.npy, labels: y.npy}}
multiplier: rough.lut
layers: [{type: approx_dense, units: 9, bias: false}, {type: approx_dense, units: 3, bias: false}]
loss: mse
optimizer: {type: sgd, learning_rate: 1}
training: {epochs: 1, batch_size: 20}
"""
RANDOM = np.random.default_rng(1)
X, Y = RANDOM.normal(size=(20, 7)).astype(F), RANDOM.normal(size=(20, 3)).astype(F)
WEIGHTS = {
    "0.weight": RANDOM.normal(size=(9, 7)).astype(F),
    "1.weight": RANDOM.normal(size=(3, 9)).astype(F),
}


def rough(a, b):
    """Not symmetric, and f(0, y) is not 0."""
    return (a | 0x1FF) * b


@pytest.fixture
def circuit(approxnn, tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    save_tensors(tmp_path / "w.safetensors", WEIGHTS)
    (tmp_path / "m.yaml").write_text(MODEL)

    def imported(sign, *flags, bits=16):
        (tmp_path / "rough.v").write_text(
            f"module rough(input {sign} [{bits - 1}:0] a, b, output {sign} [{2 * bits - 1}:0] p);\n"
            f"assign p = (a | {bits}'sh1ff) * b; endmodule"
        )
        return approxnn.json("lut", "import", "rough.v", "--out", "rough.lut", *flags)

    return imported


def quantize(values, scheme):
    """The operands, the step and the zero point."""
    low, high = min(values.min(), F(0)), max(values.max(), F(0))
    if scheme == "zero_point":
        step = (high - low) / F(65535)
        zero = int(np.rint(-low / step))
        return np.clip(np.rint(values / step).astype(int) + zero, 0, 65535), step, zero
    step = max(-low, high) / F(32767 if scheme == "symmetric" else 65535)
    return np.rint(values / step).astype(int), step, 0


def product(first, second, scheme):
    (a, a_step, a_zero), (b, b_step, b_zero) = quantize(first, scheme), quantize(second, scheme)
    a, b = a[:, :, None], b[None]
    products = rough(a, b)
    if scheme == "sign_magnitude":
        products = np.where((a < 0) == (b < 0), 1, -1) * rough(abs(a), abs(b))
    sums = (products - b_zero * a - a_zero * b + a_zero * b_zero).sum(axis=1)
    return (float(a_step) * float(b_step) * sums).astype(F)


@pytest.mark.parametrize("scheme", ["symmetric", "zero_point", "sign_magnitude"])
def test_all_three_passes_go_through_a_16_bit_circuit(approxnn, tmp_path, circuit, scheme):
    circuit("signed" if scheme == "symmetric" else "")
    flags = ["--init", "w.safetensors"]
    flags += [] if scheme == "symmetric" else [f"--set=quantization.unsigned={scheme}"]
    first, second = WEIGHTS.values()
    hidden = product(X, first.T, scheme)
    outputs = product(hidden, second.T, scheme)
    approxnn("predict", "m.yaml", "x.npy", "--out", "out.npy", *flags)
    assert np.array_equal(np.load(tmp_path / "out.npy"), outputs)

    for name in "forward", "weight_gradient", "input_gradient":
        flags.append(f"--set=multiplier.{name}=rough.lut")
    approxnn("train", "m.yaml", "--out", "run", *flags)
    trained = load_tensors(tmp_path / "run/model.safetensors")
    by_output = 2 * (outputs - Y) / Y.size
    by_hidden = product(second.T, by_output.T, scheme).T
    for name, inputs, gradient in ("0.weight", X, by_hidden), ("1.weight", hidden, by_output):
        expected = product(inputs.T, gradient, scheme).T
        assert abs(WEIGHTS[name] - trained[name] - expected).max() < 1e-4 * abs(expected).max()


def test_a_24_bit_circuit_multiplies_the_significands_of_float32(approxnn, tmp_path, circuit):
    assert circuit("", "--significand", "--clamp", bits=24)["bits"] == "23x23"
    np.save(tmp_path / "a.npy", X[:, :1])
    np.save(tmp_path / "b.npy", X[:1])
    approxnn("matmul", "a.npy", "b.npy", "--multiplier", "rough.lut", "--out", "c.npy")
    (a, a_power), (b, b_power) = np.frexp(X[:, :1]), np.frexp(X[:1])
    whole = rough(*(np.ldexp(abs(x), 24).astype(int) for x in (a, b)))
    dropped = np.where(whole >> 47, 24, 23)
    expected = np.sign(a * b) * np.ldexp(whole >> dropped, a_power + b_power + dropped - 48)
    assert np.array_equal(np.load(tmp_path / "c.npy"), expected)


@needs_program("cc")
def test_a_c_model_past_8_bits_is_tabulated_with_its_verilog_s_hash(approxnn, tmp_path, circuit):
    (tmp_path / "model.c").write_text("int rough(int a, int b) { return (a | 0x1FF) * b; }")
    words = "lut", "import", "model.c", "--bits", 11, "--kind", "unsigned", "--out", "c.lut"
    assert approxnn.json(*words)["sha256"] == circuit("", bits=11)["sha256"]


def test_a_study_compares_a_wide_circuit_with_the_exact_one_of_its_size(approxnn, circuit):
    circuit("signed")
    study(approxnn, multipliers=["rough.lut"], mode="evaluate", both_orders=True)
    summary = {row["multiplier"]: row for row in rows(approxnn.folder / "out/summary.csv")}
    assert set(summary) == {"exact", "exact:s16", "rough", "rough swapped"}
    assert float(summary["rough"]["mre_percent"]) > float(summary["exact:s16"]["mre_percent"]) == 0
