import numpy as np
import pandas as pd
import pytest

import spectra
from spectra.analyses.consistency.comparison import Spread, compared
from spectra.analyses.groups import holm
from spectra.analyses.ordering import sortable
from tests import simulated


def test_a_shifted_plant_differs_from_the_standard(tmp_path):
    x, plants = simulated.low_rank(8, 2, 0)(90), np.repeat(["A", "B", "C"], 30)
    x[plants == "C", 5] += 12
    path = simulated.write_table(tmp_path / "t.csv", x, plant=plants)
    result = spectra.run({"analyses": [{"consistency": {"group": "plant", "standard": "a"}}]}, path)["consistency"]
    assert result.p_value[1] > 0.05 > 1e-6 > result.p_value[2]
    assert (result.status[plants == "C"] == "fail").all()
    assert (result.status[plants == "B"] == "fail").sum() <= 2


def test_dates_are_ordered_or_refused():
    def order(*dates):
        return np.argsort(sortable(np.array(dates, object), "date")).tolist()

    assert order("13/01/2024", "02/01/2024", "01/02/2024") == [1, 0, 2]
    assert order("1.2.2024", "2024-01-15", "3 Jan 2024") == [2, 1, 0]
    with pytest.raises(spectra.DataError, match="day or month first"):
        order("02/01/2024", "01/02/2024")


def test_history_extends_the_charts(tmp_path):
    draw = simulated.low_rank(6, 2, 0)
    recipe = {"analyses": [{"consistency": {}}]}
    spectra.run(recipe, simulated.write_table(tmp_path / "good.csv", draw(30)), output=tmp_path / "m.h5", report=False)
    spectra.apply(
        tmp_path / "m.h5", simulated.write_table(tmp_path / "1.csv", draw(3)), output=tmp_path / "1.h5", report=False
    )
    today = spectra.apply(
        tmp_path / "m.h5", simulated.write_table(tmp_path / "2.csv", draw(2)), history=tmp_path / "1.h5"
    )
    assert list(today["history/origin"].values) == ["model"] * 30 + ["earlier"] * 3 + ["new"] * 2


def test_natural_gas_names_the_raised_compound(shared, tmp_path):
    compounds = ["area_CH4", "area_C2H6", "area_C3H8", "area_i-C4H10", "area_n-C4H10"]
    table = pd.read_csv(shared / "real/gc/study-natural-gas-qc/plot_fid.csv.gz").query("sample == 'KGM-11D-4'")
    table[:-200].to_csv(tmp_path / "earlier.csv", index=False)
    later = table[-200:].dropna()[:1]
    raised = pd.concat(later.assign(**{compound: 1.05 * later[compound]}) for compound in compounds)
    raised.to_csv(tmp_path / "later.csv", index=False)
    recipe = {
        "input": {"variables": ["area_*"]},
        "preprocess": ["normalize", "scale"],
        "analyses": [{"consistency": {"order": "date"}}],
    }
    model = spectra.run(recipe, tmp_path / "earlier.csv", output=tmp_path / "m.h5", report=False)
    assert (model["consistency/status"] == "ok").mean() > 0.85
    result = spectra.apply(tmp_path / "m.h5", tmp_path / "later.csv")["consistency"]
    assert list(result.status.values) == ["fail"] * 5
    causes = result.cause.values[np.argsort(result.worst_row.values)]
    assert [cause.split(" high")[0] for cause in causes] == compounds


@pytest.mark.parametrize(
    ("sizes", "spread"), [([40, 8], 1), ([40, 8], 3), ([20, 20], 4), ([30, 1], 1), ([6] * 12, 1)], ids=str
)
def test_groups_with_one_mean_rarely_differ(sizes, spread):
    rng, codes = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    draws = (rng.normal(size=(len(codes), 6)) * np.where(codes == 1, spread, 1)[:, None] for _ in range(150))
    assert np.mean([compared(x, codes, len(sizes), 0)[1].min() < 0.05 for x in draws]) < 0.09


def test_replicates_are_no_further_evidence_of_a_difference():
    rng = np.random.default_rng(0)
    x, plants = rng.normal(size=(20, 4)) + np.repeat([0, 1], 10)[:, None], np.repeat(["A", "B"], 10)
    rows = np.repeat(range(20), 3)
    once = spectra.Consistency().fit(x, plants).p_value_
    np.testing.assert_allclose(spectra.Consistency().fit(x[rows], plants[rows], groups=rows).p_value_, once)
    np.testing.assert_allclose(spectra.Consistency().fit(x[rows], plants[rows]).p_value_, once)


def test_holm_matches_r():
    np.testing.assert_allclose(holm(np.array([0.01, np.nan, 0.04, 0.03, 0.005])), [0.03, np.nan, 0.06, 0.06, 0.02])


def test_a_run_outside_the_limit_of_one_compound_fails(tmp_path):
    runs = pd.DataFrame(np.random.default_rng(0).normal(10, 1, (240, 3)), columns=["diacetyl", "propanol", "acetate"])
    recipe = {"analyses": [{"consistency": {"limits": {"Diacetyl": 10.5, "acetate": {"low": 9}}}}]}
    spectra.run(recipe, runs[:30], output=tmp_path / "m.h5", report=False)
    today = spectra.apply(tmp_path / "m.h5", runs[30:])
    result, outside = today["consistency"], ((runs["diacetyl"] > 10.5) | (runs["acetate"] < 9))[30:].values
    np.testing.assert_array_equal(result.status == "fail", outside | (today["pca/status"] == "fail"))
    assert "is above its limit of 10.5" in spectra.summary(today)
    assert result.control_high.values == pytest.approx(13.3, abs=1.2)
    with pytest.raises(spectra.UsageError, match="Did you mean 'propanol'"):
        spectra.run({"analyses": [{"consistency": {"limits": {"propanal": 1}}}]}, runs)


def test_a_small_group_that_scatters_in_one_variable_has_its_spread_in_one_direction():
    residuals = np.outer([-1, 0, 1], [5, 0, 0, 0])
    assert Spread.of(residuals.T @ residuals, 3).directions == pytest.approx(1)
