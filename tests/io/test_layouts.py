"""The ways in which people and programs lay out one simulated table or trace."""

import h5py
import numpy as np
import pandas as pd
import pytest

import spectra
from tests.io.writers import COUNTS, MINUTES, RAW, lines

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
    data = read(TABLE.T.assign(LOD=0.5, Remark="checked", Unit="ppm"), index_label=corner)
    check(data)
    assert set(data.unit.values) == {"ppm"} and "columns as samples" in data.notes


def test_a_sample_may_be_named_like_a_property_of_the_variables(read):
    names = ["Castillo", "Cask 3", "RI-1", "Line 2", "DL 7", "Formula A"]
    properties = dict.fromkeys(["RT (min)", "RI calc.", "CAS No.", "Retention index", "LOD ppm", "DL"], 0.5)
    data = read(TABLE.set_axis(names).T.assign(**properties), index_label="Element")
    assert data.sample.values.tolist() == names
    assert "Left out RT (min), RI calc." in data.notes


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
    again = LONG[LONG.Sample == "B"].assign(Sample="b", Element=lambda rows: rows.Element.str.upper())
    data = read(pd.concat([LONG, again]), index=False)
    np.testing.assert_array_equal(data.sel(sample="B (2)"), TABLE.loc["B"])


@pytest.mark.parametrize(
    ("above", "header", "below", "units"),
    [
        (["Project:,Obsidian,Date:,today"], "Sample,Fe,Rb,Sr", [], ["", "", ""]),
        ([",%,ppm,ppm"], "Sample,Fe,Rb,Sr", [], ["%", "ppm", "ppm"]),
        ([",Major,Trace,"], "Sample,Fe,Rb,Sr", [",wt%,ppm,ppm"], ["%", "ppm", "ppm"]),
        (
            [],
            "Analyte,Fe,Rb,Sr",
            ["Unit,%,ppm,ppm", "Detection limit,0.01,1,1", "Method,XRF,XRF,XRF"],
            ["%", "ppm", "ppm"],
        ),
    ],
)
def test_headers_of_several_lines(tmp_path, above, header, below, units):
    rows = [
        "a,1.5,2,3",
        "b,2.5,4,5",
        "Average,2,3,4",
        "Max,3.5,6,7",
        "c,4.5,8,9",
        "Mean,3,5,6",
        "SD,1,2,2",
        "Max,4.5,8,9",
    ]
    (tmp_path / "a.csv").write_bytes(lines(above, header, below, rows))
    data = spectra.read(tmp_path / "a.csv")
    assert data.sel(variable="Rb").to_pandas().to_dict() == {"a": 2, "b": 4, "Max": 6, "c": 8}
    assert data.unit.values.tolist() == units and "Average, Mean, SD, Max" in data.notes


def test_an_element_above_its_value_and_error(tmp_path):
    (tmp_path / "a.csv").write_bytes(
        lines("Sample,Fe,,Rb,,Sr,", ",Conc,Error,Conc,Error,Conc,Error", "a,1,0.1,2,0.2,5,1", "b,3,0.3,4,0.4,6,1")
    )
    data = spectra.read(tmp_path / "a.csv").sel(variable="Rb")
    assert (data.values.tolist(), data.error.values.tolist()) == ([2, 4], [0.2, 0.4])


def test_a_failed_first_sample_is_not_taken_for_units(tmp_path):
    (tmp_path / "a.csv").write_bytes(lines("Sample,Fe,Rb", "a,failed,failed", "b,1,2", "c,3,4"))
    with pytest.raises(spectra.DataError, match="failed"):
        spectra.read(tmp_path / "a.csv")


def test_a_note_beside_a_table_is_passed_over_but_a_faulty_table_is_not(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv")
    (tmp_path / "run.log").write_bytes(lines("step seconds", "load 3", "purge 5", "fill 9", "scan failed", "eject 2"))
    assert "run.log" in spectra.read(tmp_path).notes
    (tmp_path / "run.log").rename(tmp_path / "b.csv")
    with pytest.raises(spectra.DataError, match="failed"):
        spectra.read(tmp_path)


def test_seconds_stated_below_the_title(tmp_path):
    rows = (f"{60 * time:.1f},{value},{value},{value}" for time, value in zip(MINUTES, RAW, strict=True))
    (tmp_path / "a.csv").write_bytes(lines("Time,a,b,c", "s,pA,pA,pA", rows))
    np.testing.assert_allclose(spectra.read(tmp_path / "a.csv").time, MINUTES)


def test_numbers_that_are_no_measurements(read):
    extra = dict.fromkeys(["X_coord", "GPS Latitude", "Sample Depth (cm)", "top_cm", "Sum of conc.", "Serial No"], 1.5)
    data = read(TABLE.assign(**extra).set_axis([310, 12, 77, 78, 5, 900]), index_label="Sherd")
    assert (data.sample.values[0], data["variable"].values.tolist()) == ("310", ELEMENTS)


@pytest.mark.parametrize("shape", [(6,), (2, 3)])
@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}])
def test_an_array_with_its_channels_first(tmp_path, shape, storage):
    counts = COUNTS + np.arange(6)[:, None]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("counts", data=counts.T.reshape(256, *shape), **storage)
        file["energy"], file["sample"], file["positions"] = ENERGY, list("abcdef"), np.ones((6, 2))
    data = spectra.read(tmp_path / "a.h5", signal="counts" if len(shape) > 1 else None, exclude=["a"])
    np.testing.assert_array_equal(data, counts[1:])
    assert (data.dims[1], data.sample.values.tolist()) == ("energy", list("bcdef"))


def test_an_energy_for_each_spectrum_is_no_axis(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["counts"], file["energy"] = np.tile(COUNTS, (40, 1)), np.linspace(7, 7.2, 40)
    assert spectra.read(tmp_path / "a.h5").shape == (40, 256)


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
