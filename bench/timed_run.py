"""Runs `approxnn train` for the benchmarks."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    epoch_seconds: list[float]  # with scoring the test data, and the checkpoint
    seconds: float  # the whole command
    megabytes: float


def train(approxnn: Path, model: Path, *flags: str, launcher: Sequence[str] = ()) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        command = [*launcher, str(approxnn), "train", str(model), "--out", folder, "--json", *flags]
        # A direct child's peak memory would start from this process's, PyTorch and all.
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%e %M", *command], capture_output=True, text=True
        )
    if done.returncode != 0:
        sys.exit(done.stderr)
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Cost(json.loads(done.stdout)["epoch_seconds"], seconds, kilobytes / 1024)
