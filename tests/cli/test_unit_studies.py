"""Units in `study`, `search` and `inspect`."""

import numpy as np
import pytest
from markers import needs_shared_data, needs_yosys
from numpy_model import F, random_table, save_raw
from study_files import MODEL, NO_GNUPLOT, rows, study, write_images, write_study
from unit_support import mac_oracle, text_of, train

KEY = "multiplier.accumulator.format"


def test_a_study_sweeps_a_units_keys(approxnn):
    study(approxnn, multipliers=["exact:e4m3"], vary={KEY: ["e5m2", "bf16", "fp32"]})
    summary = rows(approxnn.folder / "out/summary.csv")
    assert [(row[KEY], row["exact_circuit"]) for row in summary] == [
        ("", ""),
        *((value, "exact:e4m3") for value in ("fp32", "e5m2", "bf16")),
    ]
    flags = ["--multiplier", "exact:e4m3", "--set", f"{KEY}=bf16"]
    alone = approxnn.json("train", "model.yaml", "--out", "alone", *flags)
    results = {row[KEY]: row for row in rows(approxnn.folder / "out/results.csv")}
    assert float(results["bf16"]["train_loss"]) == pytest.approx(alone["train_loss"], rel=1e-6)
    assert len({row["train_loss"] for row in results.values()}) == 4


def test_without_a_list_the_keys_change_the_models_own_multiplier(approxnn):
    keys = {"set": {"multiplier.operands": "e5m2"}, "vary": {KEY: ["fp16"], "passes": ["forward"]}}
    study(approxnn, **keys)
    names = [row["multiplier"] for row in rows(approxnn.folder / "out/summary.csv")]
    assert names == ["exact", "e5m2", "e5m2 mbm:7 sum=fp16"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"vary": {KEY: ["fp16", "e5m10"]}}, "come to the same unit"),
        ({"vary": {KEY: "fp16"}}, "a list of values"),
        ({"vary": {"multiplier.acumulator.format": ["fp16"]}}, "did you mean 'accumulator'"),
        ({"vary": {"multiplier.forward.scaling": ["tensor"]}}, "the study itself sets"),
        ({"vary": {KEY: ["fp16"]}, "set": {KEY: "bf16"}}, "would cancel"),
        ({"multipliers": [{"operands": "fp16", "scaling": "block"}]}, "up to 8 bits"),
    ],
)
def test_a_study_refuses_units_that_cannot_be(approxnn, keys, cause):
    write_study(approxnn.folder, **keys)
    assert cause in approxnn.refusal("study", "study.yaml", "--out", "out")


def test_units_keep_their_keys_when_they_are_swapped_priced_and_searched(approxnn):
    (approxnn.folder / "model.yaml").write_text(model := write_images(approxnn.folder))
    approxnn("train", "model.yaml", "--out", "run")
    save_raw(approxnn.folder / "table.bin", random_table(3, seed=1))
    (approxnn.folder / "costs.csv").write_text("name,power_mw\ntable,2\nexact:e4m3,4\nexact,9\n")
    unit = {"operands": "e4m3", "scaling": "tensor", "multiplier": "table.bin"}
    keys = {"mode": "evaluate", "init": "run", "costs": "costs.csv", "both_orders": True}
    study(approxnn, model=model, multipliers=[unit], **keys)
    _, _, plain, swapped = rows(approxnn.folder / "out/summary.csv")
    assert plain["exact_circuit"] == swapped["exact_circuit"] == "exact:e4m3"
    assert plain["relative_energy"] == swapped["relative_energy"] == "0.5"
    scored = approxnn.json("eval", "run", "--multiplier", text_of(unit))
    assert float(plain["mean"]) == pytest.approx(scored["test_accuracy"])

    flags = ["--costs", "costs.csv", "--out", "found"]
    approxnn("search", "run", "exact:e4m3", text_of(unit), *flags, **NO_GNUPLOT)
    for row in rows(approxnn.folder / "found/front.csv"):
        again = approxnn.json("eval", f"found/{row['model']}", "--init", "run/model.safetensors")
        assert again["test_accuracy"] == pytest.approx(float(row["test_accuracy"]))


def inspect(approxnn, x, weight, unit, **training):
    """The passes of one dense layer, which training leaves as it is."""
    start = {"0.weight": weight, "0.bias": np.zeros(len(weight), F)}
    train(
        approxnn,
        x,
        np.zeros((len(x), len(weight)), F),
        start,
        multiplier="trunc:23",
        layers=[{"type": "approx_dense", "units": len(weight)}],
        optimizer={"type": "sgd", "learning_rate": 1e-37},
        training={"epochs": 1, **training},
    )
    return approxnn.json("inspect", "run", "--multiplier", text_of(unit))["passes"]


@needs_shared_data
def test_inspect_splits_the_error(approxnn):
    random = np.random.default_rng(1)
    x, weight = random.normal(size=(30, 50)).astype(F), random.normal(size=(6, 50)).astype(F)
    save_raw(approxnn.folder / "table.bin", table := random_table(3, seed=1))
    unit = {"operands": "e4m3", "multiplier": "table.bin", "accumulator": "e5m3"}
    stages, keys = [x @ weight.T], {}
    for more in (
        {"operands": ("e4m3", "e4m3")},
        {"table": table.astype(np.uint16)},
        {"accumulator": {"format": "e5m3"}},
    ):
        keys |= more
        stages.append(mac_oracle.matmul(x, weight.T, **keys))
    expected = (
        100 * np.linalg.norm(np.diff(stages, axis=0), axis=(1, 2)) / np.linalg.norm(stages[0])
    )
    forward = inspect(approxnn, x, weight, unit)[0]
    found = [forward[f"{part}_error_percent"] for part in ("format", "multiplier", "accumulator")]
    assert found == pytest.approx(expected, rel=1e-4)


COUNTS = ["operand_overflows", "operand_underflows", "overflows", "underflows", "lost_products"]


@pytest.mark.parametrize(
    ("unit", "row", "expected"),
    [
        ({"operands": "e4m3"}, [500, 1e-4, 1, 0], [1, 1, 0, 0, 0]),
        ({"operands": "e2m1", "scaling": "block"}, [7, 0.1, 1, 0], [1, 1, 0, 0, 0]),
        ({"accumulator": "fp16"}, [1e-9, 2048, 0.5, 7e4], [0, 0, 1, 1, 1]),
        ({"product": "e4m3"}, [1e-4, 500, 600, 1], [0, 0, 2, 1, 0]),
        ("h100:e5m2", [32768, 1, 2, 4], [0, 0, 0, 0, 2]),
        ({"multiplier": "exact:s8", "accumulator": {"bits": 16}}, [1, 1, 1, 1], [0, 0, 2, 0, 0]),
    ],
    ids=str,
)
def test_inspect_counts_what_leaves_the_formats(approxnn, unit, row, expected):
    forward = inspect(approxnn, np.array([row] * 3, F), np.ones((1, 4), F), unit)[0]
    assert [forward[key] for key in COUNTS] == [3 * count for count in expected]
    assert forward["products"] == 12


@pytest.mark.parametrize(("scale", "underflows"), [(1, 2), (1024, 0)])
def test_inspect_sees_gradients_at_their_loss_scale(approxnn, scale, underflows):
    x, weight = np.full((2, 1), 2.0**-10, F), np.full((1, 1), 2.0**-10, F)
    passes = inspect(approxnn, x, weight, "{operands: e5m2}", loss_scale=scale)
    assert passes[1]["operand_underflows"] == underflows


def test_inspect_prints_a_table_for_units_alone(approxnn):
    (approxnn.folder / "model.yaml").write_text(MODEL)
    approxnn("train", "model.yaml", "--out", "run")
    assert "accumulator (%)" not in approxnn("inspect", "run").stdout
    assert "accumulator (%)" in approxnn("inspect", "run", "--multiplier", "ada:e4m3").stdout


def test_scores_from_an_accumulator_that_overflows_count_as_diverged(approxnn):
    study(approxnn, multipliers=["exact:e4m3"], mode="evaluate", vary={KEY: ["fp16", "e6m9"]})
    statuses = {row[KEY]: row["status"] for row in rows(approxnn.folder / "out/results.csv")}
    assert (statuses["fp16"], statuses["e6m9"]) == ("diverged", "finished")


def test_a_table_keeps_its_baseline_with_any_accumulator(approxnn):
    study(approxnn, multipliers=["mitchell:1"], mode="evaluate", vary={KEY: ["e8m22", "fp32"]})
    summary = rows(approxnn.folder / "out/summary.csv")
    assert [row["exact_circuit"] for row in summary if row[KEY]] == ["trunc:1"] * 2


@needs_yosys
def test_an_exact_product_is_costed_as_the_exact_circuit_on_its_fractions(approxnn):
    lmul = {"operands": "e4m3", "scaling": "tensor", "multiplier": "lmul:3"}
    write_study(approxnn.folder, multipliers=[lmul, "trunc:3"], mode="evaluate", costs="synthesize")
    approxnn("study", "study.yaml", "--out", "out")
    summary = {row["multiplier"]: row for row in rows(approxnn.folder / "out/summary.csv")}
    energy = {name: row["inference_energy"] for name, row in summary.items()}
    assert float(energy["exact:e4m3"]) == float(energy["trunc:3"]) > 0
