"""inspect on a PyTorch model."""

import numpy as np
import pytest
from study_support import (
    CALIBRATION,
    Attention,
    X,
    loss,
    network,
)
from study_support import quick as quick

import approxnn

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

import approxnn.torch as at  # noqa: E402


def grouped():
    model = network()
    model[0] = nn.Sequential(nn.Conv2d(2, 4, 3, 1, 2, dilation=2, groups=2), nn.Conv2d(4, 3, 1))
    return model


@pytest.mark.parametrize(
    ("make", "products", "last"),
    [(network, "layers", "4"), (grouped, "all", "4"), (Attention, "all", "head")],
)
def test_inspect_measures_each_product_on_the_operands_that_it_meets(make, products, last):
    found = at.inspect(make(), loss, "drum:s8:3", "out", calibration=CALIBRATION, products=products)
    model = at.convert(make().eval(), "drum:s8:3", products=products)
    at.calibrate(model, CALIBRATION)
    assert found.score == loss(model).item() and found.exact_score == pytest.approx(
        loss(make().eval()).item()
    )
    assert at.inspect(model, loss).passes == found.passes
    for product in at.coverage(model, X):
        pairs = np.load(f"out/pairs/layer{product.name.replace(':', '.')}-forward.npy")
        assert pairs.sum() == product.multiplications

    layer, met = model.get_submodule(last), []
    layer.register_forward_hook(lambda _, inputs, y: met.extend([inputs[0], y]))
    model(X)
    exact = nn.functional.linear(met[0], layer.weight, layer.bias)
    error = ((met[1] - exact).norm() / exact.norm()).item()
    assert found.passes[-1]["error_percent"] == pytest.approx(100 * error, 1e-4)
    at.convert(model, "exact", products=products, layers={last: "drum:s8:3"})
    assert found.layers[-1]["test_score_alone"] == loss(model).item()
    with pytest.raises(approxnn.InputError, match="every product is exact"):
        at.inspect(
            make(),
            loss,
            None if products == "layers" else "exact",
            products=None if products == "layers" else products,
        )
