"""The operator `approxnn::product`, which every approximate product is, and its gradients."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils import flop_counter

from approxnn._errors import InputError
from approxnn.torch import _observer
from approxnn.torch._arithmetic import Arithmetic, Window, native_op, tables_of
from approxnn.torch._kept_weights import kept_weight
from approxnn.torch._library import (
    LIBRARY,
    are_plain,
    define,
    is_compiling,
    is_tracing,
    is_transforming,
)
from approxnn.torch._tensors import call, memory

# Saved graphs hold these, so a later argument needs a default.
_ARGUMENTS = (
    "Tensor x, Tensor weight, Tensor? bias, Tensor? x_range, Tensor? weight_range, "
    "str kind, str arithmetic, int[] stride, int[] padding, "
    "int[] dilation=[1, 1], int groups=1, Tensor? seed=None"
)
_TENSORS = 5
_NO_WINDOW = Window()
_NO_SECOND_DERIVATIVES = "create_graph: approximate products have no second derivatives"


def _window(
    stride: Any, padding: Any, dilation: Any = (1, 1), groups: int = 1, seed: object = None
) -> Window:
    """The dispatcher gives lists, and leaves out the last arguments if they have their defaults."""
    return Window(tuple(stride), tuple(padding), tuple(dilation), groups)


def _seed(settings: Sequence[Any]) -> int:
    """For stochastic rounding. It follows the window, and comes as a tensor for compiled graphs."""
    return int(settings[-1]) if isinstance(settings[-1], Tensor) else 0


def _empty_images(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Channels-last if x is."""
    if x.is_contiguous() or not x.is_contiguous(memory_format=torch.channels_last):
        return x.new_empty(shape)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)


def _empty_result(x: Tensor, weight: Tensor, *others: Any) -> Tensor:
    kind = others[3]
    if kind == "linear":
        return x.new_empty((x.shape[0], weight.shape[0]))
    if kind == "matmul":
        return x.new_empty((*x.shape[:-1], weight.shape[-1]))
    stride, padding, dilation, _ = _window(*others[5:])
    height, width = (
        (x.shape[2 + i] + 2 * padding[i] - dilation[i] * (weight.shape[2 + i] - 1) - 1) // stride[i]
        + 1
        for i in (0, 1)
    )
    return _empty_images(x, (x.shape[0], weight.shape[0], height, width))


def _multiply(*arguments: Any) -> Tensor:
    tensors, (kind, key, *window) = arguments[:_TENSORS], arguments[_TENSORS:]
    y, op = _empty_result(*arguments), native_op(kind, key, _window(*window))
    *inputs, result = memory((*tensors, y), y)
    uses = y.shape[-2] if kind != "conv2d" else y.numel() // max(y.shape[1], 1)
    seed = _seed(window)
    call(
        op.forward, y, [*inputs, seed], result, None if seed else kept_weight(op, tensors[1], uses)
    )
    return y


def _empty_gradients(dy: Tensor, needed: Sequence[bool], *arguments: Any) -> tuple[Tensor, ...]:
    """Of x, the weight and the bias. One that is not needed has no elements."""
    x, weight = arguments[:2]
    return (
        _empty_images(x, x.shape) if needed[0] else x.new_empty(0),
        x.new_empty(weight.shape if needed[1] else 0),
        x.new_empty(weight.shape[0] if needed[2] else 0),
    )


def _differentiate(dy: Tensor, needed: Sequence[bool], *arguments: Any) -> tuple[Tensor, ...]:
    tensors, (kind, key, *window) = arguments[:_TENSORS], arguments[_TENSORS:]
    gradients = _empty_gradients(dy, needed, *arguments)
    *inputs, slope = memory((*tensors, dy), dy)
    op = native_op(kind, key, _window(*window))
    call(op.backward, dy, [*inputs, _seed(window)], slope, memory(_only(needed, gradients), dy))
    return gradients


def _only(needed: Sequence[bool], gradients: Sequence[Tensor]) -> list[Tensor | None]:
    return [each if is_needed else None for each, is_needed in zip(gradients, needed, strict=True)]


_product = define(f"product({_ARGUMENTS}) -> Tensor", _multiply, _empty_result)
_product_backward = define(
    f"product_backward(Tensor dy, bool[] needed, {_ARGUMENTS}) -> (Tensor, Tensor, Tensor)",
    _differentiate,
    _empty_gradients,
)


def _flops(x: Any, weight: Any, *others: Any, out_shape: Any) -> Any:
    """From the operands' shapes, and counted as PyTorch counts its own products."""
    terms = math.prod(weight[1:]) if others[3] == "conv2d" else x[-1]
    return 2 * terms * math.prod(out_shape)


def _backward_flops(dy: Any, needed: Sequence[bool], *arguments: Any, out_shape: Any) -> Any:
    return sum(needed[:2]) * _flops(*arguments, out_shape=dy)


if hasattr(flop_counter, "register_flop_formula"):
    flop_counter.register_flop_formula(_product.overloadpacket)(_flops)
    flop_counter.register_flop_formula(_product_backward.overloadpacket)(_backward_flops)


def _save(ctx: Any, arguments: Sequence[Any]) -> None:
    x, weight, _, x_range, weight_range = arguments[:_TENSORS]
    ctx.save_for_backward(x, weight, None, x_range, weight_range)
    ctx.settings = arguments[_TENSORS:]
    # The caller may drop the tables before the backward pass.
    ctx.tables = tables_of(ctx.settings[1])


def _backward(ctx: Any, dy: Tensor, operator: Any) -> tuple[Tensor | None, ...]:
    needed = ctx.needs_input_grad[:3]
    gradients = operator(dy, needed, *ctx.saved_tensors, *ctx.settings)
    return *_only(needed, gradients), *(None for _ in ctx.needs_input_grad[3:])


def _without_autograd(*arguments: Any) -> Any:
    if are_plain(*arguments[:_TENSORS]):
        return _multiply(*arguments)
    with torch._C._AutoDispatchBelowAutograd():
        return _product(*arguments)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        _save(ctx, arguments)
        return _without_autograd(*arguments)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError(_NO_SECOND_DERIVATIVES)
        return _backward(ctx, dy, _product_backward)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise InputError("approximate products have no forward-mode derivatives")


LIBRARY.impl("product", _Product.apply, "Autograd")


class _TransformedProduct(torch.autograd.Function):
    """The same in the slower form that torch.func needs, and which it can't find in an operator."""

    generate_vmap_rule = True
    jvp = _Product.jvp

    @staticmethod
    def forward(*arguments: Any) -> Any:
        *tensors, settings = arguments
        return _product(*tensors, *settings.values)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        _save(ctx, (*inputs[:-1], *inputs[-1].values))

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        def operator(dy: Tensor, needed: Sequence[bool], *arguments: Any) -> Any:
            settings = _Opaque(needed, *arguments[_TENSORS:])
            return _TransformedGradients.apply(dy, *arguments[:_TENSORS], settings)  # type: ignore[no-untyped-call]

        return _backward(ctx, dy, operator)


class _TransformedGradients(torch.autograd.Function):
    """torch.func always records the backward pass, so the refusal waits until that is used."""

    generate_vmap_rule = True
    jvp = _Product.jvp

    @staticmethod
    def forward(*arguments: Any) -> Any:
        dy, *tensors, settings = arguments
        return _product_backward(dy, settings.values[0], *tensors, *settings.values[1:])

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *slopes: Any) -> Any:
        raise InputError(_NO_SECOND_DERIVATIVES)


class _Opaque:
    """Arguments that torch.func must not take apart, as it would a tuple."""

    def __init__(self, *values: Any) -> None:
        self.values = values


def product(
    kind: str,
    arithmetic: Arithmetic,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    ranges: tuple[Tensor | None, Tensor | None] = (None, None),
    window: Window = _NO_WINDOW,
    *,
    site: Any = None,
) -> Tensor:
    """An integer table spreads its operands over the values in `ranges`, or else over their own.

    `site` tells an observer which of a model's products this is.
    """
    seed = [torch.randint(1, 2**62, (), device="cpu")] if arithmetic.is_stochastic else []
    tensors, settings = (x, weight, bias, *ranges), (kind, arithmetic.key, *window, *seed)
    y: Tensor
    if is_transforming():
        y = _TransformedProduct.apply(*tensors, _Opaque(*settings))  # type: ignore[no-untyped-call]
    elif is_compiling() or is_tracing():
        y = _product(*tensors, *settings)
    # The rest do what the operator would, and save its first pass through the dispatcher.
    elif torch.is_grad_enabled() or forward_ad._current_level >= 0:
        y = _Product.apply(*tensors, *settings)  # type: ignore[no-untyped-call]
    else:
        y = _without_autograd(*tensors, *settings)
    if not is_compiling() and _observer.is_observing():
        _observer.report(_observer.Call(site, kind, arithmetic, x, weight, bias, ranges, window, y))
    return y
