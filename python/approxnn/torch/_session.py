"""Sees PyTorch's operations while a converted module runs, and hands over those that multiply."""

import contextlib
import fnmatch
import functools
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode, _get_current_function_mode, _pop_mode_temporarily

from approxnn._errors import warn
from approxnn.torch._checkpoint import wrap_repeats
from approxnn.torch._library import is_compiling
from approxnn.torch._operations import HANDLERS, PRODUCTS, is_product, obstacle
from approxnn.torch._patterns import check_matches
from approxnn.torch._products import Products
from approxnn.torch._roles import Choice, Role, Roles, tensors_in
from approxnn.torch._site import uncalibrated, warn_of_uncalibrated
from approxnn.torch._state import ModuleSite, State, state_of

_WEIGHT_UTILITIES = "torch.nn.utils."  # such as spectral_norm


@dataclass
class Frame:
    """One call of a module's method, which numbers its products from 0."""

    module: nn.Module
    state: State
    method: str
    caller: int  # the id of Python's frame, where a search of the stack ends
    count: int = 0
    is_repeat: bool = False  # of a checkpoint, which calls the same products from elsewhere
    has_wrapped_repeats: bool = False  # those of the checkpoints around it

    def label(self, order: int | str) -> str:
        return f"{order}" if self.method in ("forward", "__call__") else f"{self.method}:{order}"

    def next_site(self, line: str, choices: list[Choice]) -> ModuleSite:
        """For a product that this `line` of code takes, with weights that have these `choices`."""
        site = ModuleSite(self.module, label := self.label(self.count))
        self.count += 1
        if self.is_repeat:
            return site
        name, before = f"{self.state.path}:{label}", self.state.labels.get(label)
        self.state.labels[label] = line
        if before not in (None, line) and (self.state.by_label or site.arithmetic.needs_range):
            warn(
                f"{name} now names another product ({line}) than before ({before}), and gives it "
                "the same ranges and patterns; names follow the order of execution"
            )
        for layer, pattern, arithmetic in choices:
            is_named = any(fnmatch.fnmatchcase(label, each) for each in self.state.by_label)
            if not is_named and layer is not self.module and arithmetic != site.arithmetic:
                warn(
                    f"layers: {pattern!r} has no effect on {name}, which takes that layer's weight "
                    f"without calling it; add the pattern {name!r}"
                )
        return site

    def code(self) -> tuple[str, str]:
        """The Python module and the line that is taking a product for this call."""
        found: Any = sys._getframe()
        while (found := found.f_back) is not None and id(found) != self.caller:
            home = found.f_globals.get("__name__", "")
            if home.startswith(_WEIGHT_UTILITIES) or not home.startswith(("torch.", "approxnn.")):
                return home, f"line {found.f_lineno}, in {found.f_code.co_name}"
        return "torch", "PyTorch's own code"

    def leave(self, operation: str, why: str) -> None:
        if thread.auditor is not None:
            thread.auditor.left(self, operation)
        if (arithmetic := self.state.arithmetic) and arithmetic.passes[0].kind != "exact":
            where = f"{self.state.path or 'the model'} ({type(self.module).__name__})"
            warn(f"{operation} in {where} stays exact: {why}")


class Auditor(NamedTuple):
    """Follows a call while its products are counted."""

    run: Callable[[Frame, str, Callable[[], Any], bool], Any]  # told whether approxnn computes it
    left: Callable[[Frame, str], None]  # a product that stays with PyTorch


class _Thread(threading.local):
    session: "_Session | None" = None
    auditor: Auditor | None = None


thread = _Thread()


class _Session(TorchFunctionMode):
    def __init__(self, roles: Roles) -> None:
        self.frames: list[Frame] = []
        self.roles = roles

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # PyTorch has taken the mode away for now, so a module that `func` calls needs a new one.
        thread.session = None
        try:
            name, namespace = getattr(func, "__name__", "").partition(".")[0], _namespace_of(func)
            if namespace != "aten" or name.strip("_") in PRODUCTS or thread.auditor is not None:
                return self._call(func, namespace, name, args, kwargs or {})
            result = func(*args, **kwargs) if kwargs else func(*args)
            self.roles.follow(name, [*args, *kwargs.values()] if kwargs else args, result)
            return result
        finally:
            thread.session = self

    def _call(
        self, func: Callable[..., Any], namespace: str, name: str, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        arguments, frame = [*args, *kwargs.values()], self.frames[-1]
        is_taken = is_product(namespace, name, args) and self._takes(namespace, name, args, kwargs)

        def run() -> Any:
            return self._take(frame, name, args, kwargs) if is_taken else func(*args, **kwargs)

        is_ours = is_taken or namespace == "approxnn"
        result = run() if thread.auditor is None else thread.auditor.run(frame, name, run, is_ours)
        if not is_ours:
            self.roles.follow(name, arguments, result)
        elif name == "product":
            self.roles.mark(result, Role.COMPUTED)
        return result

    def _takes(self, namespace: str, name: str, args: Any, kwargs: dict[str, Any]) -> bool:
        frame, arguments = self.frames[-1], [*args, *kwargs.values()]
        if frame.state.arithmetic is None and not frame.state.by_label and thread.auditor is None:
            return False
        if self._changes_weights(arguments):
            return False
        why = obstacle(name if namespace == "aten" else "", args, kwargs)
        if frame.code()[0].startswith(_WEIGHT_UTILITIES):
            why = "it computes a weight, which a chip would store"
        if why:
            frame.leave(name, why)
        return why is None

    def _changes_weights(self, arguments: list[Any]) -> bool:
        """A method such as LoRA's `merge`, whose products no chip would take."""
        is_running = any(each.method in ("forward", "__call__") for each in self.frames)
        return not is_running and all(self.roles[t] <= Role.WEIGHT for t in tensors_in(arguments))

    def _take(self, frame: Frame, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        # What lies around a frame stays as it is, so the search ends at one that it has passed.
        passed = [i for i, each in enumerate(self.frames) if each.has_wrapped_repeats]
        frames = self.frames[max(passed, default=0) :]
        wrap_repeats([(each.caller, _resuming(each, self.roles)) for each in frames], self.roles)
        for each in frames:
            each.has_wrapped_repeats = True
        options = {
            key: value for key, value in kwargs.items() if key != "out" and value is not None
        }
        # Attention's arguments are the weights of several products, and `convert` places those.
        operands = [] if name == "multi_head_attention_forward" else [*args, *options.values()]
        own = [*frame.module._parameters.values()]
        choices = self.roles.choices_among([t for t in operands if not any(t is p for p in own)])
        next_site = functools.partial(frame.next_site, frame.code()[1], choices)
        products = Products(next_site, self.roles, functools.partial(frame.leave, name))
        result = HANDLERS[name.strip("_")](products, *args, **options)
        is_in_place = name.endswith("_") and not name.endswith("__")
        out: Tensor | None = args[0] if is_in_place else kwargs.get("out")
        if out is None:
            return result
        self.roles.mark(out, self.roles[result])
        return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def _namespace_of(func: Any) -> str:
    """Of an operator. PyTorch's functions count as "aten"."""
    if isinstance(func, torch._ops.OpOverloadPacket):
        return str(func._qualified_op_name.partition(":")[0])
    return func.namespace if isinstance(func, torch._ops.OperatorBase) else "aten"  # type: ignore[attr-defined]


def _inside(frame: Frame, call: Callable[[], Any], roles: Roles | None = None) -> Any:
    if (session := thread.session) is None:
        try:
            thread.session = _Session(roles or Roles())
            with thread.session:
                return _inside(frame, call)
        finally:
            thread.session = None
    session.frames.append(frame)
    try:
        session.roles.enter(frame.module)
        for path, choice in frame.state.chosen_parts.items():
            with contextlib.suppress(AttributeError):  # the layer has been removed since
                layer = frame.module.get_submodule(path)
                session.roles.choose(layer._parameters.get("weight"), Choice(layer, *choice))
        return call()
    finally:
        session.frames.pop()


def unwatched(product: Callable[..., Tensor], *args: Any, **kwargs: Any) -> Tensor:
    """Calls a layer's own product, each of whose many small steps a session would follow."""
    if is_compiling() or (session := thread.session) is None or thread.auditor is not None:
        return product(*args, **kwargs)
    if _get_current_function_mode() is not session:  # type: ignore[no-untyped-call]
        return product(*args, **kwargs)
    thread.session = None
    try:
        with _pop_mode_temporarily():
            y = product(*args, **kwargs)
    finally:
        thread.session = session
    session.roles.mark(y, Role.COMPUTED)
    return y


def current_frame() -> Frame | None:
    return thread.session.frames[-1] if thread.session else None


def run(module: nn.Module, method: str, call: Callable[[], Any]) -> Any:
    """Runs `call`, which is that method of the module."""
    if (state := state_of(module)) is None:
        return call()
    outer = current_frame()
    is_private = method[0] == "_" and method != "__call__"
    is_own = outer is not None and outer.module is module
    if outer and is_own and (is_private or (outer.method, method) == ("__call__", "forward")):
        return call()
    names: dict[str, None] = {}
    if is_outermost := uncalibrated.names is None:
        uncalibrated.names = names
    try:
        result = _inside(Frame(module, state, method, id(sys._getframe())), call)
    finally:
        if is_outermost:
            uncalibrated.names = None
    if names:
        warn_of_uncalibrated(list(names))
    if method in ("forward", "__call__"):
        state.was_called = True
        check_matches(module, state)
    return result


def _resuming(frame: Frame, roles: Roles) -> Callable[[Callable[[], Any]], Any]:
    """A function that makes a call from this point of the method, when that has long returned."""
    module, state, method, count = frame.module, frame.state, frame.method, frame.count

    def resume(call: Callable[[], Any]) -> Any:
        return _inside(Frame(module, state, method, id(sys._getframe()), count, True), call, roles)

    return resume
