"""Times published networks after `approxnn.torch.convert`, beside the same networks unconverted.

It prints a table of ratios, and the peak memory of ResNet-18. It needs the package, timm and
transformers. Weights and inputs are random, so nothing is downloaded. The models take turns, so
that noise falls on all alike, and each time is the best of its rounds.
"""

import argparse
import copy
import multiprocessing
import re
import resource
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import torch
from resnet import resnet20, seconds_of
from torch import Tensor, nn

import approxnn.torch

# Mitchell's integer table has no short sum of factors, and DRUM's is a single product.
COLUMNS = {
    "mbm:7": ("mbm:7", None),
    "8-bit table": ("mitchell:s8", None),
    "zero_point": ("mitchell:u8", None),
    "sign_magnitude": ("mitchell:u8", {"unsigned": "sign_magnitude"}),
    "rank 1": ("drum:s8:4", None),
}
PROMPT, NEW_TOKENS = 16, 4

Step = Callable[[], object]


def from_timm(name: str) -> nn.Module:
    import timm

    model: nn.Module = timm.create_model(name)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.ones_(module.weight)  # timm starts a block's last one at 0
    return model


def distilgpt2() -> nn.Module:
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(n_layer=6))


def inference(model: nn.Module, x: Tensor) -> Step:
    model.eval()

    def step() -> None:
        with torch.no_grad():
            model(x)

    return step


def training(model: nn.Module, x: Tensor) -> Step:
    optimizer = torch.optim.SGD(model.train().parameters(), 0.01, 0.9)
    labels = torch.arange(len(x)) % 10

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(x), labels))
        optimizer.step()

    return step


def generation(model: nn.Module, x: Tensor) -> Step:
    with torch.no_grad():
        past = model.eval()(x).past_key_values

    def step() -> None:
        token = x[:, -1:]
        with torch.no_grad():
            for _ in range(NEW_TOKENS):
                token = model(token, past_key_values=past).logits.argmax(-1)
        past.crop(-NEW_TOKENS)

    return step


@dataclass(frozen=True)
class Row:
    network: Callable[[], nn.Module]
    work: Callable[[nn.Module, Tensor], Step]
    batch: int = 1
    side: int = 224  # of an image
    threads: int = 2
    products: Literal["layers", "all"] = "layers"

    def made(self, layout: torch.memory_format) -> tuple[nn.Module, Tensor]:
        """The network and its input. Batch normalisation has that input's statistics."""
        torch.manual_seed(1)
        torch.set_num_threads(self.threads)
        model: Any = self.network()
        if self.work is generation:
            return model, torch.randint(50_000, (self.batch, PROMPT))
        x = torch.randn(self.batch, 3, self.side, self.side).to(memory_format=layout)
        torch.optim.swa_utils.update_bn([x], model.to(memory_format=layout))
        return model, x

    def converted(self, model: nn.Module, x: Tensor, column: str) -> nn.Module:
        multiplier, quantization = COLUMNS[column]
        approxnn.torch.convert(model, multiplier, quantization=quantization, products=self.products)
        approxnn.torch.calibrate(model, [x[:1]])
        return model


ROWS = {
    "ResNet-20, inference": Row(resnet20, inference, 64, 32),
    "ResNet-20, a training step": Row(resnet20, training, 64, 32),
    "ResNet-18, inference": Row(partial(from_timm, "resnet18"), inference, 8),
    "ViT-tiny, inference": Row(partial(from_timm, "vit_tiny_patch16_224"), inference, 8),
    "MobileNetV2, inference": Row(partial(from_timm, "mobilenetv2_100"), inference, 8),
    "distilgpt2, generating a token on one thread": Row(
        distilgpt2, generation, threads=1, products="all"
    ),
}


def best_times(row: Row, options: argparse.Namespace) -> list[float]:
    """Of the unconverted network, and then of each column."""
    model, x = row.made(getattr(torch, options.layout))
    models = [model, *(row.converted(copy.deepcopy(model), x, each) for each in options.columns)]
    steps = [row.work(each, x) for each in models]
    rounds = [[seconds_of(step) for step in steps] for _ in range(options.rounds)]
    return [min(times) for times in zip(*rounds, strict=True)]


def peak_memory(column: str | None, layout: str) -> float:
    """In MiB, of a process that does nothing else."""
    row = ROWS["ResNet-18, inference"]
    model, x = row.made(getattr(torch, layout))
    step = row.work(row.converted(model, x, column) if column else model, x)
    for _ in range(3):
        step()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def print_memory(options: argparse.Namespace) -> None:
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        measure = partial(peak_memory, layout=options.layout)
        plain, *peaks = pool.map(measure, [None, *options.columns], chunksize=1)
    cells = [f"{peak / plain:.2f}" for peak in peaks]
    print_row("ResNet-18, peak memory", f"{plain:.0f} MiB", *cells)


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the rows whose names have this, such as vit")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument(
        "--layout", choices=["contiguous_format", "channels_last"], default="contiguous_format"
    )
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'Unknown processor'}, {approxnn.devices()}\n")
    print_row("Work", "PyTorch", *options.columns)
    print_row(*["---"] * (2 + len(options.columns)))
    if options.only.lower() in "resnet-18, peak memory":
        print_memory(options)  # first, while this process is small and has no threads
    for name, row in ROWS.items():
        if options.only.lower() in name.lower():
            plain, *times = best_times(row, options)
            each = plain / (NEW_TOKENS if row.work is generation else 1)
            print_row(name, f"{1e3 * each:.0f} ms", *(f"{time / plain:.2f}" for time in times))


if __name__ == "__main__":
    main()
