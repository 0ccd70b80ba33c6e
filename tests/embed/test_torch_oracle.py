"""Convolutions give the bits that the manual spells out, whichever short cut computes them.

The expected values come from PyTorch's `unfold`, and from the tables' entries in NumPy.
"""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
from torch.nn.functional import unfold  # noqa: E402

import approxnn  # noqa: E402
import approxnn.torch as at  # noqa: E402

# The input's shape, the filters, and the window.
LAYERS = [
    ((3, 5, 9, 11), 7, {"kernel_size": 3, "padding": 1}),
    ((4, 16, 16, 16), 16, {"kernel_size": 3, "padding": 1}),
    ((2, 3, 37, 41), 4, {"kernel_size": 7, "stride": 2, "padding": 3}),
    ((2, 6, 7, 7), 70, {"kernel_size": 1}),
    ((2, 6, 8, 8), 4, {"kernel_size": 1, "stride": 2}),
    ((3, 6, 9, 8), 9, {"kernel_size": (2, 3), "dilation": 2, "padding": (0, 2), "groups": 3}),
    ((3, 5, 7, 7), 5, {"kernel_size": 3, "padding": 1, "groups": 5}),
    ((2, 3, 30, 37), 3, {"kernel_size": 3, "stride": 2, "padding": 1, "groups": 3}),
    ((1, 2, 40, 70), 2, {"kernel_size": 5, "padding": 2, "groups": 2}),
]


def uneven_table(kind):
    """It is not symmetric, and no product with 0 is 0."""
    operands = np.arange(256) - (128 if kind == "signed" else 0)
    noise = np.random.default_rng(0).integers(1, 200, (256, 256))
    return approxnn.Multiplier(np.outer(operands, operands) + noise, kind=kind)


def quantized(values, low, high, levels):
    """The operands, their step and their zero point."""
    low, high = np.minimum(low, np.float32(0)), np.maximum(high, np.float32(0))
    step = (np.maximum(-low, high) if levels[0] < 0 else high - low) / np.float32(levels[1])
    step = np.maximum(step, np.float32(2**-126))
    zero = np.rint(-low / step) * (levels[0] == 0)
    operands = np.clip(np.rint(values / step) + zero, *levels).astype(np.int64)
    return operands, np.float64(step), np.int64(zero)


def integer_product(x, weight, layer, multiplier, keys):
    has_signs, table = "unsigned" in keys, multiplier.table().astype(np.int64)
    levels = (-127, 127) if multiplier.kind == "signed" else (-255 * has_signs, 255)

    def own_range(values):
        return values.min(1, keepdims=True), values.max(1, keepdims=True)

    x_range = own_range(x) if "inputs" in keys else layer.input_range.numpy()
    everything = layer.weight.detach().numpy().reshape(1, -1)
    a, a_step, y = quantized(x, *x_range, levels)
    b, b_step, z = quantized(
        weight, *own_range(weight if "weights" in keys else everything), levels
    )
    first, second, lowest = a[:, None], b[None], -128 * (multiplier.kind == "signed")
    signs = np.where((first < 0) != (second < 0), -1, 1)
    products = (
        signs * table[abs(first), abs(second)]
        if has_signs
        else table[first - lowest, second - lowest]
    )
    sums = products.sum(2) - z.T * a.sum(1, keepdims=True) - y * b.sum(1) + a.shape[1] * y * z.T
    return np.float32(a_step * b_step.T * sums)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("mbm:7", {}),
        ("mbm:4", {}),
        ("mitchell:8", {}),
        ("drum:s8:4", {}),
        ("signed", {}),
        ("signed", {"inputs": "per_token"}),
        ("unsigned", {"weights": "per_channel"}),
        ("unsigned", {"unsigned": "sign_magnitude"}),
        ("mitchell:u8", {"unsigned": "sign_magnitude"}),
    ],
)
def test_the_forward_pass(name, keys):
    torch.manual_seed(0)
    multiplier = approxnn.Multiplier(name) if ":" in name else uneven_table(name)
    for shape, filters, window in LAYERS:
        layer = at.ApproxConv2d(
            shape[1], filters, **window, multiplier=multiplier, quantization=keys
        ).eval()
        x = torch.randn(shape).clamp(min=-0.5) * (torch.rand(shape) < 0.7)
        at.calibrate(layer, [0.8 * x])
        patches = unfold(x, layer.kernel_size, layer.dilation, layer.padding, layer.stride)
        lines = np.split(patches.transpose(1, 2).flatten(0, 1).numpy(), layer.groups, 1)
        weights = np.split(layer.weight.detach().flatten(1).numpy(), layer.groups)
        sums = [
            approxnn.matmul(a, b.T, multiplier, device="reference")
            if multiplier.kind == "mantissa"
            else integer_product(a, b, layer, multiplier, keys)
            for a, b in zip(lines, weights, strict=True)
        ]
        expected = (torch.from_numpy(np.hstack(sums)) + layer.bias).view(shape[0], -1, filters)
        # Later calls use what the first ones kept of the weight.
        for images in [x] * 4 + [x.to(memory_format=torch.channels_last)]:
            with torch.no_grad():
                found = layer(images).flatten(2).transpose(1, 2)
            assert torch.equal(found, expected), (shape, window)
