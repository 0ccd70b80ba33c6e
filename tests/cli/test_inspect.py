"""`approxnn inspect`, against NumPy on a model whose one batch is all its data."""

import numpy as np
import pytest
from numpy_model import load_tensors
from study_files import MODEL, rows, write_images

TWO_LAYERS = """\
data:
  train: {features: x.npy, labels: y.npy}
  test: {features: x.npy, labels: y.npy}
multiplier: table_3.bin
layers: [{type: approx_dense, units: 5}, relu, {type: approx_dense, units: 2}]
loss: mse
training: {epochs: 1, batch_size: 40}
"""


def fractions(values):
    return (np.abs(values).astype(np.float32).view(np.uint32) >> 20) & 7


def through(table):
    def multiply(a, b):
        entries = table[fractions(a)[:, :, None], fractions(b)[None]]
        powers = [np.sign(x) * 2.0 ** (np.frexp(x)[1] - 1) for x in (a, b)]
        significands = (1 + (entries & 7) / 8) * (1 + (entries >> 7))
        return (powers[0][:, :, None] * powers[1][None] * significands).sum(1)

    return multiply


def passes(multiply, weights, x, y):
    """Each pass's operands and bias."""
    w0, w2, b0, b2 = (weights[name] for name in ("0.weight", "2.weight", "0.bias", "2.bias"))
    hidden = np.maximum(multiply(x, w0.T) + b0, 0)
    dy = 2 * (multiply(hidden, w2.T) + b2 - y) / y.size
    dh = multiply(w2.T, dy.T).T * (hidden > 0)
    return {
        (0, "forward"): (x, w0.T, b0),
        (0, "weight_gradient"): (x.T, dh, 0),
        (2, "forward"): (hidden, w2.T, b2),
        (2, "weight_gradient"): (hidden.T, dy, 0),
        (2, "input_gradient"): (w2.T, dy.T, 0),
    }


def cosine(a, b):
    return (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b)


def test_errors_and_histograms_are_numpys(approxnn, tmp_path):
    random = np.random.default_rng(3)
    x, y = (random.normal(size=(40, width)).astype(np.float32) for width in (3, 2))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    # Only a table that isn't symmetric exposes swapped operands.
    table = (random.integers(0, 8, (8, 8)) | random.integers(0, 2, (8, 8)) << 7).astype(np.uint8)
    table.tofile(tmp_path / "table_3.bin")
    (tmp_path / "model.yaml").write_text(TWO_LAYERS)
    approxnn("train", "model.yaml", "--out", "run")
    found = approxnn.json("inspect", "run", "--out", "found")

    weights, multiply = load_tensors(tmp_path / "run/model.safetensors"), through(table)
    met, ideal = passes(multiply, weights, x, y), passes(np.matmul, weights, x, y)
    assert [(row["layer"], row["pass"]) for row in found["passes"]] == list(met)
    histograms = rows(tmp_path / "found/operands.csv")
    for row, ((layer, name), (a, b, bias)) in zip(found["passes"], met.items(), strict=True):
        ours, exact = multiply(a, b) + bias, a @ b + bias
        error = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
        assert row["error_percent"] == pytest.approx(100 * error, rel=1e-4)
        assert row["bias_percent"] == pytest.approx(
            100 * ((ours - exact) * exact).sum() / (exact**2).sum(), abs=1e-3
        )
        assert row["cosine"] == pytest.approx(cosine(ours, exact), rel=1e-5)

        used = (a != 0)[:, :, None] & (b != 0)[None]
        cells = 8 * fractions(a)[:, :, None] + fractions(b)[None]
        pairs = np.bincount(cells[used], minlength=64).reshape(8, 8)
        assert np.array_equal(np.load(tmp_path / f"found/pairs/layer{layer}-{name}.npy"), pairs)
        assert row["skipped_percent"] == pytest.approx(100 * (1 - used.mean()))
        own = [
            int(line["products"])
            for line in histograms
            if (line["layer"], line["pass"]) == (str(layer), name)
        ]
        assert own == [*pairs.sum(1), *pairs.sum(0)]
    assert [row["layer"] for row in found["layers"]] == [0, 2]
    for row in found["layers"]:
        key = row["layer"], "weight_gradient"
        expected = cosine(multiply(*met[key][:2]), np.matmul(*ideal[key][:2]))
        assert row["gradient_cosine"] == pytest.approx(expected, rel=1e-5)


def test_a_layer_alone_scores_as_eval_does(approxnn, tmp_path):
    (tmp_path / "model.yaml").write_text(MODEL)
    approxnn("train", "model.yaml", "--multiplier", "exact", "--out", "run")
    assert "--multiplier" in approxnn.refusal("inspect", "run")
    found = approxnn.json("inspect", "run", "--multiplier", "mitchell:1")
    assert found["exact_test_accuracy"] == approxnn.json("eval", "run")["test_accuracy"]
    assert found["test_accuracy"] < found["exact_test_accuracy"]
    assert [row["layer"] for row in found["layers"]] == [0, 2, 4]
    for row in found["layers"]:
        alone = approxnn.json(
            "eval", "run", "--set", f"layers.{row['layer']}.multiplier=mitchell:1"
        )
        assert row["test_accuracy_alone"] == alone["test_accuracy"]


@pytest.mark.parametrize(("multiplier", "zero"), [("drum:u8:4", 0), ("drum:s8:4", 128)])
def test_a_convolutions_histogram_has_its_padding(approxnn, tmp_path, multiplier, zero):
    (tmp_path / "model.yaml").write_text(write_images(tmp_path))
    approxnn("train", "model.yaml", "--out", "run")
    approxnn("inspect", "run", "--multiplier", multiplier, "--samples", 50, "--out", "found")
    pairs = np.load(tmp_path / "found/pairs/layer0-forward.npy")
    assert pairs.sum() == 50 * 4 * 9 * 36
    padded = 50 * 4 * (9 * 36 - 16 * 16)
    assert padded <= pairs[zero].sum() < 1.05 * padded
    assert len(list((tmp_path / "found/pairs").iterdir())) == 2  # the backward passes are exact
