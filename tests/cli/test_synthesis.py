"""Built-ins as Verilog, `lut import --synthesize`, and `costs: synthesize`."""

import gzip
import os
import re
import shutil

import numpy as np
import pytest
from markers import needs_program
from study_files import MODEL, NO_GNUPLOT, PRODUCTS, rows, write_circuit, write_study

pytestmark = needs_program("yosys")

# p[0] is a NAND and an inverter, which drive one inverter each.
ONE_BIT = "module m(input a, input b, output [1:0] p); assign p = a & b; endmodule"
PLAIN = "module {}(input [3:0] a, b, output [7:0] p); assign p = (a & 4'd{}) * b; endmodule"
LIBRARY = """/* Two cells that count, and four that must not. */
library ("tiny; shell") {
  time_unit : "1ps"; capacitive_load_unit (1, ff); nom_voltage : 2; vil : 0.3 * VDD;
  lu_table_template (t) { variable_1 : total_output_net_capacitance; index_1 ("0, 10");
                          variable_2 : input_net_transition; index_2 ("0, 100"); }
  cell (INV) { area : 1.5;
    pin (A) { direction : input; capacitance : 2; }
    pin (Y) { direction : output; function : "A'";
      timing () { related_pin : "A"; cell_rise (t) { values ("10, 10", \\
                                                             "110, 110"); } }
      internal_power () { related_pin : "A"; rise_power (scalar) { values ("3"); }
                                             fall_power (scalar) { values ("1"); } } } }
  cell (NAND) { area : 2.25
    pin (A, B) { direction : input; capacitance : 3; }
    pin (Y) { direction : output; function : "!(A B)";
      timing () { related_pin : "A B"; cell_fall (t) { values ("20, 20", "70, 70"); } } } }
  cell (BIG) { area : 9;
    pin (A) { direction : input; } pin (Y) { direction : output; function : "!A"; } }
  cell (AND) { area : 1; dont_use : true;
    pin (A, B) { direction : input; } pin (Y) { direction : output; function : "A&B"; } }
  cell (FF) { area : 1;
    pin (D) { direction : input; } pin (Q) { direction : output; function : "IQN"; } }
  cell (TRI) { area : 1; pin (A, B) { direction : input; }
    pin (Y) { direction : output; function : "A*B"; three_state : "B"; } }
}
"""


def synthesis(approxnn, *words):
    approxnn("lut", "import", *words, "--synthesize", "--out", "made.lut")
    return approxnn.json("lut", "info", "made.lut")["synthesis"]


def summary_of(approxnn, model=MODEL, **keys):
    """With Yosys alone on the path, because drawing is slow."""
    tools = approxnn.folder / "tools"
    tools.mkdir(exist_ok=True)
    for name in "yosys", "yosys-abc", "berkeley-abc":
        if (found := shutil.which(name)) and not (tools / name).exists():
            (tools / name).symlink_to(found)
    write_study(approxnn.folder, model, mode="evaluate", **keys)
    done = approxnn("study", "study.yaml", "--out", "out", env={**os.environ, "PATH": str(tools)})
    return {row["multiplier"]: row for row in rows(approxnn.folder / "out/summary.csv")}, done


def test_every_family_comes_back_from_verilog_with_its_hash(approxnn, tmp_path):
    names = """trunc:2 trunc:5 mitchell:7 mbm:2 mbm:7 lmul:2 lmul:5 lmul_adder:4 exact:s5x3
        exact:u4xs4 truncpp:u6:4 truncpp:s4:14 mitchell:s8 mitchell:s3xu6 drum:s8:3 drum:u7x3:4
        drum:u16:5 trunc:12 mitchell:23"""
    listed = re.findall(r"^(\w+):[MT]", approxnn("lut", "list").stdout, re.MULTILINE)
    assert {name.split(":")[0] for name in names.split()} == set(listed)
    hashes = [
        approxnn.json("lut", "export", name, "--out", f"{index:02}.v")["sha256"]
        for index, name in enumerate(names.split())
    ]
    assert max(file.stat().st_size for file in tmp_path.glob("*.v")) < 3000  # no ROM
    imported = approxnn.json("lut", "import", ".", "--out-dir", "back")["circuits"]
    assert [circuit["sha256"] for circuit in imported] == hashes


def test_the_figures_of_one_gate_are_those_worked_out_by_hand(approxnn, tmp_path):
    (tmp_path / "m.v").write_text(ONE_BIT)
    plain = synthesis(approxnn, "m.v")
    # An input toggles every second time, and the AND of two 3 times in 8. A pin is 2 transistors.
    assert (plain["area"], plain["depth"], plain["delay_ns"]) == (6, 2, None)
    assert plain["power"] == pytest.approx(2 * 2 / 2 + 2 * 2 * 3 / 8, rel=0.01)
    assert plain["units"]["area"] == "transistors"

    (tmp_path / "a; b.lib.gz").write_bytes(gzip.compress(LIBRARY.replace("\n", "\r\n").encode()))
    mapped = synthesis(approxnn, "m.v", "--liberty", "a; b.lib.gz")
    assert (mapped["area"], mapped["depth"]) == (3.75, 2)
    assert mapped["delay_ns"] == pytest.approx((20 + 5 * 2 + 10 + 10 * 2) / 1000)
    femtojoules = 2**2 / 2 * (2 * 3 / 2 + 2 * 2 * 3 / 8) + (3 + 1) / 2 * 3 / 8
    assert mapped["power"] == pytest.approx(femtojoules / 1000, rel=0.01)
    assert mapped["units"]["power"] == "mW at 1 GHz"
    assert mapped["source"] != plain["source"]

    (tmp_path / "areas.lib").write_text(LIBRARY.replace("nom_voltage : 2;", ""))
    assert "area" in synthesis(approxnn, "m.v", "--liberty", "areas.lib")["units"]["power"]
    # The second operand is always 1, and the first 1 time in 4.
    np.save(tmp_path / "pairs.npy", [[0, 3], [0, 1]])
    seen = synthesis(approxnn, "m.v", "--operands", "pairs.npy")
    assert seen["power"] == pytest.approx(3 * 2 * 3 / 8, rel=0.02)
    assert seen["source"] != plain["source"]


def test_registers_and_the_way_in_do_not_change_the_cost(approxnn, tmp_path):
    (tmp_path / "piped.v").write_text(
        "module m(input clk, input [3:0] a, b, output reg [7:0] p); reg [3:0] x, y;\n"
        "always @(posedge clk) begin x <= a; y <= b; p <= x * y; end endmodule"
    )
    approxnn("lut", "export", "exact:u4", "--out", "exported.v")
    builtin = synthesis(approxnn, "exact:u4")
    assert synthesis(approxnn, "exported.v") == builtin
    piped = synthesis(approxnn, "piped.v")
    for figure in "area", "power":  # its 16 flip-flops would add more than half
        assert piped[figure] == pytest.approx(builtin[figure], rel=0.1)


def test_circuits_in_other_encodings_are_costed_as_their_tables(approxnn, tmp_path):
    (tmp_path / "sm.v").write_text(
        "module m(input [3:0] a, b, output [6:0] p); wire [5:0] q = a[2:0] * b[2:0];\n"
        "assign p = {a[3] ^ b[3], q}; endmodule"
    )
    assert synthesis(approxnn, "sm.v", "--sign-magnitude")["area"] > 0
    narrow = synthesis(approxnn, "truncpp:u5:2", "--significand", "--clamp", "--swap")
    assert narrow["area"] > 0


def test_what_cannot_be_costed_is_refused_and_nothing_is_written(approxnn, tmp_path):
    (tmp_path / "m.v").write_text(ONE_BIT)
    write_circuit(tmp_path / "table.bin", 1)
    (tmp_path / "cut.lib").write_text(LIBRARY[:700])
    (tmp_path / "no_gate.lib").write_text(LIBRARY.replace("!(A B)", "A^B"))
    np.save(tmp_path / "wide.npy", np.ones((4, 4)))
    for words, cause in [
        (["table.bin"], "no gates"),
        (["m.v", "--liberty", "cut.lib"], "is it a whole Liberty file"),
        (["m.v", "--liberty", "no_gate.lib"], "needs an inverter and a two-input"),
        (["m.v", "--operands", "wide.npy"], "shape [2, 2]"),
        (["m.v", "--operands", "."], "the --out folder of 'approxnn inspect'"),
    ]:
        assert cause in approxnn.refusal("lut", "import", *words, "--synthesize", "--out", "m.lut")
    words = "lut", "import", "mbm:3", "--synthesize", "--out", "m.lut"
    assert "package" in approxnn.refusal(*words, **NO_GNUPLOT)
    assert "ROM" in approxnn.refusal("lut", "export", "table.bin", "--out", "rom.v")
    assert not list(tmp_path.glob("*.lut")) + list(tmp_path.glob("rom.v"))


def test_a_study_plots_a_folder_of_verilog_against_the_built_ins(approxnn, tmp_path):
    (folder := tmp_path / "my circuits").mkdir()
    (folder / "coarse.v").write_text("// PDK45_PWR = 9 mW\n" + PLAIN.format("\\a;b ", 12))
    (folder / "fine.v").write_text(PLAIN.format("fine", 14))
    approxnn("lut", "import", folder / "fine.v", "--out", folder / "fine.lut")
    np.save(folder / "bare.npy", np.outer(np.arange(16) | 1, np.arange(16)))
    alone = synthesis(approxnn, folder / "coarse.v")
    summary, done = summary_of(
        approxnn, multipliers=[folder.name], costs="synthesize", both_orders=True
    )
    assert float(summary["coarse"]["inference_energy"]) == pytest.approx(
        sum(PRODUCTS) * alone["power"]
    )
    assert summary["coarse"]["cost_source"] == alone["source"]
    relative = [float(summary[name]["relative_energy"]) for name in ("coarse", "fine", "exact:u4")]
    assert 0 < relative[0] < relative[1] < relative[2] == 1
    assert summary["fine swapped"]["inference_energy"] == summary["fine"]["inference_energy"]
    assert summary["bare"]["inference_energy"] == summary["coarse"]["power_mw"] == ""
    assert "no gates to synthesise in 'bare'" in done.stderr
    assert "synthesised" in (tmp_path / "out/figures/energy.gp").read_text()

    run = tmp_path / "out" / min((tmp_path / "out/runs").glob("*/model.safetensors")).parent
    words = (
        "search",
        run,
        folder / "coarse.v",
        "exact:u4",
        "--costs",
        "synthesize",
        "--out",
        "found",
    )
    cheapest = min(choice["energy"] for choice in approxnn.json(*words)["front"])
    assert cheapest == pytest.approx(sum(PRODUCTS) * alone["power"])
    approxnn("eval", "found/choice-1.yaml", "--init", "found/model.safetensors")


def test_costs_of_different_sources_are_kept_apart_or_named(approxnn, tmp_path):
    (tmp_path / "cells.lib").write_text(LIBRARY)
    for name, flags in ("one", []), ("two", []), ("other", ["--liberty", "cells.lib"]):
        approxnn("lut", "import", "mitchell:2", "--synthesize", *flags, "--out", f"{name}.lut")
    summary, done = summary_of(approxnn, multipliers=["*.lut"])
    assert float(summary["one"]["inference_energy"]) > 0
    assert summary["other"]["inference_energy"] == ""
    assert "the cost of 'other' is left out" in done.stderr
    assert "without sign and exponent" in done.stdout + done.stderr

    summary, done = summary_of(approxnn, multipliers=["*.lut"], costs="cells.lib")
    assert (summary["other"]["energy_unit"], summary["one"]["energy_unit"]) == ("pJ", "")

    approxnn("lut", "import", "mbm:2", "--power-mw", 1, "--out", "own.lut")
    (tmp_path / "costs.csv").write_text("name,power_mw\ntrunc:2,4\n")
    summary, done = summary_of(approxnn, multipliers=["own.lut", "one.lut"], costs="costs.csv")
    assert summary["one"]["inference_energy"] == ""
    assert summary["own"]["cost_source"] == "the circuit's own file"
    assert "trunc:2 from the costs file" in done.stderr
    assert "mixed sources" in (tmp_path / "out/figures/energy.gp").read_text()
    assert "the costs file" in (tmp_path / "out/summary.tex").read_text()
