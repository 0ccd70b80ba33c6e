"""Input past a stated limit is refused by name, without the memory that it asks for."""

import gzip
import json
import os
import random
import resource
import shutil
import struct

import pytest
from conftest import ROOT
from markers import IS_SANITIZED

MIB, GIB = 1 << 20, 1 << 30
MODEL = """\
data: spirals
multiplier: mbm:3
layers: [{type: approx_dense, units: 3}]
loss: softmax_cross_entropy
"""


@pytest.fixture
def refusal(approxnn, tmp_path):
    def cap_memory():
        if not IS_SANITIZED:  # AddressSanitizer reserves terabytes of addresses
            resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB))

    def run(*arguments):
        threads = ["--threads", 1] if arguments[0] in ("train", "study") else []
        return approxnn.refusal(*arguments, *threads, preexec_fn=cap_memory)

    (tmp_path / "m.yaml").write_text(MODEL)
    yield run
    shutil.rmtree(tmp_path)  # a tool that copies it would fill in the holes


def write(path, start, zeros=0):
    """The zeros are a hole, which takes no room on the disk."""
    path.write_bytes(start.encode() if isinstance(start, str) else start)
    os.truncate(path, path.stat().st_size + zeros)


def npy(*shape):
    header = repr({"descr": "|u1", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def safetensors(size, shape=None):
    tensor = {"dtype": "U8", "shape": shape or [size], "data_offsets": [0, size]}
    header = json.dumps({"table": tensor}).encode()
    return struct.pack("<Q", len(header)) + header


def idx(mebibytes):
    return struct.pack(">4B2I", 0, 0, 8, 2, mebibytes, MIB)


def study(axes, more=""):
    vary = "".join(f"  key{axis}: {list(range(100))}\n" for axis in range(axes))
    return f"model: m.yaml\nmultipliers: [mbm:3]\nvary:\n{vary}{more}"


def data(files):
    return ["train", "m.yaml", "--out", "out", "--set", f"data={{train: {{{files}}}}}"]


TRAIN, STUDY = ["train", "x.yaml", "--out", "out"], ["study", "x.yaml", "--out", "out"]
COSTS = ["report", ROOT / "tests/stored/version-1/run", "--out", "out", "--costs", "x.csv"]
WEIGHTS = ["train", "m.yaml", "--out", "out", "--init", "x.safetensors"]
NPY, GZIP = data("features: x.npy, labels: y"), data("features: x.gz, labels: y")
CSV = data("file: x.csv, label: y")
ANCHORS = "a: " + "".join(f"&a{i} [" for i in range(30)) + "1," * 9000 + "]" * 30
NOISE = random.Random(1).randbytes(2 * MIB)

# The command, the file's name, how it starts, the zeros that follow, and the message.
PAST_A_LIMIT = {
    "model size": (TRAIN, "x.yaml", MODEL, MIB, "limit of 1,048,576"),
    "nesting": (TRAIN, "x.yaml", "a: " + "[" * 33 + "]" * 33, 0, "deeper than 32"),
    "nested alias": (TRAIN, "x.yaml", f"a: &a {'[' * 32}{']' * 32}\nb: [*a]", 0, "deeper than 32"),
    "values": (TRAIN, "x.yaml", "a: [" + "1," * 100_000 + "]", 0, "more than 100,000 values"),
    "anchors": (TRAIN, "x.yaml", ANCHORS, 0, "more than 100,000 values"),
    "long text": (TRAIN, "x.yaml", f"a: &a {'x' * 99_999}\nb: [{'*a,' * 20_000}]", 0, "100,000"),
    "layers": (TRAIN, "x.yaml", MODEL.replace("[", "[" + "relu," * 1000), 0, "limit is 1000"),
    "units": (TRAIN, "x.yaml", MODEL.replace("3}", "16777217}"), 0, "to 16,777,216"),
    "parameters": (
        TRAIN,
        "x.yaml",
        MODEL.replace("[", "[" + "{type: dense, units: 20000}," * 2),
        0,
        "limit is 268,435,456",
    ),
    "workers": (TRAIN, "x.yaml", MODEL + "training: {workers: 1025}", 0, "to 1,024"),
    "epochs": (TRAIN, "x.yaml", MODEL + "training: {epochs: 1000001}", 0, "to 1,000,000"),
    "study size": (STUDY, "x.yaml", study(1), MIB, "limit of 1,048,576"),
    "runs": (STUDY, "x.yaml", study(4), 0, "300000000 runs; the limit is 100,000"),
    "runs times none": (STUDY, "x.yaml", study(4, "  last: []"), 0, "give 'last' a list"),
    "variants": (STUDY, "x.yaml", study(2, f"set: {{a: {[1] * 9000}}}"), 0, "1,000,000 values"),
    "costs size": (COSTS, "x.csv", "name,power_mw\n", 64 * MIB, "limit of 67,108,864"),
    "lut size": (["lut", "info", "x.lut"], "x.lut", safetensors(GIB), GIB, "of 268,435,456"),
    "raw size": (["lut", "info", "x.bin"], "x.bin", "", GIB, "limit of 268,435,456"),
    "npy table": (["lut", "import", "x.npy", "--out", "t.lut"], "x.npy", npy(GIB), GIB, "268,435"),
    "dump size": (["lut", "import", "x.txt", "--out", "t.lut"], "x.txt", "", GIB, "268,435,456"),
    "weights size": (WEIGHTS, "x.safetensors", safetensors(17 * GIB), 17 * GIB, "16 GiB"),
    "weights cut": (WEIGHTS, "x.safetensors", safetensors(15 * GIB), 9, "cut short?"),
    "header size": (WEIGHTS, "x.safetensors", struct.pack("<Q", GIB), GIB, "at most 16 MiB"),
    "header list": (WEIGHTS, "x.safetensors", safetensors(1, [1] * 33), 1, "of 32 dimensions"),
    "npy size": (NPY, "x.npy", npy(17, GIB), 17 * GIB, "limit of 16 GiB"),
    "npy cut": (NPY, "x.npy", npy(15, GIB), 9, "cut short?"),
    "gzip size": (GZIP, "x.gz", gzip.compress(idx(17 << 10)), 0, "limit of 16 GiB"),
    "gzip cut": (GZIP, "x.gz", gzip.compress(idx(2000) + NOISE, 1), 0, "holds 2,097,152 bytes"),
    "gzip goes on": (
        GZIP,
        "x.gz",
        gzip.compress(idx(1)) + gzip.compress(bytes(MIB)) * 2000,
        0,
        "goes on after the 1,048,576 bytes",
    ),
    "csv size": (CSV, "x.csv", "a,y\n", 16 * GIB, "limit of 17,179,869,184"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(refusal, tmp_path, case):
    command, name, start, zeros, message = PAST_A_LIMIT[case]
    write(tmp_path / name, start, zeros)
    said = refusal(*command)
    assert name in said and message in said


def test_rows_past_the_limit_of_columns_are_not_all_kept(refusal, tmp_path):
    write(tmp_path / "x.csv", "a,y\n" + ("," * 999_999 + "1,1\n") * 50)
    assert "x.csv:2: the row is past the limit of 1,000,000 columns" in refusal(*CSV)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("model.yaml", "past the limit"),
        ("metrics.csv", "past the limit"),
        ("tables/mbm_3-435605f64f18.lut", "past the limit"),
        ("model.safetensors", "appended"),
        ("buffers.safetensors", "appended"),
        ("checkpoint.safetensors", "appended"),
    ],
)
def test_a_swollen_file_in_a_run_is_refused(refusal, tmp_path, name, message):
    shutil.copytree(ROOT / "tests/stored/version-1/run", tmp_path / "run")
    os.truncate(tmp_path / "run" / name, 2 * GIB)
    said = refusal("report", "run", "--out", "out")
    assert name in said and message in said
