"""The model.yaml of a run, whatever the model, is that model again."""

import json
import random

import pytest
from conftest import ROOT

# Each means something else to YAML unless it is quoted.
AWKWARD = ["null", "~", "a: b", "#x", "*y", "[z]", "it's", "- é", "{", "1e3", "a\\b"]


def random_model(rng, folder):
    def some(**keys):
        return {key: value for key, value in keys.items() if rng.random() < 0.6}

    def multiplier():
        return rng.choice(["MBM:3", "mitchell:12", "exact", str(ROOT / "lut/MIT_3.bin")])

    label, name = rng.choice(AWKWARD), rng.choice(AWKWARD) + ".csv"
    rows = [",".join(str(rng.random()) for _ in range(12)) + f",{i % 2}\n" for i in range(20)]
    (folder / name).write_text(",".join([*"abcdefghijkl", label]) + "\n" + "".join(rows))
    passes = some(forward=rng.choice(["drum:s5:3", multiplier()]), weight_gradient=multiplier())
    schedule = rng.choice(["cosine", {"type": "step", "every": 1, "factor": rng.random()}])
    return {
        "data": {"train": {"file": name, "label": label}, "shape": [1, 3, 4]}
        | some(validation=rng.uniform(0.1, 0.5), normalize="Standardize"),
        "multiplier": multiplier(),
        "layers": [
            {"type": "approx_conv2d", "filters": 2, "kernel": rng.choice([2, [1, 2]])}
            | some(padding=[1, 0], initializer="he_normal", multiplier=passes),
            rng.choice(["relu", "dropout", {"type": "elu", "alpha": rng.random()}]),
            {"type": rng.choice(["max_pool2d", "avg_pool2d"])} | some(kernel=[1, 2], stride=1),
            "flatten",
            {"type": "approx_dense", "units": 2} | some(multiplier=multiplier()),
        ],
        "loss": "softmax_cross_entropy",
        "optimizer": {"type": rng.choice(["sgd", "adam", "adagrad", "rmsprop", "dc_sgd"])}
        | some(learning_rate=rng.random() / 100, clip_norm=rng.random(), schedule=schedule),
        "training": {"epochs": 2}
        | some(batch_size=rng.randint(1, 9), seed=rng.getrandbits(63), shuffle="no", workers=2),
    }


@pytest.mark.parametrize("seed", range(16))
def test_a_resolved_model_resolves_to_itself_and_trains_the_same(approxnn, tmp_path, seed):
    (tmp_path / "m.yaml").write_text(json.dumps(random_model(random.Random(seed), tmp_path)))
    approxnn("train", "m.yaml", "--out", "first")
    approxnn("train", "first/model.yaml", "--out", "second")
    for name in ("model.yaml", "checkpoint.safetensors"):
        assert (tmp_path / "second" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()
