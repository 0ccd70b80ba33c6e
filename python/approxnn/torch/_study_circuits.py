"""The circuits that a study or a search compares."""

import os
from collections.abc import Callable, Iterable, Mapping

from approxnn import _native
from approxnn._arguments import PathLike, path_of
from approxnn._errors import wrong_type
from approxnn._multiplier import Multiplier, MultiplierLike, _wrapped

Listed = MultiplierLike | Iterable[MultiplierLike]


def read_circuits(
    given: object, say: Callable[[str], object], costs: str | None = None
) -> list[Multiplier]:
    items = [given] if isinstance(given, Multiplier | str | os.PathLike | Mapping) else given
    if not isinstance(items, Iterable):
        raise wrong_type("multipliers", given, "a list of names, files, folders or Multipliers")
    found = []
    for item in items:
        if isinstance(item, Multiplier | Mapping):
            found.append(Multiplier(item))
        else:
            path = path_of("multipliers", item, "a Multiplier, a name such as 'mbm:7' or a path")
            found += map(_wrapped, _native.read_circuits(path, costs, say))
    return found


class Circuits:
    """The arguments that name them, in the fields that the native module reads."""

    def __init__(
        self,
        multipliers: Listed,
        costs: PathLike | None,
        energy: str,
        both_orders: bool,
        say: Callable[[str], object],
    ) -> None:
        self.costs = (
            None if costs is None else path_of("costs", costs, "a file's path, or 'synthesize'")
        )
        self.energy, self.both_orders = str(energy), bool(both_orders)
        self.natives = [each._native for each in read_circuits(multipliers, say, self.costs)]
