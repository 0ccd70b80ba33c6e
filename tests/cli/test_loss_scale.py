"""Static and dynamic loss scaling."""

import numpy as np
import pytest
from numpy_model import F, same_bits
from run_support import contents
from study_files import MODEL
from unit_support import train


def weight_after(approxnn, unit, target, loss_scale, epochs=1, optimizer="sgd"):
    """Of y = w x from w = 0 at x = 1, whose first gradient is -2 times the target."""
    result, weights = train(
        approxnn,
        np.ones((1, 1), F),
        np.full((1, 1), target, F),
        {"0.weight": np.zeros((1, 1), F)},
        multiplier=unit,
        layers=[{"type": "approx_dense", "units": 1, "bias": False}],
        optimizer={"type": optimizer, "learning_rate": 0.25},
        training={"epochs": epochs, "loss_scale": loss_scale},
    )
    return result, weights["0.weight"].item()


def test_a_static_scale_rescues_a_gradient_that_would_underflow(approxnn):
    assert weight_after(approxnn, "exact:fp16", 2.0**-30, 1)[1] == 0
    assert weight_after(approxnn, "exact:fp16", 2.0**-30, 65536)[1] == 2.0**-31


@pytest.mark.parametrize(
    "unit",
    [
        "exact:fp16",
        {"operands": "e5m2"},  # which saturates, as the next does
        {"accumulator": {"format": "fp16", "rounding": "toward_zero"}},
    ],
    ids=str,
)
def test_a_dynamic_scale_skips_the_steps_that_overflow(approxnn, unit):
    result, weight = weight_after(approxnn, unit, 2, "dynamic", epochs=4)
    assert (result["loss_scale"], result["skipped_steps"], weight) == (8192, 3, 1)


def test_skipped_steps_leave_adam_at_its_first_step(approxnn):
    _, weight = weight_after(approxnn, "exact:fp16", 2, "dynamic", epochs=4, optimizer="adam")
    assert weight == weight_after(approxnn, "exact:fp16", 2, 1, optimizer="adam")[1]


def test_a_dynamic_scale_grows(approxnn):
    keys = {"initial": 4, "growth_interval": 2}
    result, _ = weight_after(approxnn, "exact:fp16", 2, keys, epochs=5)
    assert (result["loss_scale"], result["skipped_steps"]) == (16, 0)


def test_a_power_of_two_changes_no_bit_of_float32_training(approxnn):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(30, 5)).astype(F), random.normal(size=(30, 2)).astype(F)
    model = {
        "multiplier": "mbm:7",
        "layers": [{"type": "approx_dense", "units": units} for units in (4, 2)],
        "optimizer": {"type": "adam", "clip_norm": 0.1, "weight_decay": 0.1},
    }
    plain, *scaled = (
        train(approxnn, x, y, None, training={"batch_size": 8, **keys}, **model)[1]
        for keys in ({}, {"loss_scale": 4096}, {"loss_scale": "dynamic"})
    )
    assert all(same_bits(plain[name], each[name]) for each in scaled for name in plain)


@pytest.mark.parametrize("workers", [1, 3])
def test_a_dynamic_scale_resumes(approxnn, workers):
    (approxnn.folder / "model.yaml").write_text(MODEL.replace("mbm:7", "{operands: e5m2}"))
    flags = ["--set", "training.loss_scale={initial: 1e8, growth_interval: 5}"]
    flags += ["--set", f"training.workers={workers}"]
    whole = approxnn.json("train", "model.yaml", "--out", "whole", *flags)
    approxnn("train", "model.yaml", "--out", "parts", *flags, "--set", "training.epochs=1")
    parts = approxnn.json("train", "model.yaml", "--out", "parts", *flags, "--resume")
    assert whole["skipped_steps"] == parts["skipped_steps"] > 0
    assert contents(approxnn.folder / "whole") == contents(approxnn.folder / "parts")


@pytest.mark.parametrize(
    ("value", "cause"),
    [("0", "dynamic, or a number"), ("dinamic", "dynamic, or"), ("{inital: 8}", "'initial'")],
)
def test_a_bad_scale_is_refused(approxnn, value, cause):
    (approxnn.folder / "model.yaml").write_text(MODEL)
    flags = ["--out", "run", "--set", f"training.loss_scale={value}"]
    assert cause in approxnn.refusal("train", "model.yaml", *flags)
