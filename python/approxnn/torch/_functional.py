"""PyTorch's functions, with all their shapes and options, as calls of one product."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from approxnn._errors import InputError
from approxnn.torch._arithmetic import Arithmetic, Multipliers, Pair, Window
from approxnn.torch._kept_weights import MOST_USES
from approxnn.torch._library import are_plain, eager, is_compiling, is_tracing, is_transforming
from approxnn.torch._ops import product
from approxnn.torch._quantization import Quantization
from approxnn.torch._site import Site
from approxnn.torch._tensors import as_type, check, result_type

# A product's scratch memory is a few times the size of its operands. So for inference,
# one with more elements than this in either is taken in parts, with the same bits.
PART = 1 << 21


def may_cut(*tensors: Tensor | None) -> bool:
    if is_compiling() or is_tracing() or is_transforming():
        return False
    return not any(
        t is not None
        and (type(t) not in (Tensor, nn.Parameter) or (t.requires_grad and torch.is_grad_enabled()))
        for t in tensors
    )


def parts(count: int, elements_each: int) -> list[slice]:
    step = max(1, PART // max(1, elements_each))
    return [slice(start, start + step) for start in range(0, max(count, 1), step)]


def _shared(arithmetic: Arithmetic, given: Tensor | None, whole: Tensor) -> Tensor | None:
    """The range that the parts of an operand have in common."""
    is_scaled = arithmetic.is_quantized or arithmetic.needs_range
    if given is not None or not is_scaled or not (is_tracing() or whole.numel()):
        return given
    return as_type(torch.stack((whole.detach().amin(), whole.detach().amax())))


def _is_cut(arithmetic: Arithmetic, x: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
    if not may_cut(x, weight, bias):
        return False
    if weight.dtype is not torch.float32:
        return max(x.numel(), weight.numel(), len(x) * len(weight)) > PART
    # An exact product's bits depend on its shape, and it needs no scratch memory in float32.
    if not arithmetic.is_quantized and arithmetic.key.startswith("v1 exact "):
        return False
    is_kept = x.is_cpu and x.shape[0] <= MOST_USES
    return max(x.numel(), 0 if is_kept else weight.numel()) > PART


def _check_operands(x: Tensor, weight: Tensor, bias: Tensor | None, rank: int) -> None:
    check("input", x)
    check("weight", weight, x)
    if weight.dim() != rank:
        raise InputError(f"weight: is {list(weight.shape)}, but needs {rank} dimensions")
    if bias is not None:
        check("bias", bias, x)
        if not is_tracing() and bias.shape != weight.shape[:1]:
            raise InputError(f"bias: is {list(bias.shape)}, and weight {list(weight.shape)}")


def linear(site: Site, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if isinstance(input, Tensor) and input.is_nested and input.layout == torch.strided:
        # To evaluate, a TransformerEncoder packs its sequences like this, without their padding.
        rows = input.unbind()
        y = linear(site, torch.cat(rows), weight, bias)
        return torch.nested.as_nested_tensor(list(torch.split(y, [len(each) for each in rows])))
    _check_operands(input, weight, bias, 2)
    units, width = weight.shape
    shape = input.shape
    if not is_tracing() and (not shape or shape[-1] != width):
        raise InputError(f"input: is {list(shape)}, but the layer takes [..., {width}]")
    x = as_type(input if len(shape) == 2 else input.reshape(math.prod(shape[:-1]), width))
    bias, dtype = None if bias is None else as_type(bias), result_type(input)
    arithmetic, ranges = site.prepare(x)
    if _is_cut(arithmetic, x, weight, bias):
        if arithmetic.needs_range:
            ranges = _shared(arithmetic, ranges[0], x), None
        ranges = ranges[0], _shared(arithmetic, None, weight)
        y = x.new_empty((len(x), units), dtype=dtype)
        for across in parts(units, width):
            some, offsets = as_type(weight[across]), None if bias is None else bias[across]
            for down in parts(len(x), max(some.shape)):
                y[down, across] = product(
                    "linear", arithmetic, x[down], some, offsets, ranges, site=site
                )
    else:
        y = product("linear", arithmetic, x, as_type(weight), bias, ranges, site=site)
        y = as_type(y, dtype)
    return y if len(shape) == 2 else y.view(*shape[:-1], units)


def conv2d(
    site: Site,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    stride: Pair,
    sides: list[int],  # the padding on the left, right, top and bottom
    padding_mode: str,
    dilation: Pair,
    groups: int,
    is_weight: bool = True,
) -> Tensor:
    _check_operands(input, weight, bias, 4)
    channels = weight.shape[1] * groups
    if not is_tracing() and (input.dim() not in (3, 4) or input.shape[-3] != channels):
        raise InputError(
            f"input: is {list(input.shape)}, but the layer takes [batch, {channels}, height, width]"
        )
    x = as_type(input if input.dim() == 4 else input.unsqueeze(0))
    left, right, top, bottom = sides
    height, width = (
        (x.shape[2 + axis] + pad - dilation[axis] * (weight.shape[2 + axis] - 1) - 1)
        // stride[axis]
        + 1
        for axis, pad in enumerate((top + bottom, left + right))
    )
    if not is_tracing() and (height < 1 or width < 1):
        raise InputError(f"input: is {list(input.shape)}, which is smaller than the kernel")
    weight, bias = as_type(weight), None if bias is None else as_type(bias)
    arithmetic, ranges = site.prepare(x, None if is_weight else weight)
    if padding_mode != "zeros" or (bottom, right) != (top, left):
        x = nn.functional.pad(x, sides, "constant" if padding_mode == "zeros" else padding_mode)
        top = left = 0
    window = Window(stride, (top, left), dilation, groups)
    y = product("conv2d", arithmetic, x, weight, bias, ranges, window, site=site)
    y = as_type(y, result_type(input))
    return y if input.dim() == 4 else y.squeeze(0)


@eager  # a multiplier may be a file, which is read at every call
def matmul(
    a: Tensor, b: Tensor, multiplier: Multipliers, *, quantization: Quantization | None = None
) -> Tensor:
    """`torch.matmul` through `multiplier`, with `a` as the input and `b` as the weight."""
    arithmetic = Arithmetic.of(multiplier, quantization)
    return broadcast(a, b, lambda first, second: product("matmul", arithmetic, first, second))


def broadcast(a: Tensor, b: Tensor, multiply: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """`torch.matmul`, by a function of two float32 matrices or of two equal batches of them."""
    check("a", a)
    check("b", b, a)
    dtype, a, b = result_type(a), as_type(a), as_type(b)

    def mismatch(reason: str) -> InputError:
        return InputError(f"a is {list(a.shape)} and b is {list(b.shape)}; {reason}")

    if not is_tracing() and (
        a.dim() == 0 or b.dim() == 0 or a.shape[-1] != b.shape[-2 if b.dim() > 1 else 0]
    ):
        raise mismatch("a's columns must be as many as b's rows")
    if b.dim() <= 2:
        rows, weight = math.prod(a.shape[:-1]), b if b.dim() == 2 else b.unsqueeze(1)
        y = multiply(a.reshape(rows, a.shape[-1]), weight)
        return as_type(y, dtype).view(a.shape[:-1] + b.shape[1:])

    first = a if a.dim() > 1 else a.unsqueeze(0)
    if are_plain(a, b) and (batch := b.shape[:-2]) == first.shape[:-2]:
        first, second = first.flatten(0, -3), b.flatten(0, -3)
    else:
        try:
            # Through tensors, so that a trace keeps the sizes open.
            batch = (first.detach()[..., :0, :0] + b.detach()[..., :0, :0]).shape[:-2]
        except RuntimeError:
            raise mismatch("their leading dimensions don't broadcast") from None
        first, second = (
            t.expand(batch + t.shape[-2:]).reshape(math.prod(batch), *t.shape[-2:])
            for t in (first, b)
        )
    y = multiply(first, second)
    return as_type(y, dtype).view(batch + a.shape[-2:-1] + b.shape[-1:])
