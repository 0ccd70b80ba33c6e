"""Runs the built command as a user would. $APPROXNN names it; build/approxnn by default."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from lut_support import Importer

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("APPROXNN", ROOT / "build/approxnn")).resolve()


class Approxnn:
    def __init__(self, folder):
        self.program = str(PROGRAM)
        self.folder = folder

    def __call__(self, *arguments, status=0, **options):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=600,
            **options,
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, **options):
        """The message of a command that must end as bad input."""
        done = self(*arguments, status=2, **options)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def approxnn(tmp_path):
    """The command, run in the test's own empty folder."""
    return Approxnn(tmp_path)


@pytest.fixture
def importer(approxnn):
    return Importer(approxnn)
