"""A full disk, a folder that is in use, and a standard output that takes nothing."""

import fcntl
import os
import resource
import subprocess

import numpy as np
import pytest
from run_support import contents
from study_files import NO_GNUPLOT, write_study

TRAIN = ["train", "model.yaml", "--resume", "--out"]
STUDY = ["study", "study.yaml", "--out"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_study(tmp_path, multipliers=["mbm:3"])


def run_out_of_room(approxnn, *arguments):
    """No file may pass 3,000 bytes. Python ignores SIGXFSZ, and hands that on."""
    done = approxnn(
        *arguments,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
        restore_signals=False,
    )
    assert "cannot be written: File too large" in done.stderr and done.stdout == ""


def test_a_full_disk_costs_a_run_nothing(approxnn, tmp_path):
    approxnn(*TRAIN, "run", "--set", "training.epochs=1")
    run_out_of_room(approxnn, *TRAIN, "run")
    assert "not finished" in approxnn.refusal("eval", "run")
    assert "resuming in epoch 2" in approxnn(*TRAIN, "run").stderr
    approxnn(*TRAIN, "unbroken")
    assert contents(tmp_path / "run") == contents(tmp_path / "unbroken")


def test_a_full_disk_is_no_result_of_a_study(approxnn, tmp_path):
    run_out_of_room(approxnn, *STUDY, "out")
    assert not list(tmp_path.rglob("result*"))
    assert approxnn.json(*STUDY, "out", **NO_GNUPLOT)["reused"] == 0


def test_a_full_disk_keeps_the_file_that_was_there(approxnn, tmp_path):
    approxnn(*TRAIN, "run")
    np.save(tmp_path / "x.npy", np.ones((200, 2), np.float32))
    (tmp_path / "old.csv").write_text("old")
    before = contents(tmp_path)
    for command in (["predict", "run", "x.npy"], ["lut", "export", "mbm:7"]):
        run_out_of_room(approxnn, *command, "--out", "old.csv")
    assert contents(tmp_path) == before


def test_every_kind_of_command_keeps_out_of_a_folder_in_use(approxnn, tmp_path):
    approxnn(*TRAIN, "run")
    (tmp_path / "costs.csv").write_text("name,power_mw\nmbm:3,1\n")
    (tmp_path / "out").mkdir()
    held = os.open(tmp_path / "out", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    for command in (
        TRAIN,
        STUDY,
        ["search", "run", "mbm:3", "--costs", "costs.csv", "--out"],
        ["inspect", "run", "--samples", 8, "--out"],
        ["report", "run", "--out"],
    ):
        assert "another run is writing" in approxnn.refusal(*command, "out")
    os.close(held)
    assert contents(tmp_path / "out") == {}


@pytest.mark.parametrize("command", [["--version"], ["--help"], ["lut", "list", "--json"]])
def test_a_result_that_was_lost_is_a_failure(approxnn, command):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [approxnn.program, *command], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1 and "could not be written" in done.stderr
