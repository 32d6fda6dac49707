import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectra
from spectra.core.axis import Axis
from spectra.core.memory import Budget
from spectra.io.combine.common_axis import regrid
from spectra.io.options import Input
from spectra.io.read import open_measurements
from spectra.io.record import linear_axis
from tests.io import writers
from tests.io.writers import COUNTS, RAW


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate(["x/a.txt", "x/b.txt", "y/a.txt", "y/ç d.txt"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(writers.amptek(COUNTS + number))
    return tmp_path


def test_names_and_order(folder):
    data = spectra.read(folder)
    assert list(data.sample.values) == ["x/a", "b", "y/a", "ç d"]
    assert list(data.folder.values) == ["x", "x", "y", "y"]
    np.testing.assert_array_equal(data[:, 0], COUNTS[0] + np.arange(4))


def test_what_lies_beside_the_exports_is_passed_over(folder):
    others = {
        "notes.txt": b"Measured on Tuesday.\nTube warm.\n",
        "p.jpg": b"\xff\xd8\xff\xe0\0\x10JFIF",
        "~$s.xlsx": b"x",
        "sheet.csv": b"name,mass\nb,1.5\n",
    }
    for name, content in others.items():
        (folder / name).write_bytes(content)
    spectra.run({}, folder, output=folder / "results.h5", report=False)
    data = spectra.read(folder)
    assert len(data) == 4
    assert "Passed over 5 files" in data.notes


@pytest.mark.parametrize("content", [b"", b"<<PMCA", bytes(300), writers.amptek()[:500]])
def test_a_damaged_export_is_never_passed_over(folder, content):
    (folder / "z.txt").write_bytes(content)
    with pytest.raises(spectra.DataError, match=r"z\.txt"):
        spectra.read(folder)
    assert "z.txt" in spectra.read(folder, skip_bad=True).skipped


def test_mixed_techniques_are_described(folder):
    (folder / "run.ch").write_bytes(writers.ch())
    with pytest.raises(spectra.DataError, match=r"(?s)GC traces: 1 file.*EDXRF spectra: 4 files"):
        spectra.read(folder)


def test_differing_gains_share_a_grid_and_keep_their_counts(tmp_path):
    for name, gain in [("a", 0.04), ("b", 0.0403), ("c", 0.0398)]:
        (tmp_path / f"{name}.mca").write_bytes(writers.amptek(gain=gain))
    data = spectra.read(tmp_path)
    np.testing.assert_allclose(data.sum("energy"), COUNTS.sum())
    peak = data.sel(energy=slice(3.3, 4.5)) - 30
    np.testing.assert_allclose(
        (peak * peak.energy).sum("energy") / peak.sum("energy"),
        writers.OFFSET + 100 * np.array([0.04, 0.0403, 0.0398]),
        atol=0.012,
    )


def test_one_short_run_does_not_cut_the_others(tmp_path):
    for name, points in [("a", 300), ("b", 300), ("c", 300), ("d", 200)]:
        (tmp_path / f"{name}.ch").write_bytes(writers.ch(raw=RAW[:points]))
    with pytest.raises(spectra.DataError, match=r"d\.ch"):
        spectra.read(tmp_path)
    assert spectra.read(tmp_path, skip_bad=True).shape == (3, 300)


def test_beams_are_matched_by_their_settings(tmp_path):
    (tmp_path / "a.pdz").write_bytes(writers.pdz25([(15, COUNTS), (40, 2 * COUNTS)]))
    (tmp_path / "b.pdz").write_bytes(writers.pdz25([(40, 2 * COUNTS), (15, COUNTS)]))
    with pytest.raises(spectra.UsageError, match=r"0: 15 kV\n  1: 40 kV"):
        spectra.read(tmp_path)
    for signal in (1, "40 kV", "40kv"):
        np.testing.assert_array_equal(spectra.read(tmp_path, signal), [2 * COUNTS] * 2)


def test_an_agilent_folder_is_one_sample_and_joins_on_the_vendors_name(tmp_path):
    run = tmp_path / "runs" / "001F0101.D"
    run.mkdir(parents=True)
    (run / "FID1A.ch").write_bytes(writers.ch(raw=np.arange(300) % 7))
    (run / "fid2b.CH").write_bytes(writers.ch())
    (tmp_path / "sheet.csv").write_text("Probe;brand\nmüller 7 ;lager\nother;bock\n", encoding="cp1252")
    data = spectra.read(tmp_path / "runs", samples=tmp_path / "sheet.csv")
    assert (data.sample.item(), data.brand.item(), data.signal) == ("001F0101", "lager", "FID2B")
    assert "1 sheet row without a sample: other" in data.notes


def test_exclude_and_reference(folder):
    assert list(spectra.read(folder, exclude=["*/a"]).sample.values) == ["b", "ç d"]
    assert list(spectra.read(folder, exclude={"folder": "Y"}).sample.values) == ["x/a", "b"]
    with pytest.raises(spectra.UsageError, match="matches no sample"):
        spectra.read(folder, reference={"folder": "z"})


def test_files_that_do_not_fit_in_memory_are_read_again(tmp_path, monkeypatch):
    for number in range(70):
        (tmp_path / f"{number:02d}.mca").write_bytes(writers.amptek(COUNTS + number))
    monkeypatch.setattr(Budget, "holds", lambda *_: False)
    dataset = open_measurements(Input(paths=str(tmp_path)), False, Budget())
    assert not isinstance(dataset.layers[0].records[0].values, np.ndarray)
    np.testing.assert_array_equal(dataset.array(Budget()), COUNTS + np.arange(70)[:, None])


@pytest.mark.parametrize("exclude", [[], ["00", "69"], ["33"]])
def test_a_batch_read_into_one_array_keeps_each_run_in_its_row(tmp_path, exclude):
    for number in range(70):
        (tmp_path / f"{number:02d}.ch").write_bytes(writers.ch(raw=writers.RAW + number))
    data = spectra.read(tmp_path, exclude=exclude)
    assert len(data) == 70 - len(exclude)
    np.testing.assert_array_equal(data, (writers.RAW + data.sample.values.astype(int)[:, None]) / 2)


@given(st.floats(-3, 3), st.integers(2, 40), st.integers(2, 40))
def test_runs_that_start_apart_are_shifted_as_rebinning_would(start, size, wanted):
    values = np.random.default_rng(size).normal(size=(2, size))
    own, target = linear_axis("time", size, start, 0.25), Axis("time", 0.25 * np.arange(wanted))
    shifted, rebinned = np.empty((2, 2, wanted))
    regrid(values, own, target, shifted)
    regrid(values, Axis("time", np.asarray(own.values)), target, rebinned)
    np.testing.assert_allclose(shifted, rebinned, atol=1e-9)


def test_files_with_axes_of_their_own_keep_none_in_memory_and_give_the_same(tmp_path, monkeypatch):
    for number in range(70):
        times = np.linspace(1, 2, 200) ** 2 + number / 1000
        np.savetxt(tmp_path / f"{number:02d}.csv", np.c_[times, np.sin(times)], delimiter=",", header="time,signal")
    held = spectra.read(tmp_path)
    monkeypatch.setattr(Budget, "holds", lambda *_: False)
    dataset = open_measurements(Input(paths=str(tmp_path)), False, Budget())
    assert sum(isinstance(record.axis.values, np.ndarray) for record in dataset.layers[0].records) < 10
    np.testing.assert_allclose(dataset.array(Budget()), held, atol=1e-9)


@pytest.mark.parametrize(
    ("stems", "typed"),
    [
        (["007", "010"], ["7", "10"]),
        (["Mu\u0308 1", "Mu\u0308 2"], ["Mü 1", "mü\xa02"]),  # as macOS stores the accent
        (["a", "b"], ["C:\\runs\\a.mca", "C:\\runs\\b.mca"]),
    ],
)
def test_a_sheet_joins_on_names_as_typed(tmp_path, stems, typed):
    for stem in stems:
        (tmp_path / f"{stem}.mca").write_bytes(writers.amptek())
    rows = ["Sample,Source,Level", f"{typed[0]},A/B,surface", f"{typed[1]},C,2"]
    (tmp_path / "sheet.csv").write_text("\n".join(rows), encoding="utf-8")
    assert spectra.read(tmp_path, samples=tmp_path / "sheet.csv").Source.values.tolist() == ["A/B", "C"]


def test_a_name_with_a_backslash_is_no_path(tmp_path):
    (tmp_path / "a.csv").write_bytes(writers.lines("Sample,Fe,Rb", r"A\1,5.5,6", r"B\1,7.5,8"))
    (tmp_path / "sheet.csv").write_bytes(writers.lines("Sample,Source", r"B\1,Chivay", r"A\1,Alca"))
    data = spectra.read(tmp_path / "a.csv", samples=tmp_path / "sheet.csv")
    assert data.Source.values.tolist() == ["Alca", "Chivay"]


def test_a_column_of_other_numbers_is_not_taken_for_names(tmp_path):
    for stem in ("001", "002"):
        (tmp_path / f"{stem}.mca").write_bytes(writers.amptek())
    (tmp_path / "sheet.csv").write_bytes(writers.lines("Sample,Vial", "x,1", "y,2"))
    with pytest.raises(spectra.DataError, match="no column holds"):
        spectra.read(tmp_path, samples=tmp_path / "sheet.csv")
