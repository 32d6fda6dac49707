import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import spectra
from tests import simulated


def analyse(path, kind, preprocess=None, input=None, **params):
    return spectra.run({"input": input, "preprocess": preprocess, "analyses": [{kind: params}]}, path)[kind]


@pytest.mark.parametrize("method", ["principal", "ml"])
@pytest.mark.parametrize(
    ("rotation", "theirs"),
    [("none", "unrotated"), ("varimax", "varimax_kaiser"), ("promax", "promax_spss"), ("oblimin", "oblimin_kaiser")],
)
def test_factor_matches_r(answer, method, rotation, theirs):
    path, _, values = answer("factor_wine")
    result, expected = analyse(path, "factor", method=method, rotation=rotation), values[method][theirs]
    np.testing.assert_allclose(result.loadings, expected["loadings"], atol=1e-4)
    np.testing.assert_allclose(result.scores, expected["regression_scores"], atol=5e-4)
    np.testing.assert_allclose(result.factor_correlation, expected.get("phi", np.eye(3)), atol=1e-4)
    np.testing.assert_allclose([result.kmo, result.bartlett_chi2], [values["kmo_overall"], values["bartlett"]["chi2"]])
    np.testing.assert_allclose(result.kmo_per_variable, values["kmo_per_variable"])
    assert method == "principal" or result.chi2 == pytest.approx(values["ml"]["chi2"])


def test_a_heywood_case_is_named():
    rng = np.random.default_rng(0)
    common = rng.normal(size=(300, 1))
    x = pd.DataFrame(np.c_[common, common + rng.normal(size=(300, 3)) @ (np.eye(3) - 0.3)], columns=list("abcd"))
    assert "Heywood case: no unique variance is left for a" in spectra.Factor(method="ml").fit(x).note_


@pytest.mark.parametrize(
    ("method", "metric"),
    [
        *((name, "euclidean") for name in ("single", "average", "complete", "centroid", "ward")),
        ("average", "minkowski3"),
        ("complete", "minkowski3"),
    ],
)
def test_linkage_matches_r(answer, method, metric):
    path, _, values = answer("cluster_usarrests")
    result = analyse(path, "cluster", method=method, clusters=3, metric=metric.rstrip("3"), p=3)
    expected = values[metric]["ward.D2" if method == "ward" else method]
    np.testing.assert_allclose(result.height, expected["heights"], rtol=1e-8)
    np.testing.assert_array_equal(result.label, expected["labels_k3"])


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_kmeans_is_no_worse_than_r(answer, count):
    path, _, values = answer("cluster_usarrests")
    assert analyse(path, "cluster", method="kmeans", clusters=count).within_ss <= values["kmeans"][f"k{count}"][
        "within_ss"
    ] * (1 + 1e-9)


@pytest.mark.parametrize("method", ["ward", "kmeans"])
def test_olive_oils_cluster_by_area(shared, method):
    path = shared / "real/gc/study-olive/olive.csv"
    result, data = analyse(path, "cluster", method=method, compare="area"), spectra.read(path)
    assert result.adjusted_rand == pytest.approx(adjusted_rand_score(data.area, result.label))
    assert result.silhouette == pytest.approx(silhouette_score(spectra.Scale().fit_transform(data), result.label))
    assert result.adjusted_rand >= 0.7


@pytest.mark.parametrize("method", ["kmeans", "two_step"])
def test_many_samples(method):
    codes = np.arange(40_000) % 4
    x = 8 * np.eye(4)[codes] + np.random.default_rng(0).normal(size=(len(codes), 4))
    assert adjusted_rand_score(codes, spectra.Cluster(method=method).fit_predict(x)) > 0.99
    with pytest.raises(spectra.DataError, match="two_step"):
        spectra.Cluster().fit(x)


def test_simple_correspondence_matches_r(answer):
    path, _, values = answer("ca_smoke")
    result = analyse(path, "correspondence")
    pairs = {
        "inertia": "inertias",
        "row_coordinates": "row_principal",
        "column_coordinates": "column_principal",
        "row_cos2": "row_cos2",
        "p": "p",
    }
    for ours, theirs in pairs.items():
        np.testing.assert_allclose(result[ours], values[theirs], atol=1e-8)
    np.testing.assert_allclose(100 * result.column_contribution, values["column_contribution_percent"], atol=1e-8)


def test_multiple_correspondence_matches_r(answer):
    path, _, values = answer("mca_farms")
    result = analyse(path, "correspondence", method="multiple")
    np.testing.assert_allclose(result.inertia, values["inertias"], atol=1e-8)
    np.testing.assert_allclose(result.row_coordinates, values["row_principal"], atol=1e-8)


def test_two_columns_are_crossed():
    frame = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (90, 2)), columns=["u", "v"])
    crossed = spectra.Correspondence(columns=["u", "v"]).fit(frame)
    np.testing.assert_allclose(crossed.inertia_, spectra.Correspondence().fit(pd.crosstab(frame.u, frame.v)).inertia_)


def test_mds_matches_r(answer):
    path, _, values = answer("mds_eurodist")
    classical = analyse(path, "mds")
    np.testing.assert_allclose(classical["coordinates"], values["classical"]["coordinates"], atol=1e-5)
    assert classical.stress == pytest.approx(values["classical"]["kruskal_stress1_primary_ties"])
    assert analyse(path, "mds", method="nonmetric").stress <= values["nonmetric"]["stress1_primary_ties"] + 1e-7


@pytest.mark.parametrize("method", ["pls", "pcr"])
@pytest.mark.parametrize(("form", "stages"), [("centred", []), ("autoscaled", ["scale"])])
def test_regression_matches_r(answer, method, form, stages):
    path, _, values = answer("regression_gasoline")
    expected = values[f"{method}_{form}"]
    ten, three = (
        analyse(
            path,
            "regress",
            stages,
            {"reference": values["train_samples"]},
            response="octane",
            method=method,
            components=count,
            cv="loo",
        )
        for count in (10, 3)
    )
    np.testing.assert_allclose(ten.rmsecv, expected["rmsecv"], rtol=1e-7)
    np.testing.assert_allclose(three.coefficients, expected["coefficients"], atol=1e-7)
    np.testing.assert_allclose(three.intercept, expected["intercept"])
    np.testing.assert_allclose(three.predicted[50:], np.array(expected["test_predictions"])[:, 2])
    np.testing.assert_allclose(three.vip, expected.get("vip", three.vip), atol=1e-7)


def test_apply_predicts_and_flags_extrapolation(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 4))
    path = simulated.write_table(tmp_path / "t.csv", x, octane=x @ [1, 2, 3, 0] + 80)
    spectra.run({"analyses": [{"regress": {"response": "octane"}}]}, path, output=tmp_path / "m.h5", report=False)
    result = spectra.apply(
        tmp_path / "m.h5", simulated.write_table(tmp_path / "n.csv", [[0.1, 0.2, 0, 0], [9, 9, 9, 0]])
    )["regress"]
    np.testing.assert_allclose(result.predicted, [80.5, 134])
    assert result.outside_range.values.tolist() == [False, True]


@pytest.mark.parametrize(
    ("analysis", "x", "y", "words"),
    [
        (spectra.Regress(), np.eye(6), np.full(6, 2.5), "is 2.5 in every reference sample"),
        (spectra.Regress(), np.eye(3), np.arange(3), "but has 3 samples"),
        (spectra.Classify(), np.eye(6), list("aaaaaa"), "has 1 class among 6 samples"),
        (spectra.Classify(), np.eye(6), list("abcdef"), "needs classes of several members"),
        (spectra.Factor(), pd.DataFrame({"Fe": range(6), "Rb": 1}), None, "finds only Fe. Name more"),
        (spectra.Correspondence(), pd.DataFrame({"Fe": [1, 2], "Rb": [1, -2]}), None, "at Rb: .* Correct them"),
    ],
)
def test_a_refusal_names_its_own_cause(analysis, x, y, words):
    with pytest.raises(spectra.DataError, match=words):
        analysis.fit(x, y)
