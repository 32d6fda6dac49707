"""How many clusters, zones, factors and components there are."""

import numpy as np
import pandas as pd
import pytest

import spectra
from spectra.analyses.cluster.count import chance_of_one_group
from spectra.analyses.cluster.zones import zones_of
from spectra.analyses.factor.parallel import chance_eigenvalues
from spectra.analyses.study import Study
from spectra.core.chunk import Chunk


def test_one_cloud_is_one_group_and_two_are_two():
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6)) for _ in range(20)]
    assert np.mean([chance_of_one_group(x) <= 0.05 for x in clouds]) <= 0.1
    assert "one group" in spectra.Cluster().fit(np.repeat(clouds[0][:20], 3, axis=0)).note_
    assert spectra.Cluster().fit(rng.normal(size=(60, 6)) + 2.5 * (np.arange(60) % 2)[:, None]).clusters_ == 2


def test_a_skewed_cloud_is_one_group():
    rng = np.random.default_rng(0)
    clouds = np.exp(rng.normal(size=(10, 80, 6)) + rng.normal(size=(10, 80, 1)))
    assert sum(chance_of_one_group(x) <= 0.05 for x in clouds) <= 1


def test_an_even_series_of_mixtures_is_one_group():
    rng = np.random.default_rng(0)
    series = rng.random((8, 200, 1)) * [10, 5, 2] + rng.normal(0, 0.1, (8, 200, 3))
    assert np.median([chance_of_one_group(x) for x in series]) > 0.25


def test_a_gross_outlier_does_not_hide_the_clusters():
    x = np.random.default_rng(0).normal(size=(60, 5)) + 7 * np.eye(5)[np.arange(60) % 3]
    x[0, 4] = 100
    assert sorted(spectra.Cluster().fit(x).size_) == [1, 19, 20, 20]


def test_more_than_ten_clusters_are_found():
    rng = np.random.default_rng(0)
    assert spectra.Cluster().fit(np.repeat(np.eye(14), 12, axis=0) + rng.normal(0, 0.08, (168, 14))).clusters_ == 14


@pytest.mark.parametrize("stretch", [1, 10])
def test_a_shuffled_core_is_cut_into_unbroken_zones(stretch):
    rng = np.random.default_rng(0)
    sizes = np.array([121, 60, 150, 13]) * stretch
    values = rng.lognormal(5, 0.3, (3, 5))[np.repeat([0, 1, 0, 2], sizes)] * rng.lognormal(0, 0.1, (sizes.sum(), 5))
    core = pd.DataFrame(values, columns=["Ca", "Fe", "Ti", "Sr", "Zr"]).assign(depth=np.arange(sizes.sum()) / 2)
    result = spectra.run({"analyses": [{"cluster": {"order": "depth"}}]}, core.sample(frac=1, random_state=0))
    np.testing.assert_allclose(result["cluster/end"], (sizes.cumsum() - 1) / 2, atol=0.5)


@pytest.mark.parametrize("carried", [0, 0.7])
def test_noise_makes_no_zones_even_where_it_wanders(carried):
    from scipy.signal import lfilter

    noise = lfilter([1], [1, -carried], np.random.default_rng(0).normal(size=(10, 300, 4)), axis=1)
    assert np.mean([zones_of(x, np.arange(300), None).max() > 0 for x in noise]) <= 0.1


def test_zones_have_the_least_sum_of_squares():
    x = np.random.default_rng(0).normal(size=(12, 2))

    def within(zones):
        return sum(np.sum((x[zones == zone] - x[zones == zone].mean(axis=0)) ** 2) for zone in range(3))

    every = (np.digitize(range(12), [one, two]) for one in range(1, 11) for two in range(one + 1, 12))
    assert within(zones_of(x, np.arange(12), 3)) == pytest.approx(min(map(within, every)))


@pytest.mark.parametrize(("samples", "variables"), [(40, 8), (12, 20), (2000, 5)])
def test_chance_eigenvalues_are_those_of_random_tables(samples, variables):
    tables = np.random.default_rng(1).normal(size=(500, variables, samples))
    direct = np.quantile([np.linalg.eigvalsh(np.corrcoef(table))[::-1] for table in tables], 0.95, axis=0)
    np.testing.assert_allclose(chance_eigenvalues(tables[0].T, samples), direct, rtol=0.06, atol=1e-9)


def test_unrelated_variables_make_no_factor_however_skewed():
    tables = np.random.default_rng(0).lognormal(0, 2, (100, 30, 8))
    found = [np.linalg.eigvalsh(np.corrcoef(x.T))[-1] > chance_eigenvalues(x, 30)[0] for x in tables]
    assert np.mean(found) <= 0.1


def test_parallel_analysis_keeps_no_factor_of_noise():
    rng = np.random.default_rng(0)
    x = 0.6 * rng.normal(size=(100, 3))[:, np.arange(30) % 3] + 0.8 * rng.normal(size=(100, 30))
    x[:, 7] = 1  # a constant column is left out
    assert spectra.Factor().fit(x).factors_ == 3 < spectra.Factor(threshold=1).fit(x).factors_


def test_the_rank_goes_on_past_twenty_or_says_that_it_stopped():
    rng = np.random.default_rng(0)
    fits = [
        spectra.PCA().fit(rng.normal(size=(200, rank)) @ rng.normal(size=(rank, 150)) + rng.normal(0, 0.1, (200, 150)))
        for rank in (26, 70)
    ]
    assert (fits[0].n_components_, fits[0].rule_) == (26, "by cross-validation")
    assert "more may be real" in fits[1].rule_


def test_the_count_that_a_sample_is_tested_at_is_chosen_without_it():
    x = np.random.default_rng(0).normal(size=(20, 30))
    y, model, study = x[:, :10].sum(axis=1), spectra.Regress(), Study(None, None)
    wild = np.where(y == y.max(), 100 * y, y)
    usual, swayed = (model._blind_counts(8, one, Chunk.of(x), study, np.arange(20)) for one in (y, wild))
    assert usual[y.argmax()] == swayed[y.argmax()]
    assert (usual != swayed).any()


def test_regression_goes_on_past_fifteen_components():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 30))
    assert spectra.Regress(method="pcr", cv=3).fit(x, x.sum(axis=1) + rng.normal(size=200)).rmse_nested_ < 1.3


def test_plsda_has_enough_components_for_many_classes():
    labels = np.arange(200) % 25
    x = np.random.default_rng(0).normal(size=(200, 25)) + 8 * np.eye(25)[labels]
    assert spectra.Classify(method="plsda", cv=3).fit(x, labels).accuracy_ > 0.95


def test_regression_headlines_its_nested_error():
    rng = np.random.default_rng(3)
    model = spectra.Regress(cv=5).fit(rng.normal(size=(30, 20)), rng.normal(size=30))
    assert model.rmse_nested_ >= model.rmsecv_.min()
    assert f"an error of {model.rmse_nested_:.3g}" in model.note_
