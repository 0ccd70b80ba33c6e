"""A matrix product whose operands may be weights or activations, in either place."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from approxnn._errors import InputError, warn
from approxnn.torch._arithmetic import Arithmetic
from approxnn.torch._functional import broadcast, linear, may_cut, parts
from approxnn.torch._library import is_recording, is_tracing, is_transforming
from approxnn.torch._observer import observing
from approxnn.torch._ops import product
from approxnn.torch._roles import Role, Roles
from approxnn.torch._site import Ranges, Site
from approxnn.torch._state import ModuleSite


@dataclass(frozen=True)
class Products:
    """What an operation is taken apart with: its module's next site, and the tensors' roles."""

    next_site: Callable[[], ModuleSite]
    roles: Roles
    leave: Callable[[str], None]  # reports why a product stays exact

    def done(self, result: Tensor, role: Role = Role.COMPUTED) -> Tensor:
        self.roles.mark(result, role)
        return result

    def is_weight(self, tensor: Tensor) -> bool:
        """For an argument that PyTorch calls `weight`."""
        return self.roles[tensor] < Role.COMPUTED

    def matmul(self, a: Tensor, b: Tensor, roles: tuple[Role, Role] | None = None) -> Tensor:
        """A weight is the circuit's second operand, and probabilities are its first."""
        first, second = roles or (self.roles[a], self.roles[b])
        if first != second and (first == Role.WEIGHT or second == Role.PROBABILITIES):
            y = self.matmul(_turned(b), _turned(a), (second, first))
            turned = y.mT.contiguous() if a.dim() > 1 and b.dim() > 1 else y
            return self.done(turned, self.roles[y])
        site = self.next_site()
        is_constant = max(first, second) <= Role.WEIGHT
        if second == Role.WEIGHT:
            y = linear(site, a, b.T) if b.dim() == 2 else _batched(site, a, b, _by_weight)
            return self.done(y, Role.WEIGHT if is_constant else Role.COMPUTED)
        if Role.BUFFER in (first, second) and a.shape[-1:] == (1,):
            _warn_of_angles(site)
        mixes = first >= Role.SCORES
        mixture = functools.partial(mix, are_probabilities=first == Role.PROBABILITIES)
        y = _batched(site, a, b, mixture if mixes else compare)
        return self.done(y, Role.COMPUTED if mixes else Role.SCORES)


def _turned(operand: Tensor) -> Tensor:
    return operand.mT if operand.dim() > 1 else operand


def _warn_of_angles(site: ModuleSite) -> None:
    state = site.state
    if not state.is_chosen and site.arithmetic.passes[0].kind != "exact":
        warn(
            f"{site.path}:{site.label} looks like the angles of a position embedding, which go "
            f"through the circuit too; layers={{{site.path!r}: 'exact'}} keeps them exact"
        )


def _batched(
    site: Site, a: Tensor, b: Tensor, multiply: Callable[[Site, Tensor, Tensor], Tensor]
) -> Tensor:
    def in_parts(first: Tensor, second: Tensor) -> Tensor:
        # In training each part would move the ranges, and a weight's parts would each have a scale.
        if first.dim() == 2 or site.module.training or multiply is _by_weight or not may_cut(a, b):
            return multiply(site, first, second)
        (count, rows, depth), columns = first.shape, second.shape[2]
        if len(cut := parts(count, max(rows, columns) * depth + rows * columns)) == 1:
            return multiply(site, first, second)
        y = first.new_empty((count, rows, columns))
        for some in cut:
            y[some] = multiply(site, first[some], second[some])
        return y

    return broadcast(a, b, in_parts)


def _by_weight(site: Site, x: Tensor, weight: Tensor) -> Tensor:
    arithmetic, ranges = site.prepare(x)
    return product("matmul", arithmetic, x, weight, None, ranges, site=site)


def _unless_clipped(arithmetic: Arithmetic, second: Tensor, ends: Tensor | None) -> Tensor:
    """The operator stops a clipped first operand's gradient, but takes the second for a weight."""
    if ends is None or not (second.requires_grad or is_tracing()):
        return second
    low, high = ends if arithmetic.zero_points[1] else (-ends.abs().max(), ends.abs().max())
    return torch.where((second < low) | (second > high), second.detach(), second)


def compare(site: Site, a: Tensor, b: Tensor) -> Tensor:
    """Such as queries by keys: the rows of `a` and the columns of `b` are tokens."""
    arithmetic, ranges = site.prepare(a, b)
    b = _unless_clipped(arithmetic, b, ranges[1])
    return product("matmul", arithmetic, a, b, None, ranges, site=site)


def mix(site: Site, shares: Tensor, values: Tensor, are_probabilities: bool = True) -> Tensor:
    """Such as probabilities by values. The sum runs over tokens, so a masked one, whose share is
    0, must leave no trace: neither in a scale nor through the circuit's f(0, b).
    """
    arithmetic, ranges = site.prepare(shares, values)
    values = _unless_clipped(arithmetic, values, ranges[1])
    shares_scales = arithmetic.scales_blocks and are_probabilities  # among a block of tokens
    if not (arithmetic.is_quantized or shares_scales) or 0 in (shares.numel(), values.numel()):
        return product("matmul", arithmetic, shares, values, None, ranges, site=site)
    if arithmetic.is_quantized and not arithmetic.needs_range:
        # Each token's values are brought into [-1, 1], and its share takes their scale.
        scales = values.detach().abs().amax(-1, keepdim=True)
        shares, values = shares * scales.mT, values / torch.where(scales == 0, 1, scales)
        arithmetic, ranges = arithmetic.with_one_weight_scale, (None, values.new_tensor([-1, 1]))
    y = product("matmul", arithmetic, shares, values, None, ranges, site=site)
    is_traced = is_tracing() or is_recording() or is_transforming() or type(y) is not Tensor
    zeros_count = shares_scales or arithmetic.errs_at_zero
    if arithmetic.zero_points[0] and not zeros_count and not y.is_meta:
        # Where there are negative shares, 0 becomes an operand like any other.
        spread = shares if ranges[0] is None else ranges[0]
        zeros_count = not are_probabilities if is_traced else bool(spread.amin() < 0)
    if y.is_meta or not zeros_count:
        return y
    if is_traced:
        raise InputError(
            f"{site.path}:{site.label}: masked tokens are left out by their values on this "
            "circuit, which a trace or a transform of torch.func can't follow"
        )
    with torch.no_grad(), observing(None):
        unmasked = _without_zeros(arithmetic, shares, values, ranges, y)
    return unmasked + (y - y.detach()) if y.requires_grad else unmasked


def _without_zeros(
    arithmetic: Arithmetic, shares: Tensor, values: Tensor, ranges: Ranges, y: Tensor
) -> Tensor:
    """Computes again the rows of `y` that have a share of 0, from their other terms alone.

    Subtracting those terms instead would leave their rounding errors in the result.
    """
    tokens, width = values.shape[-2:]
    flat_shares, flat_values = shares.reshape(-1, tokens), values.reshape(-1, tokens, width)
    result = y.detach().clone().view(-1, width)
    counts = flat_shares.count_nonzero(1)
    result[counts == 0] = 0
    for count in set(counts.unique().tolist()) - {0, tokens}:  # type: ignore[no-untyped-call]
        alike = (counts == count).nonzero()[:, 0]
        for part in parts(len(alike), count * width):
            rows = alike[part]
            some = flat_shares[rows]
            kept = some.nonzero()[:, 1].view(-1, count)
            first = some.gather(1, kept)[:, None]
            second = flat_values[(rows // shares.shape[-2])[:, None], kept]
            result[rows] = product("matmul", arithmetic, first, second, None, ranges)[:, 0]
    return result.view(y.shape)
