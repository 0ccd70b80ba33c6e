"""PyTorch's operations that take products, by name, and which of them a circuit can take."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from approxnn._errors import InputError
from approxnn.torch import _attention, _convolutions, _matrices, _recurrent
from approxnn.torch._roles import tensors_in
from approxnn.torch._tensors import check

HANDLERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["matmul", "linalg_matmul", "dot", "vdot"], _matrices.matmul),
    **dict.fromkeys(["mm", "bmm"], _matrices.mm),
    "grouped_mm": _matrices.grouped_mm,
    "linalg_multi_dot": _matrices.multi_dot,
    **{
        handler.__name__: handler
        for handler in (
            *(_matrices.rmatmul, _matrices.mv, _matrices.inner, _matrices.linear),
            *(_matrices.addmm, _matrices.baddbmm, _matrices.addbmm, _matrices.addmv),
            *(_matrices.einsum, _matrices.tensordot, _convolutions.conv1d, _convolutions.conv2d),
            *(_convolutions.conv_transpose1d, _convolutions.conv_transpose2d),
            *(_attention.scaled_dot_product_attention, _attention.multi_head_attention_forward),
        )
    },
    **{name: functools.partial(_recurrent.layers, s) for name, s in _recurrent.STEPS.items()},
    **{f"{n}_cell": functools.partial(_recurrent.cell, s) for n, s in _recurrent.STEPS.items()},
}

# Without underscores at either end.
PRODUCTS = frozenset(HANDLERS) | frozenset(
    """
    outer ger kron addr chain_matmul linalg_vecdot matrix_power linalg_matrix_power matrix_exp
    linalg_matrix_exp sparse_mm sparse_addmm smm hspmm sspaddmm scaled_mm int_mm
    scaled_grouped_mm weight_int8pack_mm weight_int4pack_mm bilinear trilinear conv3d conv_tbc
    conv_transpose3d convolution cosine_similarity cdist cov corrcoef linear_cross_entropy
    native_multi_head_attention transformer_encoder_layer_fwd flex_attention mkldnn_rnn_layer
    scaled_dot_product_attention_math scaled_dot_product_flash_attention
    scaled_dot_product_flash_attention_for_cpu scaled_dot_product_efficient_attention affine_grid
    """.split()  # noqa: SIM905
)


@functools.cache
def _parameters(handler: Callable[..., Any], count: int, *keywords: str) -> list[str] | None:
    """The names of that many positional arguments and of `keywords`, if the handler takes them."""
    signature = inspect.signature(handler)
    try:
        signature.bind(None, *range(count), **dict.fromkeys(keywords))
    except TypeError:
        return None
    names = list(signature.parameters)[1:]
    return [names[min(i, len(names) - 1)] for i in range(count)] + list(keywords)


def obstacle(name: str, args: Any, kwargs: dict[str, Any]) -> str | None:
    """Why this call can't go through a circuit, if it can't."""
    if (handler := HANDLERS.get(name.strip("_"))) is None:
        return "approxnn doesn't take this operation"
    options = {key: value for key, value in kwargs.items() if key != "out" and value is not None}
    if (names := _parameters(handler, len(args), *options)) is None:
        return "approxnn doesn't take it with these arguments"
    named = list(zip(names, (*args, *options.values()), strict=True))
    if (
        handler is _matrices.grouped_mm
        and (arguments := dict(named)).get("offs") is not None
        and (arguments["input"].dim(), arguments["mat2"].dim()) != (2, 3)
    ):
        return "approxnn takes only groups of rows"
    # Masks, offsets and a packed sequence's sizes are not multiplied.
    operands = [v for key, v in named if "mask" not in key and key not in ("dims", "offs")]
    try:
        for tensor in tensors_in(operands[:1] if name in _recurrent.STEPS else operands):
            check("an operand", tensor)
    except (TypeError, InputError) as error:
        return str(error).replace(":", "", 1)
    return None


def is_product(namespace: str, name: str, args: Any) -> bool:
    if namespace != "aten":  # another library's operator can only be told by its name
        return re.search("linear|conv[^e]|mm|matmul|atten|attn|lstm|gru", name) is not None
    return name.strip("_") in PRODUCTS and (name != "einsum" or "," in args[0])
