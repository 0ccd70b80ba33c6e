"""Model files and flags as people type them, right and wrong."""

import re

import pytest
from conftest import ROOT

MODEL = """\
data: {name: spirals}
multiplier: mbm:7
layers:
  - {type: approx_dense, units: 8}
  - relu
  - {type: dense, units: 3}
loss: softmax_cross_entropy
training: {epochs: 1, shuffle: true}
"""
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12)
)


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + MODEL.replace("\n", "\r\n\r\n")).encode(),
        ("# a title\n" + MODEL).replace("\n", "\r").encode(),
        MODEL.replace("\ntraining", " # a lone CR ends a comment\rtraining").encode(),
        MODEL.upper().encode(),
        ("# č has the byte of CR\n" + MODEL).replace("\n", "\r\n").encode("utf-16"),
        ("# a title\n---\n" + MODEL.replace("true", "yes") + "optimizer:\n---\n").encode(),
        MODEL.replace("{name: spirals}", "spirals").replace("relu", "{type: 'relu'}").encode(),
    ],
)
def test_other_spellings_train_the_same(approxnn, tmp_path, content):
    (tmp_path / "clean.yaml").write_text(MODEL)
    (tmp_path / "saved.yaml").write_bytes(content)
    clean, saved = (approxnn.json("train", f"{n}.yaml", "--out", n) for n in ("clean", "saved"))
    assert saved["train_loss"] == clean["train_loss"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("8}", "8, multipler: exact}", r"m.yaml:4: layers\[0\]: unknown key 'multipler'; did you"),
        ("multiplier:", "multipler:", "m.yaml:2: unknown key 'multipler'; did you mean"),
        ("units: 8", "unit: 8", "unknown key 'unit'; did you mean 'units'"),
        ("units: 8", "units: 8, Units: 9", "m.yaml:4: the key 'units' is repeated"),
        ("units: 8", "units: 8.5", "units: found '8.5'; give a whole number"),
        ("units: 8", "units: 8\u00a0", r"units: found '8\\u00a0'"),
        ("units: 8", "units: \u200b8", r"units: found '\\u200b8'"),
        ("units: 8", "units: x" + "é" * 70, "found 'x" + "é" * 59 + r"\.\.\.'"),
        ("units: 8", "units:8", "m.yaml:4: found 'units:8'; put a plain space after"),
        ("units: 8", "units:\u00a08", r"found 'units:\\u00a08'; put a plain space after"),
        ("units: 8", "units: ", "units: has no value"),
        ("units: 8", "units: 16000000", "the limit is"),
        ("relu", "rleu", r"m.yaml:5: layers\[1\].type: found 'rleu'"),
        ("relu", "{type: dropout, rate: 1}", "rate: found '1'; give a number from 0 to below 1"),
        ("units: 3", "units: 2", "the label is 2, but the last layer has 2 units"),
        ("units: 3", "units: 3, multiplier: exact", "dense takes no multiplier"),
        ("approx_dense", "dense", "m.yaml:2: a multiplier is given, but no layer"),
        ("multiplier: mbm:7\n", "", "m.yaml:3: .* has no multiplier for its forward pass"),
        ("mbm:7", "{forward: mbm:7}", "no multiplier for its weight_gradient pass"),
        ("mbm:7", "{forwards: mbm:7}", "did you mean 'forward'"),
        ("mbm:7", "gone.bin", "m.yaml:2: multiplier: gone.bin"),
        ("loss: softmax_cross_entropy\n", "", "'loss' is missing"),
        ("softmax_cross_entropy", "mse", "each label has 1 values, but the last layer has 3"),
        ("training", "optimizer: {type: sgd, beta1: 0.5}\ntraining", "unknown key 'beta1'"),
        ("training", "optimizer: {learning_rate: .nan}\ntraining", "learning_rate: found '.nan'"),
        ("training", "version: 2\ntraining", "use a newer one"),
        ("training", "---\ntraining", "second document"),
        ("  - relu", "\t- relu", "spaces, not tabs"),
        (
            "data: {name: spirals}",
            "data:\n  name:\u00a0spirals\n  validation: 0",
            "no-break spaces",
        ),
        (MODEL, f"```yaml\n{MODEL}```\n", "m.yaml:1: .* remove the ``` lines"),
        (MODEL, "".join(f"k{i}: 1\n" for i in range(99)), r"'data' is missing; .*'k19', \.\.\.$"),
        (MODEL, "", "m.yaml: is empty"),
        (MODEL, "a: " + "[" * 5000, "nested deeper|not valid YAML"),
        (MODEL, "a: &a [*a]", "part of itself"),
        (MODEL, ALIAS_BOMB, "aliases included"),
        (MODEL, ",", "m.yaml:1: is not valid YAML"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_named_before_anything_is_written(approxnn, tmp_path, old, new, message):
    (tmp_path / "m.yaml").write_text(MODEL.replace(old, new))
    refusal = approxnn.refusal("train", "m.yaml", "--out", "run")
    assert re.search(message, refusal) and len(refusal.splitlines()) == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "training.epoch=1"], "--set: training: unknown key 'epoch'"),
        (["--set", "layers.3.units=1"], "has no item '3'"),
        (["--set", "training.epochs"], "give key=value"),
        (["--set", "optimizer.epsilon=1e-50"], "above 0, within float32's 1.2e-38"),
        (["--set", "loss.x=1"], "give a single value"),
        (["--device", "cpu:nothing"], "unknown device 'cpu:nothing'"),
        (["--init", "m.yaml"], "m.yaml: starts with 'data: {n', not as a safetensors file"),
        (["--resum"], "did you mean '--resume'"),
    ],
)
def test_wrong_flags_are_named(approxnn, tmp_path, flags, message):
    (tmp_path / "m.yaml").write_text(MODEL)
    assert message in approxnn.refusal("train", "m.yaml", "--out", "run", *flags)
    assert not (tmp_path / "run").exists()


def test_paths_are_relative_to_the_file_but_flags_to_the_working_folder(approxnn, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/m.yaml").write_text(MODEL.replace("8}", "8, multiplier: t.bin}"))
    (tmp_path / "models/t.bin").write_bytes((ROOT / "lut/MIT_3.bin").read_bytes())
    (tmp_path / "t.bin").write_bytes((ROOT / "lut/MBM_5.bin").read_bytes())
    for number, (flags, table) in enumerate(
        [
            ([], "mitchell:3"),
            (["--multiplier", "t.bin"], "mbm:5"),
            (["--set", "layers[0].multiplier=t.bin"], "mbm:5"),
        ]
    ):
        result = approxnn.json("train", "models/m.yaml", "--out", f"run{number}", *flags)
        expected = approxnn.json("lut", "info", table)["sha256"]
        assert result["layers"][0]["forward"]["sha256"] == expected


def test_what_has_no_effect_is_pointed_out(approxnn, tmp_path):
    (tmp_path / "m.yaml").write_text(MODEL)
    flags = ["--set", "layers.0.multiplier.input_gradient=mitchell:3", "--set", "optimizer=dc_sgd"]
    log = approxnn("train", "m.yaml", "--out", "run", *flags).stderr
    assert "'mitchell:3' is never used" in log and "dc_sgd equals SGD" in log


def test_every_command_shows_an_example(approxnn):
    assert re.fullmatch(r"approxnn \d+\.\d+\.\d+\n", approxnn("--version").stdout)
    commands = re.findall(r"^  ([a-z]+)  ", approxnn("--help").stdout, re.MULTILINE)
    assert {"train", "eval", "predict", "matmul", "devices", "bench", "selftest"} <= set(commands)
    for command in commands:
        assert f"approxnn {command}" in approxnn(command, "--help").stdout.split("Example:")[1]
