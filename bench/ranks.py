"""Times an epoch in one process beside the same epoch under mpirun, with one thread a rank.

Needs Open MPI and Fashion-MNIST. The two take turns, so that noise falls on both alike.
"""

import argparse
import statistics
from pathlib import Path

from timed_run import ROOT, train


def epoch_seconds(options: argparse.Namespace, ranks: int) -> list[float]:
    flags = ["--threads", "1", "--set", f"training.epochs={options.epochs}"]
    launcher = []
    if ranks > 1:
        launcher = ["mpirun", "-n", str(ranks)]
        flags += ["--set", f"training.parallel={options.mode}"]
    return train(options.approxnn, options.model, *flags, launcher=launcher).epoch_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--approxnn", type=Path, default=ROOT / "build/approxnn")
    parser.add_argument("--model", type=Path, default=ROOT / "bench/wide.yaml")
    parser.add_argument("--mode", choices=["sync", "async"], default="sync")
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    alone: list[float] = []
    together: list[float] = []
    for _ in range(options.rounds):
        alone += epoch_seconds(options, 1)
        together += epoch_seconds(options, options.ranks)
    for name, pick in (("best", min), ("median", statistics.median)):
        one, many = pick(alone), pick(together)
        print(
            f"{name} epoch: one process {one:.3f} s, {options.ranks} ranks {many:.3f} s, "
            f"speed-up {one / many:.2f}"
        )


if __name__ == "__main__":
    main()
