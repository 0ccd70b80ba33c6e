"""Users' own data, from training to prediction."""

import csv
import gzip
import os

import numpy as np
import pytest
from numpy_model import load_tensors

MODEL = """\
data: {%s}
layers: [{type: dense, units: 3}]
loss: softmax_cross_entropy
optimizer: {type: adam, learning_rate: 0.1}
training: {epochs: 8, batch_size: 16}
"""
ARRAYS = "train: {features: x.npy, labels: y.npy}"
TABLES = "train: {file: a.csv, label: kind}, test: {file: b.csv, label: kind}"
NAMES = ["=SUM(A1)", "Zebra, plains", "ant"]  # in byte order
LABELS = np.arange(60) % 3
PIXELS = (80 * np.eye(3, 4)[LABELS] + np.random.default_rng(1).integers(0, 40, (60, 4))).astype("B")


def train(approxnn, data, out="run"):
    (approxnn.folder / "m.yaml").write_text(MODEL % data)
    return approxnn.json("train", "m.yaml", "--out", out)


def write_csv(path, columns=(0, 1, 2, 3), separator=",", point=".", title=""):
    lines = [[f"f{i}" for i in columns] + ["kind"]]
    for row, label in zip(PIXELS / 8, LABELS, strict=True):
        lines.append([str(row[i]).replace(".", point) for i in columns] + [f'"{NAMES[label]}"'])
    path.write_text(title + "".join(separator.join(line) + "\n" for line in lines))


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def test_a_mistyped_label_is_shown_among_the_classes(approxnn, tmp_path):
    for name in "a.csv", "b.csv":
        (tmp_path / name).write_text("x,kind\n1,ant\n2,cat\n3,dog\n4,Dog\n")
    (tmp_path / "m.yaml").write_text(MODEL % TABLES)
    done = approxnn("train", "m.yaml", "--out", "run", status=2)
    assert "mend a label among 'Dog', 'ant', 'cat', 'dog'" in done.stderr


def test_bytes_are_divided_by_255_whatever_holds_them(approxnn, tmp_path):
    np.save(tmp_path / "x.npy", np.asfortranarray(PIXELS.reshape(60, 2, 2)))
    np.save(tmp_path / "floats.npy", PIXELS / np.float32(255))
    np.save(tmp_path / "integers.npy", PIXELS.astype(np.int64))
    np.save(tmp_path / "y.npy", LABELS.astype(np.float64)[:, None])
    (tmp_path / "mnist").mkdir()
    for part in ("train", "t10k"):
        (tmp_path / f"mnist/{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(PIXELS)))
        (tmp_path / f"mnist/{part}-labels-idx1-ubyte").write_bytes(idx(LABELS.astype("B")))

    scaled = train(approxnn, ARRAYS, "bytes")["train_loss"]
    assert train(approxnn, ARRAYS.replace("x.npy", "floats.npy"))["train_loss"] == scaled
    unscaled = train(approxnn, ARRAYS + ", normalize: none", "none")["train_loss"]
    assert unscaled != scaled
    assert train(approxnn, ARRAYS.replace("x.npy", "integers.npy"), "i")["train_loss"] == unscaled
    command = ["train", "m.yaml", "--out", "named", "--set", "data=mnist"]
    named = approxnn.json(*command, env={**os.environ, "APPROXNN_DATA": str(tmp_path)})
    assert (named["train_loss"], named["test_accuracy"]) == (scaled, 1)
    assert "255" in approxnn("predict", "bytes", "integers.npy", "--out", "out.npy").stderr


def test_predictions_use_the_saved_statistics_and_need_no_training_data(approxnn, tmp_path):
    x = np.c_[PIXELS * 100.0, np.full(60, 7)]
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", LABELS)
    train(approxnn, ARRAYS + ", normalize: standardize")
    (tmp_path / "x.npy").unlink()
    np.save(tmp_path / "new.npy", x[:2])
    approxnn("predict", "run", "new.npy", "--out", "out.npy")
    weights = load_tensors(tmp_path / "run/model.safetensors")
    standard = (x[:2] - x.mean(axis=0)) / np.r_[x.std(axis=0)[:4], 1]
    expected = standard @ weights["0.weight"].T + weights["0.bias"]
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-5)
    assert "no test data" in approxnn.refusal("eval", "run")


def test_validation_samples_stay_out_of_the_statistics(approxnn, tmp_path):
    np.save(tmp_path / "x.npy", np.eye(60))
    np.save(tmp_path / "y.npy", LABELS)
    result = train(approxnn, ARRAYS + ", normalize: standardize, validation: 0.25")
    mean = load_tensors(tmp_path / "run/buffers.safetensors")["data.mean"]
    assert np.count_nonzero(mean) == 45
    # Each sample is its own feature, so only those trained on can be learnt.
    assert result["train_loss"] < 0.1 and result["validation_accuracy"] < 0.8


def test_csv_columns_and_classes_go_by_name(approxnn, tmp_path):
    write_csv(tmp_path / "a.csv")
    write_csv(tmp_path / "b.csv")
    clean = train(approxnn, TABLES, "clean")
    write_csv(tmp_path / "a.csv", separator=";", point=",", title="\ufeffMy animals\n\n")
    write_csv(tmp_path / "b.csv", columns=(3, 1, 0, 2), separator="\t")
    assert train(approxnn, TABLES)["test_loss"] == clean["test_loss"]
    assert approxnn.json("eval", "run")["test_accuracy"] == 1
    approxnn("predict", "run", "b.csv", "--out", "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["class"] for row in rows[:3]] == ["'=SUM(A1)", *NAMES[1:]]
    assert [np.argmax([float(row[f"output_{i}"]) for i in range(3)]) for row in rows] == list(
        LABELS
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,,3,4,ant", "b.csv:62"),
        ("1,two,3,4,ant", "'two'"),
        ("1,2,3,4,Ant", "b.csv:62: the label 'Ant' is not in the training data"),
    ],
)
def test_a_bad_cell_is_named(approxnn, tmp_path, row, message):
    write_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text((tmp_path / "a.csv").read_text() + row)
    (tmp_path / "m.yaml").write_text(MODEL % TABLES)
    assert message in approxnn.refusal("train", "m.yaml", "--out", "run")
    assert not (tmp_path / "run").exists()


def test_cells_apart_by_spaces_are_named_as_the_cause(approxnn, tmp_path):
    (tmp_path / "a.csv").write_text("length kind\n0.5 ant\n1.5 bee\n")
    (tmp_path / "m.yaml").write_text(MODEL % TABLES)
    assert "a.csv:1: is all one column" in approxnn.refusal("train", "m.yaml", "--out", "run")


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (PIXELS, LABELS[1:], "y.npy: the labels' shape is [59], but x.npy has 60 samples"),
        (PIXELS, LABELS + 1, "y.npy: sample 2: the label is 3, but the last layer has 3 units"),
        (PIXELS, LABELS - 1, "y.npy: sample 0: the label is -1"),
        (PIXELS, LABELS / 2, "y.npy: sample 1: the label is 0.5"),
        (PIXELS, np.eye(3)[LABELS], "not one-hot"),
        (PIXELS[:0], LABELS[:0], "x.npy: the shape is [0, 4]"),
        (np.r_[PIXELS[1:], [[0, np.nan, 0, 0]]], LABELS, "x.npy: sample 59: feature 1 is nan"),
    ],
)
def test_bad_arrays_are_named(approxnn, tmp_path, x, y, message):
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    (tmp_path / "m.yaml").write_text(MODEL % ARRAYS)
    assert message in approxnn.refusal("train", "m.yaml", "--out", "run")


def test_resume_refuses_changed_data(approxnn, tmp_path):
    np.save(tmp_path / "x.npy", PIXELS)
    np.save(tmp_path / "y.npy", LABELS)
    train(approxnn, ARRAYS)
    np.save(tmp_path / "y.npy", LABELS[::-1])
    assert "other data" in approxnn.refusal("train", "m.yaml", "--out", "run", "--resume")


def test_a_named_set_is_never_pieced_together_from_two_folders(approxnn, tmp_path):
    (tmp_path / "fashion-mnist").mkdir()
    (tmp_path / "fashion-mnist/train-images-idx3-ubyte").write_bytes(idx(PIXELS))
    (tmp_path / "m.yaml").write_text(MODEL % "name: fashion-mnist")
    refusal = approxnn.refusal(
        "train", "m.yaml", "--out", "run", env={**os.environ, "APPROXNN_DATA": str(tmp_path)}
    )
    assert "holds only part of fashion-mnist; add train-labels-idx1-ubyte" in refusal


def test_results_never_replace_data_or_the_run(approxnn, tmp_path):
    write_csv(tmp_path / "a.csv")
    write_csv(tmp_path / "b.csv")
    train(approxnn, TABLES)
    np.save(tmp_path / "x.npy", np.eye(4, dtype="f4"))
    kept = [tmp_path / name for name in ("a.csv", "b.csv", "run/metrics.csv", "x.npy")]
    before = [path.read_bytes() for path in kept]
    for path in kept:
        assert "choose another name" in approxnn.refusal("predict", "run", "x.npy", "--out", path)
    product = ["matmul", "x.npy", "x.npy", "--multiplier", "mbm:7", "--out"]
    assert "is an input" in approxnn.refusal(*product, "./x.npy")
    assert "ends in .npy" in approxnn.refusal(*product, "a.csv")
    assert [path.read_bytes() for path in kept] == before


def test_predict_shows_its_multipliers_and_what_went_wrong(approxnn, tmp_path):
    np.save(tmp_path / "x.npy", PIXELS / np.float32(255))
    np.save(tmp_path / "y.npy", LABELS)
    train(approxnn, ARRAYS)
    log = approxnn("predict", "run", "x.npy", "--out", "out.csv").stderr
    assert "forward  exact" in log and "warning" not in log
    np.save(tmp_path / "huge.npy", np.float32([[3e38, -3e38, -3e38, 0]]))
    assert "not finite" in approxnn("predict", "run", "huge.npy", "--out", "out.csv").stderr
    np.save(tmp_path / "one.npy", np.zeros(4, "f4"))
    assert "save it as x[None]" in approxnn.refusal("predict", "run", "one.npy", "--out", "out.csv")
    (tmp_path / "x").write_bytes((tmp_path / "x.npy").read_bytes())
    assert r"'\x93NUM'" in approxnn.refusal("predict", "run", "x", "--out", "out.csv")
