import collections
import functools
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from approxnn import _native
from approxnn._errors import InputError
from approxnn._multiplier import Multiplier, MultiplierLike, multiplier_of
from approxnn.torch._quantization import GradientTables, Scheme
from approxnn.torch._tensors import on_cpu

Multipliers = MultiplierLike | Mapping[str, MultiplierLike]
Pair = tuple[int, int]

PASSES = ("forward", "weight_gradient", "input_gradient")

_HASH_LENGTH = 64
# The tables that a key can name: those in use, and the latest, since a graph may outlive its model.
_tables: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_latest: collections.deque[object] = collections.deque(maxlen=64)


class Window(NamedTuple):
    """A convolution's settings. Other products have the defaults."""

    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    groups: int = 1


def is_integer(multiplier: Multiplier) -> bool:
    return multiplier._native.takes_integers


@dataclass(frozen=True)
class Arithmetic:
    """A model file's `multiplier` and `quantization`, for one product.

    An operator can't take an object, so it takes `key`, which says the same in words.
    """

    passes: tuple[Multiplier, ...]
    quantization: Scheme
    is_quantized: bool = field(init=False, compare=False)
    needs_range: bool = field(init=False, compare=False)  # for its input
    is_stochastic: bool = field(init=False, compare=False)
    scales_blocks: bool = field(init=False, compare=False)
    key: str = field(init=False, compare=False)
    _held: list[object] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        tables: list[Multiplier | GradientTables]
        tables = [m for m in self.passes if not m._native.is_builtin]
        words = [m.name if m._native.is_builtin else m.sha256 for m in self.passes]
        words += [f"{key}={word}" for key, word in self.quantization.words]
        if slopes := self.quantization.gradient_tables:
            tables.append(slopes)
            words.append(slopes.sha256)
        key, is_quantized = " ".join(["v1", *words]), is_integer(self.passes[0])
        self.__dict__.update(is_quantized=is_quantized, key=key, _held=list(map(_enrolled, tables)))
        scales = self.passes[0]._native.may_need_calibration
        self.__dict__["needs_range"] = scales and self.native().input_needs_range(on_cpu())
        self.__dict__["is_stochastic"] = any(m._native.is_stochastic for m in self.passes)
        self.__dict__["scales_blocks"] = self.passes[0]._native.scales_blocks

    def __getstate__(self) -> dict[str, Any]:
        return {"passes": self.passes, "quantization": self.quantization}

    def __setstate__(self, state: dict[str, Any]) -> None:
        scheme = state.get("quantization") or Scheme().changed(  # as version 0.1 pickled it
            unsigned="sign_magnitude" if state["sign_magnitude"] else None,
            gradient="lut1d" if state["lut1d"] else None,
        )
        self.__dict__.update(passes=state["passes"], quantization=scheme)
        self.__post_init__()

    @staticmethod
    def of(multiplier: object, quantization: object) -> "Arithmetic":
        scheme = quantization if isinstance(quantization, Scheme) else Scheme.of(quantization)
        return Arithmetic(_read_passes(multiplier), scheme)

    def native(self) -> _native.Op:
        return native_op("matmul", self.key, Window())

    @functools.cached_property
    def calibrated_by(self) -> Scheme:
        """Tensor scaling always goes by the largest value."""
        return Scheme() if self.needs_range and not self.is_quantized else self.quantization

    @functools.cached_property
    def per_token(self) -> "Arithmetic":
        return Arithmetic(self.passes, self.quantization.changed(inputs="per_token"))

    @functools.cached_property
    def of_activations(self) -> "Arithmetic":
        """For a second operand that is no weight, and so is quantised as an input is."""
        if not self.is_quantized:
            return self
        bits, most = self.quantization["input_bits"], self.passes[0]._native.format_bits()[1]
        scheme = self.quantization.changed(
            weights=None if self.needs_range else "per_channel",
            weight_bits=bits and str(min(int(bits), most)),
        )
        return Arithmetic(self.passes, scheme)

    @functools.cached_property
    def with_one_weight_scale(self) -> "Arithmetic":
        return Arithmetic(self.passes, self.quantization.changed(weights=None))

    @functools.cached_property
    def zero_points(self) -> tuple[bool, bool]:
        """Whether the first operand has one, and the second."""
        signs = self.passes[0].circuit.kind.split("_")
        shifts = self.quantization["unsigned"] == "zero_point"
        return shifts and signs[0] == "unsigned", shifts and signs[-1] == "unsigned"

    @functools.cached_property
    def errs_at_zero(self) -> bool:
        """Whether f(0, b) != 0 for some b."""
        return self.is_quantized and self.passes[0]._native.errs_at_zero()

    def __str__(self) -> str:
        parts = {key: m.name for key, m in zip(PASSES, self.passes, strict=True)}
        if len(set(self.passes)) == 1:
            parts = {"multiplier": self.passes[0].name}
        if any(map(is_integer, self.passes)):
            shown = ["unsigned"] * ("unsigned" in self.passes[0].circuit.kind) + [
                "weights",
                "inputs",
            ]
            parts |= {key: str(self.quantization[key]) for key in shown}
            parts |= self.quantization.words
            if slopes := self.quantization.gradient_tables:
                parts["gradient_tables"] = slopes.sha256[:8]
        return ", ".join(f"{key}={word}" for key, word in parts.items())


def _enrolled(table: Multiplier | GradientTables) -> object:
    """The equal of `table` that keys stand for, as long as somebody holds it."""
    if (known := _tables.get(table.sha256)) is None:
        known = _tables[table.sha256] = table
        _latest.append(known)
    return known


def _hashes_in(key: str) -> list[str]:
    return [word for word in key.split() if len(word) == _HASH_LENGTH]


def tables_of(key: str) -> list[object]:
    return [_tables.get(word) for word in _hashes_in(key)]


@functools.lru_cache(maxsize=256)
def native_op(kind: str, key: str, window: Window) -> _native.Op:
    version, *words = key.split()
    if version != "v1":
        raise InputError(f"this graph was saved by a later approxnn: it asks for {key!r}")
    if missing := [name for name in _hashes_in(key) if name not in _tables]:
        raise InputError(
            f"this graph needs the table whose sha256 is {missing[0]}; first convert a model to "
            "it, and keep that model"
        )
    names, options = words[: len(PASSES)], words[len(PASSES) :]
    natives = [(_tables.get(name) or multiplier_of("key", name))._native for name in names]
    settings = tuple((key, word) for key, _, word in (o.partition("=") for o in options) if word)
    slopes = _tables.get(options[-1]) if options else None
    return _native.Op(kind, natives, Scheme(settings, slopes).native, *window)


def _read_passes(given: object) -> tuple[Multiplier, ...]:
    if not isinstance(given, Mapping) or (given and not given.keys() & PASSES):
        single = multiplier_of("multiplier", given)
        backward = Multiplier("exact") if is_integer(single) else single
        return single, backward, backward
    for key in given:
        if key not in PASSES:
            raise InputError(f"multiplier: unknown pass {key!r}; use {', '.join(PASSES)}")
    chosen = {key: multiplier_of(f"multiplier[{key!r}]", value) for key, value in given.items()}
    if "forward" in chosen and is_integer(chosen["forward"]):
        chosen = dict.fromkeys(PASSES, Multiplier("exact")) | chosen
    for key in PASSES:
        if key not in chosen:
            raise InputError(f"multiplier: has none for the {key} pass; give one, or 'exact'")
    return tuple(chosen[key] for key in PASSES)
