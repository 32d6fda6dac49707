"""References that are not as the textbook has them: repeated, tiny, skewed or patchy."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import spectra
from spectra.decomposition.replicates import replicate_sets

ELEMENTS = ["Fe", "Rb", "Sr", "Zr", "Zn", "Pb"]


def contents(count, seed=0, spread=0.05):
    return pd.DataFrame(100 * np.random.default_rng(seed).lognormal(0, spread, (count, 6)), columns=ELEMENTS)


def applied(reference, new, folder, **recipe):
    spectra.run(recipe, reference, output=folder / "m.h5", report=False, force=True)
    return spectra.apply(folder / "m.h5", new)


@pytest.mark.parametrize("shots", [2, 3, 8])
def test_replicates_are_noticed_in_any_order(shots):
    rng = np.random.default_rng(0)
    objects = rng.permutation(np.repeat(range(15), shots))
    sets = replicate_sets(rng.normal(size=(15, 8))[objects] + rng.normal(0, 0.03, (len(objects), 8)))
    np.testing.assert_array_equal(pd.factorize(sets)[0], pd.factorize(objects)[0])
    assert replicate_sets(np.eye(15)[objects] + rng.normal(0, 0.01, (len(objects), 15)), classes=objects) is None


@pytest.mark.parametrize("rank", [1, 2, 3, 8])
def test_chance_neighbours_are_not_replicates(rank):
    rng = np.random.default_rng(0)
    clouds = (rng.normal(size=(40, rank)) @ rng.normal(size=(rank, 8)) for _ in range(50))
    assert sum(replicate_sets(points) is not None for points in clouds) <= 1


@pytest.mark.parametrize("shown_by", ["name", "order", "number"])
def test_loose_shots_are_noticed(shown_by):
    rng = np.random.default_rng(0)
    objects = np.repeat(range(24), rng.integers(2, 5, 24) if shown_by == "name" else 3)
    objects = objects if shown_by == "order" else rng.permutation(objects)
    width = 40 if shown_by == "number" else 6
    points = rng.normal(size=(24, width))[objects] + rng.normal(0, 0.5, (len(objects), width))
    names = objects if shown_by == "name" else None
    np.testing.assert_array_equal(pd.factorize(replicate_sets(points, names))[0], pd.factorize(objects)[0])
    assert replicate_sets(rng.normal(size=points.shape), names) is None


def test_neither_a_core_nor_classes_that_take_turns_are_replicates():
    noise = np.random.default_rng(0).normal(size=(120, 8))
    assert replicate_sets(noise.cumsum(axis=0)) is None
    assert replicate_sets(noise + 5 * (np.arange(120) // 3 % 2)[:, None]) is None


@pytest.mark.parametrize(("size", "labelled"), [(4, True), (6, True), (6, False), (12, False)])
def test_small_groups_are_not_cut_into_replicates(size, labelled):
    rng, groups = np.random.default_rng(0), np.repeat(range(40), size)
    for _ in range(10):
        points = rng.normal(size=(40, 12))[groups] + rng.normal(0, 0.5, (len(groups), 12))
        for rows in (np.arange(len(groups)), rng.permutation(len(groups))):
            assert replicate_sets(points[rows], classes=groups[rows] if labelled else None) is None


@pytest.mark.parametrize("shots", [2, 3, 6, 10])
def test_loose_shots_in_a_row_are_noticed_within_distinct_classes(shots):
    rng, objects = np.random.default_rng(0), np.repeat(range(48), shots)
    points = 5 * rng.normal(size=(8, 6))[objects // 6] + rng.normal(size=(48, 6))[objects]
    points += rng.normal(0, 0.5, points.shape)
    np.testing.assert_array_equal(replicate_sets(points, classes=objects // 6), objects)


def test_an_analysis_in_python_says_that_it_noticed_replicates():
    rng = np.random.default_rng(0)
    shots = np.repeat(rng.normal(size=(12, 8)), 4, axis=0) + rng.normal(0, 0.02, (48, 8))
    assert "48 rows look like replicates of 12 objects" in spectra.Cluster().fit(shots).note_
    assert spectra.Cluster().fit(shots, groups=range(48)).clusters_ == 12


def test_limits_from_undeclared_replicates_are_those_of_declared_ones():
    shots = contents(14).loc[np.repeat(range(14), 3)].reset_index(drop=True) * contents(42, 1, 0.002) / 100
    noticed, overruled = (spectra.run({"input": {"replicates": key}}, shots) for key in (None, "none"))
    declared = spectra.run({"input": {"replicates": "sherd"}}, shots.assign(sherd=np.repeat(range(14), 3)))
    np.testing.assert_allclose(noticed["pca/q_limit_new"], declared["pca/q_limit_new"])
    assert "42 rows look like replicates of 14 objects" in spectra.summary(noticed)
    assert "replicates" not in spectra.summary(overruled)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_too_few_samples_get_a_table_and_no_verdicts(count):
    results = spectra.run({}, contents(count))
    np.testing.assert_allclose(results["table/values"], contents(count))
    assert "no verdicts" in spectra.summary(results).lower()
    assert count == 1 or set(results["pca/status"].values) == {"not judged"}


def test_a_halved_element_is_seen_as_well_as_a_doubled_one(tmp_path):
    new = contents(600, 1, 0.25)
    new["Sr"] *= np.repeat([0.4, 2.5], 300)
    results = applied(contents(80, 0, 0.25), new, tmp_path)
    halved, doubled = (results["pca/status"].values != "ok").reshape(2, -1).mean(axis=1)
    assert halved == pytest.approx(doubled, abs=0.15)
    assert halved > 0.6
    np.testing.assert_allclose(results["table/values"], new)


def test_only_contents_get_logarithms():
    table = contents(30).assign(Zn=np.linspace(-1, 5, 30), density=np.linspace(2, 3, 30))
    logged = spectra.Transform(method="elements").fit_transform(table)
    np.testing.assert_allclose(logged, table.assign(**np.log10(table.drop(columns=["Zn", "density"]))))
    assert "Stages: scale." in spectra.summary(spectra.run({}, table.rename(columns="x{}".format)))


@pytest.mark.parametrize("lacking", [np.nan, 0])
def test_much_of_an_element_that_the_reference_lacks_fails(tmp_path, lacking):
    reference, new = contents(40), contents(3, 1).assign(Pb=[50_000, lacking, 100])
    reference.loc[3:, "Pb"] = lacking
    alerts = applied(reference, new, tmp_path)["samples/alert"].values
    assert list(alerts) == ["Pb high, which the reference mostly lacks", "", ""]


def test_an_element_that_is_only_watched_may_be_absent_later(tmp_path):
    reference = contents(40)
    reference.loc[3:, ["Zr", "Zn", "Pb", "Sr"]] = np.nan
    assert "lacks" not in spectra.summary(applied(reference, contents(3)[["Fe", "Rb"]], tmp_path))


def test_peaks_that_most_runs_lack_do_not_decide_the_limits():
    areas = np.random.default_rng(0).normal(100, 5, (30, 6))
    absent = np.outer(np.arange(30) > 1, np.arange(6) == 5)
    coords = {"retention_time": ("variable", np.arange(6.0)), "below_detection": (("sample", "variable"), absent)}
    runs = xr.DataArray(np.where(absent, 0.1, areas), coords | {"variable": list("uvwxyz")}, ("sample", "variable"))
    monitors = [spectra.Monitor([spectra.Scale()], spectra.PCA(2)).fit(data) for data in (runs, runs[:, :5])]
    for name in ("q_limit_new", "t2_limit_new", "q"):
        np.testing.assert_allclose(*(monitor.result_[name] for monitor in monitors))
    np.testing.assert_allclose(monitors[0].judge(runs).q, monitors[1].result_.q)
