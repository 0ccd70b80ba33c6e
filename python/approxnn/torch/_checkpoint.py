"""torch.utils.checkpoint repeats a function in the backward pass, outside the module that it is a
part of. Its products would then be exact. There is no hook for that, so the function is replaced.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch.utils import checkpoint

from approxnn._errors import InputError
from approxnn.torch._roles import Role, Roles, tensors_in

Around = Callable[[Callable[[], Any]], Any]


@dataclass(frozen=True)
class _Repeat:
    function: Callable[..., Any]
    around: Around
    roles: Roles
    first_roles: list[Role]  # of the arguments, which come back as other, detached tensors

    def __call__(self, *args: Any) -> Any:
        for tensor, role in zip(tensors_in(args), self.first_roles, strict=False):
            self.roles.mark(tensor, role)
        return self.around(lambda: self.function(*args))


def wrap_repeats(calls: list[tuple[int, Around]], roles: Roles) -> None:
    """For each checkpoint on the stack, unless it has been done.

    `calls` are the modules' calls, outermost first: each one's frame's id, and what resumes it.
    """
    caller: Any = sys._getframe()
    home = vars(checkpoint)
    while (caller := caller.f_back) is not None and calls:
        if id(caller) == calls[-1][0]:
            calls = calls[:-1]
        if caller.f_globals is not home:
            continue
        variables = caller.f_locals
        if "ctx" in variables and "run_function" in variables:
            holder, attribute = variables["ctx"], "run_function"
        elif caller.f_code.co_name == "checkpoint" and not variables.get("use_reentrant", False):
            try:
                holder, attribute = variables["gen"].gi_frame.f_locals["new_frame"], "recompute_fn"
            except (KeyError, AttributeError):
                raise InputError(
                    "checkpoint: with this version of PyTorch, give it a module and no function"
                ) from None
        else:
            continue
        if not isinstance(function := getattr(holder, attribute), _Repeat):
            first_roles = [roles[tensor] for tensor in tensors_in(variables["args"])]
            setattr(holder, attribute, _Repeat(function, calls[-1][1], roles, first_roles))
