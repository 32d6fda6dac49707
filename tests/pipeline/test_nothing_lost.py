import errno
import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

import spectra
from spectra.pipeline import job
from tests import simulated


def log(path, values, first=0, **labels):
    names = [f"r{first + row}" for row in range(len(values))]
    pd.DataFrame(values, names, ["Rb", "Sr", "Zr", "Nb"]).assign(**labels).to_csv(path, index_label="sample")
    return path


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(50, 5, (40, 4))


@pytest.fixture
def model(tmp_path, values):
    spectra.run({}, log(tmp_path / "good.csv", values[:30]), output=tmp_path / "model.h5", report=False)
    return tmp_path / "model.h5"


def test_no_export_or_report_replaces_an_input_even_after_a_move(tmp_path, values, command):
    (study := tmp_path / "old").mkdir()
    pd.read_csv(log(tmp_path / "t.csv", values)).to_excel(study / "sherds.xlsx", index=False)
    (sheet := study / "samples.csv").write_text("sample,site\nr0,a\nr1,b\n", encoding="utf-8")
    spectra.run({}, study / "sherds.xlsx", samples=sheet, output=study / "sherds.h5", report=False)
    study = study.rename(tmp_path / "new")
    before = {path: path.read_bytes() for path in study.iterdir()}
    for write, target in [(spectra.export, "sherds.xlsx"), (spectra.export, "."), (spectra.write_report, "sherds.h5")]:
        with pytest.raises(spectra.UsageError, match=r"is an input|holds results"):
            write(study / "sherds.h5", study / target, force=True)
    command("convert", "t.csv", "-o", study / "sherds.h5", "--force", status=2)
    command("export", study / "sherds.h5", "--force")
    assert (study / "sherds-results.xlsx").exists()
    assert before == {path: path.read_bytes() for path in before}


def test_a_linked_file_that_changes_stops_the_run(tmp_path, monkeypatch):
    data = simulated.write_cube(tmp_path / "data.h5", simulated.low_rank(64, 3, 0)(50), None)
    with h5py.File(data) as file, h5py.File(tmp_path / "master.h5", "w") as master:
        master["counts"] = h5py.ExternalLink("data.h5", next(iter(file)))
    write = job.write_tree
    monkeypatch.setattr(job, "write_tree", lambda *given: (os.utime(data, (0, 0)), write(*given)))
    with pytest.raises(spectra.DataError, match=r"data\.h5: it changed"):
        spectra.run({}, tmp_path / "master.h5", output=tmp_path / "r.h5")
    assert {path.name for path in tmp_path.iterdir()} == {"data.h5", "master.h5"}


def test_work_survives_a_full_disk_in_the_last_write(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "")

    data = simulated.write_cube(tmp_path / "data.h5", simulated.low_rank(512, 3, 0)(20_000).astype("f4"), None)
    given = {"output": tmp_path / "r.h5", "scratch": tmp_path / "scratch", "resume": True, "report": False}
    recipe = {"preprocess": ["snip"], "pca": {"components": 2}}
    with monkeypatch.context() as patch, pytest.raises(spectra.DataError, match=r"No space.*--resume"):
        patch.setattr(job, "write_tree", full)
        spectra.run(recipe, data, **given)
    assert "Resumed with" in spectra.summary(spectra.run(recipe, data, **given))
    assert not list((tmp_path / "scratch").iterdir())


def test_what_a_killed_run_left_is_cleared_and_a_live_run_is_spared(tmp_path, model):
    (dead := subprocess.Popen([sys.executable, "-c", ""])).wait()
    stray, live = (tmp_path / f".r.xlsx.0123abcd.{pid}.part" for pid in (dead.pid, os.getppid()))
    for path in (stray, live):
        shutil.copy(model, path)
    spectra.export(model, tmp_path / "r.xlsx")
    assert (stray.exists(), live.exists()) == (False, True)


def test_the_history_holds_each_run_once_by_date(tmp_path, values, model):
    def judged(name, rows, days, *history):
        path = log(tmp_path / "log.csv", values[rows], 100, date=[f"2024-03-{day:02}" for day in days])
        return spectra.apply(model, path, history=list(history), output=tmp_path / name, report=False)["history"]

    judged("late.h5", [30, 31], [20, 21])
    judged("early.h5", [32, 33], [5, 6])  # other runs under the same names
    history = judged("all.h5", [30, 31, 34], [20, 21, 22], tmp_path / "late.h5", tmp_path / "early.h5")
    assert list(history["name"].values[:30]) == [f"r{row}" for row in range(30)]
    assert [date[8:10] for date in history["order"].values[30:]] == ["05", "06", "20", "21", "22"]


def test_a_column_called_dot_is_saved(tmp_path, values):
    spectra.run({}, log(tmp_path / "t.csv", values, **{".": ["a", "b"] * 20}), output=tmp_path / "r.h5", report=False)
    spectra.export(tmp_path / "r.h5", tmp_path / "out")
    assert ["a", "b"] * 20 in pd.read_csv(tmp_path / "out" / "samples.csv").T.values.tolist()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_file_name_that_is_not_utf8_is_saved(tmp_path, values):
    path = log(tmp_path / "Pr\udcfcf.csv", values)
    results = spectra.run({}, path, output=tmp_path / "r.h5")
    spectra.export(tmp_path / "r.h5", tmp_path / "r.xlsx")
    assert results["samples/file"].values[0] == r"Pr\xfcf.csv"


def test_spectra_without_counts_are_refused_by_lines(tmp_path):
    path = simulated.write_cube(tmp_path / "a.h5", np.zeros((12, 2048)), np.arange(2048) / 50)
    with pytest.raises(spectra.DataError, match="no counts"):
        spectra.run({"preprocess": ["lines"]}, path)
