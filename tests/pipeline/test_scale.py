"""Large runs: scratch, clusters on loopback, and failure."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from collections import Counter

import dask.array as da
import h5py
import numpy as np
import psutil
import pytest

import spectra
from spectra.core.engine import each
from spectra.core.inputs import as_samples
from spectra.core.memory import Budget
from spectra.core.scheduling import active_client
from spectra.pipeline.cluster import cluster
from tests import simulated

RECIPE = "preprocess: [arpls, {normalize: {method: total}}, {scale: {method: poisson}}]\npca: {components: 4}\n"
SMALL = ["--memory-limit", "400MB"]
pytestmark = pytest.mark.xdist_group("processes")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The arguments of a run that does not fit in 400 MB, and its answer in memory."""
    folder = tmp_path_factory.mktemp("job")
    counts = np.random.default_rng(0).poisson(np.tile(simulated.expected_counts(5000), (4, 1))).astype(np.uint32)
    simulated.write_cube(folder / "cube.h5", counts)
    (folder / "recipe.yaml").write_text(RECIPE, encoding="utf-8")
    expected = spectra.run(folder / "recipe.yaml", folder / "cube.h5")["pca"]
    return ["run", folder / "cube.h5", "-c", folder / "recipe.yaml", "--no-report"], expected


def check(folder, expected):
    pca = spectra.open_results(folder / "results.h5")["pca"]
    np.testing.assert_allclose(pca.explained_variance, expected.explained_variance, rtol=1e-6)
    np.testing.assert_allclose(pca.scores, expected.scores, atol=1e-3 * expected.scores.std().item())
    np.testing.assert_allclose(pca.q_limit_new, expected.q_limit_new, rtol=1e-3)
    assert not list(folder.glob(".*"))


def start(folder, *arguments):
    return subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def chunks_in(folder):
    return list(folder.glob(".*scratch/*/*.npz"))


@pytest.fixture
def scheduler(tmp_path_factory):
    """A real scheduler on loopback, and a function that adds a worker."""
    folder = tmp_path_factory.mktemp("cluster")
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    processes = [
        start(folder, "distributed.cli.dask_scheduler", *loopback, "--port", "0", "--scheduler-file", "s.json")
    ]
    address = wait_for(
        lambda: (
            (folder / "s.json").exists()
            and (folder / "s.json").read_text(encoding="utf-8").partition('"address": "')[2].partition('"')[0]
        )
    )

    def add_worker(*options):
        processes.append(
            start(folder, "distributed.cli.dask_worker", address, *loopback, "--nthreads", "1", "--no-nanny", *options)
        )
        return processes[-1]

    yield address, add_worker
    for process in processes:
        process.kill()
        process.communicate()


@pytest.mark.parametrize("options", [SMALL, ["--workers", "2"]])
def test_one_answer(tmp_path, command, job, options):
    command(*job[0], *options)
    check(tmp_path, job[1])


def test_a_lost_worker_costs_only_its_chunks(tmp_path, job, scheduler):
    address, add_worker = scheduler
    victim, _ = add_worker(), add_worker()
    run = start(tmp_path, "spectra", *job[0], *SMALL, "--scheduler", address)
    wait_for(lambda: len(chunks_in(tmp_path)) > 5)
    victim.kill()
    assert run.communicate()[1] == ""
    check(tmp_path, job[1])


def test_a_worker_with_another_release_is_refused(command, job, scheduler):
    address, add_worker = scheduler
    add_worker("--preload", "import spectra\nspectra.__version__ = '0.0.1'")
    assert "0.0.1" in command(*job[0], "--scheduler", address, status=2).stderr


def test_a_worker_that_cannot_see_the_input_is_refused(command, job, scheduler):
    address, add_worker = scheduler
    add_worker(
        "--preload",
        "import os\nseen = os.access\nos.access = lambda path, mode: 'cube' not in str(path) and seen(path, mode)",
    )
    assert "cannot see" in command(*job[0], "--scheduler", address, status=1).stderr


def test_an_unreachable_scheduler_fails(command, job):
    import socket

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert "No scheduler answers" in command(*job[0], "--scheduler", address, status=2, timeout=60).stderr


def test_a_local_cluster_listens_on_loopback_and_reads_and_writes_hdf5(tmp_path, job):
    with cluster(2, None, Budget()):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = {
            link.laddr.ip for process in family for link in process.net_connections() if link.status == "LISTEN"
        }
        spectra.run(job[0][3], job[0][1], output=tmp_path / "results.h5", report=False)
    assert listening == {"127.0.0.1"}
    check(tmp_path, job[1])


@pytest.mark.parametrize("blow", [signal.SIGINT, getattr(signal, "SIGKILL", signal.SIGTERM)])
def test_a_killed_run_loses_nothing_and_resumes(tmp_path, command, job, blow):
    (tmp_path / "results.h5").write_bytes(b"earlier")
    run = start(tmp_path, "spectra", *job[0], *SMALL, "--force")
    wait_for(lambda: len(chunks_in(tmp_path)) > 3)
    run.send_signal(blow)
    assert "Traceback" not in run.communicate()[1]
    assert run.returncode
    assert (tmp_path / "results.h5").read_bytes() == b"earlier"
    assert "Resumed with" in command(*job[0], *SMALL, "--force", "--resume").stdout
    check(tmp_path, job[1])


def test_a_second_run_waits_its_turn_and_a_changed_recipe_starts_afresh(tmp_path, command, job):
    run = start(tmp_path, "spectra", *job[0], *SMALL)
    wait_for(lambda: chunks_in(tmp_path))
    psutil.Process(run.pid).suspend()
    assert "Another run" in command(*job[0], *SMALL, status=2).stderr
    run.kill()
    run.communicate()
    (tmp_path / "other.yaml").write_text(RECIPE.replace("arpls", "snip"), encoding="utf-8")
    assert "the recipe has changed" in command(*job[0], "-c", "other.yaml", *SMALL, "--resume").stdout


@pytest.mark.parametrize("when", ["before", "during"])
def test_full_scratch_is_a_clear_error(tmp_path, job, monkeypatch, when):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if when == "before":
        monkeypatch.setattr(shutil, "disk_usage", lambda path: psutil.disk_usage(str(path))._replace(free=10**6))
    else:
        monkeypatch.setattr(np, "save", fill)
    with pytest.raises(spectra.DataError, match="--scratch"):
        spectra.run(job[0][3], job[0][1], output=tmp_path / "results.h5", memory_limit="400MB")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [[], SMALL], ids=["results", "scratch"])
def test_a_disk_that_refuses_bytes_leaves_no_partial_file(tmp_path, command, job, options):
    resource = pytest.importorskip("resource")
    done = command(
        *job[0], *options, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
    )
    assert "cannot be written" in done.stderr
    assert not list(tmp_path.iterdir())


def test_memory_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    for rows in (20_000, 80_000):
        with h5py.File(tmp_path / f"{rows}.h5", "w") as file:
            file["x"] = np.tile(simulated.counts(1000).astype(np.float32), (rows // 1000, 1))
            tracemalloc.start()
            spectra.PCA(5).fit(da.from_array(file["x"], (2000, -1)))
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.06 * 60_000 * 1024 * 4


def _slow_process_id(_):
    time.sleep(0.02)
    return os.getpid()


def test_chunks_are_shared_out_among_the_workers():
    with cluster(2, None, Budget()):
        active_client().run(_slow_process_id, None)  # both have done their imports
        shares = Counter(each(as_samples(da.ones((60, 8), chunks=(1, 8))), _slow_process_id))
    assert len(shares) == 2
    assert min(shares.values()) >= 10
