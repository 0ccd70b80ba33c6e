"""Channels-last and grouped convolutions give the bits of plain ones."""

import copy

import pytest

torch = pytest.importorskip("torch")

import approxnn.torch as at  # noqa: E402

LAST = torch.channels_last
SIGNED = dict.fromkeys(["forward", "weight_gradient", "input_gradient"], "mitchell:s8")
ARITHMETICS = [
    {"multiplier": "mbm:7"},
    {"multiplier": SIGNED},
    {"multiplier": SIGNED | {"forward": "mitchell:u8"}, "quantization": {"weights": "per_channel"}},
    {"multiplier": SIGNED, "quantization": {"inputs": "per_token"}},
]
WINDOWS = [
    {"kernel_size": 1},
    {"kernel_size": 1, "groups": 2},
    {"kernel_size": 1, "stride": 2},
    {"kernel_size": 3, "padding": 2, "dilation": 2},
    {"kernel_size": 3, "padding": 1, "groups": 6},
    {"kernel_size": (2, 3), "stride": 2, "groups": 3},
]


def passes(layer, x, dy):
    y = layer(x := x.detach().requires_grad_())
    return y, *torch.autograd.grad(y, (x, layer.weight, layer.bias), dy)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_channels_last_stays_so_and_changes_no_bit(arithmetic):
    torch.manual_seed(0)
    for window in WINDOWS:
        layer, x = at.ApproxConv2d(6, 6, **window, **arithmetic).eval(), torch.randn(5, 6, 9, 11)
        at.calibrate(layer, [0.7 * x])  # so that some of x is clipped
        dy, turned = torch.randn_like(layer(x)), copy.deepcopy(layer).to(memory_format=LAST)
        for slope in dy, dy.to(memory_format=LAST):
            found = passes(turned, x.to(memory_format=LAST), slope)
            torch.testing.assert_close(found, passes(layer, x, dy), rtol=0, atol=0)
            assert all(each.is_contiguous(memory_format=LAST) for each in found[:2])
        on_meta = turned.to("meta")(x.to("meta", memory_format=LAST))
        assert on_meta.stride() == found[0].stride()


@pytest.mark.parametrize("multiplier", ["mbm:7", "mitchell:s8", "mitchell:u8"])
def test_a_depthwise_layer_is_its_channels_one_by_one(multiplier):
    torch.manual_seed(0)
    options = {"multiplier": multiplier, "quantization": {"weights": "per_channel"}}
    layer, x = at.ApproxConv2d(3, 3, 3, 2, 1, groups=3, **options).eval(), torch.randn(5, 3, 9, 8)
    at.calibrate(layer, [x])
    for channel, y in enumerate(layer(x).split(1, 1)):
        alone = at.ApproxConv2d(1, 1, 3, 2, 1, **options).eval()
        alone.weight.data, alone.bias.data = layer.weight[[channel]], layer.bias[[channel]]
        alone.input_range = layer.input_range
        assert torch.equal(alone(x[:, [channel]]), y)


@pytest.mark.parametrize("multiplier", ["mitchell:s8", "mitchell:u8"])
@pytest.mark.parametrize("groups", [1, 4])
def test_a_nan_reaches_just_the_windows_that_cover_it(multiplier, groups):
    layer = at.ApproxConv2d(4, 4, 3, padding=1, groups=groups, multiplier=multiplier).eval()
    at.calibrate(layer, [x := torch.randn(2, 4, 6, 6)])
    x[1, 2, 0, 3] = torch.nan
    expected = torch.zeros(x.shape, dtype=torch.bool)
    expected[1, slice(None) if groups == 1 else 2, :2, 2:5] = True
    assert torch.equal(layer(x).isnan(), expected)


def test_a_graph_that_was_saved_without_dilation_and_groups_still_runs():
    layer, x = at.ApproxConv2d(2, 3, 3, 2, 1, multiplier="mbm:7"), torch.randn(1, 2, 5, 5)
    settings = "conv2d", "v1 mbm:7 mbm:7 mbm:7", [2, 2], [1, 1]
    ys = torch.ops.approxnn.product(x, layer.weight, layer.bias, None, None, *settings), layer(x)
    assert torch.equal(*ys)
    assert torch.equal(*(torch.autograd.grad(y.sum(), layer.weight)[0] for y in ys))
