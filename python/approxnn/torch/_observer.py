"""Lets a caller see every product that its thread computes."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from approxnn.torch._arithmetic import Arithmetic, Window
from approxnn.torch._site import Site


@dataclass(frozen=True)
class Call:
    """The arguments of `product`, and its result. A large product makes several calls."""

    site: Site | None  # None for `approxnn.torch.matmul`
    kind: str
    arithmetic: Arithmetic
    x: Tensor
    weight: Tensor
    bias: Tensor | None
    ranges: tuple[Tensor | None, Tensor | None]
    window: Window
    y: Tensor

    @property
    def multiplications(self) -> int:
        terms = math.prod(self.weight.shape[1:]) if self.kind == "conv2d" else self.x.shape[-1]
        return terms * self.y.numel()


class _Thread(threading.local):
    callback: Callable[[Call], None] | None = None


_thread = _Thread()


@contextlib.contextmanager
def observing(callback: Callable[[Call], None] | None) -> Iterator[None]:
    """Only the innermost callback is called. Its own products are neither seen nor converted."""
    outer, _thread.callback = _thread.callback, callback
    try:
        yield
    finally:
        _thread.callback = outer


def is_observing() -> bool:
    return _thread.callback is not None


def report(call: Call) -> None:
    if (callback := _thread.callback) is not None:
        with observing(None), torch._C.DisableTorchFunction():
            callback(call)
