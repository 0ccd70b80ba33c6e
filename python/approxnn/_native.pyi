from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from approxnn._jobs import Request

VERSION: str

_Memory = tuple[int, Sequence[int], Sequence[int]]
_Where = tuple[str, int, int, int | None]
_Rows = list[dict[bytes, bytes | float | int | bool]]
_Table = list[list[str]]
_Choice = list[tuple[str, Multiplier]]

class Multiplier:
    name: bytes
    origin: bytes
    costs: dict[str, float]
    sha256: str
    is_builtin: bool
    circuit: Multiplier
    takes_integers: bool
    is_stochastic: bool
    scales_blocks: bool
    may_need_calibration: bool
    kind: Literal[
        "exact",
        "mantissa",
        "unsigned",
        "signed",
        "unsigned_signed",
        "signed_unsigned",
        "word",
        "adder",
        "unit",
    ]
    @staticmethod
    def load(name: str, /) -> Multiplier: ...
    @staticmethod
    def from_array(
        name: bytes, array: NDArray[Any], kind: str | None, bits: str | None, order: str | None, /
    ) -> Multiplier: ...
    @staticmethod
    def from_function(
        name: bytes,
        product: Callable[[int, int], int],
        kind: str,
        bits: str,
        formats: tuple[str, ...] | None,
        /,
    ) -> Multiplier: ...
    @staticmethod
    def from_parts(
        name: bytes,
        kind: str,
        bits: str,
        entries: NDArray[np.int32],
        origin: bytes,
        costs: dict[str, float],
        /,
    ) -> Multiplier: ...
    @staticmethod
    def from_keys(text: bytes, tables: Sequence[Multiplier], /) -> Multiplier: ...
    def keys(self) -> tuple[bytes, list[Multiplier]]: ...
    def format_bits(self) -> tuple[int, int]: ...
    def errs_at_zero(self) -> bool: ...
    def metrics(self) -> dict[str, Any]: ...
    def table(self) -> NDArray[np.int32]: ...
    def save(self, path: str, /) -> None: ...

class Quantization:
    def __init__(self, words: dict[str, str], slopes: Sequence[NDArray[np.float32]], /) -> None: ...

class Calibrator:
    def __init__(self, quantization: Quantization, /) -> None: ...
    def update(
        self, where: _Where, range: _Memory, x: _Memory, op: Op, is_second: bool, /
    ) -> None: ...

class KeptWeight: ...

class Op:
    def __init__(
        self,
        kind: str,
        multipliers: Sequence[Multiplier],
        quantization: Quantization,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        groups: int,
        /,
    ) -> None: ...
    def input_needs_range(self, where: _Where, /) -> bool: ...
    def forward(
        self,
        where: _Where,
        inputs: Sequence[_Memory | int | None],
        y: _Memory,
        kept: KeptWeight | None,
        /,
    ) -> None: ...
    def backward(
        self,
        where: _Where,
        inputs: Sequence[_Memory | int | None],
        dy: _Memory,
        gradients: Sequence[_Memory | None],
        /,
    ) -> None: ...

def devices() -> list[str]: ...
def matmul(
    a: NDArray[Any],
    b: NDArray[Any],
    multiplier: Multiplier,
    start: NDArray[Any] | None,
    seed: int,
    device: str,
    threads: int,
    /,
) -> NDArray[Any]: ...
def resolve_quantization(words: dict[str, str], /) -> dict[str, str]: ...
def track_range(where: _Where, range: _Memory, x: _Memory, widens: bool, /) -> None: ...
def train(
    request: Request, out: str, resume: bool, on_epoch: Callable[[tuple[float, ...]], None], /
) -> tuple[str, list[tuple[float, ...]]]: ...
def evaluate(request: Request, /) -> tuple[float, float]: ...
def predict(request: Request, features: NDArray[Any] | str, /) -> NDArray[np.float32]: ...
def study(request: Request, out: str, /) -> tuple[_Rows, _Rows]: ...
def read_circuits(
    item: str, costs: str | None, say: Callable[[str], object], /
) -> list[Multiplier]: ...
def study_external(
    subject: object,
    circuits: object,
    out: str,
    seeds: list[int],
    finetune_sha256: str,
    scores_before: bool,
    check: Callable[[str, Multiplier], None],
    run: Callable[[Multiplier, bool, int, Path], list[float]],
    /,
) -> tuple[_Rows, _Rows, _Table, str]: ...
def search_external(
    subject: object,
    circuits: object,
    out: str,
    budget: int,
    seed: int,
    test_sha256: str,
    check: Callable[[str, Multiplier], None],
    score: Callable[[_Choice, bool], float],
    /,
) -> tuple[_Rows, list[_Choice], _Table, str]: ...
def inspect_external(
    subject: object,
    out: Path | None,
    threads: int,
    observe: Callable[[Callable[..., None]], float],
    score_alone: Callable[[int], float],
    /,
) -> tuple[_Rows, _Rows, float, list[_Table]]: ...
