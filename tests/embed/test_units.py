"""Multiply-accumulate units in Python and PyTorch, and their formats against ml_dtypes."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import approxnn
import approxnn.torch

F = np.float32
STOCHASTIC = {"operands": "e4m3", "scaling": "tensor", "rounding": "stochastic"}
FORMATS = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e3m4": ml_dtypes.float8_e3m4,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "bf16": ml_dtypes.bfloat16,
    "fp16": np.float16,
}


def rounded(values, name, **keys):
    unit = {"operands": [name, "fp32"], **keys}
    return approxnn.matmul(np.asarray(values, F)[:, None], [[1.0]], unit)[:, 0]


@pytest.mark.parametrize("name", FORMATS)
def test_every_code_and_midpoint_rounds_as_in_ml_dtypes(name):
    dtype = np.dtype(FORMATS[name])
    codes = np.arange(2 ** (ml_dtypes.finfo(dtype).bits - 1), dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        sizes = codes.view(dtype).astype(F)
    sizes = sizes[np.isfinite(sizes) & (sizes >= 2.0**-126)]  # float32's subnormals count as zero
    sizes = sizes if name == "bf16" else np.insert(sizes, 0, 0)
    middles = sizes[:-1] + np.diff(sizes) / 2
    near = [middles, np.nextafter(middles, F(0)), np.nextafter(middles, F(np.inf))]
    for sign in (1, -1):
        values = sign * np.concatenate([sizes, *near])
        assert np.array_equal(rounded(values, name), values.astype(dtype).astype(F))
        cut = sign * np.concatenate([sizes, *[sizes[:-1]] * 3])
        assert np.array_equal(rounded(values, name, rounding="toward_zero"), cut)
    huge = np.finfo(F).max
    assert rounded([huge], name) == (sizes[-1] if dtype.itemsize == 1 else np.inf)


def test_a_unit_is_a_dict_and_survives_pickling_and_saving():
    table = approxnn.Multiplier(lambda a, b: a | b, kind="mantissa", bits=3)
    unit = approxnn.Multiplier({"operands": ("e4m3", "e5m2"), "multiplier": table, "name": "mine"})
    assert (unit.kind, unit.circuit, unit.bits, unit.name) == ("unit", table, (3, 3), "mine")
    again = pickle.loads(pickle.dumps(unit))
    assert (again, again.name) == (unit, "mine")
    unit.save("unit.yaml")
    assert approxnn.Multiplier("unit.yaml") == unit != table
    with pytest.raises(approxnn.InputError, match=r"only a \.yaml file"):
        unit.save("unit.lut")
    with pytest.raises(approxnn.InputError, match="did you mean 'scaling'"):
        approxnn.Multiplier({"scalling": "tensor"})


def test_matmul_takes_a_start_and_a_seed():
    ones = np.ones((1, 8))
    assert approxnn.matmul(ones, ones.T, {"accumulator": "fp16"}, start=[[2046]]) == 2048
    narrow = {"multiplier": "exact:s8", "accumulator": {"bits": 4}}
    assert approxnn.matmul(ones.astype(int), ones.T.astype(int), narrow, start=[[-3]]) == 5
    a = np.random.default_rng(1).normal(size=(9, 9))
    one, again, other = (approxnn.matmul(a, a, STOCHASTIC, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(one, again) and not np.array_equal(one, other)


def test_jobs_take_units():
    model = {
        "data": {"name": "spirals", "validation": 0.2},
        "layers": [{"type": "approx_dense", "units": 3}],
        "loss": "softmax_cross_entropy",
        "training": {"epochs": 1},
    }
    keys = {"operands": "e2m1", "multiplier": "lmul:3"}
    run = approxnn.train(model, multiplier=keys)
    found = approxnn.study({"model": model, "multipliers": [approxnn.Multiplier(keys)]}, "out")
    assert found.results[-1]["train_loss"] == pytest.approx(run.history[-1].train_loss)


@pytest.mark.parametrize("unit", ["exact:e4m3", "exact:mxfp4", "h100:e5m2"])
def test_a_layer_sends_all_three_passes_through_its_unit(unit):
    torch.manual_seed(1)
    layer = approxnn.torch.convert(nn.Sequential(nn.Linear(40, 36, bias=False)), unit)
    weight = layer[0].weight
    layer(torch.randn(5, 40) * 100)  # an earlier batch's range must not count
    x, dy = torch.randn(33, 40, requires_grad=True), torch.randn(33, 36)
    y = layer(x)
    y.backward(dy)
    for found, (a, b) in [
        (y, (x, weight.T)),
        (weight.grad.T, (x.T, dy)),
        (x.grad.T, (weight.T, dy.T)),
    ]:
        assert np.array_equal(found.detach(), approxnn.matmul(a.detach(), b.detach(), unit))


def test_calibration_makes_tensor_scaling_independent_of_the_batch():
    torch.manual_seed(1)
    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    model = approxnn.torch.convert(block, "exact:e2m3", products="all").eval()
    x = torch.randn(2, 5, 8) * torch.tensor([0.01, 30]).view(2, 1, 1)
    with torch.no_grad():
        with pytest.warns(UserWarning, match="call calibrate"):
            assert not torch.equal(model(x)[0], model(x[:1])[0])
        approxnn.torch.calibrate(model, [x])
        assert torch.allclose(model(x)[0], model(x[:1])[0], atol=1e-6)


def test_stochastic_rounding_follows_pytorchs_generator():
    torch.manual_seed(1)
    model = approxnn.torch.convert(nn.Sequential(nn.Linear(9, 9), nn.Linear(9, 9)), STOCHASTIC)
    x = torch.randn(4, 9, requires_grad=True)

    def gradient(seed, run=lambda model, x: model(x)):
        torch.manual_seed(seed)
        return torch.autograd.grad(run(copy.deepcopy(model), x).square().sum(), x)[0]

    assert torch.equal(gradient(1), gradient(1)) and not torch.equal(gradient(1), gradient(2))
    assert torch.equal(
        gradient(1, lambda *both: checkpoint(*both, use_reentrant=False)), gradient(1)
    )

    weight = torch.randn(9, 9)
    results = [approxnn.torch.matmul(torch.eye(9), weight, STOCHASTIC) for _ in range(4)]
    assert len({each.numpy().tobytes() for each in results}) == 4


def test_a_pytorch_study_and_inspection_take_units():
    torch.manual_seed(1)
    model, x = nn.Sequential(nn.Linear(64, 4)), torch.randn(8, 64)
    unit = {"operands": "e4m3", "scaling": "tensor", "accumulator": "e8m3"}

    def score(each):
        return each(x).square().mean()

    found = approxnn.torch.study(model, score, [unit], "out", calibration=[x], progress=False)
    assert found.summary[-1]["exact_circuit"] == "exact:e4m3"
    row = approxnn.torch.inspect(model, score, unit, calibration=[x], progress=False).passes[0]
    assert row["multiplier_error_percent"] == 0 < row["format_error_percent"]
    assert row["lost_products"] > 0 and row["products"] == 8 * 64 * 4


class Attention(nn.Module):
    def forward(self, x):
        return nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True)


def test_later_tokens_leave_no_trace_in_the_block_scales_of_attention():
    model = approxnn.torch.convert(Attention(), "exact:mxfp4", products="all").eval()
    x = torch.randn(1, 2, 40, 8, generator=torch.Generator().manual_seed(1))
    for kept in 5, 35:
        louder = torch.cat([x[:, :, :kept], 9 * x[:, :, kept:]], 2)
        assert torch.equal(model(louder)[:, :, :kept], model(x[:, :, :kept]))


def test_quantization_beside_a_float_unit_is_warned_of():
    with pytest.warns(UserWarning, match="is for integer tables"):
        approxnn.torch.convert(nn.Linear(2, 2), "exact:e2m1", quantization={"inputs": "per_token"})


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "settings", [{"padding": 1}, {"stride": 2}, {"groups": 6, "padding": 3}, {"dilation": (1, 2)}]
)
def test_exact_gradients_of_a_convolution_are_pytorchs(layout, settings):
    torch.manual_seed(1)
    plain = nn.Conv2d(6, 18, (3, 4), **settings)
    passes = {"forward": "exact:fp32", "weight_gradient": "exact", "input_gradient": "exact"}
    converted = approxnn.torch.convert(copy.deepcopy(plain), passes)
    x = torch.randn(5, 6, 10, 11).to(memory_format=layout).requires_grad_()
    dy = torch.randn_like(plain(x))
    found, expected = (torch.autograd.grad(m(x), [x, m.weight], dy) for m in (converted, plain))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
