"""Importing text, arrays and raw files, and exporting to them."""

import io

import numpy as np
import pytest
from lut_support import hash_of, lopsided, operands, twos_order


def matrix_text(matrix, separator=" ", cell="{}"):
    return "".join(separator.join(map(cell.format, row)) + "\n" for row in matrix)


def column_text(matrix, cell="{}"):
    return matrix_text(matrix.reshape(-1, 1), cell=cell)


def triples(kind, matrix, line="{} {} {}"):
    firsts, seconds = (operands(kind, side.bit_length() - 1) for side in matrix.shape)
    return [
        line.format(a, b, matrix[i, j]) + "\n"
        for j, b in enumerate(seconds)
        for i, a in enumerate(firsts)
    ]


def npy(matrix):
    file = io.BytesIO()
    np.save(file, matrix)
    return file.getvalue()


U = lopsided("unsigned")
LABELS = np.arange(32)
LABELLED = matrix_text(np.column_stack([LABELS, U]), ",")
UNSIGNED_FORMS = {
    "spaces.txt": matrix_text(U, cell="{:5}"),
    "tabs.tsv": matrix_text(U, "\t").replace("\n", "\r\n"),
    "excel.csv": "\ufeffProducts;;\n;;\n" + matrix_text(U, ";", '"{}"') + ";;\n",
    "savetxt.txt": matrix_text(U, cell="{:.18e}"),
    "pandas.csv": "," + matrix_text([LABELS], ",") + LABELLED,
    "corner.csv": "0," + matrix_text([LABELS], ",") + LABELLED,
    "header.csv": matrix_text(np.vstack([LABELS, U]), ","),
    "hex-matrix.txt": matrix_text(U, cell="{:#x}"),
    "sim.log": "VCD info: dumpfile a.vcd opened\nx x x\n"
    + "progress 50 %\n".join(triples("unsigned", U))
    + "tb.v:9: $finish called at 1024 (1s)\n",
    "transcript": "# Loading work.tb\n" + "".join(triples("unsigned", U, "# a={:3} b = {} p: {}")),
    "sum.txt": "".join(triples("unsigned", U, "{:x} * {:x} = {:x}")),
    "times.txt": "".join(triples("unsigned", U, "{} x {} -> {:010b}")),
    "triples.csv": "a,b,c\n" + "".join(triples("unsigned", U, "{},{},{}")),
    "decimal.txt": column_text(U, "{:6}\n"),
    "hex.mem": "// 0x0000\n@0\n" + column_text(U, "{:03X}"),
    "binary.bin": column_text(U, "{:010b}"),
    "sized.dat": column_text(U, "10'h{:x}"),
    "flat.h": "static const unsigned t[1024] = {" + column_text(U, "{:#x}u, /* 1 */") + "};",
    "nested.c": "int n[] = {1, 2};\nint t[32][32] = {{"
    + matrix_text(U, ",").strip().replace("\n", "}, // 7\n{")
    + "}};",
    "fortran.npy": npy(np.asfortranarray(U.astype(">u2"))),
    "flat.npy": npy(U.ravel().astype("float64")),
}


@pytest.mark.parametrize("name", UNSIGNED_FORMS)
def test_every_form_gives_the_same_table(importer, name):
    assert importer.hash(importer.write(name, UNSIGNED_FORMS[name])) == hash_of("unsigned", U)


@pytest.mark.parametrize("widths", [(8, 8), (8, 4)])
def test_signed_tables_come_in_both_orders_as_values_or_words(importer, widths):
    table = lopsided("signed", *widths)
    words = twos_order(table) % (1 << sum(widths))
    for name, content in [
        ("offset.csv", matrix_text(table, ",")),
        ("nordic.csv", matrix_text(table, ";").replace("-", "\u2212")),
        ("twos.txt", column_text(twos_order(table))),
        ("words.hex", column_text(words, "{:x}")),
        ("wide.npy", npy(table.astype("uint64"))),
        ("short.npy", npy(table.astype("uint16"))),
        ("pairs.txt", "".join(triples("signed", table))),
        ("bits.txt", "".join(triples("unsigned", words))),
    ]:
        assert importer.hash(importer.write(name, content)) == hash_of("signed", table), name


def test_a_declared_reading_that_is_far_off_is_kept_with_a_warning(importer):
    table = lopsided("signed", 8, 8)
    file = importer.write("t.csv", matrix_text(table, ","))
    sha256, said = importer.run(file, "--order", "twos")
    assert sha256 == hash_of("signed", twos_order(table))
    assert "warning" in said and "try --kind signed --order offset" in said

    raw = importer.write("t.bin", twos_order(table).astype("<i2").tobytes())
    assert importer.hash(raw) == hash_of("signed", table)
    assert importer.hash(raw, "--kind", "signed") == hash_of("signed", table)


def test_what_the_values_do_not_show_is_asked_for(importer):
    noise = np.random.default_rng(1).integers(0, 100, (16, 16))
    file = importer.write("t.txt", column_text(noise))
    assert "--kind unsigned" in importer.refusal(file)
    assert "--radix 16" in importer.refusal(file, "--kind", "unsigned")
    assert "--order offset" in importer.refusal(file, "--kind", "signed", "--radix", 10)
    sha256, said = importer.run(file, "--kind", "unsigned", "--radix", 10)
    assert sha256 == hash_of("unsigned", noise)
    assert "far from multiplication" in said


LINES = triples("unsigned", U)
DAMAGED = {
    "empty.txt": ("", "the file is empty"),
    "utf16.txt": (column_text(U).encode("utf-16"), "UTF-8"),
    "short.txt": (column_text(U.ravel()[:-1]), "1,023 values"),
    "typo.csv": (matrix_text(U, ",").replace("\n0,4,", "\nO,4,", 1), "Line 5"),
    "fraction.csv": (matrix_text(U, ",").replace("\n0,4,", "\n0.5,4,", 1), ":5: '0.5'"),
    "cut-row.csv": (UNSIGNED_FORMS["header.csv"][:-9], ":33: is not 32 plain numbers"),
    "bad-row.csv": (UNSIGNED_FORMS["header.csv"].replace("\n0,4,", "\n0,?,", 1), ":6: is not 32"),
    "first.csv": ("NaN" + matrix_text(U, ",")[1:], "Line 1 was left out"),
    "thousands.csv": (matrix_text(lopsided("unsigned", 6, 6), ",", '"{:,}"'), "Line 17 was"),
    "half.log": ("".join(LINES[:512]) + "".join(LINES[512:]).replace("\n", " ?\n"), "Line 513"),
    "unknown.mem": (column_text(U, "{:03x}").replace("012", "0x2", 1), ":74: value 74 is '0x2'"),
    "jump.mem": ("0\n@5\n" + column_text(U.ravel()[1:]), ":2: the address '@5'"),
    "missing.log": ("".join(LINES[:35] + LINES[36:]), "no line gives f(3, 1)"),
    "twice.log": ("".join([*LINES, "3 1 9\n"]), ":1025: f(3, 1) is 9 here, but 2 on line 36"),
    "unknown.log": ("".join([*LINES, "3 1 z\n"]), "f(3, 1) is 'z'"),
    "four.log": ("".join(triples("unsigned", U, "0 {} {} {}")), "column1, column4"),
    "large.npy": (npy(np.where(U == 930, 1024, U)), "f(30, 31) = 1024"),
    "cube.npy": (npy(U.reshape(4, 8, 32)), "[4, 8, 32]"),
    "ragged.h": ("int t[2][2] = {{0, 0},\n{0}};", ":2: this row has 1 values"),
    "cut.bin": (bytes(131071), "cut short"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_refused_with_its_cause(importer, name):
    content, cause = DAMAGED[name]
    assert cause in importer.refusal(importer.write(name, content))


def test_labels_that_make_up_for_a_lost_row_or_column_earn_a_warning(importer):
    for table in np.vstack([LABELS, U[:-1]]), np.column_stack([LABELS, U[:, :-1]]):
        assert "lacks a row" in importer.run(importer.write("t.txt", matrix_text(table)))[1]
    sums = lopsided("mantissa")
    assert importer.run(importer.write("t.txt", matrix_text(sums)))[0] == hash_of("mantissa", sums)


@pytest.mark.parametrize("lost", [1, 9, 15])
@pytest.mark.parametrize("bias", [0, 2])
def test_a_mantissa_table_with_labels_for_a_lost_row_earns_the_warning_too(importer, lost, bias):
    labels = np.arange(16)
    whole = np.minimum(np.add.outer(labels, labels) + bias, 31)
    damaged = np.vstack([labels, np.delete(whole, lost, axis=0)])
    for table, warns in (whole, False), (damaged, True), (damaged.T, True):
        log = importer.run(importer.write("t.txt", matrix_text(table)), "--kind", "mantissa")[1]
        assert ("lacks a row" in log) == warns


def test_flags_that_do_not_fit_are_refused(importer):
    file = importer.write("t.txt", matrix_text(U))
    assert "--top is only for Verilog" in importer.refusal(file, "--top", "m")
    assert "--clamp is only for" in importer.refusal(file, "--clamp")
    assert "5x5-bit operands" in importer.refusal(file, "--bits", "8x2")
    assert "in radix 2" in importer.refusal(file, "--radix", 2)
    assert "--power-mw" in importer.refusal(file, "--power-mw", "nan")


@pytest.mark.parametrize("extension", ["lut", "npy", "csv", "h", "mem", "bin"])
def test_every_export_comes_back_with_the_same_hash(approxnn, importer, extension):
    names = ["mbm:7", "mitchell:1", "lmul:3", "drum:u8:3"]
    if extension != "bin":
        names += ["trunc:8", "mitchell:s8x4", "truncpp:s5:3", "exact:u2x3"]
    for name in names:
        file = f"t.{extension}"
        exported = approxnn.json("lut", "export", name, "--out", file)["sha256"]
        assert importer.run(file)[0] == exported, name


def test_costs_come_from_comments_and_flags(importer):
    comments = "// PDK45_PWR = 84 uW\n# PDK45_AREA=214.5 um2\n// PDK45_DELAY = 0.95 ns\n"
    importer.hash(importer.write("t.txt", comments + matrix_text(U)), "--delay-ns", 2)
    assert importer.hash("out.lut", "--swap") == hash_of("unsigned", U.T)
    info = importer.info()
    assert (info["power_mw"], info["area_um2"], info["delay_ns"]) == (0.084, 214.5, 2)
    no_unit = importer.write("t.txt", "// PDK45_PWR = 84\n" + matrix_text(U))
    assert "needs a number and a unit" in importer.run(no_unit)[1]


def test_an_unsigned_circuit_multiplies_significands(approxnn, importer):
    trunc = approxnn.json("lut", "info", "trunc:7")["sha256"]
    assert importer.hash("exact:u8", "--significand") == trunc
    table = np.outer(np.arange(256), np.arange(256))
    table[128, 128] -= 1
    file = importer.write("t.npy", npy(table))
    assert "1 of 16,384 products" in importer.refusal(file, "--significand")
    sha256, said = importer.run(file, "--significand", "--clamp")
    assert sha256 == trunc
    assert "clamped" in said
    assert "equal widths" in importer.refusal("exact:u8x4", "--significand")


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "a={0} b={1} exact={2} approx={3} {4}"),
        ("a,b,exact,approx,status", "{0},{1},{2},{3},{4}"),
        ("a,b,note,approx,exact", "{0},{1},,{3},{2}"),
    ],
)
def test_verdicts_and_empty_cells_do_not_move_the_names(importer, header, line):
    table = lopsided("unsigned", 3, 3)
    lines = [
        line.format(a, b, a * b, product, "PASS" if product == a * b else "FAIL")
        for (a, b), product in np.ndenumerate(table)
    ]
    file = importer.write("log.txt", "\n".join([header, *lines]))
    assert importer.hash(file, "--result", "approx") == hash_of("unsigned", table)
