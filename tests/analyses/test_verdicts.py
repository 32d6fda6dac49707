"""A verdict means what it says."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

import spectra
from spectra.analyses.classify.forest import Forest
from spectra.analyses.classify.gaussians import Gaussians, log_beta_tail
from spectra.analyses.classify.parts import parts_of
from tests import simulated

ELEMENTS = ["Rb", "Sr", "Y", "Zr", "Nb"]
SOURCES = {"Coast": [150, 80, 20, 100, 12], "Lake": [150, 160, 20, 200, 12], "Ridge": [220, 40, 45, 100, 30]}


def contents(counts, seed=0, spread=0.03):
    source = np.repeat(list(SOURCES), counts)
    values = np.array([SOURCES[name] for name in source]) * np.random.default_rng(seed).lognormal(
        0, spread, (len(source), 5)
    )
    return pd.DataFrame(values, [f"s{row}" for row in range(len(source))], ELEMENTS).assign(source=source)


def classify(data, output=None, input=None, **params):
    recipe = {"input": input, "analyses": [{"classify": {"label": "source", "cv": 4, **params}}]}
    return spectra.run(recipe, data, output=output, report=False)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / "model.h5"
    classify(contents([150, 40, 5]), path)
    return path


def test_peru_gets_firm_and_right_verdicts(shared, tmp_path):
    folder = shared / "real/xrf/study-obsidian-peru"
    recipe = {"analyses": [{"classify": {"label": "Group"}}]}
    results = spectra.run(recipe, folder / "KRA21_sources.csv", output=tmp_path / "m.h5", report=False)
    found = results["classify"]
    right = found.predicted == found.label
    assert (found.method, int(found.right)) == ("mixture", right.sum())
    assert (right & ~found.uncertain).sum() >= 270
    assert found.wrong <= 2
    assert f"{int(found.right)} of 294" in spectra.summary(results)
    assert "replicates" not in spectra.summary(results)  # its repeated names are sub-sources
    assert ((found.membership >= 0.01).any("class") == (found.predicted != "unassigned")).all()
    said = spectra.apply(tmp_path / "m.h5", folder / "study_samples.csv")["classify/predicted"].to_pandas()
    assert set(said[said.index.str.startswith("RGM")]) == {"unassigned"}
    assert (said == "Anillo").sum() >= 10


def test_about_alpha_of_new_members_are_unassigned_or_fail(model):
    results = spectra.apply(model, contents([1500, 1500, 1000], seed=1))
    assert 0.002 < np.mean(results["classify/predicted"] == "unassigned") < 0.025
    np.testing.assert_array_equal(results["pca/status"] == "fail", results["classify/predicted"] == "unassigned")
    assert np.mean(results["pca/status"][3000:] == "fail") < 0.05  # the small source


def test_an_unassigned_find_gets_its_reason_and_an_offset_is_suggested(model):
    finds = contents([8, 0, 0], seed=2)
    results = spectra.apply(model, finds.assign(Rb=1.3 * finds["Rb"], Nb=0.8 * finds["Nb"]))
    assert results["classify/reason"].values[0].startswith("unlike Coast: Rb high, Nb low")
    assert "instrument offset" in spectra.summary(results)


def test_finds_that_lack_an_element_are_judged_on_the_rest(model):
    found = spectra.apply(model, contents([300, 300, 0], seed=3).drop(columns="Y"))["classify"]
    assert np.mean(found.predicted == np.repeat(["Coast", "Lake"], 300)) > 0.97
    blind = spectra.apply(model, contents([20, 20, 0], seed=3).drop(columns=["Sr", "Zr"]))["classify"]
    assert np.mean(blind.uncertain) > 0.9  # nothing else tells these two apart


def test_a_gap_gives_the_model_of_the_other_variables():
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1], 20)
    x = rng.normal(size=(40, 4)) @ rng.normal(size=(4, 4)) + codes[:, None]
    new = rng.normal(size=(5, 4))
    new[:, 2] = np.nan
    rest = Gaussians.fit(x[:, [0, 1, 3]], codes, 2).measure(new[:, [0, 1, 3]], 2)
    np.testing.assert_allclose(Gaussians.fit(x, codes, 2).measure(new, 2).log_tail, rest.log_tail)


def test_tails_keep_their_order_where_they_underflow():
    x = np.array([0.5, 1e-5, 1e-7, 1e-9])
    tails = log_beta_tail(np.full(4, 50.0), 3.0, x)
    np.testing.assert_allclose(tails[:2], np.log(special.betainc(50, 3, x[:2])))
    np.testing.assert_allclose(np.diff(tails[1:]), 50 * np.log(0.01), rtol=1e-5)


def test_densities_are_students():
    x = np.random.default_rng(0).normal(size=(30, 3))
    model = Gaussians.fit(x, np.zeros(30, int), 1)
    law = stats.multivariate_t(x.mean(axis=0), np.cov(x.T) * 29 * 31 / (30 * 27), df=27)
    expected = law.logpdf(x) - np.linalg.slogdet(model.whitening)[1]
    np.testing.assert_allclose(model.measure(x, 2, own_covariance=True).log_density[:, 0], expected)


def test_what_separates_the_classes_is_named_after_apply_too(tmp_path):
    data = contents([30, 30, 30])
    data[ELEMENTS] *= np.random.default_rng(1).lognormal(0, 0.3, (90, 1))  # thickness, which ratios cancel
    classify(data, tmp_path / "m.h5", method="shrinkage")
    found = spectra.apply(tmp_path / "m.h5", data[:3])["classify"]
    assert (found.pair_first[0], found.pair_second[0]) == ("Coast", "Lake")
    assert len({found.numerator.values[0, 0], found.denominator.values[0, 0]} & {"Sr", "Zr"}) == 1
    assert all(found.plane_denominator.values)
    np.testing.assert_allclose(found.member_values, data[ELEMENTS])


def test_the_summary_says_how_often_a_missing_source_is_accepted():
    data = contents([30, 30, 30])
    twin = contents([30, 0, 0], seed=5).assign(source="Twin").rename(index="t{}".format)
    found = classify(pd.concat([data, twin]), method="shrinkage")["classify"]
    np.testing.assert_allclose(found.accepted_if_left_out, [1, 0, 0, 1], atol=0.1)
    assert f"{float(found.strangers_accepted):.0%} of the samples are wrongly given another" in found.note
    assert np.mean(found.uncertain[:30]) > 0.9


def test_gross_outliers_in_the_reference_do_not_let_strangers_in():
    data = contents([60, 60, 0])
    data.iloc[[0, 1, 70], :5] = 3 * data.iloc[[0, 1, 70], [4, 3, 2, 1, 0]].to_numpy()
    assert classify(data, method="lda")["classify/model/calibration/least"] > -15


def test_sub_sources_are_found_and_replicates_are_not_taken_for_them():
    rng = np.random.default_rng(0)
    truth = np.repeat(range(4), [60, 30, 10, 80])
    x = 9 * np.eye(4)[truth] + rng.normal(size=(180, 4))
    parts, owners = parts_of(x, (truth == 3) * 1, 2, np.arange(180))
    assert list(owners) == [0, 0, 0, 1]
    assert len(set(zip(parts, truth, strict=True))) == 4
    objects = np.repeat(range(6), 5)
    assert len(parts_of(x[100:][objects] + rng.normal(0, 0.01, (30, 4)), 0 * objects, 1, objects)[1]) == 1


def test_a_saved_forest_is_as_good_as_scikit_learns(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (700, 3))
    labels = (x[:, 0] * x[:, 1] > 0) * 1
    data = pd.DataFrame(x, columns=["one", "two", "three"]).assign(source=np.array(["a", "b"])[labels])
    classify(data[:150], tmp_path / "m.h5", method="forest", cv=2)
    ours = np.mean(spectra.apply(tmp_path / "m.h5", data[150:])["classify/best_class"] == data["source"][150:].values)
    theirs = RandomForestClassifier(50, random_state=0).fit(x[:150], labels[:150]).score(x[150:], labels[150:])
    assert ours > theirs - 0.03 > LinearDiscriminantAnalysis().fit(x, labels).score(x, labels) + 0.2


def test_a_forest_leaves_replicates_out_of_the_bag_together():
    rng = np.random.default_rng(0)
    objects = np.repeat(range(40), 3)
    x, codes = rng.normal(size=(40, 5))[objects], objects % 2
    assert np.mean(Forest.grow(x, codes, objects, np.ones(2))[1] == codes) < 0.7


def test_a_source_is_not_favoured_for_its_size():
    x = np.random.default_rng(0).normal(size=(440, 1)) + np.repeat([0, 2], [400, 40])[:, None]
    labels = np.repeat([0, 1], [400, 40])
    shares = [
        spectra.Classify(method=one, cv=2).fit(x, labels).predict_proba([[1]])[0, 0] for one in ("mixture", "lda")
    ]
    assert shares == pytest.approx([0.5, 0.9], abs=0.15)


def test_a_forest_is_not_firm_where_a_small_source_lies_within_a_large_one():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [120, 4])
    model = spectra.Classify(method="forest", cv=3).fit(rng.normal(size=(124, 4)) + 1.2 * labels[:, None], labels)
    finds = model.judge(rng.normal(size=(300, 4)) + 1.2)
    assert np.mean((finds.predicted == "0") & ~finds.uncertain) < 0.15


def test_plsda_names_its_variables():
    found = classify(contents([20, 20, 0]), method="plsda", components=1)["classify"]
    assert list(found["variable"].values[found.vip.values > 1]) == ["Sr", "Zr"]
    assert found.coefficients.sel({"variable": "Sr", "class": "Lake"}) > 0


@pytest.mark.parametrize("method", ["lda", "simca"])
def test_a_short_count_is_allowed_its_own_noise(method):
    rng = np.random.default_rng(0)
    rates = np.vstack([simulated.expected_counts(1, seed, spread=0.3) for seed in range(3)]) / 60

    codes, seconds = np.arange(210) % 3, np.repeat([60.0, 15, 15], [90, 90, 30])
    expected = rates[codes] * seconds[:, None]
    expected[180:] *= 1 + 0.6 * (abs(simulated.ENERGY - 8.63) < 0.2)
    source = np.where(np.arange(210) < 90, np.array(["a", "b", "c"])[codes], "")
    data = simulated.labelled(rng.poisson(expected), live_time=seconds, source=source).assign_attrs(technique="edxrf")
    stages = [{"normalize": {"method": "live_time"}}, {"scale": {"method": "poisson"}}]
    analysis = {"classify": {"label": "source", "method": method, "cv": 5}}
    found = spectra.run({"preprocess": stages, "pca": {"components": 2}, "analyses": [analysis]}, data)["classify"]
    assert np.mean(found.predicted[90:180] == "unassigned") < 0.06
    assert all("Zn" in reason and "high" in reason for reason in found.reason.values[180:])


def test_a_forest_finds_the_few_telling_peaks_among_hundreds():
    x, labels = np.random.default_rng(0).normal(size=(40, 600)), np.arange(40) % 2
    x[:, :12] = labels[:, None] + x[:, :12] / 10
    model = spectra.Classify(method="forest", cv=2).fit(x, labels)
    assert model.space_ == "variables"
    assert model.accuracy_ > 0.9


def test_members_of_a_wide_table_that_lack_most_peaks_still_fit():
    rng, labels = np.random.default_rng(0), np.arange(156) % 3
    x = rng.normal(size=(156, 120)) + 0.6 * rng.normal(size=(3, 120))[labels]
    x[36:, :80] = np.nan
    assert np.mean(spectra.Classify(cv=4).fit(x[:36], labels[:36]).predict(x[36:]) == labels[36:]) > 0.9


def test_plsda_is_not_firm_on_a_filled_gap():
    data = contents([20, 20, 20])
    finds = contents([20, 20, 0], seed=3).assign(Sr=np.nan, Zr=np.nan, source="").rename(index="new {}".format)
    assert np.mean(classify(pd.concat([data, finds]), method="plsda")["classify/uncertain"][60:]) > 0.9


def test_samples_that_a_laboratory_left_unassigned_are_no_class():
    found = classify(contents([20, 20, 5]).replace("Ridge", "Unassigned"))["classify"]
    assert list(found["class"].values) == ["Coast", "Lake"]
