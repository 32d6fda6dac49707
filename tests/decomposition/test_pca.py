import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectra
from tests import simulated
from tests.simulated import with_singular_values

SOLVERS = ["exact", "randomized"]


def eigenvalues(x):
    return np.linalg.eigvalsh(np.cov(np.asarray(x, float).T))[::-1]


@pytest.mark.parametrize(
    ("case", "stages"),
    [("usarrests", []), ("usarrests", ["scale"]), ("wine", []), ("wine", ["scale"]), ("gasoline", [])],
)
def test_matches_r(answer, case, stages):
    path, _, values = answer(f"pca_{case}")
    expected = values["correlation" if stages else "covariance"]
    pca = spectra.run(
        {"preprocess": stages, "pca": {"components": expected["n_components"], "limits": "textbook"}}, path
    )["pca"]
    for ours, theirs in [("eigenvalues", "eigenvalues"), ("scores", "scores"), ("t2", "t2"), ("q", "q")]:
        np.testing.assert_allclose(
            pca[ours][: len(expected[theirs])], expected[theirs], rtol=1e-7, atol=1e-9 * np.max(expected[theirs])
        )
    np.testing.assert_allclose(pca.loadings.T, expected["loadings"], atol=1e-9)
    for ours, theirs in [("t2_limit", "t2_beta"), ("t2_limit_new", "t2_f_new"), ("q_limit", "q_jackson_mudholkar")]:
        np.testing.assert_allclose(pca[ours], [expected["limits"][level][theirs] for level in ("95", "99")], rtol=1e-8)
    np.testing.assert_allclose(pca.ellipse[0, :2], expected["ellipse_half_axes_pc1_pc2"]["95"]["t2_f_new"])
    default = spectra.run({"preprocess": stages, "pca": {"components": expected["n_components"]}}, path)["pca"]
    np.testing.assert_allclose(default.q_limit[0], expected["limits"]["95"]["q_box_moments"])


def test_log_ratio_pca_matches_r(answer):
    path, _, values = answer("clr_pca_pottery")
    pca = spectra.run({"preprocess": [{"transform": {"method": "clr"}}], "pca": {"components": 3}}, path)["pca"]
    np.testing.assert_allclose(pca.scores, values["scores"], atol=1e-9)


def test_gaps_are_fitted_around_as_r_does(answer):
    path, _, values = answer("pca_food_missing")
    pca, expected = spectra.run(path)["pca"], values["nipals"]
    np.testing.assert_allclose(100 * pca.explained_variance_ratio[:2], expected["explained_percent"][:2], rtol=1e-7)
    np.testing.assert_allclose(pca.loadings[:2].T, np.array(expected["loadings"])[:, :2], atol=1e-6)
    np.testing.assert_allclose(pca.scores[:, :2], np.array(expected["scores"])[:, :2], atol=1e-5)
    assert pca.gaps == 3


@pytest.mark.parametrize("seed", range(4))
def test_blocks_of_gaps_do_not_inflate_the_scores(seed):
    x = np.random.default_rng(seed).lognormal(0, 2, (200, 12))
    x[:80, :6] = x[120:, 8:] = np.nan  # two modes of an instrument, each with its own elements
    model = spectra.PCA(4).fit(spectra.Scale().fit_transform(x))
    assert model.explained_variance_.sum() < 12  # all the variance that there is


def test_soils_without_preprocessing(shared):
    pca = spectra.run({"preprocess": []}, shared / "real/xrf/study-reference-soils")["pca"]
    np.testing.assert_allclose(pca.explained_variance_ratio[:3], [0.7095, 0.2524, 0.0268], atol=5e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_slowly_decaying_spectrum(solver):
    singular = 1 / np.arange(1, 300)
    x = with_singular_values(300, 2000, singular)
    model = spectra.PCA(10, solver=solver)
    scores = model.fit_transform(da.from_array(x, (70, 500)))
    np.testing.assert_allclose(model.explained_variance_, singular[:10] ** 2 / 299, rtol=1e-6)
    np.testing.assert_allclose(scores, x @ model.components_.T, atol=1e-14)
    assert model.residual_.max() <= 1e-4


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(2000, 30), (800, 700), (40, 900)])
def test_weak_components_beside_huge_ones(solver, shape):
    singular = np.logspace(8, 0, 10)
    model = spectra.PCA(10, solver=solver).fit(da.from_array(with_singular_values(*shape, singular), (300, -1)))
    np.testing.assert_allclose(model.explained_variance_, singular**2 / (shape[0] - 1), rtol=1e-6)


@pytest.mark.parametrize("stages", [[], ["scale"]])
def test_twelve_eigenvalues_of_many_float32_spectra(tmp_path, stages):
    counts = simulated.counts(12_000).astype(np.uint32)
    pca = spectra.run(
        {"preprocess": stages, "pca": {"components": 12}}, simulated.write_cube(tmp_path / "a.h5", counts)
    )["pca"]
    assert (pca.solver, pca.scores.dtype) == ("randomized", np.float32)
    np.testing.assert_allclose(
        pca.explained_variance, eigenvalues(counts / counts.std(0, ddof=1) if stages else counts)[:12], rtol=1e-6
    )


@given(seed=st.integers(0, 999), rows=st.integers(3, 60), columns=st.integers(2, 60), count=st.integers(1, 8))
def test_solvers_agree_at_any_shape(seed, rows, columns, count):
    x = np.random.default_rng(seed).normal(100, 1, (rows, columns))
    for solver in SOLVERS:
        variances = spectra.PCA(count, solver=solver).fit(x).explained_variance_
        np.testing.assert_allclose(variances, eigenvalues(x)[: min(count, rows - 1, columns)], rtol=1e-6)


def test_signs_do_not_depend_on_how_it_is_computed():
    data = simulated.labelled(with_singular_values(60, 500, 0.6 ** np.arange(20)), "channel", np.arange(500))
    expected = spectra.PCA(4).fit_transform(data)
    for seed, rows, solver in [(0, 7, "exact"), (1, 25, "randomized"), (2, 60, "randomized")]:
        shuffled = data[np.random.default_rng(seed).permutation(60)].chunk(sample=rows)
        scores = spectra.PCA(4, solver=solver, random_state=seed).fit_transform(shuffled)
        np.testing.assert_allclose(scores.sortby("sample"), expected, atol=1e-6)


@pytest.mark.parametrize("rows", [1000, 9000])
def test_constant_channels_get_no_loading(tmp_path, rows):
    values = np.random.default_rng(0).normal(size=(rows, 1024)).astype(np.float32)
    values[:, 3], values[:, 9] = 7.3, 0
    pca = spectra.run(
        {"preprocess": ["scale"], "pca": {"components": 2}}, simulated.write_cube(tmp_path / "a.h5", values)
    )["pca"]
    assert np.flatnonzero(pca.constant).tolist() == [3, 9]
    assert not pca.loadings[:, [3, 9]].any()


@pytest.mark.parametrize("solver", SOLVERS)
def test_rules_for_the_count(solver):
    x = with_singular_values(400, 300, 0.97 ** np.arange(200))
    shares = eigenvalues(x) / eigenvalues(x).sum()
    assert (
        spectra.PCA(variance=0.85, solver=solver).fit(x).n_components_ == np.searchsorted(np.cumsum(shares), 0.85) + 1
    )
    assert spectra.PCA(rule="kaiser", solver=solver).fit(x).n_components_ == np.count_nonzero(shares > 1 / 300)


@pytest.mark.parametrize(("rows", "width", "rank"), [(60, 40, 3), (200, 12, 4), (40, 2048, 3), (3000, 600, 5)])
def test_cross_validation_finds_the_rank(rows, width, rank):
    model = spectra.PCA(rule="cv").fit(simulated.low_rank(width, rank, 0)(rows))
    assert model.n_components_ == rank
    assert model.cv_error_[-1] > model.cv_error_[rank - 1]


def test_the_default_finds_every_element_of_spectra(tmp_path):
    path = simulated.write_cube(tmp_path / "a.h5", simulated.counts(150))
    assert spectra.run({"preprocess": [{"scale": {"method": "poisson"}}]}, path)["pca"].sizes["component"] == 6


def test_denoising_nears_the_truth(tmp_path, command):
    counts, truth = simulated.counts(300), simulated.expected_counts(300)
    done = command("denoise", simulated.write_cube(tmp_path / "a.h5", counts), "-o", "clean.h5")
    assert "6 components" in done.stdout
    assert np.std(spectra.read(tmp_path / "clean.h5") - truth) < 0.5 * np.std(counts - truth)
    model = spectra.PCA(6).fit(counts)
    assert np.std(model.inverse_transform(model.transform(counts)) - truth) < 0.5 * np.std(counts - truth)


def test_reading_a_model(tmp_path):
    x = simulated.low_rank(6, 2, 1)(80)
    pca = spectra.run({"pca": {"components": 2}}, simulated.write_table(tmp_path / "t.csv", x))["pca"]
    np.testing.assert_allclose(pca.covariance, np.cov(x.T))
    np.testing.assert_allclose(pca.correlation, np.corrcoef(x.T))
    np.testing.assert_allclose(pca.correlation_loadings, np.corrcoef(pca.scores.T, x.T)[:2, 2:])
    np.testing.assert_allclose(pca.composite, np.average(pca.scores, 1, pca.explained_variance))
    twins = np.column_stack([x[:, 0], x[:, 0], 0.1 * x[:, 1], 0.001 * x[:, 2]])
    assert sorted(spectra.PCA(2).fit(twins).select(2)) in ([0, 2], [1, 2])
