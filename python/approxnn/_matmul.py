from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from approxnn import _native
from approxnn._arguments import check_device, packed, real_array
from approxnn._errors import InputError
from approxnn._multiplier import MultiplierLike, native_of


def devices() -> list[str]:
    """The names that `device` can take here, besides "auto" and "cpu"."""
    return _native.devices()


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    multiplier: MultiplierLike,
    *,
    start: ArrayLike | None = None,
    seed: int = 1,
    device: str = "auto",
    threads: int = 0,
) -> NDArray[Any]:
    """`a[m, k] @ b[k, n]` with every product through `multiplier`; `a` is the first operand.

    The result is float32. Integers give int32 with an integer table, or with "exact", and
    int64 with a circuit that is wider than 8x8 or an accumulator of over 32 bits. The sums
    start from `start[m, n]`, and `seed` is for stochastic rounding.
    """
    native = native_of("multiplier", multiplier)
    check_device(device, threads)
    first, second = real_array("a", a), real_array("b", b)
    has_floats = "f" in (first.dtype.kind, second.dtype.kind)
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"seed: found {seed!r}; give a whole number, 0 or more")
    totals = None if start is None else real_array("start", start)
    if native.takes_integers or (native.kind == "exact" and not has_floats):
        first, second = _integers("a", first), _integers("b", second)
        if totals is not None:
            totals = packed(totals, np.float32 if totals.dtype.kind == "f" else np.int64)
    else:
        first, second = packed(first, np.float32), packed(second, np.float32)
        totals = None if totals is None else packed(totals, np.float32)
    return _native.matmul(first, second, native, totals, seed, device, threads)


def _integers(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "f":
        raise TypeError(f"{name}: holds {array.dtype}, but an integer table multiplies integers")
    result = packed(array, np.int32)
    if not np.can_cast(array.dtype, np.int32) and not np.array_equal(result, array):
        raise InputError(f"{name}: holds numbers that don't fit 32 bits")
    return result
