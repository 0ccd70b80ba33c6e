"""One of a model's products: where it is, its arithmetic, and its operands' ranges."""

import contextlib
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from approxnn._errors import warn
from approxnn.torch._arithmetic import Arithmetic
from approxnn.torch._library import are_plain, is_recording
from approxnn.torch._range import Calibrator, followed_range, is_set, kept_range

Ranges = tuple[Tensor | None, Tensor | None]

_UNCALIBRATED_UNIT = (
    "products with tensor scaling have no ranges, so they take each batch's own, and a sample's "
    "result may depend on the others; call calibrate"
)


@dataclass
class Calibration:
    """What a model's products share while it is calibrated."""

    calibrators: dict[tuple[nn.Module, str, int], Calibrator] = field(default_factory=dict)
    used: list[Tensor] = field(default_factory=list)  # the ranges of the current batch


class _Uncalibrated(threading.local):
    names: dict[str, None] | None = None  # a list for one warning, if a caller keeps one


uncalibrated = _Uncalibrated()


def warn_of_uncalibrated(names: list[str]) -> None:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    warn(
        f"these products have no ranges, so they scale each token by itself: {', '.join(names[:3])}"
        f"{more}; call calibrate, or pass quantization={{'inputs': 'per_token'}}"
    )


class Site:
    """`label` is the product's order in a call of `module`, such as "1" or "encode:0".

    The module holds all state, so a site can be made at any time.
    """

    def __init__(self, module: nn.Module, label: str = "0") -> None:
        self.module, self.label = module, label

    @property
    def arithmetic(self) -> Arithmetic:
        raise NotImplementedError

    def use(self, arithmetic: Arithmetic) -> None:
        raise NotImplementedError

    @property
    def calibration(self) -> Calibration | None:
        raise NotImplementedError

    @property
    def path(self) -> str | None:
        """The module's, if it was converted with all its products."""
        raise NotImplementedError

    def kept(self, operand: int, device: torch.device) -> Tensor | None:
        """A product that once needed a range keeps it current, for its next integer table."""
        raise NotImplementedError

    def prepare(self, first: Tensor, second: Tensor | None = None) -> tuple[Arithmetic, Ranges]:
        """How to compute a call, whose ranges this moves. A weight is not given as `second`."""
        arithmetic = self.arithmetic
        kept = self.kept(0, first.device), None if second is None else self.kept(1, first.device)
        if self.path is not None and arithmetic.needs_range and self._lacks(kept):
            # A batch's own range would let one token's result depend on the others.
            arithmetic, name = arithmetic.per_token, f"{self.path}:{self.label}"
            if not arithmetic.is_quantized:
                warn(_UNCALIBRATED_UNIT)
            elif uncalibrated.names is None:
                warn_of_uncalibrated([name])
            else:
                uncalibrated.names[name] = None
        if second is not None:
            arithmetic = arithmetic.of_activations
        ranges = (
            self._range(arithmetic, 0, kept[0], first),
            self._range(arithmetic, 1, kept[1], second),
        )
        return arithmetic, ranges if arithmetic.needs_range else (None, None)

    def _lacks(self, kept: Ranges) -> bool:
        if self.module.training or self.calibration is not None:
            return False
        if are_plain(*kept):
            return any(t is not None and not is_set(t) for t in kept)
        # A tracer's stand-in has no values to look at, and make_fx hides those of a real tensor.
        with _disable_current_modes() if is_recording() else contextlib.nullcontext():
            return any(type(t) is Tensor and not t.is_meta and not is_set(t) for t in kept)

    def _range(
        self, arithmetic: Arithmetic, operand: int, kept: Tensor | None, x: Tensor | None
    ) -> Tensor | None:
        if kept is None or x is None:
            return None
        if (calibration := self.calibration) is not None:
            if (key := (self.module, self.label, operand)) not in calibration.calibrators:
                calibration.calibrators[key] = Calibrator(arithmetic, operand == 1)
            calibration.used.append(calibration.calibrators[key].update(kept, x))
            return calibration.used[-1]
        if self.module.training:
            followed = followed_range(kept, x, arithmetic, operand == 1)
            # In training, tensor scaling goes by each batch's own peak.
            return followed if arithmetic.is_quantized else None
        return kept_range(kept, x) if arithmetic.needs_range else None


def warn_if_weights_are_new(module: nn.Module, state: Mapping[str, Any], prefix: str) -> bool:
    """For a module that has ranges, and is loading a `state` that brings none."""

    def is_same(own: Tensor, given: object) -> bool:
        return isinstance(given, Tensor) and not given.is_meta and torch.equal(own, given.to(own))

    named = module.named_parameters(prefix[:-1])
    if are_new := not all(is_same(own, state[key]) for key, own in named if key in state):
        warn(
            "load_state_dict: these weights are new and bring no ranges, so integer layers have "
            "none until you call calibrate or load_ranges, or train"
        )
    return are_new
