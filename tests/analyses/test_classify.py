import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import spectra
from tests import simulated
from tests.conftest import ROOT

METHODS = ["lda", "shrinkage", "plsda", "mixture", "forest", "simca", "mahalanobis"]


def classify(path, label="group", preprocess=None, input=None, **params):
    recipe = {"input": input, "preprocess": preprocess, "analyses": [{"classify": {"label": label, **params}}]}
    return spectra.run(recipe, path)["classify"]


def three_classes(members=15, seed=0):
    codes = np.repeat(range(3), members)
    return 6 * np.eye(3, 5)[codes] + np.random.default_rng(seed).normal(size=(len(codes), 5)), np.array(
        ["a", "b", "c"], object
    )[codes]


@pytest.mark.parametrize("case", ["lda_wine", "lda_glass"])
@pytest.mark.parametrize("priors", ["proportional", "equal"])
def test_lda_matches_r(answer, case, priors):
    path, _, values = answer(case)
    result, expected = classify(path, method="lda", priors=priors, cv="loo"), values[f"{priors}_priors"]
    np.testing.assert_allclose(result.probability, expected["loo_posterior"], atol=1e-6)
    np.testing.assert_array_equal(result.confusion, expected["loo_confusion"])
    assert result.accuracy == pytest.approx(expected["loo_accuracy"])


def test_plsda_works_on_scores_only_when_asked():
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 2
    x = np.column_stack([labels + rng.normal(0, 0.01, 60), rng.normal(0, 3, (60, 15)), np.zeros((60, 40))])
    plain, on_scores = (
        spectra.Classify(method="plsda", space=space, cv=5).fit(x, labels) for space in (None, "scores")
    )
    assert (plain.space_, plain.features_, on_scores.space_) == ("variables", 56, "PCA scores")
    assert on_scores.score(x, labels) < 0.8 < plain.score(x, labels)  # the 15 scores miss the small, telling variable


def test_plsda_matches_r(answer):
    path, _, values = answer("plsda_wine")
    result = classify(path, input={"reference": values["train_samples"]}, method="plsda", components=2, cv="loo")
    np.testing.assert_allclose(
        result.response.sel(sample=values["test_samples"]), values["pls2"]["test_y_predicted"], atol=1e-6
    )
    np.testing.assert_array_equal(result.confusion, values["pls2"]["training_loo_confusion"])


def test_simca_matches_r(answer):
    path, _, values = answer("simca_wine")
    result = classify(path, input={"reference": values["train_samples"]}, method="simca", components=2)
    expected = [values["ddmoments"][name]["test_accepted"] for name in values["classes"]]
    np.testing.assert_array_equal(result.membership.sel(sample=values["test_samples"]).T >= 0.05, expected)


@pytest.mark.parametrize("case", ["membership_pottery", "membership_wine"])
@pytest.mark.parametrize(("form", "stages"), [("raw", []), ("log10", ["transform", "scale"])])
def test_membership_matches_r(answer, case, form, stages):
    path, _, values = answer(case)
    result = classify(path, preprocess=stages, input={"reference": ["P*", "W*"]}, method="mahalanobis")
    np.testing.assert_allclose(100 * result.membership, values[form]["probability_percent"], rtol=1e-6)
    assert list(result.best_class.values) == values[form]["best_group"]


@pytest.mark.parametrize(
    ("path", "label", "right", "assigned"),
    [
        ("study-reference-soils", "folder", 35, 32),
        ("study-celadon", "Part", 88, 80),
    ],
)
def test_real_studies(shared, path, label, right, assigned):
    result = classify(shared / "real/xrf" / path, label)
    assert np.trace(result.confusion) >= right
    assert (result.predicted != "unassigned").sum() >= assigned


def test_a_soil_left_out_of_training_is_unassigned(shared):
    folder = shared / "real/xrf/study-reference-soils"
    soils, strangers = [path.name for path in folder.iterdir()], 0
    for soil in soils:
        others = {"folder": [name for name in soils if name != soil]}
        result = classify(folder, "folder", input={"reference": others}, cv=6)
        strangers += (result.predicted[result.label == soil] == "unassigned").sum()
    assert strangers >= 34


@pytest.mark.parametrize("method", ["simca", "mahalanobis"])
def test_tiny_classes_do_not_swallow_a_large_one(shared, method):
    result = classify(shared / "real/xrf/study-obsidian-peru/KRA21_sources.csv", "Group", method=method, cv=5)
    assert result.accuracy > 0.92
    assert result.balanced_accuracy > 0.8


@pytest.mark.parametrize("method", METHODS)
def test_every_method_can_answer_none_of_these(method):
    recipe = {
        "input": {"samples": ROOT / "data/obsidian.csv"},
        "analyses": [{"classify": {"label": "source", "method": method, "cv": 6}}],
    }
    result = spectra.run(recipe, ROOT / "data/obsidian")["classify"]
    assert list(result.predicted.values[:6]) == ["Coast", "Lake", "Ridge", "Lake", "unassigned", "unassigned"]
    assert set(result.nearest_class.sel(sample="A1").values) == {"Coast"}
    assert (result.predicted[6:] != "unassigned").sum() >= 33


@pytest.mark.parametrize("method", METHODS)
def test_real_labels_and_gaps(tmp_path, method):
    x, labels = three_classes()
    labels[[0, 1, 2, 20, 21]] = ["A ", "", " a", "tiny", "alone"]
    labels[22], x[[1, 5], 4], x[:, 3] = "tiny", np.nan, 1
    result = classify(simulated.write_table(tmp_path / "t.csv", x, group=labels), method=method, cv=3)
    assert list(result["class"].values) == ["a", "alone", "b", "c", "tiny"]
    assert result.best_class[1] == "a"
    assert "pooled one: alone, tiny" in result.note


def test_random_labels_on_replicates_score_at_chance(tmp_path):
    rng = np.random.default_rng(0)
    objects = np.repeat(range(30), 4)
    x = rng.normal(size=(30, 60))[objects] + rng.normal(0, 0.05, (120, 60))
    path = simulated.write_table(
        tmp_path / "t.csv", x, group=rng.permutation(np.arange(30) % 2)[objects], sherd=objects
    )
    result = classify(path, input={"replicates": "sherd"}, permutations=19, cv=3)
    assert result.accuracy < 0.7
    assert result.permutation_p > 0.05
    assert result.object_verdict.size == 30
    assert classify(path, input={"labels": ["sherd"]}, method="mixture").accuracy < 0.7  # they are noticed unasked
    assert classify(path, input={"labels": ["sherd"], "replicates": "none"}, method="mixture").accuracy > 0.9


def test_python_class_in_scikit_learn():
    x, labels = three_classes()
    assert cross_val_score(make_pipeline(spectra.Scale(), spectra.Classify(cv=3)), x, labels).mean() == 1
    model = spectra.Classify(permutations=19, cv=5).fit(x, labels)
    assert list(model.predict([[6, 0, 0, 0, 0], [9, 9, 9, 9, 9]])) == ["a", "unassigned"]
    assert model.permutation_p_ == 0.05
