import functools
import json
import operator
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from approxnn import _native
from approxnn._arguments import PathLike, packed, path_of, real_array
from approxnn._errors import InputError, wrong_type

Kind = Literal[
    "mantissa", "unsigned", "signed", "unsigned_signed", "signed_unsigned", "word", "adder"
]


@dataclass(frozen=True)
class Metrics:
    """As `approxnn lut info` reports them."""

    mae: float
    wce: float
    mse: float
    ep_percent: float
    mre_percent: float
    wcre_percent: float
    bias_percent: float
    symmetric: bool


class Multiplier:
    """Exact, a formula, a table or a whole multiply-accumulate unit. It never changes.

    `source` is one of:

    - "exact", a built-in such as "mbm:7", or the path of a table file or of a unit's file;
    - a dict of a unit's keys, such as `{"operands": "e4m3", "multiplier": "lmul:3"}`;
    - an array `[first, second]` of products, read as `approxnn lut import` reads one. `kind`,
      `bits` and `order` settle what its values leave open;
    - a function of two operands, with `kind` and `bits`. Integer operands are values. Those of a
      mantissa table are fractions of M bits, and their product is `carry << M | fraction`;
    - a function from two codes to a code, with `kind="word"` and the three number `formats`, such
      as `("e4m3", "e4m3", "fp16")`.
    """

    def __init__(
        self,
        source: "MultiplierLike | ArrayLike | Callable[[int, int], SupportsIndex]",
        *,
        kind: Kind | None = None,
        bits: int | tuple[int, int] | None = None,
        order: Literal["twos", "offset"] | None = None,
        name: str | None = None,
        formats: tuple[str, str, str] | None = None,
    ) -> None:
        for key, word in {"kind": kind, "order": order, "name": name}.items():
            if not isinstance(word, str | None):
                raise wrong_type(key, word, "a str")
        if formats is not None or (kind == "word" and callable(source)):
            is_three = isinstance(formats, tuple | list) and list(map(type, formats)) == [str] * 3
            if not (is_three and kind == "word" and callable(source) and bits is None):
                raise TypeError(
                    "a word table needs a function, kind='word' and three formats in place of "
                    "bits, as in formats=('e4m3', 'e4m3', 'fp16')"
                )
        widths = "x".join(map(str, bits)) if isinstance(bits, tuple | list) else str(bits)
        self._native: _native.Multiplier
        if isinstance(source, Multiplier | str | os.PathLike | Mapping):
            if (kind, bits, order, name) != (None,) * 4:
                raise TypeError("kind, bits, order and name are for an array or a function")
            self._native = native_of("source", source)
        elif callable(source):
            if kind is None or (bits is None and formats is None) or order is not None:
                raise TypeError("a function needs kind and bits, as in kind='unsigned', bits=8")
            name = name or getattr(source, "__name__", "function").strip("<>")
            product = functools.partial(_call, source)
            self._native = _native.Multiplier.from_function(
                _utf8(str(name)), product, kind, widths, formats
            )
        else:
            array = packed(real_array("source", source), np.float64)
            try:
                self._native = _native.Multiplier.from_array(
                    _utf8(name or "array"),
                    array,
                    kind,
                    None if bits is None else widths,
                    order,
                )
            except InputError as error:
                message = re.sub(r"--(kind|bits|order) (\w+)", r"\1='\2'", str(error))
                raise InputError(message.replace("flags", "arguments")) from None

    @property
    def name(self) -> str:
        return os.fsdecode(self._native.name)

    @property
    def sha256(self) -> str:
        """Of the content; empty for exact."""
        return self._native.sha256

    @property
    def kind(self) -> Kind | Literal["exact", "unit"]:
        return self._native.kind

    @property
    def circuit(self) -> "Multiplier":
        """A unit's multiplier, or else this one. `bits`, `metrics` and `table` describe it."""
        return _wrapped(self._native.circuit)

    @property
    def bits(self) -> tuple[int, int] | None:
        """Of the first and the second operand; None for exact."""
        return None if self.circuit.kind == "exact" else self._native.format_bits()

    @property
    def power_mw(self) -> float | None:
        """As its file states it, or None; so too `area_um2` and `delay_ns`."""
        return self._native.costs.get("power_mw")

    @property
    def area_um2(self) -> float | None:
        return self._native.costs.get("area_um2")

    @property
    def delay_ns(self) -> float | None:
        return self._native.costs.get("delay_ns")

    @functools.cached_property
    def metrics(self) -> Metrics:
        return Metrics(**self._native.metrics())

    def table(self) -> NDArray[np.int32]:
        """A copy of the products, `[first, second]`, each from its lowest operand up.

        A circuit past 12x12 has too many. A word table's codes of 32 bits come as uint32.
        """
        return self._native.table()

    def save(self, path: PathLike) -> None:
        """In the format that the extension names, as `approxnn lut export` does."""
        self._native.save(path_of("path", path))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Multiplier) and self.sha256 == other.sha256

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __repr__(self) -> str:
        costs = "".join(f", {key}={cost:g}" for key, cost in reversed(self._native.costs.items()))
        return f"Multiplier({self.name!r}{costs})"

    def __deepcopy__(self, memo: object) -> "Multiplier":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._native.is_builtin:
            return Multiplier, (self.name,)
        native = self._native
        if self.kind == "unit":
            text, tables = native.keys()
            return _unpickle_unit, (text, [_wrapped(table) for table in tables])
        if self.kind == "word" or max(native.format_bits()) > 8:
            with tempfile.TemporaryDirectory() as folder:
                self.save(path := Path(folder, "circuit.lut"))
                return _unpickle_lut, (path.read_bytes(),)
        entries = self.table().astype("<i4").tobytes()
        bits = "x".join(map(str, native.format_bits()))
        return _unpickle_v2, (native.name, self.kind, bits, entries, native.origin, native.costs)


MultiplierLike = Multiplier | PathLike | Mapping[str, Any]

_builtins: dict[str, _native.Multiplier] = {}


def _load(name: str, source: object) -> _native.Multiplier:
    """A file is read afresh each time, since it may have changed."""
    if isinstance(source, str) and source in _builtins:
        return _builtins[source]
    path = path_of(name, source, "a Multiplier, a name such as 'mbm:7' or a path")
    loaded = _native.Multiplier.load(path)
    if loaded.is_builtin:
        _builtins[path] = loaded
    return loaded


def as_json(name: str, value: object, name_of: Callable[[Multiplier], str]) -> bytes:
    """Keys and their values as a file would have them."""

    def plain(item: object) -> object:
        if isinstance(item, Multiplier):
            return item.name if item._native.is_builtin else name_of(item)
        if isinstance(item, np.generic) or (isinstance(item, np.ndarray) and item.ndim == 1):
            return item.tolist()
        if isinstance(item, os.PathLike):
            return os.fsdecode(item)
        if isinstance(item, Mapping | range):
            return dict(item) if isinstance(item, Mapping) else list(item)
        raise TypeError(
            f"{name}: can't hold a {type(item).__name__}; samples go in train= and test="
        )

    return os.fsencode(json.dumps(value, default=plain, ensure_ascii=False))


def _unit(name: str, keys: Mapping[str, Any]) -> _native.Multiplier:
    tables = []

    def keep(table: Multiplier) -> str:
        tables.append(table._native)
        return table.sha256

    return _native.Multiplier.from_keys(as_json(name, keys, keep), tables)


def native_of(name: str, value: object) -> _native.Multiplier:
    if isinstance(value, Mapping):
        return _unit(name, value)
    return value._native if isinstance(value, Multiplier) else _load(name, value)


def multiplier_of(name: str, value: object) -> Multiplier:
    return _wrapped(native_of(name, value))


def _wrapped(native: _native.Multiplier) -> Multiplier:
    multiplier = object.__new__(Multiplier)
    multiplier._native = native
    return multiplier


def _utf8(name: str) -> bytes:
    """A name may come from a file's, which need not be the UTF-8 that a .lut file holds."""
    return os.fsencode(name).decode(errors="backslashreplace").encode()


def _call(product: Callable[[int, int], SupportsIndex], first: int, second: int) -> int:
    result = product(first, second)
    if not isinstance(result, int | np.integer):
        raise wrong_type(f"source: f({first}, {second})", result, "an int")
    if abs(entry := operator.index(result)) >> 62:
        raise InputError(f"source: f({first}, {second}) is too large for any table")
    return entry


def _unpickle_unit(text: bytes, tables: list[Multiplier]) -> Multiplier:
    return _wrapped(_native.Multiplier.from_keys(text, [table._native for table in tables]))


def _unpickle_lut(content: bytes) -> Multiplier:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "circuit.lut")).write_bytes(content)
        return Multiplier(path)


def _unpickle_v2(
    name: bytes, kind: Kind, bits: str, entries: bytes, origin: bytes, costs: dict[str, float]
) -> Multiplier:
    table = packed(np.frombuffer(entries, "<i4"), np.int32)
    return _wrapped(_native.Multiplier.from_parts(name, kind, bits, table, origin, costs))


def _unpickle_v1(name: str, kind: Kind, rows: list[list[int]]) -> Multiplier:
    sides = len(rows), len(rows[0])
    down, across = (side // 2 if kind == "signed" else 0 for side in sides)
    bits = sides[0].bit_length() - 1, sides[1].bit_length() - 1
    return Multiplier(lambda a, b: rows[a + down][b + across], kind=kind, bits=bits, name=name)
