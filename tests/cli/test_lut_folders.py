"""Importing a folder, or many files at once."""

import json

import numpy as np
from lut_support import Importer, hash_of, lopsided
from markers import needs_yosys

TABLE = lopsided("unsigned", 4, 4)
SOURCES = {
    "even.v": "module even (input [3:0] x, output [3:0] y); assign y = x & 14; endmodule",
    "rough.v": """module rough (input [3:0] a, b, output [7:0] p);
      wire [3:0] x; even cut (a, x); assign p = x * b;
    endmodule""",
    "rough_tb.v": '`include "rough.v"\nmodule rough_tb; rough dut (); initial $finish; endmodule',
}


def write_folder(approxnn, sources):
    (approxnn.folder / "my designs").mkdir()
    for name, text in sources.items():
        (approxnn.folder / "my designs" / name).write_text(text)
    return "my designs"


@needs_yosys
def test_a_folder_is_the_sources_of_one_circuit(approxnn):
    assert Importer(approxnn).hash(write_folder(approxnn, SOURCES)) == hash_of("unsigned", TABLE)


@needs_yosys
def test_one_failure_does_not_stop_the_rest(approxnn):
    broken = "module broken (input [3:0] a, b, output [7:0] p); assign p = a * ; endmodule"
    folder = write_folder(approxnn, SOURCES | {"broken.v": broken, "notes.txt": "Made on Monday"})
    np.save(approxnn.folder / folder / "turned.npy", TABLE.T)
    lines = approxnn("lut", "import", folder, "--out-dir", "luts", status=2).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["failed", "skipped", "wrote", "skipped", "wrote"]
    assert "broken.v:1" in lines[0]
    written = sorted((approxnn.folder / "luts").iterdir())
    assert {file.name: approxnn.json("lut", "info", file)["sha256"] for file in written} == {
        "rough.lut": hash_of("unsigned", TABLE),
        "turned.lut": hash_of("unsigned", TABLE.T),
    }


def test_many_files_share_their_flags(approxnn):
    importer = Importer(approxnn)
    files = [
        importer.write("one.c", "int f(int a, int b, int k) { return (a >> k << k) * b; }"),
        importer.write("two.py", "def f(a, b, k): return a * (b >> k << k)"),
    ]
    flags = ("--kind", "unsigned", "--bits", 4, "--tie", "k=1", "--out-dir", "luts")
    circuits = json.loads(approxnn("lut", "import", *files, *flags, "--json").stdout)["circuits"]
    assert [one["sha256"] for one in circuits] == [hash_of("unsigned", t) for t in (TABLE, TABLE.T)]
    namesake = importer.write("one.py", "")
    assert "both be written" in approxnn.refusal("lut", "import", *files, namesake, *flags)
