"""Which weights stay encoded and packed between calls.

A write through `.data` or NumPy leaves no mark on a tensor, so the native code reads the whole
weight at each call, to see whether it has changed. Nothing here can make a result stale.
"""

import os
import weakref
from dataclasses import dataclass

from torch import Tensor

from approxnn import _native

# Encoding and packing are a small part of a product that uses each weight more often than this.
MOST_USES = 255
# What is kept of a weight is up to four times its size.
MOST_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 8


@dataclass
class _Entry:
    version: int
    size: int  # in bytes
    kept: _native.KeptWeight | None = None


# By the weight's storage, with which they go; and then by the op and the view of that storage.
_entries: weakref.WeakKeyDictionary[object, dict[object, _Entry]] = weakref.WeakKeyDictionary()
_sizes: weakref.WeakKeyDictionary[_native.KeptWeight, int] = weakref.WeakKeyDictionary()


def kept_weight(op: _native.Op, weight: Tensor, uses: int) -> _native.KeptWeight | None:
    """None for a weight that is new or was just written to, and so may not come again as it is."""
    if uses > MOST_USES or not weight.is_cpu:
        return None
    storage = weight.untyped_storage()
    views = _entries.setdefault(storage, {})
    key = op, weight.storage_offset(), weight.shape, weight.stride()
    version = 0 if weight.is_inference() else weight._version
    if (entry := views.get(key)) is None or entry.version != version:
        views.pop(key, None)
        if sum(each.size for each in list(views.values())) >= 2 * storage.nbytes():
            views.clear()
        views[key] = _Entry(version, weight.nbytes)
        return None
    if entry.kept is None and sum(_sizes.copy().values()) + entry.size <= MOST_BYTES:
        entry.kept = kept = _native.KeptWeight()
        _sizes[kept] = entry.size
    return entry.kept


def forget_weights() -> None:
    _entries.clear()
