"""study on a PyTorch model."""

import copy
import math
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import snippets
from study_support import (
    CALIBRATION,
    OPERANDS,
    PRODUCTS,
    Attention,
    X,
    Y,
    accuracy,
    biased,
    by_hand,
    loss,
    network,
    rows,
)
from study_support import quick as quick

import approxnn

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn.utils import prune  # noqa: E402

import approxnn.torch as at  # noqa: E402

PATH = os.environ["PATH"]


def two_epochs(model, rate=0.1):
    optimizer = torch.optim.SGD(model.parameters(), rate)
    for _ in range(2):
        rows = torch.randperm(48)[:16]
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(X[rows]), Y[rows]).backward()
        optimizer.step()
        yield


def study(model, multipliers=("drum:s8:3",), score=loss, **options):
    """The summary's rows by name, and how many runs were computed."""
    lines = []
    options = {"calibration": CALIBRATION, "metric": "loss", "progress": lines.append} | options
    result = at.study(model, score, multipliers, "out", **options)
    return {row["multiplier"]: row for row in result.summary}, sum(s[0] == "[" for s in lines)


@pytest.mark.parametrize("batch_norm", [False, True])
def test_a_study_gives_what_converting_by_hand_does_and_leaves_the_model(batch_norm):
    model = network()
    before = copy.deepcopy(model.state_dict()), torch.get_rng_state(), random.getstate()
    options = {"quantization": {"weights": "per_channel"}, "batch_norm": batch_norm}
    summary, runs = study(
        model, ["drum:s8:3..4"], costs="costs.csv", calibration=iter(CALIBRATION), **options
    )
    assert list(summary) == ["exact", "exact:s8", "drum:s8:3", "drum:s8:4"] and runs == 4
    assert summary.pop("exact")["mean"] == pytest.approx(by_hand(model, "exact", **options))
    for (name, row), power in zip(summary.items(), [4, 1, 2], strict=True):
        assert row["mean"] == by_hand(model, name, **options)
        assert row["inference_energy"] == power * sum(PRODUCTS.values())
        assert row["relative_energy"] == power / 4
    assert model.training and type(model[0]) is nn.Conv2d and not model[0]._forward_pre_hooks
    torch.testing.assert_close(model.state_dict(), before[0], rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), before[1]) and random.getstate() == before[2]


def test_the_files_are_the_commands(monkeypatch):
    model = {
        "data": "spirals",
        "layers": [{"type": "approx_dense", "units": 3}],
        "multiplier": "exact",
        "loss": "softmax_cross_entropy",
        "training": {"epochs": 1},
    }
    approxnn.study(
        {"model": model, "multipliers": ["drum:s8:3"], "costs": "costs.csv", "mode": "evaluate"},
        "command",
    )
    summary, _ = study(network(), score=accuracy, metric="accuracy", costs="costs.csv")
    for pattern in "*", "figures/*":
        assert {f.name for f in Path("out").glob(pattern)} == {
            f.name for f in Path("command").glob(pattern)
        }
    for name in "results.csv", "summary.csv", "energy.csv":
        assert list(rows(f"out/{name}")[0]) == list(rows(f"command/{name}")[0])
    assert float(rows("out/results.csv")[2]["test_accuracy"]) == summary["drum:s8:3"]["mean"] > 0


@pytest.mark.parametrize(
    ("options", "front"),
    [
        ({"metric": "perplexity"}, 1),
        ({"metric": "score"}, 3),
        ({"metric": "<b>bits", "lower_is_better": True}, 1),
    ],
)
def test_the_front_follows_the_direction_of_the_score(options, front):
    def dearer_scores_higher(model):
        name = (
            at.coverage(model, X).products[0].multiplier.name
            if hasattr(model[0], "input_range")
            else ""
        )
        return loss(model) * 0 + {"drum:s8:3": 1, "drum:s8:4": 2}.get(name, 3)

    summary, _ = study(
        network(), ["drum:s8:3..4"], dearer_scores_higher, costs="costs.csv", **options
    )
    assert sum(row["on_front"] is True for row in summary.values()) == front
    assert rows("out/results.csv")[2][f"test_{options['metric']}"] == "1"
    assert "<b>" not in Path("out/report.html").read_text()


def test_layers_keep_their_own_multipliers_and_costs():
    options = {"products": "all", "layers": {"head": "drum:s8:4"}}
    summary, _ = study(Attention(), costs="costs.csv", **options)
    assert summary["drum:s8:3"]["mean"] == by_hand(Attention(), "drum:s8:3", **options)
    assert summary["exact"]["mean"] == pytest.approx(loss(Attention().eval()).item())
    attention = 4 * 2 * 16 * 16 + 2 * 2 * 2 * 16
    assert summary["drum:s8:3"]["inference_energy"] == attention * 1 + 32 * 2
    with pytest.warns(UserWarning) as caught:
        summary, _ = study(Attention(), costs="costs.csv", products="layers")
    assert summary["drum:s8:3"]["inference_energy"] == 32
    assert any("leaves out the products that stay exact" in str(w.message) for w in caught)
    assert f"take {100 * 32 / (attention + 32):.1f}% of" in Path("out/report.html").read_text()
    Path("costs.csv").write_text("name,power_mw\nexact,9\ndrum:s8:3,1\n")
    summary, _ = study(Attention(), costs="costs.csv", layers={"head": "exact"})
    assert summary["drum:s8:3"]["inference_energy"] == attention + 32 * 9


def test_a_scoring_functions_own_products_are_not_the_models():
    model, other = network().eval(), at.convert(network().eval(), "mbm:3")

    def distance(copy):
        return (model(X) - copy(X)).norm() + 0 * (X @ X).sum() * other(X).sum()

    summary, _ = study(model, score=distance, costs="costs.csv")
    assert summary["exact"]["mean"] == 0 < summary["drum:s8:3"]["mean"]
    assert summary["drum:s8:3"]["inference_energy"] == sum(PRODUCTS.values())


def test_a_pruned_model_can_be_studied():
    def pruned():
        model = network()
        prune.l1_unstructured(model[4], "weight", 0.5)
        return model

    summary, _ = study(pruned(), ["mbm:3"])
    assert summary["mbm:3"]["mean"] == loss(at.convert(pruned().eval(), "mbm:3")).item()


def test_finetuning_starts_afresh_for_each_seed_and_keeps_its_weights():
    model = network()
    summary, runs = study(model, finetune=two_epochs, seeds=[1, 2])
    assert runs == 6 and summary["drum:s8:3"]["ci95"] > 0
    assert len(rows("out/figures/curves-1.csv")) == 3 * 2
    row = rows("out/results.csv")[-1]
    trained = at.convert(copy.deepcopy(model), "drum:s8:3")
    at.calibrate(trained, CALIBRATION)
    torch.manual_seed(2)
    list(two_epochs(trained))
    saved = torch.load(Path("out", row["run"], "model.pt"), weights_only=True)
    loaded = at.convert(model, "drum:s8:3")
    loaded.load_state_dict(saved["state_dict"])
    at.load_ranges(loaded, saved["ranges"])
    assert loss(trained.eval()).item() == loss(loaded.eval()).item() == float(row["test_loss"])


def test_scores_before_finetuning_are_those_of_a_plain_study():
    before, _ = study(network(), costs="costs.csv")
    after, _ = study(network(), costs="costs.csv", finetune=two_epochs, seeds=[2, 3])
    _, runs = study(
        network(), costs="costs.csv", finetune=two_epochs, seeds=[2, 3], score_before=True
    )
    expected = [
        (word, row["mean"])
        for word, part in (("no", before), ("yes", after))
        for row in part.values()
    ]
    assert [(row["finetuned"], float(row["mean"])) for row in rows("out/summary.csv")] == expected
    assert runs == 0 and before["exact"]["mean"] != after["exact"]["mean"]


class Settings:
    def __init__(self, rate):
        self.values = {"rate": rate}

    def train(self, model):
        return two_epochs(model, self.values["rate"])


def changed(change):
    model = network()
    with torch.no_grad():
        change(model)
    return {"model": model}


def from_file(model):
    return nn.functional.cross_entropy(model(torch.load("x.pt")), Y)


CHANGES = {
    "weights": lambda: changed(lambda model: model[4].bias.add_(1e-7)),
    "statistics": lambda: changed(lambda model: model[1].running_mean.add_(1e-7)),
    "attribute": lambda: changed(lambda model: setattr(model[1], "momentum", 0.5)),
    "frozen": lambda: changed(lambda model: model[4].requires_grad_(False)),
    "calibration": lambda: {"calibration": CALIBRATION[:1]},
    "quantization": lambda: {"quantization": {"gradient": "lut1d"}},
    "layers": lambda: {"layers": {"4": "mbm:3"}},
    "products": lambda: {"products": "layers"},
    "batch_norm": lambda: {"batch_norm": True},
    "score": lambda: {"score": lambda model: from_file(model).clamp(max=9)},
    "scored file": lambda: torch.save(X + 1e-7, "x.pt") or {},
    "finetune": lambda: {"finetune": Settings(0.2).train},
    "seed": lambda: {"seeds": [2]},
    "tag": lambda: {"tag": "new images"},
}


def test_a_result_is_reused_only_if_nothing_that_decides_it_changed():
    def runs(**changes):
        return study(
            **{
                "model": network(),
                "score": from_file,
                "finetune": Settings(0.1).train,
                "multipliers": ["trunc:3"],
            }
            | changes
        )[1]

    torch.save(X, "x.pt")
    assert runs() == 2
    for name, change in CHANGES.items():
        assert runs(**change()) == 2, name
        torch.save(X, "x.pt")
    assert runs(model=at.convert(network(), "mbm:7").eval(), metric="error") == 0
    assert runs(multipliers=["trunc:3", "mbm:3"]) == 1


SCRIPT = """
import os, torch, approxnn.torch
torch.manual_seed(0)
model, x = torch.nn.Sequential(torch.nn.Linear(4, 2)), torch.randn(8, 4)
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x), 4, shuffle=True)
torch.seed()
settings, losses = {"rate": 0.1, "names": {"a", "b", "c"}}, []

@torch.no_grad()
def score(model):
    return sum(model(x).square().sum() for x, in loader)

def finetune(model):
    optimizer = torch.optim.Adam(model.parameters(), settings["rate"])
    for x, in loader:
        if len(losses) == 5 and os.path.exists("kill"):
            os.kill(os.getpid(), 9)
        losses.append(model(x).square().sum())
        losses[-1].backward()
        optimizer.step()

approxnn.torch.study(model, score, ["drum:s8:3..4"], out, calibration=loader, finetune=finetune)
"""


def test_a_killed_study_goes_on_to_the_same_results(capsys):
    Path("kill").touch()
    assert subprocess.run([sys.executable, "-c", "out = 'out'" + SCRIPT]).returncode == -9
    Path("kill").unlink()
    for out, finished in ("out", 2), ("whole", 0):
        exec(SCRIPT, {"__name__": "__main__", "out": out})
        assert f"4 runs, of which {finished} are finished" in capsys.readouterr().err
    assert rows("out/results.csv") == rows("whole/results.csv")


def test_a_score_that_is_not_finite_is_a_diverged_run():
    def score(model):
        return loss(model) * (math.nan if "drum" in repr(model) else 1)

    for expected_runs in 3, 0:
        summary, runs = study(network(), score=score)
        assert (summary["drum:s8:3"]["diverged"], runs) == (1, expected_runs)


def test_the_order_of_operands_is_pointed_out_and_can_be_exchanged():
    with pytest.warns(UserWarning, match="'biased': swapping its operands.*both_orders"):
        study(network(), [biased()])
    summary, runs = study(network(), [biased(), "exact:s8"], both_orders=True, costs="costs.csv")
    assert list(summary) == ["exact", "exact:s8", "biased", "biased swapped"] and runs == 1
    swapped = approxnn.Multiplier(biased().table().T, kind="signed", order="offset")
    assert (
        summary["biased swapped"]["mean"]
        == by_hand(network(), swapped)
        != summary["biased"]["mean"]
    )
    assert summary["biased swapped"]["power_mw"] == 3


@pytest.mark.skipif(
    not all(map(shutil.which, ["iverilog", "cc", "gnuplot"])),
    reason="needs iverilog, cc and gnuplot",
)
def test_a_folder_of_sources_goes_in_as_it_is(monkeypatch):
    monkeypatch.setenv("PATH", PATH)
    ports = "(input [3:0] A, input [3:0] B, output [7:0] O);"
    files = {
        "cells.v": "module both(input a, input b, output y); assign y = a & b; endmodule",
        "low.v": f"// PDK45_PWR = 0.25 mW\nmodule low{ports} wire [7:0] p = A * B;\n"
        "assign O[7:1] = p[7:1]; both cell0(p[0], 1'b0, O[0]); endmodule",
        "low.c": "this file is not needed",
        "bench.v": "module bench; reg [3:0] a, b; wire [7:0] o; low unit(a, b, o); endmodule",
        "wide.c": "// PDK45_PWR = 0.5 mW\n"
        "unsigned wide(unsigned char a, unsigned char b) { return a * b & ~3u; }",
        "README.md": "circuits",
    }
    Path("circuits").mkdir()
    for name, text in files.items():
        Path("circuits", name).write_text(text + "\n")
    with pytest.warns(UserWarning, match="is left out") as caught:
        result = at.study(network(), loss, Path("circuits"), "out", calibration=CALIBRATION)
    assert sorted(str(each.message).split()[0] for each in caught) == ["bench.v", "cells.v"]
    assert [(row["multiplier"], row["power_mw"]) for row in result.summary[3:]] == [
        ("low", 0.25),
        ("wide", 0.5),
    ]
    assert (result.multipliers["low"].table() == np.outer(range(16), range(16)) & ~1).all()
    assert Path("out/figures/energy.svg").exists()


OUTSIDE = network()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": lambda model: loss(OUTSIDE)}, "must call its argument"),
        ({"score": lambda model: model(X)}, "one number"),
        ({"score": lambda model: 100 * accuracy(model), "metric": "accuracy"}, "from 0 to 1"),
        ({"metric": "bleu"}, "lower_is_better"),
        ({"seeds": [1, 2]}, "without finetune"),
        ({"calibration": []}, "no batches"),
        ({"multipliers": []}, "is empty"),
        ({"multipliers": ["mbm7"]}, "did you mean"),
        ({"multipliers": "."}, "holds no circuit"),
        ({"layers": {"*": "exact"}}, "none is left"),
        ({"layers": {"nothing": "exact"}}, "matches no product"),
        ({"energy": "watts"}, "energy: found"),
        ({"finetune": lambda model: list(two_epochs(OUTSIDE))}, "must use their argument"),
        ({"finetune": lambda model: network()}, "another model"),
    ],
)
def test_a_mistake_is_refused_and_stores_no_result(options, message):
    with pytest.raises((approxnn.InputError, TypeError), match=message):
        study(OUTSIDE, **options)
    assert not list(Path("out").glob("runs/*/result.json"))


def test_a_likely_mistake_is_warned_of():
    with pytest.warns(UserWarning, match="calibration: is not given"):
        study(network(), calibration=None, products="layers")
    with pytest.warns(UserWarning, match="changed no weight"):
        study(network(), finetune=lambda model: None)


def test_the_manuals_snippets_run():
    Path("circuits").mkdir()
    np.save("circuits/coarse.npy", np.outer(OPERANDS & ~3, OPERANDS & ~3))
    Path("costs.csv").write_text("name,power_mw\nexact:s8,4\ndrum:s8:4,2\ncoarse,3\n")
    names = {}
    for snippet in snippets("pytorch-studies.md", "python"):
        exec(snippet, names)
    assert [row["multiplier"] for row in names["result"].summary][2:] == ["drum:s8:4", "coarse"]
    assert len(names["found"].choices) == len(rows("runs/search/front.csv")) > 0
