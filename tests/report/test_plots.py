"""What the plots hold, which the page and the figures for papers share."""

import base64
import html
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import spectra
from spectra.analyses import ANALYSES
from spectra.core.errors import UsageError
from spectra.preprocessing import STAGES
from spectra.report.abridging import abridged
from spectra.report.html.listings import spelt
from spectra.report.html.packing import Packer
from spectra.report.methods import SOURCES
from spectra.report.plots import calibration, causes, charts, cores, integration, maps, planes, signals
from spectra.report.plots.catalogue import catalogue
from spectra.report.plots.naming import shortened
from spectra.report.plots.plot import Curve, Labels, Points
from spectra.report.samples import sample_columns
from tests import simulated
from tests.conftest import ROOT
from tests.report.conftest import ELEMENTS

pytestmark = pytest.mark.xdist_group("report")


def layers(plot, kind):
    return [layer for layer in plot.layers if isinstance(layer, kind)]


@pytest.fixture(scope="module")
def plants():
    return abridged(spectra.run(ROOT / "configs/beer-plants.yaml"))


@pytest.mark.parametrize("statistic", ["t2", "q"])
def test_every_point_of_a_chart_lies_where_its_status_says(plants, brewery, statistic):
    for results in (plants, abridged(brewery / "r.h5")):
        plot = charts.control_chart(results, statistic=statistic)
        limits = layers(plot, Curve)
        for points in layers(plot, Points):
            passed = sum(points.y > np.interp(points.x, limit.x, limit.y) for limit in limits)
            if points.label in charts.LEVELS:
                assert set(passed) == {charts.LEVELS[points.label]}
            elif points.label != "the model's runs":
                assert " on " in points.label


def test_a_run_that_fails_on_an_alert_is_named_on_the_chart(brewery):
    plot = charts.control_chart(abridged(brewery / "r.h5"), statistic="q")
    [alerted] = [points for points in layers(plot, Points) if points.label == "fail on an alert"]
    [names] = layers(plot, Labels)
    assert (names.texts[0], names.x[0]) == ("week49", *alerted.x)


def test_plots_use_the_model_that_gave_the_summary(plants):
    drawn = {row: one.label.split()[0] for one in layers(charts.influence(plants), Points) for row in one.rows}
    assert [drawn[row] for row in range(36)] == list(plants["consistency/status"].values)
    [cause] = [line for line in spectra.summary(plants).splitlines() if "C06:" in line]
    bars = causes.contributions(plants, sample="C06").layers[0]
    marked = {
        f"{name} {'high' if length > 0 else 'low'}"
        for name, length, is_cause in zip(bars.names, bars.lengths, bars.marked, strict=True)
        if is_cause
    }
    assert marked == set(cause.partition(": ")[2].split(", "))


def test_the_solvent_does_not_flatten_the_example_traces(plants):
    plot = signals.spectra(plants)
    assert 200 < plot.y[0].limits[1] < plot.layers[0].y.max() / 20


def test_the_longest_bar_is_the_cause(brewery):
    bars = causes.contributions(abridged(brewery / "r.h5"), sample="week38").layers[0]
    assert bars.names[np.abs(bars.lengths).argmax()] == "acetaldehyde"


def test_a_cause_that_is_usual_in_itself_still_has_the_longest_bar():
    rng = np.random.default_rng(0)
    size = np.append(2.0, rng.normal(size=59))
    table = pd.DataFrame(10 + size[:, None] + rng.normal(0, 0.05, (60, 5)), columns=["a", "b", "c", "d", "e"])
    table.loc[0, "c"] = 10
    results = abridged(spectra.run({"pca": {"components": 1}}, table))
    bars = causes.contributions(results).layers[0]
    assert results["pca/cause"].values[0] == "c low"
    assert bars.lengths[bars.names.index("c")] < -90
    assert np.abs(causes.deviations(results).layers[0].lengths[0]).argmin() == 2


def test_an_apply_report_names_its_model_and_shows_new_runs_over_the_usual(brewery):
    page, results = html.unescape((brewery / "r.html").read_text(encoding="utf-8")), abridged(brewery / "r.h5")
    assert '<pre>spectra apply "good model.h5" ' in page
    assert "spectra run -c" not in page
    assert "correlation" not in [view.name for view in catalogue(results)]
    _, usual, own = signals.spectrum(results, sample="week38").layers
    aligned = own.x - np.interp(own.x, *own.warp)
    for minutes, ratio in [(1.35, 1.8), (4.05, 1)]:
        tops = [
            (curve.y - np.median(curve.y))[np.abs(x - minutes) < 0.08].max()
            for curve, x in [(own, aligned), (usual, usual.x)]
        ]
        assert tops[0] / tops[1] == pytest.approx(ratio, rel=0.25)


def test_each_name_stands_on_its_own_peak(brewery):
    plot = integration.peaks(abridged(brewery / "r.h5"), sample="week44")
    [trace], [names] = layers(plot, Curve), layers(plot, Labels)
    assert names.x[names.texts.index("ethyl acetate")] == pytest.approx(2.85, abs=0.06)
    for time, top in zip(names.x, names.y, strict=True):
        assert top == pytest.approx(trace.y[np.abs(trace.x - time) < 0.05].max(), rel=0.03)


def test_the_area_that_is_filled_is_the_area_that_is_reported():
    time, rng = np.arange(0, 10, 0.004), np.random.default_rng(0)
    bells = [height * np.exp(-0.5 * ((time - at) / 0.02) ** 2) for at, height in [(1, 2e4), (1.9, 40), (6, 90)]]
    tail = np.where(time > 1, 3000 * np.exp(-np.abs(time - 1) / 0.25), 0)
    results = spectra.run(
        {}, simulated.labelled(5 + sum(bells) + tail + rng.normal(0, 0.02, (1, len(time))), "time", time)
    )
    ax, peaks = spectra.figures.peaks(results), results["peaks"].dataset
    filled = {}
    for x, y in (fill.get_paths()[0].vertices.T for fill in ax.collections):
        filled[x.min()] = 60 * abs(np.trapezoid(y, x))
    assert peaks["baseline_sag"].values.any()
    for start, area in zip(peaks["start"].values[1:], peaks["area"].values[1:], strict=True):
        assert filled[start] == pytest.approx(area, rel=0.01)


def test_fifteen_sources_have_fifteen_colours_and_finds_lie_over_them_after_apply(provenance):
    table = pd.read_csv(provenance / "t.csv")
    results = abridged(spectra.apply(provenance / "r.h5", table[["name", *ELEMENTS]][3:8]))
    *sources, finds = layers(planes.pair(results, x="Rb/Sr", y="Y"), Points)[:16]
    assert len({one.colour for one in sources}) == len({one.label for one in sources}) == 15
    assert sum(len(one.x) for one in sources) == 292
    np.testing.assert_allclose(finds.x, (table["Rb"] / table["Sr"])[3:8], rtol=1e-6)
    first = results["classify/plane_numerator"].values[0]
    assert planes.pair(results).x.title.split(" / ")[0] == first
    with pytest.raises(UsageError, match="no variable 'Zn'"):
        planes.pair(results, x="Rb/Zn")


def test_the_provenance_figure_takes_ratios_and_tells_long_names_apart(provenance):
    ax = spectra.figures.pair(provenance / "r.h5", x="Nb/Y", y="Sr")
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert ax.get_xlabel() == "Nb / Y"
    assert all(f"{number:02} in the" in name for number, name in enumerate(names[1:15]))


def test_line_fits_and_calibration_curves():
    rng, iron = np.random.default_rng(0), np.linspace(1, 4, 12)
    clean = simulated.expected_counts(1, spread=0)[0]
    extra = np.exp(-0.5 * ((simulated.ENERGY - 6.4) / 0.07) ** 2) * clean.max()
    data = simulated.labelled(rng.poisson(clean + np.outer(iron, extra)), **{"Fe (%)": iron})
    results = abridged(spectra.run({"preprocess": ["lines", {"calibrate": {"method": "line"}}]}, data))
    fit = signals.line_fit(results)
    measured, model, residual = layers(fit, Curve)
    [names] = layers(fit, Labels)
    assert names.texts[0] == "Fe Kα"
    assert names.x[0] == pytest.approx(measured.x[measured.y.argmax()], abs=0.06)
    np.testing.assert_array_equal(np.sign(residual.y), np.sign(measured.y - model.y))
    line, standards, *_ = calibration.calibration(results, variable="Fe").layers
    np.testing.assert_allclose(standards.x, iron)
    np.testing.assert_allclose(np.interp(iron, line.x, line.y), standards.y, rtol=0.03)
    assert spectra.figures.calibration(results).child_axes[-1].get_xlabel() == "Given Fe (%)"


def test_elements_of_a_map_are_images_and_colours(tmp_path):
    y, x = np.mgrid[:6, :9].reshape(2, -1)
    table = pd.DataFrame({"y": y, "x": x, "Fe": 1.0 + x, "Ca": 1.0 + y**2, "Zr": 1 + 9.0 * ((y == 1) & (x == 7))})
    results = abridged(spectra.run({"input": {"variables": ["Fe", "Ca", "Zr"]}, "preprocess": []}, table))
    assert np.argwhere(maps.element_image(results, element="Zr").layers[0].values > 1).tolist() == [[1, 7]]
    assert maps.element_image(results).layers[0].label != "Zr"  # one bright pixel is no structure
    colours = spectra.figures.composite(results, elements=["Zr", "Fe"]).images[0].get_array()
    np.testing.assert_allclose(colours[1, 7], [1, 8 / 9, 0], atol=0.01)


def test_the_table_of_a_map_fails_only_the_pixels_of_its_regions():
    y, x = np.mgrid[:30, :30].reshape(2, -1)
    grain = (abs(y - 10) <= 1) & (abs(x - 20) <= 1)
    values = np.random.default_rng(0).normal(50, 1, (900, 5)) + np.outer(grain, [12, 0, 0, 0, 0])
    table = pd.DataFrame(values, columns=["Fe", "Ca", "Zr", "Rb", "Sr"]).assign(y=y, x=x)
    results = abridged(spectra.run({}, table))
    [status] = [column.values for column in sample_columns(results) if column.name == "status"]
    assert (results["pca/status"].values == "fail")[~grain].any()
    assert (set(status[grain]), set(status[~grain])) == ({"fail"}, {"ok", "chance"})


def test_a_core_has_profiles_with_the_noisy_elements_last():
    rng, depth = np.random.default_rng(0), np.arange(80.0)[::-1]
    smooth = {"Ti": 50 + depth, "Ca": 200 + 90 * np.sin(depth / 9)}
    table = pd.DataFrame({"depth": depth, "P": rng.uniform(1, 9, 80), **smooth})
    results = abridged(spectra.run({"input": {"variables": ["P", "Ca", "Ti"]}}, table))
    assert cores.profiles(results).y[-1].title == "P"
    [ratios] = [view for view in catalogue(results) if view.name == "log-ratios"]
    [curve] = layers(ratios.plots["Ti"], Curve)
    np.testing.assert_allclose(curve.y, np.log(smooth["Ca"] / smooth["Ti"])[::-1])


@given(st.lists(st.tuples(*[st.sampled_from(["", "a", "1", "2", "the same long words "])] * 6).map("".join)))
def test_names_that_differ_are_never_cut_to_the_same(names):
    assert len(set(shortened(names))) == len(set(names))


def test_whole_numbers_keep_their_digits():
    assert spelt(np.array([8325622.0, 0.123456, np.nan])) == ["8325622", "0.1235", ""]


@given(arrays(float, 600, elements=st.floats(-1e9, 1e9, width=32) | st.just(np.nan)))
def test_a_packed_curve_is_within_a_thousandth_of_its_range(values):
    packer = Packer()
    packer.pack(Curve(np.arange(2), values))
    [packed] = packer.arrays
    unpacked = np.frombuffer(base64.b64decode(packed["bytes"]), packed["type"]).astype(float)
    if "step" in packed:
        unpacked[unpacked == np.iinfo(packed["type"]).min] = np.frombuffer(base64.b64decode(packed["large"]), "i4")
        unpacked = np.where(unpacked.cumsum(), (unpacked.cumsum() + packed["base"]) * packed["step"], np.nan)
    span = np.ptp(known) if len(known := values[np.isfinite(values)]) else 0
    np.testing.assert_allclose(unpacked, values, rtol=1e-6 * (span == 0), atol=span / 1000)


def test_every_cited_source_is_listed():
    cited = {
        source for registry in (STAGES, ANALYSES) for key in registry for source in registry.find(key).cites.values()
    }
    assert set(re.findall(r"[A-Z][\w-]+ \d{4}", " ".join(cited))) <= set(SOURCES)


def test_each_beam_has_its_own_line_fit(shared):
    recipe = {"input": {"signal": [0, 1]}, "preprocess": ["crop", "lines"], "pca": {"components": 2}}
    plot = signals.line_fit(abridged(spectra.run(recipe, shared / "real/xrf/olympus-delta-csv")))
    assert [scale.title.partition(" (")[0] for scale in plot.y[::2]] == ["40 kV filter 3", "40 kV filter 1"]
    assert all((np.diff(curve.x) > 0).all() for curve in layers(plot, Curve))
