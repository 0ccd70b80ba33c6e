"""The models, data and scores that the tests of study, search and inspect share."""

import copy
import csv
import warnings
from pathlib import Path

import numpy as np
import pytest

import approxnn

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

import approxnn.torch as at  # noqa: E402

DATA = torch.Generator().manual_seed(0)
X, CALIBRATION = (
    torch.randn(48, 2, 4, 4, generator=DATA),
    torch.randn(2, 8, 2, 4, 4, generator=DATA).unbind(),
)
Y = (X.sum((1, 2, 3)) > 0).long()
PRODUCTS = {"0:0": 16 * 3 * 18, "4:0": 48 * 2}
OPERANDS = np.arange(-128, 128)


@pytest.fixture(autouse=True)
def quick(monkeypatch, own_folder):
    """Drawing takes longer than these runs do."""
    monkeypatch.setenv("PATH", "/nonexistent")
    Path("costs.csv").write_text("name,power_mw\nexact:s8,4\ndrum:s8:3,1\ndrum:s8:4,2\nbiased,3\n")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        warnings.filterwarnings("ignore", "The figures are not drawn|TypedStorage is deprecated")
        yield


def network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(2, 3, 3, padding=1), nn.BatchNorm2d(3), nn.ReLU(), nn.Flatten(), nn.Linear(48, 2)
    )


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.attn, self.head = nn.MultiheadAttention(16, 2, batch_first=True), nn.Linear(16, 2)

    def forward(self, x):
        x = x.flatten(2)
        return self.head(self.attn(x, x, x, need_weights=False)[0].mean(1))


def loss(model):
    return nn.functional.cross_entropy(model(X), Y)


def accuracy(model):
    return (model(X).argmax(1) == Y).float().mean()


def by_hand(model, multiplier, score=loss, batch_norm=False, **options):
    model = at.convert(copy.deepcopy(model), multiplier, **options).eval()
    at.calibrate(model, CALIBRATION, batch_norm=batch_norm)
    with torch.no_grad():
        return score(model).item()


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def biased():
    """f(0, b) is 1000 for b != 0, and every other product is exact."""
    table = np.outer(OPERANDS, OPERANDS)
    table[128, OPERANDS != 0] = 1000
    return approxnn.Multiplier(table, kind="signed", order="offset", name="biased")
