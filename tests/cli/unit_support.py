"""What the tests of multiply-accumulate units share."""

import json
import shutil
import sys

import numpy as np
from markers import SHARED_DATA
from numpy_model import F, load_tensors, save_tensors

# The contract in NumPy lies beside the shared data. Tests that use it are marked needs_shared_data.
mac_oracle = None
if SHARED_DATA:
    sys.path.append(str(SHARED_DATA.parent))
    import mac_oracle  # noqa: F401

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], F)  # by code


def text_of(unit):
    return unit if isinstance(unit, str) else json.dumps(unit)


def multiply(approxnn, unit, a, b, *flags, start=None):
    for name, values in {"a": a, "b": b, "start": start}.items():
        if values is not None:
            np.save(approxnn.folder / f"{name}.npy", values)
    flags += ("--start", "start.npy") if start is not None else ()
    approxnn("matmul", "a.npy", "b.npy", "--multiplier", text_of(unit), "--out", "c.npy", *flags)
    return np.load(approxnn.folder / "c.npy")


def same_values(found, expected):
    """The contract leaves the sign of a zero sum open."""
    return found.dtype == expected.dtype and np.array_equal(found, expected, equal_nan=True)


def awkward(seed, shape, spread=3):
    """Values of many sizes, with zeros, and with every special value in the first rows."""
    random = np.random.default_rng(seed)
    values = random.normal(size=shape) * 2.0 ** random.integers(-spread, spread + 1, shape)
    values[random.random(shape) < 0.2] = 0
    special = [-0.0, 1e-40, 2e-38, 6e-8, 65520, -1e20, np.inf, -np.inf, np.nan]
    for row, value in enumerate(special[: len(values) // 2]):
        values[row, random.integers(shape[1])] = value
    return values.astype(F)


def train(approxnn, x, y, initial, *flags, **model):
    """Into the folder `run`, afresh. Returns the command's result and the weights."""
    shutil.rmtree(approxnn.folder / "run", ignore_errors=True)
    np.save(approxnn.folder / "x.npy", x)
    np.save(approxnn.folder / "y.npy", y)
    files = {"features": "x.npy", "labels": "y.npy"}
    data = {"train": files, "test": files, "shape": x.shape[1:]}
    (approxnn.folder / "model.yaml").write_text(json.dumps({"data": data, "loss": "mse", **model}))
    if initial:
        save_tensors(approxnn.folder / "initial.safetensors", initial)
        flags += ("--init", "initial.safetensors")
    result = approxnn.json("train", "model.yaml", "--out", "run", *flags)
    return result, load_tensors(approxnn.folder / "run/model.safetensors")
