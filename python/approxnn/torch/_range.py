"""An operand's range: a buffer of a low and a high, which changes in place.

It exists before it has values, since AveragedModel, DataParallel and DistributedDataParallel pair
up or copy a model's buffers. Nothing here waits for a GPU, unless a checkpoint is being repeated.
"""

import collections
import functools
import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from approxnn import _native
from approxnn._errors import InputError, warn, wrong_type
from approxnn.torch._arithmetic import Arithmetic
from approxnn.torch._library import are_plain, define, eager, is_transforming
from approxnn.torch._tensors import call, memory

EMPTY = math.inf, -math.inf
MAX_REPEATABLE_CALLS = 1024


def new_range(device: torch.device, values: Tensor | None = None) -> Tensor:
    with torch.inference_mode(False):  # or training could not change it
        if values is None or values.is_meta:
            return torch.tensor(EMPTY, dtype=torch.float32, device=device)
        return values.detach().to(device, torch.float32, copy=True)


def is_set(kept: Tensor | None) -> bool:
    if kept is None or kept.is_meta:
        return False
    if kept.dim() == 1 and are_plain(kept):
        return all(map(math.isfinite, kept.tolist()))
    return bool(kept.isfinite().all())


def check_range(name: str, values: object) -> None:
    if not isinstance(values, Tensor):
        raise wrong_type(name, values, "a torch.Tensor")
    if values.shape != (2,):
        raise InputError(f"{name}: is {list(values.shape)}; give a low and a high")
    low, high = ends = tuple(values.tolist())
    if ends != EMPTY and not -math.inf < low <= high < math.inf:
        raise InputError(f"{name}: is {list(ends)}; give a finite low and high, in that order")


_empty = functools.cache(new_range)


def _next(kept: Tensor, x: Tensor, update: str) -> tuple[Tensor, Tensor]:
    """The range to use for x, and the one to keep, which a NaN or an infinity in x doesn't reach.

    `update` is "follow", "widen" or "keep". An empty range gives x its own.
    """
    if kept.is_cpu:  # where a look at the values costs nothing
        low, high = kept.tolist()
        if low <= high and update == "keep":
            return kept.clone(), kept.clone()
        if low <= high and x.numel() > 0:
            used = kept.clone()
            call(_native.track_range, x, *memory((used, x), x), update == "widen")
            return used, (used if all(map(math.isfinite, used.tolist())) else kept).clone()
        if math.isnan(low):
            warn(
                "a layer's range was averaged with an empty one and is lost, so it takes each "
                "batch's own; calibrate the averaged model"
            )
    has_values = kept[0] <= kept[1]
    used = torch.where(has_values, kept, _empty(kept.device))
    if x.numel() == 0:
        return used.nan_to_num(0, 0, 0), used
    call(_native.track_range, x, *memory((used, x), x), update != "follow")
    if update == "keep":
        return torch.where(has_values, kept, used), kept.clone()
    return used, torch.where((used[1] - used[0]) < math.inf, used, kept)


_next_range = define(
    "next_range(Tensor kept, Tensor x, str update) -> (Tensor, Tensor)",
    _next,
    lambda kept, x, update: (kept.new_empty(2), kept.new_empty(2)),
)


def kept_range(kept: Tensor, x: Tensor) -> Tensor:
    """A copy of `kept`, which may move before the backward pass; or x's own range, if empty."""
    if are_plain(kept, x) and not torch.is_grad_enabled():
        low, high = kept.tolist()
        if low <= high:
            return kept  # there is no backward pass
    used: Tensor = _next_range(kept, x.detach(), "keep")[0]
    return used


class Calibrator:
    """Chooses one operand's range by `quantization.calibration`, from all that it is given."""

    def __init__(self, arithmetic: Arithmetic, is_second: bool) -> None:
        self._native = _native.Calibrator(arithmetic.calibrated_by.native)
        self._encoding = arithmetic.native(), is_second

    @eager
    def update(self, kept: Tensor, x: Tensor) -> Tensor:
        """Sets `kept`, and returns the range to use for x."""
        x = x.detach()
        used: Tensor = _next_range(kept, x, "widen")[0]
        if x.numel() > 0 and is_set(used):
            used = kept.clone()
            call(self._native.update, x, *memory((used, x), x), *self._encoding)
            kept.copy_(used)
        return used


@eager
def followed_range(kept: Tensor, x: Tensor, arithmetic: Arithmetic, is_second: bool) -> Tensor:
    """Moves `kept` towards the range of x, as training does, and returns the range to use for x."""
    if is_transforming():
        raise InputError(
            "torch.func can't follow an integer layer's range; calibrate the model and call eval()"
        )
    x = values = x.detach()
    owner, place = kept if kept._base is None else kept._base, kept.storage_offset()
    node = torch._C._current_autograd_node()
    if node is not None and place in _calls.get(owner, ()):
        return _range_of_repeated_call(_calls[owner][place], node, x)
    if arithmetic.calibrated_by["calibration"] != "max":
        values = Calibrator(arithmetic, is_second).update(new_range(x.device), x)
    used: Tensor
    used, moved = _next_range(kept, values, "follow")
    kept.copy_(moved)
    # A checkpoint's first pass either records no graph or hooks what the graph saves.
    may_repeat = not torch.is_grad_enabled() or _saving_is_hooked()
    if may_repeat and type(used) is Tensor:  # and not a tracer's stand-in
        calls = _calls.setdefault(owner, {})
        calls.setdefault(place, collections.deque(maxlen=MAX_REPEATABLE_CALLS)).append(
            _Call(torch._C._autograd._get_sequence_nr(), _checksum(x), used)
        )
    return used


# torch.utils.checkpoint repeats calls during the backward pass, and each must get the range that
# it had at first. It doesn't say which call it repeats, so that is told by the input, and by where
# the running autograd node stands in the order of the graph.


@dataclass
class _Call:
    sequence_number: int  # of the next autograd node to be made
    checksum: Tensor
    used: Tensor
    repeated_by: tuple[int, int] | None = None  # a backward pass and its node


_calls: Any = WeakIdKeyDictionary()  # by buffer, and then by the place in it


def _checksum(x: Tensor) -> Tensor:
    return x.resolve_neg().view(torch.int32).sum(dtype=torch.int32)


def _saving_is_hooked() -> bool:
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def _range_of_repeated_call(calls: collections.deque[_Call], node: Any, x: Tensor) -> Tensor:
    number = node._sequence_nr()
    before = [each for each in reversed(calls) if each.sequence_number <= number]
    after = [each for each in calls if each.sequence_number > number]
    # A reentrant checkpoint's node was made before its calls, and any other's after them.
    nearest = before + after if _saving_is_hooked() else after + before
    checksum = _checksum(x)
    first = next((each for each in nearest if torch.equal(each.checksum, checksum)), None)
    if len(calls) == MAX_REPEATABLE_CALLS and not before:
        raise InputError(
            f"checkpoint: an integer layer was called {MAX_REPEATABLE_CALLS} times or more before "
            "this backward pass, and the first ranges are forgotten; calibrate it and call eval()"
        )
    first = first or nearest[0]  # the code before the layer may not give the same bits twice
    repeat = torch._C._current_graph_task_id(), number
    if first.repeated_by == repeat:
        raise InputError(
            "checkpoint: can't tell apart two calls of an integer layer in one checkpoint, as "
            "when both have the same input; give each call its own checkpoint"
        )
    first.repeated_by = repeat
    return first.used
