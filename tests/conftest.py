import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the real files and R's answers are expected in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def answer(shared):
    """R's answer for a case: the path of its table, its variables, and its values."""

    def load(case):
        found = json.loads((shared / "reference" / "answers" / f"{case}.json").read_text(encoding="utf-8"))
        return shared / "reference" / found["data"], found.get("variables"), found["values"]

    return load


@pytest.fixture
def command(tmp_path):
    """Runs `spectra` in a new process, and requires an exit status and no traceback."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "spectra", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            **options,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
