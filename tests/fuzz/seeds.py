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


def lut(kind):
    facts = {"lut_version": "1", "kind": kind, "bits": "3x3", "name": "n", "origin": "o"}
    table = {"dtype": "I16", "shape": [8, 8], "data_offsets": [0, 128]}
    header = json.dumps({"__metadata__": facts | {"power_mw": "0.5"}, "table": table}).encode()
    return struct.pack("<Q", len(header)) + header + (TABLE % 16).astype("<i2").tobytes()


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for path in ROOT.glob(pattern)]


IDX = struct.pack(">4B3I", 0, 0, 8, 3, 2, 2, 2) + bytes(8)
ROWS = "\n".join(", ".join(map(str, row)) for row in TABLE)
COSTS = "// PDK45_PWR = 0.084 mW\n// PDK45_AREA = 21.5 um2\n"
SEEDS = {
    "npy": [npy(TABLE.astype(t, order=o)) for t in ("u1", ">i4", "<f2", "<f8") for o in "CF"],
    "binary": [IDX, gzip.compress(IDX), bytes(3073), *files("lut/M*_3.bin")],
    "safetensors": [lut("mantissa"), lut("signed"), *files("tests/stored/*/run/**/*.*s")],
    "csv": [
        "x,y,label\n1,2.5,a\n-3e2,4,b\n",
        '\ufeffsep=;\r\nA title\r\n\r\n"x";Label\r\n1,5;"a ""b"""\r\n1.000,5;2\r\n',
        "1\t2\n3\t4\n",
        "name,power_mw,delay_ns,area_um2\nmbm:7,0.1,n/a,3\nmine.lut,2,1,\n",
    ],
    "yaml": [
        *files("models/*.yaml", "tests/stored/*/run/model.yaml"),
        "model: {data: spirals, layers: [&a {type: approx_dense, units: 2}, *a], loss: mse}\n"
        "mode: finetune\nmultipliers: [mbm:1..3, drum:u4:2]\nseeds: [1, 2]\nenergy: power\n"
        "set: {training.epochs: 1}\nvary: {layers.0.units: [2, 3], passes: [forward, all]}\n"
        "finetune: {optimizer: {type: sgd, schedule: cosine}}\n",
    ],
    "dump": [
        ROWS,
        COSTS + "".join(f"{a} {b} {a * b}\n" for a in range(-2, 2) for b in range(-2, 2)),
        *("\n".join(format(v, form) for v in TABLE.flat) for form in ("d", "02x", "#x", "06b")),
    ],
    "c": [
        COSTS + "#include <stdint.h>\nnamespace n { uint16_t f(uint8_t a, uint8_t b) { g(a, b); } }",
        'extern "C" float f(const float x, float y) { /* x */ return x * y; }',
        "static const int t[8][8] = {{" + ROWS.replace("\n", "},\n{") + "}};",
    ],
    "verilog": [
        *files("examples/verilog/*.v"),
        "module m #(parameter W = 8) (a, \\b , o); input signed [W-1:0] a, \\b ; output [15:0] o;\n"
        "wire [2031:0] n; assign n[0] = a[1] & 1'bz; (* keep *) bufif1 g(o[0], n[0], a[0]); endmodule",
    ],
}

for parser, seeds in SEEDS.items():
    folder = Path(sys.argv[1]) / parser / "corpus"
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed-{number}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
