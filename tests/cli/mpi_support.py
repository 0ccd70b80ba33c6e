"""Starts the command under Open MPI's mpirun, on this host's loopback alone."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import PROGRAM

LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}

needs_mpi = pytest.mark.skipif(
    not shutil.which("mpirun") or not (PROGRAM.parent / "src/parallel/approxnn_mpi.so").exists(),
    reason="needs mpirun and a build with MPI",
)


@contextmanager
def launched(approxnn, *groups):
    """mpirun's process. Each group is a number of ranks, then their arguments."""
    words = [w for n, *arguments in groups for w in (":", "-n", n, approxnn.program, *arguments)]
    with subprocess.Popen(
        ["mpirun", "--oversubscribe", "--bind-to", "none", *map(str, words[1:])],
        cwd=approxnn.folder,
        # Open MPI leaks in modules that it has unloaded by then, which no suppression can name.
        env=os.environ | LOOPBACK | {"ASAN_OPTIONS": "detect_leaks=0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            yield job
        finally:
            job.terminate()


def mpirun(approxnn, *groups, status=0):
    """Standard output and standard error."""
    with launched(approxnn, *groups) as job:
        result, log = job.communicate(timeout=120)
    assert job.returncode == status, log
    return result, log


def rank_processes(job):
    """Process ids, by rank."""
    found = {}
    for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
        variables = Path(f"/proc/{child}/environ").read_bytes().split(b"\0")
        rank = next(v for v in variables if v.startswith(b"OMPI_COMM_WORLD_RANK="))
        found[int(rank.split(b"=")[1])] = int(child)
    return found
