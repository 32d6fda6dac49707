import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import spectra
from tests.conftest import ROOT

RATES = ["crop", {"normalize": {"method": "live_time"}}, "lines"]


def areas(values, names=("ethanol",), **labels):
    coords = {name: ("sample", np.asarray(column)) for name, column in labels.items()}
    samples = [f"s{row}" for row in range(len(values))]
    values = np.reshape(values, (len(values), -1))
    return xr.DataArray(values, {"sample": samples, "variable": list(names), **coords}, ("sample", "variable"))


@given(st.floats(1e-6, 1e6), st.floats(-0.1, 0.1), st.integers(3, 12), st.floats(1e-4, 1e4))
def test_an_exact_line_is_recovered_in_any_units(slope, intercept, count, size):
    contents = size * np.geomspace(1, 50, count)
    fitted = spectra.Calibrate().fit(areas((contents - intercept * size) / slope, **{"ethanol (uM)": contents}))
    np.testing.assert_allclose(fitted.slope_, slope, rtol=1e-5)
    assert fitted.rmsecv_ < 1e-4 * size
    assert fitted.unit_[0] == "uM"


@pytest.mark.parametrize("count", [5, 20])
def test_the_intervals_hold_new_contents(count):
    rng, inside = np.random.default_rng(0), []
    for _ in range(25):
        truth = np.r_[np.geomspace(5, 500, count), np.exp(rng.uniform(np.log(5), np.log(500), 40))]
        known = np.where(np.arange(len(truth)) < count, truth, np.nan)
        signal = 3 * truth * rng.normal(1, 0.03, len(truth)) + rng.normal(0, 1, len(truth))
        table = spectra.Calibrate().fit_transform(areas(signal, ethanol=known))[count:, 0]
        inside += list(abs(table - truth[count:]) < 1.96 * table.error)
    assert 0.9 < np.mean(inside) < 0.995


def test_the_lowest_of_three_decades_is_as_good_as_its_noise():
    rng, contents, misses = np.random.default_rng(0), np.geomspace(1, 1000, 7), []
    for _ in range(20):
        fitted = spectra.Calibrate().fit(areas(contents * rng.normal(1, 0.03, 7), ethanol=contents))
        misses.append(abs(fitted.intercept_ + fitted.slope_ - 1))
    assert np.mean(misses) < 0.05


def test_flags_and_a_mistyped_standard():
    truth = np.r_[np.geomspace(10, 200, 10), 0, 50, 900]
    known = np.r_[truth[:10], [np.nan] * 3] * np.where(np.arange(13) == 4, 10, 1)
    signal = 2 * truth * np.random.default_rng(0).normal(1, 0.01, 13)
    fitted = spectra.Calibrate().fit(areas(signal, ethanol=known))
    assert "s4 (ethanol" in fitted.note_
    assert fitted.note_.count("by the others") == 1
    table = spectra.Calibrate().fit_transform(
        areas(signal + np.arange(13) % 2, ethanol=np.where(known == known[4], np.nan, known))
    )
    assert table.outside_range.values[10:, 0].tolist() == [True, False, True]
    assert table.below_detection.values[10:, 0].tolist() == [True, False, False]


def test_an_oxide_is_measured_by_its_element_and_text_is_refused():
    table = spectra.Calibrate().fit_transform(areas([1.0, 2, 3, 4], ["Fe"], **{"Fe2O3 %": [2, 4, 6, np.nan]}))
    assert table["variable"].item() == "Fe2O3"
    assert table[3].item() == pytest.approx(8)
    with pytest.raises(spectra.DataError, match="about 4"):
        spectra.Calibrate().fit(areas([1.0, 2, 3], ["Fe"], Fe=["2", "about 4", "6"]))


def test_the_matrix_correction_beats_a_line_on_the_simulated_standards():
    errors = {}
    for method in ("line", "matrix"):
        recipe = {"preprocess": [*RATES, {"calibrate": {"method": method}}], "pca": {"components": 2}}
        results = spectra.run(recipe, ROOT / "data/standards", samples=ROOT / "data/standards.csv")
        errors[method] = results["preprocess/4_calibrate/rmsecv"].sel(variable=["Rb", "Sr", "Zr"])
    assert (errors["matrix"] < 0.35 * errors["line"]).all()


@pytest.mark.parametrize(
    ("study", "sheet", "most"),
    [
        ("study-standards", "study-standards/contents.csv", (0.5, 0.36)),
        ("study-mudrock/Major", "study-mudrock/contents-major.csv", (0.7, 0.55)),
        ("study-mudrock/Trace", "study-mudrock/contents-trace.csv", (0.75, 0.56)),
    ],
)
def test_real_standards_against_the_published_straight_line(shared, study, sheet, most):
    folder = shared / "real/xrf"
    known = json.loads((folder / "studies.json").read_text(encoding="utf-8"))[study]
    line = pd.DataFrame(known["straight_line"]).T
    stages = [
        *(RATES if "mudrock" in study else RATES[::2]),
        {"calibrate": {"standards": {one: f"{one} (%)" for one in line.index}}},
    ]
    results = spectra.run(
        {"preprocess": stages, "pca": {"components": 2}}, folder / known["spectra"], samples=folder / sheet
    )
    fit = results[f"preprocess/{len(stages)}_calibrate"].sel(variable=list(line.index))
    misses = abs(fit["cross_validated"] - fit["content"])
    relative = (misses / fit["content"].where(fit["content"] > 0)).median("standard")
    ratios = np.exp(
        np.log([fit["rmsecv"].values / line["rmse_percent"], relative.values / line["median_relative_error"]]).mean(
            axis=1
        )
    )
    assert (ratios < most).all()
    assert (fit["rmsecv"].values < 1.2 * line["rmse_percent"]).all()


def two_instruments(folder, standards, factors, lacking=()):
    rng, names = np.random.default_rng(0), ["Rb", "Sr", "Y", "Zr", "Nb"]
    truth = np.r_[np.tile([150.0, 90, 30, 200, 20], (30, 1)), standards]
    samples = [f"find{row}" for row in range(30)] + [f"STD-{row}" for row in range(len(standards))]
    for name, gain in [("lab", 1), ("field", factors)]:
        table = pd.DataFrame(truth * gain * rng.normal(1, 0.01, truth.shape), samples, names)
        table.drop(columns=list(lacking) if name == "field" else []).to_csv(
            folder / f"{name}.csv", index_label="sample"
        )
    return folder / "lab.csv", folder / "field.csv"


@pytest.mark.parametrize(
    "standards", [np.full((3, 5), 100.0), np.outer([30, 100, 300], np.ones(5))], ids=["one", "three"]
)
def test_transfer_undoes_an_instruments_factors(tmp_path, standards):
    lab, field = two_instruments(tmp_path, standards, np.array([1.25, 0.8, 1, 1, 1]))
    spectra.run(
        {"preprocess": [{"transfer": {"standards": "STD*"}}, "scale"]}, lab, output=tmp_path / "m.h5", report=False
    )
    results = spectra.apply(tmp_path / "m.h5", field)
    np.testing.assert_allclose(results["table/values"][:30].mean("sample"), [150, 90, 30, 200, 20], rtol=0.04)
    assert any(f"Rb -{share}." in spectra.summary(results) for share in (19, 20, 21))
    assert "offset" not in spectra.summary(results)
    with pytest.raises(spectra.DataError, match="check standards"):
        spectra.apply(tmp_path / "m.h5", pd.read_csv(field, index_col=0)[:30])


def test_without_transfer_an_offset_is_suggested_and_missing_elements_are_named(tmp_path):
    lab, field = two_instruments(tmp_path, np.empty((0, 5)), np.array([1.2, 1, 1, 0.85, 1]), lacking=["Nb"])
    spectra.run(lab, output=tmp_path / "m.h5", report=False)
    summary = spectra.summary(spectra.apply(tmp_path / "m.h5", field))
    [hint] = [line for line in summary.splitlines() if "instrument offset" in line]
    assert "Rb high" in hint
    assert "Zr low" in hint
    assert "field.csv lacks Nb" in summary
    assert "offset" not in spectra.summary(spectra.apply(tmp_path / "m.h5", lab))


def test_five_standards_carry_real_areas_to_another_tube_voltage(shared):
    def table(folder):
        data = spectra.read(shared / "real/xrf/study-mudrock" / folder)
        data = data.assign_coords(sample=[name[4:].partition("-IVSD")[0] for name in data.sample.values])
        for stage in (spectra.Normalize(method="live_time"), spectra.Lines(elements=["K", "Ca", "Ti", "Mn", "Fe"])):
            data = stage.fit_transform(data)
        return data.sortby("sample")

    major, trace, rng, differences = table("Major"), table("Trace"), np.random.default_rng(0), []
    for _ in range(15):
        standards = rng.choice(trace.sample, 5, replace=False).tolist()
        carried = spectra.Transfer(standards=standards).fit(trace).transform(major)
        differences.append(np.median(abs(carried.values / trace.values - 1)[~trace.sample.isin(standards).values]))
    assert np.median(differences) < 0.08


def test_a_model_with_transfer_takes_another_instruments_beam(shared, tmp_path):
    folder, transfer = shared / "real/xrf/study-mudrock", {"transfer": {"standards": ["*BL-1-122-*", "*W17-*"]}}
    spectra.run({"preprocess": [*RATES, transfer]}, folder / "Major", output=tmp_path / "m.h5", report=False)
    assert "Corrected by 2 check standards" in spectra.summary(spectra.apply(tmp_path / "m.h5", folder / "Trace"))
    with pytest.raises(spectra.UsageError, match="50 kV"):
        spectra.apply(tmp_path / "m.h5", folder / "Trace", signal="50 kV")
