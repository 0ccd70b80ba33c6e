"""Compares the costs from `lut import --synthesize` with the costs that a folder's files state.

It reads every Verilog file below the folder whose comments give a power, an area and a delay, as
EvoApproxLib's do, and prints Spearman's rank correlation for each of the three.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from timed_run import ROOT

PUBLISHED = {"area": "area_um2", "power": "power_mw", "depth": "delay_ns", "delay_ns": "delay_ns"}


def ranks(values: list[float]) -> NDArray[np.float64]:
    """Equal values share the mean of their ranks."""
    column = np.array(values)[:, None]
    return np.asarray((column > column.T).sum(1) + (column == column.T).sum(1) / 2)


def circuits_in(folders: list[Path]) -> list[Path]:
    """One file for each name. EvoApproxLib's *_pdk45.v repeat its circuits without their cells."""
    files = {file.name: file for folder in folders for file in sorted(folder.rglob("*.v"))}
    return [
        file
        for name, file in sorted(files.items())
        if not name.endswith("_pdk45.v") and "_PWR" in file.read_text(errors="replace")
    ]


def costs_of(file: Path, flags: list[str]) -> dict[str, tuple[float, float]]:
    """The synthesised and the published value of each figure that has both."""
    program = [os.environ.get("APPROXNN", str(ROOT / "build/approxnn")), "lut"]
    with tempfile.TemporaryDirectory() as folder:
        table = f"{folder}/circuit.lut"
        for words in ["import", str(file), "--out", table, *flags], ["info", table, "--json"]:
            done = subprocess.run([*program, *words], capture_output=True, text=True)
            if done.returncode != 0:
                sys.exit(done.stderr)
    info = json.loads(done.stdout)
    pairs = {ours: (info["synthesis"][ours], info[theirs]) for ours, theirs in PUBLISHED.items()}
    return {name: pair for name, pair in pairs.items() if None not in pair}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--liberty", help="the cell library to map to")
    arguments = parser.parse_args()
    flags = ["--synthesize", *(["--liberty", arguments.liberty] if arguments.liberty else [])]
    files = circuits_in(arguments.folders)
    if len(files) < 3:
        sys.exit(
            f"found {len(files)} Verilog files with costs in their comments; give three or more"
        )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        circuits = list(pool.map(lambda file: costs_of(file.resolve(), flags), files))
    for name, published in PUBLISHED.items():
        if pairs := [circuit[name] for circuit in circuits if name in circuit]:
            ours, theirs = (ranks(list(values)) for values in zip(*pairs, strict=True))
            correlation = np.corrcoef(ours, theirs)[0, 1]
            print(f"{name} against {published}: {correlation:.3f} on {len(pairs)} circuits")


if __name__ == "__main__":
    main()
