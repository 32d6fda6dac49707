import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pybaselines import Baseline

import spectra
from tests import simulated

CASES = [
    (spectra.AsLS(lam=1e6, p=0.02), "asls", {"lam": 1e6, "p": 0.02}),
    (spectra.ArPLS(lam=1e5), "arpls", {"lam": 1e5}),
    (spectra.AirPLS(lam=1e5), "airpls", {"lam": 1e5}),
    (spectra.SNIP(half_window=20, smooth=False), "snip", {"max_half_window": 20, "decreasing": True}),
]


def peaks_on_a_sine(count, size=600, seed=0):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, size)
    peaks = np.exp(-(((x - np.array([[0.2], [0.5], [0.75]])) / 0.012) ** 2))
    return 20 + 5 * np.sin(5 * x) + rng.uniform(10, 90, (count, 3)) @ peaks + rng.normal(0, 0.3, (count, size))


@pytest.mark.parametrize(("stage", "method", "params"), CASES)
@pytest.mark.parametrize("values", [peaks_on_a_sine(40), simulated.counts(5)], ids=["sine", "counts"])
def test_matches_pybaselines(stage, method, params, values):
    expected = [row - getattr(Baseline(), method)(row.astype(float), **params)[0] for row in values]
    # Our weights are float32.
    np.testing.assert_allclose(stage.fit_transform(values), expected, atol=1e-6 * values.max())


@pytest.mark.parametrize("stage", [case[0] for case in CASES])
@given(seed=st.integers(0, 1000), count=st.integers(1, 70), size=st.integers(5, 200))
def test_neighbours_do_not_matter(stage, seed, count, size):
    values = peaks_on_a_sine(count, size, seed)
    values[0] = seed % 2  # a flat spectrum stops at once
    together = stage.fit_transform(values)
    assert np.isfinite(together).all()
    np.testing.assert_array_equal(stage.transform(values[-1:]), together[-1:])


@pytest.mark.parametrize("stage", [case[0] for case in CASES])
def test_a_gap_is_rejected_by_name(stage):
    values = simulated.counts(10).astype(float)
    values[6, 300] = np.nan
    with pytest.raises(spectra.DataError, match=r"in sample s006\."):
        stage.fit_transform(simulated.labelled(values))


@pytest.mark.parametrize("size", [600, 9000])
def test_defaults_hold_at_any_sampling_rate(size):
    values = peaks_on_a_sine(4, size)
    baseline = values - spectra.ArPLS().fit_transform(values)
    assert np.abs(baseline - 20 - 5 * np.sin(5 * np.linspace(0, 1, size))).mean() < 1
    assert spectra.SNIP().fit(values).half_window_ == pytest.approx(2.5 * 0.02 * size, rel=0.05)


def test_the_scatter_region_can_be_kept():
    data = simulated.labelled(simulated.counts(3))
    net = spectra.SNIP(keep=(17, 23)).fit_transform(data)
    np.testing.assert_array_equal(net.sel(energy=slice(17, 23)), data.sel(energy=slice(17, 23)))
    assert net.sel(energy=slice(24, 28)).mean() < 0.3 * data.sel(energy=slice(24, 28)).mean()
