"""How a spectrum was measured must not show as what the sample is."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectra
from data.simulate import fluorescence
from spectra.preprocessing.xrf.shifting import shifted
from tests import simulated
from tests.simulated import ENERGY, USUAL, labelled

pytestmark = pytest.mark.xdist_group("conditions")


def measured(rng, count, seconds=60, gain=1.0, spread=0.05, **extra):
    shapes = np.array([fluorescence(ENERGY * gain, {name: area}, scatter=0) for name, area in USUAL.items()])
    rates = rng.lognormal(0, spread, (count, len(USUAL))) @ shapes + fluorescence(ENERGY * gain, extra)
    seconds = np.broadcast_to(seconds, count).astype(float)
    return labelled(rng.poisson(rates * seconds[:, None] / 20), live_time=seconds)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("models") / "m.h5" for _ in range(3)]
    for seed, path in enumerate(paths):
        spectra.run(measured(np.random.default_rng(seed), 40), output=path, report=False)
    return paths


@pytest.mark.parametrize(("seconds", "gain"), [(15, 1.005), (60, 1.001), (240, 0.995)])
def test_good_spectra_pass_and_a_fault_is_named(models, seconds, gain):
    rng, good = np.random.default_rng(9), []
    for model in models:
        both = np.r_[measured(rng, 100, seconds, gain), measured(rng, 10, seconds, gain, Cu=1500)]
        pca = spectra.apply(model, labelled(both, live_time=np.full(110, float(seconds))))["pca"]
        good += list(pca["status"].values[:100])
        assert (pca["status"].values[100:] == "fail").all()
        assert all(cause.startswith("Cu Kα (8.05 keV) high") for cause in pca["cause"].values[:10])
        assert all(cause.count("Cu") == 1 for cause in pca["cause"].values[:10])
    assert np.mean(np.array(good) == "fail") <= 0.06


def test_a_lone_peak_at_an_elements_beta_line_is_not_that_element(models):
    data = measured(np.random.default_rng(3), 1)
    data.values[0] += (600 * np.exp(-0.5 * ((ENERGY - 8.905) / 0.07) ** 2)).astype(int)
    assert spectra.apply(models[0], data)["pca/cause"].item().startswith("8.9")


def test_counting_time_is_no_component_and_is_named_where_it_is_one():
    seconds = np.tile([30, 120], 20)
    data = measured(np.random.default_rng(0), 40, seconds, spread=0.01)
    results = spectra.run(data)
    assert abs(np.corrcoef(results["pca/scores"][:, 0], seconds)[0, 1]) < 0.4
    assert (results["pca/status"] == "fail").sum() <= 2
    assert "follows" not in spectra.summary(results)
    assert "PC1 follows the live time" in spectra.summary(spectra.run({"preprocess": ["snip"]}, data))
    assert "PC1 follows the total counts" in spectra.summary(spectra.run(data.drop_vars("live_time")))


@pytest.mark.parametrize(("channels", "rows"), [([400], [3]), ([400, 401], [3]), ([213], [3]), ([700], range(12))])
@pytest.mark.parametrize("unit", [1, 1 / 60])
def test_hot_channels_go_and_nothing_else_changes(channels, rows, unit):
    clean = simulated.counts(12)
    hot = clean.copy()
    hot[np.ix_(rows, channels)] += 30_000
    mended = spectra.Despike().fit_transform(labelled(hot * unit))
    assert np.flatnonzero(mended.hot_channels).tolist() == list(rows)
    np.testing.assert_array_equal(mended.values[hot == clean], (clean * unit)[hot == clean])
    np.testing.assert_allclose(mended.values[hot != clean] / unit, clean[hot != clean], rtol=0.15, atol=40)


@pytest.mark.parametrize("factor", [1, 2, 4, 16])
@pytest.mark.parametrize("exposure", [1e-3, 1e3])
def test_real_lines_are_never_spikes(factor, exposure):
    counts = np.random.default_rng(0).poisson(simulated.expected_counts(30) * exposure)
    assert (
        not spectra.Despike()
        .fit_transform(spectra.Bin(factor=factor).fit_transform(labelled(counts)))
        .hot_channels.any()
    )


def test_a_few_short_counts_keep_their_lines_and_the_lines_their_width():
    data = labelled(np.random.default_rng(0).poisson(simulated.expected_counts(20) / 10_000))
    assert spectra.Crop().fit(data).high_ > 21  # past the tube's lines
    windows = [spectra.SNIP().fit(one).half_window_ for one in (data, labelled(simulated.counts(20)))]
    assert windows[0] == pytest.approx(windows[1], rel=0.35)


def test_spectra_without_lines_or_with_other_ones_are_not_moved():
    flat = labelled(np.random.default_rng(0).poisson(100, (20, len(ENERGY))))
    np.testing.assert_array_equal(spectra.Drift().fit_transform(flat), flat)
    stranger = labelled([fluorescence(ENERGY, {"Co": 1e5}, scatter=0).round()])
    np.testing.assert_array_equal(spectra.Drift().fit(labelled(simulated.counts(20))).transform(stranger), stranger)


@given(st.floats(-3, 3), st.floats(-0.01, 0.01))
def test_a_shift_keeps_areas_and_the_size_of_the_noise(offset, gain):
    def line(channels):
        return np.exp(-0.5 * ((channels - 500) / 3) ** 2)

    channels = np.arange(1000)
    rows = np.vstack([line(channels), np.random.default_rng(0).normal(size=(20, 1000))])
    moved = shifted(rows, np.full(21, offset), np.full(21, gain))
    np.testing.assert_allclose(moved[0], (1 + gain) * line(channels + offset + gain * channels), atol=2e-3)
    assert moved[0].sum() == pytest.approx(rows[0].sum(), rel=1e-3)
    assert moved[1:].var() == pytest.approx(rows[1:].var(), rel=0.04)
