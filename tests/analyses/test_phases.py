"""Phases, regions and images, on simulated maps and mixtures whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.optimize import nnls

import spectra
from data import simulate_map
from spectra.analyses.phases.unmixing import nonnegative
from spectra.core.places import maps_of
from tests import simulated

SIDE, CHANNELS = 100, 512
ENERGY = np.arange(CHANNELS) * 0.05
PURE = simulate_map.pure_spectra(ENERGY)
RECIPE = {"preprocess": ["crop", {"scale": {"method": "poisson"}}], "analyses": ["phases"]}


def as_spectra(counts):
    return simulated.labelled(counts, positions=ENERGY).assign_attrs(technique="edxrf")


def matches(truth, found):
    """For each true phase, the found one that follows it best, and their correlation."""
    count = truth.shape[1]
    correlations = np.corrcoef(truth.T, np.asarray(found).T)[:count, count:]
    return correlations.argmax(axis=1), correlations.max(axis=1)


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    folder = tmp_path_factory.mktemp("section")
    path = simulate_map.write_map(folder / "map.h5", SIDE, CHANNELS)
    return folder, spectra.run(RECIPE, path, output=folder / "out.h5", report=False)


@given(st.integers(0, 10**6), st.integers(1, 8), st.floats(0, 20))
def test_amounts_are_those_of_scipys_nnls(seed, count, shared_part):
    rng = np.random.default_rng(seed)
    phases, scores = rng.normal(size=(count, 9)) + shared_part, rng.normal(size=(20, 9)) + shared_part
    assert np.allclose(nonnegative(phases, scores), [nnls(phases.T, row)[0] for row in scores], atol=1e-6)


def test_a_thin_section_is_unmixed_with_its_grains(section):
    phases, truth = section[1]["phases"], simulate_map.abundances(SIDE).reshape(-1, 5)
    order, correlations = matches(truth, phases["abundance"])
    assert phases.sizes["phase"] == 5 and correlations.min() > 0.97 and phases["abundance"].min() >= 0
    assert np.abs(phases["abundance"][:, order] - truth).mean() < 0.03
    assert phases["share"][order].values == pytest.approx(np.bincount(truth.argmax(axis=1)) / SIDE**2, rel=0.25)
    assert [names.split(",")[0] for names in phases["elements"].values[order]] == ["K", "Ca", "Fe", "Cu", "Zr"]
    kept = np.isin(ENERGY, phases["energy"])
    assert matches(PURE[:, kept].T, phases["spectra"].T)[1].min() > 0.98


def test_apply_unmixes_another_map_with_the_same_phases(section):
    folder, results = section
    again = spectra.apply(folder / "out.h5", folder / "map.h5")
    assert np.allclose(again["phases/abundance"], results["phases/abundance"], atol=1e-4)
    other = spectra.apply(folder / "out.h5", simulate_map.write_map(folder / "other.h5", 40, CHANNELS, seed=1))
    order = matches(simulate_map.abundances(SIDE).reshape(-1, 5), results["phases/abundance"])[0]
    images = spectra.images(other, "phases/abundance")[order].transpose("y", "x", "phase")
    assert np.abs(images - simulate_map.abundances(40, 1)).mean() < 0.03


def test_chunks_do_not_change_the_phases(section):
    data = spectra.read(section[0] / "map.h5")
    whole, chunked = spectra.Phases().fit(data), spectra.Phases().fit(data.chunk(sample=700))
    assert np.allclose(whole.abundance_, chunked.abundance_, atol=1e-3)
    assert np.allclose(whole.spectra_, chunked.spectra_, atol=1e-3)


def test_unusual_grains_are_regions_and_chance_is_not(section):
    regions = section[1]["regions"].to_dataset().to_dataframe()
    assert [cause[:2] for cause in regions["cause"]] == ["Cu", "Zr"]
    assert regions[["y", "x"]].values == pytest.approx(SIDE * np.array([[0.22, 0.5], [0.65, 0.15]]), abs=1)
    assert "each 20 by 20 µm" in spectra.summary(section[1]) and "fail " not in spectra.summary(section[1])


@pytest.mark.parametrize("odd", [0, 1])
def test_one_pixel_is_a_region_only_if_it_is_unusual(tmp_path, odd):
    rates = np.tile(PURE[2], (40, 50, 1))
    rates[13, 27] += odd * PURE[3]
    path = simulated.write_cube(tmp_path / "a.h5", np.random.default_rng(0).poisson(5 * rates), ENERGY)
    results = spectra.run({"preprocess": RECIPE["preprocess"]}, path)
    assert (results["pca/status"] == "fail").sum() > 10
    assert results["regions"].sizes["region"] == odd
    assert ("At y=13, x=27, 1 pixel: Cu" in spectra.summary(results)) == bool(odd)


def test_images_are_exported_as_32_bit_tiff(section):
    folder = spectra.export(section[0] / "out.h5", section[0] / "export")
    with Image.open(folder / "phases_2.tif") as image:
        assert (image.mode, image.tag_v2[282]) == ("F", 500)
        assert np.array_equal(image, spectra.images(section[1], "phases/abundance").sel(phase=2))
    assert len(pd.read_csv(folder / "regions.csv")) == 2 and (folder / "PC1.tif").exists()


def test_each_of_several_maps_has_its_own_images(tmp_path):
    cubes = {name: np.random.default_rng(0).poisson(9, (*shape, 64)) for name, shape in [("a", (3, 5)), ("b", (4, 2))]}
    for name, cube in cubes.items():
        simulated.write_cube(tmp_path / f"{name}.h5", cube, ENERGY[:64])
    results = spectra.run({"preprocess": []}, tmp_path)
    assert np.allclose(spectra.images(results, "pca/q", file="b"), results["pca/q"].values[15:].reshape(4, 2))
    with pytest.raises(spectra.UsageError, match=r"a\.h5, b\.h5"):
        spectra.images(results)


def test_a_small_image_averages_blocks_and_finds_have_none():
    y, x = np.indices((4, 6), np.int32).reshape(2, -1)
    [cube] = maps_of(xr.Dataset({"y": ("sample", y), "x": ("sample", x)}))
    assert cube.fold(10.0 * y + x, most=3).values.tolist() == [[5.5, 7.5, 9.5], [25.5, 27.5, 29.5]]
    y, x = np.random.default_rng(0).uniform(size=(2, 200))
    assert not maps_of(xr.Dataset({"y": ("sample", y), "x": ("sample", x)}))


@pytest.mark.parametrize("bare", [False, True])
def test_a_batch_of_mixtures_needs_no_pure_sample(bare):
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([2, 2, 2], 120)
    counts = rng.poisson(100 * truth @ PURE[:3])
    found = spectra.Phases().fit_transform(counts if bare else as_spectra(counts))
    order, correlations = matches(truth, found)
    assert found.shape == truth.shape and correlations.min() > 0.98
    assert np.abs(found[:, order] - truth).mean() < 0.05


@pytest.mark.parametrize("spread", [0, 0.002])
def test_neither_noise_nor_drift_makes_a_phase(spread):
    rng = np.random.default_rng(0)
    rates = [np.interp(ENERGY * gain, ENERGY, PURE[row % 2 + 1]) for row, gain in enumerate(rng.normal(1, spread, 400))]
    assert len(spectra.Phases().fit(as_spectra(rng.poisson(300 * np.array(rates)))).spectra_) == 2


def test_a_table_with_gaps_is_unmixed():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([0.5] * 3, 80)
    values = truth @ (rng.lognormal(0, 1, (3, 10)) * np.logspace(0, 4, 10)) * rng.normal(1, 0.01, (80, 10))
    values[::9, 4] = np.nan
    frame = pd.DataFrame(values, columns="K Ca Ti V Cr Mn Fe Co Ni Cu".split())  # noqa: SIM905
    found = spectra.run({"analyses": ["phases"]}, frame)["phases/abundance"]
    assert found.shape == truth.shape and matches(truth, found)[1].min() > 0.99
    assert spectra.Phases(count=2).fit(frame).spectra_.shape == (2, 10)
    with pytest.raises(spectra.DataError, match="at most 10 phases"):
        spectra.Phases(count=11).fit(frame)
