"""Writes small valid files for the fuzzer to start from, into a folder for each parser."""

import gzip
import io
import json
import struct
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
TABLE = np.outer(range(8), range(8))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def safetensors(name, array, /, **metadata):
    tensor = {"dtype": "I32", "shape": array.shape, "data_offsets": [0, 4 * array.size]}
    header = json.dumps({"__metadata__": metadata, name: tensor}).encode()
    return struct.pack("<Q", len(header)) + header + array.astype("<i4").tobytes()


def lut(kind):
    facts = {"lut_version": "1", "kind": kind, "bits": "3x3", "name": "n", "origin": "o"}
    return safetensors("table", TABLE % 16, power_mw="0.5", **facts)


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern)]


IDX = struct.pack(">4B3I", 0, 0, 8, 3, 2, 2, 2) + bytes(8)
ROWS = "\n".join(", ".join(map(str, row)) for row in TABLE)
COSTS = "// PDK45_PWR = 0.084 mW\n// PDK45_AREA = 21.5 um2\n"
OUTCOME = {"version": 1, "key": "key", "divergence": "", "device": "cpu", "program": "p"}
OUTCOME |= {"seconds": 1, "train_loss": 0.5, "test_loss": 0.5, "test_accuracy": 0.5}
OUTCOME |= {"validation_loss": None, "validation_accuracy": None}
SEEDS = {
    "npy": [npy(TABLE.astype(t, order=o)) for t in ("u1", ">i4", "<f2", "<f8") for o in "CF"],
    "binary": [IDX, gzip.compress(IDX), bytes(3073), *files("lut/M*_3.bin")],
    "safetensors": [
        lut("mantissa"),
        lut("signed"),
        safetensors("arrivals", np.array([[2, 1, 0], [2, 0, 2], [1, 0, 1]])),
        json.dumps(OUTCOME),
        *files("tests/stored/*/run/*.safetensors", "tests/stored/*/run/tables/*"),
    ],
    "csv": [
        "x,y,label\n1,2.5,a\n-3e2,4,b\n",
        '\ufeffsep=;\r\nA title\r\n\r\n"x";Label\r\n1,5;"a ""b"""\r\n1.000,5;2\r\n',
        "1\t2\n3\t4\n",
        "name,power_mw,delay_ns,area_um2\nmbm:7,0.1,n/a,3\nmine.lut,2,1,\n",
        *files("tests/stored/*/run/metrics.csv"),
    ],
    "yaml": [
        *files("models/*.yaml"),
        "model: {training: {seed: 1}}\nmode: evaluate\nmultipliers: exact\ninit: w\ncosts: c\n"
        "set: {training: {epochs: 1}}\nvary: {a: [{b: [1]}, ~]}\n",
        "data: {train: {file: a.csv, label: [y]}, test: {features: x, labels: y}, shape: 2}\n"
        "layers: [approx_conv2d, dropout, tanh]\nloss: mse\nmultiplier: {forward: exact:s2}\n"
        "--set layers[0]={type: approx_conv2d, filters: 1, kernel: [1, 2]}",
        "data: spirals\nlayers: [{type: approx_dense, units: 1}]\nloss: mse\nmultiplier: mbm:2\n"
        "optimizer: {type: rmsprop, schedule: {type: step, every: 2}}\n"
        "training: {parallel: async, workers: 2}\n--set multiplier.forward=trunc:12",
        "model: {data: spirals, layers: [&a {type: approx_dense, units: 2}, *a], loss: mse}\n"
        "mode: finetune\nmultipliers: [mbm:1..3, drum:u4:3]\nseeds: [1, 2]\nenergy: power\n"
        "set: {training.epochs: 1}\nvary: {layers.0.units: [2, 3], passes: [forward, all]}\n"
        "finetune: {optimizer: {type: sgd, schedule: cosine}}\n",
    ],
    "dump": [
        ROWS,
        "# approxnn table: --kind signed --bits 1x1 --order twos --radix 16\n@0\n0\n0\n0\n2'h1\n",
        ",0,1\n0,0,0\n1,0,1.0e+00\n",
        "# a=x b=x p=x\n# a=0 b = 0 p: 0\n# 0 x 1 -> 0\n# 1 * 0 = 0\n# 1;1;1\n",
        COSTS + "".join(f"{a} {b} {a * b}\n" for a in range(-2, 2) for b in range(-2, 2)),
        *("\n".join(format(v, form) for v in TABLE.flat) for form in ("d", "02x", "#x", "06b")),
    ],
    "c": [
        COSTS + "#include <stdint.h>\nnamespace n { int f(uint8_t a, uint8_t b) { g(a, b); } }",
        'extern "C" float f(const float x, float y) { /* x */ return x * y; }',
        "static const int t[8][8] = {{" + ROWS.replace("\n", "},\n{") + "}};",
    ],
    "verilog": [
        *files("examples/verilog/*.v"),
        "module m #(parameter W = 8) (a, \\b , o); input signed [W-1:0] a, \\b ; output [15:0] o;\n"
        "wire [2031:0] n; assign n[0] = a[1] & 1'bz; (* keep *) bufif1 g(o[0], n[0], a[0]);"
        "endmodule",
    ],
}

for parser, seeds in SEEDS.items():
    folder = Path(sys.argv[1]) / parser / "corpus"
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
