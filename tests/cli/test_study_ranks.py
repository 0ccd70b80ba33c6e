"""`approxnn study` under a real mpirun."""

import json

from mpi_support import mpirun, needs_mpi
from study_files import rows, study, write_study


@needs_mpi
def test_ranks_give_the_same_results(approxnn, tmp_path):
    study(approxnn, out="alone", multipliers=["mitchell:3"], seeds=[1, 2], mode="finetune")
    result, log = mpirun(approxnn, [3, "study", "study.yaml", "--out", "out", "--json"])
    assert "over 3 ranks" in log and json.loads(result)["runs"] == 8
    for name in ("results.csv", "summary.csv"):
        assert rows(tmp_path / "out" / name) == rows(tmp_path / "alone" / name)


@needs_mpi
def test_ranks_refuse_bad_input_once(approxnn, tmp_path):
    write_study(tmp_path, multipliers=["missing.bin"])
    _, log = mpirun(approxnn, [2, "study", "study.yaml", "--out", "out"], status=2)
    assert log.count("error: ") == 1 and "missing.bin: cannot be read" in log
