"""Runs held against each other: solvents, alignment, names, alarms, blanks and indices."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import norm

import spectra
from spectra.core.errors import DataError, UsageError
from spectra.io.scans import read_scans
from tests.preprocessing.test_gc_integration import noisy, peaks_in, results_of, signal
from tests.simulated import TIME, labelled, write_traces


def varied(peaks, count, spread=0.03):
    rng = np.random.default_rng(1)
    return [{at: area * rng.normal(1, spread) for at, area in peaks.items()} for _ in range(count)]


def times_in(results):
    return results["table/retention_time"].values.round(2).tolist()


@pytest.fixture(scope="module")
def studies(shared):
    return json.loads((shared / "real/gc/studies.json").read_text(encoding="utf-8"))


def test_only_the_solvent_leaves_the_model():
    rows = list(map(signal, varied({0.5: 20, 1: 2e5, 1.6: 30, 2: 2000, 5: 30, 7: 30, 8: 30}, 6)))
    results = results_of(rows)
    assert times_in(results) == [0.5, 1.6, 2, 5, 7, 8]
    assert "98.9 % of the total" in results.summary or "99.0 % of the total" in results.summary
    np.testing.assert_allclose(results["samples/solvent_area"], 2e5, rtol=0.1)
    assert 1 in times_in(results_of(rows, solvent=False))
    assert "solvent" not in results_of(rows, compounds={"product": 1.0})["peaks/compound"]
    assert 2 not in times_in(results_of(rows, solvent=2.0))
    assert 1.05 < spectra.Crop().fit(labelled(noisy(rows), "time")).low_ < 1.5


def test_a_main_product_that_passes_for_a_solvent_is_still_judged(tmp_path):
    usual = {1: 2e5, 3: 300, 5: 300, 7: 300}
    spectra.run(labelled(noisy(list(map(signal, varied(usual, 12)))), "time"), output=tmp_path / "m.h5", report=False)
    less_product, less_injected, diluted = signal(usual | {1: 1.4e5}), 0.7 * signal(usual), signal(usual | {1: 4e5}) / 2
    results = spectra.apply(tmp_path / "m.h5", labelled(noisy([less_product, less_injected, diluted]), "time"))
    first, *others = results["samples/alert"].values
    assert re.fullmatch("the solvent or main peak has (69|70|71) % of its usual area", first)
    assert others == ["", ""]


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(("crop", "alerted"), [([], [True, False]), ([{"crop": {"high": 7.9}}], [False, False])])
def test_a_peak_past_the_models_end_is_new(tmp_path, crop, alerted, lazy):
    usual = {2: 300, 3: 300, 5: 300, 7: 300}
    shorter = labelled(noisy(list(map(signal, varied(usual, 12)))), "time").sel(time=slice(8))
    recipe = {"preprocess": [*crop, "align", "peaks", "scale"]}
    spectra.run(recipe, shorter, output=tmp_path / "m.h5", report=False)
    longer = labelled(noisy([signal(usual | {9: 60}), signal(usual)]), "time")
    results = spectra.apply(tmp_path / "m.h5", longer.chunk(sample=1) if lazy else longer)
    assert ["9.00 min" in alert for alert in results["samples/alert"].values] == alerted
    assert (results["pca/status"] == "fail").values.tolist() == alerted


def test_a_first_peak_that_varies_is_the_sample():
    assert times_in(results_of([signal({2: area, 5: 30, 7: 30}) for area in (1e4, 2e4, 5e4)])) == [2, 5, 7]


@pytest.mark.parametrize("shared_peaks", [{2: 500, 3: 100, 5: 100}, {2: 500}, {2: 500, 9: 100}])
@pytest.mark.parametrize("gap", [0.1, 0.2])
def test_different_products_are_not_aligned_into_one(shared_peaks, gap):
    results = results_of([signal(shared_peaks | {7.8 + run % 3 * gap: 800}) for run in range(6)])
    table = results["table/values"].to_pandas()[[f"{7.8 + step * gap:.2f} min" for step in range(3)]]
    np.testing.assert_allclose(table, 800 * np.tile(np.eye(3), (2, 1)), atol=8)


@pytest.mark.parametrize("stages", [["align"], []])
@pytest.mark.parametrize("standard", [0, 11])
def test_named_times_are_those_of_any_run(stages, standard):
    times, areas = np.array([2, 4, 4.11, 6, 8]), np.random.default_rng(0).uniform(150, 400, (12, 5))
    stretches = 1 + 0.035 * np.arange(12) / 11
    rows = [signal(dict(zip(times * stretch, own, strict=True))) for stretch, own in zip(stretches, areas, strict=True)]
    compounds = dict(zip("ABCDE", times * stretches[standard], strict=True))
    recipe = {"preprocess": [*stages, {"peaks": {"compounds": compounds}}]}
    results = spectra.run(recipe, labelled(noisy(rows), "time"))
    np.testing.assert_allclose(results["table/values"], areas, rtol=0.01)
    assert "Check these" not in results.summary


def test_a_lone_peak_that_drifts_raises_no_alert():
    results = results_of([signal({5 + shift: 500}) for shift in [*np.linspace(-0.03, 0.03, 14), 0.055, -0.055]])
    assert not results["samples/alert"].values.any()


def test_many_peaks_of_one_size_stay_in_their_columns():
    rng, time = np.random.default_rng(0), np.arange(0, 100, 0.005)
    places, areas = np.linspace(1, 99, 240) + rng.uniform(-0.08, 0.08, 240), rng.normal(1, 0.07, (20, 240))
    rows = areas @ norm.pdf(time, places[:, None], 0.02)
    np.testing.assert_allclose(
        spectra.Peaks().fit_transform(labelled(noisy(rows), "time", time)), 60 * areas, rtol=0.02
    )


def test_compounds_in_doubt_are_named():
    compounds = {"one": 2.0, "twin": 2.02, "absent": 3.0, "between": 6.04, "plain": 8.0}
    results = results_of([signal({2: 100, 6: 100, 6.08: 100, 8: 100})] * 3, compounds=compounds)
    for words in ("twin cannot be told from one", "absent was not found", "between cannot be told from its neighbour"):
        assert words in results.summary
    assert "plain" not in results["preprocess/2_peaks"].note
    assert results["table/values"][:, 1:3].max() < 1


def test_a_new_peak_fails_a_run_only_above_the_threshold(tmp_path):
    usual = varied({1: 2e5, 2: 1000, 3: 1000, 4: 1000}, 12)
    good = write_traces(tmp_path / "good", noisy(list(map(signal, usual))))
    new = write_traces(tmp_path / "new", noisy([signal(usual[0] | {7: area}) for area in (3, 60)]))
    for threshold, failing in [(None, [False, True]), (0.05, [True, True]), (5, [False, False])]:
        recipe = {"preprocess": ["align", {"peaks": {"threshold": threshold}}, "scale"]}
        spectra.run(recipe, good, output=tmp_path / "m.h5", report=False, force=True)
        results = spectra.apply(tmp_path / "m.h5", new)
        assert (results["pca/status"].values == "fail").tolist() == failing
    assert results["samples/new_peaks"].values[1] == "new peak at 7.00 min (2 % of the area)"
    assert "run00: new peak at 7.00 min" in results.summary
    assert peaks_in(results).query("new")["time"].tolist() == pytest.approx([7, 7], abs=0.01)


def test_a_standard_near_the_detection_limit_is_no_blank():
    peaks = dict.fromkeys((2, 4, 5, 7), 100)
    results = results_of([*map(signal, varied(peaks, 6)), signal(peaks) / 260, 0 * TIME])
    assert results["samples/blank"].values.tolist() == [False] * 7 + [True]


def test_weak_and_sparse_runs_are_no_blanks():
    usual = {1: 2e5, 2: 300, 4: 300, 6: 300, 8: 300}
    odd = [{1: 2e5} | dict.fromkeys([2, 4, 6, 8], 3), {1: 2e5, 4: 300}, usual, {1: 2e5}, {1: 2e5, 4: 300}]
    names = [*"abcdef", "weak", "sparse", "Sauvignon blanc", "empty", "Blank 1"]
    results = results_of(list(map(signal, [*varied(usual, 6), *odd])), names=names)
    assert results["samples/blank"].values.tolist() == [False] * 9 + [True] * 2


@pytest.mark.parametrize("first", [True, False])
def test_the_blanks_peaks_go_and_the_standard_stays(first):
    runs = [*varied({2: 200, 3: 200, 5: 500, 6: 300}, 6), *varied({3: 200, 5: 500}, 2)]
    stages = [{"blank": {"samples": ["wash*"]}}, {"normalize": {"method": "variable", "name": "3.00 min"}}]
    results = results_of(list(map(signal, runs)), *stages[:: 1 if first else -1], names=[*"abcdef", "wash1", "wash2"])
    assert times_in(results) == [2, 3, 6]
    assert results["samples/in_reference"].values.tolist() == [True] * 6 + [False] * 2


def test_compounds_are_named_by_index_and_a_new_ladder_is_used(tmp_path):
    def write(folder, shift):
        alkanes = {at + shift: 100 for at in np.arange(1, 9.6, 0.5) if at != 4} | {5.2 + shift: 150, 7.7 + shift: 3}
        oils = varied({2.1 + shift: 600, 4.25 + shift: 100, 7.4 + shift: 300}, 5)
        return write_traces(tmp_path / folder, noisy(list(map(signal, [alkanes, *oils]))))

    peaks = {"ladder": "run00", "first_alkane": 8, "compounds": {"limonene": 1020, "other": 4.25}}
    recipe = {"preprocess": ["align", {"peaks": peaks}]}
    results = spectra.run(recipe, write("old", 0), output=tmp_path / "m.h5", report=False)
    np.testing.assert_allclose(results["table/retention_index"], [1020, 1450], atol=1)
    np.testing.assert_allclose(results["table/values"][1:, 0], 600, rtol=0.1)
    later = peaks_in(spectra.apply(tmp_path / "m.h5", write("new", 0.04))).query("run == 'run01'")
    np.testing.assert_allclose(later["retention_index"], [1020, 1450, 2080], atol=1)
    with pytest.raises(UsageError, match="Did you mean 'run00'"):
        spectra.run({"preprocess": [{"peaks": peaks | {"ladder": "run0o"}}]}, tmp_path / "old" / "run00.csv")


def test_vendors_lists_follow_a_drift_and_keep_their_own_times(tmp_path):
    times, stretches = np.array([2, 4, 4.11, 6, 8]), 1 + 0.03 * np.arange(8) / 7
    rows = [(f"r{run}", at * stretch, 10 * at + run) for run, stretch in enumerate(stretches) for at in times]
    pd.DataFrame(rows, columns=["Sample", "RT (min)", "Area"]).to_csv(tmp_path / "lists.csv", index=False)
    results = spectra.run(tmp_path / "lists.csv")
    np.testing.assert_allclose(results["table/values"], 10 * times + np.arange(8)[:, None])
    np.testing.assert_allclose(results["peaks/time"], [row[1] for row in rows])
    with pytest.raises(UsageError, match="take no compounds, ladder or events"):
        spectra.run({"preprocess": [{"peaks": {"compounds": {"a": 2}}}]}, tmp_path / "lists.csv")


@pytest.mark.parametrize(
    "name",
    [
        "chemstation-d/RAU-R505-01.D/data.ms",
        "andi-ms/agilent-gcms.cdf",
        "jcamp/ELEY_3_SUBTRACT.JDX",
        "study-retention-index/FKB-FA-060-A1.mzML.xz",
    ],
)
def test_scans_add_up_to_the_total_ion_current(shared, name):
    current, scans = spectra.read(shared / "real/gc" / name)[0], read_scans(str(shared / "real/gc" / name))
    top = int(current.argmax("time"))
    assert scans.minutes[top] == pytest.approx(current.time.values[top], abs=1e-3)
    assert scans.spectrum(top)[1].sum() == pytest.approx(current.values[top], rel=0.04)


def write_gc_ms(path, compounds):
    """An ANDI file. `compounds` maps minutes to the m/z of a compound's only ion."""
    masses = np.array([18.0, *compounds.values()])
    scans = np.column_stack([noisy(0 * TIME)[0], *(signal({at: 300}) for at in compounds)])
    rows = np.arange(len(TIME))
    by_scan = {"scan_acquisition_time": 60 * TIME, "total_intensity": scans.sum(axis=1)}
    by_scan |= {"scan_index": rows * len(masses), "point_count": 0 * rows + len(masses)}
    by_point = {"mass_values": np.tile(masses, len(TIME)), "intensity_values": scans.ravel()}
    variables = {name: ("scan", one) for name, one in by_scan.items()} | {k: ("point", v) for k, v in by_point.items()}
    xr.Dataset(variables).to_netcdf(path, engine="scipy")


def test_compounds_at_one_time_are_told_apart_by_their_ions(tmp_path):
    for run, ion in enumerate([91, 105, 91]):
        write_gc_ms(tmp_path / f"run{run}.cdf", {2: 57, 6: ion})
    results = spectra.run(tmp_path)
    assert results["peaks/base_peak"].values.tolist() == [57, 91, 57, 105, 57, 91]
    assert sorted(results["table/values"].values.round(-1).T.tolist()) == [[0, 300, 0], [300, 0, 300], [300, 300, 300]]
    traces = spectra.read(tmp_path)
    (tmp_path / "run1.cdf").unlink()
    with pytest.raises(DataError, match=r"run1\.cdf: its mass spectra cannot be read"):
        spectra.run(traces)


def test_products_with_different_spectra_stay_apart(shared, studies):
    study = studies["gcms_products"]
    results = spectra.run(shared / "real/gc" / study["path"])
    products = peaks_in(results).query("time > 10").nlargest(3, "area").sort_values("run")
    assert products["base_peak"].tolist() == [product["base_peak_mz"] for product in study["products"]]
    table = results["table/values"].to_pandas()[products["compound"]]
    np.testing.assert_allclose(table / np.diag(table), np.eye(3), atol=0.001)
    assert results["table/values"].sel(variable="2.26 min").min() > 7e6


@pytest.mark.parametrize("detector", ["ms", "fid"])
def test_real_retention_indices(shared, studies, detector):
    study = studies["retention_index"][detector]
    recipe = {"preprocess": ["align", {"peaks": {"ladder": "FKB-FA-060-RI", "first_alkane": study["alkanes"][0][0]}}]}
    results = spectra.run(recipe, [shared / "real/gc" / study[key] for key in ("ladder", "sample")])
    table = peaks_in(results).query("run == 'FKB-FA-060-A1'")
    for peak in study["peaks"]:
        found = table["retention_index"].values[np.abs(table["time"] - peak["time_min"]).argmin()]
        assert found == pytest.approx(peak["computed_index"], abs=2)


def test_a_real_calibration_slope(shared, studies):
    study = studies["calibration"]
    traces = spectra.read(shared / "real/gc" / study["path"], samples=shared / "real/gc" / study["samples"])
    table, levels = spectra.Peaks(compounds={"SAH": 8.09}).fit_transform(traces), traces["SAH (uM)"].values
    slopes = {weight: fit["slope"] for weight, fit in study["fits_by_weight"].items()}
    for weight, power in {"none": 0, "1/x": 0.5, "1/x^2": 1}.items():
        assert np.polyfit(levels, table[:, 0], 1, w=1 / levels**power)[0] == pytest.approx(slopes[weight], rel=0.03)
    # It weights, and the unweighted reference reads its own lowest standard a quarter low.
    assert 1 / spectra.Calibrate().fit(table).slope_[0] == pytest.approx(slopes["1/x^2"], rel=0.03)


def test_real_analytes_are_not_cut_as_solvent(shared, studies):
    times = spectra.run(shared / "real/gc" / studies["solvent_cut"]["path"])["table/retention_time"].values
    assert np.abs(times - studies["solvent_cut"]["solvent_min"]).min() > 0.1
    for kept in studies["solvent_cut"]["must_keep_min"]["013F0801"]:
        assert np.abs(times - kept).min() < 0.04
    main = spectra.read([shared / "real/gc" / path for path in studies["main_peak"]["paths"]], "FID1A")
    assert 2.83 in times_in(spectra.run(main))


def test_glands_against_their_blanks_their_siblings_and_a_contaminant(shared, studies, tmp_path):
    study, rng = studies["glands"], np.random.default_rng(0)
    traces = spectra.read(shared / "real/gc" / study["path"]).astype(float)
    times = np.array(times_in(spectra.run({"preprocess": ["align", "peaks", "blank"]}, traces)))
    assert all(np.abs(times - time).min() > 0.05 for time in study["in_blanks_min"])
    kept = [study["internal_standard"]["time_min"], *study["sample_peaks_min"]]
    assert all(np.abs(times - time).min() < 0.02 for time in kept)

    half, rest = np.split(rng.permutation(np.setdiff1d(traces["sample"], study["blanks"])), 2)
    spectra.run(traces.sel(sample=half), output=tmp_path / "m.h5", report=False)
    clean = spectra.apply(tmp_path / "m.h5", traces.sel(sample=rest))
    assert np.mean(clean["pca/status"] == "fail") <= 3 / 24
    added = 0.02 / 60 * peaks_in(clean).groupby("row")["area"].sum().to_numpy()[:, None]
    spiked = traces.sel(sample=rest) + added * norm.pdf(traces.time, rng.uniform(1, 27, (24, 1)), 0.02)
    assert np.mean(spectra.apply(tmp_path / "m.h5", spiked)["pca/status"] == "fail") >= 0.9
