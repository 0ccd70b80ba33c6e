"""What a tensor is to a product, told from what it was computed from."""

import enum
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Size, Tensor, nn

from approxnn.torch._arithmetic import Arithmetic


class Role(enum.IntEnum):
    """An operation that is no product gives its result the greatest role among its arguments."""

    BUFFER = 0
    WEIGHT = 1
    UNKNOWN = 2  # such as the model's input, or a KV cache
    COMPUTED = 3  # by a product
    SCORES = 4  # by a product of two activations, such as queries and keys
    PROBABILITIES = 5  # by a softmax


class Choice(NamedTuple):
    """What a pattern of `layers` gave to a layer."""

    layer: nn.Module
    pattern: str
    arithmetic: Arithmetic


# These take only a type or a shape from their other arguments.
_LIKE_THE_FIRST = frozenset(["to", "type_as", "view_as", "expand_as", "reshape_as"])


_SEQUENCES = list, tuple


def tensors_in(value: Any) -> list[Tensor]:
    if not isinstance(value, _SEQUENCES):
        return [value] if isinstance(value, Tensor) else []
    found = []
    for each in value:
        if isinstance(each, Tensor):
            found.append(each)
        elif isinstance(each, _SEQUENCES):
            found += tensors_in(each)
    return found


class Roles:
    """Lasts for one call of a model, and keeps no tensor alive."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Tensor], Role]] = {}
        # The weights of the layers that a pattern has chosen, and what is computed from them.
        self._chosen: dict[int, tuple[weakref.ref[Tensor], Choice]] = {}

    def __getitem__(self, tensor: Tensor) -> Role:
        if type(tensor) is not Tensor and isinstance(tensor, nn.Parameter):
            return Role.WEIGHT
        if (known := self._known.get(id(tensor))) is not None and known[0]() is tensor:
            return known[1]
        return Role.UNKNOWN

    def mark(self, tensors: Any, role: Role) -> None:
        for tensor in tensors_in(tensors):
            self._known[id(tensor)] = weakref.ref(tensor), role

    def enter(self, module: nn.Module) -> None:
        # In a replica, and under `functional_call`, parameters are plain tensors.
        if module._parameters:
            self.mark(list(module._parameters.values()), Role.WEIGHT)
        for each in module._buffers.values():
            if each is not None and self[each] == Role.UNKNOWN:
                self.mark(each, Role.BUFFER)

    def choose(self, tensors: Any, choice: Choice) -> None:
        for tensor in tensors_in(tensors):
            self._chosen[id(tensor)] = weakref.ref(tensor), choice

    def choices_among(self, arguments: list[Any]) -> list[Choice]:
        if not self._chosen:
            return []
        found = ((t, self._chosen.get(id(t))) for t in tensors_in(arguments))
        return [known[1] for tensor, known in found if known and known[0]() is tensor]

    def follow(self, name: str, arguments: Sequence[Any], result: Any) -> None:
        if name == "__setitem__":
            result = arguments[0]
        if type(result) is Size or not (results := tensors_in(result)):
            return
        sources = tensors_in(arguments[:1] if name in _LIKE_THE_FIRST else arguments)
        role = max(map(self.__getitem__, sources)) if sources else Role.UNKNOWN
        is_softmax = name in ("softmax", "special_softmax") and role > Role.WEIGHT
        for each in results:
            self._known[id(each)] = weakref.ref(each), Role.PROBABILITIES if is_softmax else role
        if self._chosen and role == Role.WEIGHT and (choices := self.choices_among(sources)):
            self.choose(result, choices[0])
