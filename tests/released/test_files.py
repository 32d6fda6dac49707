"""Files that a release wrote still open whole, give a report and an export, and serve as models."""

import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import spectra
from tests.released.write import CASES, write_inputs

pytestmark = pytest.mark.xdist_group("released")


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name[:-7])
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    write_inputs(folder / "data")
    return folder


def stored(path):
    """Every array in a file, as plain h5py sees it."""
    arrays = {}

    def note(name, member):
        if isinstance(member, h5py.Dataset) and b"not a netCDF variable" not in member.attrs.get("NAME", b""):
            arrays[name] = member.asstr()[()] if member.dtype == object else member[()]

    with h5py.File(path) as file:
        file.visititems(note)
    return arrays


@pytest.mark.parametrize("name", [*CASES, "edxrf-applied", "plants-applied", "table-applied"])
def test_it_opens_whole_and_gives_a_report_and_an_export(folder, tmp_path, name):
    path = folder / f"{name}.h5"
    results = spectra.open_results(path)
    for key, values in stored(path).items():
        np.testing.assert_array_equal(results[key], values, err_msg=key)
    assert "Unusual samples" in spectra.write_report(path, tmp_path / "r.html").read_text(encoding="utf-8")
    assert (spectra.export(path, tmp_path / "tables") / "pca.csv").stat().st_size


@pytest.mark.parametrize("name", CASES)
def test_it_gives_new_samples_the_answers_that_it_gave(folder, name):
    results = spectra.apply(folder / f"{name}.h5", folder / CASES[name][1])
    for key, values in stored(folder / f"{name}-applied.h5").items():
        if key.startswith(("preview/", "history/", "reference/")) or key == "samples/checksum":
            continue  # examples and records of the inputs, which are no answers
        if key.endswith("/cause") and ("energy" in results["pca"].dims or name in ("gc", "gaps")):
            continue  # no part of the model. In these tables, that release named bystanders of a common shift
        if values.dtype.kind == "f":
            size = np.abs(values[np.isfinite(values)]).max(initial=0)
            rounding = 1e-4 if name == "large" else 1e-6  # float32 spectra, or only Whittaker's weights
            np.testing.assert_allclose(results[key], values, atol=rounding * size, err_msg=key)
        else:
            np.testing.assert_array_equal(results[key], values, err_msg=key)


def test_its_charts_are_extended(folder):
    later = spectra.apply(folder / "plants.h5", folder / "data/beer/good.csv.xz", history=folder / "plants-applied.h5")
    assert set(later["history/origin"].values) == {"model", "earlier", "new"}


@pytest.mark.parametrize(("name", "source"), [("spectra", "data/obsidian/A*.mca"), ("table", "data/gaps.csv")])
def test_a_converted_array_reads_back(folder, name, source):
    converted, direct = spectra.read(folder / f"{name}-converted.h5"), spectra.read(folder / source)
    np.testing.assert_array_equal(converted, direct)
    np.testing.assert_array_equal(converted["sample"], direct["sample"])
