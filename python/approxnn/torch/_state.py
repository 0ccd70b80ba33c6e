"""What a module holds for the products that its own code takes."""

import fnmatch
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from approxnn.torch._arithmetic import Arithmetic
from approxnn.torch._range import EMPTY, is_set
from approxnn.torch._site import Calibration, Site

# The buffer [row, low and high]. Products show only when they run, but AveragedModel and
# the parallel wrappers pair up buffers before that, so it starts with room to spare.
BUFFER = "_approxnn_ranges"
_SPARE_ROWS = 64
OPERANDS = "input_range", "second_range"


class _Rows(dict[tuple[str, int], int]):
    """Each range's row in the buffer, by label and operand.

    Copies of a model share it, so that their buffers agree whichever of them runs first.
    """

    def __deepcopy__(self, memo: object) -> "_Rows":
        return self


@dataclass
class State:
    path: str
    arithmetic: Arithmetic | None = None  # None leaves its products to PyTorch
    by_label: dict[str, Arithmetic] = field(default_factory=dict)  # the first pattern that fits
    is_root: bool = False  # of the conversion
    is_chosen: bool = False  # by a pattern of `layers`
    # For the root: the patterns that no product has matched yet, each with its modules' paths.
    unmatched: dict[str, list[str]] = field(default_factory=dict)
    was_called: bool = False
    # The products that it has taken, each with the line of code that took it last.
    labels: dict[str, str] = field(default_factory=dict)
    # The layers inside it that a pattern of their own has chosen: its path, pattern and arithmetic.
    chosen_parts: dict[str, tuple[str, Arithmetic]] = field(default_factory=dict)
    rows: _Rows = field(default_factory=_Rows)
    calibration: Calibration | None = None

    def arithmetic_at(self, label: str) -> Arithmetic | None:
        if not self.by_label:
            return self.arithmetic
        chosen = (a for pattern, a in self.by_label.items() if fnmatch.fnmatchcase(label, pattern))
        return next(chosen, self.arithmetic)


def state_of(module: nn.Module) -> State | None:
    return module.__dict__.get("_approxnn")


class ModuleSite(Site):
    def __init__(self, module: nn.Module, label: str) -> None:
        super().__init__(module, label)
        self.state: State = module.__dict__["_approxnn"]

    @property
    def arithmetic(self) -> Arithmetic:
        return self.state.arithmetic_at(self.label) or Arithmetic.of("exact", None)

    def use(self, arithmetic: Arithmetic) -> None:
        others = {key: value for key, value in self.state.by_label.items() if key != self.label}
        self.state.by_label = {self.label: arithmetic} | others
        if arithmetic.needs_range:
            reserve(self.module)

    @property
    def calibration(self) -> Calibration | None:
        return self.state.calibration

    @property
    def path(self) -> str:
        return self.state.path

    def kept(self, operand: int, device: torch.device) -> Tensor | None:
        if BUFFER not in self.module._buffers:
            return None
        row = self.state.rows.setdefault((self.label, operand), len(self.state.rows))
        return reserve(self.module, device)[row]


def reserve(module: nn.Module, device: torch.device | None = None) -> Tensor:
    """The module's buffer, on `device` and with every row that is in use."""
    old, rows = module._buffers.get(BUFFER), len(module.__dict__["_approxnn"].rows)
    if old is not None and len(old) >= rows and device in (None, old.device):
        return old
    if device is None:
        device = next((t.device for t in (old, *module.parameters()) if t is not None), None)
    return replace(
        module, old, device, _SPARE_ROWS << (max(rows - 1, 0) // _SPARE_ROWS).bit_length()
    )


def replace(module: nn.Module, old: Tensor | None, device: Any, rows: int) -> Tensor:
    """Gives the module a new buffer, which starts with the values of `old`."""
    with torch.inference_mode(False):  # or training could not change it
        new = torch.tensor([EMPTY] * rows, dtype=torch.float32, device=device)
        if old is not None and not old.is_meta:
            new[: len(old)] = old
    module.register_buffer(BUFFER, new, persistent=False)
    return new


def stored_ranges(module: nn.Module) -> dict[tuple[str, int], Tensor]:
    """Views of the buffer, by label and operand."""
    if (state := state_of(module)) is None or BUFFER not in module._buffers:
        return {}
    buffer = reserve(module)
    return {key: buffer[row].detach() for key, row in state.rows.items()}


def has_ranges(module: nn.Module) -> bool:
    return any(map(is_set, stored_ranges(module).values()))


def store_ranges(
    module: nn.Module, values: dict[tuple[str, int], Tensor], device: torch.device | None = None
) -> None:
    """Ranges that are not among `values` become empty."""
    rows = module.__dict__["_approxnn"].rows
    for key in values:
        rows.setdefault(key, len(rows))
    old = reserve(module)
    new = replace(module, None, device or old.device, len(old))
    for key, ends in values.items():
        if not ends.is_meta:
            new[rows[key]] = ends.detach()
