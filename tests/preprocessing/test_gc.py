import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import spectra
from data.simulate import chromatogram
from tests.simulated import PEAKS, TIME, labelled, traces, write_traces

BEETLE = {"standard": 3.2, "n-C27": 13.08, "13-MeC27": 13.82, "n-C29": 18.36}
NAMED = {"compounds": dict(zip("abcdef", PEAKS, strict=True))}


def test_alignment_with_a_blank_first():
    values, _ = traces(5)
    values = np.vstack([np.random.default_rng(0).normal(6, 0.02, len(TIME)), values])
    stage = spectra.Align()
    aligned = stage.fit_transform(labelled(values, "time"))
    for time in PEAKS:
        assert np.ptp(aligned[1:].sel(time=slice(time - 0.3, time + 0.3)).argmax("time").values) <= 1
    assert aligned.blank.values.tolist() == [True] + [False] * 5
    assert stage.reference_ != "s000"
    np.testing.assert_array_equal(aligned[0], values[0])
    np.testing.assert_allclose(
        spectra.Peaks().fit_transform(aligned[1:]),
        spectra.Peaks().fit_transform(labelled(values[1:], "time")),
        rtol=6e-3,  # the noise in the area of the smallest peak
    )


def test_warps_are_kept_and_monotone(tmp_path):
    warp = spectra.run(write_traces(tmp_path, traces(6)[0]))["samples/warp"].values
    assert np.abs(warp).max() > 0.01
    assert (np.diff(warp + np.linspace(0, 10, warp.shape[1])) > 0).all()


@pytest.mark.parametrize("points", [10_000, 50_000])
def test_forty_peaks_with_no_parameters(points):
    rng, time = np.random.default_rng(points), np.linspace(0, 20, points)
    places = np.linspace(1.5, 18.5, 40) + rng.uniform(-0.1, 0.1, 40)
    areas = 60 * np.exp(rng.uniform(0, 3, 40) + rng.normal(0, 0.3, (12, 40)))
    data = labelled([chromatogram(time, dict(zip(places, row, strict=True)), rng) for row in areas], "time", time)
    for stage in (spectra.ArPLS(), spectra.Align(), spectra.Peaks()):
        data = stage.fit_transform(data)
    assert data.shape == areas.shape
    assert np.median(np.abs(data / areas - 1)) < 0.005


def test_a_spike_in_every_run_hides_no_small_peak():
    values = traces(14, changed={2.0: 3000, 4.0: 10})[0]
    clean = spectra.Peaks().fit_transform(labelled(values, "time"))
    values[np.arange(14), np.searchsorted(TIME, np.linspace(0.3, 9.7, 14))] += 100
    assert spectra.Peaks().fit_transform(labelled(values, "time")).shape == clean.shape


def test_fused_peaks_are_split_by_a_drop():
    trace = chromatogram(TIME, {5.0: 100, 5.06: 100}, np.random.default_rng(0))
    np.testing.assert_allclose(spectra.Peaks().fit_transform(labelled([trace], "time")), [[100, 100]], rtol=0.05)


def test_a_peak_too_small_to_detect_is_integrated():
    table = spectra.Peaks().fit_transform(labelled(np.vstack([traces(6)[0], traces(1, 1, {4.0: 0.01})[0]]), "time"))
    assert table.below_detection.values[:, 2].tolist() == [False] * 6 + [True]
    assert 0 <= table[6, 2] < 0.2


def test_a_solvent_front_is_cut(tmp_path):
    results = spectra.run(write_traces(tmp_path, traces(8, changed={0.7: 2e5})[0]))
    assert "Cut the solvent front" in results.summary
    assert results["table/retention_time"].values == pytest.approx(list(PEAKS), abs=0.05)


def test_a_bad_internal_standard_is_flagged_and_not_divided_by(tmp_path):
    good, areas = traces(8)
    write_traces(tmp_path, np.vstack([good, traces(1, 1, {5.2: 0})[0], traces(1, 2, {5.2: 15})[0]]))
    normalize = {"method": "variable", "name": "d", "factors": {"a": 2}, "amount": 10}
    results = spectra.run({"preprocess": ["align", {"peaks": NAMED}, {"normalize": normalize}, "scale"]}, tmp_path)
    np.testing.assert_allclose(results["table/values"][:8, 0], 20 * areas[:, 0] / areas[:, 3], rtol=0.01)
    assert np.isnan(results["table/values"][8:]).all()
    assert "run08: internal standard d is missing" in results.summary
    assert re.search("run09: internal standard d is at (9|10|11)%", results.summary)


def test_apply_flags_a_new_peak_and_a_run_that_aligns_poorly(tmp_path):
    spectra.run({}, write_traces(tmp_path / "good", traces(20)[0]), output=tmp_path / "model.h5", report=False)
    other = chromatogram(TIME, {at + 0.6: area for at, area in PEAKS.items()}, np.random.default_rng(0))
    new = write_traces(tmp_path / "new", [traces(1, 5)[0][0], traces(1, 6, {3.4: 4})[0][0], other])
    alerts = spectra.apply(tmp_path / "model.h5", new)["samples/alert"].values
    assert alerts[0] == ""
    assert alerts[1].startswith(("new peak at 3.3", "new peak at 3.4"))
    assert "aligns poorly" in alerts[2]


def test_a_trace_that_is_not_integrated_cannot_hide_a_large_peak():
    stage = spectra.Peaks(**NAMED).fit(labelled(traces(10, changed={3.4: 2})[0], "time"))
    new = np.vstack([traces(1, 1, {3.4: area})[0] for area in (3, 40)])
    assert [alert[:13] for alert in stage.transform(labelled(new, "time")).alert.values] == ["", "new peak at 3"]


def test_gaschrom_aligns(shared):
    aligned = spectra.Align().fit_transform(spectra.read(shared / "real/gc/study-gaschrom/gaschrom.csv"))
    assert np.corrcoef(aligned)[np.triu_indices(16, 1)].mean() >= 0.97
    table = spectra.Peaks().fit_transform(aligned)  # three runs share a peak, beside a commoner one
    assert not table.below_detection.sel(variable="point 1741")[:3].any()
    assert not table.alert[:3].any()


@pytest.mark.parametrize(
    "name",
    ["SOLV001.CDF", "HP-CH.CDF", "ladder.txt", "labSolutions_GC.txt", "NV-F0101.D/FID2B.ch", "001F0101.D/FID1A.ch"],
)
def test_areas_agree_with_the_vendors(shared, name):
    entries = json.loads((shared / "real/gc/expected.json").read_text(encoding="utf-8"))
    [entry] = [entry for entry in entries if entry["path"].endswith(name)]
    times, areas = np.array(entry["vendor_peaks"]).T
    table = spectra.Peaks(compounds={str(time): time for time in times}).fit_transform(
        spectra.read(shared / "real/gc" / entry["path"])
    )
    assert np.median(np.abs(table[0] / areas - 1)) < 0.02


def test_beetles_from_raw_traces(shared):
    folder = shared / "real/gc/study-beetle-hydrocarbons"
    published = pd.read_csv(folder / "published_areas.csv", index_col=0).drop(["Pf2", "Pf4", "Pf6", "Pm6", "Wm1"])
    traces = spectra.read(folder / "traces.csv.xz")
    table = spectra.Peaks(compounds=BEETLE).fit_transform(spectra.Align().fit_transform(traces))
    ratios = (
        spectra.Normalize(method="variable", name="standard").fit_transform(table).sel(sample=published.index.values)
    )
    assert list(table.sample[table.blank].values) == ["Blank1", "Blank2", "Blank3", "Blank4"]
    for name in list(BEETLE)[1:]:
        assert np.corrcoef(ratios.sel(variable=name), published[name])[0, 1] >= 0.995
        assert np.median(np.abs(ratios.sel(variable=name).values / published[name] - 1)) < 0.02

    net = spectra.ArPLS().fit_transform(traces.sel(sample=published.index.values, time=slice(3, None)))
    net = spectra.Normalize(method="region", low=3.1, high=3.3).fit_transform(net)
    assert spectra.Regress().fit(net, published["n-C27"]).r2_ >= 0.98


def test_the_sex_of_beetles(shared):
    folder = shared / "real/gc/study-beetle-hydrocarbons"
    stages = ["crop", "align", "peaks", {"normalize": {"method": "variable", "name": "3.20 min"}}, "scale"]
    recipe = {"preprocess": stages, "analyses": [{"classify": {"label": "Sex"}}]}
    results = spectra.run(recipe, folder / "traces.csv.xz", samples=folder / "published_areas.csv")
    assert results["classify/accuracy"] >= 34 / 36


def test_warping_leaves_the_baseline_level_beside_a_broad_solvent():
    times = (2.5, 4, 6, 8)
    rows = [
        1e5 * norm.pdf(TIME, stretch, 0.1) + sum(norm.pdf(TIME, at * stretch, 0.02) for at in times)
        for stretch in np.linspace(0.99, 1.01, 5)
    ]
    aligned = spectra.Align().fit_transform(labelled(np.random.default_rng(0).normal(rows, 0.02), "time"))
    assert aligned.min() > -0.1  # five times the noise
