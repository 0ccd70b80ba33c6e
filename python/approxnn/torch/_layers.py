from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import Proxy

from approxnn._errors import InputError, warn
from approxnn.torch._arithmetic import Arithmetic, Multipliers, Pair
from approxnn.torch._functional import conv2d, linear
from approxnn.torch._library import compilable, eager, is_compiling, is_recording
from approxnn.torch._quantization import Quantization
from approxnn.torch._range import check_range, is_set, new_range
from approxnn.torch._session import unwatched
from approxnn.torch._site import Calibration, Site, warn_if_weights_are_new


class LayerSite(Site):
    """A layer's one product."""

    module: "Approximate"

    @property
    def arithmetic(self) -> Arithmetic:
        return self.module._arithmetic

    def use(self, arithmetic: Arithmetic) -> None:
        self.module._use(arithmetic)

    @property
    def calibration(self) -> Calibration | None:
        return self.module._calibration

    @property
    def path(self) -> str | None:
        return self.module._path

    def kept(self, operand: int, device: torch.device) -> Tensor | None:
        layer = self.module
        if layer._input_range is not None and layer._input_range.device != device:
            layer._input_range = new_range(device, layer._input_range)  # weights were replaced
        return layer._input_range


class Approximate(nn.Module):
    """What the layers add to PyTorch's. None of it is a key of the `state_dict`."""

    weight: Tensor
    _version = 2  # of the state_dict's metadata, which holds the range
    _input_range: Tensor | None  # None until the layer first needs one
    _calibration: Calibration | None = None
    _path: str | None = None  # in a model that was converted with all its products
    _was_loaded_without_range = False

    def _use(self, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        if "_input_range" not in self._buffers:
            self.register_buffer("_input_range", None, persistent=False)
            if isinstance(self, nn.Linear):
                # PyTorch numbers hooks anew in each process, so a loaded one could be replaced.
                self._forward_pre_hooks[-1] = do_nothing
        if arithmetic.needs_range and self._input_range is None:
            self._input_range = new_range(self._device())

    def _device(self) -> torch.device:
        # Reading a parametrised weight would compute it.
        parameter = next(self.parameters(), None)
        return (self.weight if parameter is None else parameter).device

    @property
    def input_range(self) -> Tensor | None:
        """Low and high, once an integer layer has trained or been calibrated."""
        return self._input_range if is_set(self._input_range) else None

    @input_range.setter
    def input_range(self, values: Tensor | None) -> None:
        if values is not None:
            check_range("input_range", values)
        if values is not None or self._input_range is not None:
            self._input_range = new_range(self._device(), values)

    @compilable
    def forward(self, input: Tensor) -> Tensor:
        if isinstance(input, Proxy):  # torch.fx keeps the layer whole, as it does PyTorch's
            tracer: Any = input.tracer
            node: Tensor = tracer.create_proxy(
                "call_module", tracer.path_of_module(self), (input,), {}
            )
            return node
        if is_compiling() and self._input_range is not None and self._looks_at_range():
            return self._multiply_eagerly(input)
        if not is_compiling() and self._was_loaded_without_range and not is_recording():
            self._warn_if_range_is_missing()
        return self._multiply(input)

    def _multiply(self, input: Tensor) -> Tensor:
        raise NotImplementedError

    @eager  # a compiled graph would move the range again when a checkpoint repeats it
    def _multiply_eagerly(self, input: Tensor) -> Tensor:
        return self._multiply(input)

    def _warn_if_range_is_missing(self) -> None:
        """Not when the weights are loaded, since ranges may follow them."""
        self._was_loaded_without_range = False
        if self._arithmetic.needs_range and not (
            self._looks_at_range() or is_set(self._input_range)
        ):
            warn(
                "load_state_dict brought no ranges, so integer layers take each batch's own; call "
                "calibrate or load_ranges"
            )

    def _looks_at_range(self) -> bool:
        return self.training or self._calibration is not None or self._path is not None

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        """A range goes to another device, but half() doesn't round it, nor to_empty() spoil it."""
        before = self._input_range
        super()._apply(*arguments, **options)  # type: ignore[no-untyped-call]
        if (after := self._input_range) is not None and after is not before:
            self._input_range = new_range(after.device, before)
        return self

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._input_range is not None and hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]]["input_range"] = self._input_range.detach()

    def _load_from_state_dict(self, state: Any, prefix: str, metadata: Any, *others: Any) -> None:
        values = metadata.get("input_range")
        if is_set(values) and any(key in state for key, _ in self.named_parameters(prefix[:-1])):
            is_assigned = metadata.get("assign_to_params_buffers")
            self._input_range = new_range(values.device if is_assigned else self._device(), values)
        elif is_set(self._input_range) and warn_if_weights_are_new(self, state, prefix):
            self.input_range = None
        elif self._input_range is not None and values is None and self.input_range is None:
            self._was_loaded_without_range = True
        super()._load_from_state_dict(state, prefix, metadata, *others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "input_range" in self._buffers:  # as version 0.1 pickled it
            values = self._buffers.pop("input_range")
            self._use(self._arithmetic)
            self.input_range = values if is_set(values) else None

    def __prepare_scriptable__(self) -> None:
        raise InputError(
            "torch.jit.script can't compile approximate layers; use torch.jit.trace, torch.export "
            "or torch.compile"
        )

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, {self._arithmetic}"


def do_nothing(module: nn.Module, inputs: object) -> None:
    """A hook. Newer versions of PyTorch fuse no encoder layer that has one anywhere inside."""


def keep_from_fusing(module: nn.Module) -> None:
    """To evaluate, an encoder layer would read its Linears' weights and never call them."""
    if isinstance(module, nn.TransformerEncoderLayer):
        switch_off(module, "activation_relu_or_gelu")  # only the fused path reads this


def switch_off(module: nn.Module, flag: str) -> None:
    """In a way that `restore` can undo."""
    module.__dict__.setdefault("_approxnn_flags", {flag: getattr(module, flag, False)})
    setattr(module, flag, False)


def _on_placement(parent: nn.Module, name: str, child: nn.Module | None) -> None:
    if isinstance(child, Approximate):
        keep_from_fusing(parent)
        if type(parent) is nn.MultiheadAttention:
            warn(f"MultiheadAttention never calls its {name}, so that layer's products stay exact")


nn.modules.module.register_module_module_registration_hook(_on_placement)


class ApproxLinear(Approximate, nn.Linear):
    """`torch.nn.Linear` through a multiplier, or through a dict of one for each pass."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        multiplier: Multipliers,
        quantization: Quantization | None = None,
        **options: Any,
    ) -> None:
        super().__init__(in_features, out_features, bias, **options)
        self._use(Arithmetic.of(multiplier, quantization))

    def _multiply(self, input: Tensor) -> Tensor:
        return unwatched(linear, LayerSite(self), input, self.weight, self.bias)


class ApproxConv2d(Approximate, nn.Conv2d):
    """`torch.nn.Conv2d`, with all its arguments, through a multiplier."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Pair,
        *arguments: Any,
        multiplier: Multipliers,
        quantization: Quantization | None = None,
        **options: Any,
    ) -> None:
        super().__init__(in_channels, out_channels, kernel_size, *arguments, **options)
        self._use(Arithmetic.of(multiplier, quantization))

    def _multiply(self, input: Tensor) -> Tensor:
        return unwatched(
            conv2d,
            LayerSite(self),
            input,
            self.weight,
            self.bias,
            stride=(self.stride[0], self.stride[1]),
            sides=self._reversed_padding_repeated_twice,
            padding_mode=self.padding_mode,
            dilation=(self.dilation[0], self.dilation[1]),
            groups=self.groups,
        )
