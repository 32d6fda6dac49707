import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import savgol_filter
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import spectra
from data.simulate import fluorescence
from spectra.core.rebin import rebin
from spectra.preprocessing import STAGES
from tests import simulated
from tests.simulated import ENERGY, labelled


@pytest.mark.parametrize("key", [key for key in STAGES if STAGES.find(key).needs != "table"])
def test_every_stage_is_pure_and_the_same_lazily(key):
    data = (
        labelled(simulated.traces(8)[0], "time") if key in ("align", "peaks") else labelled(simulated.counts(8) * 1.0)
    )
    data = data.assign_coords(depth=("sample", np.arange(8.0)))
    before, stage = data.copy(deep=True), STAGES.create(key, {})
    eager = stage.fit_transform(data)
    lazy = clone(stage).fit_transform(data.chunk(sample=3))
    assert lazy.chunks
    assert data.identical(before)
    np.testing.assert_allclose(lazy, eager, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(stage.transform(data[3:4]), eager[3:4], rtol=1e-9, atol=1e-9)


def test_stages_and_pca_work_in_a_scikit_learn_search():
    counts = simulated.counts(30)
    pipeline = make_pipeline(spectra.SNIP(), spectra.Scale(method="pareto"), spectra.PCA(), Ridge())
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 6]}, cv=3).fit(counts, counts[:, 520:530].sum(axis=1))
    assert search.best_params_ == {"pca__n_components": 6}
    assert search.best_score_ > 0.8


@pytest.mark.parametrize(
    ("method", "spread"),
    [
        ("auto", lambda x: x.std(0, ddof=1)),
        ("pareto", lambda x: x.std(0, ddof=1) ** 0.5),
        ("range", lambda x: np.ptp(x, 0)),
    ],
)
@given(seed=st.integers(0, 99), offset=st.sampled_from([0, 1e6]))
def test_scale(method, spread, seed, offset):
    x = np.random.default_rng(seed).normal(offset, 3, (50, 4))
    scaled = spectra.Scale(method=method).fit_transform(da.from_array(x, (7, 2)))
    np.testing.assert_allclose(scaled, (x - x.mean(0)) / spread(x), atol=1e-8)


@pytest.mark.parametrize("lazy", [False, True])
def test_poisson_scaling_equals_scaling_by_hand(lazy):
    counts = np.random.default_rng(0).poisson(np.geomspace(1, 1e4, 256), (200, 256)).astype(float)
    counts[:, 17] = 0
    by_hand = np.delete(counts, 17, 1) / np.sqrt(np.delete(counts, 17, 1).mean(0))
    scaled = spectra.Scale(method="poisson").fit_transform(da.from_array(counts, (33, 256)) if lazy else counts)
    variances = spectra.PCA(5).fit(scaled).explained_variance_
    np.testing.assert_allclose(variances, np.linalg.svd(by_hand - by_hand.mean(0))[1][:5] ** 2 / 199)
    assert spectra.PCA(5).fit(counts).explained_variance_[0] > 100 * variances[0]


def test_poisson_weights_follow_the_gross_rate():
    data = labelled(simulated.counts(6), live_time=np.arange(10.0, 16))
    net = spectra.Normalize(method="live_time").fit_transform(spectra.SNIP().fit_transform(data))
    np.testing.assert_allclose(
        spectra.Scale(method="poisson").fit(net).weight_, (data / data.live_time).mean("sample") ** -0.5
    )


def test_normalisations():
    shape = fluorescence(ENERGY, simulated.USUAL)
    data = labelled(np.outer([1, 2, 5], shape), live_time=[1.0, 2, 5], i0=[2.0, 4, 10])
    expected = {
        "live_time": ({}, shape),
        "total": ({}, shape / shape.sum()),
        "region": ({"low": 3, "high": 6}, shape / shape[100:201].sum()),
        "variable": ({"name": "i0"}, shape / 2),
        "snv": ({}, (shape - shape.mean()) / shape.std(ddof=1)),
        "pqn": ({}, shape / shape.sum()),
    }
    for method, (params, row) in expected.items():
        np.testing.assert_allclose(
            spectra.Normalize(method=method, **params).fit_transform(data), [row] * 3, err_msg=method
        )
    compton = spectra.Normalize(method="compton").fit(data)
    assert (compton.low_ + compton.high_) / 2 == pytest.approx(19, abs=0.1)


def test_an_unknown_live_time_is_named():
    with pytest.raises(spectra.DataError, match="s001"):
        spectra.Normalize(method="live_time").fit_transform(labelled(simulated.counts(3), live_time=[1, np.nan, 2]))


def test_log_ratios_of_zeros_blanks_and_below_detection(tmp_path):
    (tmp_path / "t.csv").write_text("name,Fe,Cu,Zn\na,0,2,3\nb,4,,5\nc,6,7,<LOD\nd,8,9,10\ne,3,3,9\n", encoding="utf-8")
    results = spectra.run({"preprocess": [{"transform": {"method": "clr"}}]}, tmp_path / "t.csv")
    assert np.isfinite(results["pca/scores"]).all()
    assert results["samples/replaced"].values.tolist() == [1, 1, 0, 0, 0]
    assert results["table/values"][2, 2] == 1.5
    assert "1 cell below detection" in results.summary


@given(st.integers(3, 45), st.integers(0, 4), st.integers(0, 4), st.integers(0, 200))
def test_smoothing_matches_scipy(half, order, derivative, spare):
    window, derivative = 2 * half + 1, min(derivative, order)
    data = np.random.default_rng(spare).normal(size=(3, window + spare))
    found = spectra.SavitzkyGolay(window=window, order=order, derivative=derivative).fit_transform(data)
    np.testing.assert_allclose(found, savgol_filter(data, window, order, derivative), atol=1e-8)


def test_binning():
    data = labelled(simulated.counts(2))
    binned = spectra.Bin(factor=4).fit_transform(data)
    np.testing.assert_array_equal(binned.sum("energy"), data.sum("energy"))
    assert binned.energy[0] == pytest.approx(0.045)


@given(st.lists(st.floats(0, 1e6), min_size=2, max_size=50), st.integers(1, 80))
def test_rebinning_conserves_counts(counts, size):
    moved = rebin(np.array(counts), np.linspace(0, 1, len(counts) + 1), np.linspace(0, 1, size + 1))
    assert moved.sum() == pytest.approx(sum(counts), abs=1e-6)


def test_drift_is_measured_and_removed():
    gains, offsets = np.array([0, 0.003, -0.003, 0.001, -0.001]), np.array([0, 0.02, -0.02, -0.01, 0.01])
    data = labelled(
        [fluorescence((ENERGY - o) / (1 + g), simulated.USUAL) for g, o in zip(gains, offsets, strict=True)]
    )
    moved = spectra.Drift().fit_transform(data)
    np.testing.assert_allclose(moved.gain_drift, gains, atol=3e-4)
    np.testing.assert_allclose(moved.offset_drift, offsets, atol=3e-3)
    assert moved.std("sample").max() < 0.1 * data.std("sample").max()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["total", "snv", "pqn"])
@pytest.mark.parametrize("cell", [0, np.nan, np.inf])
def test_a_row_without_a_size_is_left_empty_and_spoils_no_other(method, cell):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(8, 4)), columns=["Rb", "Sr", "Y", "Zr"])
    table.iloc[2] = cell
    result = np.asarray(spectra.Normalize(method=method).fit_transform(table))
    assert np.isnan(result[2]).all()
    assert np.isfinite(np.delete(result, 2, axis=0)).all()
