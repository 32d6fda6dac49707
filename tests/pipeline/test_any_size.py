"""Size, memory and chunks change the time, and never the answer."""

import subprocess
import sys
import threading
import time

import dask
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import spectra
from data.simulate import bell
from tests import simulated

ROWS = 9000
ENERGY = np.linspace(1, 20, 512)


@pytest.fixture(scope="module")
def many():
    """Spectra in which 24 strong lines vary more than the trace line that the labels follow."""
    rng = np.random.default_rng(0)
    amounts = np.c_[rng.gamma(4, 40, (ROWS, 24)), 4 + 7 * rng.random(ROWS)]
    shapes = np.array([bell(ENERGY, at, 0.08) for at in [*np.linspace(2, 13, 24), 14.2]])
    counts = rng.poisson(20 + amounts @ shapes / shapes.max() * 5).astype("u2")
    labels = {"sr": amounts[:, -1], "kind": np.where(amounts[:, 0] > 150, "rich", "poor")}
    return simulated.labelled(counts, positions=ENERGY, **labels)


def test_regression_from_chunks_is_that_of_scikit_learn(many):
    recipe = {"preprocess": ["scale"], "pca": {"components": 2}, "analyses": [{"regress": {"response": "sr", "cv": 3}}]}
    result = spectra.run(recipe, many, memory_limit="400MB")["regress"]
    expected = PLSRegression(result.kept.item()).fit(many.values, many.sr.values)
    assert (result.space, result.r2 > 0.8) == ("variables", True)
    np.testing.assert_allclose(result.coefficients, expected.coef_[0], atol=1e-3 * np.abs(expected.coef_).max())


def test_discriminants_from_chunks_are_those_of_scikit_learn(many):
    x = many.values[:, :480].astype(float)
    model = spectra.Classify(method="lda", space="variables", cv=2).fit(da.from_array(x, (2000, -1)), many.kind)
    expected = LinearDiscriminantAnalysis().fit(x, many.kind).predict_proba(x[:200])
    np.testing.assert_allclose(model.predict_proba(x[:200]), expected, atol=1e-3)


def test_memory_does_not_change_a_result(many):
    analyses = [
        {"regress": {"response": "sr", "method": "pcr", "components": 4, "cv": 2}},
        {"classify": {"label": "kind", "cv": 2}},
        {"cluster": {"method": "kmeans", "clusters": 2}},
        {"consistency": {"group": "kind", "standard": "poor"}},
    ]
    recipe = {"preprocess": ["snip", "transform", "scale"], "pca": {"components": 4}, "analyses": analyses}
    ample, tight = spectra.run(recipe, many), spectra.run(recipe, many.chunk(sample=700), memory_limit="400MB")
    for name in ("pca/scores", "pca/q_limit_new", "regress/predicted", "classify/probability", "consistency/t2"):
        np.testing.assert_allclose(tight[name], ample[name], atol=2e-3 * np.abs(ample[name]).max().item(), err_msg=name)
    assert (tight["cluster/label"] == ample["cluster/label"]).mean() > 0.999


def test_what_must_be_in_memory_and_does_not_fit_is_refused(many):
    recipe = {"preprocess": [], "pca": {"components": 2}, "analyses": [{"cluster": {"space": "variables"}}]}
    with pytest.raises(spectra.UsageError, match=r"cluster needs .* --memory-limit .*space: scores"):
        spectra.run(recipe, many, memory_limit="400MB")


def test_factors_from_chunks():
    x = simulated.low_rank(12, 3, 0)(900)
    whole, chunked = (spectra.Factor(factors=3).fit(given) for given in (x, da.from_array(x, (100, -1))))
    np.testing.assert_allclose(chunked.scores_, whole.scores_, atol=1e-9)


def test_a_rare_row_counts_wherever_it_lies():
    values = np.random.default_rng(0).lognormal(size=(20_000, 512))
    values[12_345] = 1e-6
    assert spectra.Transform().fit(values).low_.max() == 5e-7


def test_limits_come_from_rows_drawn_from_everywhere():
    values = simulated.low_rank(256, 2, 0)(120_000).astype("f4")
    values[21_000:27_000] *= 1.2  # a stretch that a few long runs of rows would miss
    result = spectra.Monitor([], spectra.PCA(2)).fit(values).result_
    assert 0.03 < (result.q > result.q_limit[0]).mean() < 0.07
    assert result.q_limit[0] > 1.05 * np.quantile(result.q[30_000:], 0.95)


def test_a_pipeline_on_dask_obeys_the_scheduler_and_keeps_what_is_dear():
    threads, values = [], simulated.counts(2000).astype("f4")
    lazy = da.from_array(np.tile(values, (6, 1)), (1000, -1))
    lazy = lazy.map_blocks(lambda chunk: threads.append(threading.current_thread()) or chunk, meta=values[:0])
    with dask.config.set(scheduler="synchronous"):
        make_pipeline(spectra.AsLS(lam=1e6), spectra.Scale(), spectra.PCA(5)).fit(lazy)
    assert set(threads) == {threading.main_thread()}
    assert len(threads) < 3 * 12  # once for the scaling and once for the PCA


def test_results_stream_to_the_file_and_the_summary_counts_them_all(tmp_path):
    peaks, rows = [], simulated.low_rank(16, 3, 0)(100_000).astype("f4")
    (tmp_path / "r.yaml").write_text("pca: {components: 8}", encoding="utf-8")
    for copies in (15, 40):
        path = simulated.write_cube(tmp_path / "a.h5", np.tile(rows, (copies, 1)), None)
        words = ["run", path, "-c", "r.yaml", "--force", "--no-report", "--memory-limit", "400MB"]
        run = psutil.Popen([sys.executable, "-m", "spectra", *words], cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        peaks.append(0)
        while run.poll() is None:  # a child's ru_maxrss starts from its parent's
            peaks[-1] = max(peaks[-1], run.memory_info().rss)
            time.sleep(0.01)
        summary = run.stdout.read()
    growth = (peaks[1] - peaks[0]) / 2_500_000
    assert growth < 20  # bytes a row, where the results alone would take 100
    assert peaks[1] < 400e6
    with xr.open_dataset(tmp_path / "results.h5", group="pca", engine="h5netcdf") as pca:
        failures, worst = (pca.status == "fail").sum().item(), pca.worst[0].item()
    assert f"Of 4,000,000 samples, {failures:,} failed" in summary
    assert f"fail    {worst}:" in summary
    with h5py.File(tmp_path / "results.h5") as file:
        assert file["samples/file"][-1] == b"a.h5"


def test_apply_streams_with_every_model(many, tmp_path):
    analyses = [{"classify": {"label": "kind", "cv": 2}}, {"regress": {"response": "sr", "cv": 2}}, "factor", "cluster"]
    recipe = {"preprocess": [{"bin": {"factor": 16}}], "analyses": [*analyses, "consistency"]}
    spectra.run(recipe, many[:300], output=tmp_path / "m.h5", report=False)
    few = spectra.apply(tmp_path / "m.h5", many[:50])
    lazy = da.tile(da.from_array(many.values, (3000, -1)), (9, 1))[:, ::16].repeat(16, axis=1)
    lazy = xr.DataArray(da.concatenate([many.values[:50], lazy]), {"energy": many.energy}, ("sample", "energy"))
    streamed = spectra.apply(tmp_path / "m.h5", lazy, output=tmp_path / "new.h5", memory_limit="400MB")
    for name in ("classify/membership", "regress/predicted", "factor/scores", "cluster/distance", "consistency/q"):
        np.testing.assert_allclose(streamed[name][:50], few[name], rtol=1e-9, err_msg=name)


def test_too_little_memory_for_the_workers_is_refused(tmp_path, command):
    path = simulated.write_cube(tmp_path / "a.h5", simulated.counts(9))
    assert "--workers 3 needs" in command("run", path, "--workers", 3, "--memory-limit", "500MB", status=2).stderr


@pytest.mark.parametrize("column", ["alert", "outlier", "replaced", "in_reference", "divisor", "t2", "status", "line"])
def test_a_users_column_is_only_a_label(tmp_path, column):
    x = np.random.default_rng(0).normal(50, 5, (30, 4))
    recipe = {"preprocess": ["normalize", "transform", "scale"], "pca": {"robust": True}}
    plain = spectra.run(recipe, simulated.write_table(tmp_path / "a.csv", x))
    path = simulated.write_table(tmp_path / "b.csv", x, **{column: ["no"] * 29 + ["yes"]})
    labelled = spectra.run(recipe, path, output=tmp_path / "r.h5")
    assert labelled.summary == plain.summary
    assert spectra.open_results(tmp_path / "r.h5")["samples"][column][-1] == "yes"


def test_arrays_and_frames_serve_as_paths_do(tmp_path):
    files = simulated.write_traces(tmp_path / "runs", simulated.traces(9)[0])
    expected = spectra.run(files, output=tmp_path / "m.h5", report=False)["pca/scores"]
    data = spectra.read(files)
    for given in (data, data.chunk(sample=4), data.T):
        np.testing.assert_allclose(spectra.run(given)["pca/scores"], expected, atol=1e-9)
        np.testing.assert_allclose(spectra.apply(tmp_path / "m.h5", given)["pca/scores"], expected, atol=1e-9)
    assert spectra.run({"input": {"exclude": ["run01"]}}, data)["pca"].sizes["sample"] == 8
    frame = pd.read_csv(simulated.write_table(tmp_path / "t.csv", expected.values, site=list("aaabbbccc")), index_col=0)
    for name in ("table/values", "samples/site"):
        xr.testing.assert_equal(spectra.run({}, frame)[name], spectra.run(tmp_path / "t.csv")[name])
    assert spectra.run({}, expected.values)["table/values"].shape == expected.shape
