"""Small models, tables and costs that the tests of studies, searches and reports share."""

import csv
import json
import os
from pathlib import Path

import numpy as np
from markers import needs_program

MODEL = """\
data: {name: spirals, validation: 0.2}
multiplier: mbm:7
layers:
  - {type: approx_dense, units: 16}
  - relu
  - {type: approx_dense, units: 12}
  - relu
  - {type: approx_dense, units: 3}
loss: softmax_cross_entropy
optimizer: {type: adam, learning_rate: 0.03}
training: {epochs: 2, batch_size: 64}
"""
PRODUCTS = [2 * 16, 16 * 12, 12 * 3]

needs_gnuplot = needs_program("gnuplot")
# Drawing takes longer than these small runs do.
NO_GNUPLOT = {"env": {**os.environ, "PATH": "/nonexistent"}}


def write_study(folder, model=MODEL, **keys):
    (folder / "model.yaml").write_text(model)
    (folder / "study.yaml").write_text(
        json.dumps({"model": "model.yaml", **keys}, ensure_ascii=False)
    )


def study(approxnn, out="out", model=MODEL, **keys):
    write_study(approxnn.folder, model, **keys)
    return approxnn.json("study", "study.yaml", "--out", out, **NO_GNUPLOT)


def rows(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def write_circuit(path, dropped_bits):
    """An unsigned 8x8 multiplier that ignores its first operand's lowest bits."""
    operands = np.arange(256)
    np.outer(operands >> dropped_bits << dropped_bits, operands).astype("<u2").tofile(path)


def write_images(folder):
    """Returns a model with a convolution, for images whose class is their brighter half."""
    images = np.random.default_rng(1).random((240, 1, 6, 6), dtype=np.float32)
    labels = (images[:, 0, :3].sum((1, 2)) > images[:, 0, 3:].sum((1, 2))).astype(np.int64)
    for name, part in (("train", slice(160)), ("test", slice(160, None))):
        np.save(folder / f"{name}_x.npy", images[part])
        np.save(folder / f"{name}_y.npy", labels[part])
    return """\
data:
  train: {features: train_x.npy, labels: train_y.npy}
  test: {features: test_x.npy, labels: test_y.npy}
  shape: [1, 6, 6]
  validation: 0.25
multiplier: exact
layers:
  - {type: approx_conv2d, filters: 4, kernel: 3, padding: 1}
  - relu
  - flatten
  - {type: approx_dense, units: 2}
loss: softmax_cross_entropy
optimizer: {type: adam, learning_rate: 0.02}
training: {epochs: 5, batch_size: 32}
"""
