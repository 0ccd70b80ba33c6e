"""A layer keeps its weight encoded between calls, and never computes with an old one."""

import copy
import gc
import threading

import numpy as np
import pytest

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

import approxnn.torch as at  # noqa: E402
from approxnn.torch import _kept_weights  # noqa: E402

PER_TOKEN = {"inputs": "per_token"}


def linear():
    """Its weight is several of the fingerprint's blocks, and a remainder."""
    return nn.Linear(70, 50), torch.randn(2, 70)


def convolution():
    return nn.Conv2d(4, 6, 3, groups=2).to(memory_format=torch.channels_last), torch.randn(4, 5, 5)


def warmed(layer, x):
    with torch.no_grad():
        ys = [layer(x) for _ in range(4)]
    assert all(torch.equal(y, ys[0]) for y in ys)
    return ys[0]


def afresh(layer, x):
    """A copy's weight is in new memory, of which nothing is kept."""
    with torch.no_grad():
        return copy.deepcopy(layer)(x)


def is_kept(weight):
    views = _kept_weights._entries.get(weight.untyped_storage(), {})
    return any(entry.kept is not None for entry in views.values())


def stepping(optimizer, **options):
    def step(layer, x, view):
        layer(x).square().sum().backward()
        optimizer(layer.parameters(), lr=0.1, **options).step()

    return step


def replace_data(layer, x, view):
    layer.weight.data = layer.weight.data.flip(0)


CHANGES = {
    "sgd": stepping(torch.optim.SGD),
    "adam": stepping(torch.optim.Adam, foreach=True),
    "load_state_dict": lambda layer, x, view: layer.load_state_dict(
        {"weight": -layer.weight.detach()}, strict=False
    ),
    "data in place": lambda layer, x, view: layer.weight.data.neg_(),
    "data replaced": replace_data,
    "rows exchanged": lambda layer, x, view: np.copyto(view, view[::-1].copy()),
    "numpy": lambda layer, x, view: np.multiply(view, 2, out=view),
    "to": lambda layer, x, view: layer.to(torch.bfloat16).to(torch.float32),
    "convert": lambda layer, x, view: at.convert(layer, "mitchell:2"),
}


@pytest.mark.parametrize("make", [linear, convolution])
@pytest.mark.parametrize("multiplier", ["mbm:7", "mitchell:u8", "drum:s8:4"])
def test_every_way_to_change_a_weight_is_seen(make, multiplier):
    for name, change in CHANGES.items():
        torch.manual_seed(0)
        layer, x = make()
        view = at.convert(layer, multiplier, quantization=PER_TOKEN).weight.detach().numpy()
        before = warmed(layer, x)
        assert is_kept(layer.weight)
        change(layer, x, view)
        after = warmed(layer, x)
        assert torch.equal(after, afresh(layer, x)), name
        assert not torch.equal(after, before), name


def test_a_change_to_any_one_element_is_seen():
    layer = at.ApproxLinear(70, 50, False, multiplier="exact:s8", quantization=PER_TOKEN)
    values, x = layer.weight.detach().numpy().reshape(-1), torch.ones(1, 70)
    values[:] = 0
    warmed(layer, x)
    with torch.no_grad():
        for index in [*range(0, 3500, 29), 511, 512, 1535, 1536, 3071, 3072, 3499]:
            values[index] = 1
            assert layer(x).nonzero().tolist() == [[0, index // 70]]
            values[index] = 0
            assert not layer(x).any()


def test_views_of_one_weight_and_other_threads_get_their_own_results():
    weight, x = torch.randn(8, 8), torch.randn(3, 8)
    views = [weight, weight.T, weight[:, :4], weight.T[:, 4:], weight.T[:, :4]]
    expected, matches = [at.matmul(x, each.clone(), "mitchell:s8") for each in views], []

    def compare():
        for view, y in zip(views, expected, strict=True):
            matches.extend([torch.equal(at.matmul(x, view, "mitchell:s8"), y) for _ in range(4)])

    threads = [threading.Thread(target=compare) for _ in range(3)]
    for method in threading.Thread.start, threading.Thread.join:
        list(map(method, threads))
    assert matches == [True] * 60


def test_what_is_kept_is_bounded_and_goes_with_the_weight(monkeypatch):
    gc.collect()
    others = len(_kept_weights._sizes)
    layer, x = linear()
    warmed(at.convert(layer, "mbm:7"), torch.randn(300, 70))
    assert not is_kept(layer.weight)
    warmed(layer, x)
    assert len(_kept_weights._sizes) == others + 1
    del layer
    gc.collect()
    assert len(_kept_weights._sizes) == others

    layer, x = linear()
    warmed(at.convert(layer, "mbm:7"), x)
    assert is_kept(layer.weight) and not is_kept(at.restore(layer).weight)
    monkeypatch.setattr(_kept_weights, "MOST_BYTES", layer.weight.nbytes - 1)
    warmed(at.convert(layer, "mbm:7"), x)
    assert not is_kept(layer.weight)
