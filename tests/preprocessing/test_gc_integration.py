"""One run's peak table, against simulated truths and vendors' own areas."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit
from scipy.stats import exponnorm, norm
from typer.testing import CliRunner

import spectra
from spectra.cli import app
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError
from spectra.preprocessing.gc.integration import integrations
from spectra.preprocessing.gc.settings import trace_settings
from tests.simulated import TIME, labelled, write_traces


def signal(peaks, sigma=0.02):
    """`peaks` maps minutes to areas in signal × seconds."""
    return sum(area / 60 * norm.pdf(TIME, at, sigma) for at, area in peaks.items())


def noisy(rows, seed=0):
    rows = np.atleast_2d(rows)
    return 5 + rows + np.random.default_rng(seed).normal(0, 0.02, rows.shape)


def results_of(rows, *later, names=None, **peaks):
    data = labelled(noisy(rows), "time")
    data = data.assign_coords(sample=names) if names else data
    return spectra.run({"preprocess": ["align", {"peaks": peaks}, *later]}, data)


def peaks_in(results):
    return results["peaks"].to_dataset().drop_dims("ion", errors="ignore").to_dataframe()


def integrated(values, times=TIME):
    chunk = Chunk.of(np.atleast_2d(values).astype(float), Axis("time", times))
    return next(integrations(chunk, trace_settings(chunk)))


def tail(height, decay=0.25):
    return height * decay * exponnorm.pdf(TIME, decay / 0.02, 1, 0.02)


def test_the_command_lists_every_peak_of_one_injection(tmp_path):
    write_traces(tmp_path / "in", noisy(signal({1: 2e5, 2: 80, 5: 300})))
    assert CliRunner().invoke(app, ["peaks", str(tmp_path / "in"), "-o", str(tmp_path / "p.csv")]).exit_code == 0
    table = pd.read_csv(tmp_path / "p.csv", encoding="utf-8-sig")
    assert table["compound"].tolist() == ["solvent", "2.00 min", "5.00 min"]
    height = 300 / 60 * norm.pdf(0, 0, 0.02)
    np.testing.assert_allclose(table.loc[2, ["time", "area", "height"]].tolist(), [5, 300, height], rtol=0.005)
    np.testing.assert_allclose(table.loc[2, ["width", "share"]].tolist(), [0.0471, 300 / 380], rtol=0.03)
    assert table["signal_to_noise"][2] == pytest.approx(height / 0.02, rel=0.15)


def test_one_injection_is_converted_unscaled(tmp_path):
    write_traces(tmp_path / "in", noisy(signal({2: 80, 5: 300})))
    (tmp_path / "r.yaml").write_text("preprocess: [align, peaks, scale]")
    CliRunner().invoke(app, f"convert {tmp_path}/in -c {tmp_path}/r.yaml -o {tmp_path}/t.csv".split())
    np.testing.assert_allclose(spectra.read(tmp_path / "t.csv"), [[80, 300]], rtol=0.01)


def test_the_baselines_in_the_table_give_its_areas_on_the_trace_as_read():
    rows = [signal({at * stretch: 200 for at in (2, 4, 4.08, 6, 8)}) for stretch in (0.99, 1, 1.01)]
    table = peaks_in(results_of(rows))
    np.testing.assert_allclose(table["time"][[0, 4, 10, 14]], [1.98, 7.92, 2.02, 8.08], atol=0.002)
    for peak in table.itertuples():
        times = np.linspace(peak.start, peak.end, 200)
        net = np.interp(times, TIME, noisy(rows)[peak.row]) - np.linspace(peak.baseline_start, peak.baseline_end, 200)
        assert 60 * np.trapezoid(net, times) == pytest.approx(peak.area, rel=0.01)


@pytest.mark.parametrize(
    ("height", "decay", "at"), [(300, 0.25, 1.6), (3000, 0.25, 2), (2000, 0.5, 2.5), (9e3, 0.1, 1.6), (3000, 0.25, 1.9)]
)
def test_riders_are_skimmed(height, decay, at):
    table = peaks_in(results_of(tail(height, decay) + signal({at: 30, 8: 100})))
    np.testing.assert_allclose(table["area"], [60 * height * decay, 30, 100], rtol=0.07)
    assert table["kind"].tolist() == ["resolved", "rider", "resolved"]


@pytest.mark.parametrize("baseline", [0, 30 * np.exp(-TIME / 4), TIME**2 / 4], ids=["level", "falling", "rising"])
def test_the_rims_of_a_trough_are_no_peaks(baseline):
    trough = 20 * expit((TIME - 4) / 0.01) * expit((4.4 - TIME) / 0.01)
    run = integrated(noisy(baseline - trough + signal(dict.fromkeys([2, 3.7, 4.7, 8], 100))))
    np.testing.assert_allclose(run.peaks.time, [2, 3.7, 4.2, 4.7, 8], atol=0.01)
    np.testing.assert_allclose(run.peaks.area, [100, 100, 480, 100, 100], rtol=0.02)


@pytest.mark.parametrize("area", [3, 40, 200])
def test_a_peak_in_a_trough_is_kept(area):
    trough = 20 * expit((TIME - 4) / 0.01) * expit((5 - TIME) / 0.01)
    peaks = integrated(noisy(signal({2: 100, 4.5: area, 8: 100}) - trough)).peaks
    assert peaks.area[np.abs(peaks.time - 4.5).argmin()] == pytest.approx(area, rel=0.05)


def test_a_tailing_rider_is_skimmed_along_the_curve_of_the_tail():
    rider = 0.5 * exponnorm.pdf(TIME, 1.5, 2.85, 0.02)
    run = integrated(noisy(tail(3000) + rider + signal({6: 100, 8: 100})))
    assert run.peaks.area[1] == pytest.approx(30, rel=0.05)


def test_every_shoulder_of_a_crowded_run_is_parted():
    time, places = np.arange(0, 60, 1 / 300), np.arange(1, 59, 0.4)
    pairs = sum(norm.pdf(time, at, 0.02) + 0.5 * norm.pdf(time, at + 0.052, 0.02) for at in places)
    run = integrated(noisy(pairs), time)
    assert np.count_nonzero(run.outlines["topless"]) == len(places)


def test_a_peak_far_down_a_long_tail_does_not_get_the_rest_of_it():
    assert integrated(noisy(tail(3000) + signal({2.8: 30, 8: 100}))).peaks.area[1] == pytest.approx(30, rel=0.03)


@pytest.mark.parametrize(
    "peaks", [{2: -300, 5: 100}, {3: 100, 3.2: -300, 6: 50}, {3: -40, 3.15: 400}, {2: -50, 6: -90}]
)
@pytest.mark.parametrize("slope", [0, 3])
def test_negative_peaks_leave_their_neighbours_alone(peaks, slope):
    table = peaks_in(results_of(signal(peaks) + slope * TIME))
    np.testing.assert_allclose(table["area"] * np.sign(table["height"]), list(peaks.values()), rtol=0.03)
    assert (table["kind"] == "negative").tolist() == [area < 0 for area in peaks.values()]


@pytest.mark.parametrize("period", [0.01, 0.03, 0.06])
def test_an_overloaded_solvent_is_one_peak(period):
    solvent = np.minimum(signal({1.5: 2e6}, 0.2), 3e4) * (1 + 0.04 * np.sin(2 * np.pi * TIME / period))
    run = integrated(noisy(solvent + signal({4: 10, 4.1: 10, 7: 20})))
    np.testing.assert_allclose(run.peaks.area, [60 * np.trapezoid(solvent, TIME), 10, 10, 20], rtol=0.03)


@given(seed=st.integers(0, 999), smoothing=st.sampled_from([2, 5, 20]))
def test_whole_counts_on_a_quiet_baseline_are_no_peaks(seed, smoothing):
    wander = gaussian_filter1d(np.random.default_rng(seed).normal(size=len(TIME)), smoothing)
    counts = np.round(700 + 2 * TIME + signal({4: 9000}, 0.1) + 0.45 * wander / wander.std())
    run = integrated(counts)
    assert run.peaks.area[run.clear] == pytest.approx([9000], rel=0.02)


@given(seed=st.integers(0, 9999), size=st.sampled_from([2, 3, 9, 40, 600]), kind=st.integers(0, 3))
def test_any_trace_gives_sound_outlines(seed, size, kind):
    rng = np.random.default_rng(seed)
    steps = rng.standard_cauchy(size)
    values = [steps, steps.cumsum(), gaussian_filter1d(steps, 3), gaussian_filter1d(steps**2, 2).round()][kind]
    run = integrated(values, np.arange(size) / 100)
    outlines = run.outlines
    assert ((outlines["start"] >= 0) & (outlines["start"] < outlines["end"]) & (outlines["end"] < size)).all()
    assert (run.peaks.area > 0).all()
    assert np.isfinite([*run.peaks[:3], outlines["height"]]).all()
    assert (run.peaks.width > 0).all()


@pytest.mark.parametrize("fault", ["spikes", "dropouts", "interleaved", "threshold", "detector off"])
def test_a_detectors_artefacts_are_no_peaks(fault):
    [trace], points = noisy(signal({6: 80, 7: 300, 8: 20})), np.arange(len(TIME))
    faulty = {
        "spikes": trace + 40 * (points % 171 == 20),
        "dropouts": trace - 400 * (points % 171 == 20),
        "interleaved": np.where(points % 2, trace, 1 + signal({7: 600})),
        "threshold": np.maximum(trace - 5.03, 0),
        "detector off": trace * (TIME > 5),
    }
    np.testing.assert_allclose(integrated(faulty[fault]).peaks.area, [80, 300, 20], rtol=0.03)


@pytest.mark.parametrize("side", [1, -1])
def test_weak_lopsided_peaks_keep_their_tails(side):
    shapes = sum(exponnorm.pdf(side * (TIME - at), 3, 0, 0.02) for at in (2, 4, 6, 8))
    areas = np.concatenate([integrated(noisy(0.05 * shapes, seed)).peaks.area for seed in range(8)])
    assert areas.mean() == pytest.approx(3, rel=0.04)


@pytest.mark.parametrize("slope", [0.5, -0.5])
def test_weak_tailing_peaks_keep_their_area_on_a_slope(slope):
    shapes = sum(exponnorm.pdf(TIME, 6, at, 0.02) for at in (2, 5, 8))
    areas = [integrated(noisy(0.2 * shapes + slope * TIME, seed)).peaks.area for seed in range(8)]
    assert np.mean(areas) == pytest.approx(12, rel=0.04)


@pytest.mark.parametrize("baseline", ["wander", "bleed until the oven cools"])
def test_swells_of_the_baseline_are_no_peaks(baseline):
    swells = np.sin(3 * TIME) if baseline == "wander" else 60 * expit(2 * (TIME - 6)) * expit(20 * (9.7 - TIME))
    run = integrated(noisy(swells + signal(dict.fromkeys((1.1, 2.2, 3.1, 4.3, 7.2, 8.3), 20))))
    np.testing.assert_allclose(run.peaks.area, [20] * 6, rtol=0.05)


def test_the_broad_peaks_of_an_isothermal_run_are_no_swells():
    run = integrated(noisy(sum(signal({at: 300}, 0.012 * at) for at in np.geomspace(0.4, 9, 25))))
    np.testing.assert_allclose(run.peaks.area, [300] * 25, rtol=0.02)


def test_a_narrow_peak_is_skimmed_off_a_broad_tail_that_is_little_taller():
    table = peaks_in(results_of(tail(67) + signal({1.5: 40, 5: 100, 8: 100})))
    np.testing.assert_allclose(table["area"], [60 * 67 * 0.25, 40, 100, 100], rtol=0.05)


@pytest.mark.parametrize(("skew", "gap", "size"), [(0.3, 0.086, 23), (1.5, 0.154, 36), (4, 0.32, 52)])
def test_a_peak_on_a_flank_is_measured_alike_in_every_run(skew, gap, size):
    def shape(at):
        return exponnorm.pdf(TIME, skew, at, 0.02) / 60

    rows = [1000 * (shape(2) + shape(5)) + own * shape(5 + gap) for own in size * np.linspace(0.8, 1.2, 9)]
    areas = results_of(rows)["table/values"].values[:, 2]
    assert areas.max() < 2 * areas.min()


def test_a_shoulder_that_one_run_shows_is_split_in_all():
    sizes = [70, 45, 35, 30, 0]
    results = results_of([signal({2: 80, 5: 100, 5.052: size, 8: 80}) for size in sizes])
    np.testing.assert_allclose(results["table/values"][:, 2], sizes, rtol=0.2, atol=0.5)
    assert results["table/below_detection"][:, 2].values.tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("seed", range(5))
def test_a_shoulder_is_one_compound_with_or_without_a_maximum(seed):
    rng, pair = np.random.default_rng(seed), {5: 100, 5.047: 85}
    runs = [{at + run * 5e-4: area * rng.normal(1, 0.03) for at, area in pair.items()} for run in range(8)]
    table = spectra.Peaks().fit_transform(labelled(noisy([signal({2: 80, 8: 80} | run) for run in runs], seed), "time"))
    np.testing.assert_allclose(table, np.tile([80, 100, 85, 80], (8, 1)), rtol=0.2)


def test_events_overrule_the_integrator_and_are_saved(tmp_path):
    trace = signal({0.5: 50, 3: 100, 3.03: 100, 5: 400, 5.08: 60, 7: 2, 8: 3}) + tail(3000) + signal({1.9: 30})
    usual = peaks_in(results_of(trace, solvent=False)).set_index("compound")
    events = [
        {"action": "off", "end": 0.7},
        {"action": "drop", "start": 1.8, "end": 2},
        {"action": "split", "time": 3.015},
        {"action": "skim", "start": 5.05, "end": 5.2},
        {"action": "least_area", "area": 2.5, "start": 6},
    ]
    folder = write_traces(tmp_path / "in", noisy([trace] * 6))
    spectra.run({"preprocess": [{"peaks": {"events": events}}]}, folder, output=tmp_path / "m.h5", report=False)
    table = peaks_in(spectra.apply(tmp_path / "m.h5", folder / "run00.csv"))
    assert table["time"][1:].tolist() == pytest.approx([1.9, 3, 3.03, 5, 5.08, 8], abs=0.01)
    assert table["kind"][[1, 5]].tolist() == ["shoulder", "rider"]
    assert usual["kind"][["1.90 min", "5.08 min"]].tolist() == ["rider", "fused"]
    assert table["area"][1] > 5 * usual["area"]["1.90 min"]
    assert table["area"][2] == pytest.approx(table["area"][3], rel=0.15)
    assert table["area"][[4, 5]].sum() == pytest.approx(460, rel=0.01)


@pytest.mark.parametrize(
    ("event", "complaint"),
    [({"action": "split"}, "takes a time"), ({"action": "of"}, "'off'"), ({"action": "off", "stop": 2}, "unknown key")],
)
def test_a_faulty_event_is_explained(event, complaint):
    with pytest.raises(UsageError, match=f"event 1: .*{complaint}"):
        results_of(signal({2: 80}), events=[event])


def test_an_event_outside_the_run_is_refused():
    with pytest.raises(UsageError, match="leaves out event 1"):
        results_of(signal({2: 80}), events=[{"action": "off", "start": 100, "end": 130}])


def test_a_trace_without_peaks_is_refused():
    with pytest.raises(DataError, match="no peak stands above the noise"):
        results_of(np.zeros((3, len(TIME))))


def test_most_of_the_vendors_areas_are_met(shared):
    shares = {}
    for entry in json.loads((shared / "real/gc/integration.json").read_text(encoding="utf-8")):
        trace = spectra.read(shared / "real/gc" / entry["path"], entry["signal"])
        found, (times, areas) = integrated(trace.values, trace.time.values).peaks, np.array(entry["vendor_peaks"]).T
        nearest = np.abs(found.time - times[:, None]).argmin(axis=1)
        shares[entry["path"]] = np.mean(np.abs(found.area[nearest] / areas - 1) < 0.05)
    assert np.mean(list(shares.values())) >= 0.82
    assert min(share for path, share in shares.items() if "LOHC" in path) >= 0.6
