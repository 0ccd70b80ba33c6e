"""The installed C++ library, as another project finds it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, output_of, snippets

if "APPROXNN_PREFIX" not in os.environ:
    pytest.skip("$APPROXNN_PREFIX names no installed copy", allow_module_level=True)
PREFIX = Path(os.environ["APPROXNN_PREFIX"])
LIBRARY = next(PREFIX.rglob("libapproxnn.so"))
SPIRALS = PREFIX / "share/approxnn/models/spirals.yaml"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    source = shutil.copytree(ROOT / "examples", folder / "source")
    output_of("cmake", "-GNinja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={PREFIX}")
    output_of("cmake", "--build", folder, "-j2")
    return folder


def last_number(text):
    return float(text.split()[-1])


def test_a_program_trains_as_the_command_does_and_prints_nothing_else(examples):
    done = subprocess.run([examples / "train_yaml", SPIRALS, "run"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == [
        f"epoch {number}" for number in range(1, 11)
    ]
    output_of(PREFIX / "bin/approxnn", "train", SPIRALS, "--out", "other")
    ours, theirs = (Path(run, "model.safetensors").read_bytes() for run in ("run", "other"))
    assert ours == theirs

    Path("points.csv").write_text("x,y\n0.1,0.2\n-0.5,0.3\n0.7,-0.6\n")
    output_of(PREFIX / "bin/approxnn", "predict", "run", "points.csv", "--out", "classes.csv")
    header, *rows = (line.split(",") for line in Path("classes.csv").read_text().splitlines())
    printed = output_of(examples / "predict", "run", input="0.1 0.2 -0.5 0.3 0.7 -0.6")
    assert printed.split()[1::2] == [row[header.index("class")] for row in rows]


def test_a_program_catches_the_librarys_errors(examples):
    done = subprocess.run([examples / "train_yaml", "none.yaml", "run"], capture_output=True)
    assert done.returncode == 1 and b"none.yaml" in done.stderr


def test_a_loop_by_hand_learns(examples):
    assert last_number(output_of(examples / "by_hand")) < 0.01


@pytest.mark.parametrize("name", ["own_multiplier", "own_layer"])
def test_a_programs_own_parts_train(examples, name):
    assert last_number(output_of(examples / name, SPIRALS)) > 0.9


def test_the_manuals_snippets_run_with_pkg_configs_flags():
    blocks = "".join(f"{{\n{snippet}}}\n" for snippet in snippets("cpp.md", "cpp"))
    Path("main.cpp").write_text(
        f"#include <approxnn/approxnn.hpp>\n#include <iostream>\nint main() {{\n{blocks}}}\n"
    )
    flags = output_of(
        *("pkg-config", f"--define-variable=prefix={PREFIX}", "--cflags", "--libs", "approxnn"),
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(LIBRARY.parent / "pkgconfig")},
    ).split()
    output_of("c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", "main.cpp", *flags)
    for folder in "models", "lut":
        shutil.copytree(PREFIX / "share/approxnn" / folder, folder)
    printed = output_of("./a.out", env=os.environ | {"LD_LIBRARY_PATH": str(LIBRARY.parent)})
    assert len(printed.splitlines()) == 4


def test_the_library_has_a_soname_and_exports_only_its_interface():
    dynamic = output_of("readelf", "-d", LIBRARY)
    assert "[libapproxnn.so.0]" in dynamic and "libmpi" not in output_of("ldd", LIBRARY)
    names = output_of("nm", "-DC", "--defined-only", "--format=just-symbols", LIBRARY).splitlines()
    public = re.compile(r"approxnn::v1::|(typeinfo|vtable).* for approxnn::\w*Error$")
    assert names and [name for name in names if not public.match(name)] == []


def test_a_parent_project_configures_it_as_a_subproject():
    Path("subprojects").mkdir()
    Path("subprojects/approxnn").symlink_to(ROOT)
    shutil.copy(ROOT / "examples/by_hand.cpp", ".")
    Path("meson.build").write_text(
        "project('parent', 'cpp', default_options: ['cpp_std=c++20'])\n"
        "executable('by_hand', 'by_hand.cpp', dependencies: dependency('approxnn'))\n"
    )
    output_of(
        "meson", "setup", "build", "--force-fallback-for=approxnn", "-Dapproxnn:cuda=disabled"
    )
    # Linking would take the whole library's build, so one of its folders stands for it.
    output_of("ninja", "-C", "build", "../by_hand.cpp^", "subprojects/approxnn/liboptim.a")
