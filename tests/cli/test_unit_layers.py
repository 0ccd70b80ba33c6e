"""Units in model files: the three passes, what a run stores, and what is refused."""

import shutil

import numpy as np
import pytest
from lut_support import save_lut
from markers import needs_shared_data
from numpy_model import F, load_tensors, random_table, same_bits, save_raw
from run_support import contents
from study_files import MODEL, write_images
from unit_support import mac_oracle, multiply, same_values, text_of, train

PASSES = "forward", "weight_gradient", "input_gradient"


@needs_shared_data
@pytest.mark.parametrize("scaling", ["none", "tensor", "block"])
def test_a_step_sends_each_pass_through_its_own_unit(approxnn, scaling):
    random = np.random.default_rng(1)
    shapes = [(40, 35), (40, 34), (37, 35), (37,), (34, 37), (34,)]
    x, y, w0, b0, w2, b2 = (random.normal(size=shape).astype(F) for shape in shapes)
    units = {
        "forward": {"operands": ["e4m3", "e3m2"], "accumulator": {"format": "bf16", "chunk": 8}},
        "weight_gradient": {"operands": ["e2m3", "e5m2"], "product": "e8m4"},
        "input_gradient": {
            "operands": ["e3m4", "e5m1"],
            "accumulator": {"block": 4, "kept_bits": 8, "result_bits": 8},
        },
    }

    def through(name, a, b):
        return mac_oracle.matmul(a, b, scaling=scaling, **units[name])

    hidden = np.maximum(through("forward", x, w0.T) + b0, 0)
    dy = 2 * (through("forward", hidden, w2.T) + b2 - y) / F(y.size)
    dh = np.where(hidden > 0, through("input_gradient", w2.T, dy.T).T, F(0))
    _, found = train(
        approxnn,
        x,
        y,
        {"0.weight": w0, "0.bias": b0, "2.weight": w2, "2.bias": b2},
        multiplier={name: {**unit, "scaling": scaling} for name, unit in units.items()},
        layers=[
            {"type": "approx_dense", "units": 37},
            "relu",
            {"type": "approx_dense", "units": 34},
        ],
        optimizer={"type": "sgd", "learning_rate": 1},
        training={"epochs": 1, "shuffle": False},
    )
    assert same_values(found["0.weight"], w0 - through("weight_gradient", x.T, dh).T)
    assert same_values(found["2.weight"], w2 - through("weight_gradient", hidden.T, dy).T)


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize(
    "unit", ["exact:mxfp4", "h100:e4m3", {"operands": "bf16", "accumulator": "e5m4"}], ids=str
)
def test_a_convolution_is_the_product_of_its_patches(approxnn, unit, groups):
    random = np.random.default_rng(1)
    x, weight = random.normal(size=(3, 4, 6, 6)), random.normal(size=(4, 4 // groups, 3, 3))
    x, weight = x.astype(F), weight.astype(F)
    layer = {"type": "approx_conv2d", "filters": 4, "kernel": 3, "groups": groups, "bias": False}
    train(
        approxnn,
        x,
        np.zeros((3, 64), F),
        {"0.weight": weight},
        multiplier=unit,
        layers=[layer, "flatten"],
        training={"epochs": 1},
    )
    approxnn("predict", "run", "x.npy", "--init", "initial.safetensors", "--out", "p.npy")
    found = np.load(approxnn.folder / "p.npy").reshape(3, groups, -1, 16)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
    patches = windows.transpose(0, 2, 3, 1, 4, 5).reshape(48, groups, -1)
    for group, kernels in enumerate(weight.reshape(groups, 4 // groups, -1)):
        expected = multiply(approxnn, unit, patches[:, group], kernels.T)
        assert same_values(found[:, group], expected.reshape(3, 16, -1).transpose(0, 2, 1))


@pytest.mark.parametrize("bits", [17, 32, 40])
@pytest.mark.parametrize("circuit", ["exact:u8", "exact:s8"])
def test_an_integer_accumulator_changes_a_layer_only_if_it_overflows(approxnn, circuit, bits):
    random = np.random.default_rng(1)
    x, y = random.random((20, 300)).astype(F), random.normal(size=(20, 3)).astype(F)
    start = {"0.weight": random.random((3, 300)).astype(F), "0.bias": np.zeros(3, F)}
    model = {"layers": [{"type": "approx_dense", "units": 3}], "training": {"epochs": 1}}
    unit = {"multiplier": circuit, "accumulator": {"bits": bits}}
    alone, _ = train(approxnn, x, y, start, multiplier=circuit, **model)
    found, _ = train(approxnn, x, y, start, multiplier=unit, **model)
    assert (found["test_loss"] == alone["test_loss"]) == (bits > 17)


def test_stochastic_rounding_repeats_on_every_device_and_after_a_resume(approxnn):
    (approxnn.folder / "model.yaml").write_text(write_images(approxnn.folder))
    unit = {
        "operands": "e4m3",
        "scaling": "tensor",
        "rounding": "stochastic",
        "accumulator": {"format": "bf16", "rounding": "stochastic"},
    }

    def weights(out, epochs, *flags):
        flags += ("--multiplier", text_of(unit), "--set", f"training.epochs={epochs}")
        approxnn("train", "model.yaml", "--out", out, *flags)
        return contents(approxnn.folder / out)["model.safetensors"]

    whole = weights("whole", 2, "--threads", 3)
    assert weights("reference", 2, "--device", "reference") == whole
    assert weights("resumed", 1, "--threads", 1) != whole
    assert weights("resumed", 2, "--resume") == whole


def test_with_tensor_scaling_no_sample_depends_on_its_batch(approxnn):
    (approxnn.folder / "model.yaml").write_text(MODEL)
    approxnn("train", "model.yaml", "--out", "run")
    samples = np.array([[0.01, 0.02], [900, -700]], F)
    results = []
    for count in (1, 2):
        np.save(approxnn.folder / "x.npy", samples[:count])
        approxnn("predict", "run", "x.npy", "--multiplier", "exact:e2m3", "--out", "p.npy")
        results.append(np.load(approxnn.folder / "p.npy"))
    assert same_bits(results[0][0], results[1][0])
    assert np.isfinite(results[1]).all()


def test_a_run_stores_its_units_and_their_tables(approxnn):
    (parts := approxnn.folder / "parts").mkdir()
    save_raw(parts / "table.bin", random_table(3, seed=1))
    a, b = np.ogrid[:8, :8]
    save_lut(parts / "or.lut", {"table": a | b}, kind="adder", bits="3x3")
    (parts / "float.yaml").write_text("operands: [e4m3, e5m2]\nmultiplier: table.bin\n")
    (parts / "whole.yaml").write_text("multiplier: exact:s8\naccumulator: {adder: or.lut}\n")
    (approxnn.folder / "model.yaml").write_text(MODEL)
    flags = [
        "--set",
        "multiplier=parts/float.yaml",
        "--set",
        "layers.4.multiplier=parts/whole.yaml",
    ]
    trained = approxnn.json("train", "model.yaml", "--out", "run", *flags)
    shutil.rmtree(parts)
    again = approxnn.json("train", "run/model.yaml", "--out", "again")
    assert again["validation_loss"] == trained["validation_loss"]
    assert again["layers"] == trained["layers"]
    changed = ["--set", "multiplier.accumulator.chunk=4", "--resume"]
    assert "another model" in approxnn.refusal(
        "train", "run/model.yaml", "--out", "again", *changed
    )


def test_a_key_refines_the_unit_that_a_flag_names(approxnn):
    (approxnn.folder / "model.yaml").write_text(MODEL)
    flags = ["--multiplier", "h100:e4m3", "--set", "multiplier.scaling=tensor"]
    refined = approxnn.json("train", "model.yaml", "--out", "one", *flags)
    unit = "{multiplier: h100:e4m3, scaling: tensor}"
    whole = approxnn.json("train", "model.yaml", "--out", "two", "--multiplier", unit)
    plain = approxnn.json("train", "model.yaml", "--out", "three", "--multiplier", "h100:e4m3")
    assert refined["layers"] == whole["layers"] != plain["layers"]
    assert refined["train_loss"] == whole["train_loss"] != plain["train_loss"]


@pytest.mark.parametrize(
    ("unit", "cause"),
    [
        ("{operands: fp16, scaling: block}", "block scaling is for formats of up to 8 bits"),
        ("{multiplier: exact:s8, accumulator: {bits: 8, adder: loa:9}}", "wider than its accum"),
        ("{operands: e4m3, acumulator: fp16}", "did you mean 'accumulator'"),
        ("{accumulator: {fromat: fp16}}", "did you mean 'format'"),
        ("{operands: e9m3}", "e9m3"),
        ("{operands: [e4m3, e4m3, e4m3]}", "give one format, or two"),
        ("{accumulator: {bits: 16}}", "is for an integer table"),
        ("{multiplier: exact:s8, scaling: tensor}", "is for floats"),
        ("{multiplier: exact:s8, accumulator: {chunk: 4}}", "is for floats"),
        ("{multiplier: exact:s16, accumulator: {bits: 40}}", "wide circuit"),
        ("{accumulator: {total: fp16}}", "give 'chunk' too"),
        ("{accumulator: {chunk: 0}}", "accumulator.chunk"),
        ("{accumulator: {block: 4}}", "kept_bits"),
        ("{multiplier: h100:fp16, accumulator: {format: fp16}}", "tensor core"),
        ("{multiplier: exact:s8, accumulator: {adder: exact:u4}}", "is no adder"),
        ("v100:bf16", "v100:fp16"),
        ("loop.yaml", "circle"),
    ],
)
def test_a_unit_that_cannot_be_is_refused_by_name(approxnn, unit, cause):
    (approxnn.folder / "loop.yaml").write_text("multiplier: loop.yaml\n")
    assert cause in approxnn.refusal("bench", "--shape", "1x1x1", "--multiplier", unit)
    (approxnn.folder / "model.yaml").write_text(MODEL.replace("mbm:7", unit))
    assert cause in approxnn.refusal("train", "model.yaml", "--out", "run")
    assert not (approxnn.folder / "run").exists()


@pytest.mark.parametrize(
    ("place", "changed"),
    [
        ("layers.2.multiplier", {(1, 0), (1, 1), (1, 2)}),
        ("layers.2.multiplier.weight_gradient", {(1, 1)}),
        ("multiplier.forward", {(0, 0), (1, 0), (2, 0)}),
    ],
)
def test_a_key_of_one_layer_or_pass_refines_the_unit_that_it_had(approxnn, place, changed):
    (approxnn.folder / "model.yaml").write_text(MODEL.replace("mbm:7", "exact:mxfp4"))
    approxnn("train", "model.yaml", "--out", "one", "--set", f"{place}.accumulator.format=bf16")
    whole = "{multiplier: exact:mxfp4, accumulator: bf16}"
    flags = [
        f"--set=layers.{2 * layer}.multiplier.{PASSES[each]}={whole}" for layer, each in changed
    ]
    approxnn("train", "model.yaml", "--out", "two", *flags)
    approxnn("train", "model.yaml", "--out", "plain")
    one, two, plain = (
        (approxnn.folder / run / "model.safetensors") for run in ("one", "two", "plain")
    )
    assert same_bits(load_tensors(one)["2.weight"], load_tensors(two)["2.weight"])
    assert not same_bits(load_tensors(one)["2.weight"], load_tensors(plain)["2.weight"])
    assert approxnn.json("eval", "one")["test_loss"] == approxnn.json("eval", "two")["test_loss"]


def test_a_layers_key_is_refused_if_its_passes_differ(approxnn):
    passes = "{forward: exact:e4m3, weight_gradient: exact:bf16, input_gradient: exact:bf16}"
    (approxnn.folder / "model.yaml").write_text(MODEL.replace("mbm:7", passes))
    flags = ["--out", "run", "--set", "layers.0.multiplier.accumulator=bf16"]
    assert "passes have different multipliers" in approxnn.refusal("train", "model.yaml", *flags)


def test_tensor_scaling_that_overflows_the_accumulator_is_warned_of(approxnn):
    def warnings(keys):
        return approxnn("lut", "info", f"{{scaling: tensor, {keys}}}").stderr

    assert "overflows the accumulator's fp16" in warnings("operands: e4m3, accumulator: fp16")
    assert "overflows the accumulator's fp32" in warnings("operands: bf16")
    assert warnings("operands: e4m3, accumulator: e6m9") == ""
