"""Shows how a run's time and memory grow at ten times the data, the width and the batch.

The network has one hidden layer, so its work is in proportion to its width. The data is random.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from timed_run import ROOT, Cost, train

SIZES = {"samples": 20_000, "width": 300, "batch": 128}
FEATURES = 784


def write_model(folder: Path, samples: int, width: int, batch: int) -> Path:
    folder.mkdir()
    random = np.random.default_rng(1)
    np.save(folder / "x.npy", random.integers(256, size=(samples, FEATURES), dtype=np.uint8))
    np.save(folder / "y.npy", random.integers(10, size=samples))
    hidden, last = ({"type": "approx_dense", "units": units} for units in (width, 10))
    model = {
        "data": {"train": {"features": "x.npy", "labels": "y.npy"}},
        "multiplier": "mbm:7",
        "layers": [hidden, "tanh", last],  # ReLU's zeros would make the work vary
        "loss": "softmax_cross_entropy",
        "training": {"epochs": 1, "batch_size": batch},
    }
    (folder / "model.yaml").write_text(json.dumps(model))
    return folder / "model.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--approxnn", type=Path, default=ROOT / "build/approxnn")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cases = {", ".join(f"{name} {size}" for name, size in SIZES.items()): SIZES}
    cases |= {f"10x the {name}": SIZES | {name: 10 * size} for name, size in SIZES.items()}
    costs: dict[str, list[Cost]] = {name: [] for name in cases}
    with tempfile.TemporaryDirectory() as folder:
        models = {name: write_model(Path(folder, name), **sizes) for name, sizes in cases.items()}
        for _ in range(options.rounds):
            for name, model in models.items():
                costs[name].append(train(options.approxnn, model))

    best = {name: min(runs, key=lambda cost: cost.seconds) for name, runs in costs.items()}
    base = next(iter(best.values()))
    for name, cost in best.items():
        print(
            f"{name:<36} {cost.seconds:6.2f} s ({cost.seconds / base.seconds:4.1f}x)"
            f" {cost.megabytes:5.0f} MB ({cost.megabytes / base.megabytes:3.1f}x)"
        )


if __name__ == "__main__":
    main()
