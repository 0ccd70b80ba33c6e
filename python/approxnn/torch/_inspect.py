"""`approxnn inspect` for a PyTorch model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from approxnn import _native
from approxnn._arguments import PathLike, path_of
from approxnn._errors import InputError
from approxnn._jobs import Row, aligned, rows_of
from approxnn._multiplier import MultiplierLike
from approxnn.torch._arithmetic import Arithmetic, Multipliers
from approxnn.torch._calibration import ranges
from approxnn.torch._observer import Call, observing
from approxnn.torch._quantization import Quantization
from approxnn.torch._sites import names_in, site_named, unwrapped
from approxnn.torch._study_circuits import read_circuits
from approxnn.torch._study_hash import sha256_of
from approxnn.torch._study_subject import (
    Products,
    Progress,
    Score,
    Subject,
    copy_of,
    site_of,
    speaker,
)


@dataclass(frozen=True, repr=False)
class Inspection:
    """The rows of passes.csv and layers.csv. It prints as the command's tables."""

    out: Path | None
    score: float
    exact_score: float
    passes: list[Row]
    layers: list[Row]
    text: str

    def __repr__(self) -> str:
        return self.text


def inspect(
    model: nn.Module,
    score: Score,
    multiplier: MultiplierLike | None = None,
    out: PathLike | None = None,
    *,
    calibration: Iterable[Any] | None = None,
    metric: str = "score",
    products: Products | None = None,
    layers: Mapping[str, Multipliers] | None = None,
    quantization: Quantization | None = None,
    tag: str = "",
    progress: Progress = True,
) -> Inspection:
    """Measures each product's error on the operands that `score` gives it, and scores it alone.

    Without `multiplier`, the model is taken as it was converted and calibrated. The rest is as in
    `study`.
    """
    folder = None if out is None else Path(path_of("out", out)).absolute()
    say, circuits = speaker(progress), []
    if multiplier is not None:
        if len(circuits := read_circuits([multiplier], say)) != 1:
            raise InputError(f"multiplier: names {len(circuits)} circuits; give one")
    elif any(each is not None for each in (calibration, products, layers, quantization)):
        raise InputError("calibration, products, layers and quantization need a multiplier")
    subject = Subject(
        model,
        score,
        calibration=calibration,
        batch_norm=False,
        products=products or "all",
        layers=layers,
        quantization=quantization,
        metric=metric,
        lower_is_better=False,
        samples=None,
        tag=tag,
        say=say,
    )
    for circuit in circuits:
        subject.check(circuit)
    converted = subject.prepared(circuits[0]) if circuits else copy_of(unwrapped(model))
    sites = {name: site for name, *_ in subject.products if (site := site_of(converted, name))}
    forward = {name: site.arithmetic.passes[0] for name, site in sites.items()}
    if all(each.kind == "exact" for each in forward.values()):
        raise InputError(
            "model: every product is exact, so there is no error to inspect; give a multiplier"
        )
    subject.products = [
        (name, kind, count, forward[name]._native if name in forward else None)
        for name, kind, count, _ in subject.products
    ]
    positions = {name: i for i, (name, *_) in enumerate(subject.products) if name in sites}
    state = [site.arithmetic for site in sites.values()], ranges(converted)
    subject.inputs.append(["conversion", sha256_of(state)])

    def observe(add: Callable[..., None]) -> float:
        copy = copy_of(converted)
        name_of = names_in(copy)

        def on_product(call: Call) -> None:
            if call.site is None or (position := positions.get(name_of(call.site))) is None:
                return
            operands = [
                None if each is None else each.detach().float().cpu().contiguous().numpy()
                for each in (call.x, call.weight, call.bias, *call.ranges)
            ]
            scheme = call.arithmetic.quantization.native
            add(position, call.kind, scheme, operands, call.window[:3], call.window.groups)

        say(f"measuring {len(sites)} products")
        with observing(on_product):
            return subject.score(copy)

    def score_alone(position: int) -> float:
        copy, exact = copy_of(converted), Arithmetic.of("exact", None)
        for name in sites.keys() - {subject.products[position][0]}:
            site_named(copy, name).use(exact)
        return subject.score(copy)

    passes, rows, value, tables = _native.inspect_external(
        subject, folder, torch.get_num_threads(), observe, score_alone
    )
    text = "\n\n".join(map(aligned, tables))
    return Inspection(folder, value, subject.exact_score, rows_of(passes), rows_of(rows), text)
