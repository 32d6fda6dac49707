"""Every entry of the expected.json and expected-more.json files, the maps apart."""

import json

import numpy as np
import pytest

import spectra
from spectra.io.discovery.source import read_source
from spectra.io.options import Input
from tests.conftest import SHARED

ENTRIES = [
    pytest.param(path.parent / entry["path"], entry, id=entry["path"])
    for path in sorted(SHARED.glob("real/*/expected*.json"))
    for entry in json.loads(path.read_text(encoding="utf-8"))
    if not entry["path"].startswith("maps/")
]


def check_spectra(path, entry):
    signal = "start-up check" if entry["format"] == "olympus-delta-csv" else 0
    data = spectra.read(path, signal=signal)
    first = data[0]
    assert first.size == entry["n_channels"]
    assert first.sum().item() == pytest.approx(entry["total_counts"], rel=1e-9)
    assert first.values.argmax() == entry["argmax_channel"]
    if entry["energy_at_argmax_kev"] is None:
        assert first.dims == ("channel",)
    else:  # a folder lies on one grid, within half a channel of each file's own
        assert first.energy[entry["argmax_channel"]] == pytest.approx(
            entry["energy_at_argmax_kev"], abs=0.01 if path.is_dir() else 1e-4
        )
    live_time = first.live_time.item() if "live_time" in first.coords else np.nan
    assert live_time == pytest.approx(entry["live_time_s"] or np.nan, abs=1e-3, nan_ok=True)
    if "date" in entry:
        assert first.date == entry["date"]
    if "first_name" in entry:
        assert first["sample"] == entry["first_name"]
    everything = (
        [data.values] if path.is_dir() else [record.values for record in read_source(str(path), Input()).records]
    )
    assert sum(map(len, everything)) == entry["n_spectra"]
    totals = [values.sum() for values in everything]
    assert totals == entry.get("total_counts_each", totals)
    assert sum(totals) == pytest.approx(entry.get("total_counts_all", sum(totals)), rel=1e-9)


def check_table(path, entry):
    data = spectra.read(path)
    if entry.get("last_numeric_column", "").startswith("rt_"):  # retention times are analysed only on request
        assert all(name.startswith("area_") for name in data["variable"].values)
        data = spectra.read(path, variables=["area_*", "rt_*"])
    rows = entry["rows"] - entry.get("n_rows_invalid", 0)
    assert data.shape == (rows, entry.get("n_numeric_columns") or entry["numeric_columns"])
    if "n_cells_below_lod" in entry:
        assert data.below_detection.sum() == entry["n_cells_below_lod"]
    if "n_cells_empty" in entry:
        assert data.isnull().sum() == entry["n_cells_empty"]
    if "first_fe_value" in entry:
        assert data.sel(variable="Fe")[0] == entry["first_fe_value"]
    if "column_sums_ppm" in entry:
        ppm = data * data["unit"].copy(data=[{"%": 1e4, "ppm": 1}[unit] for unit in data["unit"].values])
        assert ppm.sel(variable="Mg")[:6].values == pytest.approx(entry["first_mg_values_ppm"])
        for element, total in entry["column_sums_ppm"].items():
            assert ppm.sel(variable=element).sum().item() == pytest.approx(total)
    if counts := entry.get("classes") or entry.get("label_counts"):
        labels = data["given_name" if entry["label_column"] == "sample" else entry["label_column"]]
        assert labels.to_series().value_counts().to_dict() == counts


def check_components(path, entry):
    data = spectra.read(path)
    assert data.shape == (entry["rows"], entry["numeric_columns"])
    for compound, areas in entry["areas"].items():
        assert data.sel(variable=compound).to_series().to_dict() == pytest.approx(areas)


def check_sheets(path, entry):
    for sheet, expected in ({"10kV": entry} | entry["other_sheets"]).items():
        data = spectra.read(path, sheet)
        assert data.shape == (expected["rows"], expected["n_numeric_columns"])
        for element in ("Fe", "Sr"):
            if value := expected.get(f"first_{element.lower()}_value"):
                assert data.sel(variable=element)[0] == value


def check_traces(path, entry):
    if entry["format"] == "study-traces":
        data = spectra.read(path)
        assert data.shape == (entry["numeric_columns"], entry["n_points"])
        assert data.max() == pytest.approx(
            entry.get("max_signal") or max(run["max_signal"] for run in entry["signals"])
        )
        return
    records = [record for record in read_source(str(path), Input()).records if record.technique == "gc"]
    for record, expected in zip(records, entry.get("signals", [entry]), strict=True):
        [values], time = record.values, record.axis.values
        assert len(values) == expected["n_points"]
        assert values.max() == pytest.approx(expected.get("max_stored_tic", expected["max_signal"]), rel=1e-6)
        times = [expected[key] for key in ("first_time_min", "last_time_min", "time_at_max_min")]
        assert [time[0], time[-1], time[values.argmax()]] == pytest.approx(times, abs=record.axis.step)
        assert record.units == (expected["signal_unit"] or record.units)
        assert record.meta.get("sample_name") == (entry.get("sample_name") or record.meta.get("sample_name"))
        if entry["format"] == "masshunter-traces":
            assert f"{record.signal} {record.meta['sample']}.d" == expected["signal"]


def check_peaks(path, entry):
    lists = [record for record in read_source(str(path), Input()).records if record.technique == "peaks"]
    for record, expected in zip(lists, entry.get("signals", [entry]), strict=True):
        assert record.values.size == expected["n_vendor_peaks"]
        if entry["format"] == "totalchrom-tx0":
            assert (record.units, record.meta["sample_name"]) == (entry["area_unit"], entry["sample_name"])
        for time, area in expected["vendor_peaks"]:
            assert record.values[0, np.abs(record.axis.values - time).argmin()] == pytest.approx(area, rel=1e-6)


@pytest.mark.parametrize(("path", "entry"), ENTRIES)
def test_matches_expected(path, entry):
    if entry["format"] == "shimadzu-gcd":
        with pytest.raises(spectra.DataError, match="export it as ASCII"):
            spectra.read(path)
    elif entry["format"] == "study-peak-lists":
        records = read_source(str(path), Input()).records
        assert (len(records), sum(record.values.size for record in records)) == (
            entry["samples"],
            entry["peaks_in_all"],
        )
    elif entry["format"] == "study-labels":
        data = spectra.read(path.with_name("peak_data.txt"), samples=path)
        assert data.colony.to_series().value_counts().drop("").to_dict() == entry["label_counts"]
    elif entry["format"] == "masshunter-unknowns":
        check_components(path, entry)
    elif "other_sheets" in entry:
        check_sheets(path, entry)
    elif "n_channels" in entry:
        check_spectra(path, entry)
    elif entry.get("n_points"):
        check_traces(path, entry)
    elif "rows" in entry:
        check_table(path, entry)
    if "vendor_peaks" in entry and "vendor_peaks_from" not in entry:
        check_peaks(path, entry)


def test_binary_trace_equals_the_vendors_text(shared):
    folder = shared / "real/gc"
    binary, text = (
        spectra.read(folder / "openlab/FKB-FA-060-RI.dx"),
        spectra.read(folder / "two-column/FKB-FA-060-RI.xy"),
    )
    np.testing.assert_allclose(binary, text / 7680, rtol=1e-7)  # the text went through float32
    assert "FID1A is idle" in binary.notes
    run = folder / "chemstation-d/RAU-R505-01.D"
    np.testing.assert_array_equal(spectra.read(run), spectra.read(run / "tic_front.csv"))


def test_one_mixture_at_three_rates_shares_a_grid(shared):
    data = spectra.read(shared / "real/gc/chemstation-d/gcfid_*.d")
    assert data.time[data.values.argmax(axis=1)].values == pytest.approx([0.38] * 3, abs=0.01)


def test_an_itrax_scan_is_its_latest_results(shared):
    scan = shared / "real/xrf/study-itrax-core/CD166_19_S2_REP1"
    data = spectra.read(scan)
    assert len(data) == 150
    np.testing.assert_array_equal(data, spectra.read(scan / "Results.txt"))


def test_brukers_detectors_tubes_and_filters_are_signals(shared):
    folder = shared / "real/xrf/bruker-spx"
    with pytest.raises(spectra.UsageError, match=r"(?s)11881_0239.*Al_630.*11827_239"):
        spectra.read(folder / "2017*")
    assert spectra.read(folder, "11827_239")["sample"].item().startswith("20170510_D2")


def test_an_artax_project_keeps_its_folders(shared):
    data = spectra.read(shared / "real/xrf/bruker-rtx/Oxtotitlan.rtx")
    assert (data.project_folder[0], data.group[0]) == ("Oxtotitlan/Panel1_GrutaNorte/Negro", "Negro")
    assert (data.voltage[0], data.current[0]) == (40, 45)


def test_beams_are_not_mixed(shared):
    with pytest.raises(spectra.UsageError, match=r"(?s)15 kV.*40 kV"):
        spectra.read(shared / "real/xrf/study-mudrock")


def test_a_model_of_peak_lists_knows_its_own_runs(shared, tmp_path):
    lists = shared / "real/gc/study-fur-seals/peak_data.txt"
    fitted = spectra.run(lists, output=tmp_path / "model.h5", report=False)
    again = spectra.apply(tmp_path / "model.h5", lists)
    np.testing.assert_array_equal(again["table/values"], fitted["table/values"])
    assert set(again["samples/alert"].values) == {""}


def test_an_instruments_averages_are_not_fitted_on(shared):
    samples = spectra.run(shared / "real/xrf/results-tables/panalytical_test.txt")["samples"]
    assert samples["Seq"].values[~samples["in_reference"].values].tolist() == ["Ave of 24", "SDev of 24"]


def test_fur_seal_colonies_differ(shared):
    from scipy.spatial.distance import pdist

    folder = shared / "real/gc/study-fur-seals"
    data = spectra.read(folder / "peak_data.txt", samples=folder / "samples.csv", exclude=["C2", "C3"])
    values = np.log1p(100 * data / data.sum("variable")).values

    def squares(rows):
        return (pdist(rows, "braycurtis") ** 2).sum() / len(rows)

    assert 1 - sum(squares(values[data.colony == name]) for name in ("FWB", "SSB")) / squares(values) >= 0.06


@pytest.mark.parametrize("sign", [1, -1])
def test_a_weak_detector_is_not_idle_beside_a_strong_one(tmp_path, sign):
    time, rng = np.linspace(0, 10, 6000), np.random.default_rng(0)
    peak, drift = np.exp(-0.5 * ((time - 4) / 0.02) ** 2), 2 * time**2

    def read(height):
        signals = rng.normal(size=(2, len(time))) + np.array([1e6 * peak, drift + sign * height * peak])
        header = "Time (min),FID1A (pA),TCD2B (uV)"
        np.savetxt(tmp_path / "run.csv", np.c_[time, signals.T], "%.4f", ",", header=header, comments="")
        return spectra.read(tmp_path / "run.csv")

    assert "TCD2B (uV) is idle" in read(0).notes
    with pytest.raises(spectra.UsageError, match="several signals"):
        read(50)
