"""Compiled kernels on disk never give old code, and never stop a run."""

import os
import subprocess
import sys

import pytest

MODULE = """
from spectra.core.kernel import kernel, subroutine

@subroutine
def step(x):
    return x + {}

@kernel
def answer(x):
    return step(x)

print(answer(1))
"""


@pytest.fixture
def answer(tmp_path):
    def run(step=1, cache=tmp_path / "cache"):
        module = tmp_path / "module.py"
        module.write_text(MODULE.format(step), encoding="utf-8")
        os.utime(module, (1e9, 1e9))  # as an installer that fixes the times leaves it
        environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        return int(
            subprocess.check_output(
                [sys.executable, "-c", "import module"],
                cwd=tmp_path,
                env=environment | {"PYTHONDONTWRITEBYTECODE": "1"},
            )
        )

    return run


def test_a_new_release_of_the_same_size_and_time_gets_its_own_kernel(answer):
    assert (answer(1), answer(5)) == (2, 6)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_replaced(answer, tmp_path, suffix):
    answer()
    [file] = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damaged := file.read_bytes()[:40])
    assert (answer(), answer()) == (2, 2)
    assert file.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_is_done_without(answer, tmp_path):
    answer()
    [file] = tmp_path.rglob("*.nbi")
    file.unlink()
    file.mkdir()
    assert answer() == 2
