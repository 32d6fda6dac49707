import numpy as np
import pandas as pd
import pytest
import xraydb

import spectra
from data.simulate import bell, family, fluorescence, write_mca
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


@pytest.mark.parametrize(("tube", "voltage", "cut"), [("Rh", 15, 6), ("Rh", 30, 10), ("Ag", 40, 8), ("Mo", 30, 0)])
def test_a_filter_the_voltage_and_the_tube_add_no_element(tube, voltage, cut):
    energy = np.arange(1, 4097) * 0.01
    continuum = np.maximum(voltage - energy, 0) / (energy + 3) * np.exp(-((cut / energy) ** 3)) + 0.01
    line = line_energy(tube, "Ka1")
    scatter = (family(energy, tube) + 3 * bell(energy, line / (1 + line / 300), 0.3)) * (voltage > line)
    rates = 1e6 * continuum / continuum.sum() + 3e4 * scatter + fluorescence(energy, {"Ca": 1e4, "Fe": 5e4}, 0)
    counts = np.random.default_rng(0).poisson(rates, (5, len(energy)))
    lines = spectra.Lines().fit(labelled(counts, positions=energy))
    assert (lines.elements_, lines.tube_) == (["Ca", "Fe"], tube)


def test_the_m_lines_of_lead_are_not_sulphur():
    m_lines = 6e3 * bell(ENERGY, 2.345, 0.047) + 3e3 * bell(ENERGY, 2.443, 0.047)
    counts = np.random.default_rng(0).poisson(fluorescence(ENERGY, {"Pb": 3e5}) + m_lines, (3, len(ENERGY)))
    assert spectra.Lines().fit(labelled(counts, positions=ENERGY)).elements_ == ["Pb"]


@pytest.mark.parametrize("name", ["D1_Rh_50kv_100mA_acryl_f1", "D1_Rh_50kv_100mA_acryl_f3", "D2_Mo_50kv_100mA_acryl"])
def test_real_acrylic_holds_only_the_instruments_traces(shared, name):
    lines = spectra.Lines().fit(spectra.read(shared / f"real/xrf/bruker-spx/20170510_{name} 0.spx"))
    assert set(lines.elements_) <= {"Ca", "Mn", "Fe", "Ni"}
    assert lines.tube_ in name


def test_real_carbonates_fit_as_well_as_clays(shared):
    table = spectra.Lines().fit_transform(spectra.read(shared / "real/xrf/study-mudrock/Major"))
    assert table.fit_chi2.max() < 4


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


@pytest.mark.parametrize("zinc", [0, 12])
def test_a_grains_minor_element_is_found_though_no_pixel_shows_it(zinc):
    energy = ENERGY[:2000:2]
    rock = fluorescence(energy, {"Si": 60, "Ca": 80, "Fe": 200}, scatter=120)
    grain = fluorescence(energy, {"Fe": 200, "Cu": 400, "Zn": zinc}, scatter=120)
    counts = np.random.default_rng(0).poisson(np.where(np.arange(3000)[:, None] < 15, grain, rock))
    found = spectra.Lines().fit(labelled(counts, positions=energy)).elements_
    assert found == ["Si", "Ca", "Fe", "Cu"] + ["Zn"] * bool(zinc)
