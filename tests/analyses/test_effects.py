import json

import numpy as np
import pandas as pd
import pytest

import spectra
from spectra.analyses.effects.permanova import Design


def effects(data, factors=("sex", "diet"), input=None, **params):
    analysis = {"effects": {"factors": list(factors), "permutations": 199, **params}}
    return spectra.run({"input": input, "preprocess": [], "analyses": [analysis]}, data)["effects"]


def experiment(count=48):
    sex, diet = np.tile(["f", "m"], count // 2), np.repeat(["a", "b", "c"], count // 3)
    values = np.random.default_rng(0).normal(size=(count, 5)) + 2 * np.outer(sex == "m", [1, 0, 0, -1, 0])
    return pd.DataFrame(values, columns=["ester", "acid", "alkane", "ketone", "amine"]).assign(sex=sex, diet=diet)


@pytest.mark.parametrize("place", [2, 5, 8, 11])
def test_f_and_shares_match_vegan(shared, place):
    study = json.loads((shared / "real/gc/studies.json").read_text(encoding="utf-8"))["permanova"]
    test, table = study["tests"][place], pd.read_csv(shared / "real/gc" / study["path"], index_col=0)
    x = table.drop(columns=study["factors"])
    closed, logs = x.div(x.sum(axis=1), axis=0), np.log(x)
    scaled = closed**0.5 / (closed**0.5).max()
    forms = [
        closed,
        (x - x.mean()) / x.std(),
        logs.sub(logs.mean(axis=1), axis=0),
        scaled.div(scaled.sum(axis=1), axis=0),
    ]
    result = effects(forms[place // 3].join(table[study["factors"]]), study["factors"], metric=test["distance"].lower())
    expected = [[test["terms"][term][key] for term in result.term.values] for key in ("F", "r2", "df")]
    np.testing.assert_allclose([result.f, result.share, result.df], expected, rtol=1e-6)


def test_the_variables_behind_an_effect_are_named():
    result = effects(experiment())
    assert list(result.term.values) == ["sex", "diet", "sex:diet"]
    assert result.p_value[0] == 0.005
    assert set(result.drivers.values[0].split(", ")) == {"ester (most in m)", "ketone (most in f)"}


def test_no_effect_is_found_one_time_in_twenty_beside_a_strong_confounded_one():
    rng = np.random.default_rng(0)
    levels = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [12, 4, 4, 12], axis=0)
    design = Design.of(levels, 2)
    draws = (rng.normal(size=(32, 5)) + 3 * levels[:, 1:] for _ in range(400))
    rates = np.mean([design.p_values(y, np.ones(5), 99) <= 0.05 for y in draws], axis=0)
    np.testing.assert_allclose(rates, [0.05, 1, 0.05], atol=0.03)


@pytest.mark.parametrize("spread", [0.4, 2.5])
def test_a_small_group_of_another_spread_neither_makes_an_effect_nor_hides_one(spread):
    rng, levels = np.random.default_rng(0), np.repeat([[0], [1]], [30, 6], axis=0)
    design, draws = Design.of(levels, 1), rng.normal(size=(200, 36, 10)) * np.where(levels, spread, 1)
    assert np.mean([design.p_values(y, np.ones(10), 99) <= 0.05 for y in draws]) == pytest.approx(0.05, abs=0.04)


def test_p_is_that_of_the_exact_test_which_shuffles_treatments_within_each_sex(shared):
    study = json.loads((shared / "real/gc/studies.json").read_text(encoding="utf-8"))["permanova"]
    table = pd.read_csv(shared / "real/gc" / study["path"], index_col=0).sort_values("Sex")
    logs = np.log(table.drop(columns=study["factors"]))
    y = logs.sub(logs.mean(axis=1), axis=0)
    result = effects(y.join(table[study["factors"]]), study["factors"], permutations=9999)

    orders = np.random.default_rng(0).permuted(np.tile(np.arange(36).reshape(2, 18), (5000, 1, 1)), axis=2)
    by_cell = table.reset_index().sort_values(["Sex", "Treatment"]).index
    cells = y.to_numpy()[orders].reshape(-1, 2, 3, 6, y.shape[1])
    cells[0] = y.to_numpy()[by_cell].reshape(cells[0].shape)
    f = cells.mean(axis=(1, 3)).var(axis=1).sum(axis=1) / cells.var(axis=3).sum(axis=(1, 2, 3))
    assert result.p_value[1] == pytest.approx(np.mean(f >= f[0]), abs=0.001)  # vegan's free shuffles give 0.0165


def test_replicates_count_once():
    once = experiment(12)
    thrice = once.assign(animal=range(12)).loc[np.repeat(range(12), 3)].reset_index(drop=True)
    np.testing.assert_allclose(effects(thrice, input={"replicates": "animal"}).f, effects(once).f)


def test_what_a_design_cannot_show_is_said():
    assert "interactions of 2 factors cannot be tested" in effects(experiment(6)).note
    assert "cage: cannot be told from the other" in effects(experiment().eval("cage = sex"), ["sex", "cage"]).note
    with pytest.raises(spectra.DataError, match="'sex' is always 'f'"):
        effects(experiment().assign(sex="f"))
    assert "cannot give a p much below 0.1" in effects(experiment(6), ["sex"]).note


def test_plus_and_minus_are_levels():
    signs = experiment().replace({"sex": {"f": "-", "m": "+"}})
    np.testing.assert_allclose(effects(signs).f, effects(experiment()).f)


def test_a_measured_quantity_is_tested_as_a_straight_line():
    data = experiment().assign(mass=np.random.default_rng(1).normal(20, 3, 48).round(2))
    data["acid"] -= data["mass"] / 2
    result = effects(data, ["mass", "sex"], {"variables": list(data)[:5]}, interactions=False)

    def left_over(*columns):
        return np.linalg.lstsq(np.column_stack([np.ones(48), *columns]), data.iloc[:, :5])[1].sum()

    whole = left_over(data["sex"] == "m", data["mass"])
    assert result.f[0] == pytest.approx((left_over(data["sex"] == "m") - whole) / (whole / 45))
    assert result.drivers[0] == "acid (falls)"
    assert list(effects(data, ["mass", "diet"]).df) == [1, 2, 2]
