import re

import numpy as np
import pandas as pd
import pytest

import spectra
from data.simulate import bell, fluorescence
from spectra.core.chunk import Chunk
from spectra.decomposition import limits
from spectra.validation import cross_validate, folds, objects_of
from tests import simulated
from tests.simulated import labelled, low_rank


def false_alarms(rows, width, count, sets):
    rates = []
    for seed in range(sets):
        draw = low_rank(width, 3, seed)
        new = spectra.Monitor([], spectra.PCA(count)).fit(draw(rows)).judge(draw(max(300, rows // 4)))
        rates.append([(new.t2 > new.t2_limit[0]).mean(), (new.q > new.q_limit[0]).mean()])
    return np.mean(rates, axis=0)


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize(("rows", "width", "sets"), [(20, 10, 50), (40, 2048, 50), (5000, 50, 12), (6000, 1024, 2)])
def test_limits_hold_for_new_samples(rows, width, sets, count):
    np.testing.assert_allclose(false_alarms(rows, width, count, sets), 0.055, atol=0.025)


def test_a_count_in_a_channel_that_was_empty_fails_no_spectrum():
    failed = []
    for seed in range(4):
        rates = simulated.expected_counts(540, seed)
        data = labelled(np.random.default_rng(seed).poisson(rates * 1000 / rates.sum(axis=1).mean()))
        monitor = spectra.Monitor([spectra.Scale(method="poisson")], spectra.PCA(2)).fit(data[:40])
        failed.append((monitor.judge(data[40:]).status == "fail").mean())
    assert np.mean(failed) < 0.03


def test_variables_that_move_together_are_named_and_not_a_bystander():
    rng, family = np.random.default_rng(0), np.arange(20) % 4  # the last family's members are unrelated

    def table(count, shift):
        shared = np.c_[rng.normal(size=(count, 3)) + shift, np.zeros(count)][:, family]
        values = 20 + shared + rng.normal(size=(count, 20)) * np.where(family < 3, 0.3, 1)
        return pd.DataFrame(values, columns=[f"{'abcd'[kind]}{place}x" for place, kind in enumerate(family)])

    judged = spectra.Monitor([spectra.Scale()], spectra.PCA(3)).fit(table(40, 0)).judge(table(100, [-6, 0, 0]))
    right = [all(re.fullmatch(r"a\d+x low", part) for part in cause.split(", ")) for cause in judged.cause.values]
    assert np.mean(right) > 0.97


def test_a_changed_line_is_named_and_not_those_that_usually_move_with_it():
    rng, energy = np.random.default_rng(0), simulated.ENERGY
    lines = np.array([fluorescence(energy, {element: area}, scatter=0) for element, area in simulated.USUAL.items()])

    def measured(count, iron):
        amounts = rng.lognormal(0, 0.06, (count, 1)) * rng.lognormal(0, 0.005, (count, 6)) * [1, iron, 1, 1, 1, 1]
        return labelled(rng.poisson(amounts @ lines + fluorescence(energy, {})))

    monitor = spectra.Monitor([spectra.Scale(method="poisson")], spectra.PCA(1)).fit(measured(60, 1))
    assert np.mean(monitor.judge(measured(30, 1.6)).cause == "Fe Kα (6.41 keV) high") > 0.9


def test_textbook_t2_limits():
    assert limits.t2_training(20, 3)[0] == pytest.approx(6.82, abs=0.005)
    assert limits.t2_new(20, 3)[0] == pytest.approx(11.25, abs=0.005)


@pytest.mark.parametrize("kind", ["held_out", "textbook"])
def test_q_limit_after_a_truncated_solver(kind):
    monitor = spectra.Monitor([], spectra.PCA(3, solver="randomized", limits=kind)).fit(low_rank(53, 3, 0)(5000))
    assert monitor.result_.q_limit_new[0] == pytest.approx(67.5, abs=1)


def test_a_foreign_peak_is_flagged_and_named():
    monitor = spectra.Monitor([spectra.Scale(method="poisson")]).fit(labelled(simulated.counts(60)))
    new = simulated.counts(5, seed=1) * 1.0
    new[3] += 2500 * bell(simulated.ENERGY, 8.04, 0.07)
    judged = monitor.judge(labelled(new))
    assert (judged.worst[0], judged.status[3]) == ("s003", "fail")
    assert judged.cause[0].item().startswith("Cu Kα")
    np.testing.assert_allclose(judged.q_contribution.sum("energy"), judged.q[judged.worst_row])
    np.testing.assert_allclose(judged.t2_contribution.sum("energy"), judged.t2[judged.worst_row])


def test_a_gross_outlier_in_training_does_not_blind_the_limits():
    draw = low_rank(200, 3, 0)
    clean = draw(50)
    spoilt = np.vstack([clean, draw(1) + 3 * np.random.default_rng(1).normal(size=200)])
    before, after = (spectra.Monitor([], spectra.PCA(3)).fit(x).result_.q_limit_new[0] for x in (clean, spoilt))
    assert after < 1.1 * before


def test_robust_pca_finds_the_octane_outliers(answer):
    path, _, values = answer("robust_pca_octane")
    results = spectra.run({"pca": {"robust": True}}, path)
    assert list(results["pca/sample"][results["pca/status"] == "fail"].values) == values["known_outliers"]


def test_a_held_out_row_does_not_move_its_fold():
    x = low_rank(8, 2, 0)(20)
    spoilt = x * np.where(np.arange(20) == 4, 1000, 1)[:, None]
    trains = [
        cross_validate(lambda fold: fold.train.values, Chunk.of(data), [spectra.Scale()], [np.array([4])])[0]
        for data in (x, spoilt)
    ]
    np.testing.assert_array_equal(*trains)


def test_replicates_share_a_fold():
    keys = np.array(["a", "b", "A ", "", "c", "b", "", "d"], object)
    held_out = [set(rows) for rows in folds(objects_of(keys, 8), 3)]
    assert sorted(row for rows in held_out for row in rows) == list(range(8))
    assert all(any(pair <= rows for rows in held_out) for pair in ({0, 2}, {1, 5}))
