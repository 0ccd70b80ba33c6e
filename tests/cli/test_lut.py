"""lut info, diff, list and vectors, and the walk-through in the manual."""

import csv
import re
import shutil
import subprocess
from decimal import Decimal
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import ROOT
from lut_support import hash_of, lopsided, twos_order
from markers import (
    CIRCUITS,
    SHARED_DATA,
    needs_circuits,
    needs_icarus,
    needs_shared_data,
    needs_yosys,
)
from numpy_model import products, same_bits
from study_files import needs_gnuplot
from study_files import rows as rows_of


def save(approxnn, name, matrix, kind="signed"):
    np.save(approxnn.folder / "t.npy", matrix)
    order = ["--order", "offset"] if kind == "signed" else []
    approxnn("lut", "import", "t.npy", "--kind", kind, *order, "--out", f"{name}.lut")
    return f"{name}.lut"


@needs_circuits
def test_published_figures_are_reproduced(approxnn):
    rows = list(csv.DictReader((CIRCUITS / "published.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        info = approxnn.json("lut", "info", CIRCUITS / f"{row['name']}.bin")
        for key in ["mae", "wce", "ep_percent", "mre_percent", "wcre_percent", "mse"]:
            printed = Decimal(row[key])
            half_unit = Decimal(5).scaleb(printed.as_tuple().exponent - 1)
            assert abs(Decimal(info[key]) - printed) <= half_unit, (row["name"], key)


@needs_circuits
def test_the_published_exact_circuit_is_the_built_in_one(approxnn):
    diff = approxnn.json("lut", "diff", CIRCUITS / "mul8u_1JFF.bin", "exact:u8")
    assert diff["different_entries"] == 0


def test_info_of_a_signed_table(approxnn):
    table = lopsided("signed", 5, 3)
    table[16, 1] = 100
    exact = np.outer(np.arange(-16, 16), np.arange(-4, 4))
    error = table - exact
    relative = 100 * error[exact != 0] / exact[exact != 0]
    info = approxnn.json("lut", "info", save(approxnn, "t", table))
    wanted = {
        "mae": abs(error).mean(),
        "wce": 100,
        "mse": (error**2).mean(),
        "nmed": abs(error).mean() / 64,
        "ep_percent": 100 * (error != 0).mean(),
        "mre_percent": abs(relative).mean(),
        "wcre_percent": abs(relative).max(),
        "bias_percent": relative.mean(),
        "nonzero_with_zero_first": 1,
        "nonzero_with_zero_second": 0,
    }
    assert {key: info[key] for key in wanted} == pytest.approx(wanted)
    assert info["worst_pair"] == {"first": 0, "second": -3, "product": 100, "exact": 0}
    assert (info["kind"], info["symmetric"]) == ("signed", False)
    assert info["sha256"] == hash_of("signed", table)


def test_a_formula_is_measured_on_a_sample(approxnn):
    info = approxnn.json("lut", "info", "mitchell:23")
    assert info["sampled"] and info["symmetric"]
    assert info["wcre_percent"] == pytest.approx(100 / 9, abs=0.01)


def test_heat_maps_put_an_error_where_it_is(approxnn):
    table = np.outer(np.arange(16), np.arange(16))
    table[15, 2] += 9
    file = save(approxnn, "<b>&", table, "unsigned")
    lines = approxnn("lut", "info", file, "--figure", "map.svg").stdout.splitlines()
    assert lines[lines.index(" first") + 1].strip() == "·" * 6 + "█" * 3 + "·" * 39
    figure = ElementTree.parse(approxnn.folder / "map.svg")
    assert "<b>&" in [text.text for text in figure.findall("{*}text")]
    cells = [path.get("d") for path in figure.findall("{*}g/*") if path.get("fill") != "#ffffff"]
    assert cells == ["M2 0H3v1H2z"]


def test_diff_says_how_many_entries_differ_and_where(approxnn):
    table = lopsided("signed")
    base = save(approxnn, "base", table)

    def changed(rows, columns):
        copy = table.copy()
        copy[rows, columns] += 1
        return copy

    for other, words in [
        (changed(31, 2), "a single entry, f(15, -14)"),
        (changed(3, slice(None)), "one row, first = -13"),
        (changed(slice(None), 3), "one column, second = -13"),
        (changed(slice(0, 16), slice(16, 32)), "quadrant first < 0 and second >= 0"),
        (changed(slice(15, 17), slice(0, 2)), "first from -1 to 0, second from -16 to -15"),
        (table.T, "transpose"),
        (twos_order(table), "--order"),
    ]:
        arguments = ("lut", "diff", base, save(approxnn, "other", other))
        assert words in approxnn(*arguments, status=1).stdout
        assert approxnn.json(*arguments, status=1)["different_entries"] == (other != table).sum()
    assert approxnn.json("lut", "diff", ROOT / "lut/MBM_7.bin", "mbm:7")["different_entries"] == 0
    assert "5-bit mantissa" in approxnn.refusal("lut", "diff", "mbm:7", "mbm:5")


def test_every_listed_family_works_and_is_in_the_manual(approxnn):
    manual = (ROOT / "docs/tables.md").read_text()
    families = approxnn.json("lut", "list")["families"]
    assert families
    for family in families:
        assert approxnn.json("lut", "info", family["example"])["name"] == family["example"]
        assert f"`{family['name']}`" in manual


def vectors(approxnn, *arguments):
    approxnn("lut", "vectors", *arguments, "--out", "v.hex")
    lines = (approxnn.folder / "v.hex").read_text().splitlines()[1:]
    return np.array([[int(word, 16) for word in line.split()] for line in lines], "uint32")


def test_integer_vectors(approxnn):
    table = lopsided("signed", 5, 3)
    file, by_bits = save(approxnn, "t", table), twos_order(table)
    assert "the table itself" in approxnn.refusal("lut", "vectors", file, "--out", file)
    a, b, product = vectors(approxnn, file).T
    assert len(set(zip(a, b, strict=True))) == table.size
    assert (product == by_bits[a, b] % 256).all()
    dots = vectors(approxnn, file, "--length", 9, "--count", 50)
    assert dots.shape == (50, 19)
    assert (dots[:, -1].view("int32") == by_bits[dots[:, :-1:2], dots[:, 1::2]].sum(1)).all()
    assert (dots != vectors(approxnn, file, "--length", 9, "--count", 50, "--seed", 2)).any()
    assert "--count" in approxnn.refusal("lut", "vectors", file, "--count", 10**9, "--out", "v")


def test_float_vectors(approxnn):
    table = lopsided("mantissa")
    file = save(approxnn, "t", table, "mantissa")

    def multiply(a, b):
        return ((a & 0xFFF80000) + (b & 0xFFFC0000) - np.uint32(0x3F800000)).view("float32")

    singles = vectors(approxnn, file)
    assert [0x7F800000, 0, 0x7FC00000] in singles[:169].tolist()
    assert len(np.unique(singles[:169, :2], axis=0)) == 169
    a, b, product = singles[:169].view("float32").T
    with np.errstate(all="ignore"):
        assert same_bits(product, products(table, a, b))
    a, b, product = singles[169:].T
    assert len(set(zip(a >> 18 & 31, b >> 18 & 31, strict=True))) == 1024
    assert (product.view("float32") == multiply(a, b)).all()
    dots = vectors(approxnn, file, "--length", 20)
    sums = np.add.accumulate(multiply(dots[:, :-1:2], dots[:, 1::2]), axis=1)[:, -1]
    assert (dots[:, -1].view("float32") == sums).all()


@needs_icarus
@needs_yosys
@needs_gnuplot
@needs_shared_data
def test_the_walk_from_verilog_to_its_point_on_the_figure(approxnn):
    folder = approxnn.folder
    for name in ["examples", "models", "lut"]:
        (folder / name).symlink_to(ROOT / name)
    data = folder / "studies/resnet20"
    data.mkdir(parents=True)
    shutil.copy(ROOT / "studies/verilog.yaml", data.parent)
    shutil.copy(SHARED_DATA / "resnet20/weights.safetensors", data)
    sample = np.load(SHARED_DATA / "resnet20/cifar10_sample.npz")
    for name, part in ("train", slice(32)), ("test", slice(32, 132)):
        np.savez(data / name, **{key: sample[key][part] for key in ("images", "labels")})
    (folder / "build").mkdir()
    (folder / "build/approxnn").symlink_to(approxnn.program)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/from-verilog.md").read_text(), re.S)

    def shell(script):
        return subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)

    done = shell("".join(blocks))
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    assert re.findall(r"PASS: (\d+)", done.stdout) == ["65536", "1000"]
    assert "latency 2 cycles" in done.stderr
    summary = {row["multiplier"]: row for row in rows_of(folder / "runs/mul8/study/summary.csv")}
    energies = [float(summary[name]["inference_energy"]) for name in ("coarse", "mul8", "exact:u8")]
    assert 0 < energies[0] < energies[1] < energies[2]
    assert abs(float(summary["mul8"]["vs_exact"])) <= 0.05 * float(summary["exact"]["mean"])
    assert "mul8" in (folder / "runs/mul8/study/figures/energy.svg").read_text()

    approxnn("lut", "vectors", "exact:u8", "--out", "other.hex")
    wrong = shell("vvp runs/mul8/tb.vvp +vectors=other.hex")
    assert wrong.returncode != 0
    assert "vector 257 gives 0, not 1" in wrong.stdout
