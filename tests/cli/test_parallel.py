"""Training under a real mpirun."""

import csv
import json
import os
import signal

import numpy as np
import pytest
from conftest import ROOT
from markers import IS_SANITIZED
from mpi_support import launched, mpirun, needs_mpi, rank_processes
from numpy_model import F, load_tensors, matmul, random_table, same_bits, save_raw, save_tensors
from run_support import contents, wait_for

SPIRALS = ROOT / "models/spirals.yaml"
SYNC, ASYNC = (["--set", f"training.parallel={mode}"] for mode in ("sync", "async"))
SAMPLES, FEATURES, CLASSES = 203, 6, 3
ALL_INTEGER = dict.fromkeys(["forward", "weight_gradient", "input_gradient"], "integer.bin")
HIDDEN = [
    {"type": "approx_dense", "units": 24},
    "relu",
    {"type": "dropout", "rate": 0.25},
    {"type": "approx_dense", "units": CLASSES},
]


def write_model(folder, **keys):
    """Writes model.yaml, its data and an asymmetric table. Returns the features."""
    random = np.random.default_rng(1)
    x = random.uniform(-1, 1, (SAMPLES, FEATURES)).astype(F)
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", x[:, :CLASSES].argmax(axis=1))
    save_raw(folder / "table.bin", random_table(5, seed=1))
    np.outer(np.arange(256) & ~3, np.arange(256)).astype("<u2").tofile(folder / "integer.bin")
    model = {
        "data": {"train": {"features": "x.npy", "labels": "y.npy"}},
        "layers": HIDDEN,
        "multiplier": "table.bin",
        "loss": "softmax_cross_entropy",
        "training": {"epochs": 3, "batch_size": 16},
    } | keys
    (folder / "model.yaml").write_text(json.dumps({k: v for k, v in model.items() if v}))
    return x


def train(out, *flags):
    return ["train", "model.yaml", "--out", out, *flags]


def weights(run):
    return load_tensors(run / "model.safetensors")


def arrivals(run):
    with open(run / "arrivals.csv") as file:
        return [{key: int(value) for key, value in row.items()} for row in csv.DictReader(file)]


def assert_uses_each_batch_once(rows, epochs, batches):
    used = sorted((row["epoch"], row["batch"]) for row in rows)
    assert used == [(epoch + 1, batch) for epoch in range(epochs) for batch in range(batches)]


@needs_mpi
@pytest.mark.parametrize(
    "ranks, optimizer, multiplier",
    [
        (5, {"type": "dc_sgd", "learning_rate": 0.1}, "table.bin"),
        (3, {"type": "adam", "clip_norm": 1, "schedule": {"type": "cosine"}}, "table.bin"),
        (4, {"type": "sgd"}, ALL_INTEGER),
    ],
)
def test_a_replay_gives_the_real_runs_bits(approxnn, tmp_path, ranks, optimizer, multiplier):
    write_model(tmp_path, optimizer=optimizer, multiplier=multiplier)
    result, log = mpirun(approxnn, [ranks, *train("real", *ASYNC, "--json")])
    approxnn(*train("again", "--replay", "real", "--device", "reference"))
    assert contents(tmp_path / "again") == contents(tmp_path / "real")

    rows = arrivals(tmp_path / "real")
    assert_uses_each_batch_once(rows, epochs=3, batches=13)
    last_step = dict.fromkeys(range(ranks - 1), 0)
    for row in rows:
        assert row["staleness"] == row["step"] - 1 - last_step[row["worker"]]
        last_step[row["worker"]] = row["step"]
    assert all(last_step.values())
    ages = [row["staleness"] for row in rows]
    assert json.loads(result)["staleness"] == {"mean": np.mean(ages), "max": max(ages)}
    assert log.count("epoch 3/3") == 1


@needs_mpi
def test_one_asynchronous_worker_equals_one_process(approxnn, tmp_path):
    write_model(tmp_path, optimizer={"type": "dc_sgd"})
    _, log = mpirun(approxnn, [2, *train("real", *ASYNC)])
    approxnn(*train("alone"))
    for name in ["model.safetensors", "metrics.csv"]:
        assert contents(tmp_path / "real")[name] == contents(tmp_path / "alone")[name]
    assert "equals SGD" in log

    assert "no arrivals" in approxnn.refusal(*train("x", "--replay", "alone"))
    for change, cause in [
        (["--set", "training.seed=2"], "training.seed"),
        (["--set", "training.epochs=4"], "3 whole epochs"),
        (["--multiplier", "mbm:7"], "the table"),
        (["--init", "alone/model.safetensors"], "other weights"),
    ]:
        assert cause in approxnn.refusal(*train("x", "--replay", "real", *change))
    assert not (tmp_path / "x").exists()


@needs_mpi
def test_two_synchronous_ranks_add_their_parts_sums_and_nothing_else(approxnn, tmp_path):
    x = write_model(
        tmp_path,
        layers=[{"type": "approx_dense", "units": CLASSES}],
        loss="mse",
        optimizer={"type": "sgd", "learning_rate": 0.125},
        training={"epochs": 2, "batch_size": 48, "shuffle": False},
    )
    y, w, b = x[:, :CLASSES] ** 2, x[:CLASSES].copy(), x[0, :CLASSES].copy()
    np.save(tmp_path / "y.npy", y)
    save_tensors(tmp_path / "initial.safetensors", {"0.weight": w, "0.bias": b})
    mpirun(approxnn, [2, *train("run", *SYNC, "--init", "initial.safetensors")])

    table = random_table(5, seed=1)
    for first in 2 * list(range(0, SAMPLES, 48)):
        batch = x[first : first + 48]
        error = matmul(table, batch, w.T) + b - y[first : first + 48]
        dy = 2 * error / F(error.size)
        parts = [slice(len(batch) // 2), slice(len(batch) // 2, None)]
        w -= F(0.125) * np.add(*(matmul(table, batch[part].T, dy[part]).T for part in parts))
        b -= F(0.125) * np.add(*(np.cumsum(dy[part], axis=0)[-1] for part in parts))
    found = weights(tmp_path / "run")
    assert same_bits(found["0.weight"], w) and same_bits(found["0.bias"], b)


@needs_mpi
@pytest.mark.parametrize("batch", [24, 67])  # the last batch has 11 samples, or 2 for 3 ranks
def test_sync_stays_within_the_derived_tolerance_of_one_process(approxnn, tmp_path, batch):
    rate, epochs = 0.25, 2
    write_model(
        tmp_path,
        layers=[{"type": "dense", "units": CLASSES}],
        multiplier=None,
        optimizer={"type": "sgd", "learning_rate": rate},
        training={"epochs": epochs, "batch_size": batch},
    )
    result, _ = mpirun(approxnn, [3, *train("split", *SYNC, "--json")])
    alone = approxnn.json(*train("alone"))
    split, whole = (
        np.concatenate([w.ravel() for w in weights(tmp_path / run).values()])
        for run in ("split", "alone")
    )
    # This loss is convex with curvature below (FEATURES + 1) / 2 < 2 / rate, so a step never widens
    # a difference, and the steps' roundings just add up. No weight reaches 2, and a gradient's
    # terms total at most 1. It is rounded `batch` times in its sum, and before that by the logits'
    # error (n products of total at most 2n) and a few operations. Both runs round.
    assert np.abs(whole).max() < 2
    n = FEATURES + 1
    per_weight = 2 * 2.0**-24 * (rate * (batch + 2 * n * n + 16) + 2)
    tolerance = epochs * -(-SAMPLES // batch) * per_weight * np.sqrt(whole.size)
    assert np.linalg.norm(split - whole) <= tolerance < 1e-3
    # The loss changes by at most sqrt(2n) times the weights' distance.
    assert abs(json.loads(result)["train_loss"] - alone["train_loss"]) <= np.sqrt(2 * n) * tolerance


@needs_mpi
def test_a_synchronous_step_has_one_processs_products_and_dropout(approxnn, tmp_path):
    training = {"epochs": 1, "batch_size": SAMPLES}
    optimizer = {"type": "sgd", "learning_rate": 1}
    write_model(tmp_path, multiplier="trunc:7", optimizer=optimizer, training=training)
    for run in ["split", "again"]:
        mpirun(approxnn, [4, *train(run, *SYNC)])
    approxnn(*train("alone"))
    assert contents(tmp_path / "split") == contents(tmp_path / "again")
    # Only the order of one sum differs. Initial weights are below 1/2, so a hidden value is below
    # 4 with dropout's 4/3, and so is the total of a gradient's terms. The update rounds once more.
    tolerance = 2 * 2.0**-24 * (4 * SAMPLES + 5)
    split, whole = weights(tmp_path / "split"), weights(tmp_path / "alone")
    assert all(np.all(np.abs(split[name] - whole[name]) <= tolerance) for name in whole)


@needs_mpi
def test_synchronous_ranks_quantise_with_the_whole_batchs_ranges(approxnn, tmp_path):
    # With the weights held still, Adam's first moment collects the gradients. The last batch has
    # two samples for three ranks.
    write_model(
        tmp_path,
        multiplier=ALL_INTEGER,
        optimizer={"learning_rate": 0},
        training={"epochs": 1, "batch_size": 67},
    )
    mpirun(approxnn, [3, *train("split", *SYNC)])
    approxnn(*train("alone"))
    ranges, states = (
        [load_tensors(tmp_path / run / f"{name}.safetensors") for run in ("split", "alone")]
        for name in ("buffers", "checkpoint")
    )
    assert len(ranges[1]) == 2 and all(same_bits(ranges[0][n], ranges[1][n]) for n in ranges[1])
    for name in ["optimizer.first.0.weight", "optimizer.first.3.weight"]:
        # Integer sums are exact, and scaling and adding them rounds about eight times.
        assert np.all(np.abs(states[0][name] - states[1][name]) <= 8 * 4 * 2.0**-24)
        assert np.abs(states[1][name]).max() > 1e-3


@needs_mpi
def test_a_synchronous_resume_hands_every_rank_the_whole_state(approxnn, tmp_path):
    training = {"epochs": 2, "batch_size": 41, "workers": 7}  # two wait out the first epoch
    write_model(tmp_path, multiplier="integer.bin", training=training)
    mpirun(approxnn, [2, *train("unbroken", *SYNC)])
    mpirun(approxnn, [2, *train("run", *SYNC, "--set", "training.epochs=1")])
    mpirun(approxnn, [2, *train("run", *SYNC, "--resume")])
    assert contents(tmp_path / "run") == contents(tmp_path / "unbroken")


@needs_mpi
@pytest.mark.parametrize("mode", [SYNC, ASYNC], ids=["sync", "async"])
def test_a_job_ends_with_any_rank_and_resumes_on_other_ranks(approxnn, tmp_path, mode):
    units = 160 if IS_SANITIZED else 400
    layers = 2 * [{"type": "approx_dense", "units": units}, "relu"] + HIDDEN[-1:]
    training = {"batch_size": 41, "epochs": 12}
    write_model(
        tmp_path, layers=layers, multiplier="mbm:7", optimizer={"type": "dc_sgd"}, training=training
    )
    command = train("run", *mode, "--resume")
    for ranks, victim, number in [
        (3, 2, signal.SIGKILL),
        (4, 1, signal.SIGTERM),
        (2, 0, signal.SIGKILL),
    ]:
        # The slow device keeps the run from finishing first.
        with launched(approxnn, [ranks, *command, "--device", "reference"]) as job:
            wait_for(job, "/12: train")
            os.kill(rank_processes(job)[victim], number)
            # The pipes close only when every rank has gone.
            _, log = job.communicate(timeout=30)
        assert job.returncode != 0
        assert number == signal.SIGKILL or "saved a checkpoint" in log
    _, log = mpirun(approxnn, [3, *command])
    assert "epoch 1/12" not in log and "epoch 12/12" in log
    if mode == ASYNC:
        rows = arrivals(tmp_path / "run")
        assert {row["workers"] for row in rows} == {1, 2, 3}
        assert_uses_each_batch_once(rows, epochs=12, batches=5)
        approxnn(*train("again", "--replay", "run"))
        assert contents(tmp_path / "again") == contents(tmp_path / "run")


@needs_mpi
@pytest.mark.parametrize(
    "change, cause",
    [
        (["--set", "training.seed=2"], "training.seed is 2 here"),
        (["--multiplier", "mbm:7"], "is the table"),
        (["--set", "data.train.features=other.npy"], "the data's hash"),
        (["--device", "cuda:999"], "cuda:999"),
    ],
)
def test_a_rank_that_differs_is_named(approxnn, tmp_path, change, cause):
    np.save(tmp_path / "other.npy", -write_model(tmp_path))
    command = train("run", *SYNC)
    result, log = mpirun(approxnn, [1, *command], [1, *command, *change], status=2)
    assert "error: rank 1: " in log and cause in log and log.count("error:") == 1
    assert result == "" and not (tmp_path / "run").exists()


@needs_mpi
def test_rank_0_alone_reports_bad_input_and_divergence(approxnn, tmp_path):
    write_model(tmp_path, optimizer={"type": "sgd"})
    approxnn(*train("old", "--set", "training.seed=2"))
    for command, status, cause in [
        (train("run"), 2, "training.parallel is none"),
        (train("old", *SYNC, "--resume"), 2, "training.seed was 2"),
        (train("run", *ASYNC, "--set", "optimizer.learning_rate=1e30"), 3, "learning_rate"),
    ]:
        _, log = mpirun(approxnn, [3, *command], status=status)
        assert log.count("error:") == 1 and cause in log


@needs_mpi
def test_ranks_share_the_hosts_cores(approxnn):
    one_epoch = ["--set", "training.epochs=1"]
    _, log = mpirun(approxnn, [2, "train", SPIRALS, "--out", "run", *SYNC, *one_epoch])
    assert f"threads on rank 0: {max(1, len(os.sched_getaffinity(0)) // 2)}\n" in log


def test_without_a_launcher_mpi_is_never_loaded(approxnn):
    command = ["train", SPIRALS, "--out", "run"]
    assert "under mpirun" in approxnn.refusal(*command, *ASYNC)
    log = approxnn(*command, *SYNC, env=os.environ | {"LD_DEBUG": "files"}).stderr
    assert "there is one rank" in log
    assert "file=libstdc++" in log and "libmpi" not in log


@needs_mpi
def test_ranks_draw_as_one_process_does_in_a_grouped_convolution(approxnn, tmp_path):
    write_model(
        tmp_path,
        data={"train": {"features": "x.npy", "labels": "y.npy"}, "shape": [2, 1, 3]},
        layers=[
            {"type": "approx_conv2d", "filters": 4, "kernel": [1, 2], "groups": 2},
            "flatten",
            {"type": "dense", "units": CLASSES},
        ],
        multiplier={"operands": "e4m3", "rounding": "stochastic", "scaling": "tensor"},
        optimizer={"type": "sgd", "learning_rate": 1},
        training={"epochs": 1, "batch_size": SAMPLES},
    )
    mpirun(approxnn, [2, *train("split", *SYNC)])
    approxnn(*train("alone"))
    split, whole = weights(tmp_path / "split"), weights(tmp_path / "alone")
    assert np.abs(split["0.weight"] - whole["0.weight"]).max() < 1e-6


@needs_mpi
def test_ranks_that_divide_a_narrow_sum_say_so(approxnn, tmp_path):
    write_model(tmp_path, multiplier={"operands": "bf16", "accumulator": "bf16"})
    assert "depend on the number of ranks" in mpirun(approxnn, [2, *train("run", *SYNC)])[1]
