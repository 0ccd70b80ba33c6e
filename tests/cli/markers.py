"""What a test needs of the machine or the build, as markers that skip it with the reason."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, ROOT

IS_SANITIZED = b"__asan_init" in PROGRAM.read_bytes()
CIRCUITS = Path(named).resolve() if (named := os.environ.get("APPROXNN_CIRCUITS")) else None
SHARED_DATA = Path(named).resolve() if (named := os.environ.get("APPROXNN_SHARED_DATA")) else None


def has_fashion_mnist():
    ask = ["bash", "-c", "source scripts/setup.sh && has_fashion_mnist"]
    return subprocess.run(ask, cwd=ROOT).returncode == 0


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"needs {name}")


needs_icarus = needs_program("iverilog")
needs_verilator = needs_program("verilator")
needs_yosys = needs_program("yosys")
needs_ghdl = needs_program("ghdl")
needs_octave = needs_program("octave-cli")
needs_circuits = pytest.mark.skipif(
    not CIRCUITS, reason="needs $APPROXNN_CIRCUITS, a folder of EvoApproxLib circuits"
)
needs_shared_data = pytest.mark.skipif(not SHARED_DATA, reason="needs $APPROXNN_SHARED_DATA")
needs_fashion_mnist = pytest.mark.skipif(not has_fashion_mnist(), reason="needs Fashion-MNIST")
