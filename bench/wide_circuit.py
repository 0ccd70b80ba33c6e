"""Times a wide integer circuit's netlist beside its C model in a plain loop, on one thread.

The C file defines a function with the file's own name, as EvoApproxLib's do.
"""

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
LOOP = """\
#include <stdint.h>
void multiply(int n, const int32_t* a, const int32_t* b, int64_t* out) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < n; ++j) {
      int64_t sum = 0;
      for (int k = 0; k < n; ++k) sum += CIRCUIT(a[i * n + k], b[j * n + k]);
      out[i * n + j] = sum;
    }
}
"""


def plain_loop_rate(model: Path, bits: int, flags: list[str], folder: Path) -> float:
    (folder / "loop.c").write_text(LOOP)
    command = [os.environ.get("CC", "cc"), *flags, "-w", "-shared", "-fPIC"]
    command += ["-fno-semantic-interposition", "-include", str(model), f"-DCIRCUIT={model.stem}"]
    subprocess.run([*command, folder / "loop.c", "-o", folder / "loop.so"], check=True)
    size = 96
    a, b = np.random.default_rng(1).integers(0, 1 << bits, (2, size, size), np.int32)
    out = np.zeros(a.shape, np.int64)
    pointers = [ctypes.c_void_p(x.ctypes.data) for x in (a, b, out)]
    multiply = ctypes.CDLL(str(folder / "loop.so")).multiply
    return size * out.size / min(timeit.repeat(lambda: multiply(size, *pointers), number=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("circuit", help="the .lut file that was imported from its Verilog")
    parser.add_argument("model", type=Path, help="the .c file")
    parser.add_argument("--approxnn", default=ROOT / "build/approxnn")
    parser.add_argument("--devices", nargs="+", default=["cpu", "cpu:portable"])
    parser.add_argument("--flags", default="-O2 -march=native", help="for the C compiler")
    options = parser.parse_args()

    def approxnn(*arguments: str) -> Any:
        return json.loads(subprocess.check_output([options.approxnn, *arguments, "--json"]))

    bits = min(map(int, approxnn("lut", "info", options.circuit)["bits"].split("x")))
    with tempfile.TemporaryDirectory() as folder:
        plain = plain_loop_rate(options.model, bits, options.flags.split(), Path(folder))
    print(f"{'C model':18} {plain / 1e9:6.4f} G products/s")
    for device in options.devices:
        flags = "--shape", "256x256x256", "--threads", "1", "--device", device
        found = approxnn("bench", "--multiplier", options.circuit, *flags)
        rate = 256**3 / found["seconds"]
        print(f"{found['kernel']:18} {rate / 1e9:6.4f} G products/s, {rate / plain:.1f}x")


if __name__ == "__main__":
    main()
