"""The ways in which people and programs lay out one simulated table or trace."""

import numpy as np
import pandas as pd
import pytest

import spectra
from tests.io.writers import COUNTS, MINUTES, RAW

ELEMENTS = ["Fe", "Rb", "Sr", "Y", "Zr"]
TABLE = pd.DataFrame(
    np.random.default_rng(0).lognormal(4, 0.5, (6, 5)).round(1), pd.Index(list("ABCDEF"), name="Sample"), ELEMENTS
)
LONG = TABLE.reset_index().melt("Sample", var_name="Element", value_name="Concentration (ppm)")
ENERGY = np.arange(256) / 25


@pytest.fixture(params=[{}, {"sep": ";", "decimal": ","}])
def read(tmp_path, request):
    def read(frame, **saving):
        frame.to_csv(tmp_path / "a.csv", encoding="utf-8", **request.param, **saving)
        return spectra.read(tmp_path / "a.csv")

    return read


def check(data):
    assert (data.sample.values.tolist(), data["variable"].values.tolist()) == (list(TABLE.index), ELEMENTS)
    np.testing.assert_array_equal(data, TABLE)


@pytest.mark.parametrize(
    "title", ["{} +/-", "{}±", "{} 2SD", "{} (2σ)", "{}_stdev", "{} Std. Dev.", "err_{}", "{} Error (ppm)", "{} unc."]
)
def test_errors_are_kept_apart(read, title):
    data = read(TABLE.join((TABLE / 4).rename(columns=title.format)))
    check(data)
    np.testing.assert_array_equal(data.error, TABLE / 4)


@pytest.mark.parametrize("title", ["{} LOD", "{} %RSD", "{} Error (%)", "{} rel. error"])
def test_limits_and_relative_errors_are_labels(read, title):
    data = read(TABLE.join((TABLE / 4).rename(columns=title.format)))
    check(data)
    assert "error" not in data.coords and title.format("Fe") in data.coords


def test_errors_within_the_cells(read):
    data = read(TABLE.map("{} ± 0.5".format))
    check(data)
    assert (data.error == 0.5).all()


def test_selenium_and_a_column_of_standards_are_no_errors(read):
    data = read(TABLE.assign(Se=1.5, Std="no"))
    assert "Se" in data["variable"] and "Std" in data.coords


@pytest.mark.parametrize("corner", ["Element", "Sample", ""])
def test_samples_in_columns(read, corner):
    turned = TABLE.T.assign(LOD=0.5)
    turned.insert(0, "Unit", "ppm")
    data = read(turned, index_label=corner)
    check(data)
    assert set(data.unit.values) == {"ppm"} and "columns as samples" in data.notes


def test_compounds_in_rows(read):
    data = read(
        pd.DataFrame({"Compound": ["ethanol", "acid"], "RT": [1.5, 2.5], "a": [3.5, 4], "b": [5, 6]}), index=False
    )
    assert data.to_pandas().to_dict("index") == {"a": {"ethanol": 3.5, "acid": 4}, "b": {"ethanol": 5, "acid": 6}}


def test_one_value_to_a_row(read):
    data = read(LONG.assign(Site=LONG.Sample.str.lower(), Error=0.25, Line=LONG.Element + " K"), index=False)
    check(data)
    assert (data.Site.values.tolist(), set(data.unit.values)) == (list("abcdef"), {"ppm"})
    assert (data.error == 0.25).all() and "Left out Line" in data.notes


def test_a_repeated_value_is_a_replicate(read):
    data = read(pd.concat([LONG, LONG[LONG.Sample == "B"]]), index=False)
    np.testing.assert_array_equal(data.sel(sample="B (2)"), TABLE.loc["B"])


@pytest.mark.parametrize("header", [True, False])
def test_an_energy_beside_the_channel_is_the_axis(read, header):
    data = read(pd.DataFrame({"Energy (keV)": ENERGY, "Counts": COUNTS}), index_label="Channel", header=header)
    np.testing.assert_array_equal(data, [COUNTS])
    np.testing.assert_array_equal(data.energy, ENERGY)


def test_a_fit_beside_a_spectrum_is_no_sample(read):
    data = read(
        pd.DataFrame({"Energy": ENERGY, "Counts": COUNTS, "Background": 30.5, "Fit": COUNTS + 0.5}), index=False
    )
    np.testing.assert_array_equal(data, [COUNTS])
    assert "Background, Fit" in data.notes


def test_masshunters_numbered_points(read):
    data = read(pd.DataFrame({"X(Minutes)": MINUTES, "Y(Counts)": RAW}), index_label="#Point")
    np.testing.assert_array_equal(data, [RAW])
    np.testing.assert_allclose(data.time, MINUTES)


def test_runs_side_by_side_or_one_below_another(read):
    runs = {name: pd.DataFrame({"Time": MINUTES, name: factor * RAW}) for name, factor in [("B", 1), ("C", 2)]}
    stacked = pd.concat(run.rename(columns={name: "Signal"}).assign(Sample=name) for name, run in runs.items())
    for frame in (pd.concat(runs.values(), axis=1), stacked):
        data = read(frame, index=False)
        np.testing.assert_array_equal(data, [RAW, 2 * RAW])
        assert data.sample.values.tolist() == ["B", "C"]


def test_a_long_sorted_table_stays_a_table(read):
    values = np.random.default_rng(0).normal(50, 5, (150, 3)).round(2)
    frame = pd.DataFrame({"a": values[:, 0], "b": np.sort(values[:, 1]), "c": values[:, 2]})
    assert read(frame, index_label="id").dims == ("sample", "variable")
