import numpy as np
import pandas as pd
import pytest
import xraydb

import spectra
from data.simulate import bell, fluorescence, write_mca
from spectra.core.xray import line_energy, name_line
from tests.simulated import labelled

ENERGY = np.arange(2048) * 0.015
OVERLAPPING = {"Ca": 2e4, "Mn": 3e3, "Fe": 2e5, "As": 4e3, "Rb": 3e4, "Sr": 4e4, "Y": 3e3, "Zr": 8e3, "Pb": 2e4}


def measured(count, extra=0):
    rng = np.random.default_rng(0)
    areas = np.array(list(OVERLAPPING.values())) * rng.lognormal(0, 0.25, (count, len(OVERLAPPING)))
    expected = [fluorescence(ENERGY, dict(zip(OVERLAPPING, row, strict=True)), 3e5) + extra for row in areas]
    return labelled(rng.poisson(expected), positions=ENERGY, live_time=np.full(count, 20.0)), areas


@pytest.mark.parametrize("before", [[], [spectra.Normalize(method="live_time")]])
def test_areas_lie_within_their_counting_errors(before):
    data, areas = measured(80)
    for stage in before:
        data, areas = stage.fit_transform(data), areas / 20
    table = spectra.Lines(elements=list(OVERLAPPING)).fit_transform(data)
    misses = (table.values - areas) / table.error.values
    assert np.abs(misses.mean(axis=0)).max() < 0.7
    np.testing.assert_allclose(misses.std(axis=0), 1, atol=0.25)


def test_finds_the_elements_and_no_artefacts():
    escape_and_sum = 900 * bell(ENERGY, 4.66, 0.057) + 1500 * bell(ENERGY, 12.8, 0.081)
    assert spectra.Lines().fit(measured(20, escape_and_sum)[0]).elements_ == list(OVERLAPPING)


def test_calibration_gives_contents(tmp_path):
    data, areas = measured(12)
    for name, counts in zip(data.sample.values, data.values, strict=True):
        write_mca(tmp_path / "spectra" / f"{name}.mca", counts, 0.015, 20)
    contents = areas[:, 4] / 200
    pd.DataFrame({"sample": data.sample[:8], "Rb (ppm)": contents[:8]}).to_csv(tmp_path / "sheet.csv", index=False)
    results = spectra.run({"preprocess": ["lines", "calibrate"]}, tmp_path / "spectra", samples=tmp_path / "sheet.csv")
    np.testing.assert_allclose(results["table/values"].sel(variable="Rb"), contents, rtol=0.03)
    assert 0.2 < results["preprocess/2_calibrate/rmsecv"].item() < 3


def test_line_energies_and_names():
    assert line_energy("Zr", "Ka1") == xraydb.xray_line("Zr", "Ka1").energy / 1000
    assert [name_line(energy) for energy in (15.76, 7.06, 12.61, 39)] == ["Zr Kα", "Fe Kβ", "Pb Lβ", ""]


def test_a_steels_sum_peaks_are_not_taken_for_elements(shared):
    found = set(spectra.Lines().fit(spectra.read(shared / "real/xrf/emsa/stainless steel.txt")).elements_)
    assert {"Cr", "Fe", "Ni", "Mo"} <= found
    assert not {"Se", "Br"} & found


def test_an_element_of_one_spectrum_in_many_is_found():
    rng, energy = np.random.default_rng(0), ENERGY[::4]
    counts = rng.poisson(fluorescence(energy, {"Ca": 100, "Fe": 300}, 200), (30_000, len(energy)))
    counts[20_001] += rng.poisson(fluorescence(energy, {"Cu": 150}, 0))
    assert spectra.Lines().fit(labelled(counts, positions=energy)).elements_ == ["Ca", "Fe", "Cu"]


def test_the_detection_limit_and_the_measure_of_fit():
    data, _ = measured(200)
    lines = spectra.Lines(elements=["Cu"]).fit(data)
    data.values[0] += (2e4 * bell(ENERGY, 9.9, 0.07)).astype(int)
    table = lines.transform(data)
    assert table.detection_limit.item() == pytest.approx(3 * table.values[1:].std(), rel=0.2)
    assert table.fit_chi2.values[1:].mean() == pytest.approx(1, abs=0.1)
    assert table.fit_chi2[0] > 5


def test_real_spectra_have_their_niobium_and_no_cobalt(shared):
    assert "Nb" in spectra.Lines().fit(spectra.read(shared / "real/xrf/study-standards/spectra.csv.xz")).elements_
    assert "Co" not in spectra.Lines().fit(spectra.read(shared / "real/xrf/study-reference-soils")).elements_


@pytest.mark.parametrize("stage", [spectra.Bin(factor=32), spectra.Crop(low=6.3, high=6.5)])
def test_too_few_channels_are_refused(stage):
    with pytest.raises(spectra.DataError, match="too few to tell lines apart"):
        spectra.Lines().fit(stage.fit_transform(measured(3)[0]))
