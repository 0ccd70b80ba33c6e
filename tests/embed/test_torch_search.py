"""search on a PyTorch model."""

import json
from pathlib import Path

import pytest
from study_support import (
    CALIBRATION,
    PRODUCTS,
    Attention,
    X,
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

import approxnn.torch as at  # noqa: E402


def test_a_search_finds_the_front_of_all_assignments_and_keeps_its_scores():
    model, names, lines = network(), ["drum:s8:3", "drum:s8:4", "exact:s8"], []
    options = {
        "calibration": CALIBRATION,
        "costs": "costs.csv",
        "metric": "loss",
        "progress": lines.append,
    }
    found = at.search(model, loss, names, "out", test=accuracy, **options)
    points = []
    for row in rows("out/scored.csv"):
        layers = {name: row[f"layer_{name}"] for name in PRODUCTS}
        assert float(row["validation_loss"]) == by_hand(model, "exact", layers=layers)
        energy = sum(count * 2 ** names.index(layers[name]) for name, count in PRODUCTS.items())
        assert float(row["energy"]) == energy
        points.append((energy, float(row["validation_loss"])))
    front = [p for p in sorted(points) if not any(q[0] < p[0] and q[1] <= p[1] for q in points)]
    assert len(points) == 9 and [(r["energy"], r["validation_loss"]) for r in found.front] == front
    for row, choice in zip(found.front, found.choices, strict=True):
        assert row["test_loss"] == by_hand(model, "exact", accuracy, layers=choice)
        stored = json.loads(Path("out", row["model"]).read_text())["layers"]
        assert stored == {name: multiplier.name for name, multiplier in choice.items()}
    lines.clear()
    again = at.search(model, loss, names, "out", budget=5, **options)
    assert not lines and len(rows("out/scored.csv")) == 5 and "give a test function" in str(again)


def test_a_search_takes_attention_and_leaves_out_what_layers_fixes():
    options = {
        "products": "all",
        "layers": {"head": "exact"},
        "calibration": CALIBRATION,
        "costs": "costs.csv",
    }
    found = at.search(Attention(), loss, [biased()], "out", both_orders=True, budget=4, **options)
    for row, choice in zip(found.front, found.choices, strict=True):
        assert "layer_attn:2" in row and "layer_head:0" not in row
        assert row["validation_score"] == by_hand(
            Attention(), "exact", products="all", layers=choice
        )
    table = json.loads(Path("out/choice-1.json").read_text())["layers"]["attn:0"]
    assert approxnn.Multiplier(Path("out", table)) == found.choices[0]["attn:0"]
    with pytest.warns(UserWarning) as caught:
        at.search(
            Attention(),
            loss,
            ["exact:s8"],
            "out",
            calibration=[X],
            costs="costs.csv",
            products="layers",
        )
    assert any("not searched: attn:0, attn:1" in str(each.message) for each in caught)
