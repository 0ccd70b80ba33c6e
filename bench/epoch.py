"""Times an epoch of a shipped model through its table beside PyTorch's exact float32 epoch.

Needs PyTorch and Fashion-MNIST. The two take turns, so that noise falls on both alike.
"""

import argparse
import contextlib
import gzip
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from timed_run import ROOT, Cost, train

BATCH = 128


def load(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, header: int) -> torch.Tensor:
        content = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    return read("images-idx3", 16).reshape(-1, 784) / 255, read("labels-idx1", 8).long()


def pytorch_network(model: str) -> torch.nn.Sequential:
    nn = torch.nn
    if model == "mlp":
        return nn.Sequential(
            nn.Linear(784, 300), nn.ReLU(), nn.Linear(300, 100), nn.ReLU(), nn.Linear(100, 10)
        )
    network = nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )
    for weight in network.parameters():
        if weight.dim() == 4:  # PyTorch's faster layout
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return network


def pytorch_epochs(options: argparse.Namespace) -> Callable[[], list[float]]:
    """PyTorch at its best: float32 samples ready in memory, fused Adam, large test batches."""
    images, labels = load(options.data, "train")
    test_images, test_labels = load(options.data, "t10k")
    test_batch = len(test_images) if options.model == "mlp" else 2 * BATCH

    def run() -> list[float]:
        nn = torch.nn
        network = pytorch_network(options.model)
        optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, eps=1e-7, fused=True)
        seconds = []
        for _ in range(options.epochs):
            start = time.perf_counter()
            for batch in torch.randperm(len(images)).split(BATCH):
                optimizer.zero_grad()
                nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
                optimizer.step()
            with torch.no_grad():
                outputs = torch.cat([network(part) for part in test_images.split(test_batch)])
                (outputs.argmax(1) == test_labels).sum().item()
            seconds.append(time.perf_counter() - start)
        return seconds

    return run


def our_epochs(options: argparse.Namespace) -> Cost:
    return train(
        options.approxnn,
        ROOT / f"models/{options.model}.yaml",
        *("--threads", str(options.threads), "--device", options.device),
        *("--set", f"training.epochs={options.epochs}"),
    )


@contextlib.contextmanager
def busy_programs(count: int) -> Iterator[None]:
    programs = [subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) for _ in range(count)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--approxnn", type=Path, default=ROOT / "build/approxnn")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--model", choices=["mlp", "lenet5"], default="mlp")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--busy", type=int, default=0, help="other programs that hold a core")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    run_pytorch = pytorch_epochs(options)

    ours, theirs, peak = [], [], 0.0
    with busy_programs(options.busy):
        for _ in range(options.rounds):
            cost = our_epochs(options)
            ours.append(cost.epoch_seconds)
            peak = max(peak, cost.megabytes)
            theirs.append(run_pytorch())
    for name, pick in (("best", min), ("median", statistics.median)):
        a, b = (pick([epoch for run in runs for epoch in run]) for runs in (ours, theirs))
        print(f"{name} epoch: approxnn {a:.3f} s, PyTorch {b:.3f} s, time ratio {a / b:.2f}")
    first, last = (min(run[epoch] for run in ours) for epoch in (0, -1))
    print(f"last epoch over first: {last / first:.2f}; peak memory {peak:.0f} MB")
    print(f"PyTorch {torch.__version__}, {options.threads} threads")


if __name__ == "__main__":
    main()
