"""Registration with `torch.library`, and what differs between the versions of PyTorch."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch._dynamo.eval_frame import skip_code
from torch.fx.experimental.proxy_tensor import ProxyTorchDispatchMode
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack

Function = TypeVar("Function", bound=Callable[..., Any])

LIBRARY: Any = torch.library.Library("approxnn", "DEF")  # type: ignore[no-untyped-call]

# Without this tag, torch.compile may capture an operator in a CUDA graph, so it must not see ours.
_COMPILES = hasattr(torch.Tag, "cudagraph_unsafe")
_PLAIN = Tensor, torch.nn.Parameter


def eager(function: Function) -> Function:
    """torch.compile runs `function` as it is, between its graphs."""
    return cast(Function, torch.compiler.disable(function))  # type: ignore[no-untyped-call]


def compilable(function: Function) -> Function:
    return function if _COMPILES else eager(function)


def inline_only(function: Function) -> Function:
    """torch.compile traces `function` as a part of its caller's graph, but gives it none alone."""
    skip_code(function.__code__)
    return compilable(function)


is_compiling = torch.compiler.is_dynamo_compiling if _COMPILES else lambda: False


def is_tracing() -> bool:
    """Under torch.jit.trace, which warns of every comparison of sizes."""
    return not is_compiling() and bool(torch._C._is_tracing())


def is_recording() -> bool:
    """Under make_fx, whose tensors look like any other but refuse to give their values."""
    modes = _get_current_dispatch_mode_stack()
    return any(isinstance(mode, ProxyTorchDispatchMode) for mode in modes)


def is_transforming() -> bool:
    """Under a transform of torch.func."""
    return torch._C._are_functorch_transforms_active()


def are_plain(*tensors: Tensor | None) -> bool:
    """Whether they are ordinary CPU tensors, and no tracer, mode or profiler waits for operators.

    The dispatcher would then only hand an operator to its kernel, which takes longer than a small
    product does.
    """
    if (
        is_compiling()
        or torch._C._is_tracing()
        or is_transforming()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._autograd._profiler_enabled()
    ):
        return False
    for each in tensors:
        if each is not None and (type(each) not in _PLAIN or not each.is_cpu or each.is_neg()):
            return False
    return True


def define(schema: str, kernel: Callable[..., Any], shapes: Callable[..., Any]) -> Any:
    """Returns the new operator. `shapes` gives its results without their values."""
    options = {"tags": [torch.Tag.cudagraph_unsafe]} if _COMPILES else {}
    name = LIBRARY.define(schema, **options)
    for key, function in {"CPU": kernel, "CUDA": kernel, "Meta": shapes}.items():
        LIBRARY.impl(name, function, key)
    operator = getattr(torch.ops.approxnn, name).default

    def one_by_one(info: Any, axes: Any, *arguments: Any) -> tuple[Any, Any]:
        pairs = list(zip(arguments, axes, strict=True))
        results = [
            operator(*(a.select(axis, i) if isinstance(axis, int) else a for a, axis in pairs))
            for i in range(info.batch_size)
        ]
        if isinstance(results[0], Tensor):
            return torch.stack(results), 0
        return tuple(map(torch.stack, zip(*results, strict=True))), 0

    if hasattr(torch.library, "register_vmap"):  # before that, PyTorch loops too, and warns
        torch.library.register_vmap(operator, one_by_one, lib=LIBRARY)
    return operator
