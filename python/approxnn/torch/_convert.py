"""Puts a model's products on multipliers, and takes them off again."""

import fnmatch
from collections.abc import Mapping
from typing import Literal, TypeVar

from torch import nn
from torch.jit import ScriptModule
from torch.nn.modules.lazy import LazyModuleMixin

from approxnn._errors import InputError, warn
from approxnn.torch._arithmetic import Arithmetic, Multipliers, is_integer
from approxnn.torch._kept_weights import forget_weights
from approxnn.torch._layers import (
    ApproxConv2d,
    Approximate,
    ApproxLinear,
    do_nothing,
    keep_from_fusing,
    switch_off,
)
from approxnn.torch._patterns import label_of, matches, no_match
from approxnn.torch._quantization import Quantization, Scheme
from approxnn.torch._sites import PRODUCT_MODULES, may_multiply, scripted_products, unwrapped
from approxnn.torch._state import has_ranges, reserve, state_of
from approxnn.torch._subclass import change_class, intercept, release
from approxnn.torch._watch import Watch, stop_watching, watch

Model = TypeVar("Model", bound=nn.Module)

COUNTERPARTS: dict[type, type] = {nn.Linear: ApproxLinear, nn.Conv2d: ApproxConv2d}

_OUTPUT_PROJECTION = "5"  # among MultiheadAttention's products

# Their names in models that version 0.1 pickled.
_do_nothing, _Watch = do_nothing, Watch


def convert(
    model: Model,
    multiplier: Multipliers,
    *,
    quantization: Quantization | None = None,
    products: Literal["layers", "all"] = "layers",
    layers: Mapping[str, Multipliers] | None = None,
) -> Model:
    """Gives `multiplier` to the products of `model`, in place, and returns the model.

    `products` is "layers" for every plain Linear and Conv2d, or "all" for every matrix product,
    convolution and attention, whatever code takes it. `layers` gives other multipliers to the
    products that match its patterns. Parameters, hooks, ranges and `state_dict` keys stay as they
    are. A product that stays exact is named in a warning, now or when the model takes it.
    """
    root = unwrapped(model)
    if products not in ("layers", "all"):
        raise InputError(f"products: is {products!r}; use 'layers' or 'all'")
    is_whole, scheme = products == "all", Scheme.of(quantization)
    default = Arithmetic.of(multiplier, scheme)
    modules = dict(root.named_modules(remove_duplicate=False))
    takers = {
        path: module
        for path, module in modules.items()
        if _is_layer(module) or (is_whole and may_multiply(module))
    }
    if not takers:
        raise InputError(
            "model: has no module whose products can be taken"
            if is_whole
            else "model: has no Linear or Conv2d, so nothing would use the multiplier"
        )
    if is_whole and (lazy := [p for p, m in takers.items() if isinstance(m, LazyModuleMixin)]):
        raise InputError(f"model: {lazy[0] or 'it'} is lazy; call the model once, then convert it")
    # MultiheadAttention takes the product of its `out_proj`, but patterns may name that layer.
    projections = {
        f"{path}.out_proj".lstrip("."): module.out_proj
        for path, module in takers.items()
        if isinstance(module, nn.MultiheadAttention)
        and _class_of(module).forward is nn.MultiheadAttention.forward
    }
    found = matches({} if layers is None else layers, takers | projections)
    chosen = {pattern: Arithmetic.of((layers or {})[pattern], scheme) for pattern in found}
    used = [m for each in (default, *chosen.values()) for m in each.passes]
    if scheme.words and any(m.kind == "unit" for m in used) and not any(map(is_integer, used)):
        warn("quantization: is for integer tables, and has no effect on a unit's float formats")
    choices, unmatched = _choices(found, chosen, takers, projections)
    chosen_parts = _chosen_parts(found, chosen, takers)
    _warn_of_stale_ranges(root, scheme)

    is_part = _is_part_of_a_whole(root)
    if not is_whole:
        _stop_intercepting(root, is_part)
    for path, module in root.named_modules():
        by_label = choices.get(module, {})
        if _is_layer(module):
            _convert_layer(module, _first_match(by_label, "0") or default)
            module.__dict__["_path"] = path if is_whole else None
        elif is_whole and (may_multiply(module) or _can_be_root(module, root)):
            state = intercept(module, path)
            state.path, state.is_root, state.unmatched = path, module is root and not is_part, {}
            state.is_chosen, state.arithmetic = bool(by_label), by_label.pop("*", default)
            state.by_label, state.chosen_parts = by_label, chosen_parts.get(module, {})
            if any(each.needs_range for each in (state.arithmetic, *by_label.values())):
                reserve(module)
        keep_from_fusing(module)
        if isinstance(module, nn.TransformerEncoder):
            switch_off(module, "use_nested_tensor")  # so that evaluation sees what training does

    if left := [
        f"{path or 'the model'} ({type(module).__name__})"
        for path, module in root.named_modules()
        if isinstance(module, ScriptModule)
        or (not is_whole and isinstance(module, PRODUCT_MODULES) and not _is_layer(module))
    ]:
        warn(f"these layers' products stay exact: {', '.join(left)}")
    if scripted := sorted({name for each in root.modules() for name in scripted_products(each)}):
        warn(f"these TorchScript functions' products stay exact: {', '.join(scripted)}")
    if not is_whole:
        watch(model)
    else:
        for module in model.modules():
            stop_watching(module)
        if root_state := state_of(root):
            root_state.unmatched = unmatched
    return model


def restore(model: Model) -> Model:
    """Undoes `convert`, in place, and returns the model. Its parameters stay as they are now."""
    root = unwrapped(model)
    is_part = _is_part_of_a_whole(root)
    forget_weights()
    for module in model.modules():
        stop_watching(module)
        release(module)
        module.__dict__.update(module.__dict__.pop("_approxnn_flags", {}))
        if isinstance(module, Approximate):
            _restore_layer(module)
    if is_part:  # or the module around it would take its products
        for path, module in root.named_modules():
            if may_multiply(module):
                intercept(module, path)
    return model


def _class_of(module: nn.Module) -> type[nn.Module]:
    """What the module is when its products are not intercepted."""
    is_own_subclass = "_approxnn_class" in vars(type(module))
    return type(module).__bases__[-1] if is_own_subclass else type(module)


def _is_layer(module: nn.Module) -> bool:
    return _class_of(module) in COUNTERPARTS or isinstance(module, Approximate)


def _can_be_root(module: nn.Module, root: nn.Module) -> bool:
    """A plain container is intercepted too, for the sake of modules that are added later."""
    return module is root and not isinstance(module, ScriptModule)


def _is_part_of_a_whole(model: nn.Module) -> bool:
    if isinstance(model, Approximate):
        return bool(model._path)
    states = [state for module in model.modules() if (state := state_of(module))]
    has_paths = any(isinstance(m, Approximate) and m._path for m in model.modules())
    return (bool(states) or has_paths) and not any(state.is_root for state in states)


def _first_match(by_label: Mapping[str, Arithmetic], label: str) -> Arithmetic | None:
    return next((a for each, a in by_label.items() if fnmatch.fnmatchcase(label, each)), None)


def _choices(
    found: dict[str, list[str]],
    chosen: dict[str, Arithmetic],
    takers: dict[str, nn.Module],
    projections: Mapping[str, nn.Module],
) -> tuple[dict[nn.Module, dict[str, Arithmetic]], dict[str, list[str]]]:
    """Each module's arithmetics by label, and the patterns that only a call can confirm."""
    choices: dict[nn.Module, dict[str, Arithmetic]] = {}
    unmatched = {}
    for pattern, paths in found.items():
        label = label_of(pattern)
        for path in paths:
            owner = path.rpartition(".")[0]
            if path not in projections:
                choices.setdefault(takers[path], {}).setdefault(label, chosen[pattern])
            elif owner not in paths and fnmatch.fnmatchcase("0", label):
                by_label = choices.setdefault(takers[owner], {})
                if _first_match(by_label, _OUTPUT_PROJECTION) is None:
                    by_label[_OUTPUT_PROJECTION] = chosen[pattern]
        is_attention = any(path.rpartition(".")[0] in paths for path in projections.keys() & paths)
        paths = [path for path in paths if not (is_attention and path in projections)]
        others = [p for p in paths if p not in projections and not _is_layer(takers[p])]
        if len(others) == len(paths) or not fnmatch.fnmatchcase("0", label):
            if not others:
                raise no_match(pattern, [f"{path}:0" for path in paths])
            unmatched[pattern] = others
    return choices, unmatched


def _chosen_parts(
    found: dict[str, list[str]], chosen: dict[str, Arithmetic], takers: dict[str, nn.Module]
) -> dict[nn.Module, dict[str, tuple[str, Arithmetic]]]:
    """For each module, the layers inside it whose weights it could take past their patterns."""
    parts: dict[nn.Module, dict[str, tuple[str, Arithmetic]]] = {}
    decided: set[str] = set()
    for pattern, paths in found.items():
        if ":" in pattern:  # it names one product
            continue
        for path in (covered := set(paths)) - decided:
            steps = path.split(".")
            for depth in range(len(steps) if path in takers and takers[path]._parameters else 0):
                outer = ".".join(steps[:depth])
                if outer in takers and outer not in covered:
                    inner = ".".join(steps[depth:])
                    parts.setdefault(takers[outer], {})[inner] = pattern, chosen[pattern]
        decided |= covered
    return parts


def _convert_layer(layer: nn.Module, arithmetic: Arithmetic) -> None:
    release(layer)
    layer.__class__ = COUNTERPARTS.get(type(layer), type(layer))
    assert isinstance(layer, Approximate)
    layer._use(arithmetic)


def _restore_layer(layer: Approximate) -> None:
    originals = {ours: theirs for theirs, ours in COUNTERPARTS.items()}
    change_class(layer, lambda own: originals.get(own, own))
    if isinstance(layer, Approximate):  # the user's own subclass
        return layer._use(Arithmetic.of("exact", None))
    for name in "_arithmetic", "_calibration", "_path", "_was_loaded_without_range":
        layer.__dict__.pop(name, None)
    layer._buffers.pop("_input_range", None)
    layer._non_persistent_buffers_set.discard("_input_range")
    for key in [key for key, hook in layer._forward_pre_hooks.items() if hook is do_nothing]:
        del layer._forward_pre_hooks[key]


def _stop_intercepting(root: nn.Module, is_part: bool) -> None:
    if not is_part and any(map(has_ranges, root.modules())):
        warn("without products='all', only Linear and Conv2d layers keep their ranges")
    for module in root.modules():
        if not is_part:
            release(module)
        elif state := state_of(module):  # or the module around it would take its products
            state.arithmetic, state.by_label = None, {}


def _warn_of_stale_ranges(root: nn.Module, scheme: Scheme) -> None:
    """Ranges outlast a conversion, so a new way to choose them would have no effect."""
    if scheme["inputs"] == "per_token":
        return
    for module in root.modules():
        old, state = None, state_of(module)
        if isinstance(module, Approximate) and module.input_range is not None:
            old = module._arithmetic
        elif state and has_ranges(module):
            old = state.arithmetic
        if old and any(old.quantization[k] != scheme[k] for k in ("calibration", "percentile")):
            return warn("quantization: the model keeps its ranges until you calibrate it again")
